//! Results as text. Rows are written as they arrive, and only a whole result gets its ending.

use clap::ValueEnum;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::{csv, json};

use super::failure::Failure;
use super::progress::Progress;
use super::table::Table;

/// CSV has no ending to leave out. This opens a quote and never closes it, which strict parsers refuse.
const CSV_CUT_OFF: &[u8] = b"\"spile: the query failed, and the rows above are not its whole result\n";

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    /// Aligned columns, for reading
    #[default]
    Table,
    /// Comma-separated, with a header line
    Csv,
    /// One array of row objects
    Json,
}

enum Encoder {
    Table(Table),
    Csv { started: bool },
    Json(Box<json::ArrayWriter<Vec<u8>>>),
}

pub struct Output<'a> {
    schema: SchemaRef,
    encoder: Encoder,
    progress: &'a Progress,
    whole: bool,
}

impl<'a> Output<'a> {
    pub fn new(format: Format, schema: SchemaRef, progress: &'a Progress) -> Self {
        let encoder = match format {
            Format::Table => Encoder::Table(Table::new(&schema)),
            Format::Csv => Encoder::Csv { started: false },
            Format::Json => {
                Encoder::Json(Box::new(json::WriterBuilder::new().with_explicit_nulls(true).build(Vec::new())))
            }
        };
        Self { schema, encoder, progress, whole: false }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let text = self.encode(&RecordBatch::try_new(self.schema.clone(), batch.columns().to_vec())?)?;
        Ok(self.progress.print(&text)?)
    }

    pub fn finish(mut self) -> Result<(), Failure> {
        self.whole = true;
        let text = match &mut self.encoder {
            Encoder::Table(table) => table.finish().into_bytes(),
            Encoder::Csv { .. } => self.encode(&RecordBatch::new_empty(self.schema.clone()))?,
            Encoder::Json(writer) => {
                writer.finish()?;
                [writer.get_ref(), &b"\n"[..]].concat()
            }
        };
        Ok(self.progress.print(&text)?)
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, Failure> {
        Ok(match &mut self.encoder {
            Encoder::Table(table) => table.push(batch)?.into_bytes(),
            Encoder::Csv { started } => {
                let mut writer = csv::WriterBuilder::new().with_header(!*started).build(Vec::new());
                writer.write(batch)?;
                *started = true;
                writer.into_inner()
            }
            Encoder::Json(writer) => {
                writer.write(batch)?;
                std::mem::take(writer.get_mut())
            }
        })
    }
}

impl Drop for Output<'_> {
    fn drop(&mut self) {
        if !self.whole && matches!(self.encoder, Encoder::Csv { started: true }) {
            self.progress.print(CSV_CUT_OFF).ok();
        }
    }
}
