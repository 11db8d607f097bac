//! One load: rows are staged in parts, and then committed together with the state.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt8Array};
use arrow::datatypes::{DataType, Field, Schema, UInt8Type};
use chrono::{DateTime, Utc};
use futures::{Stream, TryStreamExt};
use parking_lot::Mutex;
use serde_json::Value;

use super::head::{Content, Head};
use super::journal::{self, FinishedPart};
use super::merge::Merge;
use super::record::{self, DataFile, LastLoad, Record, Undo, compression_name};
use super::shape::{Shape, positions};
use super::write::{Files, Writer};
use super::{Absent, Counts, Format, Op, Table, Write, refuse, types};
use crate::lake::{Error, Layout, Result};

/// Dropped or failed, it keeps its finished parts.
pub struct Load {
    pub(super) table: Table,
    pub(super) base: Arc<Head>,
    pub(super) files: Files,
    pub(super) shape: Shape,
    /// Of the parts' files.
    pub(super) staged: Layout,
    /// How many columns the load's batches have, without that of the [`Op`].
    pub(super) width: usize,
    /// When history's new versions begin, and its old ones end.
    pub(super) began: DateTime<Utc>,
    pub(super) parts: Mutex<BTreeMap<u64, Vec<DataFile>>>,
}

/// Staged values of some columns.
pub struct Keys {
    pub(super) columns: Vec<usize>,
    pub(super) layout: Layout,
    pub(super) files: Vec<DataFile>,
}

pub struct Part<'a> {
    load: &'a Load,
    number: u64,
    writer: Writer<'a>,
    /// Whether the writer's files have a column for the [`Op`]. Rows without one are upserts.
    has_ops: bool,
    /// The files from before it had.
    earlier: Vec<DataFile>,
}

/// Changes keep their order, so they are staged without partitions, each with its [`Op`].
pub(super) fn layout_of_changes(schema: &Schema) -> Result<Layout> {
    let fields = schema.fields().iter().cloned().chain([Field::new("_spile_op", DataType::UInt8, true).into()]);
    Layout::new(&Schema::new(fields.collect::<Vec<_>>()), Vec::new(), false)
}

impl Load {
    /// Several may be open at once. Changes apply in the order of `number`, which must be new to the load.
    pub fn part(&self, number: u64) -> Part<'_> {
        let has_ops = self.files.spec.sums().is_some() && !self.files.spec.partition_by.is_empty();
        // Most files without that column join the table as they are.
        let writer = if has_ops { self.files.scratch(&self.staged) } else { self.files.writer(&self.shape.layout) };
        Part { load: self, number, writer, has_ops, earlier: Vec::new() }
    }

    /// Stages keys for `Absent`. `columns` are final names; batches match them by position.
    pub async fn keys(
        &self,
        columns: &[String],
        mut batches: impl Stream<Item = Result<RecordBatch>> + Send + Unpin,
    ) -> Result<Keys> {
        let columns = positions(self.shape.schema(), columns, "key")?;
        let layout = Layout::new(&self.shape.schema().project(&columns)?, Vec::new(), false)?;
        let mut writer = self.files.scratch(&layout);
        while let Some(batch) = batches.try_next().await? {
            let arrays = batch.columns().iter().zip(layout.schema.fields());
            let arrays = arrays.map(|(array, field)| types::convert(array, field)).collect::<Result<_>>()?;
            self.blame(writer.write(&RecordBatch::try_new(layout.schema.clone(), arrays)?).await).await?;
        }
        let files = self.blame(writer.finish().await).await?;
        Ok(Keys { columns, layout, files })
    }

    /// Commits the finished parts and `state`, durably and as one. A lost race is [`Error::Conflict`].
    pub async fn commit(&self, absent: Absent, state: Value) -> Result<Counts> {
        let spec = &self.files.spec;
        let (before, files, counts) = self.blame(Box::pin(self.apply(&absent)).await).await?;
        let last_load = LastLoad {
            is_history: spec.history().is_some(),
            key: spec.key.clone(),
            compression: compression_name(spec.parquet.compression),
            file_bytes: spec.file_bytes(),
            undo: Undo::new(&before, &files),
        };
        let record =
            Record { counts: Some(counts), last_load: Some(last_load), ..self.base.successor(spec.format, state) };
        let content = Content { schema: self.shape.schema().clone(), partition_by: spec.partition_by.clone(), files };
        let operation = if spec.is_keyed() { "MERGE" } else { "WRITE" };
        self.blame(journal::prepare_commit(&self.files.folder, &self.files.load).await).await?;
        self.table.commit(&self.base, operation, record, Some(content)).await?;
        Ok(counts)
    }

    pub async fn discard(self) -> Result<()> {
        journal::discard(&self.files.folder, &self.base, &self.files.load).await
    }

    /// Writes what the commit needs, and returns the table's files before and after it.
    async fn apply(&self, absent: &Absent) -> Result<(Vec<DataFile>, Vec<DataFile>, Counts)> {
        let (spec, layout) = (&self.files.spec, &self.shape.layout);
        let staged: Vec<_> = self.parts.lock().values().flatten().cloned().collect();
        let mut before = self.base.files_for(&self.files.folder, spec).await?;
        if self.shape.outdates_files {
            before = self.files.rewrite(&before, layout).await?;
        }
        let inserted = Counts { inserted: record::rows(&staged), ..Counts::default() };
        let (mut after, counts) = match spec.write {
            Write::Replace => (staged, Counts { deleted: record::rows(&before), ..inserted }),
            Write::Append => ([&before[..], &staged].concat(), inserted),
            _ if before.is_empty() && spec.rows == super::Rows::Unique => (staged, inserted),
            _ => Merge::new(self, &before, &staged)?.run(absent).await?,
        };
        if record::rows(&after) > 0 {
            after.retain(|file| file.rows > 0);
        } else if after.is_empty() && spec.format == Format::Parquet {
            after = self.files.writer(layout).finish_empty().await?;
        }
        before.retain(|file| file.rows > 0);
        Ok((before, after, counts))
    }

    /// A run that overtakes this one deletes its files, which is then the cause of whatever fails here.
    async fn blame<T>(&self, result: Result<T>) -> Result<T> {
        let Files { folder, load, .. } = &self.files;
        match result {
            Err(Error::Io { .. } | Error::Store(_) | Error::Parquet(_))
                if journal::is_overtaken(folder, &self.base, load).await.unwrap_or(false) =>
            {
                Err(Error::Conflict)
            }
            result => result,
        }
    }
}

impl Part<'_> {
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let load = self.load;
        let has_ops =
            matches!(load.files.spec.rows, super::Rows::Changes { .. }) && batch.num_columns() == load.width + 1;
        if batch.num_columns() != load.width && !has_ops {
            refuse!("a batch has {} columns, and the load {}", batch.num_columns(), load.width);
        }
        let mut columns = load.shape.conform(batch, load.began)?;
        let ops = batch.columns().get(load.width).filter(|_| load.files.spec.sums().is_some());
        let is_upsert = |&op: &u8| op == Op::Upsert as u8;
        if !self.has_ops && ops.is_some_and(|ops| !ops.as_primitive::<UInt8Type>().values().iter().all(is_upsert)) {
            let writer = std::mem::replace(&mut self.writer, load.files.scratch(&load.staged));
            (self.earlier, self.has_ops) = (load.blame(writer.finish().await).await?, true);
        }
        if self.has_ops {
            let upserts = || Arc::new(UInt8Array::from_value(Op::Upsert as u8, batch.num_rows())) as ArrayRef;
            columns.push(ops.cloned().unwrap_or_else(upserts));
        }
        let layout = if self.has_ops { &load.staged } else { &load.shape.layout };
        load.blame(self.writer.write(&RecordBatch::try_new(layout.schema.clone(), columns)?).await).await
    }

    /// Whether it is time to finish this part (near max_file_size). Writing on is fine: further files are started.
    pub fn is_full(&self) -> bool {
        self.writer.is_full()
    }

    /// Durable on return. A part dropped before this is no part of the load.
    pub async fn finish(self, note: Value) -> Result<()> {
        let Self { load, number, writer, earlier, .. } = self;
        if load.parts.lock().contains_key(&number) {
            refuse!("the load already has a part {number}");
        }
        let files = [earlier, load.blame(writer.finish().await).await?].concat();
        let part = FinishedPart { number, note, rows: record::rows(&files), time: Utc::now(), files: files.clone() };
        load.blame(journal::add(&load.files, &number.to_string(), vec![part]).await).await?;
        load.parts.lock().insert(number, files);
        Ok(())
    }
}
