//! Cloud storage in a session.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{DynamicFileCatalog, TableProvider, UrlTableFactory};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::Result;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use object_store::ObjectStoreExt;

use crate::lake::cloud::Stores;

/// A runtime that reaches a cloud when a query names it.
pub(super) fn runtime() -> RuntimeEnvBuilder {
    RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(Stores::default()))
}

/// Lets `context` query files by their path or URL.
pub(super) fn with_files(context: SessionContext) -> SessionContext {
    let catalogs = context.state_ref().read().catalog_list().clone();
    context.register_catalog_list(Arc::new(DynamicFileCatalog::new(catalogs, Arc::new(Probe(context.runtime_env())))));
    context.enable_url_table()
}

/// DataFusion takes any failure of a store for a file that is not there. This asks first, and passes the failure on.
#[derive(Debug)]
struct Probe(Arc<RuntimeEnv>);

#[async_trait]
impl UrlTableFactory for Probe {
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let url = name.contains("://").then(|| ListingTableUrl::parse(name).ok()).flatten();
        let Some(url) = url.filter(|url| url.scheme() != "file") else { return Ok(None) };
        let store = self.0.object_store(&url)?;
        // The right to read one file need not come with the right to list.
        let file = if url.is_collection() { None } else { Some(store.head(url.prefix()).await) };
        match file {
            None | Some(Err(object_store::Error::NotFound { .. })) => store.list(Some(url.prefix())).try_next().await?,
            Some(found) => Some(found?),
        };
        Ok(None)
    }
}
