//! A CSV file's rows as record batches.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, StringBuilder};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::projection::{ProjectionOpener, SplitProjection};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_plan::apply_expression_roots;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::StreamExt;
use object_store::ObjectStore;

use super::columns::Spelling;
use super::records::{Dialect, Records};

#[derive(Clone)]
pub(super) struct Source {
    schema: TableSchema,
    dialect: Dialect,
    projection: SplitProjection,
    batch_size: usize,
    metrics: ExecutionPlanMetricsSet,
}

impl Source {
    pub fn new(schema: TableSchema, dialect: Dialect) -> Self {
        let projection = SplitProjection::unprojected(&schema);
        Self { schema, dialect, projection, batch_size: 8192, metrics: ExecutionPlanMetricsSet::new() }
    }

    fn batch(&self, records: &mut Records, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        let file_schema = self.schema.file_schema();
        let mut columns: Vec<_> = file_schema.fields().iter().map(|_| None).collect();
        for &index in &self.projection.file_indices {
            columns[index] = Some((StringBuilder::new(), Spelling::of(file_schema.field(index))));
        }
        let (mut rows, mut plain) = (0, String::new());
        while rows < self.batch_size
            && let Some(values) = records.next(columns.len())?
        {
            for (column, value) in columns.iter_mut().zip(values) {
                match column {
                    None => {}
                    Some((text, _)) if value.is_empty() => text.append_null(),
                    Some((text, spelling)) => match spelling.and_then(|spelling| spelling.respell(value, &mut plain)) {
                        Some(()) => text.append_value(&plain),
                        None => text.append_value(value),
                    },
                }
            }
            rows += 1;
        }
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let texts = self.projection.file_indices.iter().filter_map(|&index| Some(columns[index].as_mut()?.0.finish()));
        let arrays = texts.zip(schema.fields()).map(|(text, field)| {
            cast_with_options(&text, field.data_type(), &strict)
                .map_err(|error| records.problem(format!("column {}, here or above: {error}", field.name())))
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_>>()?, &options)?;
        Ok((rows > 0).then_some(batch))
    }
}

impl FileSource for Source {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let opener = Arc::new(Opener { source: self.clone(), store });
        ProjectionOpener::try_new(self.projection.clone(), opener, self.schema.file_schema())
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self { batch_size, ..self.clone() })
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection.source)
    }

    fn try_pushdown_projection(&self, projection: &ProjectionExprs) -> Result<Option<Arc<dyn FileSource>>> {
        let merged = self.projection.source.try_merge(projection)?;
        Ok(Some(Arc::new(Self {
            projection: SplitProjection::new(self.schema.file_schema(), &merged),
            ..self.clone()
        })))
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "csv"
    }

    /// A line end may stand inside quotes, so a file can only be read from its start.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.projection.source.iter(), visit)
    }
}

struct Opener {
    source: Source,
    store: Arc<dyn ObjectStore>,
}

impl FileOpener for Opener {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        let (source, store) = (self.source.clone(), self.store.clone());
        let schema = Arc::new(source.schema.file_schema().project(&source.projection.file_indices)?);
        Ok(Box::pin(async move {
            let mut records = Records::open(&store, &file.object_meta, &source.dialect).await?;
            let batches = std::iter::from_fn(move || source.batch(&mut records, &schema).transpose());
            Ok(futures::stream::iter(batches).boxed())
        }))
    }
}
