//! Open SQL conditions, and their layout in the 72-character lines that SAP takes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Characters in a line of a dynamic WHERE clause.
pub const LINE_WIDTH: usize = 72;
/// The most values that go in one IN list.
pub const LONGEST_LIST: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}

/// A condition on stored values. Values are held bare and are quoted on the way out, so none can add syntax.
///
/// Targets store conditions, so the names of the variants and their fields are part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    Compare { field: String, comparison: Comparison, value: String },
    CompareFields { field: String, comparison: Comparison, other: String },
    In { field: String, values: Vec<String> },
    Like { field: String, pattern: String, escape: Option<char> },
    IsNull(String),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    pub fn compare(field: &str, comparison: Comparison, value: impl Into<String>) -> Self {
        Self::Compare { field: field.into(), comparison, value: value.into() }
    }

    pub fn one_of(field: &str, mut values: Vec<String>) -> Self {
        match values.len() {
            0 => Self::FALSE,
            1 => Self::compare(field, Comparison::Equal, values.remove(0)),
            _ => Self::In { field: field.into(), values },
        }
    }

    /// The conjunction. `TRUE` and `FALSE` never stay inside it: Open SQL has no words for them.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, true)
    }

    /// The disjunction, simplified like [`all`](Self::all).
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, false)
    }

    fn joined(parts: impl IntoIterator<Item = Self>, all: bool) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match (part, all) {
                (Self::All(inner), true) | (Self::Any(inner), false) => flat.extend(inner),
                (decisive, _) if decisive == Self::TRUE || decisive == Self::FALSE => return decisive,
                (other, _) => flat.push(other),
            }
        }
        match flat.len() {
            1 => flat.remove(0),
            _ if all => Self::All(flat),
            _ => Self::Any(flat),
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other if other == Self::TRUE => Self::FALSE,
            other if other == Self::FALSE => Self::TRUE,
            other => Self::Not(Box::new(other)),
        }
    }

    /// The fields that are tested.
    pub fn fields(&self) -> Vec<&str> {
        match self {
            Self::Compare { field, .. } | Self::In { field, .. } | Self::Like { field, .. } | Self::IsNull(field) => {
                vec![field]
            }
            Self::CompareFields { field, other, .. } => vec![field, other],
            Self::Not(inner) => inner.fields(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::fields).collect(),
        }
    }

    /// The rows of OPTIONS. The end of a row acts as a blank, so rows break only between tokens.
    pub fn lines(&self) -> Vec<String> {
        self.wrapped(LINE_WIDTH)
    }

    fn wrapped(&self, width: usize) -> Vec<String> {
        let mut tokens = Vec::new();
        self.write(&mut tokens);
        let (mut lines, mut used) = (Vec::<String>::new(), 0);
        for token in tokens {
            let length = token.encode_utf16().count();
            match lines.last_mut() {
                Some(line) if used + 1 + length <= width => {
                    if !line.ends_with(',') {
                        line.push(' ');
                    }
                    line.push_str(&token);
                    used += 1 + length;
                }
                _ => {
                    lines.push(token);
                    used = length;
                }
            }
        }
        lines
    }

    fn write(&self, tokens: &mut Vec<String>) {
        match self {
            Self::Compare { field, comparison, value } => {
                tokens.extend([field.clone(), comparison.symbol().into(), quoted(value)]);
            }
            Self::CompareFields { field, comparison, other } => {
                tokens.extend([field.clone(), comparison.symbol().into(), other.clone()]);
            }
            // Unlike grouping brackets, those of a list take no blanks.
            Self::In { field, values } => {
                tokens.extend([field.clone(), "IN".into()]);
                tokens.extend(values.iter().enumerate().map(|(place, value)| {
                    let open = if place == 0 { "(" } else { "" };
                    let close = if place + 1 == values.len() { ")" } else { "," };
                    format!("{open}{}{close}", quoted(value))
                }));
            }
            Self::Like { field, pattern, escape } => {
                tokens.extend([field.clone(), "LIKE".into(), quoted(pattern)]);
                tokens.extend(escape.iter().flat_map(|escape| ["ESCAPE".into(), quoted(&escape.to_string())]));
            }
            Self::IsNull(field) => tokens.extend([field.clone(), "IS".into(), "NULL".into()]),
            Self::Not(inner) => {
                tokens.push("NOT".into());
                inner.write_bracketed(tokens);
            }
            Self::All(parts) | Self::Any(parts) => {
                for (place, part) in parts.iter().enumerate() {
                    if place > 0 {
                        tokens.push(if matches!(self, Self::All(_)) { "AND" } else { "OR" }.into());
                    }
                    match part {
                        Self::All(_) | Self::Any(_) => part.write_bracketed(tokens),
                        _ => part.write(tokens),
                    }
                }
            }
        }
    }

    fn write_bracketed(&self, tokens: &mut Vec<String>) {
        tokens.push("(".into());
        self.write(tokens);
        tokens.push(")".into());
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.wrapped(usize::MAX).concat())
    }
}

/// A literal. Open SQL has no empty one: an empty field holds a blank.
pub(super) fn quoted(value: &str) -> String {
    if value.is_empty() { "' '".into() } else { format!("'{}'", value.replace('\'', "''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouping_brackets_have_blanks_and_list_brackets_have_none() {
        let either = Condition::any([Condition::compare("B", Comparison::Equal, ""), Condition::IsNull("B".into())]);
        let both = Condition::all([Condition::one_of("A", vec!["x".into(), "it's".into()]), either]);
        assert_eq!(both.lines(), ["A IN ('x','it''s') AND ( B = ' ' OR B IS NULL )"]);
    }

    #[test]
    fn lines_never_break_inside_a_literal() {
        let value = "a b ".repeat(16) + "😀z";
        let lines = Condition::one_of("NAME1", vec![value.clone(), value.clone()]).lines();
        assert_eq!(lines, ["NAME1 IN".into(), format!("('{value}',"), format!("'{value}')")]);
    }

    #[test]
    fn constants_decide_or_vanish() {
        let test = Condition::IsNull("A".into());
        assert_eq!(Condition::all([test.clone(), Condition::TRUE]), test);
        assert_eq!(Condition::all([test.clone(), Condition::FALSE]), Condition::FALSE);
        assert_eq!(Condition::any([test, Condition::TRUE]), Condition::TRUE);
    }
}
