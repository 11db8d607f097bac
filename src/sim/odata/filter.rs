//! `$filter`: comparisons with literals, `startswith`, `and`, `or` and `not`. Literals must be of the property's type.

use std::sync::LazyLock;

use regex::Regex;

use super::model::{Edm, Origin, Property, Set};
use crate::sim::condition::{Condition, EQ, GE, GT, LE, LT, NE, Pattern, Test};
use crate::sim::value;

const MAX_DEPTH: usize = 100;
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z]*'(?:[^']|'')*'|[(),']|[^\s(),']+").expect("a valid pattern"));

/// An ODP takes less: `eq`, `ge` and `le` on its selection fields, joined by `and`.
pub fn parse(text: &str, set: &Set, v4: bool) -> Result<Condition, String> {
    let mut tokens: Vec<_> = TOKEN.find_iter(text).map(|token| token.as_str()).collect();
    tokens.reverse();
    let mut parser = Parser { tokens, set, v4 };
    let condition = parser.any(0)?;
    parser.tokens.pop().map_or(Ok(condition), |token| Err(format!("Invalid token {token} in $filter")))
}

struct Parser<'a> {
    /// The next one is last.
    tokens: Vec<&'a str>,
    set: &'a Set,
    v4: bool,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str, String> {
        let token = self.tokens.pop().ok_or("$filter ends too early")?;
        if self.set.extractor.is_some() && ["or", "not", "ne", "gt", "lt", "startswith"].contains(&token) {
            return Err(format!("The operator {token} is not supported in selections"));
        }
        Ok(token)
    }

    fn takes(&mut self, wanted: &str) -> Result<bool, String> {
        if self.tokens.last() == Some(&wanted) { self.next().map(|_| true) } else { Ok(false) }
    }

    fn expect(&mut self, wanted: &str) -> Result<(), String> {
        self.takes(wanted)?.then_some(()).ok_or_else(|| format!("Expected {wanted} in $filter"))
    }

    fn any(&mut self, depth: usize) -> Result<Condition, String> {
        let mut alternatives = vec![vec![self.term(depth)?]];
        loop {
            if self.takes("or")? {
                alternatives.push(Vec::new());
            } else if !self.takes("and")? {
                return Ok(Condition::Any(alternatives.into_iter().map(Condition::All).collect()));
            }
            let term = self.term(depth)?;
            alternatives.last_mut().expect("one alternative or more").push(term);
        }
    }

    fn term(&mut self, depth: usize) -> Result<Condition, String> {
        match self.next()? {
            _ if depth > MAX_DEPTH => Err("$filter is nested too deeply".into()),
            "not" => Ok(self.term(depth + 1)?.negate()),
            "(" => self.any(depth + 1).and_then(|inner| self.expect(")").map(|()| inner)),
            "startswith" => {
                self.expect("(")?;
                let (property, column) = self.next().and_then(|name| self.property(name))?;
                self.expect(",")?;
                let token = self.next()?;
                let start = quoted(token, "").filter(|_| property.edm == Edm::String);
                let start = start.ok_or("startswith takes a text property and a text")?;
                self.expect(")")?;
                if self.takes("eq")? {
                    self.expect("true")?;
                }
                Ok(Condition::leaf(
                    column,
                    Test::Like(start.chars().map(Pattern::Exactly).chain([Pattern::Many]).collect()),
                ))
            }
            name => {
                let (property, column) = self.property(name)?;
                let accepted = match self.next()? {
                    "eq" => EQ,
                    "ne" => NE,
                    "lt" => LT,
                    "le" => LE,
                    "gt" => GT,
                    "ge" => GE,
                    other => return Err(format!("Invalid token {other} in $filter")),
                };
                let (token, field) = (self.next()?, &self.set.table.fields[column]);
                let text = self.literal(property.edm, token);
                let text =
                    text.ok_or_else(|| format!("Invalid parameter type at {token}: {name} is {:?}", property.edm))?;
                Ok(Condition::leaf(column, Test::Compare(accepted, value::stored(field, &text)?)))
            }
        }
    }

    fn property(&self, name: &str) -> Result<(&'a Property, usize), String> {
        match self.set.property(name)? {
            property @ Property { filterable: true, origin: Origin::Column(column), .. } => Ok((property, *column)),
            _ => Err(format!("Property {name} is not filterable")),
        }
    }

    /// The stored value that a literal stands for. Gateway compares what ABAP holds, so null is the initial value.
    fn literal(&self, edm: Edm, token: &str) -> Option<String> {
        let typed = |prefix| if self.v4 { Some(token.to_owned()) } else { quoted(token, prefix) };
        let digits = |text: &str, length| {
            Some(text.chars().filter(char::is_ascii_digit).collect::<String>()).filter(|it| it.len() == length)
        };
        match edm {
            _ if token == "null" => Some(String::new()),
            Edm::String => quoted(token, ""),
            Edm::Boolean => Some(if token.parse().ok()? { "X" } else { "" }.into()),
            Edm::Date if self.v4 => digits(token, 8),
            Edm::Date => {
                let moment = typed("datetime")?;
                digits(moment.strip_suffix("T00:00:00").or(moment.strip_suffix("T00:00"))?, 8)
            }
            Edm::Time => digits(&typed("time")?, 6),
            Edm::DateTime => typed("datetime"),
            Edm::DateTimeOffset => typed("datetimeoffset"),
            Edm::Guid => Some(typed("guid")?.replace('-', "")),
            Edm::Binary => quoted(token, "binary").or_else(|| quoted(token, "X")),
            _ if self.v4 => Some(token.into()),
            _ => Some(token.trim_end_matches(['M', 'm', 'L', 'l', 'D', 'd']).into()),
        }
    }
}

fn quoted(token: &str, prefix: &str) -> Option<String> {
    Some(token.strip_prefix(prefix)?.strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'"))
}
