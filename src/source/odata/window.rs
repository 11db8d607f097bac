//! Paging by `$skip` and `$top`, in the order of the key.
//!
//! A row that is added or deleted between two requests shifts all that follow. So each window starts a little before
//! the end of the last, and the keys that come again tell where the new rows begin.

use std::collections::HashSet;

use arrow::array::ArrayRef;
use arrow::row::{OwnedRow, RowConverter, SortField};

use crate::odata::ODataError;
use crate::source::Error;

const MOST_OVERLAP: usize = 200;

pub(super) struct Window {
    page_rows: usize,
    skip: usize,
    /// The rows that have come for this window, and how many of them were new.
    received: usize,
    fresh: usize,
    /// The keys of the last rows so far.
    tail: Vec<OwnedRow>,
    /// The keys with which this window should start.
    awaited: Vec<OwnedRow>,
    has_met: bool,
    /// Whether the service has shown that it sends a next link or a full window while it has more rows.
    is_trusted: bool,
    converter: Option<RowConverter>,
}

impl Window {
    pub fn new(page_rows: usize) -> Self {
        let (tail, awaited) = (Vec::new(), Vec::new());
        Self {
            page_rows,
            skip: 0,
            received: 0,
            fresh: 0,
            tail,
            awaited,
            has_met: true,
            is_trusted: false,
            converter: None,
        }
    }

    pub fn skip(&self) -> usize {
        self.skip
    }

    pub fn top(&self) -> usize {
        self.page_rows + self.awaited.len()
    }

    fn overlap(&self) -> usize {
        (self.page_rows / 20).clamp(1, MOST_OVERLAP)
    }

    /// Takes the keys of a page. Tells how many of its first rows have been delivered before.
    pub fn take(&mut self, keys: &[ArrayRef], has_next_link: bool) -> Result<usize, Error> {
        let (rows, overlap) = (keys[0].len(), self.overlap());
        let fields = || keys.iter().map(|key| SortField::new(key.data_type().clone())).collect();
        let converter = self.converter.take().map_or_else(|| RowConverter::new(fields()), Ok)?;
        let rows_from = |start| {
            let keys: Vec<_> = keys.iter().map(|key| key.slice(start, rows - start)).collect();
            converter.convert_columns(&keys)
        };
        let mut repeated = 0;
        // The overlap may span several of the server's pages.
        if !self.has_met {
            let (page, rest) = (rows_from(0)?, self.awaited.get(self.received..).unwrap_or_default());
            let expected = rest.len().min(rows);
            let is_in_place = expected > 0 && rest.iter().zip(&page).all(|(awaited, row)| awaited.row() == row);
            let awaited: HashSet<_> = self.awaited.iter().map(OwnedRow::row).collect();
            let found = page.iter().rposition(|row| awaited.contains(&row));
            repeated = if is_in_place { expected } else { found.map_or(rows, |last| last + 1) };
            self.has_met = if is_in_place { expected == rest.len() } else { found.is_some() };
        }
        self.tail.extend(rows_from(repeated.max(rows.saturating_sub(overlap)))?.iter().map(|row| row.owned()));
        self.tail.drain(..self.tail.len().saturating_sub(overlap));
        self.converter = Some(converter);
        self.received += rows;
        self.fresh += rows - repeated;
        self.is_trusted |= has_next_link;
        Ok(repeated)
    }

    /// Moves on once a window has no next link. Tells whether there is another to ask for.
    pub fn advance(&mut self) -> Result<bool, ODataError> {
        let is_full = self.received == self.top();
        if !self.has_met || (self.fresh == 0 && self.skip > 0 && self.received >= self.top()) {
            return Err(ODataError::Unsteady);
        }
        self.is_trusted |= is_full;
        // A first window that is short may have met a limit of the service's own. One that is long has all rows.
        let may_go_on = is_full || (!self.is_trusted && self.received < self.top());
        if !may_go_on || self.fresh == 0 {
            return Ok(false);
        }
        let overlap = self.tail.len().min(self.received.div_ceil(10));
        self.awaited = self.tail[self.tail.len() - overlap..].into();
        self.skip += self.received - overlap;
        (self.received, self.fresh, self.has_met) = (0, 0, false);
        Ok(true)
    }
}
