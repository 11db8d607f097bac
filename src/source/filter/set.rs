//! Sets of a column's values, as unions of intervals.

use std::ops::Bound;

use crate::abap::{Comparison, Field, Replacement};

/// A value that can be compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// A number in units of its field's last decimal, a date in days since 1970, or a time in seconds.
    Number(i128),
    /// Text, or RAW as hex.
    Text(String),
}

impl Value {
    /// A number or text as the literal for `field`.
    pub(crate) fn literal(&self, field: &Field) -> String {
        match self {
            Self::Number(units) => field.number_text(*units),
            Self::Text(text) => text.clone(),
        }
    }
}

/// A place between values: just before one, or just after it.
type Edge = (Value, bool);

fn edge(value: Value, after: bool) -> Edge {
    match value {
        // Nothing lies between two numbers, so each place has one name.
        Value::Number(number) if after => (Value::Number(number.saturating_add(1)), false),
        value => (value, after),
    }
}

/// The values of a column that pass a test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueSet {
    /// Whether the lowest values are in the set. Each edge, in order, then switches between in and out.
    starts_inside: bool,
    edges: Vec<Edge>,
    pub has_null: bool,
}

impl ValueSet {
    pub const EMPTY: Self = Self { starts_inside: false, edges: Vec::new(), has_null: false };
    pub const NULL: Self = Self { starts_inside: false, edges: Vec::new(), has_null: true };

    pub fn points(values: impl IntoIterator<Item = Value>) -> Self {
        let values: std::collections::BTreeSet<_> = values.into_iter().collect();
        let mut edges: Vec<Edge> = Vec::new();
        for value in values {
            let before = edge(value.clone(), false);
            if edges.pop_if(|last| *last == before).is_none() {
                edges.push(before);
            }
            edges.push(edge(value, true));
        }
        Self { edges, ..Self::EMPTY }
    }

    /// The values for which `value COMPARISON bound` holds. If `exact` is false, the bound lies a little above the value
    /// given, short of the next.
    pub fn compared(comparison: Comparison, bound: Value, exact: bool) -> Self {
        use Comparison::*;
        let from = |after| Self { edges: vec![edge(bound.clone(), after)], ..Self::EMPTY };
        match comparison {
            Equal => Self::points(exact.then(|| bound.clone())),
            Greater => from(true),
            GreaterOrEqual => from(!exact),
            NotEqual => Self::compared(Equal, bound, exact).others(),
            LessOrEqual => from(true).others(),
            Less => from(!exact).others(),
        }
    }

    /// The values that fail the test. Null is not among them: in SQL it fails a comparison and its negation alike.
    pub fn others(self) -> Self {
        Self { starts_inside: !self.starts_inside, edges: self.edges, has_null: false }
    }

    /// The intersection, or else the union.
    pub(super) fn combined(&self, other: &Self, intersect: bool) -> Self {
        let keep = |own: bool, others: bool| if intersect { own && others } else { own || others };
        let mut candidates: Vec<_> = self.edges.iter().chain(&other.edges).collect();
        candidates.sort();
        let starts_inside = keep(self.starts_inside, other.starts_inside);
        let mut inside = starts_inside;
        candidates.retain(|edge| {
            let next = keep(self.is_inside_after(edge), other.is_inside_after(edge));
            std::mem::replace(&mut inside, next) != next
        });
        Self {
            starts_inside,
            edges: candidates.into_iter().cloned().collect(),
            has_null: keep(self.has_null, other.has_null),
        }
    }

    fn is_inside_after(&self, place: &Edge) -> bool {
        self.starts_inside ^ (self.edges.partition_point(|edge| edge <= place) % 2 == 1)
    }

    pub fn contains(&self, value: Value) -> bool {
        self.is_inside_after(&(value, false))
    }

    /// Whether the odd dates that `replacement` stands in for are in the set.
    pub(crate) fn holds(&self, replacement: Replacement) -> bool {
        match replacement {
            Replacement::Date(day) => self.contains(Value::Number(day.into())),
            Replacement::Null => self.has_null,
            Replacement::Keep | Replacement::Error => false,
        }
    }

    /// The values at which the set starts or ends.
    pub(super) fn bounds(&self) -> impl Iterator<Item = &Value> {
        self.edges.iter().map(|(value, _)| value)
    }

    pub(super) fn intervals(&self) -> Vec<(Bound<&Value>, Bound<&Value>)> {
        let mut edges = self.starts_inside.then_some(None).into_iter().chain(self.edges.iter().map(Some));
        let mut intervals = Vec::new();
        while let Some(low) = edges.next() {
            let bound = |edge: Option<_>, is_low: bool| match edge {
                None => Bound::Unbounded,
                Some(&(ref value, after)) if after == is_low => Bound::Excluded(value),
                Some((value, _)) => Bound::Included(value),
            };
            intervals.push((bound(low, true), bound(edges.next().flatten(), false)));
        }
        intervals
    }

    /// The closed intervals of a set of numbers, within `lowest` and `highest`.
    pub(crate) fn numbers(&self, lowest: i128, highest: i128) -> Vec<(i128, i128)> {
        let closed = |(low, high): (Bound<&Value>, Bound<&Value>)| {
            let low = if let Bound::Included(Value::Number(low)) = low { lowest.max(*low) } else { lowest };
            let high = if let Bound::Excluded(Value::Number(end)) = high { highest.min(end - 1) } else { highest };
            (low <= high).then_some((low, high))
        };
        self.intervals().into_iter().filter_map(closed).collect()
    }

    /// The texts of a set that is only a list of them.
    pub(crate) fn texts(&self) -> Option<Vec<&str>> {
        self.intervals()
            .into_iter()
            .map(|interval| match interval {
                (Bound::Included(Value::Text(low)), Bound::Included(Value::Text(high))) if low == high => {
                    Some(low.as_str())
                }
                _ => None,
            })
            .collect()
    }
}
