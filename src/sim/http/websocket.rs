//! WebSocket RFC: the records of logons, calls and replies in binary messages.

use std::io::{self, ErrorKind};

use futures::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::{Answer, Request, add_header, headers, log_on, response};
use crate::rfc::record::tag;
use crate::sim::request::Request as Call;
use crate::sim::session::Session;
use crate::sim::system::System;
use crate::sim::turn::Turn;

pub const PATH: &str = "/sap/bc/rfc";
const PROTOCOL: &str = "rfc.sap.com";

type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub fn answer(system: &System, request: &Request) -> Answer {
    if let Err(refusal) = log_on(system, request) {
        return Answer::Whole(*refusal);
    }
    let is_rfc = headers(request, "sec-websocket-protocol").any(|offered| offered.contains(PROTOCOL));
    let Some(key) = headers(request, "sec-websocket-key").next().filter(|_| is_rfc) else {
        return Answer::Whole(response(400, "text/plain", format!("expected a WebSocket for {PROTOCOL}")));
    };
    let (mut reply, accept) = (response(101, "text/plain", ""), derive_accept_key(key.as_bytes()));
    add_header(&mut reply, "connection", "Upgrade");
    add_header(&mut reply, "upgrade", "websocket");
    add_header(&mut reply, "sec-websocket-accept", &accept);
    add_header(&mut reply, "sec-websocket-protocol", PROTOCOL);
    Answer::Upgrade(reply, |system, request, stream| Box::pin(converse(system, request, stream)))
}

async fn converse(system: &System, request: Request, stream: TokioIo<Upgraded>) -> io::Result<()> {
    let socket = &mut Socket::from_raw_socket(stream, Role::Server, None).await;
    // SAP does not answer a logon that brings a session id.
    let logon = Some(receive(socket).await?).filter(|logon| logon.record(tag::SESSION).is_none());
    let (session, reply) = Session::log_on(system, &logon.ok_or(ErrorKind::InvalidData)?, true);
    send(system, socket, &reply.records).await?;
    let Some(mut session) = session else { return Ok(()) };
    session.deltas &= !headers(&request, "sap-rfc-options").any(|options| options.contains("rfc-delta=off"));
    while let Some(turn) = Turn::begin(system, receive(socket).await?) {
        if !turn.delay.is_zero() && tokio::time::timeout(turn.delay, receive(socket)).await.is_ok() {
            system.count(|stats| stats.cancels += 1);
            break;
        }
        let reply = turn.reply(&session);
        send(system, socket, &reply.records[..reply.records.len() / if turn.is_cut() { 2 } else { 1 }]).await?;
        if reply.ends || turn.is_cut() {
            break;
        }
    }
    // Closing with the caller's pongs unread would reset the connection before it has read the reply.
    socket.close(None).await.map_err(io::Error::other)?;
    receive(socket).await.map(drop)
}

async fn receive(socket: &mut Socket) -> io::Result<Call> {
    loop {
        match socket.next().await {
            Some(Ok(Message::Binary(records))) => return Call::parse(&records).ok_or(ErrorKind::InvalidData.into()),
            Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
            _ => return Err(ErrorKind::ConnectionAborted.into()),
        }
    }
}

async fn send(system: &System, socket: &mut Socket, records: &[u8]) -> io::Result<()> {
    let options = &system.options;
    system.count(|stats| stats.bytes_sent += records.len() as u64);
    for piece in records.chunks(if options.whole_messages { usize::MAX } else { options.frame_bytes.max(1).into() }) {
        if options.pings {
            socket.feed(Message::Ping("sim".into())).await.map_err(io::Error::other)?;
        }
        socket.feed(Message::binary(piece.to_vec())).await.map_err(io::Error::other)?;
    }
    socket.flush().await.map_err(io::Error::other)
}
