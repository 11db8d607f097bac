//! S3, Azure and Google Cloud Storage, with the credentials that each cloud's own tools use.

mod aws;
mod aws_process;
mod azure;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use datafusion::error::Result as SqlResult;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{ClientOptions, ObjectStore};
use parking_lot::Mutex;
use url::{Position, Url};

use super::{Error, Result};

const SCHEMES: [&str; 9] = ["s3", "s3a", "az", "azure", "abfs", "abfss", "wasbs", "gs", "gcs"];

/// The bucket or container of `url`. Nothing is sent yet.
pub fn connect(url: &Url) -> Result<Arc<dyn ObjectStore>> {
    let variables = Variables::from_iter(
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))),
    );
    let refused = |problem: &dyn fmt::Display| Error::Location(format!("cannot use {}: {problem}", name(url)));
    let store: Result<Arc<dyn ObjectStore>, Problem> = match (url.scheme(), url.host_str()) {
        (_, None) => Err("it names no bucket or container".into()),
        ("s3" | "s3a", Some(bucket)) => aws::store(bucket, &variables),
        ("gs" | "gcs", Some(bucket)) => google(bucket, &variables),
        _ if is_cloud(url) => azure::store(url, &variables),
        _ => Err("write a local path, s3://bucket/…, gs://bucket/…, az://container/… or \
                  abfss://container@account.dfs.core.windows.net/…"
            .into()),
    };
    store.map_err(|problem| refused(&problem))
}

pub fn is_cloud(url: &Url) -> bool {
    SCHEMES.contains(&url.scheme())
}

/// Azure has its container where a URL has its user. A password is left out.
fn name(url: &Url) -> String {
    let at = if url.username().is_empty() { "" } else { "@" };
    format!("{}://{}{at}{}", url.scheme(), url.username(), &url[Position::BeforeHost..Position::BeforePath])
}

type Problem = Box<dyn std::error::Error + Send + Sync>;

/// The environment, without the variables that are set to nothing.
struct Variables(BTreeMap<String, String>);

impl FromIterator<(String, String)> for Variables {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        // An `.env` file from Windows leaves a carriage return on each value.
        let trimmed = pairs.into_iter().map(|(name, value)| (name, value.trim().to_owned()));
        Self(trimmed.filter(|(_, value)| !value.is_empty()).collect())
    }
}

impl Variables {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    /// Those that are settings of `object_store`.
    fn settings<K: FromStr>(&self, prefix: &str) -> impl Iterator<Item = (K, &str)> {
        let own = self.0.iter().filter(move |(name, _)| name.starts_with(prefix));
        own.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value.as_str())))
    }
}

/// Plain HTTP goes only to an endpoint that the user has written so.
fn client(endpoint: Option<&str>) -> Result<ClientOptions, Problem> {
    let scheme = endpoint.map(|endpoint| Url::parse(endpoint).map(|url| url.scheme().to_owned()));
    match scheme.unwrap_or(Ok("https".into())).as_deref() {
        // The library's 30 seconds are too few for several parts of 8 MiB at once on a slow line.
        Ok(scheme @ ("http" | "https")) => {
            Ok(ClientOptions::new().with_allow_http(scheme == "http").with_timeout(Duration::from_secs(120)))
        }
        _ => Err("the endpoint must be a URL that starts with https:// or http://".into()),
    }
}

fn google(bucket: &str, variables: &Variables) -> Result<Arc<dyn ObjectStore>, Problem> {
    let builder = GoogleCloudStorageBuilder::new().with_client_options(client(variables.get("GOOGLE_BASE_URL"))?);
    let builder = variables.settings("GOOGLE_").fold(builder, |builder, (key, value)| builder.with_config(key, value));
    Ok(Arc::new(builder.with_bucket_name(bucket).build()?))
}

/// A session's stores. It connects to a cloud when a query first names it.
#[derive(Debug, Default)]
pub struct Stores {
    /// DataFusion's own registry would take two containers of one Azure account for the same.
    clouds: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
    others: DefaultObjectStoreRegistry,
}

impl ObjectStoreRegistry for Stores {
    fn register_store(&self, url: &Url, store: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        if is_cloud(url) { self.clouds.lock().insert(name(url), store) } else { self.others.register_store(url, store) }
    }

    fn deregister_store(&self, url: &Url) -> SqlResult<Arc<dyn ObjectStore>> {
        self.clouds.lock().remove(&name(url)).map_or_else(|| self.others.deregister_store(url), Ok)
    }

    fn get_store(&self, url: &Url) -> SqlResult<Arc<dyn ObjectStore>> {
        let mut clouds = self.clouds.lock();
        if let Some(store) = clouds.get(&name(url)).cloned().or_else(|| self.others.get_store(url).ok()) {
            return Ok(store);
        }
        let store = connect(url)?;
        clouds.insert(name(url), store.clone());
        Ok(store)
    }
}
