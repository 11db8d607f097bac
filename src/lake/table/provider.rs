//! A table's committed files, as DataFusion reads them.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use object_store::ObjectStore;

use super::folder::key;
use super::{Table, read, refuse};
use crate::lake::{Layout, Result};

#[derive(Debug)]
struct Provider {
    store: Arc<dyn ObjectStore>,
    /// Under which sessions get to know the store.
    url: String,
    layout: Layout,
    files: Vec<PartitionedFile>,
}

impl Table {
    /// Error before the first load.
    pub async fn provider(&self) -> Result<Arc<dyn TableProvider>> {
        let head = self.head();
        let Some(content) = &head.content else { refuse!("{} has not been loaded yet; run its job", self.folder.name) };
        let (layout, mut files) = (content.layout()?, Vec::new());
        for file in content.files.iter().filter(|file| file.rows > 0) {
            // A run may have been killed while it published.
            let is_staged = file.staged.is_some() && self.folder.exists(file.location()).await?;
            let mut found = PartitionedFile::new("", file.size);
            found.object_meta.location = key(if is_staged { file.location() } else { &file.path })?;
            for (text, column) in file.partition.iter().zip(&layout.partition_by) {
                found.partition_values.push(read::partition_value(text, layout.schema.field(*column))?);
            }
            files.push(found);
        }
        let url = format!("spile-table://{}", uuid::Uuid::new_v4().simple());
        Ok(Arc::new(Provider { store: self.folder.store.clone(), url, layout, files }))
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.layout.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let Layout { schema, partition_by, stored } = &self.layout;
        let url = ObjectStoreUrl::parse(&self.url)?;
        session.runtime_env().register_object_store(url.as_ref(), self.store.clone());
        let columns = TableSchema::builder(schema.project(stored)?.into());
        let columns = columns.with_table_partition_cols(schema.project(partition_by)?.fields).build();
        // A scan has the partition columns last.
        let place = |column: &usize| stored.iter().chain(partition_by).position(|other| other == column);
        let all = (0..schema.fields().len()).collect();
        let projection = projection.unwrap_or(&all).iter().filter_map(place).collect();
        let format = ParquetFormat::new().with_options(session.default_table_options().parquet);
        let scan = FileScanConfigBuilder::new(url, format.file_source(columns))
            .with_file_group(FileGroup::new(self.files.clone()))
            .with_projection_indices(Some(projection))?
            .with_limit(limit);
        format.create_physical_plan(session, scan.build()).await
    }
}
