//! SQL functions between SAP's stored forms and what people read.

use std::sync::Arc;

use chrono::{NaiveDate, NaiveTime};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, StringArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, FieldRef, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use datafusion::common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

use crate::abap::metadata;

/// The longest CHAR field that the dictionary allows.
const MAX_LENGTH: usize = 30_000;

/// Adds `alpha_in`, `alpha_out`, `sap_timestamp` and `sap_inverted_date`.
pub fn register(state: &mut SessionState) -> Result<()> {
    for kind in [Kind::AlphaIn, Kind::AlphaOut, Kind::Timestamp, Kind::InvertedDate] {
        let function = SapFunction { kind, signature: Signature::user_defined(Volatility::Immutable) };
        state.register_udf(Arc::new(ScalarUDF::new_from_impl(function)))?;
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    AlphaIn,
    AlphaOut,
    Timestamp,
    InvertedDate,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SapFunction {
    kind: Kind,
    signature: Signature,
}

impl ScalarUDFImpl for SapFunction {
    fn name(&self) -> &str {
        match self.kind {
            Kind::AlphaIn => "alpha_in",
            Kind::AlphaOut => "alpha_out",
            Kind::Timestamp => "sap_timestamp",
            Kind::InvertedDate => "sap_inverted_date",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Arguments keep their types, and with them their metadata. Floats are refused: they may have lost digits.
    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let (fits, usage) = match self.kind {
            Kind::AlphaIn => (
                matches!(types, [value] | [value, _] if is_stored(value))
                    && types[1..].iter().all(|length| length.is_integer() || length.is_null()),
                "text or an integer, and the field's length",
            ),
            Kind::Timestamp => (
                matches!(types, [value] if is_stored(value))
                    || matches!(types, [date, time] if (is_stored(date) || *date == DataType::Date32)
                        && (is_stored(time) || matches!(time, DataType::Time32(_) | DataType::Time64(_)))),
                "a time stamp as a decimal or text, or a date and a time",
            ),
            Kind::AlphaOut | Kind::InvertedDate => (matches!(types, [value] if is_stored(value)), "text or an integer"),
        };
        if fits { Ok(types.to_vec()) } else { plan_err!("{} takes {usage}", self.name()) }
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(match self.kind {
            Kind::AlphaIn | Kind::AlphaOut => DataType::Utf8,
            Kind::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Kind::InvertedDate => DataType::Date32,
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arguments = ColumnarValue::values_to_arrays(&call.args)?;
        let text = cast(&arguments[0], &DataType::Utf8)?;
        let text = text.as_string::<i32>();
        let result: ArrayRef = match (self.kind, arguments.get(1)) {
            (Kind::AlphaIn, Some(lengths)) => {
                alpha_in_all(text, cast(lengths, &DataType::Int64)?.as_primitive::<Int64Type>())?
            }
            (Kind::AlphaIn, None) => alpha_in_all(text, std::iter::repeat(Some(own_length(&call.arg_fields[0])?)))?,
            (Kind::AlphaOut, _) => Arc::new(text.iter().map(|value| value.map(alpha_out)).collect::<StringArray>()),
            (Kind::Timestamp, None) => timestamps(text.iter())?,
            (Kind::Timestamp, Some(times)) => {
                let times = cast(times, &DataType::Utf8)?;
                timestamps(text.iter().zip(times.as_string::<i32>()).map(|(date, time)| Some(joined(date?, time?))))?
            }
            (Kind::InvertedDate, _) => inverted_dates(text)?,
        };
        Ok(ColumnarValue::Array(result))
    }
}

fn is_stored(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_stored(values),
        other => other.is_string() || other.is_integer() || other.is_decimal() || other.is_null(),
    }
}

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn own_length(field: &FieldRef) -> Result<i64> {
    let length = field.metadata().get(metadata::LENGTH).and_then(|length| length.parse().ok());
    length.ok_or_else(|| exec_datafusion_err!("alpha_in needs the field's length here, as in alpha_in('1000', 10)"))
}

fn alpha_in_all(values: &StringArray, lengths: impl IntoIterator<Item = Option<i64>>) -> Result<ArrayRef> {
    let padded = values.iter().zip(lengths).map(|(value, length)| value.zip(length).map(alpha_in).transpose());
    Ok(Arc::new(padded.collect::<Result<StringArray>>()?))
}

/// The ALPHA conversion: digits are padded with zeros, anything else stays.
fn alpha_in((value, length): (&str, i64)) -> Result<String> {
    let Some(length) = usize::try_from(length).ok().filter(|length| (1..=MAX_LENGTH).contains(length)) else {
        return exec_err!("alpha_in takes a length from 1 to {MAX_LENGTH}, not {length}");
    };
    let stored = match is_digits(value.trim()) {
        true => format!("{:0>length$}", alpha_out(value)),
        false => value.trim().to_owned(),
    };
    if stored.chars().count() > length {
        return exec_err!("alpha_in: {value:?} does not fit in {length} characters");
    }
    Ok(stored)
}

fn alpha_out(value: &str) -> &str {
    let digits = value.trim();
    match digits.trim_start_matches('0') {
        _ if !is_digits(digits) => value,
        "" => "0",
        significant => significant,
    }
}

/// Values of only zeros or blanks were never set, and become null.
fn parse_all<T: ArrowPrimitiveType>(
    values: impl Iterator<Item = Option<impl AsRef<str>>>,
    parse: impl Fn(&str) -> Option<T::Native>,
    problem: impl Fn(&str) -> String,
) -> Result<PrimitiveArray<T>> {
    let one = |value: &str| match value.trim_matches(['0', '.', ' ']) {
        "" => Ok(None),
        _ => parse(value.trim()).map(Some).ok_or_else(|| exec_datafusion_err!("{}", problem(value))),
    };
    values.map(|value| value.map_or(Ok(None), |value| one(value.as_ref()))).collect()
}

fn timestamps(values: impl Iterator<Item = Option<impl AsRef<str>>>) -> Result<ArrayRef> {
    let problem = |value: &str| format!("sap_timestamp: {value:?} is not a time stamp of the form YYYYMMDDhhmmss");
    Ok(Arc::new(parse_all::<TimestampMicrosecondType>(values, timestamp, problem)?.with_timezone("UTC")))
}

/// A date and a time, stored or as SQL prints them, in the form of a time stamp. An unset date unsets the whole.
fn joined(date: &str, time: &str) -> String {
    match date.trim_matches(['0', ' ']) {
        "" => String::new(),
        _ => format!("{}{:0>6}", date.trim().replace('-', ""), time.trim().replace(':', "")),
    }
}

/// `YYYYMMDDhhmmss.fffffff` in microseconds. A number has lost the leading zeros of an early year.
fn timestamp(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    if !is_digits(whole) || !is_digits(fraction) || whole.len() < 11 {
        return None;
    }
    let whole: u64 = whole.parse().ok()?;
    let micros = fraction.bytes().chain([b'0'; 6]).take(6).fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
    // Twelve digits are far likelier a time stamp without its seconds than one of the first century.
    let date = date(u32::try_from(whole / 1_000_000).ok().filter(|&date| date >= 10_000_000 || date == 10_101)?)?;
    let time = match (whole % 1_000_000) as u32 {
        240_000 => NaiveTime::from_hms_opt(23, 59, 59)?,
        time => NaiveTime::from_hms_micro_opt(time / 10_000, time / 100 % 100, time % 100, micros)?,
    };
    Some(date.and_time(time).and_utc().timestamp_micros())
}

fn inverted_dates(values: &StringArray) -> Result<ArrayRef> {
    // All nines is the unset date, inverted.
    let values = values.iter().map(|value| value.filter(|&value| value != "99999999"));
    let problem = |value: &str| format!("sap_inverted_date: {value:?} is not 99999999 minus a date");
    Ok(Arc::new(parse_all::<Date32Type>(values, inverted_date, problem)?))
}

fn inverted_date(text: &str) -> Option<i32> {
    let inverted = text.parse().ok().filter(|_| is_digits(text))?;
    Some(date(99_999_999_u32.checked_sub(inverted)?)?.to_epoch_days())
}

fn date(yyyymmdd: u32) -> Option<NaiveDate> {
    let year = i32::try_from(yyyymmdd / 10_000).ok().filter(|year| (1..=9999).contains(year))?;
    NaiveDate::from_ymd_opt(year, yyyymmdd / 100 % 100, yyyymmdd % 100)
}
