//! A source's batches on their way into a load.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{BooleanArray, RecordBatch, UInt8Array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema};
use futures::{Stream, TryStreamExt};
use serde_json::Value;

use super::shape::Shape;
use super::{Error, Result};
use crate::lake;
use crate::lake::table::{Absent, Counts, Keys, Load, Op, Part};
use crate::source::images::Effect;

/// Rows that are staged, and no part of the target before [`Run::commit`](super::Run::commit).
pub struct Landing<'a> {
    pub(super) shape: &'a Shape,
    pub(super) load: Load,
    pub(super) next_part: AtomicU64,
    pub(super) rows_read: Arc<AtomicU64>,
}

impl Landing<'_> {
    /// Changes apply in the order in which their parts were started.
    pub fn part(&self) -> Rows<'_> {
        let number = self.next_part.fetch_add(1, Relaxed);
        Rows { part: self.load.part(number), shape: self.shape, rows_read: &self.rows_read }
    }

    /// Stages all `batches` as one part.
    pub async fn write_all<E>(&self, mut batches: impl Stream<Item = Result<RecordBatch, E>> + Unpin) -> Result<()>
    where
        Error: From<E>,
    {
        let mut part = self.part();
        while let Some(batch) = batches.try_next().await? {
            part.write(&batch).await?;
        }
        part.finish(Value::Null).await
    }

    /// Stages keys for [`Absent`]. The batches have `schema`, with the source's names.
    pub async fn keys<E: std::error::Error + Send + Sync + 'static>(
        &self,
        schema: &Schema,
        batches: impl Stream<Item = Result<RecordBatch, E>> + Send + Unpin,
    ) -> Result<Keys> {
        let batches = batches.map_err(|error| lake::Error::External(error.into()));
        Ok(self.load.keys(&self.shape.target_names(schema)?, batches).await?)
    }

    pub(super) async fn commit(self, absent: Absent, state: Value) -> Result<Counts> {
        match self.load.commit(absent, state).await {
            // The rows are at fault, so a run that went on with them would fail as this one did.
            Err(error @ (lake::Error::Refused(_) | lake::Error::Arrow(_))) => {
                self.load.discard().await.ok();
                Err(error.into())
            }
            outcome => Ok(outcome?),
        }
    }
}

/// One part of a load. Batches have the source's column names, and may have more columns than land.
pub struct Rows<'a> {
    part: Part<'a>,
    shape: &'a Shape,
    rows_read: &'a AtomicU64,
}

impl Rows<'_> {
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows_read.fetch_add(batch.num_rows() as u64, Relaxed);
        Ok(self.part.write(&RecordBatch::try_new(self.shape.target.clone(), self.shape.pick(batch)?)?).await?)
    }

    /// For a merge or history of `Rows::Changes`, with what each row does.
    pub async fn write_changes(&mut self, batch: &RecordBatch, effects: &[Effect]) -> Result<()> {
        self.rows_read.fetch_add(batch.num_rows() as u64, Relaxed);
        self.apply(batch, effects).await
    }

    /// Deletes the keys of rows that are counted as read elsewhere.
    pub async fn delete(&mut self, batch: &RecordBatch) -> Result<()> {
        self.apply(batch, &vec![Effect::Delete; batch.num_rows()]).await
    }

    async fn apply(&mut self, batch: &RecordBatch, effects: &[Effect]) -> Result<()> {
        let op = |effect: &Effect| match effect {
            Effect::Upsert | Effect::Skip => Op::Upsert as u8,
            Effect::Delete => Op::Delete as u8,
            Effect::Add => Op::Add as u8,
        };
        let mut columns = self.shape.pick(batch)?;
        columns.push(Arc::new(UInt8Array::from_iter_values(effects.iter().map(op))));
        let op_field = Arc::new(Field::new("_op", DataType::UInt8, false));
        let fields: Vec<_> = self.shape.target.fields().iter().cloned().chain([op_field]).collect();
        let changes = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
        let counts = BooleanArray::from_iter(effects.iter().map(|effect| Some(*effect != Effect::Skip)));
        Ok(self.part.write(&filter_record_batch(&changes, &counts)?).await?)
    }

    /// Whether the part has reached the size of a file.
    pub fn is_full(&self) -> bool {
        self.part.is_full()
    }

    /// A part that is dropped before this is no part of the load. A run that continues the load finds `note`.
    pub async fn finish(self, note: Value) -> Result<()> {
        Ok(self.part.finish(note).await?)
    }
}
