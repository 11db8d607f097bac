//! The two lowest layers: NI messages, and the APPC frames that the gateway puts in them.
//!
//! An NI message is a big-endian length and that many bytes. An APPC frame is such a message that starts with an
//! 80-byte header. Integers in both are big-endian.

/// A keep-alive, to be answered with [`NI_PONG`] in any state.
pub const NI_PING: &[u8; 8] = b"NI_PING\0";
pub const NI_PONG: &[u8; 8] = b"NI_PONG\0";
/// Starts a request to a SAProuter, which answers [`NI_PONG`] once the way is open.
pub const NI_ROUTE: &[u8; 9] = b"NI_ROUTE\0";
/// Starts a SAProuter's refusal.
pub const NI_ROUTE_ERROR: &[u8; 9] = b"NI_RTERR\0";
/// The size of the first message in each direction.
pub const HELLO_LEN: usize = 64;
/// The second byte of a hello that registers a program.
pub const REGISTER: u8 = 0x0b;
pub const HEADER_LEN: usize = 80;
/// The first byte of every APPC frame.
pub const VERSION: u8 = 0x06;
/// The most bytes of a request or reply that one frame carries.
pub const MAX_PAYLOAD: usize = 28_000;
/// Follows the payload's length at the end of a request that fits one frame.
pub const TRAILER_END: [u8; 4] = [0x00, 0x00, 0x85, 0x00];
/// SAP's number for UTF-16LE.
pub const CODE_PAGE: &[u8; 4] = b"4103";
/// The bit of [`Header::vector`] that marks the last frame of a reply.
pub const VECTOR_LAST: u8 = 0x04;
/// The bit of [`Header::info2`] on frames that carry SNC.
pub const SNC_ACTIVE: u8 = 0x08;
/// The bit of [`Header::info2`] that asks for SNC, and marks its handshake.
pub const SNC_INIT: u8 = 0x20;
/// The return code of a conversation that the partner has ended. The frame may still have a payload.
pub const RETURN_ENDED: u32 = 18;

/// Values of [`Header::function`].
pub mod function {
    pub const INITIALIZE: u8 = 0x01;
    /// Brings a registered program the start of a call.
    pub const ACCEPT_CONVERSATION: u8 = 0x03;
    pub const ALLOCATE: u8 = 0x05;
    /// A piece of a long request that the gateway acknowledges.
    pub const SEND_DATA: u8 = 0x07;
    /// A piece of a long request that it does not.
    pub const ASEND_DATA: u8 = 0x08;
    pub const RECEIVE: u8 = 0x09;
    pub const DEALLOCATE: u8 = 0x0b;
    pub const SET_PARTNER: u8 = 0x0f;
    pub const SAP_SEND: u8 = 0xcb;
    pub const SAP_PING: u8 = 0xce;
    /// Tells a registered program that a conversation begins.
    pub const REGISTERED: u8 = 0xcf;
    /// A registered program waits for a call.
    pub const ACCEPT: u8 = 0xd1;
    pub const ACCEPT_END: u8 = 0xd2;
    pub const CANCEL: u8 = 0xd5;
    pub const CANCELED: u8 = 0xd6;
}

/// The header of an APPC frame. The `info` fields are bit sets whose names come from SAP's traces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub function: u8,
    pub info2: u8,
    /// Counts the frames of one reply from 1.
    pub frame_number: u8,
    pub info3: u8,
    pub timeout: i32,
    pub info4: u8,
    pub sequence: u32,
    pub parameter_length: u16,
    pub info: u8,
    pub vector: u8,
    /// The CPI-C return code.
    pub return_code: u32,
    pub sap_return_code: u32,
    /// Eight digits that the gateway assigns.
    pub conversation: [u8; 8],
    /// Bytes 48 to 75, whose layout depends on the function.
    pub parameters: [u8; 28],
    /// `ffff` from a client, zero from the gateway.
    pub communication_index: u16,
    /// The gateway's number for this connection.
    pub connection_index: u16,
}

impl Header {
    /// The header at the start of an NI message, if that message is an APPC frame.
    pub fn read(message: &[u8]) -> Option<Self> {
        let bytes = message.first_chunk::<HEADER_LEN>().filter(|bytes| bytes[0] == VERSION)?;
        Some(Self {
            function: bytes[1],
            info2: bytes[10],
            frame_number: bytes[13],
            info3: bytes[16],
            timeout: i32::from_be_bytes(array(bytes, 17)),
            info4: bytes[21],
            sequence: u32::from_be_bytes(array(bytes, 22)),
            parameter_length: u16::from_be_bytes(array(bytes, 26)),
            info: bytes[30],
            vector: bytes[31],
            return_code: u32::from_be_bytes(array(bytes, 32)),
            sap_return_code: u32::from_be_bytes(array(bytes, 36)),
            conversation: array(bytes, 40),
            parameters: array(bytes, 48),
            communication_index: u16::from_be_bytes(array(bytes, 76)),
            connection_index: u16::from_be_bytes(array(bytes, 78)),
        })
    }

    pub fn to_bytes(&self) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        bytes[..6].copy_from_slice(&[VERSION, self.function, 0x02, 0x00, 0xff, 0xff]);
        bytes[10] = self.info2;
        bytes[13] = self.frame_number;
        bytes[16] = self.info3;
        bytes[17..21].copy_from_slice(&self.timeout.to_be_bytes());
        bytes[21] = self.info4;
        bytes[22..26].copy_from_slice(&self.sequence.to_be_bytes());
        bytes[26..28].copy_from_slice(&self.parameter_length.to_be_bytes());
        bytes[30] = self.info;
        bytes[31] = self.vector;
        bytes[32..36].copy_from_slice(&self.return_code.to_be_bytes());
        bytes[36..40].copy_from_slice(&self.sap_return_code.to_be_bytes());
        bytes[40..48].copy_from_slice(&self.conversation);
        bytes[48..76].copy_from_slice(&self.parameters);
        bytes[76..78].copy_from_slice(&self.communication_index.to_be_bytes());
        bytes[78..80].copy_from_slice(&self.connection_index.to_be_bytes());
        bytes
    }

    /// Sets one of the first four words of [`Self::parameters`].
    ///
    /// In data frames, word 0 is a buffer size, 2 the payload's length, and 3 is one on the last frame of a reply.
    pub fn with_word(mut self, index: usize, value: u32) -> Self {
        self.parameters[4 * index..][..4].copy_from_slice(&value.to_be_bytes());
        self
    }

    /// The code page that the gateway names in its replies.
    pub fn code_page(&self) -> [u8; 4] {
        array(&self.parameters, 21)
    }

    /// Whether this frame has a return code, after which the conversation is over.
    pub fn is_failure(&self) -> bool {
        self.return_code != 0 || self.sap_return_code != 0
    }

    /// Whether this frame ends a reply. Refusals lack the vector bit and end the conversation instead.
    pub fn is_last(&self) -> bool {
        self.vector & VECTOR_LAST != 0 || self.return_code == RETURN_ENDED
    }
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}

/// Appends one NI message made of `parts`.
pub fn write_message(out: &mut Vec<u8>, parts: &[&[u8]]) {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    out.reserve(4 + length);
    out.extend_from_slice(&(length as u32).to_be_bytes());
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_has_its_fields_at_their_offsets() {
        let header = Header { function: function::SAP_SEND, return_code: 18, connection_index: 4, ..Header::default() };
        let bytes = header.with_word(2, 0x0102).to_bytes();
        assert_eq!(bytes[..6], [0x06, 0xcb, 0x02, 0x00, 0xff, 0xff]);
        assert_eq!((bytes[35], &bytes[56..60], bytes[79]), (18, &[0, 0, 1, 2][..], 4));
        assert_eq!(Header::read(&bytes), Some(header.with_word(2, 0x0102)));
        assert_eq!(Header::read(&bytes[..79]), None);
    }
}
