//! Columns of bytes, which come as hex or Base64, and of decimal floats, which stay text.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, FixedSizeBinaryArray, StringArray};
use arrow::buffer::OffsetBuffer;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::Stored;
use super::builder::Builder;
use super::stored::Faults;
use super::text::repeat_last;

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Hex,
    /// In either alphabet, with or without padding.
    Base64,
    /// Hex for exactly this many bytes. Fewer mean that SAP cut the value.
    FixedHex(usize),
    /// The same, kept as text.
    HexText(usize),
    DecFloat {
        doubtful_from: usize,
    },
}

pub(super) struct BytesBuilder {
    encoding: Encoding,
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    faults: Faults,
}

impl BytesBuilder {
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, bytes: Vec::new(), offsets: vec![0], faults: Faults::default() }
    }

    fn add_hex(&mut self, hex: &[u8], length: usize) -> bool {
        let start = self.bytes.len();
        self.bytes.resize(start + length, 0);
        hex::decode_to_slice(hex, &mut self.bytes[start..]).is_ok()
    }

    fn add_base64(&mut self, text: &[u8]) -> bool {
        let engine = if text.iter().any(|byte| b"-_".contains(byte)) { URL_SAFE_NO_PAD } else { STANDARD_NO_PAD };
        let unpadded = text.strip_suffix(b"==").or(text.strip_suffix(b"=")).unwrap_or(text);
        engine.decode_vec(unpadded, &mut self.bytes).is_ok()
    }

    fn add_text(&mut self, text: &[u8], is_whole: bool) -> bool {
        self.bytes.extend_from_slice(if is_whole { text } else { b"" });
        is_whole
    }
}

impl Builder for BytesBuilder {
    fn push(&mut self, cell: &[u8]) {
        let text = cell.trim_ascii();
        let is_whole = match self.encoding {
            Encoding::Hex => self.add_hex(&text[..text.len() & !1], text.len() / 2),
            Encoding::Base64 => self.add_base64(text),
            Encoding::FixedHex(length) => self.add_hex(text, length),
            Encoding::HexText(length) => {
                self.add_text(text, text.len() == 2 * length && text.iter().all(u8::is_ascii_hexdigit))
            }
            Encoding::DecFloat { doubtful_from } => {
                let digits = text.strip_suffix(b"-").inspect(|_| self.bytes.push(b'-')).unwrap_or(text);
                let is_number = std::str::from_utf8(digits).is_ok_and(|number| number.parse::<f64>().is_ok());
                self.add_text(digits, is_number && digits.len() < doubtful_from)
            }
        };
        if !is_whole {
            self.faults.add(self.offsets.len() - 1, cell);
        }
        self.offsets.push(self.bytes.len() as i32);
    }

    fn repeat(&mut self, count: usize) {
        self.faults.repeat(self.offsets.len() - 2, count);
        repeat_last(&mut self.bytes, &mut self.offsets, count);
    }

    fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    fn finish(self: Box<Self>) -> Stored {
        let (offsets, bytes) = (OffsetBuffer::new(self.offsets.into()), self.bytes.into());
        let array: ArrayRef = match self.encoding {
            Encoding::Hex | Encoding::Base64 => Arc::new(BinaryArray::new(offsets, bytes, None)),
            Encoding::FixedHex(length) => Arc::new(FixedSizeBinaryArray::new(length as i32, bytes, None)),
            Encoding::HexText(_) | Encoding::DecFloat { .. } => Arc::new(StringArray::new(offsets, bytes, None)),
        };
        self.faults.beside(array)
    }
}
