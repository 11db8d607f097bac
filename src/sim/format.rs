//! How the read functions turn stored values into text, losses included.

use std::fmt::Write;

use super::decimal::Decimal;
use super::options::{Notation, Options};
use crate::abap::{DataType, Field};

/// The characters that a field takes in a row of DATA.
pub fn slot_width(field: &Field, generation: u8) -> usize {
    match (generation, field.data_element.as_str()) {
        _ if !field.data_type.is_packed() => field.length,
        (1, _) => field.length,
        (2, _) => field.length + 1,
        (_, "TIMESTAMP") => 14,
        (_, "TIMESTAMPL") => 22,
        _ => field.length + 1 + usize::from(field.decimals > 0),
    }
}

/// The formats of one call.
#[derive(Clone, Copy)]
pub struct Format<'a> {
    pub generation: u8,
    pub options: &'a Options,
}

impl Format<'_> {
    /// Writes a value into a slot of blanks, in UTF-16.
    pub fn fill_slot(self, field: &Field, value: &str, slot: &mut [u8]) {
        let width = slot.len() / 2;
        match field.data_type {
            DataType::Packed | DataType::Amount if self.generation == 2 => {
                let (digits, sign) = split_sign(value);
                put(slot, 0, digits);
                put(slot, digits.len(), sign);
            }
            kind if kind.is_packed() || kind.is_integer() => {
                let (digits, sign) = split_sign(value);
                // A positive number gives up its sign position when it needs the room.
                let end = if sign.is_empty() && digits.len() >= width { width } else { width.saturating_sub(1) };
                put(slot, end.saturating_sub(digits.len()), &digits[digits.len().saturating_sub(end)..]);
                put(slot, end, sign);
                if digits.len() > end {
                    put(slot, 0, "*");
                }
            }
            DataType::Float => put_right(slot, &scientific(value, width)),
            DataType::DecFloat | DataType::ScaledDecFloat => {
                put_right(slot, Decimal::parse(value).and_then(|n| n.rounded_to_fit(width)).as_deref().unwrap_or("*"));
            }
            DataType::UtcLong if self.options.compact_utclong => put(slot, 0, &compact(value)),
            _ => put(slot, 0, value),
        }
    }

    /// Appends a value to a line of ET_DATA.
    pub fn append(self, field: &Field, value: &str, line: &mut String) {
        let part = |range| value.get(range).unwrap_or_default();
        let formatted = self.options.formatted_dates && !value.is_empty();
        match field.data_type {
            DataType::Packed | DataType::Amount if self.generation == 3 => {
                line.extend(<[_; 2]>::from(split_sign(value)))
            }
            kind if kind.is_packed() || kind.is_integer() => {
                let (digits, sign) = split_sign(value);
                self.append_grouped(digits, line);
                line.push_str(sign);
            }
            DataType::Float => self.append_grouped(&scientific(value, 24), line),
            DataType::DecFloat | DataType::ScaledDecFloat => self.append_grouped(value, line),
            // These pass through a buffer of 255 characters.
            DataType::Raw | DataType::LongRaw => line.push_str(&value[..value.len().min(255)]),
            DataType::UtcLong if self.options.compact_utclong => line.push_str(&compact(value)),
            DataType::Date if formatted => line.extend([part(6..8), ".", part(4..6), ".", part(0..4)]),
            DataType::Time if formatted => line.extend([part(0..2), ":", part(2..4), ":", part(4..6)]),
            _ => line.push_str(value),
        }
    }

    fn append_grouped(self, number: &str, line: &mut String) {
        let (group, point) = match self.options.decimal_notation {
            Notation::Comma => ('.', ','),
            Notation::Point => (',', '.'),
            Notation::Space => (' ', ','),
        };
        let first = usize::from(number.starts_with('-'));
        let whole = number.find(['.', 'E']).unwrap_or(number.len());
        for (index, character) in number.char_indices() {
            if index > first && index < whole && (whole - index).is_multiple_of(3) {
                line.push(group);
            }
            line.push(if character == '.' { point } else { character });
        }
    }
}

/// Appends text as the kernel writes it in XML, with numbers for the characters that need escapes.
pub fn append_xml(out: &mut String, text: &str) {
    for character in text.chars() {
        match character {
            '&' | '<' | '>' | '"' | '\'' | '\0'..' ' => _ = write!(out, "&#{};", u32::from(character)),
            _ => out.push(character),
        }
    }
}

fn split_sign(number: &str) -> (&str, &str) {
    number.strip_prefix('-').map_or((number, ""), |digits| (digits, "-"))
}

/// Writes text from character `at` on, as far as it fits.
pub fn put(slot: &mut [u8], at: usize, text: &str) {
    let mut at = 2 * at;
    if text.is_ascii() {
        // The slot's high bytes are zero already. Plain indexing keeps this loop quick in unoptimised builds.
        let (bytes, mut index) = (text.as_bytes(), 0);
        while index < bytes.len() && at < slot.len() {
            slot[at] = bytes[index];
            (index, at) = (index + 1, at + 2);
        }
    } else {
        let units = slot.as_chunks_mut::<2>().0.iter_mut().skip(at / 2);
        units.zip(text.encode_utf16()).for_each(|(place, unit)| *place = unit.to_le_bytes());
    }
}

fn put_right(slot: &mut [u8], text: &str) {
    put(slot, (slot.len() / 2).saturating_sub(text.len()), text);
}

/// A float with as many of its 17 digits as fit in `width` characters.
fn scientific(value: &str, width: usize) -> String {
    let float: f64 = value.parse().unwrap_or_default();
    let with_decimals = |decimals: usize| {
        let text = format!("{float:.decimals$E}");
        let (mantissa, exponent) = text.split_once('E')?;
        Some(format!("{mantissa}E{:+03}", exponent.parse::<i32>().ok()?)).filter(|text| text.len() <= width)
    };
    (0..=width.saturating_sub(6).min(16)).rev().find_map(with_decimals).unwrap_or_else(|| "*".into())
}

fn compact(timestamp: &str) -> String {
    timestamp.replace(['-', ' ', ':'], "").replace('.', ",")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rfc::record::BLANK;
    use crate::sim::{layout, value};

    /// The slot in each generation, with `·` for a blank.
    fn slots(code: &str, length: usize, decimals: u8, element: &str, text: &str) -> [String; 3] {
        let field = Field { data_element: element.into(), ..layout::field("F", code, length, decimals).unwrap() };
        let options = Options::default();
        [1, 2, 3].map(|generation| {
            let mut slot = BLANK.repeat(slot_width(&field, generation));
            Format { generation, options: &options }.fill_slot(
                &field,
                &value::stored(&field, text).unwrap(),
                &mut slot,
            );
            slot.iter().step_by(2).map(|&byte| if byte == b' ' { '·' } else { byte.into() }).collect()
        })
    }

    #[test]
    fn amounts_overflow_as_each_generation_does() {
        for (value, expected) in [
            ("297.00", ["······297.00·", "297.00········", "········297.00·"]),
            ("-2949.00", ["·····2949.00-", "2949.00-······", "·······2949.00-"]),
            ("4184374221.00", ["4184374221.00", "4184374221.00·", "·4184374221.00·"]),
            ("12291847608.00", ["*291847608.00", "12291847608.00", "12291847608.00·"]),
            ("-1000000000.00", ["*00000000.00-", "1000000000.00-", "·1000000000.00-"]),
            ("-12291847608.00", ["*91847608.00-", "12291847608.00", "12291847608.00-"]),
        ] {
            assert_eq!(slots("CURR", 13, 2, "", value), expected);
        }
    }

    #[test]
    fn other_types_lose_what_does_not_fit_their_slot() {
        assert_eq!(slots("DEC", 3, 1, "", "99"), ["*.0", "99.0", "99.0·"]);
        let stamp = "20240131120000.1234567";
        assert_eq!(slots("DEC", 21, 7, "TIMESTAMPL", stamp), ["*240131120000.1234567", stamp, stamp]);
        assert_eq!(slots("DEC", 15, 0, "TIMESTAMP", &stamp[..14])[2], stamp[..14]);
        assert_eq!(slots("INT4", 10, 0, "", "-1000000000"), ["*00000000-"; 3]);
        assert_eq!(slots("RAW", 16, 0, "", "dbbd843bafa21fd10011223344556677"), ["DBBD843BAFA21FD1"; 3]);
        assert_eq!(slots("FLTP", 16, 0, "", "123.456789012345")[0], "1.2345678901E+02");
        assert_eq!(slots("FLTP", 16, 0, "", "-0.00123456789012")[0], "-1.234567890E-03");
        assert_eq!(slots("D16N", 16, 0, "", "-1.234567890123456")[0], "-1.2345678901235");
    }

    #[test]
    fn et_data_writes_numbers_the_users_way() {
        let options = Options::default();
        let line = |generation, code, decimals, value| {
            let mut line = String::new();
            let field = layout::field("F", code, 13, decimals).unwrap();
            Format { generation, options: &options }.append(&field, value, &mut line);
            line
        };
        assert_eq!(line(3, "INT4", 0, "1409196102"), "1.409.196.102");
        assert_eq!(line(2, "CURR", 2, "-2949.00"), "2.949,00-");
        assert_eq!(line(3, "CURR", 2, "-2949.00"), "2949.00-");
        assert_eq!(line(3, "FLTP", 0, "-1.5e0"), "-1,5000000000000000E+00");
    }
}
