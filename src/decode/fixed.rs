//! Rows of UTF-16 text with each field in a slot of fixed width, as in the DATA table of `RFC_READ_TABLE`.

use multiversion::multiversion;

use super::builder::Builder;
use super::cells::{Cells, SLACK};
use super::{ColumnSpec, Stored};

/// The units of a row that are narrowed at a time: a cache line's worth.
const STRIPE: usize = 32;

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
    /// The bytes of a narrowed row: an odd number of cache lines, so that rows do not compete for the same ones.
    stride: usize,
    columns: Vec<Column>,
    narrow: Vec<u8>,
    /// The last row of the block before, narrowed.
    previous: Vec<[u8; STRIPE]>,
    /// Not zero at each place where the block differs from `previous` or is not ASCII.
    changes: Vec<[u8; STRIPE]>,
}

impl FixedDecoder {
    /// A decoder for `rows` rows of `row_bytes` bytes. Each slot must lie within the row.
    pub fn new<'a>(row_bytes: usize, rows: usize, columns: impl IntoIterator<Item = (Slot, ColumnSpec<'a>)>) -> Self {
        let column =
            |(slot, spec): (Slot, ColumnSpec)| Column { slot, builder: spec.builder(rows), pending: 0, varies: false };
        let columns: Vec<_> = columns.into_iter().map(column).collect();
        let used = columns.iter().map(|column| column.slot.start + column.slot.width).max().unwrap_or(0);
        let changes = vec![[0; STRIPE]; used.max(1).div_ceil(STRIPE)];
        let stride = (used.div_ceil(64) | 1) * 64;
        Self { row_bytes, stride, columns, narrow: Vec::new(), previous: Vec::new(), changes }
    }

    /// Adds whole rows, back to back.
    pub fn push(&mut self, block: &[u8]) {
        if self.previous.is_empty() && block.len() > self.row_bytes {
            // The first row goes alone, to give every builder a cell to repeat.
            let (first, rest) = block.split_at(self.row_bytes);
            self.push(first);
            return self.push(rest);
        }
        let (rows, stride) = (block.len() / self.row_bytes, self.stride);
        if rows == 0 {
            return;
        }
        let is_first = self.previous.is_empty();
        self.previous.resize(self.changes.len(), [0; STRIPE]);
        self.narrow.resize(self.narrow.len().max(rows * stride + 2 * SLACK), 0);
        for (stripe, (previous, changes)) in self.previous.iter_mut().zip(&mut self.changes).enumerate() {
            let (wide, narrow) = (&block[2 * STRIPE * stripe..], &mut self.narrow[SLACK + STRIPE * stripe..]);
            *changes =
                narrow_stripe(wide, self.row_bytes, &mut narrow[..(rows - 1) * stride + STRIPE], stride, previous);
        }

        for column in &mut self.columns {
            let Slot { start, width } = column.slot;
            let changes = self.changes.as_flattened()[start..start + width].iter().fold(0, |all, change| all | change);
            if changes == 0 && !is_first {
                column.pending += rows;
                continue;
            }
            column.flush();
            column.varies = !is_first;
            column.builder.extend(Cells {
                narrow: &self.narrow[start..],
                narrow_stride: stride,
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

/// Narrows the first units of each row, and tells where they differ from `previous` or are not ASCII. `previous` then
/// becomes the last row. Past the end of a row, the units mean nothing.
#[multiversion(targets("x86_64+avx512vbmi2+avx512vl+avx512dq", "x86_64+avx2"))]
fn narrow_stripe(
    wide: &[u8],
    wide_stride: usize,
    narrow: &mut [u8],
    stride: usize,
    previous: &mut [u8; STRIPE],
) -> [u8; STRIPE] {
    let (before, mut bytes, mut changes, mut last) = (*previous, [0; STRIPE], [0; STRIPE], [0; 2 * STRIPE]);
    for (row, narrow) in narrow.chunks_mut(stride).enumerate() {
        let rest = &wide[row * wide_stride..];
        let units = match rest.first_chunk::<{ 2 * STRIPE }>() {
            Some(units) => units,
            None => {
                std::hint::cold_path();
                last[..rest.len()].copy_from_slice(rest);
                &last
            }
        };
        let units = units.as_chunks().0;
        for place in 0..STRIPE {
            bytes[place] = u16::from_le_bytes(units[place]).min(0xff) as u8;
        }
        for place in 0..STRIPE {
            changes[place] |= (bytes[place] ^ before[place]) | (bytes[place] & 0x80);
        }
        narrow[..STRIPE].copy_from_slice(&bytes);
    }
    *previous = bytes;
    changes
}
