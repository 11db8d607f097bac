//! The messages that open a conversation and log on. No I/O.

use std::net::Ipv4Addr;
use std::time::Duration;

use secrecy::ExposeSecret;

use super::conversation::{Conversation, message};
use super::frame::{self, Header, function};
use super::record::{self, tag};
use super::{Destination, RfcError, password};
use crate::config::{Gateway, Way};

/// The release that we tell SAP we are: that of the library whose logon this one follows.
pub(super) const RELEASE: &str = "754";
/// What that library says of itself.
pub(super) const CAPABILITIES: &[u8] = &[0, 0, 0x0e, 0x0b];
pub(super) const CODE_PAGES: &[u8] = &[4, 1, 0, 3, 0, 0x0a, 2, 0, 0, 0, 0x23];
/// The function that every logon calls.
pub(super) const LOGON_FUNCTION: &str = "RFCPING";
/// Our name in the gateway monitor.
const PROGRAM: &str = "spile";
const MAX_HOST: usize = 128;

/// Gateways, routers and message servers answer by themselves, so this can be short however busy the system is.
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);

/// The first message.
pub(super) fn hello(own_address: Ipv4Addr) -> Vec<u8> {
    let mut hello = [0; frame::HELLO_LEN];
    hello[..2].copy_from_slice(&[0x02, 0x03]); // Version 2, an ordinary client.
    hello[2..6].copy_from_slice(&own_address.octets());
    put(&mut hello[10..20], PROGRAM, 0);
    put(&mut hello[20..24], "1100", 0);
    hello[29] = 0x06;
    put(&mut hello[30..38], PROGRAM, b' ');
    put(&mut hello[38..54], PROGRAM, b' ');
    hello[54..58].copy_from_slice(&[frame::VERSION, 0xcb, 0xff, 0xff]);
    message(&hello)
}

/// Asks the gateway for a conversation.
pub(super) fn initialize(gateway: &Gateway, snc: bool) -> Vec<u8> {
    let dispatcher = format!("sapdp{:02}", gateway.sysnr);
    let mut header = Header {
        function: function::INITIALIZE,
        info2: if snc { 0x01 | frame::SNC_INIT } else { 0x01 },
        info3: 0xc0,
        info4: 0x04,
        parameter_length: 373,
        info: 0x05,
        conversation: [b' '; 8],
        connection_index: 0xffff,
        ..Header::default()
    };
    put(&mut header.parameters[..8], "NWRFC", b' ');
    put(&mut header.parameters[8..16], &gateway.address.host, b' ');
    put(&mut header.parameters[16..24], &dispatcher, b' ');
    header.parameters[24..26].copy_from_slice(b"I\x01"); // The partner is an ABAP system.

    let mut body = [0; 373];
    put(&mut body[..32], "NWRFC", b' ');
    put(&mut body[32..42], "\x01\x01CPIC", 0);
    put(&mut body[42..74], &format!("{:032X}", fastrand::u128(..)), 0); // Root id and connection id.
    body[74..86].copy_from_slice([1, -2, -2].map(i32::to_be_bytes).as_flattened()); // -2 is the default timeout.
    body[86] = 0x02;
    put(&mut body[105..105 + MAX_HOST], &gateway.address.host, 0);
    put(&mut body[249..261], PROGRAM, 0); // The operating system's user.
    put(&mut body[309..], &dispatcher, 0);
    message(&[&header.to_bytes()[..], &body].concat())
}

/// Names the host to talk to, and asks to be connected. Only the second of these two messages is answered.
pub(super) fn allocate(conversation: Conversation, host: &str) -> Vec<u8> {
    let mut partner = Header { info2: 0x01, parameter_length: 144, ..conversation.header(function::SET_PARTNER, 0x04) };
    put(&mut partner.parameters[..8], host, b' ');
    let mut body = [0; 144];
    // SAP's library leaves the end of the host's field zero.
    put(&mut body[..host.len().clamp(112, MAX_HOST)], host, b' ');
    let mut out = Vec::new();
    frame::write_message(&mut out, &[&partner.with_word(2, host.len().min(MAX_HOST) as u32).to_bytes(), &body]);
    frame::write_message(&mut out, &[&conversation.header(function::ALLOCATE, 0x01).to_bytes()]);
    out
}

/// The logon and its first call. Unlike all later text, this is single-byte.
pub(super) fn logon(destination: &Destination, own_address: Ipv4Addr) -> Result<Vec<u8>, RfcError> {
    let client = latin1("client", &destination.client, 3)?;
    let language = latin1("language", &destination.language.to_string(), 1)?;
    // An SNC name or a client certificate can stand in for user and password.
    let optional = |what, text: &str, max| match text.is_empty() && destination.is_protected() {
        true => Ok(Vec::new()),
        false => latin1(what, text, max),
    };
    let (user, clear) =
        (optional("user", &destination.user, 12)?, optional("password", destination.password.expose_secret(), 40)?);
    let password = password::scramble(fastrand::u32(..), &clear);
    let address = own_address.to_string();
    let records: [(u16, &[u8]); 20] = [
        (tag::ENCODING, &[3, 1, 1, 1, 1, 1, 0, 0]),
        (tag::CAPABILITIES, CAPABILITIES),
        (tag::CODE_PAGES, CODE_PAGES),
        (tag::SESSION, &fastrand::u128(..).to_be_bytes()),
        (tag::CLIENT, &client),
        (tag::USER, &user),
        (tag::PASSWORD, &password),
        (tag::LANGUAGE, &language),
        (tag::LOGON, &[1]),
        (tag::ADDRESS, address.as_bytes()),
        (tag::PARTNER_TYPE, b"E"),
        (tag::RELEASE, RELEASE.as_bytes()),
        (tag::KERNEL_RELEASE, RELEASE.as_bytes()),
        (tag::HOST, address.as_bytes()),
        (tag::DESTINATION, b"<unknown>"),
        (tag::PROGRAM, PROGRAM.as_bytes()),
        (tag::CALL, &[]),
        (tag::CALLER_RELEASE, RELEASE.as_bytes()),
        (tag::FUNCTION, LOGON_FUNCTION.as_bytes()),
        (tag::END, &[]),
    ];
    // Over a WebSocket there is no prefix, and a session id of our choosing draws no answer.
    let is_classic = matches!(destination.way, Way::Classic(_));
    let applies = |tag| match tag {
        tag::SESSION => is_classic,
        tag::USER => !user.is_empty(),
        tag::PASSWORD => !clear.is_empty(),
        _ => true,
    };
    let mut out = if is_classic { record::LOGON_PREFIX.to_vec() } else { Vec::new() };
    records.iter().filter(|(tag, _)| applies(*tag)).for_each(|(tag, value)| record::write(&mut out, *tag, value));
    Ok(out)
}

/// Text in code page 1100. What cannot be right is not tried, since SAP counts failed logons.
fn latin1(what: &str, text: &str, max: usize) -> Result<Vec<u8>, RfcError> {
    let bytes = text.chars().map(|letter| u8::try_from(letter).ok()).collect::<Option<Vec<u8>>>();
    bytes.filter(|bytes| (1..=max).contains(&bytes.len())).ok_or_else(|| {
        RfcError::invalid("the logon", format!("the {what} must have 1 to {max} characters, all of them in Latin-1"))
    })
}

/// Fills a fixed-width field with as much of `text` as fits.
fn put(field: &mut [u8], text: &str, padding: u8) {
    field.fill(padding);
    field.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
}
