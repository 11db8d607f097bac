//! The statistics of a file in the Delta log, and the files that they rule out.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use arrow::compute::{SortOptions, sort_limit};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::row::{RowConverter, SortField};
use arrow::util::display::array_value_to_string;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::ParquetMetaData;
use serde_json::{Value, json};

use super::record::DataFile;
use super::types;
use crate::lake::{Layout, Result};

/// Delta Lake's custom. Key columns get statistics wherever they stand.
const LEADING_COLUMNS: usize = 32;
const LONGEST_TEXT: usize = 128;
/// Past this many values of a column, only their range is kept.
const MOST_VALUES: usize = 100_000;

/// `schema` is that of the file.
pub fn of(footer: &ParquetMetaData, schema: &Schema, key: &[String]) -> String {
    let (mut least, mut greatest, mut nulls) = (Vec::new(), Vec::new(), Vec::new());
    for (at, field) in schema.fields().iter().enumerate() {
        if (at < LEADING_COLUMNS || key.contains(field.name()))
            && let Some((count, bounds)) = of_column(footer, schema, field)
        {
            let entry = |value: &dyn std::fmt::Display| format!("{}:{value}", json!(field.name()));
            nulls.push(entry(&count));
            least.extend(bounds.as_ref().map(|(value, _)| entry(value)));
            greatest.extend(bounds.as_ref().map(|(_, value)| entry(value)));
        }
    }
    let (rows, [least, greatest, nulls]) =
        (footer.file_metadata().num_rows(), [least, greatest, nulls].map(|all| all.join(",")));
    // Written as text, since serde_json would round a long decimal.
    format!(r#"{{"numRecords":{rows},"minValues":{{{least}}},"maxValues":{{{greatest}}},"nullCount":{{{nulls}}}}}"#)
}

/// The number of nulls, and the bounds as JSON.
fn of_column(footer: &ParquetMetaData, schema: &Schema, field: &Field) -> Option<(u64, Option<(String, String)>)> {
    if field.data_type().is_nested() {
        return None;
    }
    let groups = footer.row_groups();
    let column = StatisticsConverter::try_new(field.name(), schema, footer.file_metadata().schema_descr()).ok()?;
    let nulls: Vec<u64> = column.row_group_null_counts(groups).ok()?.iter().collect::<Option<_>>()?;
    let bound = |bounds: ArrayRef, descending| {
        let is_known = |group| bounds.is_valid(group) || nulls[group] == groups[group].num_rows() as u64;
        if bounds.null_count() == bounds.len() || !(0..groups.len()).all(is_known) {
            return None;
        }
        let first = sort_limit(&bounds, Some(SortOptions { descending, nulls_first: false }), Some(1)).ok()?;
        let text = array_value_to_string(&first, 0).ok()?;
        match field.data_type() {
            DataType::Utf8 => (text.len() <= LONGEST_TEXT).then(|| json!(text).to_string()),
            // Readers cannot parse a year with a sign.
            DataType::Date32 | DataType::Timestamp(..) => {
                text.as_bytes()[0].is_ascii_digit().then(|| json!(text).to_string())
            }
            DataType::Decimal128(..) | DataType::Boolean => Some(text),
            other => other.is_integer().then_some(text),
        }
    };
    let bounds =
        bound(column.row_group_mins(groups).ok()?, false).zip(bound(column.row_group_maxes(groups).ok()?, true));
    Some((nulls.iter().sum(), bounds))
}

/// The values that are sought in some columns of a table.
pub struct Sought(Vec<SoughtColumn>);

struct SoughtColumn {
    field: Field,
    /// Among the columns given, and among the partition columns.
    position: usize,
    partition: Option<usize>,
    converter: RowConverter,
    /// In Arrow's row format, which sorts as bytes. Only the least and the greatest, once `is_range`.
    values: BTreeSet<Box<[u8]>>,
    is_range: bool,
}

impl Sought {
    pub fn new(layout: &Layout, columns: &[usize]) -> Result<Self> {
        let mut sought = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            let field = layout.schema.field(*column).clone();
            // Other writers round the bounds of other types.
            if field.data_type().is_integer() || matches!(field.data_type(), DataType::Utf8 | DataType::Date32) {
                let converter = RowConverter::new(vec![SortField::new(field.data_type().clone())])?;
                let partition = layout.partition_by.iter().position(|other| other == column);
                sought.push(SoughtColumn {
                    field,
                    position,
                    partition,
                    converter,
                    values: BTreeSet::new(),
                    is_range: false,
                });
            }
        }
        Ok(Self(sought))
    }

    pub fn add(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        // Bounds say nothing of nulls.
        self.0.retain(|column| arrays[column.position].null_count() == 0);
        for column in &mut self.0 {
            let rows = column.converter.convert_columns(&arrays[column.position..=column.position])?;
            let values = &mut column.values;
            if column.is_range {
                values.extend(rows.iter().min().into_iter().chain(rows.iter().max()).map(|row| row.data().into()));
            } else {
                for row in &rows {
                    if !values.contains(row.data()) {
                        values.insert(row.data().into());
                    }
                }
            }
            if values.len() > MOST_VALUES {
                *values = values.pop_first().into_iter().chain(values.pop_last()).collect();
                column.is_range = true;
            }
        }
        Ok(())
    }

    /// False only if `file` cannot hold a row with any of the values.
    pub fn may_be_in(&self, file: &DataFile) -> bool {
        let stats: Value = file.stats.as_ref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        self.0.iter().all(|column| column.may_be_in(file, &stats).unwrap_or(true))
    }
}

impl SoughtColumn {
    fn may_be_in(&self, file: &DataFile, stats: &Value) -> Option<bool> {
        let bound = |side: &str| match (self.partition, &stats[side][self.field.name()]) {
            (Some(at), _) => file.partition.get(at)?.clone(),
            (None, Value::String(text)) => Some(text.clone()),
            (None, value) => Some(value.as_i64()?.to_string()),
        };
        let bounds: ArrayRef = Arc::new(StringArray::from(vec![bound("minValues")?, bound("maxValues")?]));
        let bounds = self.converter.convert_columns(&[types::convert(&bounds, &self.field).ok()?]).ok()?;
        let (least, greatest) = (bounds.row(0).data(), bounds.row(1).data());
        let next = self.values.range(Box::from(least)..).next();
        let first = if self.is_range { next.and(self.values.first()) } else { next };
        Some(first.is_some_and(|value| **value <= *greatest))
    }
}
