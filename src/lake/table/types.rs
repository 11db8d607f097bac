//! The types that a target stores, and which of them hold which.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Time32MillisecondType, TimeUnit, TimestampNanosecondType};

use super::{Format, refuse};
use crate::lake::{Error, Result};

/// The type that Spark, DuckDB and BigQuery all read, and that holds every value of `field`.
pub fn stored(field: &Field, format: Format) -> Result<DataType> {
    stored_type(field.data_type(), format).ok_or_else(|| {
        let (name, data_type) = (field.name(), field.data_type());
        Error::Refused(format!("column {name} is {data_type}, which a target cannot hold; cast it, or leave it out"))
    })
}

fn stored_type(data_type: &DataType, format: Format) -> Option<DataType> {
    use DataType::*;
    let is_delta = format == Format::Delta;
    let child = |name: &str, of: &Field| Some(Field::new(name, stored_type(of.data_type(), format)?, true));
    Some(match data_type {
        Null | Utf8 | LargeUtf8 | Utf8View => Utf8,
        Time32(_) | Time64(_) if is_delta => Utf8,
        Time32(_) => Time32(TimeUnit::Millisecond),
        FixedSizeBinary(_) if !is_delta => data_type.clone(),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Date32 | Time64(_) => data_type.clone(),
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        Date64 => Date32,
        // In Delta Lake, a timestamp without a zone is a table feature that many readers lack.
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, (is_delta || zone.is_some()).then(|| "UTC".into())),
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) | Decimal256(digits, scale) => {
            decimal(i16::from(*digits) - i16::from(*scale), *scale.max(&0))?
        }
        Dictionary(_, values) => stored_type(values, format)?,
        List(item) | LargeList(item) | FixedSizeList(item, _) => List(child("element", item)?.into()),
        Struct(fields) => Struct(fields.iter().map(|field| child(field.name(), field)).collect::<Option<_>>()?),
        Map(entries, _) => {
            let Struct(pair) = entries.data_type() else { return None };
            let pair = vec![child("key", pair.first()?)?.with_nullable(false), child("value", pair.get(1)?)?];
            Map(Field::new_struct("key_value", pair, false).into(), false)
        }
        _ => return None,
    })
}

fn decimal(whole_digits: i16, scale: i8) -> Option<DataType> {
    let digits = whole_digits + i16::from(scale);
    (digits <= 38).then_some(DataType::Decimal128(digits as u8, scale))
}

/// The digits before and after the point.
fn digits(data_type: &DataType) -> Option<(i16, i8)> {
    Some(match data_type {
        DataType::Int8 => (3, 0),
        DataType::Int16 => (5, 0),
        DataType::Int32 => (10, 0),
        DataType::Int64 => (19, 0),
        DataType::Decimal128(digits, scale) => (i16::from(*digits) - i16::from(*scale), *scale),
        _ => return None,
    })
}

/// The narrowest stored type that holds all the values of two others.
pub fn common(one: &DataType, other: &DataType) -> Option<DataType> {
    use DataType::*;
    match (one, other) {
        _ if one == other => Some(one.clone()),
        (Float32 | Float64, Float32 | Float64) => Some(Float64),
        (Binary | FixedSizeBinary(_), Binary | FixedSizeBinary(_)) => Some(Binary),
        _ if one.is_integer() && other.is_integer() => {
            Some(if digits(one) > digits(other) { one } else { other }.clone())
        }
        _ => {
            let (one, other) = (digits(one)?, digits(other)?);
            decimal(one.0.max(other.0), one.1.max(other.1))
        }
    }
}

/// `array` in the type of `field`. A value that would change is an error.
pub fn convert(array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let (name, to) = (field.name(), field.data_type());
    match (array.data_type(), to) {
        (from, _) if from == to => return Ok(array.clone()),
        (DataType::Time32(TimeUnit::Millisecond), DataType::Utf8) => {
            if let Some(text) = whole_seconds_as_text(array) {
                return Ok(text);
            }
        }
        (DataType::Timestamp(TimeUnit::Nanosecond, _), _)
            if array.as_primitive::<TimestampNanosecondType>().iter().flatten().any(|time| time % 1000 != 0) =>
        {
            refuse!(
                "column {name} has nanoseconds, and a target holds microseconds; \
                 select date_trunc('microsecond', …) of it"
            );
        }
        _ => {}
    }
    cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
        .map_err(|error| Error::Refused(format!("column {name} has a value that {to} cannot hold: {error}")))
}

/// What Arrow's cast gives, many times as fast.
fn whole_seconds_as_text(array: &ArrayRef) -> Option<ArrayRef> {
    let mut text = Vec::with_capacity(8 * array.len());
    for time in array.as_primitive::<Time32MillisecondType>() {
        let time = time.unwrap_or(0);
        if time % 1000 != 0 || !(0..86_400_000).contains(&time) {
            return None;
        }
        let pair = |number: i32| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
        let [hour, minute, second] = [time / 3_600_000, time / 60_000 % 60, time / 1000 % 60].map(pair);
        text.extend([hour[0], hour[1], b':', minute[0], minute[1], b':', second[0], second[1]]);
    }
    let offsets = OffsetBuffer::from_repeated_length(8, array.len());
    Some(Arc::new(StringArray::new(offsets, text.into(), array.nulls().cloned())))
}
