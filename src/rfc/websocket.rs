//! WebSocket RFC's wire: bare records in binary messages, over TLS.

use std::net::Ipv4Addr;

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::{FutureExt, SinkExt, StreamExt};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};

use super::connection::{Ending, Fault, Wire};
use super::conversation::{KEPT_CAPACITY, MAX_REPLY, walk_to_end};
use super::record::Malformed;
use super::{Destination, RfcError, handshake};
use crate::http;

const PATH: &str = "/sap/bc/rfc";

pub(super) struct WebSocketWire {
    socket: WebSocketStream<reqwest::Upgraded>,
    records: Vec<u8>,
    /// How many bytes of them are known to be whole records.
    whole: usize,
}

impl WebSocketWire {
    /// A WebSocket that is ready for its logon, and that logon.
    pub async fn open(to: &Destination) -> Result<(Box<dyn Wire>, Vec<u8>), RfcError> {
        let (logon, key) = (handshake::logon(to, Ipv4Addr::LOCALHOST)?, generate_key());
        let upgrade = |url| {
            // Each WebSocket is a session of its own.
            http::Request { in_session: false, ..http::Request::get(url) }
                .header("connection", "Upgrade")
                .header("upgrade", "websocket")
                .header("sec-websocket-version", "13")
                .header("sec-websocket-key", &key)
                .header("sec-websocket-protocol", "rfc.sap.com")
                .header("sap-client", &to.client)
                .header("sap-language", to.language)
                .header("sap-rfc-subtype", "sync")
                .header("sap-rfc-options", "rfc-delta=off")
        };
        let mut reply = to.send(&format!("{PATH}?sap-apc-stateful=true"), "the logon", upgrade).await?;
        let agrees = reply.header("sec-websocket-accept") == Some(&derive_accept_key(key.as_bytes()));
        let Some(stream) = reply.take_connection().filter(|_| agrees) else {
            let reason = format!("it answers with status {}, and opens no WebSocket", reply.status);
            return Err(RfcError::Service { address: to.address(), path: PATH, reason });
        };
        let config = WebSocketConfig::default().max_message_size(Some(MAX_REPLY)).max_frame_size(Some(MAX_REPLY));
        let socket = WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await;
        Ok((Box::new(Self { socket, records: Vec::new(), whole: 0 }), logon))
    }
}

impl From<tungstenite::Error> for Fault {
    fn from(error: tungstenite::Error) -> Self {
        Self::Lost(error.to_string())
    }
}

#[async_trait]
impl Wire for WebSocketWire {
    async fn send(&mut self, records: &[u8]) -> Result<(), Fault> {
        Ok(self.socket.send(Message::binary(records.to_vec())).await?)
    }

    async fn receive(&mut self) -> Result<Option<Ending>, Fault> {
        loop {
            match self.socket.next().await.transpose()? {
                Some(Message::Binary(bytes)) => self.records.extend_from_slice(&bytes),
                Some(Message::Close(Some(close))) if !close.reason.is_empty() => {
                    return Err(Fault::Lost(close.reason.escape_debug().to_string()));
                }
                Some(Message::Close(_)) | None => {
                    return Err(Fault::Lost("the other side closed the WebSocket".into()));
                }
                // The library answers pings.
                Some(_) => continue,
            }
            match walk_to_end(&self.records, &mut self.whole) {
                Ok(()) => return Ok(None),
                Err(Malformed::CutOff) if self.records.len() <= MAX_REPLY => {}
                Err(_) => return Err(Fault::Garbled("a record does not end where it should")),
            }
        }
    }

    fn records(&self) -> &[u8] {
        &self.records
    }

    fn clear(&mut self) {
        self.records.clear();
        self.records.shrink_to(KEPT_CAPACITY);
        self.whole = 0;
    }

    /// There is no message for it: closing the WebSocket ends its session.
    fn cancel(mut self: Box<Self>) -> BoxFuture<'static, ()> {
        self.log_off();
        Box::pin(async move { while let Some(Ok(_)) = self.socket.next().await {} })
    }

    fn log_off(&mut self) {
        let _ = self.socket.close(None).now_or_never();
    }
}
