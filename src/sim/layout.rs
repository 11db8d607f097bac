//! Dictionary types as ABAP holds them in memory, and flat structures as they travel.

use super::{Options, format, value};
use crate::abap::{DataType, Field};
use crate::rfc::record::BLANK;

/// A field of the type with this code or long name. Types of one size ignore `length`.
pub fn field(name: &str, type_name: &str, length: usize, decimals: u8) -> Result<Field, String> {
    let code = match type_name {
        "STRING" => "STRG",
        "SSTRING" => "SSTR",
        "RAWSTRING" => "RSTR",
        "GEOM_EWKB" => "GGM1",
        "UTCLONG" => "UTCL",
        "DECFLOAT16" => "D16N",
        "DECFLOAT34" => "D34N",
        "DF16_DEC" => "D16D",
        "DF34_DEC" => "D34D",
        "DF16_RAW" => "D16R",
        "DF34_RAW" => "D34R",
        "DF16_SCL" => "D16S",
        "DF34_SCL" => "D34S",
        code => code,
    };
    let data_type = DataType::from_code(code).ok_or_else(|| format!("{type_name:?} is not a dictionary type"))?;
    let float_digits = if code.starts_with("D16") { 16 } else { 34 };
    let within = |most: usize| match (1..=most).contains(&length) {
        true => Ok(length),
        false => Err(format!("the length of a {type_name} field is 1 to {most}, not {length}")),
    };
    let (length, output_length) = match data_type {
        DataType::Client => (3, 3),
        DataType::Period => (6, 6),
        DataType::Date => (8, 10),
        DataType::Time => (6, 8),
        DataType::Int1 => (3, 3),
        DataType::Int2 => (5, 6),
        DataType::Int4 => (10, 11),
        DataType::Int8 => (19, 20),
        DataType::Float => (16, 22),
        DataType::UtcLong => (27, 27),
        DataType::DecFloat => (float_digits, float_digits + 12),
        DataType::String | DataType::RawString => (length.min(32_000), length.min(32_000)),
        DataType::Raw | DataType::LongRaw => (within(32_000)?, 2 * length),
        DataType::Char | DataType::Numc | DataType::LongChar => (within(32_000)?, length),
        DataType::Packed | DataType::Amount | DataType::ScaledDecFloat => {
            let length = within(if data_type.is_packed() { 31 } else { float_digits })?;
            let whole = length.checked_sub(decimals.into()).ok_or("there are more decimals than digits")?;
            // On a screen: digits, thousands separators, point and sign.
            (
                length,
                length.max(usize::from(decimals) + 1) + whole.saturating_sub(1) / 3 + usize::from(decimals > 0) + 1,
            )
        }
    };
    let has_decimals = data_type.is_packed() || data_type == DataType::ScaledDecFloat;
    Ok(Field {
        name: name.into(),
        data_type,
        type_code: code.into(),
        length,
        decimals: if has_decimals { decimals } else { 0 },
        output_length,
        key: false,
        text: String::new(),
        data_element: String::new(),
        conversion_exit: String::new(),
        reference: None,
    })
}

/// A field's ABAP type, its bytes and its alignment.
pub fn abap_type(field: &Field) -> (&'static str, usize, usize) {
    match field.data_type {
        DataType::Char | DataType::Client | DataType::LongChar => ("C", 2 * field.length, 2),
        DataType::Numc | DataType::Period => ("N", 2 * field.length, 2),
        DataType::Date => ("D", 16, 2),
        DataType::Time => ("T", 12, 2),
        DataType::Packed | DataType::Amount => ("P", field.length / 2 + 1, 1),
        DataType::Int1 => ("b", 1, 1),
        DataType::Int2 => ("s", 2, 2),
        DataType::Int4 => ("I", 4, 4),
        DataType::Int8 => ("8", 8, 8),
        DataType::Float => ("F", 8, 8),
        DataType::DecFloat | DataType::ScaledDecFloat if field.type_code.starts_with("D16") => ("a", 8, 8),
        DataType::DecFloat | DataType::ScaledDecFloat => ("e", 16, 16),
        DataType::UtcLong => ("p", 8, 8),
        DataType::Raw | DataType::LongRaw => ("X", field.length, 1),
        DataType::RawString => ("y", 8, 4),
        DataType::String => ("g", 8, 4),
    }
}

/// Like [`abap_type`], as the dictionary states it. Without Unicode a character has one byte.
pub fn stated_type(field: &Field, options: &Options) -> (&'static str, usize, usize) {
    match abap_type(field) {
        (code @ ("C" | "N" | "D" | "T"), bytes, _) if !options.is_unicode() => (code, bytes / 2, 1),
        same => same,
    }
}

/// A structure with these stored values, and initial ones elsewhere.
pub fn pack(fields: &[Field], values: &[(&str, &str)]) -> Vec<u8> {
    let layout = Layout::of(fields);
    let mut row = layout.initial();
    layout.set(&mut row, values);
    row
}

/// Where the fields of a structure lie.
pub struct Layout<'a> {
    fields: &'a [Field],
    pub offsets: Vec<usize>,
    /// The bytes up to the end of the last field.
    pub used: usize,
    /// The bytes with the padding after it.
    pub width: usize,
}

impl<'a> Layout<'a> {
    pub fn of(fields: &'a [Field]) -> Self {
        Self::by(fields, abap_type)
    }

    /// The layout that the dictionary states. Only the offsets and the width are of use.
    pub fn stated(fields: &'a [Field], options: &Options) -> Self {
        Self::by(fields, |field| stated_type(field, options))
    }

    fn by(fields: &'a [Field], type_of: impl Fn(&Field) -> (&'static str, usize, usize)) -> Self {
        let (mut offsets, mut used, mut widest) = (Vec::new(), 0usize, 1);
        for (_, bytes, alignment) in fields.iter().map(type_of) {
            offsets.push(used.next_multiple_of(alignment));
            used = used.next_multiple_of(alignment) + bytes;
            widest = widest.max(alignment);
        }
        Self { fields, offsets, used, width: used.next_multiple_of(widest) }
    }

    /// A row of initial values.
    pub fn initial(&self) -> Vec<u8> {
        let mut row = vec![0; self.width];
        self.fields
            .iter()
            .enumerate()
            .for_each(|(index, field)| self.set_field(&mut row, index, &value::initial(field)));
        row
    }

    /// Sets fields by name, from stored values.
    pub fn set(&self, row: &mut [u8], values: &[(&str, &str)]) {
        for (name, value) in values {
            let index = self.fields.iter().position(|field| field.name == *name).expect("a field of this structure");
            self.set_field(row, index, value);
        }
    }

    /// Whether [`Self::set_field`] can write a field of this type.
    pub fn can_hold(field: &Field) -> bool {
        !matches!(abap_type(field).0, "a" | "e" | "p" | "y" | "g")
    }

    pub fn set_field(&self, row: &mut [u8], index: usize, value: &str) {
        let (code, bytes, _) = abap_type(&self.fields[index]);
        let place = &mut row[self.offsets[index]..][..bytes];
        match code {
            "b" | "s" | "I" | "8" => place.copy_from_slice(&value.parse::<i64>().unwrap_or(0).to_le_bytes()[..bytes]),
            "F" => place.copy_from_slice(&value.parse::<f64>().unwrap_or(0.0).to_le_bytes()),
            "X" => hex::decode_to_slice(value, place).expect("hex of the field's length"),
            "P" => {
                let digits: String = value.chars().filter(char::is_ascii_digit).skip_while(|&it| it == '0').collect();
                let (sign, room) = (if value.contains('-') { 'd' } else { 'c' }, 2 * bytes - 1);
                hex::decode_to_slice(format!("{digits:0>room$}{sign}"), place).expect("a number that fits");
            }
            "N" => format::put(place, 0, &format!("{value:0>0$}", bytes / 2)),
            _ => {
                place.as_chunks_mut().0.fill(BLANK);
                format::put(place, 0, value);
            }
        }
    }
}
