//! OData's spellings of values. Each function takes those of V2 and V4, in JSON and in XML. An empty cell is a null.

use arrow::datatypes::*;
use chrono::{DateTime, NaiveDate, NaiveDateTime};

use crate::abap::{self, DateRules, Edm, Property, Replacement, digits_of_day, parse_units};
use crate::decode::Stored;
use crate::decode::builder::{Builder, narrowed};
use crate::decode::bytes::{BytesBuilder, Encoding};
use crate::decode::digits::eight;
use crate::decode::primitive::PrimitiveBuilder;
use crate::decode::temporal::{self, INVALID, MAX, MIN, NO_TICKS, number};
use crate::decode::text::TextBuilder;
use crate::decode::usual::Usual;

const DAY_MILLISECONDS: i64 = 86_400_000;
/// 1582-10-15, 0001-01-01 and 9999-01-01, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
const FIRST_DAY: i32 = -719_162;
const FIRST_DAY_OF_9999: i32 = 2_932_532;

/// The builder of a property's column. A complex property has none of its own.
pub(super) fn builder(property: &Property, dates: DateRules, as_key: bool) -> Option<Box<dyn Builder>> {
    let (scale, (lowest, highest)) = (property.field.decimals, property.limits());
    let units = move |cell: &[u8]| units(cell, scale).filter(|units| (lowest..=highest).contains(units));
    let number = Usual::Number { scale, limits: (lowest, highest), doubtful_from: usize::MAX };
    let (strict, keeps) = (dates.invalid == Replacement::Error, dates.max == Replacement::Keep);
    Some(match (&property.edm, property.field.data_type) {
        (Edm::Complex(_), _) => return None,
        (Edm::Text | Edm::Guid | Edm::Json, _) => Box::new(TextBuilder::new(0, false)),
        (Edm::Binary, _) => Box::new(BytesBuilder::new(Encoding::Base64)),
        (Edm::Date, _) if as_key || !dates.converts => Box::new(Respelled::new(stored_date)),
        (Edm::Time, _) if as_key => Box::new(Respelled::new(stored_time)),
        (Edm::Date, _) => PrimitiveBuilder::<Date32Type, _>::boxed(0, DataType::Date32, move |cell: &[u8]| {
            let day = day(cell).filter(|&day| !strict || day != INVALID)?;
            Some(if day >= FIRST_DAY_OF_9999 && !keeps { MAX } else { day })
        }),
        (Edm::Time, _) => PrimitiveBuilder::<Int32Type, _>::boxed(0, DataType::Int32, milliseconds),
        (Edm::Timestamp, _) => PrimitiveBuilder::<Int64Type, _>::boxed(0, DataType::Int64, ticks),
        (Edm::Boolean, _) => PrimitiveBuilder::<UInt8Type, _>::boxed(0, DataType::UInt8, |cell: &[u8]| match cell {
            b"true" | b"1" => Some(1),
            b"false" | b"0" | b"" => Some(0),
            _ => None,
        }),
        (Edm::Float, _) => PrimitiveBuilder::<Float64Type, _>::boxed(0, DataType::Float64, |cell: &[u8]| match cell {
            [] => Some(0.0),
            _ => std::str::from_utf8(cell.trim_ascii()).ok()?.parse().ok(),
        }),
        (_, abap::DataType::DecFloat) => Box::new(TextBuilder::new(0, false)),
        (Edm::Decimal, _) => {
            PrimitiveBuilder::<Decimal128Type, _>::boxed(0, property.decimal_type(), units).mostly(number)
        }
        (_, abap::DataType::Int8) => {
            PrimitiveBuilder::<Int64Type, _>::boxed(0, DataType::Int64, narrowed(units)).mostly(number)
        }
        (_, abap::DataType::Int4) => {
            PrimitiveBuilder::<Int32Type, _>::boxed(0, DataType::Int32, narrowed(units)).mostly(number)
        }
        (Edm::Integer, _) => {
            PrimitiveBuilder::<Int16Type, _>::boxed(0, DataType::Int16, narrowed(units)).mostly(number)
        }
    })
}

/// A column of dates or times as the text that SAP stores.
struct Respelled {
    stored: fn(&[u8]) -> Option<String>,
    /// The last cell, and its stored text.
    last: (Vec<u8>, Option<String>),
    text: Box<TextBuilder>,
}

impl Respelled {
    fn new(stored: fn(&[u8]) -> Option<String>) -> Self {
        Self { stored, last: (Vec::new(), stored(b"")), text: TextBuilder::new(0, false).into() }
    }
}

impl Builder for Respelled {
    fn push(&mut self, cell: &[u8]) {
        if self.last.0 != cell {
            cell.clone_into(&mut self.last.0);
            self.last.1 = (self.stored)(cell);
        }
        match &self.last.1 {
            Some(stored) => self.text.push(stored.as_bytes()),
            None => self.text.push_fault(cell),
        }
    }

    fn repeat(&mut self, count: usize) {
        self.text.repeat(count);
    }

    fn has_faults(&self) -> bool {
        self.text.has_faults()
    }

    fn finish(self: Box<Self>) -> Stored {
        self.text.finish()
    }
}

fn stored_date(cell: &[u8]) -> Option<String> {
    match day(cell)? {
        MIN => Some("00000000".into()),
        INVALID => Some(cell.iter().filter(|&&byte| byte != b'-').take(8).map(|&byte| char::from(byte)).collect()),
        day => digits_of_day(day),
    }
}

fn stored_time(cell: &[u8]) -> Option<String> {
    let ([hour, minute, second], fraction) = clock(cell)?;
    let fraction = if fraction == 0 { String::new() } else { format!(".{fraction:07}") };
    Some(format!("{hour:02}{minute:02}{second:02}{fraction}"))
}

/// The caller sees to it that the result has at most 18 digits.
#[inline]
fn add_digits(number: i64, digits: &[u8]) -> Option<i64> {
    let (eights, rest) = digits.as_chunks();
    let number =
        eights.iter().try_fold(number, |number, &digits| Some(number * 100_000_000 + i64::from(eight(digits)?)))?;
    rest.iter().try_fold(number, |number, digit| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0')))
}

fn units(cell: &[u8], scale: u8) -> Option<i128> {
    if cell.is_empty() {
        return Some(0);
    }
    parse_units(cell, scale).or_else(|| {
        let text = cell.trim_ascii().to_ascii_uppercase();
        let text = text.strip_prefix(b"+").unwrap_or(&text);
        // A zero before the point must not count against a precision of 38.
        let (sign, digits) = text.split_at(usize::from(text.starts_with(b"-")));
        parse_units(
            &[sign, digits.strip_prefix(b"0").filter(|rest| !rest.is_empty()).unwrap_or(digits)].concat(),
            scale,
        )
    })
}

/// `/Date(ms+offset)/` as local milliseconds since 1970 in the Gregorian calendar, and the offset in minutes.
#[inline]
fn json_moment(cell: &[u8]) -> Option<(i64, i64)> {
    let signed = |text: &[u8]| match text {
        [] | [b'-' | b'+'] => None,
        _ if text.len() > 16 => None,
        [b'-', digits @ ..] => add_digits(0, digits).map(|number| -number),
        [b'+', digits @ ..] | digits => add_digits(0, digits),
    };
    let text = cell.strip_prefix(b"/Date(")?.strip_suffix(b")/")?;
    let (local, offset) = match signed(text) {
        Some(local) => (local, 0),
        None => {
            let (local, offset) = text.split_at(text.iter().rposition(|byte| b"+-".contains(byte))?);
            (signed(local)?, signed(offset).filter(|offset| offset.abs() < 10_000)?)
        }
    };
    if local >= FIRST_GREGORIAN_DAY * DAY_MILLISECONDS {
        return Some((local, offset));
    }
    let day = by_julian_digits(local.div_euclid(DAY_MILLISECONDS))?;
    Some((day * DAY_MILLISECONDS + local.rem_euclid(DAY_MILLISECONDS), offset))
}

/// ABAP counts days before the reform in the Julian calendar. This is the Gregorian day that is written the same.
#[cold]
fn by_julian_digits(day: i64) -> Option<i64> {
    const JULIAN_MARCH_OF_YEAR_0: i64 = -719_470;
    let quarters = 4 * (day - JULIAN_MARCH_OF_YEAR_0) + 3;
    let (year, day_of_year) = (quarters.div_euclid(1461), quarters.rem_euclid(1461) / 4);
    let march = NaiveDate::from_ymd_opt(year.try_into().ok()?, 3, 1)?;
    // A leap day that only the Julian calendar has becomes the first of March.
    Some(i64::from(march.to_epoch_days()) + day_of_year)
}

/// Days since 1970, or the code for an unset or invalid date.
#[inline]
fn day(cell: &[u8]) -> Option<i32> {
    match cell {
        [] => Some(MIN),
        [b'/', ..] => {
            let day = i32::try_from(json_moment(cell)?.0.div_euclid(DAY_MILLISECONDS)).ok()?;
            (day < FIRST_DAY_OF_9999 + 365).then_some(if day < FIRST_DAY { MIN } else { day })
        }
        &[a, b, c, d, b'-', e, f, b'-', g, h, ref rest @ ..] if matches!(rest, [] | [b'T', ..]) => {
            temporal::day(&[a, b, c, d, e, f, g, h], true)
        }
        _ if cell.len() == 8 && cell.iter().all(u8::is_ascii_digit) => temporal::day(cell, true),
        _ => None,
    }
}

/// Hour, minute and second, and the fraction in units of 100 ns, of `PT14H06M40S` or `14:06:40.5`.
#[inline]
fn clock(cell: &[u8]) -> Option<([u32; 3], u32)> {
    match *cell {
        [] => Some(([0; 3], 0)),
        [b'P', b'T', a, b, b'H', c, d, b'M', e, f, b'S'] | [a, b, b':', c, d, b':', e, f] => {
            Some(([number(&[a, b])?, number(&[c, d])?, number(&[e, f])?], 0))
        }
        [a, b, b':', c, d] => Some(([number(&[a, b])?, number(&[c, d])?, 0], 0)),
        [_, _, b':', _, _, b':', _, _, b'.', ref fraction @ ..] => Some((clock(&cell[..8])?.0, subsecond(fraction)?)),
        _ => {
            let mut rest = cell.strip_prefix(b"PT").or(cell.strip_prefix(b"P0DT")).filter(|rest| !rest.is_empty())?;
            let (mut parts, mut fraction) = ([0; 3], 0);
            for (part, unit) in parts.iter_mut().zip(*b"HMS") {
                let Some(end) = memchr::memchr(unit, rest) else { continue };
                let point = memchr::memchr(b'.', &rest[..end]).filter(|_| unit == b'S');
                *part = number(Some(&rest[..point.unwrap_or(end)]).filter(|digits| (1..=2).contains(&digits.len()))?)?;
                fraction = point.map_or(Some(0), |point| subsecond(&rest[point + 1..end]))?;
                rest = &rest[end + 1..];
            }
            rest.is_empty().then_some((parts, fraction))
        }
    }
}

fn subsecond(digits: &[u8]) -> Option<u32> {
    let (kept, finer) = digits.split_at(digits.len().min(7));
    let is_exact = !kept.is_empty() && finer.iter().all(|&digit| digit == b'0');
    Some(number(kept).filter(|_| is_exact)? * 10_u32.pow(7 - kept.len() as u32))
}

/// Milliseconds since midnight, or the code for the end of the day or an invalid time.
#[inline]
fn milliseconds(cell: &[u8]) -> Option<i32> {
    let (parts, fraction) = clock(cell).filter(|(_, fraction)| fraction % 10_000 == 0)?;
    Some(match parts {
        [hour @ 0..24, minute @ 0..60, second @ 0..60] => {
            ((hour * 3600 + minute * 60 + second) * 1000 + fraction / 10_000) as i32
        }
        [24, 0, 0] => MAX,
        _ => INVALID,
    })
}

/// Units of 100 ns since 1970, in UTC.
fn ticks(cell: &[u8]) -> Option<i64> {
    match cell {
        [] => Some(NO_TICKS),
        [b'/', ..] => json_moment(cell).and_then(|(local, offset)| (local - offset * 60_000).checked_mul(10_000)),
        _ => {
            let text = std::str::from_utf8(cell).ok()?;
            let zoned = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_str(text, "%FT%R%#z"));
            let bare = |_| text.parse::<NaiveDateTime>().or_else(|_| NaiveDateTime::parse_from_str(text, "%FT%R"));
            let moment = zoned.map(|moment| moment.naive_utc()).or_else(bare).ok()?.and_utc();
            // What lies below a tick must still count as a loss.
            let nanoseconds = i64::from(moment.timestamp_subsec_nanos());
            moment
                .timestamp()
                .checked_mul(10_000_000)?
                .checked_add((nanoseconds / 100) | i64::from(nanoseconds % 100 > 0))
        }
    }
}
