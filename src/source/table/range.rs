//! Ranges of keys. SAP alone compares keys with a range's bounds, so ranges are exact under any collation.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::util::display::array_value_to_string;

use super::Table;
use crate::abap::{Comparison, Condition, DataType, Field, parse_units};
use crate::source::filter::Value;

/// A place in key order: just after every key that starts with these values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cut(pub Vec<Value>);

impl Cut {
    /// Whether every collation puts this cut before `other`.
    fn surely_precedes(&self, other: &Self) -> bool {
        match self.0.iter().zip(&other.0).find(|(own, others)| own != others) {
            None => self.0.len() > other.0.len(),
            Some((Value::Text(own), Value::Text(others))) => {
                match own.bytes().zip(others.bytes()).find(|(own, others)| own != others) {
                    None => own.len() < others.len(),
                    Some((own, others)) => {
                        let both = |test: fn(&u8) -> bool| test(&own) && test(&others);
                        own < others && (both(u8::is_ascii_digit) || both(u8::is_ascii_uppercase))
                    }
                }
            }
            Some((own, others)) => own < others,
        }
    }
}

/// The leading key fields that a condition can name.
pub struct KeyOrder {
    fields: Vec<Field>,
    /// Views can have NULL in a key. It goes where the initial value does, as which it is read: no cut is lower.
    nullable: bool,
}

impl KeyOrder {
    pub fn new(table: &Table, keys: &[usize]) -> Self {
        let fields = keys
            .iter()
            .map(|&key| table.fields()[key].clone())
            .take_while(|field| field.is_comparable() || field.type_code == "SSTR")
            .collect();
        Self { fields, nullable: keys.iter().any(|&key| table.may_be_null(key)) }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The key of a row, as far as it takes part in the order.
    pub fn key_at(&self, keys: &[ArrayRef], row: usize) -> Cut {
        let value = |(field, array): (&Field, &ArrayRef)| match array.as_string_opt::<i32>() {
            Some(texts) => Value::Text(texts.value(row).into()),
            None => {
                let text = array_value_to_string(array, row).unwrap_or_default();
                Value::Number(parse_units(text.as_bytes(), field.decimals).unwrap_or_default())
            }
        };
        Cut(self.fields.iter().zip(keys).map(value).collect())
    }

    pub fn can_send(&self, cut: &Cut) -> bool {
        !cut.0.is_empty()
            && self.fields.iter().zip(&cut.0).all(|(field, value)| field.takes_literal(&value.literal(field)))
    }

    /// A cut near `key` that can be sent: the key itself, or else its longest start that can.
    pub fn sendable_near(&self, mut key: Cut) -> Option<Cut> {
        while !key.0.is_empty() && !self.can_send(&key) {
            let is_text = matches!(self.fields[key.0.len() - 1].data_type, DataType::Char | DataType::String);
            match key.0.last_mut() {
                Some(Value::Text(text)) if is_text && !text.is_empty() => drop(text.pop()),
                _ => drop(key.0.pop()),
            }
        }
        Some(key).filter(|key| !key.0.is_empty())
    }

    /// The keys after `cut`, or else the rest. Each level repeats its bound, so that a database can seek to it.
    fn side(&self, cut: &Cut, after: bool) -> Condition {
        use Comparison::*;
        let mut levels = self.fields.iter().zip(&cut.0).rev();
        let level = |(field, value): (&Field, &Value), comparison| {
            let value = value.literal(field);
            let null_passes = match comparison {
                LessOrEqual | GreaterOrEqual if value == field.initial_text() => true,
                _ => !after && value != field.initial_text(),
            };
            let null = (self.nullable && null_passes).then(|| Condition::IsNull(field.name.clone()));
            Condition::any([Condition::compare(&field.name, comparison, value)].into_iter().chain(null))
        };
        let (strict, loose) = if after { (Greater, GreaterOrEqual) } else { (Less, LessOrEqual) };
        let last = levels.next().map_or(Condition::TRUE, |last| level(last, if after { strict } else { loose }));
        levels.fold(last, |inner, outer| {
            Condition::all([level(outer, loose), Condition::any([level(outer, strict), inner])])
        })
    }
}

/// The rows that pass a filter and lie between cuts.
#[derive(Clone, Debug)]
pub struct Range {
    filter: Arc<Condition>,
    /// Several cuts stay on one side only where we can't know which of them SAP puts last, or first.
    after: Vec<Cut>,
    until: Vec<Cut>,
    /// How often this range has been read again because its rows changed.
    pub rereads: u8,
}

impl Range {
    pub fn new(filter: Condition) -> Self {
        Self { filter: Arc::new(filter), after: Vec::new(), until: Vec::new(), rereads: 0 }
    }

    pub fn condition(&self, order: &KeyOrder) -> Condition {
        let after = self.after.iter().map(|cut| order.side(cut, true));
        let until = self.until.iter().map(|cut| order.side(cut, false));
        Condition::all(after.chain(until).chain([Condition::clone(&self.filter)]))
    }

    /// Whether `cut` may leave rows on both of its sides.
    pub fn may_hold(&self, cut: &Cut) -> bool {
        self.after.iter().all(|after| after != cut && !cut.surely_precedes(after))
            && self.until.iter().all(|until| until != cut && !until.surely_precedes(cut))
    }

    /// Two ranges that together hold each row once, wherever `cut` lies.
    pub fn split(&self, cut: &Cut) -> (Self, Self) {
        let (mut low, mut high) = (self.clone(), self.clone());
        low.until.retain(|until| !cut.surely_precedes(until));
        low.until.push(cut.clone());
        high.after.retain(|after| !after.surely_precedes(cut));
        high.after.push(cut.clone());
        (low, high)
    }

    /// This range in pieces, split at each of `cuts` that may lie within it.
    pub fn pieces(mut self, cuts: &[Cut]) -> Vec<Self> {
        let mut pieces = Vec::new();
        for cut in cuts {
            if self.may_hold(cut) {
                let (low, high) = self.split(cut);
                pieces.push(low);
                self = high;
            }
        }
        pieces.push(self);
        pieces
    }

    /// Splits at a key that SAP returned for this range. It lies within all bounds, so it replaces them.
    pub fn split_at_key(&self, key: Cut) -> (Self, Self) {
        (Self { until: vec![key.clone()], ..self.clone() }, Self { after: vec![key], ..self.clone() })
    }
}
