//! Which values and names can stand in a condition without harm.
//!
//! A literal that does not suit its field ends the call in a short dump, and one that looks like an attack is written
//! to the security audit log. Neither is ever sent.

use chrono::NaiveDate;

use super::condition::{LINE_WIDTH, quoted};
use super::{DataType, Field};

/// The three implementations of `RFC_READ_TABLE`. The release number does not tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// The classic one: no sorting, no `ET_DATA`, no room for sign and point.
    First,
    /// The early rewrite: columns in dictionary order, no room for the sign.
    Second,
    /// The later rewrite.
    Third,
}

impl Generation {
    /// Whether this generation's screen against SQL injection refuses a clause that holds `text`, even in a literal.
    pub fn screens(self, text: &str) -> bool {
        const WORDS: [&str; 9] = ["SELECT", "UPDATE", "MODIFY", "INSERT", "DELETE", "JOIN", "LEFT", "RIGHT", "EXISTS"];
        let text = text.to_uppercase();
        let mut words = WORDS.iter().flat_map(|word| text.match_indices(word));
        match self {
            Self::First => false,
            _ if text.contains(['{', '}', '|']) => true,
            Self::Second => {
                text.matches('(').count() != text.matches(')').count() || words.any(|(at, _)| text[..at].ends_with(' '))
            }
            Self::Third => words.any(|(at, word)| text[at + word.len()..].starts_with([' ', '('])),
        }
    }
}

fn is_screened(text: &str) -> bool {
    Generation::Second.screens(text) || Generation::Third.screens(text)
}

/// Whether a literal fits one line, with the bracket and comma of a list around it.
pub fn fits_a_line(value: &str) -> bool {
    quoted(value).encode_utf16().count() <= LINE_WIDTH - 2
}

/// Whether `text` reaches every generation's database as it is. U+FFFD stands for a stored unit that we could not read.
pub fn is_sendable(text: &str) -> bool {
    fits_a_line(text) && !text.contains(|c: char| c.is_control() || c == '\u{fffd}') && !is_screened(text)
}

pub fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `20240131`, for `2024-01-31`.
pub fn date_digits(text: &str) -> Option<String> {
    let parts = Vec::from_iter(text.split('-'));
    (parts.iter().map(|part| part.len()).eq([4, 2, 2]) && is_digits(&parts.concat())).then(|| parts.concat())
}

/// The day that eight digits name, counted from 1970-01-01.
pub fn day_of(digits: &str) -> Option<i32> {
    let number: u32 = digits.parse().ok().filter(|_| digits.len() == 8 && is_digits(digits))?;
    let date = NaiveDate::from_ymd_opt((number / 10_000) as i32, number / 100 % 100, number % 100)?;
    (number >= 10_000).then(|| date.to_epoch_days())
}

/// The eight digits of a day, if it lies in the years 1 to 9999.
pub fn digits_of_day(day: i32) -> Option<String> {
    let digits = NaiveDate::from_epoch_days(day)?.format("%Y%m%d").to_string();
    day_of(&digits).map(|_| digits)
}

/// The length to which SAP pads a value of digits with zeros, in a field of this type, conversion exit and length.
pub fn padded_length(type_code: &str, conversion_exit: &str, length: usize) -> Option<usize> {
    match (type_code, conversion_exit) {
        ("NUMC", _) | (_, "ALPHA") => Some(length),
        // Material numbers stay 18 digits long in the 40 characters that S/4HANA gives them.
        (_, "MATN1") => Some(length.min(18)),
        _ => None,
    }
}

impl Field {
    /// Whether a condition of our own may name this field.
    pub fn is_comparable(&self) -> bool {
        use DataType::*;
        let by_type = matches!(self.data_type, Char | Numc | Period | Date | Time | Raw) || self.is_number();
        by_type && !is_screened(&format!(" {} ", self.name))
    }

    /// The length to which a value of digits is padded with zeros, if it is.
    pub fn padded_length(&self) -> Option<usize> {
        let type_code = if self.data_type == DataType::Numc { "NUMC" } else { &self.type_code };
        padded_length(type_code, &self.conversion_exit, self.length)
    }

    /// What SAP's screens make of a typed value: a date or time loses its separators, and digits are padded.
    pub fn stored_form(&self, typed: &str) -> String {
        let bare = typed.trim();
        match (self.data_type, self.padded_length()) {
            (DataType::Date, _) => date_digits(bare).unwrap_or(bare.into()),
            (DataType::Time, _) => bare.replace(':', ""),
            (DataType::Raw, _) => bare.to_uppercase(),
            (_, Some(length)) if !bare.is_empty() && is_digits(bare) => format!("{bare:0>length$}"),
            _ => typed.into(),
        }
    }

    /// Whether this is an integer or a packed decimal.
    pub fn is_number(&self) -> bool {
        self.data_type.is_integer() || self.data_type.is_packed()
    }

    /// The lowest and highest value of a number, in units of its last decimal.
    pub fn limits(&self) -> (i128, i128) {
        match self.data_type {
            DataType::Int1 => (0, 255),
            DataType::Int2 => (i16::MIN.into(), i16::MAX.into()),
            DataType::Int4 => (i32::MIN.into(), i32::MAX.into()),
            DataType::Int8 => (i64::MIN.into(), i64::MAX.into()),
            _ => (1 - 10_i128.pow(self.precision().into()), 10_i128.pow(self.precision().into()) - 1),
        }
    }

    /// A number, given in units of this field's last decimal, as a literal.
    pub fn number_text(&self, units: i128) -> String {
        use arrow::datatypes::{Decimal128Type, DecimalType};
        Decimal128Type::format_decimal(units, 38, self.decimals as i8)
    }

    /// The stored text of a field that was never set. A database NULL reads as this too, but does not equal it.
    pub fn initial_text(&self) -> String {
        use DataType::*;
        match self.data_type {
            Numc => "0".repeat(self.length),
            Date => "00000000".into(),
            Time => "000000".into(),
            Raw => "00".repeat(self.length),
            Char | Client | Period | UtcLong | LongRaw | RawString | LongChar | String => "".into(),
            _ => self.number_text(0),
        }
    }

    /// Whether SAP is known to take `value` for this field, and to compare it as it stands.
    pub fn takes_literal(&self, value: &str) -> bool {
        let digits = |count| value.len() == count && is_digits(value);
        is_sendable(value)
            && match self.data_type {
                DataType::Char | DataType::String => {
                    value.encode_utf16().count() <= self.length && !value.ends_with(' ')
                }
                DataType::Numc | DataType::Period => digits(self.length),
                DataType::Date => value == "00000000" || day_of(value).is_some(),
                DataType::Time => {
                    digits(6) && (value == "240000" || (value < "24" && &value[2..] < "6" && &value[4..] < "6"))
                }
                DataType::Raw => value.len() == 2 * self.length,
                // Where the sign of a literal belongs is not established.
                _ => self.is_number() && !value.starts_with('-'),
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generation_has_its_own_screen() {
        let refused_by = |text| [Generation::First, Generation::Second, Generation::Third].map(|g| g.screens(text));
        assert_eq!(refused_by("UPPER LEFT DOOR"), [false, true, true]);
        assert_eq!(refused_by("upper left"), [false, true, false]);
        assert_eq!(refused_by("COPYRIGHT 2020"), [false, false, true]);
        assert_eq!(refused_by("a) first"), [false, true, false]);
        assert_eq!(refused_by("a|b"), [false, true, true]);
        assert_eq!(refused_by("LEFTOVER"), [false, false, false]);
    }
}
