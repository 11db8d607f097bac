//! Programs that register at the gateway, and calls to them.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver};

use parking_lot::{Condvar, Mutex};

use crate::rfc::frame::{HEADER_LEN, Header, NI_PING, NI_PONG, function};
use crate::rfc::record::{self, Reader, tag};
use crate::sim::system::System;
use crate::sim::{CLIENT, USER, ni, reply};

/// Where the second message of a registration has the program id.
const PROGRAM_ID: usize = 128;
/// The gateway's code for a registration that its access list forbids.
const DENIED: u32 = 720;
/// What some programs send in place of [`function::ACCEPT`].
const OTHER_ACCEPT: u8 = 0xd0;

/// The registered connections, by number.
#[derive(Default)]
pub struct Programs {
    links: Mutex<BTreeMap<usize, Registered>>,
    changed: Condvar,
    numbers: AtomicUsize,
}

struct Registered {
    program_id: String,
    is_ready: bool,
    link: Arc<Link>,
}

struct Link {
    stream: Mutex<TcpStream>,
    /// The payloads of the program's data frames.
    answers: Mutex<Receiver<Vec<u8>>>,
}

impl Link {
    fn send(&self, parts: &[&[u8]]) -> io::Result<()> {
        self.stream.lock().write_all(&ni::message(parts))
    }
}

impl Programs {
    fn update(&self, change: impl FnOnce(&mut BTreeMap<usize, Registered>)) {
        change(&mut self.links.lock());
        self.changed.notify_all();
    }

    /// Waits for a free connection, for as long as the program has any.
    fn take(&self, program_id: &str) -> Option<Arc<Link>> {
        let mut links = self.links.lock();
        loop {
            let mut own = links.values_mut().filter(|it| it.program_id == program_id).peekable();
            own.peek()?;
            if let Some(free) = own.find(|it| it.is_ready) {
                free.is_ready = false;
                return Some(free.link.clone());
            }
            self.changed.wait(&mut links);
        }
    }
}

/// Serves a connection whose hello asked to register a program.
pub fn serve_program(system: &System, stream: &TcpStream) -> io::Result<()> {
    let names = ni::read(stream)?;
    let program_id = names.get(PROGRAM_ID..).and_then(|rest| rest.split(|&byte| byte == 0).next());
    let program_id = String::from_utf8_lossy(program_id.ok_or(ErrorKind::InvalidData)?).trim().to_owned();
    let (sender, answers) = mpsc::channel();
    let link = Arc::new(Link { stream: stream.try_clone()?.into(), answers: answers.into() });
    if system.switches().deny_registration {
        let header = Header { function: function::ACCEPT, sap_return_code: DENIED, ..Header::default() };
        link.send(&[
            &header.to_bytes(),
            format!("*ERR*\0registration of {program_id} not allowed\0*ERR*\0").as_bytes(),
        ])?;
        return io::copy(&mut { stream }, &mut io::sink()).map(drop);
    }
    let programs = &system.deltaq.programs;
    let number = programs.numbers.fetch_add(1, Relaxed);
    programs.update(|links| _ = links.insert(number, Registered { program_id, is_ready: false, link: link.clone() }));
    system.in_background(System::send_waiting);
    let ended = (|| loop {
        let message = ni::read(stream)?;
        match Header::read(&message).map(|header| header.function) {
            None if message == NI_PING => link.send(&[NI_PONG])?,
            Some(function::ACCEPT | OTHER_ACCEPT) => {
                programs.update(|links| _ = links.entry(number).and_modify(|it| it.is_ready = true));
            }
            Some(function::ASEND_DATA | function::SAP_SEND) => _ = sender.send(message[HEADER_LEN..].to_vec()),
            _ => {}
        }
    })();
    programs.update(|links| _ = links.remove(&number));
    ended
}

/// The records of a call, with the caller's logon in front. `parameters` are records too.
pub(super) fn call_records(function: &str, parameters: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(parameters.len() + 512);
    reply::write_dialect(&mut out, true);
    record::write(&mut out, tag::SESSION, &fastrand::u128(..).to_be_bytes());
    let caller = [(tag::USER, USER), (tag::CLIENT, CLIENT), (tag::LANGUAGE, "E")];
    caller.into_iter().for_each(|(tag, text)| record::write_text(&mut out, tag, text));
    record::write(&mut out, tag::CALL, &[]);
    record::write_text(&mut out, tag::CALLER_RELEASE, "758");
    record::write_text(&mut out, tag::FUNCTION, function);
    record::write(&mut out, tag::PARAMETERS, &[]);
    out.extend_from_slice(parameters);
    record::write(&mut out, tag::END, &[]);
    out
}

impl System {
    /// Calls a function of a registered program, whose `parameters` are records. Returns the records of the answer,
    /// or `None` if no such program is registered or it left during the call.
    pub fn call_program(&self, program_id: &str, function: &str, parameters: &[u8]) -> Option<Vec<u8>> {
        let link = self.deltaq.programs.take(program_id)?;
        let answers = link.answers.lock();
        let conversation = std::array::from_fn(|_| fastrand::u8(b'0'..=b'9'));
        let header = |function| Header { function, conversation, connection_index: 1, ..Header::default() };
        link.send(&[&header(function::REGISTERED).to_bytes(), &[0; 45]]).ok()?;
        let records = call_records(function, parameters);
        self.count(|stats| stats.bytes_sent += records.len() as u64);
        for (index, piece) in records.chunks(self.options.frame_bytes.max(1).into()).enumerate() {
            let function = if index == 0 { function::ACCEPT_CONVERSATION } else { function::RECEIVE };
            link.send(&[&header(function).with_word(2, piece.len() as u32).to_bytes(), piece]).ok()?;
        }
        answers.recv().ok()
    }
}

/// Whether the records of an answer tell of success.
pub(super) fn succeeded(answer: &[u8]) -> bool {
    let mut reader = Reader::new(answer);
    std::iter::from_fn(|| reader.read().ok().flatten())
        .all(|(tag, _)| ![tag::ERROR_TEXT, tag::EXCEPTION].contains(&tag))
}
