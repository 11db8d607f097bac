//! Columns of text.

use std::sync::Arc;

use arrow::array::StringArray;
use arrow::buffer::OffsetBuffer;

use super::Stored;
use super::builder::Builder;
use super::cells::{BLANKS, Cells};
use super::stored::Faults;

const BEYOND_ASCII: u128 = u128::from_ne_bytes([0x80; 16]);

pub(super) struct TextBuilder {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    expected: usize,
    /// CHAR is padded with blanks; the trailing blanks of a STRING are part of it.
    padded: bool,
    lone_surrogates: u64,
}

impl TextBuilder {
    pub fn new(expected: usize, padded: bool) -> Self {
        Self { bytes: Vec::new(), offsets: vec![0], expected, padded, lone_surrogates: 0 }
    }

    /// Room for the whole column is taken only once it turns out not to be constant.
    fn reserve(&mut self) {
        self.offsets.reserve_exact((self.expected + 1).saturating_sub(self.offsets.len()));
    }

    /// Adds a cell that holds more than ASCII. ABAP cuts text between any two units, even those of one character.
    #[cold]
    fn transcode(&mut self, units: impl Iterator<Item = u16>) {
        for decoded in char::decode_utf16(units) {
            self.lone_surrogates += u64::from(decoded.is_err());
            let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            self.bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
}

impl Builder for TextBuilder {
    fn push(&mut self, cell: &[u8]) {
        let padding = if self.padded { cell.iter().rev().take_while(|&&byte| byte == b' ').count() } else { 0 };
        self.bytes.extend_from_slice(&cell[..cell.len() - padding]);
        self.offsets.push(self.bytes.len() as i32);
    }

    /// Copies and trims sixteen characters at a time.
    fn extend(&mut self, cells: Cells<'_>) {
        if cells.rows > 1 {
            self.reserve();
        }
        let last = cells.width.saturating_sub(1) / 16 * 16;
        let last_mask = cells.mask(last);
        for row in 0..cells.rows {
            let start = self.bytes.len();
            let (mut length, mut seen) = (0, 0);
            let mut copy = |offset: usize, mask: u128| {
                let word = cells.word(row, offset);
                let marks = (word ^ BLANKS) & mask;
                self.bytes.extend_from_slice(&word.to_le_bytes());
                seen |= marks;
                length = if marks == 0 { length } else { offset + 16 - marks.leading_zeros() as usize / 8 };
            };
            (0..last).step_by(16).for_each(|offset| copy(offset, u128::MAX));
            copy(last, last_mask);
            if seen & BEYOND_ASCII == 0 {
                self.bytes.truncate(start + length);
            } else {
                self.bytes.truncate(start);
                self.transcode(cells.units(row, length));
            }
            self.offsets.push(self.bytes.len() as i32);
        }
    }

    fn repeat(&mut self, count: usize) {
        self.reserve();
        repeat_last(&mut self.bytes, &mut self.offsets, count);
    }

    fn has_faults(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>) -> Stored {
        let array = StringArray::new(OffsetBuffer::new(self.offsets.into()), self.bytes.into(), None);
        Stored { lone_surrogates: self.lone_surrogates, ..Faults::default().beside(Arc::new(array)) }
    }
}

/// Repeats the last value of a column of variable width.
pub(super) fn repeat_last(bytes: &mut Vec<u8>, offsets: &mut Vec<i32>, count: usize) {
    let (start, end) = (offsets[offsets.len() - 2] as usize, bytes.len());
    let total = end + count * (end - start);
    while bytes.len() < total {
        bytes.extend_from_within(start..start + (total - bytes.len()).min(bytes.len() - start));
    }
    offsets.extend((1..count + 1).map(|copies| (end + copies * (end - start)) as i32));
}
