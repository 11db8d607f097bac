//! Writes the files that a merge's decisions call for.

use std::collections::VecDeque;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::zip::zip;
use futures::TryStreamExt;

use super::super::read;
use super::super::record::DataFile;
use super::super::shape::{IS_CURRENT, VALID_TO, timestamps};
use super::super::write::Writer;
use super::Merge;
use super::decide::Decisions;
use super::sorter::Sorter;
use super::summary::{self, NUMBER_BYTES};
use crate::lake::Result;

impl Merge<'_> {
    /// The table's files after the merge.
    ///
    /// A large file is followed by one of its own, so that the range of its keys stays narrow. What is left of small
    /// ones goes in with the new rows, so that they do not pile up.
    pub(super) async fn rewrite(&self, mut decisions: Decisions) -> Result<Vec<DataFile>> {
        let (writing, layout) = (&self.load.files, self.table.layout);
        let (mut files, mut shared, mut has_old_rows) = (Vec::new(), writing.writer(layout), false);
        let (dropped, closed) = (decisions.dropped.finish(), decisions.closed.finish());
        for &(start, file) in &self.table.files {
            let rows = file.rows as usize;
            let stay = !&dropped.slice(start, rows);
            let closed = if closed.is_empty() { BooleanBuffer::new_unset(rows) } else { closed.slice(start, rows) };
            match stay.count_set_bits() {
                0 => {}
                staying if staying == rows && closed.count_set_bits() == 0 => files.push(file.clone()),
                _ if file.size < writing.spec.file_bytes() / 4 => {
                    has_old_rows = true;
                    self.copy_old(file, &stay, &closed, &mut shared).await?;
                }
                _ => {
                    let mut own = writing.successor(layout);
                    self.copy_old(file, &stay, &closed, &mut own).await?;
                    files.extend(own.finish().await?);
                }
            }
        }
        let (kept, patched) = (decisions.kept.finish(), decisions.patched.finish());
        let mut patches = Patches { sorter: decisions.patches, bucket: 0, numbers: VecDeque::new() };
        // Changes come in as many parts as the source likes.
        let gathers = has_old_rows || (writing.spec.sums().is_some() && self.staged.files.len() > 1);
        for &(start, file) in &self.staged.files {
            let (kept, patched) = (kept.slice(start, file.rows as usize), patched.slice(start, file.rows as usize));
            let is_whole =
                file.staged.is_none() && kept.count_set_bits() == kept.len() && patched.count_set_bits() == 0;
            if is_whole && !(gathers && file.size < writing.spec.file_bytes() / 4) {
                files.push(file.clone());
            } else if kept.count_set_bits() > 0 {
                self.copy_staged(file, &kept, &patched, &mut patches, &mut shared).await?;
            }
        }
        files.extend(shared.finish().await?);
        Ok(files)
    }

    async fn copy_old(
        &self,
        file: &DataFile,
        stay: &BooleanBuffer,
        closed: &BooleanBuffer,
        to: &mut Writer<'_>,
    ) -> Result<()> {
        let (schema, mut start) = (&self.table.layout.schema, 0);
        let mut batches = read::rows(self.folder, file, self.table.layout, None).await?;
        while let Some(mut batch) = batches.try_next().await? {
            let rows = batch.num_rows();
            let [stay, closed] = [stay, closed].map(|bits| BooleanArray::from(bits.slice(start, rows)));
            start += rows;
            if closed.true_count() > 0 {
                let (valid_to, is_current) = (schema.index_of(VALID_TO)?, schema.index_of(IS_CURRENT)?);
                let mut columns = batch.columns().to_vec();
                columns[valid_to] = zip(&closed, &timestamps(self.load.began, rows), &columns[valid_to])?;
                columns[is_current] = zip(&closed, &BooleanArray::new_scalar(false), &columns[is_current])?;
                batch = RecordBatch::try_new(schema.clone(), columns)?;
            }
            to.write(&filter_record_batch(&batch, &stay)?).await?;
        }
        Ok(())
    }

    async fn copy_staged(
        &self,
        file: &DataFile,
        kept: &BooleanBuffer,
        patched: &BooleanBuffer,
        patches: &mut Patches,
        to: &mut Writer<'_>,
    ) -> Result<()> {
        let (schema, carried) = (&self.table.layout.schema, &self.summaries.carried);
        let mut are_patched = kept.set_indices().map(|row| patched.value(row));
        let mut batches = read::rows(self.folder, file, self.staged.layout, Some(kept)).await?;
        while let Some(batch) = batches.try_next().await? {
            let mut columns = batch.columns()[..schema.fields().len()].to_vec();
            let rows: Vec<_> = (0..batch.num_rows()).filter(|_| are_patched.next() == Some(true)).collect();
            if !rows.is_empty() {
                let numbers = carried.iter().map(|(_, column)| summary::numbers(&columns[*column]));
                let mut numbers = numbers.collect::<Result<Vec<_>>>()?;
                for row in rows {
                    for column in &mut numbers {
                        column[row] = patches.next()?;
                    }
                }
                for ((_, column), numbers) in carried.iter().zip(numbers) {
                    columns[*column] = summary::array(numbers, schema.field(*column))?;
                }
            }
            to.write(&RecordBatch::try_new(schema.clone(), columns)?).await?;
        }
        Ok(())
    }
}

/// The numbers of the patched rows, in the order of the rows and then of the carried columns.
struct Patches {
    sorter: Sorter,
    bucket: usize,
    numbers: VecDeque<Option<i128>>,
}

impl Patches {
    fn next(&mut self) -> Result<Option<i128>> {
        while self.numbers.is_empty() {
            for patch in self.sorter.take(self.bucket, &mut Vec::new())? {
                self.numbers.extend(patch[size_of::<u64>()..].chunks(NUMBER_BYTES).map(summary::decode));
            }
            self.bucket += 1;
        }
        Ok(self.numbers.pop_front().flatten())
    }
}
