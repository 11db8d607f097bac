//! Asks a message server which application server to log on to.

use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::RfcError;
use super::conversation::message;
use super::dial::{dial_within, exchange, within};
use crate::config::{Address, Classic, Gateway, LogonGroup};

const MAGIC: &[u8; 12] = b"**MESSAGE**\0";
const HEADER_LEN: usize = 110;
const ATTACH: u8 = 8;
const REQUEST: u8 = 1;
const DETACH: u8 = 4;
/// The group that every dialog server belongs to.
const ALL_SERVERS: &str = "SPACE";
const GARBLED: &str = "what answers there is not a message server";

/// The gateway of a server that the group offers now.
pub(super) async fn choose(group: &LogonGroup, way: &Classic, limit: Duration) -> Result<Gateway, RfcError> {
    let LogonGroup { host, service, name } = group;
    let failed = |reason| RfcError::MessageServer { address: format!("{host}:{service}"), group: name.clone(), reason };
    let unknown = || failed(format!("this machine's services file has no {service}, so msserv must give the port"));
    let mut stream = match dial_within(limit, &group.message_server().ok_or_else(unknown)?, &way.route).await {
        Err(RfcError::Connect { reason, .. }) => return Err(failed(reason)),
        dialled => dialled?,
    };
    let dispatcher = within(limit, ask(&mut stream, name)).await.map_err(failed)?;
    // It names the dispatcher, at 32nn. The gateway is at 33nn, and for SNC at 48nn.
    let port = dispatcher.port.checked_add(if way.snc.is_some() { 1600 } else { 100 });
    Ok(Gateway::at(Address { port: port.ok_or_else(|| failed(GARBLED.into()))?, ..dispatcher }))
}

async fn ask(stream: &mut TcpStream, group: &str) -> Result<Address, String> {
    let mut send = async |kind, body: &[u8]| {
        let answer = exchange(stream, &[&header(kind), body].concat()).await.map_err(|error| error.to_string())?;
        match answer.get(..HEADER_LEN).filter(|head| head.starts_with(MAGIC)).ok_or(GARBLED)?[13] as i8 {
            0 => Ok(answer),
            -20 => Err("it denies this host access (error -20)".to_string()),
            code => Err(format!("it answers with error {code}")),
        }
    };
    send(ATTACH, &[]).await?;
    let server = match group.eq_ignore_ascii_case(ALL_SERVERS) {
        true => any_server(&send(REQUEST, &list_request()).await?),
        false => best_server(&send(REQUEST, &best_request(group)).await?),
    };
    let _ = stream.write_all(&message(&header(DETACH))).await;
    server.ok_or_else(|| "it has no such group, or no running server in it".into())
}

fn header(kind: u8) -> [u8; HEADER_LEN] {
    let (mut header, nobody) = ([0; HEADER_LEN], format!("{:40}", "-"));
    let to = if kind == REQUEST { "MSG_SERVER" } else { &nobody };
    header[..12].copy_from_slice(MAGIC);
    header[12] = 4; // The version.
    header[14..][..to.len()].copy_from_slice(to.as_bytes());
    header[66..68].copy_from_slice(&[2, kind]);
    header[68..108].copy_from_slice(nobody.as_bytes());
    header
}

fn best_request(group: &str) -> Vec<u8> {
    let (length, name) = ((group.len() as u32 + 4).to_be_bytes(), format!("{group:\0<40}"));
    [&[0x2c, 0, 1, 0][..], &[0; 40], &length, name.as_bytes(), &[1, 0, 0, 0, 0, 0x34, 0, 0]].concat()
}

/// After the echo of the request come a port, and a host with its length.
fn best_server(answer: &[u8]) -> Option<Address> {
    let ([0x2c, 0, ..], [a, b, c, d, rest @ ..]) = (answer.get(HEADER_LEN..)?, answer.get(202..)?) else { return None };
    address(str::from_utf8(rest.get(..u16::from_be_bytes([*c, *d]).into())?).ok()?, u16::from_be_bytes([*a, *b]))
}

fn list_request() -> Vec<u8> {
    [&[0x1e, 0, 1, 1, 2, 0, 0, 0, 0, 0, 0, 0x1d][..], &[0; 40]].concat()
}

/// One of the listed servers that have dialog processes, by chance. A line is `KEY=value|KEY=value`.
fn any_server(answer: &[u8]) -> Option<Address> {
    let text = String::from_utf8_lossy(answer[HEADER_LEN..].strip_prefix(&[0x1e, 0])?.get(2..)?);
    let server = |line: &str| {
        let value = |key| line.split('|').find_map(|pair| pair.strip_prefix(key));
        value("SAPSRV=").filter(|services| services.contains("DIA"))?;
        address(value("HOSTNAME=")?, value("PORT=")?.trim().parse().ok()?)
    };
    fastrand::choice(text.lines().filter_map(server).collect::<Vec<_>>())
}

fn address(host: &str, port: u16) -> Option<Address> {
    let host = host.trim_matches([' ', '\0']);
    (!host.is_empty() && !host.contains(char::is_control) && port > 0).then(|| Address { host: host.into(), port })
}
