//! Users' CSV files as tables. DataFusion's own reader turns `0000001000` into 1000 and amounts into floats, and
//! gives the planner no size, so that a list of fifty keys could not steer a read from SAP.

mod columns;
mod records;
mod scan;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{GetExt, Result, Statistics, internal_datafusion_err, plan_err};
use datafusion::datasource::file_format::csv::{CsvFormat, CsvFormatFactory};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::{FileFormat, FileFormatFactory};
use datafusion::datasource::physical_plan::{FileScanConfig, FileSinkConfig, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::SessionState;
use datafusion::physical_expr::LexRequirement;
use datafusion::physical_plan::ExecutionPlan;
use object_store::{ObjectMeta, ObjectStore};

use columns::Column;
use records::{Dialect, Records};

/// Rows read to estimate a file's size.
const SAMPLE_ROWS: usize = 1000;

/// Takes over the reading of CSV files. Writing stays with the format that was registered before.
pub fn register(state: &mut SessionState) -> Result<()> {
    let writer = state.get_file_format_factory("csv").unwrap_or_else(|| Arc::new(CsvFormatFactory::new()));
    state.register_file_format(Arc::new(Factory { writer }), true)
}

#[derive(Debug)]
struct Factory {
    writer: Arc<dyn FileFormatFactory>,
}

impl GetExt for Factory {
    fn get_ext(&self) -> String {
        self.writer.get_ext()
    }
}

impl FileFormatFactory for Factory {
    fn create(&self, state: &dyn Session, given: &HashMap<String, String>) -> Result<Arc<dyn FileFormat>> {
        let stock = CsvFormatFactory::new().create(state, given)?;
        let stock = stock.downcast_ref::<CsvFormat>().ok_or_else(|| internal_datafusion_err!("not a CSV format"))?;
        let options = stock.options().clone();
        let delimiter = Some(options.delimiter).filter(|&byte| byte != b',' || given.contains_key("format.delimiter"));
        Ok(Arc::new(Format { dialect: Dialect { options, delimiter }, writer: self.writer.create(state, given)? }))
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        Arc::new(Format { dialect: Dialect::default(), writer: self.writer.default() })
    }
}

#[derive(Debug)]
struct Format {
    dialect: Dialect,
    writer: Arc<dyn FileFormat>,
}

#[async_trait]
impl FileFormat for Format {
    fn get_ext(&self) -> String {
        self.writer.get_ext()
    }

    fn get_ext_with_compression(&self, compression: &FileCompressionType) -> Result<String> {
        self.writer.get_ext_with_compression(compression)
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        self.writer.compression_type()
    }

    /// Reads every row: the one key with a leading zero may be the last.
    async fn infer_schema(
        &self,
        _: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        files: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        // DataFusion has left out files without a byte.
        if files.is_empty() {
            return plan_err!("the CSV file is empty or missing; it needs a line that names the columns");
        }
        let (mut names, mut columns) = (Vec::new(), Vec::new());
        let mut comma_separated = true;
        for file in files {
            let mut records = Records::open(store, file, &self.dialect).await?;
            let own_names = records.names()?;
            if names.is_empty() {
                columns.resize_with(own_names.len(), Column::default);
                names = own_names;
            } else if names != own_names {
                return plan_err!("{} has other columns than {}", file.location, files[0].location);
            }
            comma_separated &= records.delimiter() == b',';
            while let Some(values) = records.next(names.len())? {
                columns.iter_mut().zip(values).for_each(|(column, value)| column.see(value));
                tokio::task::consume_budget().await;
            }
        }
        let fields = columns.iter().zip(names).map(|(column, name)| column.field(name, comma_separated));
        Ok(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
    }

    async fn infer_stats(
        &self,
        _: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        file: &ObjectMeta,
    ) -> Result<Statistics> {
        let mut records = Records::open(store, file, &self.dialect).await?;
        let mut rows = 0;
        while rows < SAMPLE_ROWS && records.next(schema.fields().len())?.is_some() {
            rows += 1;
        }
        let bytes = file.size.max(records.bytes_read()) as usize;
        if rows == SAMPLE_ROWS {
            rows = bytes.saturating_mul(rows) / records.bytes_read().max(1) as usize;
        }
        let unknown = Statistics::new_unknown(&schema);
        Ok(unknown.with_num_rows(Precision::Inexact(rows)).with_total_byte_size(Precision::Inexact(bytes)))
    }

    async fn create_physical_plan(&self, _: &dyn Session, scan: FileScanConfig) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(DataSourceExec::from_data_source(scan))
    }

    async fn create_writer_physical_plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        state: &dyn Session,
        sink: FileSinkConfig,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.writer.create_writer_physical_plan(input, state, sink, order).await
    }

    fn file_source(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        Arc::new(scan::Source::new(schema, self.dialect.clone()))
    }
}
