//! `COPY … TO`, through [`crate::lake`]. Reading files and `INSERT INTO` stay with DataFusion's own formats.

mod formats;
mod sink;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::{Column, GetExt, Statistics, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::{FileFormat, FileFormatFactory, FileMeta};
use datafusion::datasource::physical_plan::{FileScanConfig, FileSinkConfig, FileSource};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::physical_expr::{LexOrdering, LexRequirement};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::parser::Statement;
use object_store::{ObjectMeta, ObjectStore};

use crate::config::expand_home;
pub(crate) use formats::compression;
use sink::CopySink;

/// Takes over `COPY` for the Parquet, CSV and JSON formats that `state` has at this moment.
pub fn register(state: &mut SessionState) -> Result<()> {
    for extension in ["parquet", "csv", "json"] {
        if let Some(inner) = state.get_file_format_factory(extension) {
            state.register_file_format(Arc::new(CopyFactory(inner)), true)?;
        }
    }
    Ok(())
}

/// Readies a `COPY` for planning: `~/` is the home folder, `PARTITIONED BY` reads names as the rest of SQL does, and
/// the format is Parquet unless `STORED AS` or an extension names one.
pub fn prepare(statement: &mut Statement, state: &SessionState) -> Result<()> {
    let copy = match statement {
        Statement::CopyTo(copy) => copy,
        Statement::Explain(explain) => return prepare(&mut explain.statement, state),
        _ => return Ok(()),
    };
    copy.target = expand_home(&copy.target).to_string_lossy().into();
    for name in &mut copy.partitioned_by {
        *name = Column::from_qualified_name(name.as_str()).name;
    }
    let extension = Path::new(&copy.target).extension().filter(|_| !copy.target.ends_with('/'));
    let extension = extension.map(|extension| extension.to_string_lossy().into_owned());
    let format = copy.stored_as.get_or_insert_with(|| extension.unwrap_or_else(|| "parquet".into()));
    if state.get_file_format_factory(format).is_none() {
        return plan_err!(
            "COPY has no format {format}; end the name in .parquet, .csv or .json, or add STORED AS PARQUET, CSV or \
             JSON. To compress text, write STORED AS CSV OPTIONS (compression gzip)"
        );
    }
    Ok(())
}

#[derive(Debug)]
struct CopyFactory(Arc<dyn FileFormatFactory>);

impl GetExt for CopyFactory {
    fn get_ext(&self) -> String {
        self.0.get_ext()
    }
}

impl FileFormatFactory for CopyFactory {
    fn create(&self, state: &dyn Session, options: &HashMap<String, String>) -> Result<Arc<dyn FileFormat>> {
        Ok(Arc::new(CopyFormat { inner: self.0.create(state, options)?, options: options.clone() }))
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        Arc::new(CopyFormat { inner: self.0.default(), options: HashMap::new() })
    }
}

#[derive(Debug)]
struct CopyFormat {
    inner: Arc<dyn FileFormat>,
    options: HashMap<String, String>,
}

#[async_trait]
impl FileFormat for CopyFormat {
    async fn create_writer_physical_plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        state: &dyn Session,
        config: FileSinkConfig,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let stock = self.inner.create_writer_physical_plan(input.clone(), state, config.clone(), order.clone()).await?;
        // Only `COPY` has a URL as the user typed it.
        if config.original_url.is_empty() {
            return Ok(stock);
        }
        let Some(format) = formats::replacing(&stock, &self.options, &config.file_extension)? else { return Ok(stock) };
        let sink = CopySink::new(config, format, state).await?;
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(sink), order)))
    }

    fn get_ext(&self) -> String {
        self.inner.get_ext()
    }

    fn get_ext_with_compression(&self, compression: &FileCompressionType) -> Result<String> {
        self.inner.get_ext_with_compression(compression)
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        self.inner.compression_type()
    }

    async fn infer_schema(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        objects: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        self.inner.infer_schema(state, store, objects).await
    }

    async fn infer_stats(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        object: &ObjectMeta,
    ) -> Result<Statistics> {
        self.inner.infer_stats(state, store, schema, object).await
    }

    async fn infer_ordering(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        object: &ObjectMeta,
    ) -> Result<Option<LexOrdering>> {
        self.inner.infer_ordering(state, store, schema, object).await
    }

    async fn infer_stats_and_ordering(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        schema: SchemaRef,
        object: &ObjectMeta,
    ) -> Result<FileMeta> {
        self.inner.infer_stats_and_ordering(state, store, schema, object).await
    }

    async fn create_physical_plan(&self, state: &dyn Session, scan: FileScanConfig) -> Result<Arc<dyn ExecutionPlan>> {
        self.inner.create_physical_plan(state, scan).await
    }

    fn file_source(&self, schema: TableSchema) -> Arc<dyn FileSource> {
        self.inner.file_source(schema)
    }
}
