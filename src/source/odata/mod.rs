//! OData services and their entity sets.

mod filter;
mod pages;
mod read;
mod relation;
mod selections;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};

pub use self::read::{Page, Read};
use super::{Error, System, spawn};
use crate::abap::{Property, ReadOptions, metadata};
use crate::config::near_names;
use crate::http::{Retry, Url};
use crate::odata::{EntitySet, Gateway, Metadata, ODataError, ServiceEntry, Version, function_result};

impl System {
    fn gateway(&self) -> Result<Gateway, Error> {
        Ok(Gateway::new(self.http()?, &self.config))
    }

    /// The services in the V2 and V4 catalogs. A system may lack or forbid one of the two.
    pub async fn services(self: &Arc<Self>) -> Result<Vec<ServiceEntry>, Error> {
        let gateway = self.gateway()?;
        let both = spawn(async move { (gateway.catalog(Version::V2).await, gateway.catalog(Version::V4).await) });
        let is_closed = |error: &ODataError| matches!(error, ODataError::Refused(refusal) if refusal.status < 500);
        let mut services = match both.await {
            (Ok(v2), Ok(v4)) => [v2, v4].concat(),
            (Ok(services), Err(error)) if is_closed(&error) => services,
            (Err(error), Ok(services)) if is_closed(&error) => {
                self.report.notice(format!("V2 services are not listed, since {error}"));
                services
            }
            (Err(error), _) | (_, Err(error)) => return Err(Error::odata(format!("{}'s catalog", self.name()), error)),
        };
        services.sort();
        Ok(services)
    }

    /// Looks up a service by its path, or a V2 service by its name.
    pub async fn service(self: &Arc<Self>, name: &str) -> Result<Arc<Service>, Error> {
        let (gateway, name) = (self.gateway()?, name.trim().to_owned());
        let failed = |error| Error::odata(format!("{}.{name}", self.name()), error);
        let root = gateway.root_of(&name).map_err(|error| Error::Config(error.to_string()))?;
        let known = self.services.lock().get(&root).cloned();
        let metadata = match known {
            Some(metadata) => metadata,
            None => {
                let (gateway, root) = (gateway.clone(), root.clone());
                let read = spawn(async move { Metadata::parse(&gateway.metadata(&root).await?.body) });
                Arc::new(read.await.map_err(failed)?)
            }
        };
        self.services.lock().insert(root.clone(), metadata.clone());
        Ok(Arc::new(Service { system: self.clone(), gateway, name, root, metadata }))
    }
}

#[derive(Debug)]
pub struct Service {
    system: Arc<System>,
    gateway: Gateway,
    name: String,
    root: Url,
    metadata: Arc<Metadata>,
}

impl Service {
    pub fn system(&self) -> &Arc<System> {
        &self.system
    }

    /// The name or path, as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// It ends in a slash.
    pub fn root(&self) -> &Url {
        &self.root
    }

    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The user, OAuth client or certificate that logs on.
    pub fn who(&self) -> String {
        self.gateway.http.who()
    }

    /// Looks up an entity set by its name, in any case.
    pub fn entities(self: &Arc<Self>, name: &str) -> Result<Arc<Entities>, Error> {
        let names: Vec<_> = self.metadata.sets.iter().map(|set| set.name.as_str()).collect();
        let place = find(name, &names, &format!("{} has no entity set", self.name))?;
        let entities = Entities { service: self.clone(), place };
        if entities.set().properties.is_empty() {
            return Err(entities.failed(ODataError::Malformed("its $metadata gives the set no properties".into())));
        }
        Ok(Arc::new(entities))
    }

    /// Calls a function import that has no parameters. The result is its plain values, by their names.
    pub async fn call(self: &Arc<Self>, function: &str, retry: Retry) -> Result<BTreeMap<String, String>, Error> {
        let (gateway, url) = (self.gateway.clone(), self.url_of(function));
        let result = spawn(async move { function_result(&gateway.get(url, "", retry).await?.body) }).await;
        result.map_err(|error| Error::odata(self.place_of(function), error))
    }

    fn url_of(&self, resource: &str) -> Url {
        let mut url = self.root.clone();
        url.path_segments_mut().expect("it has a host").pop_if_empty().push(resource);
        url
    }

    fn place_of(&self, resource: &str) -> String {
        format!("{}.{}/{resource}", self.system.name(), self.name.trim_end_matches('/'))
    }
}

/// One entity set of a service.
#[derive(Debug)]
pub struct Entities {
    service: Arc<Service>,
    place: usize,
}

impl Entities {
    pub fn service(&self) -> &Arc<Service> {
        &self.service
    }

    pub fn set(&self) -> &EntitySet {
        &self.service.metadata.sets[self.place]
    }

    /// The place of the property `name`, in any case.
    pub fn column(&self, name: &str) -> Result<usize, Error> {
        let names: Vec<_> = self.set().properties.iter().map(|property| property.field.name.as_str()).collect();
        find(name, &names, &format!("{} has no property", self.set().name))
    }

    /// The Arrow schema of the given properties.
    pub fn schema(&self, columns: impl IntoIterator<Item = usize>, options: &ReadOptions) -> SchemaRef {
        let system = [(metadata::SYSTEM, self.service.system.name())];
        let all = Property::arrow_fields(&self.set().properties, options, &system);
        Arc::new(Schema::new(columns.into_iter().map(|column| all[column].clone()).collect::<Vec<_>>()))
    }

    fn failed(&self, error: ODataError) -> Error {
        Error::odata(self.service.place_of(&self.set().name), error)
    }
}

/// The place of `name` in `names`, best in its own spelling.
fn find(name: &str, names: &[&str], lacks: &str) -> Result<usize, Error> {
    const MOST_LISTED: usize = 20;
    let (name, place) = (name.trim(), |is_same: &dyn Fn(&str) -> bool| names.iter().position(|known| is_same(known)));
    place(&|known| known == name).or_else(|| place(&|known| known.eq_ignore_ascii_case(name))).ok_or_else(|| {
        Error::Config(match near_names(name, names.iter().copied()).first() {
            Some(near) => format!("{lacks} {name}; did you mean {near}?"),
            None if names.len() > MOST_LISTED => {
                format!("{lacks} {name}; it has {}, …", names[..MOST_LISTED].join(", "))
            }
            None => format!("{lacks} {name}; it has {}", names.join(", ")),
        })
    })
}
