//! `lake.<job>`: a job's target as a table in SQL.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::error::{DataFusionError, Result};

use super::{Error, Jobs};

pub(super) const SCHEMA: &str = "lake";

#[derive(Debug)]
pub(super) struct LakeSchema(pub Jobs);

impl LakeSchema {
    async fn provider(&self, name: &str) -> Result<Arc<dyn TableProvider>, Error> {
        let (location, table) = self.0.target(name).await?;
        if table.schema().is_none() {
            return Err(Error::Failed(format!("{location} holds no table yet; `spile run {name}` loads it")));
        }
        Ok(table.provider().await?)
    }
}

#[async_trait]
impl SchemaProvider for LakeSchema {
    /// None are listed: DataFusion would open each, and fail on the first that is not loaded or needs a parameter.
    fn table_names(&self) -> Vec<String> {
        Vec::new()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        self.provider(name).await.map(Some).map_err(|error| DataFusionError::External(error.into()))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.0.names(&[name.into()]).is_ok()
    }
}
