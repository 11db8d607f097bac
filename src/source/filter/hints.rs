//! Spots tests that can't match as typed, because SAP stores the value in another form.

use super::{Filter, ValueSet};
use crate::abap::{DataType, Field, ReadOptions, Replacement, digits_of_day, is_digits};

impl Filter {
    /// For each test that no stored value can pass, a remark that shows the form that works.
    pub fn hints(&self, fields: &[Field], options: &ReadOptions) -> Vec<String> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(|part| part.hints(fields, options)).collect(),
            Self::Values { field, set } if *set == ValueSet::NULL => {
                Vec::from_iter(never_null(&fields[*field], options))
            }
            Self::Values { field, set } => {
                let texts = set.texts().unwrap_or_default();
                Vec::from_iter(texts.into_iter().find_map(|text| never_stored(&fields[*field], text)))
            }
            Self::Like { .. } | Self::Other(_) => Vec::new(),
        }
    }
}

fn never_null(field: &Field, options: &ReadOptions) -> Option<String> {
    let name = field.name.to_lowercase();
    let (what, form) = match (field.data_type, options.dates.min) {
        (DataType::Date, Replacement::Date(day)) if options.dates.converts => {
            let digits = digits_of_day(day)?;
            let date = format!("{}-{}-{}", &digits[..4], &digits[4..6], &digits[6..]);
            let form = format!("{name} = DATE '{date}', or SET spile.min_date_replacement = 'null'");
            (format!("an unset date reads as {date}"), form)
        }
        (DataType::Date, _) if options.dates.converts => return None,
        (
            DataType::Char | DataType::Numc | DataType::Date | DataType::Period | DataType::String | DataType::LongChar,
            _,
        ) => (
            format!("an unset value reads as '{}'", field.initial_text()),
            format!("{name} = '{}'", field.initial_text()),
        ),
        _ if field.is_number() => ("an unset number reads as 0".into(), format!("{name} = 0")),
        _ => return None,
    };
    Some(format!("{name} IS NULL does not find unset values, since {what}; write {form}"))
}

fn never_stored(field: &Field, text: &str) -> Option<String> {
    let name = field.name.to_lowercase();
    let padded = field.padded_length().filter(|&length| !text.is_empty() && text.len() < length && is_digits(text));
    let is_text = matches!(field.data_type, DataType::Char | DataType::Numc);
    let problem = match padded {
        Some(length) => format!("SAP stores it with leading zeros; write {name} = '{text:0>length$}'"),
        None if is_text && text.encode_utf16().count() > field.length => {
            format!("it holds at most {} characters", field.length)
        }
        None if is_text && text.ends_with(' ') => {
            format!("text is read without trailing blanks; write {name} = '{}'", text.trim_end())
        }
        None => return None,
    };
    Some(format!("{name} = '{text}' matches no row, since {problem}"))
}
