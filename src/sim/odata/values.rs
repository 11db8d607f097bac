//! Stored values as OData writes them.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use chrono::{NaiveDate, NaiveDateTime};

use super::model::Edm;
use crate::sim::value::is_digits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Atom,
    V4,
}

/// Year, month and day, if the eight characters are a date.
pub fn date(value: &str) -> Option<(i64, i64, i64)> {
    let number: i64 = value.parse().ok().filter(|_| value.len() == 8 && is_digits(value))?;
    let (year, month, day) = (number / 10_000, number / 100 % 100, number % 100);
    (year > 0 && NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32).is_some()).then_some((year, month, day))
}

/// Days since 1970. ABAP counts in the Julian calendar before 15 October 1582.
fn epoch_day((year, month, day): (i64, i64, i64)) -> i64 {
    let is_julian = (year, month, day) < (1582, 10, 15);
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let leap_days = if is_julian { year / 4 - 2 } else { year / 4 - year / 100 + year / 400 };
    365 * year + leap_days + (153 * month + 2) / 5 + day - 719_469
}

/// Whether a stored value has no counterpart in its type.
pub fn is_null(edm: Edm, value: &str) -> bool {
    match edm {
        Edm::Date => date(value).is_none(),
        Edm::Time => {
            value.len() != 6 || !is_digits(value) || value > "240000" || &value[2..3] > "5" || &value[4..5] > "5"
        }
        Edm::DateTime | Edm::DateTimeOffset => value.is_empty(),
        _ => false,
    }
}

/// Appends a value that is not null, with the quotes and escapes of `format`.
pub fn append(out: &mut String, edm: Edm, value: &str, format: Format) {
    let is_bare = match edm {
        Edm::Boolean | Edm::Integer(_) => true,
        Edm::Decimal | Edm::Int64 | Edm::Double => format != Format::Json,
        _ => format == Format::Atom,
    };
    let quote = if is_bare { "" } else { "\"" };
    out.push_str(quote);
    match (edm, format) {
        (Edm::String, Format::Atom) => out.push_str(&quick_xml::escape::escape(value).replace('\r', "&#13;")),
        (Edm::String, _) => append_json_text(out, value),
        _ => append_plain(out, edm, value, format).expect("a string takes any text"),
    }
    out.push_str(quote);
}

fn append_json_text(out: &mut String, value: &str) {
    if value.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        return out.push_str(value);
    }
    let quoted = serde_json::Value::from(value).to_string();
    out.push_str(&quoted[1..quoted.len() - 1]);
}

fn append_plain(out: &mut String, edm: Edm, value: &str, format: Format) -> std::fmt::Result {
    let bytes = || hex::decode(value).unwrap_or_default();
    match (edm, format) {
        (Edm::Boolean, _) => write!(out, "{}", value == "X"),
        (Edm::Date, Format::Json) => write!(out, r"\/Date({})\/", date(value).map_or(0, epoch_day) * 86_400_000),
        (Edm::Date, Format::Atom) => write!(out, "{}-{}-{}T00:00:00", &value[..4], &value[4..6], &value[6..]),
        (Edm::Date, Format::V4) => write!(out, "{}-{}-{}", &value[..4], &value[4..6], &value[6..]),
        (Edm::Time, Format::V4) => write!(out, "{}:{}:{}", &value[..2], &value[2..4], &value[4..]),
        (Edm::Time, _) => write!(out, "PT{}H{}M{}S", &value[..2], &value[2..4], &value[4..]),
        (Edm::DateTime | Edm::DateTimeOffset, Format::Json) => {
            let moment = NaiveDateTime::parse_from_str(value, "%F %T%.f").unwrap_or_default().and_utc();
            let offset = if edm == Edm::DateTime { "" } else { "+0000" };
            write!(out, r"\/Date({}{offset})\/", moment.timestamp_millis())
        }
        (Edm::DateTime, _) => out.write_str(&value[..19].replace(' ', "T")),
        (Edm::DateTimeOffset, _) => write!(out, "{}Z", value.replace(' ', "T")),
        (Edm::Double, _) => out.write_str(&value.to_uppercase()),
        (Edm::Guid, _) => write!(out, "{}", uuid::Uuid::from_slice(&bytes()).unwrap_or_default()),
        (Edm::Binary, Format::V4) => out.write_str(&BASE64_URL_SAFE.encode(bytes())),
        (Edm::Binary, _) => out.write_str(&BASE64_STANDARD.encode(bytes())),
        _ => out.write_str(value),
    }
}

/// A V2 literal, as it stands in the address of an entity.
pub fn literal(edm: Edm, value: &str) -> String {
    let mut text = String::new();
    match edm {
        _ if is_null(edm, value) => return "null".into(),
        Edm::String => text = value.replace('\'', "''"),
        Edm::Binary => text = value.into(),
        _ => append(&mut text, edm, value, Format::Atom),
    }
    match edm {
        Edm::String => format!("'{text}'"),
        Edm::Date | Edm::DateTime => format!("datetime'{text}'"),
        Edm::DateTimeOffset | Edm::Time | Edm::Guid | Edm::Binary => {
            format!("{}'{text}'", format!("{edm:?}").to_lowercase())
        }
        Edm::Decimal => text + "M",
        Edm::Int64 => text + "L",
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_have_the_milliseconds_that_real_systems_send() {
        let milliseconds = |text| epoch_day(date(text).unwrap()) * 86_400_000;
        assert_eq!(milliseconds("20180206"), 1_517_875_200_000);
        assert_eq!(milliseconds("99991231"), 253_402_214_400_000);
        assert_eq!(milliseconds("00010101"), -62_135_769_600_000);
    }
}
