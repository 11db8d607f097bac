//! The file formats of `COPY`, and their options.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::file_options::parquet_writer::parse_compression_string;
use datafusion::common::plan_err;
use datafusion::config;
use datafusion::datasource::file_format::csv::{CsvSerializer, CsvSink};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::json::{JsonSerializer, JsonSink};
use datafusion::datasource::file_format::parquet::ParquetSink;
use datafusion::datasource::file_format::write::BatchSerializer;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::sink::external;
use crate::lake::{self, Encoder, Format, ParquetOptions};

const COMPRESSION: &str = "format.compression";
const ROW_GROUP_ROWS: &str = "format.max_row_group_size";
const KEEP_PARTITION_COLUMNS: &str = "execution.keep_partition_by_columns";

/// The format that writes what DataFusion's plan `stock` would. That plan has the statement's and the session's options.
pub fn replacing(
    stock: &Arc<dyn ExecutionPlan>,
    options: &HashMap<String, String>,
    extension: &str,
) -> Result<Option<Box<dyn Format>>> {
    let Some(sink) = stock.downcast_ref::<DataSinkExec>().map(DataSinkExec::sink) else { return Ok(None) };
    let text = |serializer, compression| -> Box<dyn Format> {
        Box::new(Text { serializer, compression, extension: extension.into(), schema: None })
    };
    Ok(if let Some(sink) = sink.downcast_ref::<ParquetSink>() {
        Some(Box::new(parquet(&sink.parquet_options().global, options)?))
    } else if let Some(csv) = sink.downcast_ref::<CsvSink>().map(CsvSink::writer_options) {
        let serializer = CsvSerializer::new().with_builder(csv.writer_options.clone());
        Some(text(Arc::new(serializer.with_header(csv.writer_options.header())), csv.compression.into()))
    } else {
        let json = sink.downcast_ref::<JsonSink>().map(JsonSink::writer_options);
        json.map(|json| text(Arc::new(JsonSerializer::new()), json.compression.into()))
    })
}

fn parquet(settings: &config::ParquetOptions, given: &HashMap<String, String>) -> Result<ParquetOptions> {
    if let Some(key) =
        given.keys().find(|key| ![COMPRESSION, ROW_GROUP_ROWS, KEEP_PARTITION_COLUMNS].contains(&&***key))
    {
        let key = key.trim_start_matches("format.");
        return plan_err!("COPY to Parquet has no option {key}; it takes compression and max_row_group_size");
    }
    let mut options = ParquetOptions { row_group_rows: settings.max_row_group_size, ..Default::default() };
    if options.row_group_rows == 0 {
        return plan_err!("max_row_group_size must be at least 1");
    }
    let chosen =
        given.contains_key(COMPRESSION) || settings.compression != config::ParquetOptions::default().compression;
    if let Some(name) = settings.compression.as_ref().filter(|_| chosen) {
        options.compression = compression(name)?;
    }
    Ok(options)
}

/// A Parquet codec by its name, with or without a level.
pub(crate) fn compression(name: &str) -> Result<parquet::basic::Compression> {
    let name = name.to_lowercase();
    // DataFusion insists on a level.
    parse_compression_string(match name.as_str() {
        "none" => "uncompressed",
        "zstd" => "zstd(1)",
        "gzip" => "gzip(6)",
        "brotli" => "brotli(1)",
        // The codec named LZ4 has a framing that readers disagree on.
        "lz4" => "lz4_raw",
        name => name,
    })
}

/// CSV or JSON lines. Each batch is compressed by itself: all four codecs read such a series as one stream.
#[derive(Clone)]
struct Text {
    serializer: Arc<dyn BatchSerializer>,
    compression: FileCompressionType,
    extension: String,
    /// The file's columns, until its header is written.
    schema: Option<SchemaRef>,
}

impl Format for Text {
    fn extension(&self) -> &str {
        &self.extension
    }

    fn encoder(&self, schema: SchemaRef) -> lake::Result<Box<dyn Encoder>> {
        Ok(Box::new(Self { schema: Some(schema), ..self.clone() }))
    }
}

impl Encoder for Text {
    fn write(&mut self, batch: &RecordBatch) -> lake::Result<Vec<u8>> {
        let text = self.serializer.serialize(batch.clone(), self.schema.take().is_some());
        let parts = self.compression.convert_to_compress_stream(stream::iter([text]).boxed()).map_err(external)?;
        let parts = parts.try_collect::<Vec<_>>().now_or_never().expect("a stream in memory never waits");
        Ok(parts.map_err(external)?.concat())
    }

    fn finish(&mut self) -> lake::Result<Vec<u8>> {
        self.schema.clone().map_or(Ok(Vec::new()), |schema| self.write(&RecordBatch::new_empty(schema)))
    }
}
