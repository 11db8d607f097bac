//! The lists of a system's services.

use serde_json::Value;
use url::Url;

use super::{Gateway, ODataError, Trail, Version, resolve};
use crate::http::Retry;

const V2_CATALOG: &str = "/sap/opu/odata/IWFND/CATALOGSERVICE;v=2/ServiceCollection";
const V4_CATALOG: &str =
    "/sap/opu/odata4/iwfnd/config/default/iwfnd/catalog/0002/ServiceGroups?$expand=DefaultSystem($expand=Services)";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServiceEntry {
    pub name: String,
    pub version: Version,
    pub description: String,
    /// Without the host, which may be an internal one.
    pub path: String,
}

#[derive(Debug)]
pub struct CatalogPage {
    pub services: Vec<ServiceEntry>,
    pub next: Option<String>,
}

impl CatalogPage {
    pub fn parse(body: &[u8], version: Version) -> Result<Self, ODataError> {
        let page: Value = serde_json::from_slice(body).unwrap_or_default();
        let (rows, next, name) = match version {
            Version::V2 => (&page["d"]["results"], &page["d"]["__next"], "TechnicalServiceName"),
            Version::V4 => (&page["value"], &page["@odata.nextLink"], "ServiceId"),
        };
        let rows = rows.as_array().ok_or_else(|| ODataError::Malformed("it is no catalog of services".into()))?;
        let services = rows.iter().flat_map(|row| match version {
            Version::V2 => std::slice::from_ref(row),
            Version::V4 => row["DefaultSystem"]["Services"].as_array().map_or(&[][..], Vec::as_slice),
        });
        let entry = |service: &Value| {
            let url = service["ServiceUrl"].as_str()?;
            let path = Url::parse(url).map_or_else(|_| url.split('?').take(1).collect(), |url| url.path().into());
            let description = service["Description"].as_str().unwrap_or_default().into();
            Some(ServiceEntry { name: service[name].as_str()?.into(), version, description, path })
        };
        Ok(Self { services: services.filter_map(entry).collect(), next: next.as_str().map(Into::into) })
    }
}

impl Gateway {
    pub async fn catalog(&self, version: Version) -> Result<Vec<ServiceEntry>, ODataError> {
        let (mut services, mut trail) = (Vec::new(), Trail::default());
        let mut url = self.http.url(if version == Version::V2 { V2_CATALOG } else { V4_CATALOG });
        loop {
            let reply = self.get(url, "", Retry::Always).await?;
            let CatalogPage { services: found, next } = CatalogPage::parse(&reply.body, version)?;
            let rows = found.len();
            services.extend(found);
            let Some(next) = next else { return Ok(services) };
            url = resolve(&reply.url, None, &next)?;
            trail.step(rows, &url)?;
        }
    }
}
