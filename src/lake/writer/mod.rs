//! The Parquet writer.
//!
//! Wide business tables are mostly constant columns, codes and rarely filled fields. Flat columns of the common types
//! are therefore encoded here, a batch at a time, and only the others by the `parquet` crate's column writers.

mod chunk;
mod codec;
mod column;
mod dictionary;
mod huffman;
mod hybrid;
mod input;
mod spark;
mod value;

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use codec::Codec;
use column::Habits;
use input::FlatColumn;
pub(super) use input::repeats;
pub(super) use value::{Bytes, Value};

/// How a footer names this writer, before its version.
pub(super) const CREATOR: &str = "spile version ";
/// The most rows encoded between two looks at the size of the row group.
const STEP_ROWS: usize = 8192;

#[derive(Clone, Debug)]
pub struct ParquetOptions {
    pub compression: Compression,
    /// A row group ends when its encoded pages and dictionaries take this much memory. While the dictionaries are over
    /// half of it, as with hundreds of filled columns, it goes on to three times as much: each group repeats them.
    pub row_group_bytes: usize,
    pub row_group_rows: usize,
}

impl Default for ParquetOptions {
    fn default() -> Self {
        Self {
            compression: Compression::ZSTD(ZstdLevel::default()),
            row_group_bytes: 16 << 20,
            row_group_rows: 1 << 20,
        }
    }
}

/// Writes one Parquet file. It holds one encoded row group, however many rows pass through.
pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    schema: SchemaRef,
    options: ParquetOptions,
    codec: Codec,
    /// For each field, whether it is encoded here.
    flat: Vec<bool>,
    /// For each field.
    habits: Vec<Habits>,
    stock: ArrowRowGroupWriterFactory,
    /// The open row group; empty while it has no rows.
    fields: Vec<FieldWriter>,
    rows: usize,
}

enum FieldWriter {
    Flat(Box<FlatColumn>),
    /// One writer for each leaf of the field.
    Stock(Vec<ArrowColumnWriter>),
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(out: W, schema: SchemaRef, options: &ParquetOptions) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(options.compression)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_created_by(format!("{CREATOR}{}", env!("CARGO_PKG_VERSION")))
            .set_key_value_metadata(spark::footer(&schema).map(|footer| vec![footer]))
            .build();
        let codec = Codec::new(options.compression)?;
        let flat: Vec<_> = schema.fields().iter().map(|f| codec.is_own() && input::is_flat(f.data_type())).collect();
        // Stock writers are costly to make, so their factory sees only the fields that need one.
        let others = schema.fields().iter().zip(&flat).filter(|(_, flat)| !**flat).map(|(field, _)| field.clone());
        let others = Arc::new(Schema::new(others.collect::<Vec<_>>()));
        let (_, stock) =
            ArrowWriter::try_new(std::io::sink(), others, Some(properties.clone()))?.into_serialized_writer()?;
        let (file, _) = ArrowWriter::try_new(out, schema.clone(), Some(properties))?.into_serialized_writer()?;
        let habits = vec![Habits::default(); flat.len()];
        Ok(Self { file, schema, options: options.clone(), codec, flat, habits, stock, fields: Vec::new(), rows: 0 })
    }

    /// Adds rows. Columns are matched by position; their names may differ from the file's.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.check(batch)?;
        let limit = self.options.row_group_rows.max(1);
        let mut start = 0;
        while start < batch.num_rows() {
            let rows = (batch.num_rows() - start).min(STEP_ROWS).min(limit - self.rows);
            if rows == batch.num_rows() {
                self.encode(batch)?;
            } else {
                self.encode(&batch.slice(start, rows))?;
            }
            start += rows;
            if self.rows == limit || self.is_full() {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Bytes held for the open row group.
    pub fn memory(&self) -> usize {
        let of = |field: &FieldWriter| match field {
            FieldWriter::Flat(column) => column.memory(),
            FieldWriter::Stock(leaves) => leaves.iter().map(ArrowColumnWriter::memory_size).sum(),
        };
        self.fields.iter().map(of).sum()
    }

    fn is_full(&self) -> bool {
        let of =
            |field: &FieldWriter| if let FieldWriter::Flat(column) = field { column.dictionary_memory() } else { 0 };
        let (dictionaries, usual) = (self.fields.iter().map(of).sum::<usize>(), self.options.row_group_bytes);
        self.memory() >= (2 * dictionaries).clamp(usual, usual.saturating_mul(3))
    }

    /// Ends the open row group, if it has rows.
    pub fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for (field, habits) in self.fields.drain(..).zip(&mut self.habits) {
            match field {
                FieldWriter::Flat(column) => *habits = column.append_to(&mut group, &mut self.codec)?,
                FieldWriter::Stock(leaves) => {
                    leaves.into_iter().try_for_each(|leaf| leaf.close()?.append_to_row_group(&mut group))?;
                }
            }
        }
        group.close().map(drop)
    }

    /// Writes the last row group and the footer.
    pub fn finish(&mut self) -> Result<ParquetMetaData> {
        self.flush()?;
        self.file.finish()
    }

    /// The destination. Bytes may be taken out of it at any time, but not added.
    pub fn output(&mut self) -> &mut W {
        self.file.inner_mut()
    }

    fn check(&self, batch: &RecordBatch) -> Result<()> {
        let fields = self.schema.fields();
        if batch.num_columns() != fields.len() {
            let message = format!("a batch has {} columns, and the file {}", batch.num_columns(), fields.len());
            return Err(ParquetError::General(message));
        }
        for (field, array) in fields.iter().zip(batch.columns()) {
            if !array.data_type().equals_datatype(field.data_type()) {
                let message = format!("column {} is {}, not {}", field.name(), field.data_type(), array.data_type());
                return Err(ParquetError::General(message));
            }
            if !field.is_nullable() && array.null_count() > 0 {
                return Err(ParquetError::General(format!("column {} is NOT NULL, but has a null", field.name())));
            }
        }
        Ok(())
    }

    fn start_row_group(&mut self) -> Result<()> {
        let mut stock = self.stock.create_column_writers(self.file.flushed_row_groups().len())?.into_iter();
        let schema = self.file.schema_descr();
        for (leaf, descriptor) in schema.columns().iter().enumerate() {
            let field = schema.get_column_root_idx(leaf);
            if self.flat[field] {
                self.fields.push(FieldWriter::Flat(Box::new(FlatColumn::new(descriptor.clone(), self.habits[field]))));
            } else if let Some(FieldWriter::Stock(leaves)) = self.fields.get_mut(field) {
                leaves.extend(stock.next());
            } else {
                self.fields.push(FieldWriter::Stock(stock.next().into_iter().collect()));
            }
        }
        Ok(())
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.rows == 0 {
            self.start_row_group()?;
        }
        self.rows += batch.num_rows();
        for ((writer, field), array) in self.fields.iter_mut().zip(self.schema.fields()).zip(batch.columns()) {
            match writer {
                FieldWriter::Flat(column) => column.write(array, &mut self.codec)?,
                FieldWriter::Stock(writers) => {
                    let leaves = compute_leaves(field, array)?;
                    writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
                }
            }
        }
        Ok(())
    }
}
