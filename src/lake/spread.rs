//! Spreads batches over the files of their partitions, with few files open and little memory.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use hashbrown::hash_map::{EntryRef, HashMap};
use parquet::file::metadata::ParquetMetaData;

use super::partition::{self, Overflow};
use super::target::Output;
use super::{Encoder, Layout, Result};

/// Rows of further partitions wait on disk for another pass.
const MAX_OPEN_FILES: usize = 24;
/// For the open row groups of all partitions together.
const MEMORY_BYTES: usize = 64 << 20;

pub trait Sink: Send {
    /// Starts a file in `folder`, which is empty or ends with a slash.
    fn open(&mut self, folder: &str, schema: SchemaRef) -> Result<OpenFile>;

    /// Hears of each file once it is durable.
    fn closed(&mut self, _name: String, _size: u64, _footer: Option<ParquetMetaData>) {}
}

pub struct OpenFile {
    output: Output,
    name: String,
    encoder: Box<dyn Encoder>,
    written: u64,
}

impl OpenFile {
    pub fn new(output: Output, name: String, encoder: Box<dyn Encoder>) -> Self {
        Self { output, name, encoder, written: 0 }
    }

    /// An estimate, while a row group is open.
    fn size(&self) -> u64 {
        self.written + self.encoder.memory() as u64
    }

    async fn put(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.written += bytes.len() as u64;
        self.output.write(bytes).await
    }

    async fn close(mut self, sink: &mut impl Sink) -> Result<()> {
        let rest = self.encoder.finish()?;
        self.put(rest).await?;
        self.output.close().await?;
        sink.closed(self.name, self.written, self.encoder.footer());
        Ok(())
    }
}

pub struct Spread<S> {
    pub sink: S,
    layout: Layout,
    /// A file ends at this size, and the next begins.
    file_bytes: u64,
    files: HashMap<String, OpenFile>,
    overflow: Overflow,
    rows: u64,
}

impl<S: Sink> Spread<S> {
    pub fn new(sink: S, layout: Layout, file_bytes: u64) -> Self {
        Self { sink, layout, file_bytes, files: HashMap::new(), overflow: Overflow::default(), rows: 0 }
    }

    /// The rows that have reached their files.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The size of the open files.
    pub fn open_bytes(&self) -> u64 {
        self.files.values().map(OpenFile::size).sum()
    }

    /// Rows of the first partitions that it meets go to their files, and the others to temporary ones.
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let batch = RecordBatch::try_new_with_options(
            self.layout.schema.clone(),
            batch.columns().to_vec(),
            &RecordBatchOptions::new().with_match_field_names(false),
        )?;
        if self.layout.partition_by.is_empty() {
            self.write_to("", &batch).await?;
        } else {
            let stored = batch.project(&self.layout.stored)?;
            let mut later = Vec::new();
            for (folder, rows) in partition::folders(&batch, &self.layout.partition_by)? {
                if self.files.len() < MAX_OPEN_FILES || self.files.contains_key(&folder) {
                    self.write_to(&folder, &partition::select(&stored, rows)?).await?;
                } else {
                    later.push((folder, rows));
                }
            }
            self.overflow.write(&batch, later)?;
            self.relieve().await?;
        }
        // Neither the input nor the output need ever wait, and a cancel takes effect only at a wait.
        tokio::task::yield_now().await;
        Ok(())
    }

    /// Closes every file, after further passes over the rows that waited.
    pub async fn finish(&mut self) -> Result<()> {
        let mut waiting = Vec::new();
        loop {
            for file in std::mem::take(&mut self.files).into_values() {
                file.close(&mut self.sink).await?;
            }
            waiting.extend(std::mem::take(&mut self.overflow).finish()?);
            let Some(file) = waiting.pop() else { return Ok(()) };
            for batch in Overflow::read(file)? {
                self.write(&batch?).await?;
            }
        }
    }

    /// Writes a file with every column and no rows.
    pub async fn write_empty(&mut self) -> Result<()> {
        self.sink.open("", self.layout.schema.clone())?.close(&mut self.sink).await
    }

    async fn write_to(&mut self, folder: &str, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        let file = match self.files.entry_ref(folder) {
            EntryRef::Occupied(entry) => entry.into_mut(),
            EntryRef::Vacant(entry) => entry.insert(self.sink.open(folder, batch.schema())?),
        };
        let bytes = file.encoder.write(batch)?;
        file.put(bytes).await?;
        if file.size() >= self.file_bytes
            && let Some(file) = self.files.remove(folder)
        {
            file.close(&mut self.sink).await?;
        }
        Ok(())
    }

    /// Ends the largest row groups until the rest fit in memory.
    async fn relieve(&mut self) -> Result<()> {
        while self.files.values().map(|file| file.encoder.memory()).sum::<usize>() > MEMORY_BYTES {
            if let Some(file) = self.files.values_mut().max_by_key(|file| file.encoder.memory()) {
                let bytes = file.encoder.flush()?;
                file.put(bytes).await?;
            }
        }
        Ok(())
    }
}
