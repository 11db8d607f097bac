//! A filter as an extractor's selection ranges.

use super::{Filter, MOST_RANGES, Target};
use crate::abap::{Comparison, Condition, Field, RangeOption, ReadOptions, Selection};

/// The characters of a range's low or high value.
const LONGEST_VALUE: usize = 45;

impl Filter {
    /// For each field that is tested on its own, the rows of a range that all passing records fit.
    pub fn ranges(&self, fields: &[Field], options: &ReadOptions) -> Vec<Vec<Selection>> {
        let range = |part: &Self| {
            let Self::Values { field, set } = part else { return None };
            let field = &fields[*field];
            let target = Target { field, may_be_null: false, takes_escape: false, options, longest_list: MOST_RANGES };
            // Extractors differ in what they make of a blank value, and no rows at all would select everything.
            let is_safe = |row: &Selection| !row.low.is_empty() && row.low.len().max(row.high.len()) <= LONGEST_VALUE;
            rows(&target.values(set).ok()?).filter(|rows| !rows.is_empty() && rows.iter().all(is_safe))
        };
        self.conjuncts().iter().filter_map(range).collect()
    }
}

fn rows(condition: &Condition) -> Option<Vec<Selection>> {
    let row = |field: &str, option, low: &str, high: &str| Selection {
        field: field.into(),
        excludes: false,
        option,
        low: low.into(),
        high: high.into(),
    };
    Some(match condition {
        Condition::Any(parts) => parts.iter().map(rows).collect::<Option<Vec<_>>>()?.concat(),
        Condition::In { field, values } => {
            values.iter().map(|value| row(field, RangeOption::Equal, value, "")).collect()
        }
        Condition::Compare { field, comparison, value } => {
            let option = match comparison {
                Comparison::Equal => RangeOption::Equal,
                Comparison::NotEqual => RangeOption::NotEqual,
                Comparison::Less => RangeOption::Less,
                Comparison::LessOrEqual => RangeOption::LessOrEqual,
                Comparison::Greater => RangeOption::Greater,
                Comparison::GreaterOrEqual => RangeOption::GreaterOrEqual,
            };
            vec![row(field, option, value, "")]
        }
        Condition::All(bounds) => match &bounds[..] {
            [
                Condition::Compare { field, comparison: Comparison::Greater | Comparison::GreaterOrEqual, value: low },
                Condition::Compare { comparison: Comparison::Less | Comparison::LessOrEqual, value: high, .. },
            ] => vec![row(field, RangeOption::Between, low, high)],
            _ => return None,
        },
        _ => return None,
    })
}
