//! Writes a load's data files.

use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use parquet::file::metadata::ParquetMetaData;

use super::folder::Folder;
use super::read::{self, BATCH_ROWS};
use super::record::{DataFile, LoadName, hidden_name};
use super::{Format, Spec, stats};
use crate::lake::spread::{OpenFile, Sink, Spread};
use crate::lake::{Format as _, Layout, Result, partition};

/// What the files of one attempt at a load have in common.
pub struct Files {
    pub folder: Folder,
    pub spec: Spec,
    pub load: LoadName,
    pub attempt: u64,
    count: AtomicU64,
}

impl Files {
    pub fn new(folder: Folder, spec: Spec, load: LoadName, attempt: u64) -> Self {
        Self { folder, spec, load, attempt, count: AtomicU64::new(0) }
    }

    /// For files that may join the table. Those of a Delta table are put in their place, where only the log shows them.
    pub fn writer(&self, layout: &Layout) -> Writer<'_> {
        Writer::new(self, layout, self.spec.format == Format::Parquet, self.spec.file_bytes())
    }

    /// For what is left of one file of a Delta table. Cut at the usual size, a full file would leave a splinter.
    pub fn successor(&self, layout: &Layout) -> Writer<'_> {
        Writer::new(self, layout, false, self.spec.file_bytes().saturating_add(self.spec.file_bytes() / 4))
    }

    /// For files that only the load itself reads.
    pub fn scratch(&self, layout: &Layout) -> Writer<'_> {
        Writer::new(self, layout, true, self.spec.file_bytes())
    }

    /// Writes the rows of `files` again, in as few files as their size allows.
    pub async fn rewrite(&self, files: &[DataFile], layout: &Layout) -> Result<Vec<DataFile>> {
        let mut writer = self.writer(layout);
        for file in files {
            let mut batches = read::rows(&self.folder, file, layout, None).await?;
            while let Some(batch) = batches.try_next().await? {
                writer.write(&batch).await?;
            }
        }
        writer.finish().await
    }
}

pub struct Writer<'a>(Spread<Written<'a>>);

struct Written<'a> {
    files: &'a Files,
    is_hidden: bool,
    /// Of the files, without partition columns.
    schema: Option<SchemaRef>,
    closed: Vec<DataFile>,
}

impl<'a> Writer<'a> {
    fn new(files: &'a Files, layout: &Layout, is_hidden: bool, file_bytes: u64) -> Self {
        let sink = Written { files, is_hidden, schema: None, closed: Vec::new() };
        Self(Spread::new(sink, layout.clone(), file_bytes))
    }

    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for start in (0..batch.num_rows()).step_by(BATCH_ROWS) {
            self.0.write(&batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start))).await?;
        }
        Ok(())
    }

    /// Whether a file has reached its size, or many partitions' files have grown to several times that together.
    pub fn is_full(&self) -> bool {
        !self.0.sink.closed.is_empty() || self.0.open_bytes() / 8 >= self.0.sink.files.spec.file_bytes()
    }

    /// Writes only a file without rows, which tells readers of an empty folder its columns.
    pub async fn finish_empty(mut self) -> Result<Vec<DataFile>> {
        self.0.write_empty().await?;
        self.finish().await
    }

    /// The files, durable, and in the order of their rows if there are no partitions.
    pub async fn finish(mut self) -> Result<Vec<DataFile>> {
        self.0.finish().await?;
        let Written { files, closed, .. } = self.0.sink;
        files.folder.sync_names(closed.iter().map(DataFile::location))?;
        Ok(closed)
    }
}

impl Written<'_> {
    fn staged(&self, path: &str) -> Option<String> {
        self.is_hidden.then(|| self.files.load.path(hidden_name(path)))
    }
}

impl Sink for Written<'_> {
    fn open(&mut self, folder: &str, schema: SchemaRef) -> Result<OpenFile> {
        let files = self.files;
        let path =
            format!("{folder}{}", files.load.data_file(files.attempt, files.count.fetch_add(1, Ordering::Relaxed)));
        let encoder = files.spec.parquet.encoder(self.schema.insert(schema).clone())?;
        Ok(OpenFile::new(files.folder.create(self.staged(&path).as_ref().unwrap_or(&path))?, path, encoder))
    }

    fn closed(&mut self, path: String, size: u64, footer: Option<ParquetMetaData>) {
        let (footer, schema) = footer.zip(self.schema.as_ref()).expect("a Parquet file was opened");
        let stats = (!self.is_hidden).then(|| stats::of(&footer, schema, &self.files.spec.key));
        let (rows, partition) = (footer.file_metadata().num_rows() as u64, partition::values(&path));
        self.closed.push(DataFile { staged: self.staged(&path), path, size, rows, partition, stats });
    }
}
