//! The registered server that all of a process's requests share.
//!
//! The gateway gives a call to any connection under the program id, so every request is shown every call.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::layout::IDOC_FUNCTION;
use super::packet::{Message, Reader};
use crate::config::{Name, Registration};
use crate::rfc::{Call, Handler, RfcError, Server};
use crate::source::{Error, System};

/// As many as SAP's scheduler uses for one destination by default. Each holds one packet at most.
const CONNECTIONS: usize = 10;
/// SAP's job may call this, to say that it has emptied a queue.
const QUEUE_DELETED: &str = "RSS1_QUEUE_DELETED_IN_OLTP";

/// By gateway and program id.
static OPEN: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Weak<Inbox>>>>> = Mutex::new(BTreeMap::new());

pub struct Inbox {
    pub server: Server,
    listeners: Arc<Listeners>,
    _lock: Option<File>,
}

#[derive(Clone)]
struct Listener {
    request: String,
    reader: Arc<Reader>,
    messages: Sender<Result<Message, String>>,
}

struct Listeners {
    all: Mutex<Vec<Listener>>,
    packet_function: String,
    /// The last function that SAP called and that is not served.
    unknown: Mutex<Option<String>>,
}

impl Inbox {
    /// Registers, unless this process has. It waits up to `patience` for another process that has.
    pub async fn of(system: &System, patience: Duration) -> Result<Arc<Self>, Error> {
        let registration = system.config.registration();
        let registration =
            &registration.map_err(|problem| Error::Config(format!("[systems.{}]: {problem}", system.name())))?;
        let key = format!("{}-{}", registration.program_id, registration.gateway);
        let entry = OPEN.lock().entry(key.clone()).or_default().clone();
        let mut entry = entry.lock().await;
        if let Some(inbox) = entry.upgrade() {
            return Ok(inbox);
        }
        let lock = lock(&key, registration, patience).await?;
        let packet_function = system.config.deltaq.profile.get(Name::PacketFunction).into();
        let listeners = Arc::new(Listeners { all: Mutex::default(), packet_function, unknown: Mutex::default() });
        let server = Server::register(registration, CONNECTIONS, listeners.clone()).await;
        let inbox = Arc::new(Self { server: server.map_err(|error| system.failed(error))?, listeners, _lock: lock });
        *entry = Arc::downgrade(&inbox);
        Ok(inbox)
    }

    /// The messages of `request`. SAP's call waits until its message is taken, so a slow reader slows SAP down.
    pub fn listen(&self, request: &str, reader: Arc<Reader>) -> Receiver<Result<Message, String>> {
        let (messages, receiver) = mpsc::channel(1);
        let mut all = self.listeners.all.lock();
        all.retain(|listener| !listener.messages.is_closed());
        all.push(Listener { request: request.into(), reader, messages });
        receiver
    }

    pub fn unknown_function(&self) -> Option<String> {
        self.listeners.unknown.lock().clone()
    }
}

/// Keeps other processes on this machine from the program id, since each would take packets of the other. Without a
/// lock that only makes runs fail, so a folder that allows none is no reason to stop.
async fn lock(key: &str, registration: &Registration, patience: Duration) -> Result<Option<File>, Error> {
    let path =
        std::env::temp_dir().join(format!("spile-{}.lock", key.replace(|c: char| !c.is_ascii_alphanumeric(), "_")));
    let Ok(file) = File::create_new(&path).or_else(|_| File::open(&path)) else { return Ok(None) };
    let start = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        if start.elapsed() > patience {
            return Err(Error::DeltaQ(format!(
                "another Spile process on this machine has been registered as {} for {} s; run DeltaQ jobs in one \
                 `spile run`, or one after another",
                registration.program_id,
                patience.as_secs()
            )));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(Some(file))
}

impl Listeners {
    fn open(&self) -> Vec<Listener> {
        self.all.lock().iter().filter(|listener| !listener.messages.is_closed()).cloned().collect()
    }
}

#[async_trait]
impl Handler for Listeners {
    /// What belongs to no request in hand is taken and dropped: refused, it would stay in SAP's SM58 for good.
    async fn call(&self, call: Call) -> Result<(), String> {
        let mut is_served = [IDOC_FUNCTION, QUEUE_DELETED, &self.packet_function].contains(&call.function.as_str());
        for Listener { request, reader, messages } in self.open() {
            let Some(read) = reader.read(&call, &request) else { continue };
            is_served = true;
            for message in read.map_or_else(|problem| vec![Err(problem)], |all| all.into_iter().map(Ok).collect()) {
                messages.send(message).await.ok();
            }
        }
        if is_served {
            Ok(())
        } else {
            Err(format!("Spile does not serve {}", self.unknown.lock().insert(call.function)))
        }
    }

    fn failed(&self, error: RfcError) {
        for Listener { messages, .. } in self.open() {
            let problem = error.to_string();
            tokio::spawn(async move { messages.send(Err(problem)).await.ok() });
        }
    }
}
