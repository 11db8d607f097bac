//! Finding ODPs. The catalog does not mark them, so each service's `$metadata` must be read.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::Odp;
use crate::odata::{ServiceEntry, Version};
use crate::source::{Error, System};

/// The services of a system, each with its ODPs.
pub async fn find(system: &Arc<System>) -> Result<Vec<(ServiceEntry, Vec<Odp>)>, Error> {
    let look = |entry: ServiceEntry| async move {
        if !may_be_generated(&entry) {
            return (entry, Vec::new());
        }
        let odps = system.service(&address(&entry)).await.and_then(|service| Odp::all(&service));
        let odps = odps.inspect_err(|error| system.report.notice(format!("no ODPs are listed for {error}")));
        (entry, odps.unwrap_or_default())
    };
    Ok(stream::iter(system.services().await?).map(look).buffered(system.max_connections()).collect().await)
}

/// What a job calls the service: its name where that leads to it, or else its path.
pub fn address(entry: &ServiceEntry) -> String {
    let name = entry.path.trim_end_matches('/').strip_prefix("/sap/opu/odata/sap/");
    name.filter(|name| !name.contains([';', '/'])).unwrap_or(&entry.path).into()
}

/// SAP delivers no ODP service, and has thousands of others. A customer's starts with Z or Y, or has a namespace.
fn may_be_generated(entry: &ServiceEntry) -> bool {
    let path = entry.path.to_uppercase();
    let in_own_namespace = path.strip_prefix("/SAP/OPU/ODATA/SAP/");
    entry.version == Version::V2 && in_own_namespace.is_none_or(|name| name.starts_with(['Z', 'Y']))
}
