//! Rows of UTF-16 text with each field in a slot of fixed width, as in the DATA table of `RFC_READ_TABLE`.

use super::builder::Builder;
use super::cells::{Cells, SLACK};
use super::{ColumnSpec, Stored};

const CACHE_LINE: usize = 64;

/// Where a field stands in a row, in UTF-16 units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub start: usize,
    pub width: usize,
}

struct Column {
    slot: Slot,
    builder: Box<dyn Builder>,
    /// Rows that repeat the builder's last cell and have not been added yet.
    pending: usize,
    varies: bool,
}

/// Decodes blocks of rows into columns.
///
/// Each block is narrowed to bytes and compared with the row before it, in loops that vectorise. A column in which
/// nothing changed costs nothing per cell, and in SAP's tables that is most of them.
pub struct FixedDecoder {
    row_bytes: usize,
    /// Units from the start of a row to the end of its last slot, rounded up for the vector loops.
    used: usize,
    columns: Vec<Column>,
    narrow: Vec<u8>,
    /// The last row of the block before, narrowed.
    previous: Vec<u8>,
    /// Not zero at each place where the block differs from `previous` or is not ASCII.
    changes: Vec<u8>,
}

impl FixedDecoder {
    /// A decoder for `rows` rows of `row_bytes` bytes. Each slot must lie within the row.
    pub fn new<'a>(row_bytes: usize, rows: usize, columns: impl IntoIterator<Item = (Slot, ColumnSpec<'a>)>) -> Self {
        let column =
            |(slot, spec): (Slot, ColumnSpec)| Column { slot, builder: spec.builder(rows), pending: 0, varies: false };
        let columns: Vec<_> = columns.into_iter().map(column).collect();
        let used = columns.iter().map(|column| column.slot.start + column.slot.width).max().unwrap_or(0);
        let used = used.max(1).next_multiple_of(32).min(row_bytes / 2);
        Self { row_bytes, used, columns, narrow: Vec::new(), previous: Vec::new(), changes: vec![0; used] }
    }

    /// Adds whole rows, back to back.
    pub fn push(&mut self, block: &[u8]) {
        if self.previous.is_empty() && block.len() > self.row_bytes {
            // The first row goes alone, to give every builder a cell to repeat.
            let (first, rest) = block.split_at(self.row_bytes);
            self.push(first);
            return self.push(rest);
        }
        let (rows, used) = (block.len() / self.row_bytes, self.used);
        if rows == 0 {
            return;
        }
        let is_first = self.previous.is_empty();
        self.previous.resize(used, 0);
        self.changes.fill(0);
        // The rows may have left the cache. Loads that wait for nothing else bring them back many at a time.
        let lines = block.chunks_exact(self.row_bytes).flat_map(|row| row[..2 * used].iter().step_by(CACHE_LINE));
        std::hint::black_box(lines.fold(0, |all, byte| all | byte));
        self.narrow.resize(self.narrow.len().max(rows * used + SLACK), 0);
        for (wide, narrow) in block.chunks_exact(self.row_bytes).zip(self.narrow.chunks_exact_mut(used)) {
            narrow_row(wide, narrow, &self.previous, &mut self.changes);
        }
        self.previous.copy_from_slice(&self.narrow[(rows - 1) * used..rows * used]);

        for column in &mut self.columns {
            let Slot { start, width } = column.slot;
            let changes = self.changes[start..start + width].iter().fold(0, |all, change| all | change);
            if changes == 0 && !is_first {
                column.pending += rows;
                continue;
            }
            column.flush();
            column.varies = !is_first;
            column.builder.extend(Cells {
                narrow: &self.narrow[start..],
                narrow_stride: used,
                wide: &block[2 * start..],
                wide_stride: self.row_bytes,
                width,
                rows,
                is_ascii: changes.is_ascii(),
            });
        }
    }

    pub fn finish(self) -> Vec<Stored> {
        let finish = |mut column: Column| {
            if column.varies || column.builder.has_faults() {
                column.flush();
            }
            column.builder.finish()
        };
        self.columns.into_iter().map(finish).collect()
    }
}

impl Column {
    fn flush(&mut self) {
        if self.pending > 0 {
            self.builder.repeat(std::mem::take(&mut self.pending));
        }
    }
}

/// Not inlined: as arguments, the slices are known not to overlap, which the vectoriser needs.
#[inline(never)]
fn narrow_row(wide: &[u8], narrow: &mut [u8], previous: &[u8], changes: &mut [u8]) {
    let units = wide.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit));
    for (((unit, byte), before), change) in units.zip(narrow).zip(previous).zip(changes) {
        *byte = unit.min(0xff) as u8;
        *change |= (*byte ^ before) | (*byte & 0x80);
    }
}
