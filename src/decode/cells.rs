//! One column's cells: within a block of fixed-width rows, or wherever they lie in a page of text.

use std::ops::Range;

/// Bytes that must follow the last row, so that any cell can be read in whole words.
pub const SLACK: usize = 16;

/// A column of a block whose rows have been narrowed from UTF-16 to one byte for each unit.
/// A byte with its top bit set stands for a unit beyond ASCII.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    /// Starts at the first cell.
    pub narrow: &'a [u8],
    pub narrow_stride: usize,
    /// The rows as they came, from the first cell on.
    pub wide: &'a [u8],
    pub wide_stride: usize,
    pub width: usize,
    pub rows: usize,
    /// If false, some cell may hold more than ASCII.
    pub is_ascii: bool,
}

impl Cells<'_> {
    #[inline]
    pub fn cell(&self, row: usize) -> &[u8] {
        &self.narrow[row * self.narrow_stride..][..self.width]
    }

    /// Sixteen bytes from `offset` within a cell. Those past the cell's end belong to its neighbours.
    #[inline]
    pub fn word(&self, row: usize, offset: usize) -> u128 {
        let start = row * self.narrow_stride + offset;
        u128::from_le_bytes(self.narrow[start..start + 16].try_into().expect("sixteen bytes"))
    }

    /// The bits of the word at `offset` that lie within the cell.
    pub fn mask(&self, offset: usize) -> u128 {
        match self.width.saturating_sub(offset) {
            16.. => u128::MAX,
            bytes => (1 << (8 * bytes)) - 1,
        }
    }

    /// The first `length` UTF-16 units of a cell.
    pub fn units(&self, row: usize, length: usize) -> impl Iterator<Item = u16> {
        self.wide[row * self.wide_stride..][..2 * length].as_chunks().0.iter().copied().map(u16::from_le_bytes)
    }
}

/// Where a cell's text lies: its start, and above that its length, which for a null is zero. As two fields it would be
/// stored in halves and loaded whole, which stalls the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(u64);

impl Span {
    /// No value starts within the first two bytes, which are markup.
    pub const ABSENT: Self = Self(0);
    pub const NULL: Self = Self(1);

    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self(start as u64 | ((end - start) as u64) << 32)
    }

    #[inline]
    pub fn is_value(self) -> bool {
        self.0 > Self::NULL.0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 >> 32 == 0
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        let start = self.0 as u32 as usize;
        start..start + (self.0 >> 32) as usize
    }

    #[inline]
    pub fn of(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.range()]
    }
}
