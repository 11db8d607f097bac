//! One SAP system: its connections, and what has been learned of its dictionary.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::table::{Description, Functions};
use super::{Currencies, Error, Report, Table, spawn};
use crate::abap::ReadOptions;
use crate::config::{SystemConfig, Way};
use crate::http::{self, Url};
use crate::odata::Metadata;
use crate::rfc::{Destination, Interface, Pool, Reply, Request, RfcError, TypeInfo};

/// The waits before each new try of a call whose connection dropped.
const BACKOFF: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(700), Duration::from_secs(4)];

/// An SAP system. It logs on when first asked for something.
#[derive(Debug)]
pub struct System {
    name: String,
    pub(super) config: SystemConfig,
    pub(super) pool: Pool,
    http: Mutex<Option<Arc<http::Client>>>,
    /// The models of the OData services that have been looked up, by their roots.
    pub(super) services: Mutex<HashMap<Url, Arc<Metadata>>>,
    pub(super) report: Arc<Report>,
    pub(super) functions: Functions,
    tables: Mutex<HashMap<String, Arc<Description>>>,
    pub(super) currencies: OnceCell<Arc<Currencies>>,
}

impl System {
    pub fn new(name: &str, config: &SystemConfig, report: Arc<Report>) -> Result<Self, Error> {
        let pool = Pool::new(Destination::of(config).map_err(|error| Error::Config(error.to_string()))?);
        Ok(Self {
            name: name.into(),
            config: config.clone(),
            http: Mutex::new(pool.destination().web.clone().filter(|_| matches!(config.way, Way::Soap))),
            services: Mutex::default(),
            pool,
            report,
            functions: Functions::default(),
            tables: Mutex::default(),
            currencies: OnceCell::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it connects, without any password.
    pub fn address(&self) -> String {
        self.pool.destination().address()
    }

    /// The client's three digits.
    pub fn client(&self) -> &str {
        &self.pool.destination().client
    }

    /// Whether function calls are unreadable on their way.
    pub fn is_encrypted(&self) -> bool {
        self.pool.destination().is_encrypted()
    }

    /// SAP's one-letter key of the logon language.
    pub fn language(&self) -> char {
        self.config.language
    }

    /// The read options of this system's settings.
    pub fn options(&self) -> ReadOptions {
        self.config.options
    }

    /// The one client for the system's `url`.
    pub fn http(&self) -> Result<Arc<http::Client>, Error> {
        let mut known = self.http.lock();
        let new = || http::Client::new(&self.config).map(Arc::new);
        let client = known.clone().map_or_else(new, Ok);
        Ok(known.insert(client.map_err(|error| Error::Config(format!("[systems.{}]: {error}", self.name)))?).clone())
    }

    pub fn max_connections(&self) -> usize {
        self.pool.destination().max_connections
    }

    /// Looks up a table or view by its name, in any case.
    pub async fn table(self: &Arc<Self>, name: &str) -> Result<Arc<Table>, Error> {
        let (system, name) = (self.clone(), name.to_uppercase());
        spawn(async move {
            let known = system.tables.lock().get(&name).cloned();
            let description = match known {
                Some(description) => description,
                None => Arc::new(Description::look_up(&system, &name).await?),
            };
            system.tables.lock().insert(name, description.clone());
            Ok(Arc::new(Table::new(system, description)))
        })
        .await
    }

    /// The names of the tables that have been looked up.
    pub fn known_tables(&self) -> Vec<String> {
        self.tables.lock().keys().cloned().collect()
    }

    /// Waits for cancels to reach SAP, and logs off.
    pub async fn close(self: &Arc<Self>) {
        let system = self.clone();
        spawn(async move { system.pool.close().await }).await;
    }

    /// Makes a call that only reads, again after a wait if its connection drops.
    pub(super) async fn call(&self, request: &Request) -> Result<Reply, RfcError> {
        with_retries(|| self.pool.call(request)).await
    }

    /// A table, view or other dictionary type, if the system has one of that name.
    pub(super) async fn describe(&self, name: &str) -> Result<Option<TypeInfo>, Error> {
        with_retries(|| self.pool.describe(name)).await.map_err(|error| self.failed(error))
    }

    /// A function's parameters, if the system has that function.
    pub(super) async fn interface(&self, function: &str) -> Result<Option<Arc<Interface>>, Error> {
        with_retries(|| self.pool.interface(function)).await.map_err(|error| self.failed(error))
    }

    pub(super) fn failed(&self, error: RfcError) -> Error {
        Error::Rfc { place: self.name.clone(), error: error.into() }
    }
}

/// Retries after a dropped connection. A system that cannot be reached to begin with is reported at once.
pub(super) async fn with_retries<T, F: Future<Output = Result<T, RfcError>>>(
    call: impl Fn() -> F,
) -> Result<T, RfcError> {
    let dropped = match call().await {
        Err(dropped @ RfcError::Dropped { .. }) => dropped,
        done => return done,
    };
    for wait in BACKOFF {
        tokio::time::sleep(wait).await;
        match call().await {
            Err(error) if error.is_unreachable() || matches!(error, RfcError::Dropped { .. }) => {}
            done => return done,
        }
    }
    Err(dropped)
}
