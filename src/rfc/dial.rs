//! Opens a TCP connection, directly or through SAProuters.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use secrecy::ExposeSecret;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::RfcError;
use super::conversation::{gateway_text, message};
use super::frame::{NI_PING, NI_PONG, NI_ROUTE, NI_ROUTE_ERROR};
use crate::config::{Address, Route};

/// Far above any answer of a router or a message server.
const MAX_ANSWER: usize = 1 << 20;

/// A stream that leads to `target`, ready for its first NI message. The caller limits the time.
pub async fn dial(target: &Address, route: &Route) -> Result<TcpStream, RfcError> {
    let failed = |reason| unreachable(target, route, reason);
    let Some(first) = route.0.first() else { return connect(target).await.map_err(|error| failed(error.to_string())) };
    let ask = async {
        let mut stream = connect(&first.address).await?;
        let answer = exchange(&mut stream, &route_request(target, route)).await?;
        Ok((stream, answer))
    };
    let (stream, answer) = ask.await.map_err(|error: io::Error| failed(error.to_string()))?;
    match answer.strip_prefix(NI_ROUTE_ERROR) {
        None if answer == NI_PONG => Ok(stream),
        Some([_, _, _, a, b, c, d, text @ ..]) => {
            // What a router says is not ours to trust with a password.
            let passwords = route.0.iter().map(|hop| hop.password.expose_secret()).filter(|word| !word.is_empty());
            let text = passwords.fold(gateway_text(text), |text, password| text.replace(password, "***"));
            Err(failed(format!("{text} (return code {})", i32::from_be_bytes([*a, *b, *c, *d]))))
        }
        _ => Err(failed("what answers there is not a SAProuter".into())),
    }
}

pub(super) async fn dial_within(limit: Duration, target: &Address, route: &Route) -> Result<TcpStream, RfcError> {
    within(limit, async { Ok(dial(target, route).await) }).await.map_err(|reason| unreachable(target, route, reason))?
}

pub(super) async fn within<T>(limit: Duration, step: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    tokio::time::timeout(limit, step).await.unwrap_or_else(|_| Err(format!("no answer within {limit:?}")))
}

fn unreachable(target: &Address, route: &Route, reason: String) -> RfcError {
    match route.0.is_empty() {
        true => RfcError::Connect { address: target.to_string(), reason },
        false => RfcError::Router { route: route.to_string(), target: target.to_string(), reason },
    }
}

async fn connect(address: &Address) -> io::Result<TcpStream> {
    let stream = TcpStream::connect((address.host.as_str(), address.port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Sends one NI message and reads the one that answers it, and not a byte more.
pub(super) async fn exchange(stream: &mut TcpStream, request: &[u8]) -> io::Result<Vec<u8>> {
    stream.write_all(&message(request)).await?;
    next_message(stream, MAX_ANSWER).await
}

/// The next NI message other than a ping, if it has at most `limit` bytes.
pub(super) async fn next_message(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    limit: usize,
) -> io::Result<Vec<u8>> {
    let closed = || io::Error::other("it closed the connection");
    loop {
        let length = stream.read_u32().await.map_err(|_| closed())? as usize;
        if length > limit {
            return Err(io::Error::other("what answers there does not speak SAP's protocol"));
        }
        // Grows as bytes come, so that a false length reserves little.
        let mut bytes = Vec::with_capacity(length.min(MAX_ANSWER));
        if (&mut *stream).take(length as u64).read_to_end(&mut bytes).await? < length {
            return Err(closed());
        }
        if bytes != NI_PING {
            return Ok(bytes);
        }
        stream.write_all(&message(NI_PONG)).await?;
    }
}

/// This side's address, as far as SAP's hello has room for it.
pub(super) fn own_address(stream: &TcpStream) -> Ipv4Addr {
    match stream.local_addr() {
        Ok(SocketAddr::V4(own)) => *own.ip(),
        _ => Ipv4Addr::LOCALHOST,
    }
}

/// Lists every router, the one that is asked included, and then the target.
fn route_request(target: &Address, route: &Route) -> Vec<u8> {
    let stops = route.0.iter().map(|hop| (&hop.address, hop.password.expose_secret())).chain([(target, "")]);
    let entries: Vec<_> =
        stops.map(|(Address { host, port }, password)| format!("{host}\0{port}\0{password}\0")).collect();
    let (routers, all) = (route.0.len() as u8, entries.concat());
    // Route format 2, NI version 40, the entries, talk mode 0 (NI messages), and the entries still ahead.
    let head = [2, 40, routers + 1, 0, 0, 0, routers];
    let lengths = [all.len(), entries[0].len()].map(|length| (length as u32).to_be_bytes());
    [NI_ROUTE, &head[..], lengths.as_flattened(), all.as_bytes()].concat()
}
