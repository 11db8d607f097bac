//! Selections, tested on rows that have arrived. SAP takes only some of them, and may ignore those without a word.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, Scalar, StringArray};
use arrow::compute::kernels::{cmp, comparison};
use arrow::compute::{
    CastOptions, and, and_not, cast_with_options, filter_record_batch, is_not_null, not, or, prep_null_mask_filter,
};
use arrow::error::ArrowError;

use super::Error;
use crate::abap::{DataType, Field, RangeOption, STORED_SUFFIX, Selection};

/// Dates and times are tested as SAP stores them, so a batch has them as text or has `<field>_stored` too.
#[derive(Clone, Debug, Default)]
pub struct Sieve {
    /// By column, each field with its ranges in stored values.
    ranges: BTreeMap<String, (Field, Vec<Selection>)>,
}

impl Sieve {
    pub fn add(&mut self, field: &Field, selection: &Selection) -> Result<(), String> {
        let stored = selection.stored(field)?;
        self.ranges.entry(field.name.to_lowercase()).or_insert_with(|| (field.clone(), Vec::new())).1.push(stored);
        Ok(())
    }

    /// Each column that is tested, with its field and ranges.
    pub fn ranges(&self) -> impl Iterator<Item = (&str, &Field, &[Selection])> {
        self.ranges.iter().map(|(name, (field, ranges))| (name.as_str(), field, ranges.as_slice()))
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// The same text for selections that mean the same.
    pub fn fingerprint(&self) -> String {
        Selection::fingerprint(&Vec::from_iter(self.ranges().flat_map(|(_, _, ranges)| ranges).cloned()))
    }

    pub fn selected(&self, batch: &RecordBatch) -> Result<RecordBatch, Error> {
        Ok(filter_record_batch(batch, &self.passes(batch, None)?)?)
    }

    /// Which rows are selected. In those marked by `deletions`, a blank field outside the key decides nothing.
    pub fn passes(&self, batch: &RecordBatch, deletions: Option<&BooleanArray>) -> Result<BooleanArray, Error> {
        let all = |value| BooleanArray::from(vec![value; batch.num_rows()]);
        let mut result = all(true);
        for (name, field, ranges) in self.ranges() {
            // No two timestamps that a selection can tell apart read alike.
            let stored = batch.column_by_name(&format!("{name}{STORED_SUFFIX}"));
            let stored = stored.filter(|_| field.data_type != DataType::UtcLong);
            let column = &padded(stored.unwrap_or(batch.column(batch.schema_ref().index_of(name)?)), field);
            let any = |excludes| {
                let mut tests = ranges.iter().filter(|range| range.excludes == excludes);
                tests.try_fold(all(false), |any, range| or(&any, &fits(column, range)?))
            };
            let included = if ranges.iter().all(|range| range.excludes) { all(true) } else { any(false)? };
            let mut passes = and_not(&included, &any(true)?)?;
            if let Some(deletions) = deletions.filter(|_| !field.key) {
                passes = or(&passes, &and_not(deletions, &is_filled(column, field)?)?)?;
            }
            result = and(&result, &passes)?;
        }
        Ok(result)
    }
}

/// OData services on CDS views send a NUMC without its leading zeros.
fn padded(column: &ArrayRef, field: &Field) -> ArrayRef {
    let (length, texts) = (field.length, column.as_string_opt::<i32>().filter(|_| field.data_type == DataType::Numc));
    match texts.filter(|texts| texts.iter().flatten().any(|text| text.len() < length)) {
        Some(texts) => Arc::new(StringArray::from_iter(texts.iter().map(|text| Some(format!("{:0>length$}", text?))))),
        None => column.clone(),
    }
}

fn is_filled(column: &ArrayRef, field: &Field) -> Result<BooleanArray, ArrowError> {
    match (column.as_boolean_opt(), field.data_type) {
        (Some(flags), _) => Ok(definite(flags.clone())),
        (None, DataType::UtcLong) => is_not_null(column),
        (None, _) => cmp::neq(column, &value(column, &field.initial_text())?).map(definite),
    }
}

fn value(column: &ArrayRef, text: &str) -> Result<Scalar<ArrayRef>, ArrowError> {
    let exact = CastOptions { safe: false, ..CastOptions::default() };
    Ok(Scalar::new(cast_with_options(&StringArray::from(vec![text]), column.data_type(), &exact)?))
}

/// Unknown counts as false.
fn definite(result: BooleanArray) -> BooleanArray {
    if result.nulls().is_some() { prep_null_mask_filter(&result) } else { result }
}

fn fits(column: &ArrayRef, range: &Selection) -> Result<BooleanArray, ArrowError> {
    use RangeOption::*;
    let low = value(column, &if range.option.is_pattern() { range.like_pattern() } else { range.low.clone() })?;
    let result = definite(match range.option {
        Equal | NotEqual => cmp::eq(column, &low)?,
        Between | NotBetween => and(&cmp::gt_eq(column, &low)?, &cmp::lt_eq(column, &value(column, &range.high)?)?)?,
        Pattern | NotPattern => comparison::like(column, &low)?,
        Greater => cmp::gt(column, &low)?,
        GreaterOrEqual => cmp::gt_eq(column, &low)?,
        Less => cmp::lt(column, &low)?,
        LessOrEqual => cmp::lt_eq(column, &low)?,
    });
    if matches!(range.option, NotEqual | NotBetween | NotPattern) { not(&result) } else { Ok(result) }
}
