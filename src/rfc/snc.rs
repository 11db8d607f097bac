//! SNC: the frames that carry GSS-API's tokens inside APPC frames, first to authenticate and then to protect.

use super::gss::{Context, Library};
use crate::config::{Protection, Snc};

const MAGIC: &[u8; 8] = b"SNCFRAME";
const VERSION: u8 = 6;
const HEADER_LEN: usize = 24;
const KERBEROS: u16 = 2;
const COMMON_CRYPTO_LIB: u16 = 3;
/// 1.3.36.3.1.37.1, as it stands in an exported name.
const COMMON_CRYPTO_LIB_OID: &[u8] = &[0x06, 0x06, 0x2b, 0x24, 0x03, 0x01, 0x25, 0x01];
/// The flags of the handshake are believed to hold the level three times: least, most, and in use. Level 3 is `7e`.
const LEVEL_FLAGS: u16 = 0x2a;
const ADAPTER: &[u8] = b"Spile SNC-Adapter to GSS-API v2\0";

/// Values of [`Frame::kind`].
pub mod kind {
    pub const INIT: u8 = 2;
    pub const ACCEPT: u8 = 4;
    pub const FAILED: u8 = 6;
    pub const PLAIN: u8 = 7;
    pub const SIGNED: u8 = 8;
    pub const SEALED: u8 = 9;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame<'a> {
    pub kind: u8,
    pub mechanism: u16,
    pub flags: u16,
    pub extension: &'a [u8],
    pub token: &'a [u8],
    pub data: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The frame at the start of `bytes`, and what follows it.
    pub fn read(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (head, rest) = bytes.split_first_chunk::<HEADER_LEN>().filter(|(head, _)| head.starts_with(MAGIC))?;
        let number = |at: usize, size| head[at..][..size].iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        let (extension, rest) = rest.split_at_checked(number(10, 2).checked_sub(HEADER_LEN)?)?;
        let (token, rest) = rest.split_at_checked(number(12, 4))?;
        let (data, rest) = rest.split_at_checked(number(16, 4))?;
        let (mechanism, flags) = (number(20, 2) as u16, number(22, 2) as u16);
        Some((Self { kind: head[8], mechanism, flags, extension, token, data }, rest))
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let Self { kind, extension, token, data, .. } = self;
        let header_length = ((HEADER_LEN + extension.len()) as u16).to_be_bytes();
        let lengths = [token, data].map(|part| (part.len() as u32).to_be_bytes());
        let marks = [self.mechanism, self.flags].map(u16::to_be_bytes);
        let (lengths, marks) = (lengths.as_flattened(), marks.as_flattened());
        [&MAGIC[..], &[kind, VERSION], &header_length, lengths, marks, extension, token, data].concat()
    }
}

/// An established context. It sends at its level, and takes nothing below it.
pub struct Channel {
    pub context: Context,
    pub mechanism: u16,
    pub level: Protection,
}

impl Channel {
    /// One frame for one piece of a message.
    pub fn protect(&mut self, data: &[u8]) -> Result<Vec<u8>, String> {
        let (kind, token, data) = match self.level {
            Protection::Authentication => (kind::PLAIN, Vec::new(), data),
            Protection::Integrity => (kind::SIGNED, self.context.sign(data)?, data),
            Protection::Privacy => (kind::SEALED, self.context.seal(data)?, &[][..]),
        };
        Ok(Frame { kind, mechanism: self.mechanism, token: &token, data, ..Frame::default() }.to_bytes())
    }

    /// Appends the contents of all `frames`. A partner that protects more is followed from then on.
    pub fn unprotect(&mut self, mut frames: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        out.reserve(frames.len());
        // What is left at the end is the trailer of the last APPC frame, if it has one.
        while !matches!(frames.len(), 0 | 8) {
            let frame;
            (frame, frames) = Frame::read(frames).ok_or("a message came without SNC")?;
            let level = match frame.kind {
                kind::PLAIN => Protection::Authentication,
                kind::SIGNED => Protection::Integrity,
                kind::SEALED => Protection::Privacy,
                _ => return Err(unexpected(frame)),
            };
            if level < self.level {
                return Err(format!("a message came at level {}, not {}", level as u8, self.level as u8));
            }
            self.level = level;
            match level {
                Protection::Authentication => {}
                Protection::Integrity => self.context.verify(frame.data, frame.token)?,
                Protection::Privacy => out.extend(self.context.unseal(frame.token)?),
            }
            if level < Protection::Privacy {
                out.extend_from_slice(frame.data);
            }
        }
        Ok(())
    }
}

/// The client's side of the handshake.
pub(super) struct Initiator {
    channel: Channel,
    frame: Option<Vec<u8>>,
}

impl Initiator {
    /// Loads the library and has it make the first token.
    pub async fn new(snc: &Snc) -> Result<Self, String> {
        let snc = snc.clone();
        blocking(move || {
            let own_name = snc.own_name.as_deref().map(gss_name);
            let mut context = Context::towards(Library::load(&snc.library)?, gss_name(&snc.partner), own_name)?;
            let (token, name) = (context.initiate(None)?, context.exported_peer_name()?);
            let is_saps = name.get(4..).is_some_and(|oid| oid.starts_with(COMMON_CRYPTO_LIB_OID));
            let mechanism = if is_saps { COMMON_CRYPTO_LIB } else { KERBEROS };
            let head = [0, 1, name.len() as u16 + 2, mechanism].map(u16::to_be_bytes);
            let this = Self { channel: Channel { context, mechanism, level: snc.protection }, frame: None };
            Ok(this.with_frame(&token, &[head.as_flattened(), &name].concat(), ADAPTER))
        })
        .await
    }

    /// Takes in the server's answer to the last frame.
    pub async fn answered(mut self, answer: Vec<u8>) -> Result<Self, String> {
        blocking(move || {
            let (frame, _) = Frame::read(&answer).ok_or("the server answers without SNC")?;
            if frame.kind != kind::ACCEPT {
                return Err(unexpected(frame));
            }
            let token = self.channel.context.initiate(Some(frame.token))?;
            Ok(self.with_frame(&token, &[], &[]))
        })
        .await
    }

    fn with_frame(self, token: &[u8], extension: &[u8], data: &[u8]) -> Self {
        let (mechanism, flags) = (self.channel.mechanism, LEVEL_FLAGS * self.channel.level as u16);
        let frame = Frame { kind: kind::INIT, mechanism, flags, extension, token, data };
        Self { frame: (!token.is_empty()).then(|| frame.to_bytes()), ..self }
    }

    /// What to send next, if anything.
    pub fn take_frame(&mut self) -> Option<Vec<u8>> {
        self.frame.take()
    }

    pub fn is_complete(&self) -> bool {
        self.channel.context.is_complete()
    }

    pub fn into_channel(self) -> Channel {
        self.channel
    }
}

/// What the server says in the frame with which it ends a handshake.
pub(super) fn refusal(payload: &[u8]) -> Option<String> {
    Frame::read(payload).map(|(frame, _)| unexpected(frame))
}

fn unexpected(frame: Frame) -> String {
    let text: String =
        frame.data.iter().take(200).filter(|byte| matches!(byte, b' '..=b'~')).map(|&byte| char::from(byte)).collect();
    format!("the server refuses, with a frame of type {} {text}", frame.kind).trim_end().into()
}

/// An SNC name without SAP's prefix `p:`, or `p/product:`.
fn gss_name(name: &str) -> &str {
    let is_prefix =
        |(prefix, _): &(&str, &str)| prefix.split('/').next().is_some_and(|kind| kind.eq_ignore_ascii_case("p"));
    name.split_once(':').filter(is_prefix).map_or(name, |(_, name)| name)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}
