//! One RFC connection as the gateway sees it: the handshake, frames in and out, keep-alives and cancels.

use std::cell::RefCell;
use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use super::request::{MAX_REQUEST, Request};
use super::session::{Reply, Session};
use super::system::System;
use super::turn::Turn;
use super::{front, ni, snc};
use crate::rfc::frame::{self, HEADER_LEN, HELLO_LEN, Header, NI_PING, NI_PONG, REGISTER, RETURN_ENDED, function};
use crate::rfc::record::LOGON_PREFIX;
use crate::rfc::snc::Channel;

/// The return code with which the gateway refuses a conversation.
const RETURN_REFUSED: u32 = 20;

/// Serves a connection until either side ends it. Whatever is not RFC ends it too.
pub fn serve(system: &System, stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let conversation = std::array::from_fn(|_| fastrand::u8(b'0'..=b'9'));
    let mut header = Header { info3: 1, info4: 2, info: 1, conversation, connection_index: 1, ..Header::default() };
    header.parameters[21..25].copy_from_slice(system.options.code_page.to_string().as_bytes());
    let connection = Connection { system, stream, header, snc: RefCell::default() };
    if connection.greet()? == REGISTER {
        return super::deltaq::serve_program(system, stream);
    }
    let is_known = connection.secure()?;
    let logon = connection.request()?;
    let logon = logon.strip_prefix(&LOGON_PREFIX).and_then(Request::parse).ok_or(ErrorKind::InvalidData)?;
    system.count(|stats| stats.logons += 1);
    let (session, reply) = Session::log_on(system, &logon, is_known);
    connection.send(&connection.frames(&reply)?)?;
    let Some(session) = session else { return Ok(()) };
    while connection.answer(&session)? {}
    Ok(())
}

struct Connection<'a> {
    system: &'a System,
    stream: &'a TcpStream,
    /// What all of the gateway's frames have in common.
    header: Header,
    snc: RefCell<Option<Channel>>,
}

impl Connection<'_> {
    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        self.system.count(|stats| stats.bytes_sent += bytes.len() as u64);
        { self.stream }.write_all(bytes)
    }

    fn send_message(&self, message: &[u8]) -> io::Result<()> {
        self.send(&ni::message(&[message]))
    }

    /// The next frame, or `None` after a keep-alive. A cancel ends the connection.
    fn frame(&self) -> io::Result<Option<(Header, Vec<u8>)>> {
        let message = ni::read(self.stream)?;
        if message == NI_PING {
            return self.send_message(NI_PONG).map(|()| None);
        } else if message == NI_PONG {
            return Ok(None);
        }
        let header = Header::read(&message).ok_or(ErrorKind::InvalidData)?;
        if header.function == function::CANCEL {
            self.system.count(|stats| stats.cancels += 1);
            let done = Header { function: function::CANCELED, info3: 8, return_code: RETURN_ENDED, ..self.header };
            self.send_message(&done.to_bytes())?;
        }
        match header.function {
            function::CANCEL | function::DEALLOCATE => Err(ErrorKind::ConnectionAborted.into()),
            _ => Ok(Some((header, message))),
        }
    }

    /// Answers the hello, and returns its kind.
    fn greet(&self) -> io::Result<u8> {
        let mut hello = ni::read(self.stream)?;
        while let Some(answer) = front::answer(self.system, self.stream.local_addr()?.port(), &hello) {
            match answer {
                front::Answer::Message(message) => self.send_message(&message)?,
                front::Answer::Last(message) => {
                    message.iter().try_for_each(|message| self.send_message(message))?;
                    return Err(ErrorKind::ConnectionAborted.into());
                }
            }
            hello = ni::read(self.stream)?;
        }
        if hello.len() != HELLO_LEN {
            return Err(ErrorKind::InvalidData.into());
        }
        hello[20..24].copy_from_slice(&self.header.code_page());
        (hello[29], hello[55]) = (0x0f, hello[55] | 0x30);
        self.send_message(&hello).map(|()| hello[1])
    }

    /// Goes through SNC's handshake if the system has SNC, and tells whether that has named the user.
    fn secure(&self) -> io::Result<bool> {
        let options = &self.system.options;
        let Some(library) = &options.snc_lib else { return Ok(false) };
        let mut channel = snc::channel(library, options).map_err(io::Error::other)?;
        while !channel.context.is_complete() {
            let records = snc::accept(&mut channel, &self.payload()?).map_err(|reason| self.refuse(&reason))?;
            self.send(&self.frames(&Reply { records, ends: false })?)?;
        }
        Ok(snc::is_user(self.snc.borrow_mut().insert(channel)))
    }

    /// Ends the conversation with a text of the gateway's own.
    fn refuse(&self, reason: &str) -> io::Error {
        let header = Header { function: function::SAP_SEND, return_code: RETURN_REFUSED, ..self.header };
        let sent =
            self.send_message(&[&header.to_bytes(), format!("*ERR*\x001\0{reason}\0*ERR*\0").as_bytes()].concat());
        sent.err().unwrap_or(ErrorKind::PermissionDenied.into())
    }

    /// The records of the next request.
    fn request(&self) -> io::Result<Vec<u8>> {
        let (payload, mut records) = (self.payload()?, Vec::new());
        let Some(channel) = &mut *self.snc.borrow_mut() else { return Ok(payload) };
        channel.unprotect(&payload, &mut records).map_err(|reason| self.refuse(&reason))?;
        Ok(records)
    }

    /// The next request as it travels. Frames that set up the conversation are answered on the way.
    fn payload(&self) -> io::Result<Vec<u8>> {
        let mut records = Vec::new();
        while records.len() <= MAX_REQUEST {
            let Some((header, message)) = self.frame()? else { continue };
            // The trailer of a request's last frame lies beyond the end record, where nothing reads it.
            let payload = &message[HEADER_LEN..];
            match header.function {
                function::INITIALIZE => {
                    let Header { conversation, connection_index, .. } = self.header;
                    self.send_message(&Header { info4: 6, conversation, connection_index, ..header }.to_bytes())?;
                }
                function::SET_PARTNER => {}
                function::ALLOCATE | function::SEND_DATA => {
                    records.extend_from_slice(payload);
                    self.send_message(&Header { function: header.function, ..self.header }.to_bytes())?;
                }
                function::ASEND_DATA => records.extend_from_slice(payload),
                function::SAP_SEND | function::RECEIVE => return Ok([&records, payload].concat()),
                _ => break,
            }
        }
        Err(ErrorKind::InvalidData.into())
    }

    /// Answers one call, and says whether the connection lives on.
    fn answer(&self, session: &Session) -> io::Result<bool> {
        let request = Request::parse(&self.request()?).ok_or(ErrorKind::InvalidData)?;
        let Some(turn) = Turn::begin(self.system, request) else { return Ok(false) };
        self.wait(turn.delay)?;
        let (reply, is_cut) = (turn.reply(session), turn.is_cut());
        let frames = self.frames(&reply)?;
        self.send(&frames[..if is_cut { frames.len() / 2 } else { frames.len() }])?;
        Ok(!reply.ends && !is_cut)
    }

    /// Lets time pass, but not a cancel.
    fn wait(&self, duration: Duration) -> io::Result<()> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
            self.stream.set_read_timeout(Some(left.min(Duration::from_secs(60))))?;
            let arrived = self.stream.peek(&mut [0]);
            self.stream.set_read_timeout(None)?;
            match arrived {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                _ => _ = self.frame()?,
            }
        }
        Ok(())
    }

    fn frames(&self, reply: &Reply) -> io::Result<Vec<u8>> {
        let options = &self.system.options;
        let pieces = reply.records.chunks(options.frame_bytes.max(1).into());
        let (count, mut out) = (pieces.len(), Vec::with_capacity(reply.records.len() + pieces.len() * 100));
        for (number, piece) in (1..).zip(pieces) {
            let protected = self.snc.borrow_mut().as_mut().map(|channel| channel.protect(piece));
            let protected = protected.transpose().map_err(io::Error::other)?;
            let piece = protected.as_deref().unwrap_or(piece);
            let is_send = number == 1 || options.send_continuation;
            let mut header = Header {
                function: if is_send { function::SAP_SEND } else { function::RECEIVE },
                frame_number: number as u8,
                timeout: 500,
                sequence: 1,
                vector: if is_send { 0x08 } else { 0 },
                ..self.header
            };
            if number == count && reply.ends {
                header.return_code = RETURN_ENDED;
            } else if number == count {
                header = Header { parameter_length: 8, info: 5, vector: 0x0c, ..header }.with_word(3, 1);
            }
            let header =
                header.with_word(0, frame::MAX_PAYLOAD as u32).with_word(1, 2).with_word(2, piece.len() as u32);
            // Answers to pings that a closing socket leaves unread would reset it before the reply is read.
            if options.pings && !reply.ends {
                frame::write_message(&mut out, &[NI_PING]);
            }
            frame::write_message(&mut out, &[&header.to_bytes(), piece]);
        }
        Ok(out)
    }
}
