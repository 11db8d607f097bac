//! A registered server: a program that connects to the gateway and is then called by ABAP, directly or by tRFC.

mod call;
mod link;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use tokio::task::JoinSet;

pub use self::call::Call;
use self::link::Link;
use super::{RfcError, trfc};
use crate::config::Registration;

/// The waits before each new try to register after a connection was lost.
const BACKOFF: [Duration; 4] =
    [Duration::from_millis(20), Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(5)];
/// Calls that need nothing but an answer: the connection test of SM59, and the end of a transaction.
const ANSWERED: [&str; 3] = ["RFC_PING", "RFCPING", CONFIRM];
const CONFIRM: &str = "ARFC_DEST_CONFIRM";
/// How long SAP gets to confirm the last transactions.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(1);

/// The functions of a server. They have no outputs.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// SAP waits until this returns. After an error it keeps a transaction, and may send it again.
    async fn call(&self, call: Call) -> Result<(), String>;

    /// Told of a call that could not be read, and of a registration that was lost for good.
    fn failed(&self, error: RfcError);
}

/// Serves calls until it is dropped. A transaction id runs once in its lifetime.
#[derive(Debug)]
pub struct Server {
    _links: JoinSet<()>,
    unconfirmed: watch::Receiver<usize>,
}

struct Shared {
    registration: Registration,
    handler: Arc<dyn Handler>,
    /// Set once a transaction has run. A repeat that comes meanwhile waits for it.
    transactions: Mutex<HashMap<String, Arc<OnceCell<()>>>>,
    unconfirmed: watch::Sender<usize>,
}

impl Server {
    /// Returns once the gateway has `connections` registrations, each of which takes one call at a time.
    pub async fn register(
        registration: &Registration,
        connections: usize,
        handler: Arc<dyn Handler>,
    ) -> Result<Self, RfcError> {
        let links = try_join_all((0..connections).map(|_| Link::register(registration))).await?;
        let (registration, (counter, unconfirmed)) = (registration.clone(), watch::channel(0));
        let shared = Arc::new(Shared { registration, handler, transactions: Mutex::default(), unconfirmed: counter });
        Ok(Self { _links: links.into_iter().map(|link| shared.clone().serve(link)).collect(), unconfirmed })
    }

    /// Waits briefly until SAP has confirmed its transactions. One whose answer it missed would stay in SM58.
    pub async fn settle(&self) {
        _ = tokio::time::timeout(SETTLE_TIMEOUT, self.unconfirmed.clone().wait_for(|&count| count == 0)).await;
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, mut link: Link) {
        loop {
            while let Ok(payload) = link.next_call().await {
                if link.answer(&call::answer(self.run(payload).await)).await.is_err() {
                    break;
                }
            }
            link = match self.register_again().await {
                Ok(link) => link,
                Err(error) => return self.handler.failed(error),
            };
        }
    }

    async fn register_again(&self) -> Result<Link, RfcError> {
        let mut waits = BACKOFF.into_iter().peekable();
        loop {
            tokio::time::sleep(waits.next().unwrap_or_default()).await;
            match Link::register(&self.registration).await {
                Err(_) if waits.peek().is_some() => {}
                done => return done,
            }
        }
    }

    /// Runs a call. Returns the tables that its answer has, which have no rows.
    async fn run(&self, payload: Vec<u8>) -> Result<&'static [(&'static str, usize)], String> {
        let unreadable = |error: RfcError| {
            self.handler.failed(error.clone());
            error.to_string()
        };
        let call = Call::parse(&payload).map_err(unreadable)?;
        drop(payload);
        self.unconfirmed.send_modify(|count| match call.function.as_str() {
            trfc::SHIP => *count += 1,
            CONFIRM => *count = count.saturating_sub(1),
            _ => {}
        });
        if ANSWERED.contains(&call.function.as_str()) {
            return Ok(&[]);
        } else if call.function != trfc::SHIP {
            return self.handler.call(call).await.map(|()| &[][..]);
        }
        let (id, calls) = trfc::unpack(call.parameters).map_err(unreadable)?;
        let transaction = self.transactions.lock().entry(id).or_default().clone();
        let run = || async {
            for call in calls {
                self.handler.call(call).await?;
            }
            Ok::<_, String>(())
        };
        transaction.get_or_try_init(run).await.map(|()| &trfc::TABLES[..])
    }
}
