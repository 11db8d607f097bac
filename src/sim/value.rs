//! Stored values. Every cell is text in one canonical form per type: characters without trailing blanks, numbers with
//! all their decimals and a leading minus, bytes as upper-case hex.

use std::cmp::Ordering;

use chrono::NaiveDateTime;

use super::decimal::Decimal;
use crate::abap::{DataType, Field};

/// The value of a field that was never set.
pub fn initial(field: &Field) -> String {
    match field.data_type {
        DataType::Numc | DataType::Date | DataType::Time => "0".repeat(field.length),
        DataType::Raw | DataType::LongRaw => "00".repeat(field.length),
        DataType::Packed | DataType::Amount | DataType::ScaledDecFloat if field.decimals > 0 => {
            ["0.", &"0".repeat(field.decimals.into())].concat()
        }
        DataType::Float => "0e0".into(),
        _ if is_number(field) => "0".into(),
        _ => String::new(),
    }
}

pub fn is_number(field: &Field) -> bool {
    let kind = field.data_type;
    kind.is_packed()
        || kind.is_integer()
        || matches!(kind, DataType::Float | DataType::DecFloat | DataType::ScaledDecFloat)
}

/// The canonical form of `text`, or why the field can't hold it. Like SAP, this takes any characters as a date.
pub fn stored(field: &Field, text: &str) -> Result<String, String> {
    if text.is_empty() {
        return Ok(initial(field));
    }
    let trimmed = text.trim_end_matches(' ');
    let fits = |text: &str, limit: usize| limit == 0 || text.encode_utf16().count() <= limit;
    let value = match field.data_type {
        _ if is_number(field) => number(field, text),
        DataType::Raw | DataType::LongRaw | DataType::RawString => {
            let width = if field.data_type == DataType::RawString { 0 } else { 2 * field.length };
            let is_hex = hex::decode(trimmed).is_ok() && fits(trimmed, 2 * field.length);
            is_hex.then(|| format!("{:0<width$}", trimmed.to_uppercase()))
        }
        DataType::UtcLong => timestamp(trimmed),
        DataType::Numc if is_digits(trimmed) => {
            fits(trimmed, field.length).then(|| format!("{trimmed:0>0$}", field.length))
        }
        DataType::String if field.length == 0 => Some(text.into()),
        _ => fits(trimmed, field.length).then(|| trimmed.into()),
    };
    let decimals = if field.decimals > 0 { format!(",{}", field.decimals) } else { String::new() };
    value
        .ok_or_else(|| format!("{text:?} does not fit {} ({} {}{decimals})", field.name, field.type_code, field.length))
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(field: &Field, text: &str) -> Option<String> {
    if field.data_type == DataType::Float {
        return text.trim().parse::<f64>().ok().filter(|float| float.is_finite()).map(|float| format!("{float:e}"));
    }
    let number = Decimal::parse(text)?;
    if field.data_type == DataType::DecFloat {
        return (number.precision() <= field.length).then(|| number.text());
    }
    let number = number.with_scale(field.decimals)?;
    let text = number.plain();
    let fits = match field.data_type {
        DataType::Int1 => text.parse::<u8>().is_ok(),
        DataType::Int2 => text.parse::<i16>().is_ok(),
        DataType::Int4 => text.parse::<i32>().is_ok(),
        DataType::Int8 => text.parse::<i64>().is_ok(),
        DataType::ScaledDecFloat => number.precision() <= field.length,
        // Packed numbers take whole bytes, so an even length has room for one more digit.
        _ => number.precision() <= field.length | 1,
    };
    fits.then_some(text)
}

fn timestamp(text: &str) -> Option<String> {
    if text.is_empty() {
        return Some(String::new());
    }
    let text = text.trim_end_matches('Z').replace('T', " ");
    let (seconds, fraction) = text.split_once('.').unwrap_or((&text, "0"));
    let time = NaiveDateTime::parse_from_str(seconds, "%Y-%m-%d %H:%M:%S").ok()?;
    (is_digits(fraction) && fraction.len() <= 7).then(|| format!("{time}.{fraction:0<7}"))
}

/// How the database orders the values of one column.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    Binary,
    /// Letters in the order of the alphabet, whatever their case.
    Linguistic,
    /// Numbers that all have the same decimals.
    Fixed,
    Floating,
}

impl Order {
    pub fn of(field: &Field, linguistic: bool) -> Self {
        match field.data_type {
            DataType::Float | DataType::DecFloat => Self::Floating,
            DataType::Char | DataType::String if linguistic => Self::Linguistic,
            _ if is_number(field) => Self::Fixed,
            _ => Self::Binary,
        }
    }

    pub fn compare(self, a: &str, b: &str) -> Ordering {
        match self {
            Self::Binary => a.cmp(b),
            Self::Linguistic => {
                a.chars().flat_map(char::to_lowercase).cmp(b.chars().flat_map(char::to_lowercase)).then(b.cmp(a))
            }
            Self::Fixed => match (a.starts_with('-'), b.starts_with('-')) {
                (false, false) => (a.len(), a).cmp(&(b.len(), b)),
                (true, true) => (b.len(), b).cmp(&(a.len(), a)),
                (a_negative, b_negative) => b_negative.cmp(&a_negative),
            },
            Self::Floating => Decimal::parse(a).zip(Decimal::parse(b)).map_or(a.cmp(b), |(a, b)| a.compare(b)),
        }
    }
}
