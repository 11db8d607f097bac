//! Merges staged rows into a table, with or without history.
//!
//! Rows never meet in memory. Each is summed up in a few bytes, the summaries are joined by key on disk, and the
//! outcome is a bit for each row. Only files with a row that changes are then written again.

mod absent;
mod decide;
mod digest;
mod fault;
mod first;
mod join;
mod rewrite;
mod sorter;
mod summary;

use arrow::array::{AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use futures::TryStreamExt;

use super::folder::Folder;
use super::record::DataFile;
use super::shape::{IS_CURRENT, positions};
use super::{Absent, Counts, Load, read};
use crate::lake::{Layout, Result};
use decide::{Decisions, Rules};
use join::{Join, Side};
use summary::Summaries;

pub struct Merge<'a> {
    load: &'a Load,
    folder: &'a Folder,
    table: Numbered<'a>,
    staged: Numbered<'a>,
    key: Vec<usize>,
    summaries: Summaries,
}

/// Files whose rows are numbered through.
struct Numbered<'a> {
    layout: &'a Layout,
    /// Each with the position of its first row.
    files: Vec<(usize, &'a DataFile)>,
    rows: usize,
}

impl<'a> Numbered<'a> {
    fn new(layout: &'a Layout, files: &'a [DataFile]) -> Self {
        let mut rows = 0;
        let mut start = |file: &DataFile| {
            rows += file.rows as usize;
            rows - file.rows as usize
        };
        Self { layout, files: files.iter().map(|file| (start(file), file)).collect(), rows }
    }
}

impl<'a> Merge<'a> {
    pub fn new(load: &'a Load, table: &'a [DataFile], staged: &'a [DataFile]) -> Result<Self> {
        let (spec, shape) = (&load.files.spec, &load.shape);
        Ok(Self {
            load,
            folder: &load.files.folder,
            table: Numbered::new(&shape.layout, table),
            staged: Numbered::new(&load.staged, staged),
            key: positions(shape.schema(), &spec.key, "key")?,
            summaries: Summaries::new(spec, shape)?,
        })
    }

    /// The table's files after the merge.
    pub async fn run(self, absent: &Absent) -> Result<(Vec<DataFile>, Counts)> {
        let spec = &self.load.files.spec;
        let mut decisions = Decisions::new(self.table.rows, self.staged.rows, spec.history().is_some());
        if self.are_all_new().await? {
            decisions.insert_all();
        } else {
            self.decide(&mut decisions).await?;
            self.delete_absent(absent, &mut decisions).await?;
        }
        let counts = decisions.counts;
        Ok((self.rewrite(decisions).await?, counts))
    }

    async fn decide(&self, decisions: &mut Decisions) -> Result<()> {
        let mut join = Join::new(self.table.layout, &self.key, self.summaries.bytes())?;
        for &(start, file) in &self.staged.files {
            self.summarize(&mut join, Side::Staged, start, file, &BooleanBuffer::new_set(file.rows as usize)).await?;
        }
        for &(start, file) in &self.table.files {
            if let Some(matches) = self.matches(&join, file).await? {
                self.summarize(&mut join, Side::Table, start, file, &matches).await?;
            }
        }
        let is_ordered = self.load.files.spec.sums().is_some();
        let rules = Rules { summaries: &self.summaries, schema: self.load.shape.schema(), is_ordered };
        match join.groups(|table, staged| decisions.decide(&rules, table, staged)).await {
            Ok(()) => Ok(()),
            Err(fault) => Err(self.explain(fault).await?),
        }
    }

    /// The current rows of a file that may have a staged key, if there are any. Reads only the key.
    async fn matches(&self, join: &Join, file: &DataFile) -> Result<Option<BooleanBuffer>> {
        if !join.may_match(file) {
            return Ok(None);
        }
        let mut matches = BooleanBufferBuilder::new(file.rows as usize);
        let mut batches = read::batches(self.folder, file, self.table.layout, &self.key, None).await?;
        while let Some(batch) = batches.try_next().await? {
            join.sift(batch.columns(), &mut matches)?;
        }
        self.current(file, matches.finish()).await
    }

    /// Those of a file's `rows` that are no past versions, if there are any.
    async fn current(&self, file: &DataFile, mut rows: BooleanBuffer) -> Result<Option<BooleanBuffer>> {
        if self.load.files.spec.history().is_some() && rows.count_set_bits() > 0 {
            let (layout, mut current) = (self.table.layout, BooleanBufferBuilder::new(rows.len()));
            let mut batches =
                read::batches(self.folder, file, layout, &[layout.schema.index_of(IS_CURRENT)?], None).await?;
            while let Some(batch) = batches.try_next().await? {
                batch.column(0).as_boolean().iter().for_each(|flag| current.append(flag == Some(true)));
            }
            rows = &rows & &current.finish();
        }
        Ok((rows.count_set_bits() > 0).then_some(rows))
    }

    async fn summarize(
        &self,
        join: &mut Join,
        side: Side,
        start: usize,
        file: &DataFile,
        rows: &BooleanBuffer,
    ) -> Result<()> {
        let layout = if side == Side::Staged { self.staged.layout } else { self.table.layout };
        let mut positions = rows.set_indices().map(|row| start + row);
        let mut batches = read::rows(self.folder, file, layout, Some(rows)).await?;
        while let Some(batch) = batches.try_next().await? {
            let summaries =
                self.summaries.of(&batch, side, batch.columns().get(self.table.layout.schema.fields().len()))?;
            join.add(side, batch.project(&self.key)?.columns(), &mut positions, &summaries)?;
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}
