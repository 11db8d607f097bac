//! Many keys as a few conditions.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::util::display::array_value_to_string;

use super::Table;
use crate::abap::{Condition, LONGEST_LIST};
use crate::source::Error;

/// Values of some fields of a table, as SAP stores them.
#[derive(Clone, Debug, Default)]
pub struct KeyList {
    /// Places in the table's fields.
    pub columns: Vec<usize>,
    /// A key may be shorter than `columns`: it then stands for every row that starts with it.
    pub keys: BTreeSet<Vec<String>>,
}

impl KeyList {
    /// Adds the rows of a batch from [`Scan::of_keys`](super::Scan::of_keys).
    pub fn add(&mut self, batch: &RecordBatch) -> Result<(), Error> {
        for row in 0..batch.num_rows() {
            let literal = |column: &ArrayRef| match column.as_string_opt::<i32>() {
                Some(texts) => Ok(texts.value(row).to_string()),
                None => array_value_to_string(column, row).map(|text| text.to_uppercase()),
            };
            self.keys.insert(batch.columns().iter().map(literal).collect::<Result<_, _>>()?);
        }
        Ok(())
    }

    /// Conditions that find every row with one of the keys. A value that can't be sent is left out, which finds more.
    ///
    /// The field with the most values goes into IN lists; keys that agree in the other fields share a list.
    pub fn conditions(&self, table: &Table) -> Vec<Condition> {
        let field = |place: usize| &table.fields()[self.columns[place]];
        let sendable = |place: usize, value: &str| field(place).is_comparable() && field(place).takes_literal(value);
        let distinct = |place: &usize| self.keys.iter().filter_map(|key| key.get(*place)).collect::<HashSet<_>>().len();
        let listed = (0..self.columns.len()).rev().max_by_key(distinct).unwrap_or(0);

        let mut groups = BTreeMap::<Vec<(usize, &str)>, BTreeSet<Option<&str>>>::new();
        for key in &self.keys {
            let tests = key.iter().map(String::as_str).enumerate().filter(|&(place, value)| sendable(place, value));
            let (own, others): (Vec<_>, Vec<_>) = tests.partition(|&(place, _)| place == listed);
            groups.entry(others).or_default().insert(own.first().map(|&(_, value)| value));
        }
        // The database's NULL reads as the initial value, but does not equal it.
        let one_of = |place: usize, values: &[String]| {
            let name = &field(place).name;
            let is_null = table.may_be_null(self.columns[place]) && values.contains(&field(place).initial_text());
            let null = is_null.then(|| Condition::IsNull(name.clone()));
            Condition::any([Condition::one_of(name, values.into())].into_iter().chain(null))
        };
        let mut conditions: Vec<(usize, Vec<Condition>)> = Vec::new();
        for (others, values) in groups {
            let equal = |&(place, value): &(usize, &str)| one_of(place, &[value.into()]);
            let values: Option<Vec<_>> = values.into_iter().map(|value| value.map(String::from)).collect();
            let list = |values: &[String]| (values.len(), one_of(listed, values));
            let lists =
                values.map_or(vec![(0, Condition::TRUE)], |values| values.chunks(LONGEST_LIST).map(list).collect());
            for (count, list) in lists {
                let (count, term) = (count + others.len(), Condition::all(others.iter().map(equal).chain([list])));
                match conditions.last_mut().filter(|(used, _)| used + count <= LONGEST_LIST) {
                    Some((used, terms)) => {
                        *used += count;
                        terms.push(term);
                    }
                    None => conditions.push((count, vec![term])),
                }
            }
        }
        let conditions: Vec<_> = conditions.into_iter().map(|(_, terms)| Condition::any(terms)).collect();
        if conditions.contains(&Condition::TRUE) { vec![Condition::TRUE] } else { conditions }
    }
}
