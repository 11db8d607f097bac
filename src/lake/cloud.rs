//! S3, Azure and Google Cloud Storage.

use std::sync::Arc;

use object_store::ObjectStore;
use url::Url;

use super::Result;

/// The bucket or container of `url`, with the cloud's usual credentials. Nothing is sent yet.
pub fn connect(url: &Url) -> Result<Arc<dyn ObjectStore>> {
    let variables = std::env::vars().map(|(name, value)| (name.to_lowercase(), value));
    let is_cloud = |name: &str| ["aws_", "azure_", "google_"].iter().any(|prefix| name.starts_with(prefix));
    Ok(object_store::parse_url_opts(url, variables.filter(|(name, _)| is_cloud(name)))?.0.into())
}
