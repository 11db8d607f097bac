//! Spots tests that can't match as typed, because SAP stores the value in another form.

use chrono::NaiveDate;

use super::ordered::LAST_DAY_OF_9998;
use super::{Filter, Value, ValueSet};
use crate::abap::{DataType, Field, ReadOptions, Replacement, is_digits};

impl Filter {
    /// For each test that no stored value can pass, a remark that shows the form that works.
    pub fn hints(&self, fields: &[Field], options: &ReadOptions) -> Vec<String> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(|part| part.hints(fields, options)).collect(),
            Self::Values { field, set } => {
                let field = &fields[*field];
                let is_null_test =
                    *set == ValueSet::NULL || (*set == ValueSet::EMPTY.others() && field.data_type == DataType::Date);
                let about = |bound: &Value| match bound {
                    Value::Text(text) => never_stored(field, text),
                    Value::Number(day) => never_so_late(field, *day, options),
                };
                Vec::from_iter(if is_null_test { never_null(field, options) } else { set.bounds().find_map(about) })
            }
            Self::Like { .. } | Self::Other(_) => Vec::new(),
        }
    }
}

fn never_null(field: &Field, options: &ReadOptions) -> Option<String> {
    let name = field.name.to_lowercase();
    let (what, form) = match (field.data_type, options.dates.min) {
        (DataType::Date, Replacement::Date(day)) if options.dates.converts => {
            let date = NaiveDate::from_epoch_days(day)?;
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
    Some(format!("{name} is not null where it is unset, since {what}; to find those rows, write {form}"))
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
    Some(format!("{name} is never '{text}', since {problem}"))
}

fn never_so_late(field: &Field, day: i128, options: &ReadOptions) -> Option<String> {
    let name = field.name.to_lowercase();
    let (reads_as, form) = match options.dates.max {
        _ if field.data_type != DataType::Date || day <= LAST_DAY_OF_9998 + 1 => return None,
        Replacement::Date(max) if i128::from(max) <= LAST_DAY_OF_9998 => {
            let date = NaiveDate::from_epoch_days(max)?;
            (date.to_string(), format!("= DATE '{date}'"))
        }
        Replacement::Null => ("null".into(), "IS NULL".into()),
        _ => return None,
    };
    Some(format!(
        "dates of the year 9999 in {name} read as {reads_as}; to find those rows, write {name} {form}, \
         or SET spile.max_date_replacement = 'keep'"
    ))
}
