//! Files and cloud storage in a session.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{DynamicFileCatalog, TableProvider, UrlTableFactory};
use datafusion::common::plan_datafusion_err;
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::error::Result;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use object_store::ObjectStoreExt;

use crate::lake::Place;
use crate::lake::cloud::Stores;
use crate::lake::table::{Format, Table};

/// A runtime that reaches a cloud when a query names it. It lists a folder anew for each query: DataFusion would keep
/// the first listing for good, and so miss the files that came since.
pub(super) fn runtime() -> RuntimeEnvBuilder {
    RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(Stores::default())).with_object_list_cache_limit(0)
}

/// Lets `context` query files by their path or URL.
pub(super) fn with_files(context: SessionContext) -> SessionContext {
    let catalogs = context.state_ref().read().catalog_list().clone();
    context.register_catalog_list(Arc::new(DynamicFileCatalog::new(catalogs, Arc::new(Probe(context.runtime_env())))));
    context.enable_url_table()
}

pub(super) fn place(url: &ListingTableUrl, runtime: &RuntimeEnv) -> Result<Place> {
    Ok(match url.scheme() {
        "file" => {
            Place::Local(url.get_url().to_file_path().map_err(|()| plan_datafusion_err!("'{url}' is not a path"))?)
        }
        _ => Place::Store(runtime.object_store(url)?, url.prefix().clone()),
    })
}

/// Looks at a path or URL before DataFusion does.
#[derive(Debug)]
struct Probe(Arc<RuntimeEnv>);

impl Probe {
    /// DataFusion takes any failure of a store for a file that is not there. This passes the failure on.
    async fn is_folder(&self, url: &ListingTableUrl) -> Result<bool> {
        if url.scheme() == "file" {
            return Ok(url.is_collection());
        }
        let store = self.0.object_store(url)?;
        // The right to read one file need not come with the right to list.
        let file = if url.is_collection() { None } else { Some(store.head(url.prefix()).await) };
        Ok(match file {
            None | Some(Err(object_store::Error::NotFound { .. })) => {
                store.list(Some(url.prefix())).try_next().await?.is_some()
            }
            Some(found) => found.map(|_| false)?,
        })
    }
}

#[async_trait]
impl UrlTableFactory for Probe {
    /// A Delta table is read by its log, since its folder also has the files of earlier versions.
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let Ok(url) = ListingTableUrl::parse(name) else { return Ok(None) };
        if !self.is_folder(&url).await? || url.get_glob().is_some() {
            return Ok(None);
        }
        let table = Table::open(place(&url, &self.0)?).await?;
        Ok(if table.format() == Some(Format::Delta) { Some(table.provider().await?) } else { None })
    }
}
