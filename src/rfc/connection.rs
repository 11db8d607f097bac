//! One logged-on connection, over whichever wire carries its records.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio::time::timeout;

use super::gateway::GatewayWire;
use super::handshake::LOGON_FUNCTION;
use super::outcome::Outcome;
use super::websocket::WebSocketWire;
use super::{Destination, Reply, Request, RfcError};
use crate::config::Way;

/// How long the other side gets to confirm a cancel by closing the connection.
pub(super) const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// A whole request is out and its reply is not in.
    Running,
    /// Good for nothing but closing.
    Broken,
}

/// A failure below the records.
pub(super) enum Fault {
    Lost(String),
    Garbled(&'static str),
    /// SNC could not protect a message, or one that arrived is not protected as it must be.
    Snc(String),
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Lost(error.to_string())
    }
}

/// Why a reply is the last of its conversation.
pub(super) struct Ending {
    pub reason: String,
    /// ABAP ended it, and not the gateway.
    pub by_partner: bool,
}

/// Carries the records of one request at a time, and those of its reply.
#[async_trait]
pub(super) trait Wire: Send {
    async fn send(&mut self, records: &[u8]) -> Result<(), Fault>;

    /// Waits for a whole reply, and answers pings meanwhile.
    async fn receive(&mut self) -> Result<Option<Ending>, Fault>;

    /// What has been received since the last [`Self::clear`].
    fn records(&self) -> &[u8];

    fn clear(&mut self);

    /// Stops the running call. The future waits for the other side to hang up.
    fn cancel(self: Box<Self>) -> BoxFuture<'static, ()>;

    /// Ends an idle conversation without waiting. Nothing depends on it but SAP's log.
    fn log_off(&mut self);
}

pub(super) struct Connection {
    /// `None` once cancelled.
    wire: Option<Box<dyn Wire>>,
    state: State,
}

impl Connection {
    /// Connects and logs on. SOAP has no connections of this kind.
    pub async fn open(destination: &Destination) -> Result<Self, RfcError> {
        let (wire, logon): (Box<dyn Wire>, _) = match &destination.way {
            Way::Classic(classic) => GatewayWire::open(destination, classic).await?,
            _ => WebSocketWire::open(destination).await?,
        };
        let mut connection = Self { wire: Some(wire), state: State::Broken };
        connection.log_on(destination, &logon).await?;
        Ok(connection)
    }

    fn wire(&mut self) -> &mut dyn Wire {
        self.wire.as_deref_mut().expect("a cancel consumes the connection")
    }

    async fn log_on(&mut self, to: &Destination, logon: &[u8]) -> Result<(), RfcError> {
        const PLACE: &str = "the logon";
        let ending = self.exchange(to, PLACE, logon).await?;
        let outcome = match (Outcome::of_logon(self.wire().records()), &ending) {
            (Ok(outcome), _) => outcome,
            (Err(_), Some(Ending { reason, by_partner: true })) => return Err(to.refused(reason.clone())),
            (Err(_), Some(ending)) => return Err(dropped(to, PLACE, &ending.reason)),
            (Err(error), None) => return Err(error),
        };
        self.wire().clear();
        let accepted = outcome.succeeded && ending.is_none();
        match outcome.into_result(LOGON_FUNCTION) {
            // A user who may not ping is logged on all the same.
            Ok(()) | Err(RfcError::NotAuthorized { .. }) if accepted => self.state = State::Ready,
            Ok(()) => return Err(dropped(to, PLACE, &ending.map(|ending| ending.reason).unwrap_or_default())),
            Err(RfcError::Aborted { message, .. } | RfcError::Exception { message, .. }) => {
                return Err(to.refused(message.to_string()));
            }
            Err(RfcError::Dump { id, text, .. }) if id.contains("SIGNON") => return Err(to.refused(text)),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// Calls a function. `payload` is `request`, encoded.
    pub async fn call(&mut self, to: &Destination, request: &Request, payload: &[u8]) -> Result<Reply, RfcError> {
        let ending = self.exchange(to, request.function(), payload).await?;
        let result = Reply::parse(self.wire().records(), request);
        self.wire().clear();
        match (&result, ending) {
            (Err(RfcError::Corrupt { .. }), Some(ending)) => {
                return Err(dropped(to, request.function(), &ending.reason));
            }
            (Ok(_) | Err(RfcError::Exception { .. } | RfcError::NotAuthorized { .. }), None) => {
                self.state = State::Ready
            }
            _ => {}
        }
        result
    }

    /// Answers pings for as long as the idle connection is sound.
    pub async fn keep_alive(&mut self) {
        let _ = self.wire().receive().await;
        self.state = State::Broken;
    }

    /// Tells SAP to stop the running call. The future waits briefly for it to hang up.
    pub fn cancel(mut self) -> impl Future<Output = ()> {
        let hang_up = self.wire.take().map(Wire::cancel);
        async move { _ = timeout(CANCEL_TIMEOUT, futures::future::OptionFuture::from(hang_up)).await }
    }

    /// Sends a request and receives its reply.
    async fn exchange(&mut self, to: &Destination, function: &str, payload: &[u8]) -> Result<Option<Ending>, RfcError> {
        let send_and_receive = async {
            self.state = State::Broken;
            self.wire().clear();
            self.wire().send(payload).await?;
            self.state = State::Running;
            let ending = self.wire().receive().await;
            // After a garbled frame the call may still be running.
            self.state = if matches!(ending, Err(Fault::Garbled(_))) { State::Running } else { State::Broken };
            ending
        };
        match timeout(to.timeout, send_and_receive).await {
            Ok(Ok(ending)) => Ok(ending),
            Ok(Err(Fault::Lost(reason))) => Err(dropped(to, function, &reason)),
            Ok(Err(Fault::Garbled(problem))) => Err(RfcError::corrupt(function, problem)),
            Ok(Err(Fault::Snc(reason))) => Err(RfcError::Snc { address: to.address(), reason }),
            Err(_) => Err(RfcError::Timeout { address: to.address(), function: function.into(), limit: to.timeout }),
        }
    }
}

pub(super) fn dropped(to: &Destination, function: &str, reason: &str) -> RfcError {
    RfcError::Dropped { address: to.address(), function: function.into(), reason: reason.into() }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.state == State::Ready {
            self.wire().log_off();
        }
    }
}
