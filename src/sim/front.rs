//! What stands before the gateway: SAProuters and the message server. Both answer on the RFC port.

use super::system::System;
use super::{Options, SYSTEM_ID};
use crate::rfc::frame::{NI_PONG, NI_ROUTE, NI_ROUTE_ERROR};

const HOST: &str = "127.0.0.1";
const MESSAGE: &[u8] = b"**MESSAGE**\0";
const HEADER_LEN: usize = 110;
const GROUPS: [&str; 2] = ["PUBLIC", "SPACE"];

pub enum Answer {
    /// The connection goes on after this.
    Message(Vec<u8>),
    /// It closes, perhaps after a message.
    Last(Option<Vec<u8>>),
}

/// The answer to a message that came to `port`, or `None` if it is for the gateway.
pub fn answer(system: &System, port: u16, message: &[u8]) -> Option<Answer> {
    if let Some(route) = message.strip_prefix(NI_ROUTE) {
        return Some(match follow(&system.options, port, route) {
            Ok(routers) => {
                system.count(|stats| stats.router_hops += routers as u64);
                Answer::Message(NI_PONG.into())
            }
            Err((code, text)) => {
                let text = format!("*ERR*\x001\0{text}\0{code}\0NI (network interface)\0*ERR*\0");
                let numbers = [code, text.len() as i32].map(i32::to_be_bytes);
                Answer::Last(Some([NI_ROUTE_ERROR, &[40, 0, 0][..], numbers.as_flattened(), text.as_bytes()].concat()))
            }
        });
    }
    let (header, body) = message.split_at_checked(HEADER_LEN).filter(|_| message.starts_with(MESSAGE))?;
    Some(message_server(system, port, header, body).map_or(Answer::Last(None), Answer::Message))
}

/// Plays every router of a route, and counts them. It dials nothing, so the route must end at its own port.
fn follow(options: &Options, port: u16, route: &[u8]) -> Result<usize, (i32, String)> {
    let malformed = || (-93, "internal error".to_string());
    let Some((&[2, _, count, 0, _, _, left, ref lengths @ ..], entries)) = route.split_first_chunk::<15>() else {
        return Err(malformed());
    };
    let words: Vec<_> = str::from_utf8(entries).map_err(|_| malformed())?.split_terminator('\0').collect();
    let (stops @ [first, .., [host, service, _]], []) = words.as_chunks::<3>() else { return Err(malformed()) };
    let expected = [entries.len(), first.concat().len() + 3].map(|length| (length as u32).to_be_bytes());
    if lengths != expected.as_flattened() || [count, left].map(usize::from) != [stops.len(), stops.len() - 1] {
        return Err(malformed());
    }
    let routers = &stops[..stops.len() - 1];
    if routers.iter().zip(&options.router_passwords).any(|([.., given], password)| given != password) {
        return Err((-94, format!("saprouter: route permission denied ({HOST} to {host}, {service})")));
    } else if *service != port.to_string() {
        return Err((-92, format!("partner '{host}:{service}' not reached")));
    }
    Ok(routers.len())
}

fn message_server(system: &System, port: u16, header: &[u8], body: &[u8]) -> Option<Vec<u8>> {
    let mut reply = header.to_vec();
    reply[14..54].copy_from_slice(&header[68..108]);
    reply[68..108].copy_from_slice(format!("{:\0<40}", "MSG_SERVER").as_bytes());
    match header[67] {
        8 => reply[57] = 1,
        1 => {
            reply[66] = 3;
            system.count(|stats| stats.group_lookups += 1);
            reply.extend(servers(dispatcher(&system.options, port), body)?);
        }
        _ => return None,
    }
    Some(reply)
}

/// The port that clients take to lie this far below the gateway's. Nothing listens there.
fn dispatcher(options: &Options, gateway: u16) -> u16 {
    gateway.saturating_sub(if options.snc_lib.is_some() { 1600 } else { 100 })
}

fn servers(port: u16, request: &[u8]) -> Option<Vec<u8>> {
    let list = |lines: &str| [&[0x1e, 0, 1, 3], lines.as_bytes(), &[0]].concat();
    Some(match request {
        [0x1e, _, _, _, _, _, _, _, _, _, _, 0x1d, ..] => {
            list(&format!("ASNAME=sim_{SYSTEM_ID}_00|HOSTNAME={HOST}|PORT={port}|SAPSRV=DIA UPD BTC ICM \n"))
        }
        [0x1e, ..] => list(&GROUPS.map(|group| format!("GROUP={group}|HOSTNAME={HOST}|PORT={port}\n")).concat()),
        [0x2c, ..] if !GROUPS.iter().any(|group| request.get(48..88) == Some(format!("{group:\0<40}").as_bytes())) => {
            vec![0x2c, 5, 1, 3]
        }
        [0x2c, ..] => {
            let numbers = [port, HOST.len() as u16].map(u16::to_be_bytes);
            [&[0x2c, 0, 1, 3], request.get(4..92)?, numbers.as_flattened(), HOST.as_bytes(), b" "].concat()
        }
        _ => return None,
    })
}
