//! Applies the date rules to a stored column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, TimestampMicrosecondArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowPrimitiveType, Date32Type, Int32Type, Int64Type, Time32MillisecondType};

use super::temporal::{INVALID, MAX, MIN, NO_TICKS};
use crate::abap::{DataType, DateRules, Field, Replacement};

/// A way in which a column differs from what SAP stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Replaced {
    MinDate,
    MaxDate,
    InvalidDate,
    /// 24:00:00 became 23:59:59.
    EndOfDay,
    /// An invalid time became null.
    InvalidTime,
    /// A UTCLONG had a seventh decimal, which a timestamp in microseconds can't hold.
    SubMicrosecond,
    /// Half of a UTF-16 pair became U+FFFD.
    LoneSurrogate,
}

impl Replaced {
    /// The name under which it is counted.
    pub fn name(self) -> &'static str {
        match self {
            Self::MinDate => "replaced_min_dates",
            Self::MaxDate => "replaced_max_dates",
            Self::InvalidDate => "replaced_invalid_dates",
            Self::EndOfDay => "replaced_end_of_day_times",
            Self::InvalidTime => "replaced_invalid_times",
            Self::SubMicrosecond => "truncated_timestamps",
            Self::LoneSurrogate => "replaced_lone_surrogates",
        }
    }
}

/// The column that users see for a stored one. `count` is told how many of its values were replaced, and how.
pub fn present(field: &Field, stored: &ArrayRef, rules: &DateRules, mut count: impl FnMut(Replaced, u64)) -> ArrayRef {
    let day = |replacement| if let Replacement::Date(day) = replacement { Some(day) } else { None };
    match field.data_type {
        DataType::Date if rules.converts => {
            let codes = [
                (MIN, day(rules.min), Replaced::MinDate),
                (MAX, day(rules.max), Replaced::MaxDate),
                (INVALID, day(rules.invalid), Replaced::InvalidDate),
            ];
            replace::<Date32Type>(stored.as_primitive(), &codes, count)
        }
        DataType::Time => {
            let codes = [(MAX, Some(86_399_000), Replaced::EndOfDay), (INVALID, None, Replaced::InvalidTime)];
            replace::<Time32MillisecondType>(&stored.as_primitive::<Int32Type>().reinterpret_cast(), &codes, count)
        }
        DataType::UtcLong => {
            let ticks = stored.as_primitive::<Int64Type>();
            let finer = ticks.values().iter().filter(|&&ticks| ticks != NO_TICKS && ticks % 10 != 0).count();
            count(Replaced::SubMicrosecond, finer as u64);
            let micros: TimestampMicrosecondArray =
                ticks.unary_opt(|ticks| (ticks != NO_TICKS).then(|| ticks.div_euclid(10)));
            Arc::new(micros.with_timezone("UTC"))
        }
        _ => stored.clone(),
    }
}

fn replace<T: ArrowPrimitiveType<Native = i32>>(
    stored: &PrimitiveArray<T>,
    codes: &[(i32, Option<i32>, Replaced)],
    mut count: impl FnMut(Replaced, u64),
) -> ArrayRef {
    let mut array = stored.clone();
    for &(code, replacement, kind) in codes {
        let values = stored.values();
        let found: u32 = values.iter().map(|&value| u32::from(value == code)).sum();
        if found > 0 {
            count(kind, found.into());
            let kept = || NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |row| values[row] != code));
            let nulls = NullBuffer::union(array.nulls(), replacement.is_none().then(kept).as_ref());
            let stand_in = replacement.unwrap_or(0);
            let replaced = array.values().iter().map(|&value| if value == code { stand_in } else { value });
            array = PrimitiveArray::new(replaced.collect(), nulls);
        }
    }
    Arc::new(array)
}
