//! A job's target: a Delta table or a plain folder, whose rows and state change in one commit.

mod folder;
mod head;
mod journal;
mod load;
mod log;
mod merge;
mod provider;
mod read;
mod record;
mod shape;
mod spec;
mod stats;
mod types;
mod upkeep;
mod write;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde_json::Value;

pub use journal::{FinishedPart, Unfinished};
pub use load::{Keys, Load, Part};
pub use shape::{IS_CURRENT, VALID_FROM, VALID_TO};
pub use spec::{Absent, Counts, Format, History, Inferred, Op, Rows, Spec, Write};
pub use upkeep::{Cleaned, Compacted};

use super::{Place, Result};
use folder::Folder;
use head::{Content, Head};
use journal::Header;
use record::{LoadName, Record};
use shape::Shape;
use write::Files;

macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::lake::Error::Refused(format!($($message)*)))
    };
}
use refuse;

/// A committed load.
#[derive(Clone, Debug)]
pub struct Run {
    pub time: DateTime<Utc>,
    pub state: Value,
    pub counts: Counts,
}

/// Follows its own commits (also those of its loads and clones), and no one else's.
#[derive(Clone)]
pub struct Table {
    folder: Folder,
    head: Arc<Mutex<Arc<Head>>>,
}

impl Table {
    /// Only reads.
    pub async fn open(place: Place) -> Result<Self> {
        let folder = Folder::new(place)?;
        let head = Box::pin(Head::read(&folder)).await?;
        Ok(Self { folder, head: Arc::new(Mutex::new(head.into())) })
    }

    pub fn format(&self) -> Option<Format> {
        Some(self.head().record.as_ref()?.format)
    }

    pub fn state(&self) -> Option<Value> {
        Some(self.head().record.as_ref()?.state.clone())
    }

    /// As stored, with history's columns. None before the first load.
    pub fn schema(&self) -> Option<SchemaRef> {
        Some(self.head().content.as_ref()?.schema.clone())
    }

    /// All rows, history's closed versions included.
    pub fn rows(&self) -> u64 {
        record::rows(self.head().files())
    }

    /// Newest first.
    pub async fn runs(&self, count: usize) -> Result<Vec<Run>> {
        let (mut runs, mut next) = (Vec::new(), self.head().record.clone());
        while let Some(Record { time, state, counts, previous, .. }) = next.take().filter(|_| runs.len() < count) {
            runs.extend(counts.map(|counts| Run { time, state, counts }));
            if runs.len() < count {
                next = self.folder.get_json(&previous.path()).await?;
            }
        }
        Ok(runs)
    }

    /// `format` is for a target that does not exist yet. Like every commit, it ends any load that began before it.
    pub async fn commit_state(&self, format: Format, state: Value) -> Result<()> {
        let head = self.settle().await?;
        head.check_in_step()?;
        let format = self.format().filter(|_| head.content.is_some()).unwrap_or(format);
        self.commit(&head, "STREAMING UPDATE", head.successor(format, state), head.content.clone()).await
    }

    /// Checks spec, schema evolution and foreign files, writing nothing.
    pub async fn check(&self, spec: &Spec, schema: &Schema) -> Result<()> {
        self.shape(&self.head(), spec, schema).await.map(drop)
    }

    /// Batches are matched to `schema` by position.
    pub async fn begin(&self, spec: &Spec, schema: &Schema, plan: Value) -> Result<Load> {
        let base = self.settle().await?;
        let shape = self.shape(&base, spec, schema).await?;
        let header = Header { base: base.id, began: base.now(), plan, settings: Some(settings(spec, schema)) };
        let name = LoadName::new(base.id.number() + 1);
        journal::begin(&self.folder, &base, &name, &header).await?;
        self.load(base, Files::new(self.folder.clone(), spec.clone(), name, 0), shape, schema, header.began)
    }

    pub async fn unfinished(&self) -> Result<Option<Unfinished>> {
        journal::unfinished(&self.folder, &self.head()).await
    }

    /// None if spec or schema differ from the first attempt's, or its files are gone: discard it then.
    pub async fn resume(&self, unfinished: &Unfinished, spec: &Spec, schema: &Schema) -> Result<Option<Load>> {
        let (base, Unfinished { header, parts, name, attempt, .. }) = (self.settle().await?, unfinished);
        let files: Vec<_> = parts.iter().flat_map(|part| part.files.clone()).collect();
        if header.base != base.id
            || header.settings != Some(settings(spec, schema))
            || !journal::all_exist(&self.folder, &files).await?
        {
            return Ok(None);
        }
        let shape = self.shape(&base, spec, schema).await?;
        let files = Files::new(self.folder.clone(), spec.clone(), name.clone(), attempt + 1);
        journal::add(&files, "earlier", parts.clone()).await?;
        let load = self.load(base, files, shape, schema, header.began)?;
        load.parts.lock().extend(parts.iter().map(|part| (part.number, part.files.clone())));
        Ok(Some(load))
    }

    /// Safe even if that load is still running elsewhere: it then fails with `Error::Conflict`, or this run does.
    pub async fn discard(&self, unfinished: Unfinished) -> Result<()> {
        journal::discard(&self.folder, &self.head(), &unfinished.name).await
    }

    fn head(&self) -> Arc<Head> {
        self.head.lock().clone()
    }

    fn follow(&self, head: Head) -> Arc<Head> {
        let (head, mut known) = (Arc::new(head), self.head.lock());
        if head.id >= known.id {
            *known = head.clone();
        }
        head
    }

    /// Finishes what the last commit left undone.
    async fn settle(&self) -> Result<Arc<Head>> {
        Ok(self.follow(Box::pin(self.head().settle(&self.folder)).await?))
    }

    async fn commit(&self, base: &Head, operation: &str, record: Record, content: Option<Content>) -> Result<()> {
        let head = self.follow(Box::pin(base.commit(&self.folder, operation, record, content)).await?);
        let settled = self.settle().await;
        // Readers see a commit in the log at once, so all that can have failed is the tidying, which the next run does.
        if head.id.is_in_log() { Ok(()) } else { settled.map(drop) }
    }

    async fn shape(&self, head: &Head, spec: &Spec, schema: &Schema) -> Result<Shape> {
        let shape = Shape::new(head, spec, schema)?;
        if head.content.is_none() {
            self.check_unoccupied(head).await?;
        }
        head.files_for(&self.folder, spec).await?;
        Ok(shape)
    }

    /// Readers of a plain folder would take other Parquet files for ours, and a Delta vacuum would delete them.
    async fn check_unoccupied(&self, head: &Head) -> Result<()> {
        for file in self.folder.list("").await? {
            let path = file.location.as_ref();
            let is_staged = LoadName::of_data_file(path).is_some_and(|load| load.number <= head.id.number() + 1);
            if path.ends_with(".parquet") && !path.starts_with(['.', '_']) && !is_staged {
                let name = &self.folder.name;
                refuse!(
                    "{name} holds Parquet files that this job did not write, such as {path}; move them, or name another folder"
                );
            }
        }
        Ok(())
    }

    fn load(&self, base: Arc<Head>, files: Files, shape: Shape, schema: &Schema, began: DateTime<Utc>) -> Result<Load> {
        let staged = match files.spec.sums() {
            Some(_) => load::layout_of_changes(shape.schema())?,
            None => shape.layout.clone(),
        };
        let width = schema.fields().len();
        Ok(Load { table: self.clone(), base, files, shape, staged, width, began, parts: Mutex::default() })
    }
}

fn settings(spec: &Spec, schema: &Schema) -> String {
    let columns: Vec<_> =
        schema.fields().iter().map(|field| format!("{} {}", field.name(), field.data_type())).collect();
    format!("{spec:?} {columns:?}")
}
