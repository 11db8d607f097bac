//! Turns a complete page into record batches.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, Scalar};
use arrow::compute::{filter, kernels::cmp};

use super::page::Page;
use super::scan::Reader;
use crate::decode::{Replaced, present};
use crate::source::{BATCH_ROWS, Error, batches};

/// The rows of a page from which its sparsity is learned: at least the first number, at most the second.
const SAMPLE_ROWS: (usize, usize) = (100, 1024);

impl Reader {
    pub async fn batches(&self, mut page: Page) -> Result<Vec<RecordBatch>, Error> {
        self.learn_from(&page)?;
        if page.changed {
            page.keep_present_rows()?;
        }
        let rows = page.keys.rows;
        if rows == 0 {
            return Ok(Vec::new());
        }
        self.adjust_amounts(&mut page).await?;

        let mut columns = Vec::new();
        for &column in &self.scan.columns {
            let (field, stored) = (&self.scan.table.fields()[column], &page.columns[&column]);
            let times = if stored.is_constant() { rows as u64 } else { 1 };
            let count = |kind: Replaced, count: u64| self.count(kind, column, count * times);
            if stored.lone_surrogates > 0 {
                count(Replaced::LoneSurrogate, stored.lone_surrogates);
            }
            let array = present(field, &stored.array, &self.scan.options.dates, count);
            columns.push(match stored.is_constant() {
                true => (self.constants.repeated(column, &array, rows.min(BATCH_ROWS))?, true),
                false => (array, false),
            });
        }
        for column in &self.scan.stored {
            let place = self.access.keys.iter().position(|key| key == column).expect("it was added to the keys");
            columns.push((page.keys.arrays[place].clone(), false));
        }
        batches::cut(&self.schema, &columns, rows)
    }

    fn count(&self, kind: Replaced, column: usize, count: u64) {
        let (table, field) = (&self.scan.table, &self.scan.table.fields()[column].name);
        self.scan.tally.replaced(&table.system.report, table.name(), field, kind, count);
    }

    /// Notes how much memory the rows take, and how often each column is filled.
    fn learn_from(&self, page: &Page) -> Result<(), Error> {
        let rows = page.keys.rows;
        let mut row_bytes = 0;
        for (&column, stored) in &page.columns {
            if !stored.is_constant() || self.scan.table.fields()[column].length == 0 {
                row_bytes += stored.array.to_data().get_slice_memory_size()? / stored.array.len();
            }
        }
        self.expect_row_bytes(row_bytes);
        if rows < SAMPLE_ROWS.0 {
            return Ok(());
        }
        let mut shares = Vec::new();
        for (&column, stored) in &page.columns {
            let sample = stored.array.slice(0, stored.array.len().min(SAMPLE_ROWS.1));
            let filled = count_filled(&sample, &self.initial[&column].array)?;
            let unseen = if stored.is_constant() { 0.0 } else { 1.0 / rows as f32 };
            shares.push((column, (filled as f32 / sample.len() as f32).max(unseen)));
        }
        self.scan.table.description.sparsity.learn(shares);
        Ok(())
    }
}

fn count_filled(values: &ArrayRef, initial: &ArrayRef) -> Result<usize, Error> {
    Ok(match (values.as_string_opt::<i32>(), initial.as_string_opt::<i32>()) {
        // Arrow would call `memcmp` on a buffer without memory, which takes some processors a hundred cycles.
        (Some(text), Some(initial)) if initial.value(0).is_empty() => {
            text.offsets().lengths().filter(|&length| length > 0).count()
        }
        _ => cmp::neq(values, &Scalar::new(initial))?.true_count(),
    })
}

impl Page {
    fn keep_present_rows(&mut self) -> Result<(), Error> {
        let present = BooleanArray::from(std::mem::take(&mut self.present));
        for stored in self.columns.values_mut().filter(|stored| !stored.is_constant()) {
            stored.array = filter(&stored.array, &present)?;
            stored.faults.clear();
        }
        self.keys = self.keys.filtered(&present)?;
        Ok(())
    }
}
