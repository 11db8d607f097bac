//! Cuts requests into frames and joins the frames of replies. No I/O.

use bytes::{Buf, BytesMut};

use super::frame::{self, HEADER_LEN, Header, MAX_PAYLOAD, function};
use super::record::{Malformed, Reader};

/// The gateway takes this many pieces of a request without being asked to acknowledge one.
const UNACKNOWLEDGED: usize = 21;
/// Far above any real frame, and below any length that another protocol's text would spell.
const MAX_MESSAGE: usize = 16 << 20;
pub(super) const MAX_REPLY: usize = i32::MAX as usize;
/// The room offered to each read from the socket.
const READ_SIZE: usize = 256 << 10;
/// How much of a large reply's buffer a connection keeps for the next.
pub(super) const KEPT_CAPACITY: usize = 4 << 20;

/// The gateway's names for one connection, which every frame repeats.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Conversation {
    id: [u8; 8],
    index: u16,
}

impl Conversation {
    /// The conversation that the answer to INITIALIZE grants.
    pub fn granted(header: &Header) -> Self {
        Self { id: header.conversation, index: header.connection_index }
    }

    pub fn header(self, function: u8, info: u8) -> Header {
        let (conversation, connection_index) = (self.id, self.index);
        Header { function, info, conversation, communication_index: 0xffff, connection_index, ..Header::default() }
    }

    /// The frames of a request, one for each piece, in bursts. The gateway acknowledges each burst but the last.
    pub fn request_of(self, pieces: &[impl AsRef<[u8]>], info2: u8) -> Vec<Vec<u8>> {
        let (mut bursts, mut out) = (Vec::new(), Vec::new());
        let header = |function, info| Header { info2, ..self.header(function, info) };
        if let [payload] = pieces {
            let payload = payload.as_ref();
            let header = Header { parameter_length: 8, vector: 0x0c, ..header(function::SAP_SEND, 0x05) };
            let length = (payload.len() as u32).to_be_bytes();
            frame::write_message(&mut out, &[&header.to_bytes(), payload, &length, &frame::TRAILER_END]);
            return vec![out];
        }
        for (index, piece) in pieces.iter().map(AsRef::as_ref).enumerate() {
            let ends_burst = index > 0 && index % UNACKNOWLEDGED == 0;
            let header = match ends_burst {
                true => header(function::SEND_DATA, 0x01),
                false => header(function::ASEND_DATA, 0x00),
            };
            frame::write_message(&mut out, &[&header.with_word(0, piece.len() as u32).to_bytes(), piece]);
            if ends_burst {
                bursts.push(std::mem::take(&mut out));
            }
        }
        let receive = header(function::RECEIVE, 0x01).with_word(0, MAX_PAYLOAD as u32);
        frame::write_message(&mut out, &[&receive.to_bytes()]);
        bursts.push(out);
        bursts
    }

    /// Stops the running call and ends the conversation.
    pub fn cancel(self) -> Vec<u8> {
        message(&Header { info3: 0x08, ..self.header(function::CANCEL, 0x01) }.to_bytes())
    }

    /// Ends an idle conversation.
    pub fn deallocate(self) -> Vec<u8> {
        message(&self.header(function::DEALLOCATE, 0x00).to_bytes())
    }
}

/// One NI message.
pub(super) fn message(payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    frame::write_message(&mut out, &[payload]);
    out
}

/// Something whole that has arrived.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Ping,
    /// The answer to the hello, with its return code.
    Hello(u32),
    /// The last frame of a reply, a frame with an error, or the answer to a step other than a call.
    Frame(Header),
}

/// Takes the bytes of a connection, cut anywhere.
#[derive(Default)]
pub struct Receiver {
    input: BytesMut,
    payload: Vec<u8>,
}

impl Receiver {
    /// Where new bytes go.
    pub fn input(&mut self) -> &mut BytesMut {
        if self.input.capacity() - self.input.len() < READ_SIZE / 2 {
            self.input.reserve(READ_SIZE);
        }
        &mut self.input
    }

    /// The payloads since the last [`Self::clear`], joined.
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    pub fn clear(&mut self) {
        self.payload.clear();
        self.payload.shrink_to(KEPT_CAPACITY);
    }

    /// The next event, or `None` if that takes more bytes.
    pub fn event(&mut self) -> Result<Option<Event>, &'static str> {
        while let Some((length, rest)) = self.input.split_first_chunk() {
            let length = u32::from_be_bytes(*length) as usize;
            if length > MAX_MESSAGE {
                return Err("a message has an impossible length");
            }
            let Some(message) = rest.get(..length) else { break };
            let event = classify(message, &mut self.payload)?;
            self.input.advance(4 + length);
            if event.is_some() {
                return Ok(event);
            }
        }
        Ok(None)
    }
}

fn classify(message: &[u8], payload: &mut Vec<u8>) -> Result<Option<Event>, &'static str> {
    let Some(header) = Header::read(message) else {
        return match hello_answer(message) {
            _ if message == frame::NI_PING => Ok(Some(Event::Ping)),
            _ if message == frame::NI_PONG => Ok(None),
            Some((code, error_text)) => {
                payload.extend_from_slice(error_text);
                Ok(Some(Event::Hello(code)))
            }
            None => Err("a message is not a gateway frame"),
        };
    };
    let failed = header.is_failure();
    // Kernels differ in which of these two functions a reply's later frames have.
    let is_data = matches!(header.function, function::SAP_SEND | function::RECEIVE);
    if is_data || failed {
        if payload.len() + message.len() > MAX_REPLY {
            return Err("the reply does not end within 2 GiB");
        }
        // To grow step by step is to copy, and to touch twice the memory.
        if payload.len() > READ_SIZE {
            payload.reserve(KEPT_CAPACITY.saturating_sub(payload.len()));
        }
        payload.extend_from_slice(&message[HEADER_LEN..]);
    }
    let goes_on = header.function == function::SAP_PING || is_data && !header.is_last();
    Ok((failed || !goes_on).then_some(Event::Frame(header)))
}

/// The return code of a gateway's answer to a hello, and the text that follows it.
pub(super) fn hello_answer(message: &[u8]) -> Option<(u32, &[u8])> {
    let (&[0x02, .., a, b, c, d, _, _], text) = message.split_first_chunk::<{ frame::HELLO_LEN }>()? else {
        return None;
    };
    Some((u32::from_be_bytes([a, b, c, d]), text))
}

/// Walks on to the end record, where nothing else tells that a message is whole. The first `walked` bytes are known to
/// be whole records.
pub(super) fn walk_to_end(records: &[u8], walked: &mut usize) -> Result<(), Malformed> {
    let mut reader = Reader::new(records.get(*walked..).unwrap_or_default());
    while reader.read()?.is_some() {
        *walked = records.len() - reader.remaining();
    }
    Ok(())
}

/// What the gateway says about a failure: EBCDIC after `FREE`, or else fields between `*ERR*` marks.
pub(super) fn gateway_text(payload: &[u8]) -> String {
    let payload = &payload[..payload.len().min(600)];
    if let Some(ebcdic) = payload.strip_prefix(&[0xc6, 0xd9, 0xc5, 0xc5]) {
        let letter = |&byte: &u8| match byte & !0x40 {
            low @ 0x81..=0x89 => char::from(b'a' + (low - 0x81)),
            low @ 0x91..=0x99 => char::from(b'j' + (low - 0x91)),
            low @ 0xa2..=0xa9 => char::from(b's' + (low - 0xa2)),
            _ => ' ',
        };
        return ebcdic.iter().map(letter).collect::<String>().trim().to_owned();
    }
    let text = String::from_utf8_lossy(payload);
    let fields = text.split("*ERR*").nth(1).unwrap_or_default().split(char::is_control);
    fields.map(str::trim).filter(|field| field.len() > 1).take(3).collect::<Vec<_>>().join(", ")
}
