//! Columns of text.

use std::sync::Arc;

use arrow::array::StringArray;
use arrow::buffer::{Buffer, OffsetBuffer};

use super::Stored;
use super::builder::Builder;
use super::cells::{Cells, Span};
use super::stored::Faults;
use super::temporal::is_formatted;

const BLANKS: u128 = u128::from_ne_bytes([b' '; 16]);

/// So many rows tell how long the rest will be.
const SAMPLE_ROWS: usize = 100;
/// Room for the blanks of a block's cells, which are copied before they are trimmed.
const BLOCK_BYTES: usize = 4096;

pub(super) struct TextBuilder {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    expected: usize,
    /// CHAR is padded with blanks; the trailing blanks of a STRING are part of it.
    padded: bool,
    lone_surrogates: u64,
    /// The cell that is being converted from UTF-16.
    units: Vec<u16>,
    /// The length of a date or time that is kept as text, and the cells that came in another form.
    stored_length: usize,
    faults: Faults,
}

impl TextBuilder {
    pub fn new(expected: usize, padded: bool) -> Self {
        Self {
            bytes: Vec::new(),
            offsets: vec![0],
            expected,
            padded,
            lone_surrogates: 0,
            units: Vec::new(),
            stored_length: usize::MAX,
            faults: Faults::default(),
        }
    }

    /// For a date or time of `stored_length` characters.
    pub fn temporal(expected: usize, stored_length: usize) -> Self {
        Self { stored_length, ..Self::new(expected, true) }
    }

    /// Adds a stand-in for a cell that is no value of the column.
    pub fn push_fault(&mut self, cell: &[u8]) {
        self.faults.add(self.offsets.len() - 1, cell);
        self.offsets.push(self.bytes.len() as i32);
    }

    /// Room for the whole column is taken only once it turns out not to be constant.
    fn reserve(&mut self) {
        let rows = self.offsets.len() - 1;
        let remaining = self.expected.saturating_sub(rows);
        self.offsets.reserve_exact(remaining);
        let likely = self.bytes.len() * remaining / rows.max(1);
        // To grow is to copy and to touch fresh memory, whereas room that stays unused costs nothing.
        if rows >= SAMPLE_ROWS && self.bytes.capacity() - self.bytes.len() < likely {
            self.bytes.reserve_exact(likely + likely / 2 + BLOCK_BYTES);
        }
    }

    /// Copies and trims `WORD` characters at a time, without a branch. `SHORT` cells are a single word.
    fn add_ascii<const WORD: usize, const SHORT: bool>(&mut self, cells: Cells<'_>) {
        let last = if SHORT { 0 } else { (cells.width - 1) / WORD * WORD };
        let (last_mask, start) = (cells.mask(last), self.bytes.len());
        self.bytes.resize(start + cells.rows * cells.width + WORD, 0);
        let (bytes, mut end) = (&mut self.bytes[..], start);
        self.offsets.extend((0..cells.rows).map(|row| {
            let (mut length, cell) = (0, &cells.narrow[row * cells.narrow_stride..][..last + WORD]);
            let words = cell.as_chunks::<WORD>().0.iter().zip(bytes[end..end + last + WORD].as_chunks_mut().0);
            for (offset, (word, copy)) in (0..).step_by(WORD).zip(words) {
                *copy = *word;
                let mut padded = [b' '; 16];
                padded[..WORD].copy_from_slice(word);
                let marks = (u128::from_le_bytes(padded) ^ BLANKS) & if offset == last { last_mask } else { u128::MAX };
                length = if marks == 0 { length } else { offset + marks.ilog2() as usize / 8 + 1 };
            }
            end += length;
            end as i32
        }));
        self.bytes.truncate(end);
    }

    /// Adds a cell that may hold more than ASCII. ABAP cuts text between any two units, even those of one character.
    fn add_any(&mut self, cells: Cells<'_>, row: usize) {
        let narrow = trimmed(cells.cell(row));
        if narrow.is_ascii() {
            return self.push(narrow);
        }
        self.units.clear();
        self.units.extend(cells.units(row, narrow.len()));
        if self.units.iter().fold(false, |any, unit| any | (unit & 0xf800 == 0xd800)) {
            self.lone_surrogates +=
                char::decode_utf16(self.units.iter().copied()).filter(Result::is_err).count() as u64;
        }
        let start = self.bytes.len();
        self.bytes.resize(start + 3 * self.units.len(), 0);
        let written = encoding_rs::mem::convert_utf16_to_utf8(&self.units, &mut self.bytes[start..]);
        self.bytes.truncate(start + written);
        self.offsets.push(self.bytes.len() as i32);
    }
}

fn trimmed(mut cell: &[u8]) -> &[u8] {
    while let Some(shorter) = cell.strip_suffix(b"        ") {
        cell = shorter;
    }
    while let Some(shorter) = cell.strip_suffix(b" ") {
        cell = shorter;
    }
    cell
}

impl Builder for TextBuilder {
    fn push(&mut self, cell: &[u8]) {
        if is_formatted(cell, self.stored_length) {
            self.faults.add(self.offsets.len() - 1, cell);
        }
        self.bytes.extend_from_slice(if self.padded { trimmed(cell) } else { cell });
        self.offsets.push(self.bytes.len() as i32);
    }

    fn extend(&mut self, cells: Cells<'_>) {
        if cells.rows > 1 {
            self.reserve();
        }
        match cells.width {
            // A slot that is wider than a stored date may hold a formatted one, which only `push` tells.
            width if !cells.is_ascii || width > self.stored_length => {
                (0..cells.rows).for_each(|row| self.add_any(cells, row))
            }
            ..=8 => self.add_ascii::<8, true>(cells),
            9..=16 => self.add_ascii::<16, true>(cells),
            _ => self.add_ascii::<16, false>(cells),
        }
    }

    /// For text without padding. Short cells are copied as whole words, without a branch on their length.
    fn gather(&mut self, bytes: &[u8], spans: &[Span], expected: Option<usize>) {
        const WORD: usize = 32;
        let (mut end, total) = (self.bytes.len(), spans.iter().map(|span| span.range().len()).sum::<usize>());
        if let Some(rows) = expected {
            self.offsets.reserve(rows);
            self.bytes.reserve(total * rows / spans.len().max(1) + WORD);
        }
        self.bytes.resize(end + total + WORD, 0);
        let copies = &mut self.bytes[..];
        self.offsets.extend(spans.iter().map(|span| {
            let cell = span.range();
            match bytes[cell.start..].first_chunk::<WORD>().filter(|_| cell.len() <= WORD) {
                Some(word) => copies[end..end + WORD].copy_from_slice(word),
                None => copies[end..end + cell.len()].copy_from_slice(span.of(bytes)),
            }
            end += cell.len();
            end as i32
        }));
        self.bytes.truncate(end);
    }

    fn repeat(&mut self, count: usize) {
        self.reserve();
        self.faults.repeat(self.offsets.len() - 2, count);
        repeat_last(&mut self.bytes, &mut self.offsets, count);
    }

    fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    fn finish(mut self: Box<Self>) -> Stored {
        let (offsets, bytes) = (OffsetBuffer::new(self.offsets.into()), Buffer::from(self.bytes));
        let array = StringArray::try_new(offsets.clone(), bytes.clone(), None).unwrap_or_else(|_| {
            let cells = offsets.windows(2).map(|ends| &bytes[ends[0] as usize..ends[1] as usize]).enumerate();
            let valid = |(row, cell)| str::from_utf8(cell).inspect_err(|_| self.faults.add(row, cell)).unwrap_or("");
            StringArray::from_iter_values(cells.map(valid))
        });
        Stored { lone_surrogates: self.lone_surrogates, ..self.faults.beside(Arc::new(array)) }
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
