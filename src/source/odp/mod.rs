//! Operational Data Provisioning over OData: full reads, initial loads and deltas. SAP forbids ODP over RFC.

mod filter;
mod find;
mod subscription;

use std::sync::Arc;
use std::time::Duration;

pub use find::{address, find};
use futures::stream::{self, BoxStream, StreamExt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use subscription::{Standing, Token};

use super::odata::{Entities, Page, Read, Service};
use super::sieve::Sieve;
use super::{Error, System};
use crate::abap::{Property, ReadOptions};
use crate::odata::{Refusal, Version};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');
const PAUSES: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(2), Duration::from_secs(10)];

/// An entity set that is read as an ODP.
#[derive(Clone)]
pub struct Odp {
    pub entities: Arc<Entities>,
}

impl Odp {
    pub async fn open(system: &Arc<System>, service: &str, set: &str) -> Result<Self, Error> {
        Ok(Self { entities: system.service(service).await?.entities(set)? })
    }

    /// The ODPs of a service.
    pub fn all(service: &Arc<Service>) -> Result<Vec<Self>, Error> {
        let sets = service.metadata().sets.iter().filter(|set| set.is_odp());
        sets.map(|set| Ok(Self { entities: service.entities(&set.name)? })).collect()
    }

    pub fn name(&self) -> &str {
        &self.entities.set().name
    }

    pub fn properties(&self) -> &[Property] {
        &self.entities.set().properties
    }

    pub fn has_delta(&self) -> bool {
        self.entities.set().tracks_changes
    }

    /// A read of all rows that leaves any subscription alone. With `$skip`, each page would run the extractor again.
    pub fn read(&self, columns: Vec<usize>, options: ReadOptions) -> Read {
        Read { server_paging: true, ..Read::new(self.entities.clone(), columns, options) }
    }

    /// `read` as the initial load of a subscription. It cancels any that the user has on this service.
    pub fn initial_load(&self, read: &Read) -> Read {
        Read { track_changes: true, ..read.clone() }
    }

    /// The changes after `token`, with the columns of `read`. The subscription keeps the selections of its initial
    /// load. A run that has just died may still have an extraction open, so this waits a little for one to end.
    pub async fn changes_after(&self, read: &Read, token: &str) -> BoxStream<'static, Result<Page, Error>> {
        let token = utf8_percent_encode(&token.replace('\'', "''"), ESCAPED).to_string();
        let link = match self.version() {
            Version::V2 => format!("{}?!deltatoken='{token}'", self.name()),
            Version::V4 => format!("{}?$deltatoken={token}", self.name()),
        };
        let (read, mut pauses) = (Read { link: Some(link), condition: None, ..self.initial_load(read) }, PAUSES.iter());
        loop {
            let mut pages = read.clone().pages();
            let first = pages.next().await;
            let refusal = first.as_ref().and_then(|first| first.as_ref().err()?.refusal());
            match pauses.next().filter(|_| refusal.is_some_and(|refusal| refusal.has_code(Refusal::CANNOT_OPEN))) {
                Some(pause) => tokio::time::sleep(*pause).await,
                None => return stream::iter(first).chain(pages).boxed(),
            }
        }
    }

    /// The `$filter` for the selections on the columns that pass `is_sent`. SAP's answer may hold more rows.
    pub fn condition(&self, sieve: &Sieve, is_sent: impl Fn(&str) -> bool) -> Option<String> {
        let parts = sieve.ranges().filter(|(name, ..)| is_sent(name)).filter_map(|(name, _, ranges)| {
            filter::condition(self.version(), &self.properties()[self.entities.column(name).ok()?], ranges)
        });
        Some(parts.collect::<Vec<_>>().join(" and ")).filter(|condition| !condition.is_empty())
    }

    fn version(&self) -> Version {
        self.entities.service().metadata().version
    }

    fn fault(&self, reason: &str) -> Error {
        Error::Unreadable { table: self.name().into(), reason: reason.into() }
    }
}
