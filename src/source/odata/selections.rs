//! A job's selections on an entity set.

use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::{DateTime, NaiveDateTime, Utc};

use super::Entities;
use super::filter::push;
use crate::abap::{Comparison, DateRules, Edm, Property, RangeOption, Replacement, Selection, day_of, parse_units};
use crate::source::filter::{Filter, Value, ValueSet};
use crate::source::sieve::Sieve;

/// Selections go by stored dates, in which an unset one comes before all others.
const UNSET_DAY: i32 = i32::MIN;

impl Entities {
    /// What tests the rows that arrive. The error completes a sentence about the selections.
    pub fn sieve(&self, selections: &[Selection]) -> Result<Sieve, String> {
        let mut sieve = Sieve::default();
        for selection in selections {
            let property = &self.set().properties[self.column(&selection.field).map_err(|error| error.to_string())?];
            let low = respelled(property, &selection.low)?;
            let high = if selection.high.is_empty() { String::new() } else { respelled(property, &selection.high)? };
            sieve.add(&property.field, &Selection { low, high, ..selection.clone() })?;
        }
        Ok(sieve)
    }

    /// A `$filter` that every row meets which passes `sieve`.
    pub fn condition(&self, sieve: &Sieve) -> Option<String> {
        let tests = sieve.ranges().filter_map(|(_, field, ranges)| {
            let column = self.column(&field.name).ok()?;
            let included = ranges.iter().filter(|range| !range.excludes);
            let tests = included.map(|range| self.test(column, range)).collect::<Option<Vec<_>>>();
            tests.filter(|tests| !tests.is_empty()).map(Filter::any)
        });
        let (min, max, invalid) = (Replacement::Date(UNSET_DAY), Replacement::Keep, Replacement::Error);
        let dates = DateRules { converts: true, min, max, invalid };
        let pushed = push(&Filter::all(tests), self.set(), self.service.metadata.version, &dates, None);
        Some(pushed.tests.join(" and ")).filter(|condition| !condition.is_empty())
    }

    fn test(&self, column: usize, range: &Selection) -> Option<Filter> {
        let property = &self.set().properties[column];
        let compared = |comparison, stored: &str| {
            let value = match property.edm {
                Edm::Text | Edm::Guid => Value::Text(stored.into()),
                Edm::Date if stored == "00000000" => Value::Number(UNSET_DAY.into()),
                Edm::Date => Value::Number(day_of(stored)?.into()),
                Edm::Timestamp => Value::Number(moment(stored)?.timestamp_micros().into()),
                _ => Value::Number(parse_units(stored.as_bytes(), property.field.decimals)?),
            };
            Some(Filter::Values { field: column, set: ValueSet::compared(comparison, value, true) })
        };
        let low = |comparison| compared(comparison, &range.low);
        match range.option {
            RangeOption::Equal => low(Comparison::Equal),
            RangeOption::Greater => low(Comparison::Greater),
            RangeOption::GreaterOrEqual => low(Comparison::GreaterOrEqual),
            RangeOption::Less => low(Comparison::Less),
            RangeOption::LessOrEqual => low(Comparison::LessOrEqual),
            RangeOption::Between => {
                Some(Filter::all([low(Comparison::GreaterOrEqual)?, compared(Comparison::LessOrEqual, &range.high)?]))
            }
            _ => None,
        }
    }
}

/// A value of a type that the dictionary lacks, as its column would show it.
fn respelled(property: &Property, value: &str) -> Result<String, String> {
    let refused = |form| format!("{} takes {form}, not '{value}'", property.field.name);
    Ok(match (&property.edm, value.to_ascii_lowercase().as_str()) {
        (Edm::Binary | Edm::Json | Edm::Complex(_), _) => return Err(refused("no selection")),

        (Edm::Boolean, "x" | "true") => "true".into(),
        (Edm::Boolean, "" | "false") => "false".into(),
        (Edm::Boolean, _) => return Err(refused("true or false")),
        (Edm::Timestamp, _) => {
            let moment =
                moment(value).ok_or_else(|| refused("a time in UTC, as 2024-01-31T12:00:00 or 20240131120000"))?;
            moment.format("%FT%T%.6fZ").to_string()
        }
        _ => value.into(),
    })
}

fn moment(text: &str) -> Option<DateTime<Utc>> {
    let stored = NaiveDateTime::parse_from_str(&format!("{text:0<14}"), "%Y%m%d%H%M%S").ok();
    let stored = stored.filter(|_| matches!(text.len(), 8 | 14)).map(|moment| moment.and_utc());
    stored.or_else(|| string_to_datetime(&Utc, text).ok())
}
