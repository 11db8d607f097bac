//! The means by which tests watch and disturb OData requests.

use crate::sim::system::System;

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

impl System {
    /// The latest OData requests, oldest first.
    pub fn odata_requests(&self) -> Vec<ODataRequest> {
        self.odata.requests.latest()
    }

    /// Runs `hook` before each OData request, one at a time. It replaces any earlier hook.
    pub fn on_odata(&self, hook: impl FnMut(&System, &ODataRequest) -> Option<ODataFault> + Send + 'static) {
        self.odata.requests.set_hook(Box::new(hook));
    }

    pub(super) fn announce_odata(&self, request: &ODataRequest) -> Option<ODataFault> {
        let is_picked = self.count_call();
        self.odata.requests.announce(self, request).or(is_picked.then_some(ODataFault::Drop))
    }
}
