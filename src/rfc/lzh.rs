//! SAP's LZH compression, which is raw DEFLATE behind two to five filler bits.

use flate2::{Decompress, FlushDecompress, Status};

use parking_lot::Mutex;

use super::RfcError;

/// Four bytes of unknown use, the length of the rest, the inflated length, the algorithm, `1f 9d`, and a flag byte.
const HEADER_LEN: usize = 16;
const LZH: u8 = 0x12;
const LZC: u8 = 0x11;

/// The largest table that is inflated in one piece.
const LARGEST_AT_ONCE: usize = 128 << 20;
const BUFFER_STEP: usize = 32 << 20;
/// Buffers for that, kept because touching fresh memory costs more than inflating into it.
static BUFFERS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

pub(super) struct Lzh {
    /// The header, then DEFLATE data from a byte boundary.
    stream: Vec<u8>,
    inflated_len: usize,
}

impl Lzh {
    /// Takes the joined records of a table that should inflate to `inflated_len` bytes.
    pub fn new(place: &str, mut stream: Vec<u8>, inflated_len: usize) -> Result<Self, RfcError> {
        let corrupt = |problem| Err(RfcError::corrupt(place, problem));
        let Some(&[_, _, _, _, a, b, c, d, e, f, g, h, algorithm, 0x1f, 0x9d, _, first]) = stream.first_chunk() else {
            return corrupt("the compressed data has no header");
        };
        if algorithm == LZC {
            let remedy = "ask for less than 8 KB at a time, which SAP does not compress";
            return Err(RfcError::Unsupported { place: place.into(), feature: "LZC compression".into(), remedy });
        }
        let end = (u32::from_be_bytes([a, b, c, d]) as usize).saturating_add(8);
        if algorithm != LZH || !(HEADER_LEN..=stream.len()).contains(&end) {
            return corrupt("the compressed data does not match its header");
        }
        if u32::from_le_bytes([e, f, g, h]) as usize != inflated_len {
            return corrupt("the compressed data does not have the table's size");
        }
        stream.truncate(end);
        // The lowest two bits say how many more to drop.
        shift_right(&mut stream[HEADER_LEN..], 2 + u32::from(first & 3));
        Ok(Self { stream, inflated_len })
    }

    /// Hands over the rows in blocks of `block` bytes. Only the last block can be shorter.
    ///
    /// Most of a table is UTF-16 blanks, which libdeflate copies several times as fast as zlib does. It cannot stream,
    /// so it takes what fits a bounded buffer, as the pages of a table read and DeltaQ's packets do.
    pub fn inflate(&self, block: usize, each: impl FnMut(&[u8])) -> Result<(), &'static str> {
        if self.inflated_len > LARGEST_AT_ONCE {
            return self.inflate_streaming(block, each);
        }
        let kept = BUFFERS.lock().pop().filter(|kept| kept.len() >= self.inflated_len);
        let mut buffer = kept.unwrap_or_else(|| vec![0; self.inflated_len.next_multiple_of(BUFFER_STEP)]);
        let rows = &mut buffer[..self.inflated_len];
        let inflated = libdeflater::Decompressor::new().deflate_decompress(&self.stream[HEADER_LEN..], rows);
        let is_whole = inflated == Ok(rows.len());
        if is_whole {
            rows.chunks(block).for_each(each);
        }
        BUFFERS.lock().push(buffer);
        match inflated {
            _ if is_whole => Ok(()),
            Ok(_) => Err("the compressed data ends before the last row"),
            Err(_) => Err("the compressed data is damaged, or does not end with the last row"),
        }
    }

    fn inflate_streaming(&self, block: usize, mut each: impl FnMut(&[u8])) -> Result<(), &'static str> {
        let mut inflater = Decompress::new(false);
        let mut buffer = vec![0; block.min(self.inflated_len)];
        let mut fill = |buffer: &mut [u8]| {
            let (read, written) = (inflater.total_in() as usize, inflater.total_out());
            let status = inflater.decompress(&self.stream[HEADER_LEN + read..], buffer, FlushDecompress::None);
            let status = status.map_err(|_| "the compressed data is damaged")?;
            Ok::<_, &str>(((inflater.total_out() - written) as usize, status == Status::StreamEnd))
        };
        let (mut left, mut ended) = (self.inflated_len, false);
        while left > 0 {
            let buffer = &mut buffer[..block.min(left)];
            let filled;
            (filled, ended) = fill(buffer)?;
            if filled < buffer.len() {
                return Err("the compressed data ends before the last row");
            }
            left -= filled;
            each(buffer);
        }
        match ended || fill(&mut [0])? == (0, true) {
            true => Ok(()),
            false => Err("the compressed data does not end with the last row"),
        }
    }
}

/// Drops the first `bits` bits (1 to 7) of a stream whose bytes are filled from the lowest bit.
fn shift_right(bytes: &mut [u8], bits: u32) {
    let (words, tail) = bytes.as_chunks_mut::<8>();
    let mut carry = 0;
    for byte in tail.iter_mut().rev() {
        (*byte, carry) = (*byte >> bits | carry << (8 - bits), *byte);
    }
    let mut carry = u64::from(carry);
    for word in words.iter_mut().rev() {
        let value = u64::from_le_bytes(*word);
        *word = (value >> bits | carry << (64 - bits)).to_le_bytes();
        carry = value;
    }
}
