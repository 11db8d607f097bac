//! Parses the lines of OPTIONS as strictly as SAP is known or feared to.

use super::condition::{Accepted, Condition, EQ, GE, GT, LE, LT, NE, Pattern, Test};
use super::options::Options;
use super::reply::Failure;
use super::table::Table;
use super::value;
use crate::abap::{DataType, Field};

const MAX_DEPTH: usize = 200;
const SCREENED: [&str; 9] = ["SELECT", "UPDATE", "MODIFY", "INSERT", "DELETE", "JOIN", "LEFT", "RIGHT", "EXISTS"];

/// The condition in `lines`, or what a read function of this generation answers instead.
pub fn parse(table: &Table, lines: &[String], generation: u8, options: &Options) -> Result<Condition, Failure> {
    if (generation == 3 || generation == 2 && options.allow_list) && is_screened(&lines.join(" "), generation) {
        return Err(Failure::message("OPTION_NOT_VALID", "SAIS", "000", "The condition is not permitted"));
    }
    let mut parser = Parser { table, generation, options, tokens: Vec::new(), at: 0 };
    for line in lines {
        parser.tokenize(line)?;
    }
    if parser.tokens.is_empty() {
        return Ok(Condition::Always(true));
    }
    let condition = parser.any(0)?;
    if parser.at < parser.tokens.len() { Err(parser.unexpected()) } else { Ok(condition) }
}

/// The rewrite's guard against SQL injection, which also looks inside literals.
fn is_screened(clause: &str, generation: u8) -> bool {
    let clause = clause.to_uppercase();
    let has = |parts: [&str; 2]| clause.contains(&parts.concat());
    let has_word = |word| if generation == 2 { has([" ", word]) } else { has([word, " "]) || has([word, "("]) };
    let counted = if generation == 2 { clause.clone() } else { clause.split('\'').step_by(2).collect() };
    SCREENED.into_iter().any(has_word)
        || clause.contains(['{', '}', '|'])
        || counted.matches('(').count() != counted.matches(')').count()
}

struct Token {
    /// In upper case, unless it is quoted.
    text: String,
    quoted: bool,
    after_blank: bool,
}

struct Parser<'a> {
    table: &'a Table,
    generation: u8,
    options: &'a Options,
    tokens: Vec<Token>,
    at: usize,
}

impl Parser<'_> {
    /// The end of a line acts as a blank, and no token continues past it.
    fn tokenize(&mut self, line: &str) -> Result<(), Failure> {
        let (mut characters, mut after_blank) = (line.chars().peekable(), true);
        while let Some(first) = characters.next() {
            let mut text = String::new();
            match first {
                ' ' => {
                    after_blank = true;
                    continue;
                }
                '\'' => loop {
                    match characters.next() {
                        Some('\'') if characters.next_if_eq(&'\'').is_none() => break,
                        Some(character) => text.push(character),
                        None => return Err(self.refuse("A literal is not closed on its line")),
                    }
                },
                '(' | ')' | ',' => text.push(first),
                _ => {
                    text.push(first);
                    text.extend(std::iter::from_fn(|| characters.next_if(|next| !" '(),".contains(*next))));
                    text.make_ascii_uppercase();
                }
            }
            self.tokens.push(Token { text, quoted: first == '\'', after_blank: std::mem::take(&mut after_blank) });
        }
        Ok(())
    }

    fn refuse(&self, reason: &str) -> Failure {
        match self.generation {
            1 => Failure::dump("SAPSQL_PARSE_ERROR", format!("The parser produced the error: {reason}")),
            2 => Failure::database(&self.table.name),
            _ => Failure::database(&format!(" {reason}")),
        }
    }

    fn unexpected(&self) -> Failure {
        match self.tokens.get(self.at) {
            Some(token) => self.refuse(&format!("\"{}\" is not valid here", token.text)),
            None => self.refuse("The condition is incomplete"),
        }
    }

    /// Takes the next token if it is `word`, with or without a blank before it.
    fn take_unspaced(&mut self, word: &str) -> bool {
        let found = self.tokens.get(self.at).is_some_and(|token| !token.quoted && token.text == word);
        self.at += usize::from(found);
        found
    }

    /// Whether the next token has the blank it needs. Only generation 1 lets grouping brackets touch.
    fn is_spaced(&self) -> bool {
        let is_bracket = |token: &Token| !token.quoted && matches!(token.text.as_str(), "(" | ")");
        self.tokens.get(self.at).is_some_and(|token| {
            token.after_blank || self.generation == 1 && (is_bracket(token) || is_bracket(&self.tokens[self.at - 1]))
        })
    }

    fn take(&mut self, word: &str) -> bool {
        self.is_spaced() && self.take_unspaced(word)
    }

    fn expect(&mut self, word: &str) -> Result<(), Failure> {
        if self.take(word) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn any(&mut self, depth: usize) -> Result<Condition, Failure> {
        let mut choices = Vec::new();
        while choices.is_empty() || self.take("OR") {
            let mut parts = Vec::new();
            while parts.is_empty() || self.take("AND") {
                parts.push(self.term(depth)?);
            }
            choices.push(Condition::All(parts));
        }
        Ok(Condition::Any(choices))
    }

    fn term(&mut self, depth: usize) -> Result<Condition, Failure> {
        if depth > MAX_DEPTH {
            return Err(self.refuse("The condition is nested too deeply"));
        }
        if self.take("NOT") {
            return Ok(self.term(depth + 1)?.negate());
        }
        if self.take("(") {
            let inner = self.any(depth + 1)?;
            return self.expect(")").map(|()| inner);
        }
        let column = self.column()?;
        let is = self.take("IS");
        let negated = self.take("NOT");
        let leaf = |test| Condition::leaf(column, test);
        let condition = if is && self.take("NULL") {
            leaf(Test::IsNull)
        } else if is && self.generation == 3 && self.take("INITIAL") {
            leaf(Test::Compare(EQ, self.table.initials[column].clone()))
        } else if is {
            return Err(self.unexpected());
        } else if self.take("BETWEEN") {
            let low = leaf(Test::Compare(GE, self.spaced_literal(column)?));
            self.expect("AND")?;
            Condition::All(vec![low, leaf(Test::Compare(LE, self.spaced_literal(column)?))])
        } else if self.take("IN") {
            leaf(self.list(column)?)
        } else if self.take("LIKE") {
            leaf(self.pattern(&self.table.fields[column])?)
        } else if negated {
            return Err(self.unexpected());
        } else {
            leaf(self.comparison(column)?)
        };
        Ok(if negated { condition.negate() } else { condition })
    }

    fn column(&mut self) -> Result<usize, Failure> {
        let token = self.tokens.get(self.at).filter(|token| !token.quoted && self.is_spaced());
        let name = &token.ok_or_else(|| self.unexpected())?.text;
        let name = name.strip_prefix(&self.table.name).and_then(|rest| rest.strip_prefix('~')).unwrap_or(name);
        let column =
            self.table.position(name).ok_or_else(|| self.refuse(&format!("Unknown column name \"{name}\"")))?;
        if self.table.client == Some(column) {
            return Err(self.refuse(&format!("The client field \"{name}\" cannot be specified")));
        }
        if matches!(self.table.fields[column].type_code.as_str(), "STRG" | "RSTR" | "GGM1" | "LCHR" | "LRAW") {
            return Err(self.refuse(&format!("The long field \"{name}\" cannot be used in a condition")));
        }
        self.at += 1;
        Ok(column)
    }

    fn comparison(&mut self, column: usize) -> Result<Test, Failure> {
        const OPERATORS: [(&str, &str, Accepted); 6] =
            [("=", "EQ", EQ), ("<>", "NE", NE), ("<", "LT", LT), ("<=", "LE", LE), (">", "GT", GT), (">=", "GE", GE)];
        let operator = OPERATORS.into_iter().find(|(symbol, word, _)| self.take(symbol) || self.take(word));
        let (.., accepted) = operator.ok_or_else(|| self.unexpected())?;
        if self.next_literal().is_some() {
            return Ok(Test::Compare(accepted, self.spaced_literal(column)?));
        }
        Ok(Test::CompareColumn(accepted, self.column()?))
    }

    fn list(&mut self, column: usize) -> Result<Test, Failure> {
        self.expect("(")?;
        let mut values = vec![self.literal(column)?];
        while self.take_unspaced(",") {
            values.push(self.literal(column)?);
        }
        if !self.take_unspaced(")") {
            return Err(self.unexpected());
        }
        if values.len() > self.options.max_in_list {
            return Err(Failure::dump("DBIF_RSQL_INVALID_RSQL", "The statement is too large for the database."));
        }
        values.sort_by(|a, b| self.table.orders[column].compare(a, b));
        Ok(Test::In(values))
    }

    fn pattern(&mut self, field: &Field) -> Result<Test, Failure> {
        if value::is_number(field) || matches!(field.data_type, DataType::Raw | DataType::UtcLong) {
            return Err(self.refuse(&format!("LIKE needs a character field, and \"{}\" is none", field.name)));
        }
        let text = self.spaced_text()?;
        if text.encode_utf16().count() > 2 * field.length {
            return Err(Failure::dump("SAPSQL_LIKE_PATTERN_TOO_LONG", "The pattern is too long for its field."));
        }
        let escape = if self.take("ESCAPE") { Some(self.spaced_text()?) } else { None };
        if escape.as_ref().is_some_and(|escape| escape.chars().count() != 1 || self.table.class == "POOL") {
            return Err(self.refuse("ESCAPE takes one character, and no pooled table"));
        }
        let escape = escape.and_then(|escape| escape.chars().next());
        let (mut characters, mut pattern) = (text.chars(), Vec::new());
        while let Some(character) = characters.next() {
            pattern.push(match character {
                _ if Some(character) == escape => {
                    let escaped = characters.next().filter(|&next| next == character || "%_".contains(next));
                    Pattern::Exactly(escaped.ok_or_else(|| self.refuse("The escape character escapes nothing"))?)
                }
                '%' => Pattern::Many,
                '_' => Pattern::One,
                _ => Pattern::Exactly(character),
            });
        }
        Ok(Test::Like(pattern))
    }

    /// The next token if it is quoted or a whole number, without trailing blanks.
    fn next_literal(&self) -> Option<&str> {
        let token = self.tokens.get(self.at)?;
        let is_literal = token.quoted || value::is_digits(token.text.strip_prefix('-').unwrap_or(&token.text));
        is_literal.then(|| token.text.trim_end_matches(' '))
    }

    fn text(&mut self) -> Result<String, Failure> {
        let text = self.next_literal().ok_or_else(|| self.unexpected())?.to_owned();
        self.at += 1;
        Ok(text)
    }

    fn spaced_text(&mut self) -> Result<String, Failure> {
        if self.is_spaced() { self.text() } else { Err(self.unexpected()) }
    }

    fn spaced_literal(&mut self, column: usize) -> Result<String, Failure> {
        if self.is_spaced() { self.literal(column) } else { Err(self.unexpected()) }
    }

    /// A literal, converted to the column's type.
    fn literal(&mut self, column: usize) -> Result<String, Failure> {
        let (mut text, field) = (self.text()?, &self.table.fields[column]);
        if self.options.cut_literals && field.data_type == DataType::Char {
            text = text.chars().take(field.length).collect();
        }
        let is_calendar = matches!(field.data_type, DataType::Date | DataType::Time | DataType::Period);
        if is_calendar && text.is_empty() {
            return Ok(text);
        }
        let needs_digits = is_calendar || field.data_type == DataType::Numc && !text.is_empty();
        if needs_digits && !value::is_digits(&text) || is_calendar && text.len() < field.length {
            return Err(Failure::dump(
                "SAPSQL_DATA_LOSS",
                format!("\"{text}\" is not a valid value for {}.", field.name),
            ));
        }
        value::stored(field, &text)
            .map_err(|_| Failure::dump("SAPSQL_DATA_LOSS", "Data was lost while copying a value."))
    }
}
