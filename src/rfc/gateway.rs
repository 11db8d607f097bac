//! Classic RFC's wire: a conversation with a gateway, perhaps under SNC.

use std::net::Ipv4Addr;

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::connection::{Ending, Fault, Wire};
use super::conversation::{self, Conversation, Event, Receiver, gateway_text};
use super::dial::{dial_within, own_address, within};
use super::frame::{self, Header, MAX_PAYLOAD, function};
use super::snc::{self, Channel, Initiator};
use super::{Destination, RfcError, handshake, logon_group};
use crate::config::{Classic, Gateway, Server};

const OUT_OF_TURN: Fault = Fault::Garbled("a frame came out of turn");

pub(super) struct GatewayWire {
    stream: TcpStream,
    receiver: Receiver,
    conversation: Conversation,
    snc: Option<Channel>,
    /// Under SNC, the records of the last reply. The receiver then has them as they travelled.
    unprotected: Vec<u8>,
}

impl GatewayWire {
    /// A conversation that is ready for its logon, and that logon.
    pub async fn open(to: &Destination, way: &Classic) -> Result<(Box<dyn Wire>, Vec<u8>), RfcError> {
        let limit = handshake::TIMEOUT.min(to.timeout);
        // Before any connection, so that SAP is not troubled for want of a library or a ticket.
        let initiator = match &way.snc {
            Some(snc) => {
                Some(Initiator::new(snc).await.map_err(|reason| RfcError::Snc { address: to.address(), reason })?)
            }
            None => None,
        };
        let gateway = match &way.server {
            Server::Application(gateway) => gateway.clone(),
            Server::Group(group) => logon_group::choose(group, way, limit).await?,
        };
        let stream = dial_within(limit, &gateway.address, &way.route).await?;
        let own_address = own_address(&stream);
        let (receiver, conversation, unprotected) = Default::default();
        let mut this = Self { stream, receiver, conversation, snc: None, unprotected };
        let reason = |fault| match fault {
            Fault::Lost(reason) | Fault::Snc(reason) => reason,
            Fault::Garbled(_) => "what answers there is not an SAP gateway".into(),
        };
        let address = || gateway.address.to_string();
        let greet = async { this.greet(&gateway, own_address, way.snc.is_some()).await.map_err(reason) };
        let code_page =
            within(limit, greet).await.map_err(|reason| RfcError::Connect { address: address(), reason })?;
        if code_page != *frame::CODE_PAGE {
            return Err(RfcError::Unsupported {
                place: format!("SAP at {}", address()),
                feature: format!("code page {}", code_page.escape_ascii()),
                remedy: "classic RFC needs a server that is Unicode and little-endian (code page 4103). Use RFC over \
                         SOAP instead: give url alone, without ashost or mshost",
            });
        }
        if let Some(initiator) = initiator {
            let secure = async { this.secure(initiator).await.map_err(reason) };
            within(limit, secure).await.map_err(|reason| RfcError::Snc { address: address(), reason })?;
        }
        Ok((Box::new(this), handshake::logon(to, own_address)?))
    }

    /// Opens the conversation, and returns the server's code page.
    async fn greet(&mut self, gateway: &Gateway, own_address: Ipv4Addr, snc: bool) -> Result<[u8; 4], Fault> {
        self.stream.write_all(&handshake::hello(own_address)).await?;
        match self.event().await? {
            Event::Hello(0) => {}
            Event::Hello(code) => return Err(Fault::Lost(self.failure(code, 0))),
            _ => return Err(OUT_OF_TURN),
        }
        let granted = self.step(&handshake::initialize(gateway, snc), function::INITIALIZE).await?;
        self.conversation = Conversation::granted(&granted);
        let allocate = handshake::allocate(self.conversation, &gateway.address.host);
        Ok(self.step(&allocate, function::ALLOCATE).await?.code_page())
    }

    /// Trades tokens until both sides know each other.
    async fn secure(&mut self, mut initiator: Initiator) -> Result<(), Fault> {
        loop {
            if let Some(frame) = initiator.take_frame() {
                self.send_pieces(&[frame], frame::SNC_ACTIVE | frame::SNC_INIT).await?;
                if let Some(ending) = self.last_frame().await? {
                    return Err(Fault::Lost(snc::refusal(self.receiver.payload()).unwrap_or(ending.reason)));
                }
            }
            if initiator.is_complete() {
                self.snc = Some(initiator.into_channel());
                return Ok(());
            }
            initiator = initiator.answered(self.receiver.payload().to_vec()).await.map_err(Fault::Snc)?;
            self.receiver.clear();
        }
    }

    async fn send_pieces(&mut self, pieces: &[impl AsRef<[u8]>], info2: u8) -> Result<(), Fault> {
        let mut bursts = self.conversation.request_of(pieces, info2);
        let last_burst = bursts.pop().unwrap_or_default();
        for burst in bursts {
            self.step(&burst, function::SEND_DATA).await?;
        }
        Ok(self.stream.write_all(&last_burst).await?)
    }

    async fn last_frame(&mut self) -> Result<Option<Ending>, Fault> {
        match self.event().await? {
            Event::Frame(last) if last.is_failure() => Ok(Some(Ending {
                reason: self.failure(last.return_code, last.sap_return_code),
                by_partner: last.return_code == frame::RETURN_ENDED,
            })),
            Event::Frame(last) if last.is_last() => Ok(None),
            _ => Err(OUT_OF_TURN),
        }
    }

    /// Sends frames that the gateway itself answers, with one frame of the given function.
    async fn step(&mut self, frames: &[u8], answer: u8) -> Result<Header, Fault> {
        self.stream.write_all(frames).await?;
        match self.event().await? {
            Event::Frame(header) if header.is_failure() => {
                Err(Fault::Lost(self.failure(header.return_code, header.sap_return_code)))
            }
            Event::Frame(header) if header.function == answer => Ok(header),
            _ => Err(OUT_OF_TURN),
        }
    }

    /// The next event other than a ping.
    async fn event(&mut self) -> Result<Event, Fault> {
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
}

#[async_trait]
impl Wire for GatewayWire {
    async fn send(&mut self, records: &[u8]) -> Result<(), Fault> {
        let pieces = records.chunks(MAX_PAYLOAD);
        let Some(snc) = &mut self.snc else { return self.send_pieces(&pieces.collect::<Vec<_>>(), 0).await };
        let pieces: Result<Vec<_>, _> = pieces.map(|piece| snc.protect(piece)).collect();
        self.send_pieces(&pieces.map_err(Fault::Snc)?, frame::SNC_ACTIVE).await
    }

    async fn receive(&mut self) -> Result<Option<Ending>, Fault> {
        let ending = self.last_frame().await?;
        if let Some(Err(problem)) =
            self.snc.as_mut().map(|snc| snc.unprotect(self.receiver.payload(), &mut self.unprotected))
        {
            // The gateway reports its own failures in clear. They explain an ending, and never count as a reply.
            self.unprotected.clear();
            return ending.map(Some).ok_or(Fault::Snc(problem));
        }
        Ok(ending)
    }

    fn records(&self) -> &[u8] {
        if self.snc.is_some() { &self.unprotected } else { self.receiver.payload() }
    }

    fn clear(&mut self) {
        self.receiver.clear();
        self.unprotected = Vec::new();
    }

    fn cancel(mut self: Box<Self>) -> BoxFuture<'static, ()> {
        // Written at once, so that it also goes out when the runtime is about to stop.
        let frame = self.conversation.cancel();
        let written = self.stream.try_write(&frame).unwrap_or(0);
        let hang_up = async move {
            self.stream.write_all(&frame[written..]).await?;
            self.stream.shutdown().await?;
            // Closing with unread bytes would reset the connection, and might discard the cancel.
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        };
        Box::pin(async { _ = hang_up.await })
    }

    fn log_off(&mut self) {
        let _ = self.stream.try_write(&self.conversation.deallocate());
    }
}
