//! Writes a stream of batches to a target, as one file or one file for each partition.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::{Stream, TryStreamExt};
use parquet::file::metadata::ParquetMetaData;

use super::spread::{OpenFile, Sink, Spread};
use super::target::Pending;
use super::{Error, ParquetOptions, ParquetWriter, Result, Target};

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

    /// The footer of a finished Parquet file.
    fn footer(&mut self) -> Option<ParquetMetaData> {
        None
    }
}

impl Format for ParquetOptions {
    fn extension(&self) -> &str {
        "parquet"
    }

    fn encoder(&self, schema: SchemaRef) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(Parquet { writer: ParquetWriter::new(Vec::new(), schema, self)?, footer: None }))
    }
}

struct Parquet {
    writer: ParquetWriter<Vec<u8>>,
    footer: Option<ParquetMetaData>,
}

impl Encoder for Parquet {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        // A row group is written out at once. A buffer that doubled its way there would take four times its size.
        let held = self.writer.memory();
        if held > SMALL_ROW_GROUP_BYTES
            && self.writer.output().is_empty()
            && self.writer.output().capacity() < held + held / 4
        {
            *self.writer.output() = Vec::with_capacity(2 * held);
        }
        self.writer.write(batch)?;
        Ok(if self.writer.output().is_empty() { Vec::new() } else { std::mem::take(self.writer.output()) })
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        self.footer = Some(self.writer.finish()?);
        Ok(std::mem::take(self.writer.output()))
    }

    fn memory(&self) -> usize {
        self.writer.memory()
    }

    fn flush(&mut self) -> Result<Vec<u8>> {
        self.writer.flush()?;
        Ok(std::mem::take(self.writer.output()))
    }

    fn footer(&mut self) -> Option<ParquetMetaData> {
        self.footer.take()
    }
}

/// Which columns of a result go into paths, and which into files.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) schema: SchemaRef,
    pub(super) partition_by: Vec<usize>,
    pub(super) stored: Vec<usize>,
}

impl Layout {
    pub fn new(schema: &Schema, partition_by: Vec<usize>, keep_partition_columns: bool) -> Result<Self> {
        let schema = Arc::new(with_distinct_names(schema));
        let stored: Vec<_> = (0..schema.fields().len())
            .filter(|column| keep_partition_columns || !partition_by.contains(column))
            .collect();
        if stored.is_empty() && !partition_by.is_empty() {
            return Err(Error::OnlyPartitionColumns);
        }
        Ok(Self { schema, partition_by, stored })
    }
}

/// Readers refuse or confuse columns of one name, so a second `name` becomes `name_1`.
pub fn with_distinct_names(schema: &Schema) -> Schema {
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
    Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone())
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
    let landing = Landing { pending: Pending::begin(target).await?, format, name };
    let mut spread = Spread::new(landing, layout.clone(), u64::MAX);
    let result = run(&mut spread, batches).await;
    if result.is_err() {
        spread.sink.pending.discard().await;
    }
    result
}

async fn run(
    spread: &mut Spread<Landing<'_>>,
    mut batches: impl Stream<Item = Result<RecordBatch>> + Send + Unpin,
) -> Result<u64> {
    while let Some(batch) = batches.try_next().await? {
        spread.write(&batch).await?;
    }
    spread.finish().await?;
    if spread.rows() == 0 {
        spread.write_empty().await?;
    }
    spread.sink.pending.commit().await?;
    Ok(spread.rows())
}

struct Landing<'a> {
    pending: Pending,
    format: &'a dyn Format,
    /// The name of the file in each folder; unique, so that removing it can't hit another writer's.
    name: String,
}

impl Sink for Landing<'_> {
    fn open(&mut self, folder: &str, schema: SchemaRef) -> Result<OpenFile> {
        let (name, encoder) = (format!("{folder}{}", self.name), self.format.encoder(schema)?);
        Ok(OpenFile::new(self.pending.create(&name)?, name, encoder))
    }
}
