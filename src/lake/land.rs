//! Writes a stream of batches to a target, as one file or one file for each partition.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use futures::{Stream, TryStreamExt, stream};
use hashbrown::hash_map::{Entry, HashMap};

use super::partition::{self, Overflow};
use super::target::{Output, Pending};
use super::{Error, ParquetOptions, ParquetWriter, Result, Target};

/// Rows of further partitions wait on disk for another pass.
const MAX_OPEN_FILES: usize = 24;
/// For the open row groups of all partitions together.
const MEMORY_BYTES: usize = 64 << 20;
const SMALL_ROW_GROUP_BYTES: usize = 4 << 20;

pub trait Format: Send + Sync {
    /// The end of a file's name, without the dot.
    fn extension(&self) -> &str;

    fn encoder(&self, schema: SchemaRef) -> Result<Box<dyn Encoder>>;
}

/// Turns batches into one file. Each call returns the file's next bytes, if any are ready.
pub trait Encoder: Send {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>>;

    fn finish(&mut self) -> Result<Vec<u8>>;

    /// How many bytes `flush` would release.
    fn memory(&self) -> usize {
        0
    }

    fn flush(&mut self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}

impl Format for ParquetOptions {
    fn extension(&self) -> &str {
        "parquet"
    }

    fn encoder(&self, schema: SchemaRef) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(ParquetWriter::new(Vec::new(), schema, self)?))
    }
}

impl Encoder for ParquetWriter<Vec<u8>> {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        // A row group is written out at once. A buffer that doubled its way there would take four times its size.
        let held = ParquetWriter::memory(self);
        if held > SMALL_ROW_GROUP_BYTES && self.output().is_empty() && self.output().capacity() < held + held / 4 {
            *self.output() = Vec::with_capacity(2 * held);
        }
        ParquetWriter::write(self, batch)?;
        Ok(if self.output().is_empty() { Vec::new() } else { std::mem::take(self.output()) })
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        ParquetWriter::finish(self)?;
        Ok(std::mem::take(self.output()))
    }

    fn memory(&self) -> usize {
        ParquetWriter::memory(self)
    }

    fn flush(&mut self) -> Result<Vec<u8>> {
        ParquetWriter::flush(self)?;
        Ok(std::mem::take(self.output()))
    }
}

/// Which columns of a result go into paths, and which into files.
#[derive(Clone, Debug)]
pub struct Layout {
    schema: SchemaRef,
    partition_by: Vec<usize>,
    stored: Vec<usize>,
}

impl Layout {
    /// Readers refuse or confuse columns of one name, so a second `name` becomes `name_1`.
    pub fn new(schema: &Schema, partition_by: Vec<usize>, keep_partition_columns: bool) -> Result<Self> {
        let given: HashSet<_> = schema.fields().iter().map(|field| field.name().to_lowercase()).collect();
        let mut used = HashSet::new();
        let fields = schema.fields().iter().map(|field| {
            let (mut name, mut number) = (field.name().clone(), 0);
            while (number > 0 && given.contains(&name.to_lowercase())) || !used.insert(name.to_lowercase()) {
                number += 1;
                name = format!("{}_{number}", field.name());
            }
            field.as_ref().clone().with_name(name)
        });
        let schema = Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone()));
        let stored: Vec<_> = (0..schema.fields().len())
            .filter(|column| keep_partition_columns || !partition_by.contains(column))
            .collect();
        if stored.is_empty() && !partition_by.is_empty() {
            return Err(Error::OnlyPartitionColumns);
        }
        Ok(Self { schema, partition_by, stored })
    }
}

/// Writes all of `batches` and returns the number of rows. Each file has its rows in the order they came.
///
/// On success the result is durable. After an error, or if the future is dropped, the target is as it was before.
/// A result without rows is one file with every column. A partitioned layout needs a folder target.
pub async fn land(
    batches: impl Stream<Item = Result<RecordBatch>> + Send + Unpin,
    target: &Target,
    layout: &Layout,
    format: &dyn Format,
) -> Result<u64> {
    assert!(target.is_folder || layout.partition_by.is_empty(), "partitions need a folder");
    let name = format!("part-{}.{}", uuid::Uuid::new_v4().simple(), format.extension());
    let mut landing = Landing { pending: Pending::begin(target).await?, layout, format, name, rows: 0 };
    let result = landing.run(batches).await;
    if result.is_err() {
        landing.pending.discard().await;
    }
    result
}

struct Landing<'a> {
    pending: Pending,
    layout: &'a Layout,
    format: &'a dyn Format,
    /// The name of the file in each folder; unique, so that removing it can't hit another writer's.
    name: String,
    rows: u64,
}

struct OpenFile {
    encoder: Box<dyn Encoder>,
    output: Output,
}

impl OpenFile {
    async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.output.write(self.encoder.write(batch)?).await
    }

    async fn close(mut self) -> Result<()> {
        self.output.write(self.encoder.finish()?).await?;
        self.output.close().await
    }
}

impl Landing<'_> {
    async fn run(&mut self, batches: impl Stream<Item = Result<RecordBatch>> + Send + Unpin) -> Result<u64> {
        let mut waiting = self.pass(batches).await?;
        while let Some(file) = waiting.pop() {
            waiting.extend(self.pass(stream::iter(Overflow::read(file)?).err_into()).await?);
        }
        if self.rows == 0 {
            self.open("", self.layout.schema.clone())?.close().await?;
        }
        self.pending.commit().await?;
        Ok(self.rows)
    }

    fn open(&mut self, folder: &str, schema: SchemaRef) -> Result<OpenFile> {
        let encoder = self.format.encoder(schema)?;
        Ok(OpenFile { encoder, output: self.pending.create(&format!("{folder}{}", self.name))? })
    }

    /// Writes the first partitions that it meets, and returns temporary files with the rows of the others.
    async fn pass(
        &mut self,
        mut batches: impl Stream<Item = Result<RecordBatch>> + Send + Unpin,
    ) -> Result<Vec<std::fs::File>> {
        let layout = self.layout;
        let mut files = HashMap::<String, OpenFile>::new();
        let mut overflow = Overflow::default();
        while let Some(batch) = batches.try_next().await? {
            if batch.num_rows() == 0 {
                continue;
            }
            let batch = RecordBatch::try_new_with_options(
                layout.schema.clone(),
                batch.columns().to_vec(),
                &RecordBatchOptions::new().with_match_field_names(false),
            )?;
            if layout.partition_by.is_empty() {
                self.write(&mut files, String::new(), &batch).await?;
            } else {
                let stored = batch.project(&layout.stored)?;
                let mut later = Vec::new();
                for (folder, rows) in partition::folders(&batch, &layout.partition_by)? {
                    if files.len() < MAX_OPEN_FILES || files.contains_key(&folder) {
                        self.write(&mut files, folder, &partition::select(&stored, rows)?).await?;
                    } else {
                        later.push((folder, rows));
                    }
                }
                overflow.write(&batch, later)?;
                relieve(&mut files).await?;
            }
            // Neither the input nor the output need ever wait, and a cancel takes effect only at a wait.
            tokio::task::yield_now().await;
        }
        for file in files.into_values() {
            file.close().await?;
        }
        overflow.finish()
    }

    async fn write(
        &mut self,
        files: &mut HashMap<String, OpenFile>,
        folder: String,
        batch: &RecordBatch,
    ) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        let file = match files.entry(folder) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let file = self.open(entry.key(), batch.schema())?;
                entry.insert(file)
            }
        };
        file.write(batch).await
    }
}

/// Ends the largest row groups until the rest fit in memory.
async fn relieve(files: &mut HashMap<String, OpenFile>) -> Result<()> {
    while files.values().map(|file| file.encoder.memory()).sum::<usize>() > MEMORY_BYTES {
        if let Some(file) = files.values_mut().max_by_key(|file| file.encoder.memory()) {
            file.output.write(file.encoder.flush()?).await?;
        }
    }
    Ok(())
}
