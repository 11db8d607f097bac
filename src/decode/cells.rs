//! One column's cells: within a block of fixed-width rows, or wherever they lie in a page of text.

use std::ops::Range;

/// Bytes that must precede the first row and follow the last, so that any cell can be read in whole words.
pub const SLACK: usize = 32;

/// A bit for each place at which `a` and `b` have the same byte.
#[inline(always)]
pub fn same_bytes(a: &[u8; 16], b: &[u8; 16]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and each load covers exactly its array.
    unsafe {
        use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8};
        _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(a.as_ptr().cast()), _mm_loadu_si128(b.as_ptr().cast()))) as u32
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..16).fold(0, |bits, place| bits | u32::from(a[place] == b[place]) << place)
}

/// A column of a block whose rows have been narrowed from UTF-16 to one byte for each unit.
/// A byte with its top bit set stands for a unit beyond ASCII.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    /// Starts [`SLACK`] bytes before the first cell.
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

impl<'a> Cells<'a> {
    #[inline]
    pub fn cell(&self, row: usize) -> &'a [u8] {
        self.around(row, 0, self.width)
    }

    /// `length` bytes from `offset` within a cell. Those outside of it belong to its neighbours.
    #[inline(always)]
    pub fn around(&self, row: usize, offset: isize, length: usize) -> &'a [u8] {
        let start = SLACK.wrapping_add_signed(offset) + row * self.narrow_stride;
        &self.narrow[start..start + length]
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
