//! The end of a `COPY` plan.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::plan_err;
use datafusion::datasource::physical_plan::FileSinkConfig;
use datafusion::datasource::sink::DataSink;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::TryStreamExt;

use crate::lake::{self, Format, Layout, Target};
use crate::sql::cancel::detached;
use crate::sql::stores::place;

pub struct CopySink {
    url: String,
    schema: SchemaRef,
    target: Target,
    layout: Layout,
    format: Box<dyn Format>,
}

impl CopySink {
    /// Checks the target now, since executing a plan starts its scans before its sink.
    pub async fn new(config: FileSinkConfig, format: Box<dyn Format>, state: &dyn Session) -> Result<Self> {
        let (url, schema) = (config.original_url, config.output_schema);
        let [location] = &config.table_paths[..] else { return plan_err!("COPY takes one target") };
        if location.get_glob().is_some() {
            return plan_err!("'{url}' is a pattern; name a target without *, ? or [");
        }
        let place = place(location, state.runtime_env())?;
        let mut partition_by = Vec::new();
        for (name, _) in &config.table_partition_cols {
            let column = schema.index_of(name)?;
            if partition_by.contains(&column) {
                return plan_err!("PARTITIONED BY names {name} twice");
            }
            partition_by.push(column);
        }
        let is_folder = !partition_by.is_empty() || !config.file_output_mode.single_file_output(location);
        let layout = Layout::new(&schema, partition_by, config.keep_partition_by_columns)?;
        let target = Target { place, is_folder };
        target.check().await?;
        Ok(Self { url, schema, target, layout, format })
    }
}

#[async_trait]
impl DataSink for CopySink {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(&self, batches: SendableRecordBatchStream, context: &Arc<TaskContext>) -> Result<u64> {
        let rows = lake::land(detached(batches).map_err(external), &self.target, &self.layout, &*self.format).await?;
        // In a user's own context, a table over the target would go on seeing the files that were there before.
        if let Some(listings) = context.runtime_env().cache_manager.get_list_files_cache() {
            listings.clear();
        }
        Ok(rows)
    }
}

impl DisplayAs for CopySink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl fmt::Debug for CopySink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.target.is_folder { "folder" } else { "file" };
        write!(f, "SpileCopy({kind}={}, format={})", self.url, self.format.extension())
    }
}

pub fn external(error: DataFusionError) -> lake::Error {
    lake::Error::External(Box::new(error))
}

impl From<lake::Error> for DataFusionError {
    /// The query's own errors come back as they were.
    fn from(error: lake::Error) -> Self {
        match error {
            lake::Error::External(error) => error.downcast().map_or_else(Self::External, |error| *error),
            error => Self::External(Box::new(error)),
        }
    }
}
