//! A WHERE clause, ready to be tested on a row or on a range of rows.

use std::cmp::Ordering;
use std::rc::Rc;

use super::table::{RowId, Table};
use super::value::Order;

/// NOT stands only at the leaves, so SQL's "unknown" can count as false.
#[derive(Clone, Debug)]
pub enum Condition {
    Always(bool),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Leaf { column: usize, test: Rc<Test>, negated: bool },
}

/// Whether a comparison accepts less, equal and greater.
pub type Accepted = [bool; 3];
pub const EQ: Accepted = [false, true, false];
pub const NE: Accepted = [true, false, true];
pub const LT: Accepted = [true, false, false];
pub const LE: Accepted = [true, true, false];
pub const GT: Accepted = [false, false, true];
pub const GE: Accepted = [false, true, true];

#[derive(Debug)]
pub enum Test {
    Compare(Accepted, String),
    CompareColumn(Accepted, usize),
    /// The values are sorted.
    In(Vec<String>),
    Like(Vec<Pattern>),
    IsNull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Exactly(char),
    One,
    Many,
}

/// The lowest and highest value that a column can have in some rows, where that is known.
pub type Bounds<'a> = Option<(&'a str, &'a str)>;

fn place(order: Ordering) -> usize {
    (order as isize + 1) as usize
}

impl Condition {
    pub fn leaf(column: usize, test: Test) -> Self {
        Self::Leaf { column, test: Rc::new(test), negated: false }
    }

    pub fn negate(self) -> Self {
        match self {
            Self::Always(result) => Self::Always(!result),
            Self::All(parts) => Self::Any(parts.into_iter().map(Self::negate).collect()),
            Self::Any(parts) => Self::All(parts.into_iter().map(Self::negate).collect()),
            Self::Leaf { column, test, negated } => Self::Leaf { column, test, negated: !negated },
        }
    }

    pub fn matches(&self, table: &Table, row: RowId, buffer: &mut String) -> bool {
        match self {
            Self::Always(result) => *result,
            Self::All(parts) => parts.iter().all(|part| part.matches(table, row, buffer)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(table, row, buffer)),
            Self::Leaf { column, test, negated } => {
                let order = table.orders[*column];
                let result = match (table.cell(row, *column, buffer), &**test) {
                    (None, Test::IsNull) => Some(true),
                    (None, Test::Like(pattern)) if pattern == &[Pattern::Many] => Some(true),
                    (None, _) => None,
                    (Some(value), Test::CompareColumn(accepted, other)) => table
                        .cell(row, *other, &mut String::new())
                        .map(|other| accepted[place(order.compare(value, other))]),
                    (Some(value), test) => test.decide(order, value, value),
                };
                result == Some(!negated)
            }
        }
    }

    /// What is left to test in rows whose columns lie within `bounds`.
    pub fn narrow(&self, table: &Table, bounds: &[Bounds]) -> Self {
        match self {
            Self::Always(_) => self.clone(),
            Self::All(parts) | Self::Any(parts) => {
                let decisive = matches!(self, Self::Any(_));
                let mut open = Vec::new();
                for part in parts {
                    match part.narrow(table, bounds) {
                        Self::Always(result) if result == decisive => return Self::Always(decisive),
                        Self::Always(_) => {}
                        part => open.push(part),
                    }
                }
                match open.len() {
                    0 => Self::Always(!decisive),
                    1 => open.remove(0),
                    _ if decisive => Self::Any(open),
                    _ => Self::All(open),
                }
            }
            Self::Leaf { column, test, negated } => bounds[*column]
                .and_then(|(low, high)| test.decide(table.orders[*column], low, high))
                .map_or_else(|| self.clone(), |result| Self::Always(result != *negated)),
        }
    }

    pub fn mentions(&self, wanted: usize) -> bool {
        match self {
            Self::Always(_) => false,
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|part| part.mentions(wanted)),
            Self::Leaf { column, .. } => *column == wanted,
        }
    }
}

impl Test {
    /// The result, if it is the same for all values from `low` to `high`.
    fn decide(&self, order: Order, low: &str, high: &str) -> Option<bool> {
        let single = std::ptr::eq(low, high) || low == high;
        match self {
            Self::Compare(accepted, literal) if single => Some(accepted[place(order.compare(low, literal))]),
            Self::Compare(accepted, literal) => {
                let possible = &accepted[place(order.compare(low, literal))..=place(order.compare(high, literal))];
                possible.iter().all(|result| *result == possible[0]).then_some(possible[0])
            }
            Self::In(values) => {
                let next = values.get(values.partition_point(|value| order.compare(value, low).is_lt()));
                let any = next.is_some_and(|value| order.compare(value, high).is_le());
                (single || !any).then_some(any)
            }
            Self::Like(pattern) => single.then(|| like(pattern, low)),
            Self::IsNull => Some(false),
            Self::CompareColumn(..) => None,
        }
    }
}

fn like(pattern: &[Pattern], text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text.chars());
    // After a mismatch, the last `%` takes one more character.
    let mut retry = None;
    loop {
        let mut rest = text.clone();
        match (pattern.split_first(), rest.next()) {
            (Some((Pattern::Many, after)), _) => (pattern, retry) = (after, Some((after, text.clone()))),
            (None, None) => return true,
            (Some((&part, after)), Some(next)) if part == Pattern::One || part == Pattern::Exactly(next) => {
                (pattern, text) = (after, rest);
            }
            _ => {
                let Some((after, start)) = &mut retry else { return false };
                if start.next().is_none() {
                    return false;
                }
                (pattern, text) = (*after, start.clone());
            }
        }
    }
}
