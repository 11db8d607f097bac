//! Where the cells of a few rows lie.

use crate::decode::cells::Span;

/// Few enough to stay in the cache, and no power of two, which would have all columns compete for the same lines.
pub const BLOCK_ROWS: usize = 56;

/// The spans of up to [`BLOCK_ROWS`] rows, slot by slot.
pub struct Block {
    spans: Vec<Span>,
    /// The rows that are complete, which is also the number of the row being read.
    pub rows: usize,
}

impl Block {
    pub fn new(slots: usize) -> Self {
        Self { spans: vec![Span::ABSENT; slots * BLOCK_ROWS], rows: 0 }
    }

    /// A cell of the row being read.
    #[inline]
    pub fn cell(&mut self, slot: usize) -> &mut Span {
        &mut self.spans[slot * BLOCK_ROWS + self.rows]
    }

    pub fn slot(&self, slot: usize) -> &[Span] {
        &self.spans[slot * BLOCK_ROWS..][..self.rows]
    }

    pub fn clear(&mut self) {
        self.spans.fill(Span::ABSENT);
        self.rows = 0;
    }
}
