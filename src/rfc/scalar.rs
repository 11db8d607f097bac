//! Elementary values: as bytes, and as the text of an XML element.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Decimal, Value, metadata, record, utclong};
use crate::abap::Field;

/// An elementary ABAP type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    /// ABAP's one-letter type.
    pub code: char,
    /// In bytes. Strings have none.
    pub length: usize,
    pub decimals: u8,
}

/// The types that are alike on the wire.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Char,
    /// NUMC, dates and times.
    Digits,
    String,
    Raw,
    RawString,
    Int,
    Float,
    Packed,
    DecFloat,
    UtcLong,
}

impl Scalar {
    /// The nearest thing to this type in the dictionary, if there is one.
    pub fn field(self, name: &str) -> Option<Field> {
        let data_type = metadata::data_type(self.code)?;
        let length = match self.kind()? {
            Kind::Char | Kind::Digits => self.length / 2,
            Kind::Packed => (2 * self.length).saturating_sub(1),
            Kind::Raw => self.length,
            Kind::DecFloat if self.length == 8 => 16,
            Kind::DecFloat => 34,
            _ => 0,
        };
        let decimals = if data_type.is_packed() { self.decimals } else { 0 };
        Some(Field { decimals, ..Field::new(name, data_type, &self.code.to_string(), length) })
    }

    fn kind(self) -> Option<Kind> {
        Some(match self.code {
            'C' => Kind::Char,
            'N' | 'D' | 'T' => Kind::Digits,
            'g' => Kind::String,
            'X' => Kind::Raw,
            'y' => Kind::RawString,
            // The letters after `8` are ordinals of seconds, minutes, days, weeks and months.
            'b' | 's' | 'I' | '8' | 'n' | 'w' | 'd' | '7' | 'x' | 't' | 'i' | 'c' => Kind::Int,
            'F' => Kind::Float,
            'P' => Kind::Packed,
            'a' | 'e' => Kind::DecFloat,
            'p' => Kind::UtcLong,
            _ => return None,
        })
    }

    /// The value of these bytes, if they are one of this type.
    pub fn decode(self, bytes: &[u8]) -> Option<Value> {
        Some(match self.kind()? {
            Kind::Char | Kind::Digits => Value::Text(record::text(bytes)),
            Kind::String => Value::Text(str::from_utf8(bytes.strip_suffix(&[0]).unwrap_or(bytes)).ok()?.into()),
            Kind::Raw | Kind::RawString => Value::Bytes(bytes.into()),
            Kind::Int => Value::Int(integer(bytes)?),
            Kind::Float => Value::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
            Kind::Packed => Value::Decimal(Decimal::from_packed(bytes, self.decimals)?),
            Kind::DecFloat => Value::Decimal(Decimal::from_decfloat(bytes)?),
            Kind::UtcLong => Value::Text(utclong::to_text(integer(bytes)?)?),
        })
    }

    /// The bytes of a value, if it fits this type exactly. Numbers may be given as text.
    pub fn encode(self, value: &Value) -> Option<Vec<u8>> {
        let padded = |text: &str| {
            let mut bytes = Vec::new();
            record::push_padded(&mut bytes, text, self.length / 2).then_some(bytes)
        };
        match (self.kind()?, value) {
            (Kind::Char, Value::Text(text)) => padded(text),
            (Kind::Digits, Value::Text(text)) => padded(&self.digits(text)?),
            (Kind::Digits, Value::Int(number)) => padded(&self.digits(&number.to_string())?),
            (Kind::String, Value::Text(text)) => Some([text.as_bytes(), &[0]].concat()),
            (Kind::Raw, Value::Bytes(bytes)) => {
                Some([&bytes[..], &vec![0; self.length.checked_sub(bytes.len())?]].concat())
            }
            (Kind::RawString, Value::Bytes(bytes)) => Some(bytes.clone()),
            (Kind::Int, _) => {
                let number = i64::try_from(decimal(value)?.digits_at(0)?).ok()?;
                let bytes = number.to_le_bytes().get(..self.length)?.to_vec();
                (integer(&bytes)? == number).then_some(bytes)
            }
            (Kind::Float, Value::Float(number)) => Some(number.to_le_bytes().into()),
            (Kind::Float, _) => Some(decimal(value)?.to_string().parse::<f64>().ok()?.to_le_bytes().into()),
            (Kind::Packed, _) => decimal(value)?.to_packed(self.length, self.decimals),
            (Kind::DecFloat, _) => decimal(value)?.to_decfloat(self.length),
            (Kind::UtcLong, Value::Text(text)) => Some(utclong::from_text(text)?.to_le_bytes().into()),
            _ => None,
        }
    }

    /// The value of a field that was never set.
    pub(super) fn initial(self) -> Value {
        match self.kind() {
            Some(Kind::Raw | Kind::RawString) => Value::Bytes(Vec::new()),
            Some(Kind::Int | Kind::Float | Kind::Packed | Kind::DecFloat) => Value::Int(0),
            _ => Value::Text(String::new()),
        }
    }

    /// NUMC gets its leading zeros. A date or time must be whole, but may have its separators.
    fn digits(self, text: &str) -> Option<String> {
        let (digits, chars) = (self.without_separators(text), self.length / 2);
        let whole = self.code == 'N' || digits.is_empty() || digits.len() == chars;
        let zeros = "0".repeat(chars.checked_sub(digits.len())?);
        (whole && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| zeros + &digits)
    }

    fn without_separators(self, text: &str) -> String {
        match self.code {
            'D' => text.replace('-', ""),
            'T' => text.replace(':', ""),
            _ => text.into(),
        }
    }

    pub(super) fn parse_xml(self, text: &str) -> Option<Value> {
        Some(match self.kind()? {
            Kind::Char | Kind::String => Value::Text(text.into()),
            Kind::Digits => Value::Text(self.without_separators(text)),
            Kind::UtcLong => Value::Text(text.trim_end_matches('Z').into()),
            Kind::Raw | Kind::RawString => Value::Bytes(BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()?),
            Kind::Int => Value::Int(text.trim().parse().ok()?),
            Kind::Float => Value::Float(text.trim().parse().ok()?),
            Kind::Packed | Kind::DecFloat => Value::Decimal(text.parse().ok()?),
        })
    }

    pub(super) fn to_xml(self, value: &Value) -> Option<String> {
        // The way through the bytes checks that the value fits, and gives it one form.
        Some(match (self.code, self.decode(&self.encode(value)?)?) {
            ('D', Value::Text(date)) => format!("{}-{}-{}", date.get(..4)?, date.get(4..6)?, date.get(6..)?),
            ('T', Value::Text(time)) => format!("{}:{}:{}", time.get(..2)?, time.get(2..4)?, time.get(4..)?),
            ('p', Value::Text(time)) if !time.is_empty() => time + "Z",
            (_, Value::Text(text)) => text,
            (_, Value::Bytes(bytes)) => BASE64_STANDARD.encode(bytes),
            (_, Value::Float(number)) => format!("{number:E}"),
            (_, number) => decimal(&number)?.to_string(),
        })
    }
}

/// Little-endian, and signed unless it has one byte.
fn integer(bytes: &[u8]) -> Option<i64> {
    Some(match *bytes {
        [byte] => byte.into(),
        [a, b] => i16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
        _ => i64::from_le_bytes(bytes.try_into().ok()?),
    })
}

fn decimal(value: &Value) -> Option<Decimal> {
    match value {
        Value::Decimal(number) => Some(*number),
        Value::Int(number) => Some(Decimal { digits: (*number).into(), exponent: 0 }),
        Value::Float(number) => format!("{number:E}").parse().ok(),
        Value::Text(text) => text.parse().ok(),
        _ => None,
    }
}
