//! Cuts the columns of a page or packet into record batches.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;

use super::{BATCH_ROWS, Error};
use crate::decode::repeated;

/// For each column, a batch's worth of the value that it last had throughout a page. Batch after batch shares these
/// buffers, so a constant column costs no memory and the Parquet writer knows it by its address.
#[derive(Default)]
pub struct Constants(Mutex<HashMap<usize, ArrayRef>>);

impl Constants {
    pub fn repeated(&self, column: usize, value: &ArrayRef, rows: usize) -> Result<ArrayRef, Error> {
        let mut known = self.0.lock();
        if let Some(array) = known.get(&column).filter(|array| array.len() >= rows && &array.slice(0, 1) == value) {
            return Ok(array.clone());
        }
        Ok(known.entry(column).insert_entry(repeated(value, rows)?).get().clone())
    }
}

/// Each column comes with whether it is constant. Such a one need be only as long as a batch.
pub fn cut(schema: &SchemaRef, columns: &[(ArrayRef, bool)], rows: usize) -> Result<Vec<RecordBatch>, Error> {
    let batch = |start: usize| {
        let rows = BATCH_ROWS.min(rows - start);
        let columns =
            columns.iter().map(|(array, is_constant)| array.slice(if *is_constant { 0 } else { start }, rows));
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect(), &options)?)
    };
    (0..rows).step_by(BATCH_ROWS).map(batch).collect()
}
