//! One logged-on TCP connection: the only code here that touches a socket.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::conversation::{self, Conversation, Event, Receiver, gateway_text};
use super::frame::{self, Header, function};
use super::handshake::{self, LOGON_FUNCTION};
use super::outcome::Outcome;
use super::{Destination, Reply, Request, RfcError, dial};
use crate::config::Gateway;

/// The gateway answers the handshake itself, so this can be short however busy the system is.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the gateway gets to confirm a cancel by closing the connection.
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
enum Fault {
    Lost(String),
    Garbled(&'static str),
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Lost(error.to_string())
    }
}

const OUT_OF_TURN: Fault = Fault::Garbled("a frame came out of turn");

pub(super) struct Connection {
    stream: TcpStream,
    receiver: Receiver,
    conversation: Conversation,
    state: State,
}

impl Connection {
    /// Connects and logs on.
    pub async fn open(destination: &Destination) -> Result<Self, RfcError> {
        let limit = HANDSHAKE_TIMEOUT.min(destination.timeout);
        let gateway = destination.gateway().ok_or_else(|| RfcError::Unsupported {
            place: "the logon".into(),
            feature: destination.way.to_string(),
            remedy: "give ashost and sysnr",
        })?;
        let connect =
            async { Ok(Self::connect(dial(&gateway.address, &destination.way.route()).await?, gateway).await) };
        let connected = match timeout(limit, connect).await.map_or_else(|late| Ok(Err(late)), |done| done.map(Ok))? {
            Ok(Ok(connected)) => Ok(connected),
            Ok(Err(Fault::Lost(reason))) => Err(reason),
            Ok(Err(Fault::Garbled(_))) => Err("what answers there is not an SAP gateway".into()),
            Err(_) => Err(format!("no answer within {limit:?}")),
        };
        let (mut connection, own_address, code_page) =
            connected.map_err(|reason| RfcError::Connect { address: destination.address(), reason })?;
        if code_page != *frame::CODE_PAGE {
            return Err(RfcError::Unsupported {
                place: format!("SAP at {}", destination.address()),
                feature: format!("code page {}", code_page.escape_ascii()),
                remedy: "connect to an application server that is Unicode and little-endian (code page 4103)",
            });
        }
        connection.log_on(destination, own_address).await?;
        Ok(connection)
    }

    async fn connect(stream: TcpStream, gateway: &Gateway) -> Result<(Self, Ipv4Addr, [u8; 4]), Fault> {
        let own_address = match stream.local_addr()?.ip() {
            IpAddr::V4(address) => address,
            IpAddr::V6(_) => Ipv4Addr::LOCALHOST,
        };
        let (receiver, conversation) = Default::default();
        let mut this = Self { stream, receiver, conversation, state: State::Broken };
        this.stream.write_all(&handshake::hello(own_address)).await?;
        match this.receive().await? {
            Event::Hello(0) => {}
            Event::Hello(code) => return Err(Fault::Lost(this.failure(code, 0))),
            _ => return Err(OUT_OF_TURN),
        }
        let granted = this.step(&handshake::initialize(gateway), function::INITIALIZE).await?;
        this.conversation = Conversation::granted(&granted);
        let allocated =
            this.step(&handshake::allocate(this.conversation, &gateway.address.host), function::ALLOCATE).await?;
        Ok((this, own_address, allocated.code_page()))
    }

    async fn log_on(&mut self, destination: &Destination, own_address: Ipv4Addr) -> Result<(), RfcError> {
        const PLACE: &str = "the logon";
        let last = self.exchange(destination, PLACE, &handshake::logon(destination, own_address)?).await?;
        let refused = |reason| {
            let Destination { client, user, .. } = destination.clone();
            RfcError::Logon { address: destination.address(), client, user, reason }
        };
        let outcome = match Outcome::of_logon(self.receiver.payload()) {
            Ok(outcome) => outcome,
            Err(_) if last.return_code == frame::RETURN_ENDED => {
                return Err(refused(self.failure(last.return_code, last.sap_return_code)));
            }
            Err(_) if last.is_failure() => return Err(self.ended(destination, PLACE, &last)),
            Err(error) => return Err(error),
        };
        let accepted = outcome.succeeded && !last.is_failure();
        match outcome.into_result(LOGON_FUNCTION) {
            // A user who may not ping is logged on all the same.
            Ok(()) | Err(RfcError::NotAuthorized { .. }) if accepted => self.state = State::Ready,
            Ok(()) => return Err(self.ended(destination, PLACE, &last)),
            Err(RfcError::Aborted { message, .. } | RfcError::Exception { message, .. }) => {
                return Err(refused(message.to_string()));
            }
            Err(RfcError::Dump { id, text, .. }) if id.contains("SIGNON") => return Err(refused(text)),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// Calls a function. `payload` is `request`, encoded.
    pub async fn call(&mut self, to: &Destination, request: &Request, payload: &[u8]) -> Result<Reply, RfcError> {
        let last = self.exchange(to, request.function(), payload).await?;
        let result = Reply::parse(self.receiver.payload(), request);
        if last.is_failure() {
            return match result {
                Err(RfcError::Corrupt { .. }) => Err(self.ended(to, request.function(), &last)),
                result => result,
            };
        }
        if matches!(result, Ok(_) | Err(RfcError::Exception { .. } | RfcError::NotAuthorized { .. })) {
            self.state = State::Ready;
        }
        self.receiver.clear();
        result
    }

    /// Answers pings for as long as the idle connection is sound.
    pub async fn keep_alive(&mut self) {
        let _ = self.receive().await;
        self.state = State::Broken;
    }

    /// Tells the gateway to stop the running call. The future waits for it to hang up.
    pub fn cancel(mut self) -> impl Future<Output = ()> {
        // Written at once, so that it also goes out when the runtime is about to stop.
        let frame = self.conversation.cancel();
        let written = self.stream.try_write(&frame).unwrap_or(0);
        async move {
            let hang_up = async {
                self.stream.write_all(&frame[written..]).await?;
                self.stream.shutdown().await?;
                // Closing with unread bytes would reset the connection, and might discard the cancel.
                tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
            };
            let _ = timeout(CANCEL_TIMEOUT, hang_up).await;
        }
    }

    /// Sends a request and receives its reply. Returns the reply's last header.
    async fn exchange(&mut self, to: &Destination, function: &str, payload: &[u8]) -> Result<Header, RfcError> {
        match timeout(to.timeout, self.send_and_receive(payload)).await {
            Ok(Ok(last)) => Ok(last),
            Ok(Err(Fault::Lost(reason))) => {
                self.state = State::Broken;
                Err(RfcError::Dropped { address: to.address(), function: function.into(), reason })
            }
            Ok(Err(Fault::Garbled(problem))) => Err(RfcError::corrupt(function, problem)),
            Err(_) => Err(RfcError::Timeout { address: to.address(), function: function.into(), limit: to.timeout }),
        }
    }

    async fn send_and_receive(&mut self, payload: &[u8]) -> Result<Header, Fault> {
        self.state = State::Broken;
        self.receiver.clear();
        let mut bursts = self.conversation.request(payload);
        let last_burst = bursts.pop().unwrap_or_default();
        for burst in bursts {
            self.step(&burst, function::SEND_DATA).await?;
        }
        self.stream.write_all(&last_burst).await?;
        self.state = State::Running;
        match self.receive().await? {
            Event::Frame(last) if last.is_last() || last.is_failure() => {
                self.state = State::Broken;
                Ok(last)
            }
            _ => Err(OUT_OF_TURN),
        }
    }

    /// Sends frames that the gateway itself answers, with one frame of the given function.
    async fn step(&mut self, frames: &[u8], answer: u8) -> Result<Header, Fault> {
        self.stream.write_all(frames).await?;
        match self.receive().await? {
            Event::Frame(header) if header.is_failure() => {
                Err(Fault::Lost(self.failure(header.return_code, header.sap_return_code)))
            }
            Event::Frame(header) if header.function == answer => Ok(header),
            _ => Err(OUT_OF_TURN),
        }
    }

    /// The next event other than a ping.
    async fn receive(&mut self) -> Result<Event, Fault> {
        loop {
            match self.receiver.event().map_err(Fault::Garbled)? {
                Some(Event::Ping) => self.stream.write_all(&conversation::message(frame::NI_PONG)).await?,
                Some(event) => return Ok(event),
                None if self.stream.read_buf(self.receiver.input()).await? > 0 => {}
                None => return Err(Fault::Lost("the other side closed the connection".into())),
            }
        }
    }

    fn failure(&self, code: u32, sap_code: u32) -> String {
        let text = gateway_text(self.receiver.payload());
        let text = if text.is_empty() { "the gateway ended the conversation" } else { &text };
        format!("{text} (return codes {code} and {sap_code})")
    }

    fn ended(&self, to: &Destination, function: &str, last: &Header) -> RfcError {
        let reason = self.failure(last.return_code, last.sap_return_code);
        RfcError::Dropped { address: to.address(), function: function.into(), reason }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.state == State::Ready {
            // Without this the gateway logs a broken connection. Nothing depends on it.
            let _ = self.stream.try_write(&self.conversation.deallocate());
        }
    }
}
