//! Brings staged rows and the table's rows together by key.

use std::hash::BuildHasher;

use arrow::array::{ArrayRef, BooleanBufferBuilder};
use arrow::row::{RowConverter, Rows, SortField};
use foldhash::quality::RandomState;
use parquet::bloom_filter::Sbbf;

use super::super::record::DataFile;
use super::super::stats::Sought;
use super::sorter::{BUCKETS, Sorter};
use crate::lake::{Layout, Result};

/// Lets one in 10,000 other keys pass with a million staged ones, and most with over twenty million.
const FILTER_BYTES: usize = 4 << 20;
/// A record is the key, and then its side, its position and a payload.
const MARK_BYTES: usize = 9;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Table,
    Staged,
}

/// A row, by its position among all those of its side.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub position: usize,
    pub payload: &'a [u8],
}

pub struct Join {
    converter: RowConverter,
    hasher: RandomState,
    /// The hashes of the staged keys, once there is one.
    staged: Option<Sbbf>,
    sought: Sought,
    sorter: Sorter,
    payload_bytes: usize,
}

impl Join {
    pub fn new(layout: &Layout, key: &[usize], payload_bytes: usize) -> Result<Self> {
        let fields = key.iter().map(|column| SortField::new(layout.schema.field(*column).data_type().clone()));
        Ok(Self {
            converter: RowConverter::new(fields.collect())?,
            hasher: RandomState::default(),
            staged: None,
            sought: Sought::new(layout, key)?,
            sorter: Sorter::new(),
            payload_bytes,
        })
    }

    /// Adds rows, with their payloads end to end. All staged rows come first.
    pub fn add(
        &mut self,
        side: Side,
        key: &[ArrayRef],
        positions: impl Iterator<Item = usize>,
        payloads: &[u8],
    ) -> Result<()> {
        let (keys, mut tail) = (self.converter.convert_columns(key)?, Vec::new());
        // In loops of their own, the look-ups wait for memory together.
        let hashes = self.hashes(&keys);
        let are_wanted: Vec<_> = match side {
            Side::Staged => {
                let staged = self.staged.get_or_insert_with(|| Sbbf::new_with_num_of_bytes(FILTER_BYTES));
                hashes.iter().for_each(|hash| staged.insert(hash));
                vec![true; hashes.len()]
            }
            Side::Table => hashes.iter().map(|&hash| self.may_be_staged(hash)).collect(),
        };
        for (row, (key, position)) in keys.iter().zip(positions).enumerate().filter(|(row, _)| are_wanted[*row]) {
            tail.clear();
            tail.push(side as u8);
            tail.extend((position as u64).to_be_bytes());
            tail.extend_from_slice(&payloads[row * self.payload_bytes..][..self.payload_bytes]);
            self.sorter.push(hashes[row] as usize % BUCKETS, key.data(), &tail)?;
        }
        if side == Side::Staged { self.sought.add(key) } else { Ok(()) }
    }

    /// False only if `file` has no staged key.
    pub fn may_match(&self, file: &DataFile) -> bool {
        self.staged.is_some() && self.sought.may_be_in(file)
    }

    /// Adds a bit for each row, which is false only if its key is not staged.
    pub fn sift(&self, key: &[ArrayRef], bits: &mut BooleanBufferBuilder) -> Result<()> {
        self.hashes(&self.converter.convert_columns(key)?)
            .into_iter()
            .for_each(|hash| bits.append(self.may_be_staged(hash)));
        Ok(())
    }

    fn hashes(&self, keys: &Rows) -> Vec<u64> {
        keys.iter().map(|key| self.hasher.hash_one(key.data())).collect()
    }

    fn may_be_staged(&self, hash: u64) -> bool {
        self.staged.as_ref().is_some_and(|staged| staged.check(&hash))
    }

    /// Visits each staged key, with its rows in the table and its staged rows, both in order.
    pub async fn groups<E: From<crate::lake::Error>>(
        mut self,
        mut visit: impl FnMut(&[Entry], &[Entry]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (tail, mut buffer) = (MARK_BYTES + self.payload_bytes, Vec::new());
        for bucket in 0..BUCKETS {
            let records = self.sorter.take(bucket, &mut buffer)?;
            let mut sides = [Vec::new(), Vec::new()];
            // No key is the start of another, so the records of one are together.
            for group in records.chunk_by(|one, other| one[..one.len() - tail] == other[..other.len() - tail]) {
                sides.iter_mut().for_each(Vec::clear);
                for record in group {
                    let (mark, payload) = record[record.len() - tail..].split_at(MARK_BYTES);
                    let position = u64::from_be_bytes(*mark.last_chunk().expect("a position")) as usize;
                    sides[usize::from(mark[0])].push(Entry { position, payload });
                }
                let [table, staged] = &sides;
                if !staged.is_empty() {
                    visit(table, staged)?;
                }
            }
            tokio::task::consume_budget().await;
        }
        Ok(())
    }
}
