//! Reads an Open SQL condition as SAP users write it, and checks it against the table's fields.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::literal::{fits_a_line, is_digits};
use super::{Comparison, Condition, DataType, Field, LONGEST_LIST};

const DEEPEST_NESTING: usize = 50;
const MOST_TOKENS: usize = 8_000;

/// Parses `text`, a WHERE clause on `table`. The error says what is wrong and how to write it.
pub fn parse_condition(text: &str, table: &str, fields: &[Field], takes_escape: bool) -> Result<Condition, String> {
    let tokens = tokens(text)?;
    if tokens.len() > MOST_TOKENS {
        return Err(format!("it has more than {MOST_TOKENS} words and values; join to a list of values instead"));
    }
    let mut parser = Parser { tokens: tokens.into_iter().peekable(), table, fields, takes_escape };
    parser.accept("WHERE");
    if parser.tokens.peek().is_none() {
        return Ok(Condition::TRUE);
    }
    let condition = parser.any(0)?;
    match parser.tokens.next() {
        None => Ok(condition),
        extra => Err(unexpected("AND, OR or the end", extra)),
    }
}

#[derive(Debug, PartialEq)]
enum Token {
    /// A name, keyword or symbol, in upper case.
    Word(String),
    /// A quoted literal or a bare number.
    Value(String),
}

fn tokens(text: &str) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let run = |belongs: fn(char) -> bool| rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        let (token, length) = match first {
            '\'' | '`' => literal(rest, first)?,
            '(' | ')' | ',' => (Token::Word(first.into()), 1),
            '<' | '>' | '=' | '!' => {
                let length = run(|c| "<>=!".contains(c));
                (Token::Word(rest[..length].into()), length)
            }
            _ => match &rest[..run(|c| c.is_ascii_alphanumeric() || "_/~.-".contains(c))] {
                "" => return Err(format!("{first:?} has no meaning here; put text in plain single quotes")),
                number if is_digits(&number.replace(['.', '-'], "")) => (Token::Value(number.into()), number.len()),
                word => (Token::Word(word.to_uppercase()), word.len()),
            },
        };
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// The literal that `text` starts with, and its length. A quote inside it is doubled.
fn literal(text: &str, quote: char) -> Result<(Token, usize), String> {
    let mut value = String::new();
    let mut chars = text.char_indices().skip(1).peekable();
    while let Some((at, c)) = chars.next() {
        if c == quote && chars.next_if(|(_, next)| *next == quote).is_none() {
            return Ok((Token::Value(value), at + 1));
        }
        value.push(c);
    }
    Err("a literal has no closing quote".into())
}

fn unexpected(wanted: &str, found: Option<Token>) -> String {
    match found {
        Some(Token::Word(word)) => format!("expected {wanted}, found {word}"),
        Some(Token::Value(value)) => format!("expected {wanted}, found '{value}'"),
        None => format!("expected {wanted}, found the end"),
    }
}

struct Parser<'a> {
    tokens: Peekable<IntoIter<Token>>,
    table: &'a str,
    fields: &'a [Field],
    takes_escape: bool,
}

impl<'a> Parser<'a> {
    fn accept(&mut self, word: &str) -> bool {
        self.tokens.next_if(|token| matches!(token, Token::Word(found) if found == word)).is_some()
    }

    fn expect(&mut self, word: &str) -> Result<(), String> {
        if self.accept(word) { Ok(()) } else { Err(unexpected(word, self.tokens.next())) }
    }

    fn separated<T>(&mut self, by: &str, item: impl Fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = vec![item(self)?];
        while self.accept(by) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn any(&mut self, depth: usize) -> Result<Condition, String> {
        let all = |parser: &mut Self| parser.separated("AND", |parser| parser.factor(depth)).map(Condition::all);
        self.separated("OR", all).map(Condition::any)
    }

    fn factor(&mut self, depth: usize) -> Result<Condition, String> {
        if depth > DEEPEST_NESTING {
            Err(format!("it is nested more than {DEEPEST_NESTING} deep"))
        } else if self.accept("NOT") {
            Ok(self.factor(depth + 1)?.negated())
        } else if self.accept("(") {
            let inner = self.any(depth + 1)?;
            self.expect(")").map(|()| inner)
        } else {
            let field = self.field()?;
            let is = self.accept("IS");
            let negated = self.accept("NOT");
            let test = if is { self.state(field)? } else { self.test(field)? };
            Ok(if negated { test.negated() } else { test })
        }
    }

    fn state(&mut self, field: &Field) -> Result<Condition, String> {
        if self.accept("INITIAL") {
            // Spelled out, since IS INITIAL needs release 7.53.
            let zero = field.data_type == DataType::Numc;
            let value = if zero { "0".into() } else { field.initial_text() };
            return Ok(Condition::compare(&field.name, Comparison::Equal, checked(field, value)?));
        }
        self.expect("NULL").map(|()| Condition::IsNull(field.name.clone()))
    }

    fn test(&mut self, field: &Field) -> Result<Condition, String> {
        let name = &field.name;
        let word = self.tokens.next();
        let comparison = match word.as_ref().map_or("", |word| if let Token::Word(word) = word { word } else { "" }) {
            "=" | "EQ" => Comparison::Equal,
            "<>" | "><" | "!=" | "NE" => Comparison::NotEqual,
            "<" | "LT" => Comparison::Less,
            "<=" | "=<" | "LE" => Comparison::LessOrEqual,
            ">" | "GT" => Comparison::Greater,
            ">=" | "=>" | "GE" => Comparison::GreaterOrEqual,
            "BETWEEN" => {
                let low = Condition::compare(name, Comparison::GreaterOrEqual, self.value(field)?);
                self.expect("AND")?;
                return Ok(Condition::all([
                    low,
                    Condition::compare(name, Comparison::LessOrEqual, self.value(field)?),
                ]));
            }
            "IN" => {
                self.expect("(")?;
                let values = self.separated(",", |parser| parser.value(field))?;
                let lists = values.chunks(LONGEST_LIST).map(|values| Condition::one_of(name, values.into()));
                return self.expect(")").map(|()| Condition::any(lists));
            }
            "LIKE" => return self.like(field),
            _ => return Err(unexpected("a comparison, BETWEEN, IN, LIKE or IS", word)),
        };
        match self.tokens.peek() {
            Some(Token::Word(word)) if word != "SPACE" => {
                let other = self.field().map_err(|problem| format!("{problem}; put text in single quotes"))?;
                if field.data_type != other.data_type && !(field.is_number() && other.is_number()) {
                    return Err(format!(
                        "{name} is {} and {} is {}; compare them in SQL instead",
                        field.type_code, other.name, other.type_code
                    ));
                }
                Ok(Condition::CompareFields { field: name.clone(), comparison, other: other.name.clone() })
            }
            _ => Ok(Condition::compare(name, comparison, self.value(field)?)),
        }
    }

    fn like(&mut self, field: &Field) -> Result<Condition, String> {
        use DataType::*;
        let pattern = self.text()?;
        let escape = if self.accept("ESCAPE") { Some(self.text()?) } else { None };
        let escape = escape.map(|text| text.parse().map_err(|_| "ESCAPE takes one character")).transpose()?;
        let is_text = matches!(field.data_type, Char | Numc | Period | Date | Time) || field.type_code == "SSTR";
        if !is_text {
            return Err(format!("LIKE needs a text field, and {} is {}", field.name, field.type_code));
        }
        if pattern.encode_utf16().count() > 2 * field.length {
            return Err(format!("a pattern for {} has at most {} characters", field.name, 2 * field.length));
        }
        if let Some(escape) = escape {
            if !self.takes_escape {
                return Err("a pool table takes no ESCAPE".into());
            }
            let mut chars = pattern.chars();
            while chars.any(|c| c == escape) {
                if !chars.next().is_some_and(|c| ['%', '_', escape].contains(&c)) {
                    return Err(format!("in the pattern, {escape} must stand before %, _ or itself"));
                }
            }
        }
        Ok(Condition::Like { field: field.name.clone(), pattern, escape })
    }

    fn field(&mut self) -> Result<&'a Field, String> {
        let word = match self.tokens.next() {
            Some(Token::Word(word)) => word,
            other => return Err(unexpected("a field", other)),
        };
        let name = word.strip_prefix(self.table).and_then(|rest| rest.strip_prefix(['~', '-', '.'])).unwrap_or(&word);
        let place = self.fields.iter().position(|field| field.name == name);
        let place = place.ok_or_else(|| format!("{} has no field {word}", self.table))?;
        match &self.fields[place] {
            field if field.data_type == DataType::Client && place == 0 => {
                Err(format!("SAP takes no condition on the client field {name}; it reads the client of the logon"))
            }
            field if matches!(field.type_code.as_str(), "LCHR" | "LRAW" | "STRG" | "RSTR" | "GGM1") => {
                Err(format!("SAP takes no condition on {name}, which is {}", field.type_code))
            }
            field => Ok(field),
        }
    }

    fn text(&mut self) -> Result<String, String> {
        match self.tokens.next() {
            Some(Token::Value(value)) if fits_a_line(&value) => Ok(value),
            Some(Token::Value(value)) => Err(format!("'{value}' is longer than the 68 characters that fit a line")),
            Some(Token::Word(word)) if word == "SPACE" => Ok(String::new()),
            other => Err(unexpected("a value in single quotes", other)),
        }
    }

    fn value(&mut self, field: &Field) -> Result<String, String> {
        checked(field, self.text()?.trim_end_matches(' ').into())
    }
}

/// Refuses a value that SAP would answer with a short dump.
pub(super) fn checked(field: &Field, value: String) -> Result<String, String> {
    use DataType::*;
    let length = field.length;
    let (suits, form) = match field.data_type {
        Date => (value.is_empty() || (value.len() == 8 && is_digits(&value)), "a date as YYYYMMDD".into()),
        Time => (value.is_empty() || (value.len() == 6 && is_digits(&value)), "a time as HHMMSS".into()),
        Numc | Period => (value.len() <= length && is_digits(&value), format!("at most {length} digits")),
        Raw => (hex::decode(&value).is_ok_and(|bytes| bytes.len() == length), format!("{} hex digits", 2 * length)),
        Float | DecFloat | ScaledDecFloat => (value.parse::<f64>().is_ok(), "a number".into()),
        _ if field.is_number() => {
            let (lowest, highest) = field.limits();
            let form = format!("a number from {} to {}", field.number_text(lowest), field.number_text(highest));
            let units = super::parse_units(value.as_bytes(), field.decimals);
            (units.is_some_and(|units| (lowest..=highest).contains(&units)), form)
        }
        _ => (value.encode_utf16().count() <= length, format!("at most {length} characters")),
    };
    if suits && fits_a_line(&value) { Ok(value) } else { Err(format!("{} takes {form}, not '{value}'", field.name)) }
}
