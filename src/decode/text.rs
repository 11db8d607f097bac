//! Columns of text.

use std::sync::Arc;

use arrow::array::StringArray;
use arrow::buffer::OffsetBuffer;
use encoding_rs::Encoding;

use super::Stored;
use super::builder::Builder;
use super::cells::{Cells, Span, same_bytes};
use super::stored::Faults;
use super::temporal::is_formatted;

/// The bytes that are copied at a time.
const WORD: usize = 16;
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

    /// Has `copy` add `rows` cells of at most `size` bytes in all. It gets room, where that starts, and the ends to set.
    fn add_with(&mut self, rows: usize, size: usize, copy: impl FnOnce(&mut [u8], usize, &mut [i32]) -> usize) {
        let (start, first) = (self.bytes.len(), self.offsets.len());
        self.bytes.resize(start + size + 2 * WORD, 0);
        self.offsets.resize(first + rows, 0);
        let end = copy(&mut self.bytes, start, &mut self.offsets[first..]);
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

/// Copies and trims ASCII a word at a time, without a branch. A cell takes `WORDS` words, or any number if that is zero.
#[inline(never)]
fn copy_trimmed<const WORDS: usize>(cells: Cells<'_>, bytes: &mut [u8], mut end: usize, ends: &mut [i32]) -> usize {
    let size = WORD * if WORDS > 0 { WORDS } else { cells.width.div_ceil(WORD) };
    let last_mask = 0xffff >> (size - cells.width);
    for (row, cell_end) in ends.iter_mut().enumerate() {
        let (words, copies) = (cells.around(row, 0, size).as_chunks().0, bytes[end..end + size].as_chunks_mut().0);
        let mut length = 0;
        for (place, (word, copy)) in words.iter().zip(copies).enumerate() {
            *copy = *word;
            let marks = !same_bytes(word, &[b' '; WORD]) & if place + 1 == words.len() { last_mask } else { 0xffff };
            let filled = (marks << 1 | 1).ilog2() as usize;
            length = std::hint::select_unpredictable(marks == 0 && place > 0, length, WORD * place + filled);
        }
        end += length;
        *cell_end = end as i32;
    }
    end
}

/// Short cells are copied as whole words, without a branch on their length.
#[inline(never)]
fn copy_spans(from: &[u8], spans: &[Span], bytes: &mut [u8], mut end: usize, ends: &mut [i32]) -> usize {
    for (span, cell_end) in spans.iter().zip(ends) {
        let cell = span.range();
        match from.get(cell.start..cell.start + 2 * WORD).filter(|_| cell.len() <= 2 * WORD) {
            Some(words) => bytes[end..end + 2 * WORD].copy_from_slice(words),
            None => bytes[end..end + cell.len()].copy_from_slice(span.of(from)),
        }
        end += cell.len();
        *cell_end = end as i32;
    }
    end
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
        // A slot that is wider than a stored date may hold a formatted one, which only `push` tells.
        if !cells.is_ascii || cells.width > self.stored_length {
            return (0..cells.rows).for_each(|row| self.add_any(cells, row));
        }
        let copy = match cells.width.div_ceil(WORD) {
            1 => copy_trimmed::<1>,
            2 => copy_trimmed::<2>,
            3 => copy_trimmed::<3>,
            _ => copy_trimmed::<0>,
        };
        self.add_with(cells.rows, cells.rows * cells.width, |bytes, start, ends| copy(cells, bytes, start, ends));
    }

    /// For text without padding.
    fn gather(&mut self, from: &[u8], spans: &[Span], expected: Option<usize>) {
        let total = spans.iter().map(|span| span.range().len()).sum::<usize>();
        if let Some(rows) = expected {
            self.offsets.reserve(rows);
            self.bytes.reserve(total * rows / spans.len().max(1) * 5 / 4 + BLOCK_BYTES);
        }
        self.add_with(spans.len(), total, |bytes, start, ends| copy_spans(from, spans, bytes, start, ends));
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
        let (offsets, bytes) = (self.offsets, self.bytes);
        assert!(i32::try_from(bytes.len()).is_ok(), "a page holds less than 2 GiB of text");
        let splits_character = |&end: &i32| bytes.get(end as usize).is_some_and(|byte| byte & 0xc0 == 0x80);
        // Arrow's own check takes several times as long.
        let is_valid = bytes.is_ascii()
            || (Encoding::utf8_valid_up_to(&bytes) == bytes.len() && !offsets.iter().any(splits_character));
        let array = if is_valid {
            // SAFETY: each offset is a length that `bytes` had as it grew, and no character lies across one.
            unsafe { StringArray::new_unchecked(OffsetBuffer::new_unchecked(offsets.into()), bytes.into(), None) }
        } else {
            let cells = offsets.windows(2).map(|ends| &bytes[ends[0] as usize..ends[1] as usize]).enumerate();
            let valid = |(row, cell)| str::from_utf8(cell).inspect_err(|_| self.faults.add(row, cell)).unwrap_or("");
            StringArray::from_iter_values(cells.map(valid))
        };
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
