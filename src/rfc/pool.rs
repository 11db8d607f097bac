//! A bounded set of connections to one destination.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::JoinHandle;

use super::connection::{CANCEL_TIMEOUT, Connection, State};
use super::{Destination, Interface, Reply, Request, RfcError, Type, TypeInfo, metadata, soap};
use crate::config::Way;

/// Calls functions on at most `max_connections` connections, which it opens when needed and then reuses.
///
/// A password that SAP refuses is never sent again: the first logon goes alone, and a refusal is remembered.
pub struct Pool {
    shared: Arc<Shared>,
    interfaces: Cache<Option<Arc<Interface>>>,
    /// The structures and table types of parameters.
    pub(super) types: Cache<Type>,
    /// Over SOAP, whether the system counts one byte for a character.
    pub(super) is_narrow: OnceCell<bool>,
}

struct Shared {
    destination: Destination,
    size: u32,
    /// One for each connection that is being opened, used or cancelled.
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<Idle>>,
    /// Held during a logon until one has succeeded.
    first_logon: Arc<tokio::sync::Mutex<()>>,
    logons: Mutex<Logons>,
}

#[derive(Default)]
struct Logons {
    succeeded: bool,
    failure: Option<(Instant, RfcError)>,
}

impl Pool {
    pub fn new(destination: Destination) -> Self {
        let size = destination.max_connections.clamp(1, usize::from(u16::MAX));
        let shared = Shared {
            destination,
            size: size as u32,
            permits: Arc::new(Semaphore::new(size)),
            idle: Mutex::default(),
            first_logon: Arc::default(),
            logons: Mutex::default(),
        };
        Self { shared: Arc::new(shared), interfaces: Cache::new(), types: Cache::new(), is_narrow: OnceCell::new() }
    }

    pub fn destination(&self) -> &Destination {
        &self.shared.destination
    }

    /// Calls a function, once. Calls get connections in the order in which they came.
    ///
    /// Dropping the future cancels the call in SAP, as does the timeout.
    pub async fn call(&self, request: &Request) -> Result<Reply, RfcError> {
        self.call_then(request, |_| {}).await
    }

    /// The same, and then logs off. That rolls back whatever the function left uncommitted, and frees its locks.
    pub async fn call_alone(&self, request: &Request) -> Result<Reply, RfcError> {
        self.call_then(request, |lease| drop(lease.held.take_if(|held| matches!(held.0.state(), State::Ready)))).await
    }

    async fn call_then(&self, request: &Request, after: fn(&mut Lease)) -> Result<Reply, RfcError> {
        if let Way::Soap = self.destination().way {
            return soap::call(self, request).await;
        }
        let payload = request.encode()?;
        let mut lease = self.lease().await?;
        let (connection, _) = lease.held.as_mut().expect("a lease holds its connection until it is dropped");
        let reply = connection.call(self.destination(), request, &payload).await;
        after(&mut lease);
        reply
    }

    /// A function's parameters, or `None` if the system has no such function. SAP is asked once for each name.
    pub async fn interface(&self, function: &str) -> Result<Option<Arc<Interface>>, RfcError> {
        self.interfaces.get(function, async { Ok(metadata::interface(self, function).await?.map(Arc::new)) }).await
    }

    pub(super) async fn existing_interface(&self, function: &str) -> Result<Arc<Interface>, RfcError> {
        self.interface(function).await?.ok_or_else(|| {
            RfcError::invalid(&format!("a call of {function}"), "there is no such function; check its name in SE37")
        })
    }

    /// A table, view or other dictionary type, or `None` if the system has none of that name.
    pub async fn describe(&self, name: &str) -> Result<Option<TypeInfo>, RfcError> {
        metadata::describe(self, name).await
    }

    /// Waits briefly for cancels under way, and logs off the idle connections. A later call would log on again.
    pub async fn close(&self) {
        let all = self.shared.permits.acquire_many(self.shared.size);
        let _all = tokio::time::timeout(CANCEL_TIMEOUT + Duration::from_millis(500), all).await;
        while self.shared.take_idle().await.is_some() {}
    }

    async fn lease(&self) -> Result<Lease, RfcError> {
        let (shared, since) = (self.shared.clone(), Instant::now());
        let permit = shared.permits.clone().acquire_owned().await.expect("the semaphore is never closed");
        let mut alone = Some(shared.first_logon.clone().lock_owned().await);
        if shared.logons.lock().succeeded {
            alone = None;
        }
        if let Some(connection) = shared.take_idle().await {
            return Ok(Lease::new(shared, connection, permit));
        }
        shared.check_earlier_failure(since)?;
        // A task of its own sees the logon through, so that a refusal is noted even if this call is dropped.
        let logon = tokio::spawn(async move {
            let _alone = alone;
            let opened = Connection::open(&shared.destination).await;
            shared.note_logon(opened.as_ref().err());
            Ok(Lease::new(shared, opened?, permit))
        });
        logon.await.unwrap_or_else(|error| {
            Err(RfcError::Connect { address: self.destination().address(), reason: error.to_string() })
        })
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Pool").field("destination", self.destination()).finish_non_exhaustive()
    }
}

impl Shared {
    async fn take_idle(&self) -> Option<Connection> {
        loop {
            let Idle { wake, watcher } = self.idle.lock().pop()?;
            drop(wake);
            if let Ok(Some(connection)) = watcher.await {
                return Some(connection);
            }
        }
    }

    /// A refusal holds for good. Any other failure of a first logon holds for the calls that were waiting for it,
    /// so that they do not each sit out the same timeout.
    fn check_earlier_failure(&self, waiting_since: Instant) -> Result<(), RfcError> {
        let logons = self.logons.lock();
        match &logons.failure {
            Some((_, error @ RfcError::Logon { .. })) => Err(error.clone()),
            Some((when, error)) if !logons.succeeded && *when > waiting_since => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn note_logon(&self, error: Option<&RfcError>) {
        let mut logons = self.logons.lock();
        match error {
            None => logons.succeeded = true,
            Some(_) if matches!(logons.failure, Some((_, RfcError::Logon { .. }))) => {}
            Some(error) => logons.failure = Some((Instant::now(), error.clone())),
        }
    }
}

/// A connection between calls. A task answers its pings, and hands it back when woken unless it has died.
struct Idle {
    wake: oneshot::Sender<()>,
    watcher: JoinHandle<Option<Connection>>,
}

impl Idle {
    fn new(mut connection: Connection, runtime: &Handle) -> Self {
        let (wake, woken) = oneshot::channel();
        let watcher = runtime.spawn(async move {
            tokio::select! {
                biased;
                () = connection.keep_alive() => None,
                _ = woken => Some(connection),
            }
        });
        Self { wake, watcher }
    }
}

/// The use of one connection. Its permit is released only when the connection is idle again, or closed.
struct Lease {
    shared: Arc<Shared>,
    runtime: Handle,
    held: Option<(Connection, OwnedSemaphorePermit)>,
}

impl Lease {
    fn new(shared: Arc<Shared>, connection: Connection, permit: OwnedSemaphorePermit) -> Self {
        Self { shared, runtime: Handle::current(), held: Some((connection, permit)) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some((connection, permit)) = self.held.take() else { return };
        match connection.state() {
            State::Ready => self.shared.idle.lock().push(Idle::new(connection, &self.runtime)),
            State::Running => {
                let cancelled = connection.cancel();
                self.runtime.spawn(async move {
                    cancelled.await;
                    drop(permit);
                });
            }
            State::Broken => drop(connection),
        }
    }
}

/// Metadata by name. Callers who want the same name share one look-up, and failures are not kept.
pub(super) struct Cache<T>(Mutex<HashMap<String, Arc<OnceCell<T>>>>);

impl<T: Clone> Cache<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    pub async fn get(&self, name: &str, look_up: impl Future<Output = Result<T, RfcError>>) -> Result<T, RfcError> {
        let cell = self.0.lock().entry(name.into()).or_default().clone();
        cell.get_or_try_init(|| look_up).await.cloned()
    }
}
