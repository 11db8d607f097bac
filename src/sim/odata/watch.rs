//! The means by which tests watch and disturb OData requests.

use std::collections::VecDeque;

use crate::sim::system::{LOG_LENGTH, System, lock};

/// An OData request whose logon was accepted.
#[derive(Clone, Debug)]
pub struct ODataRequest {
    pub user: &'static str,
    /// Decoded, like the query.
    pub path: String,
    pub query: Vec<(String, String)>,
    /// The parts of the `Prefer` headers.
    pub preferences: Vec<String>,
}

impl ODataRequest {
    pub fn option(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }
}

/// What can befall one OData request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ODataFault {
    /// It is carried out, but the connection closes without a reply.
    Drop,
    /// It is carried out, but the connection closes half-way through the reply.
    CutOff,
    /// An HTML form comes, with status 200.
    LogonPage,
    /// Gateway's error body comes, with this status and code.
    Error(u16, String),
    /// This reply comes, as JSON unless it has a `content-type`.
    Reply { status: u16, headers: Vec<(&'static str, String)>, body: String },
}

pub type Hook = Box<dyn FnMut(&System, &ODataRequest) -> Option<ODataFault> + Send>;
pub type Log = VecDeque<ODataRequest>;

impl System {
    /// The latest OData requests, oldest first.
    pub fn odata_requests(&self) -> Vec<ODataRequest> {
        lock(&self.odata.log).iter().cloned().collect()
    }

    /// Runs `hook` before each OData request, one at a time. It replaces any earlier hook.
    pub fn on_odata(&self, hook: impl FnMut(&System, &ODataRequest) -> Option<ODataFault> + Send + 'static) {
        *lock(&self.odata.hook) = Some(Box::new(hook));
    }

    pub(super) fn announce_odata(&self, request: &ODataRequest) -> Option<ODataFault> {
        let mut log = lock(&self.odata.log);
        log.push_back(request.clone());
        if log.len() > LOG_LENGTH {
            log.pop_front();
        }
        drop(log);
        let calls = self.count(|stats| (stats.calls += 1, stats.calls).1);
        let fault = lock(&self.odata.hook).as_mut().and_then(|hook| hook(self, request));
        fault.or(self.options.drop_every.filter(|&every| calls.is_multiple_of(every)).map(|_| ODataFault::Drop))
    }
}
