//! Finds the rows of a page in the answers to its later calls, by their stored keys.

use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::filter;
use arrow::row::{RowConverter, Rows, SortField};
use arrow::util::display::array_value_to_string;
use hashbrown::HashTable;

use crate::decode::Stored;
use crate::source::Error;

/// The keys of a page's rows.
pub struct Keys {
    pub arrays: Vec<ArrayRef>,
    pub rows: usize,
    /// Whether a key held half of a UTF-16 pair, so that different keys may read alike.
    pub are_lossy: bool,
    index: OnceLock<Index>,
}

/// Built only when an answer does not have the page's own keys in the page's own order.
struct Index {
    converter: RowConverter,
    keys: Rows,
    rows: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Index {
    fn hash(&self, key: &[u8]) -> u64 {
        std::hash::BuildHasher::hash_one(&self.hasher, key)
    }

    fn find(&self, key: &[u8]) -> Option<u32> {
        self.rows.find(self.hash(key), |&row| self.keys.row(row as usize).data() == key).copied()
    }
}

impl Keys {
    pub fn new(stored: &[Stored], rows: usize) -> Result<Self, Error> {
        let arrays = stored.iter().map(|keys| keys.expanded(rows)).collect::<Result<_, _>>()?;
        Ok(Self { arrays, rows, are_lossy: stored.iter().any(|keys| keys.lone_surrogates > 0), index: OnceLock::new() })
    }

    /// The first `rows` keys.
    pub fn first(&self, rows: usize) -> Self {
        let arrays = self.arrays.iter().map(|keys| keys.slice(0, rows)).collect();
        Self { arrays, rows, are_lossy: self.are_lossy, index: OnceLock::new() }
    }

    pub fn filtered(&self, keep: &BooleanArray) -> Result<Self, Error> {
        let arrays = self.arrays.iter().map(|keys| filter(keys, keep)).collect::<Result<_, _>>()?;
        Ok(Self { arrays, rows: keep.true_count(), are_lossy: self.are_lossy, index: OnceLock::new() })
    }

    fn index(&self) -> Result<&Index, Error> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let converter =
            RowConverter::new(self.arrays.iter().map(|keys| SortField::new(keys.data_type().clone())).collect())?;
        let keys = converter.convert_columns(&self.arrays)?;
        let mut index =
            Index { converter, keys, rows: HashTable::with_capacity(self.rows), hasher: Default::default() };
        let mut rows = std::mem::take(&mut index.rows);
        for (row, key) in index.keys.iter().enumerate() {
            let key_of = |row: &u32| index.keys.row(*row as usize).data();
            let entry =
                rows.entry(index.hash(key.data()), |row| key_of(row) == key.data(), |row| index.hash(key_of(row)));
            entry.or_insert(row as u32);
        }
        Ok(self.index.get_or_init(|| Index { rows, ..index }))
    }

    pub fn are_unique(&self) -> Result<bool, Error> {
        Ok(!self.arrays.is_empty() && self.index()?.rows.len() == self.rows)
    }

    /// Whether `other` has the same keys in the same order.
    pub fn equals(&self, other: &Self) -> bool {
        self.rows == other.rows && self.arrays.iter().zip(&other.arrays).all(|(own, others)| is_same(own, others))
    }

    /// For each row, the place of its key in `other`, or `other.rows` if it is not there.
    pub fn places_in(&self, other: &Self) -> Result<Vec<u32>, Error> {
        let mut places = vec![other.rows as u32; self.rows];
        if other.rows > 0 {
            let index = self.index()?;
            for (place, key) in index.converter.convert_columns(&other.arrays)?.iter().enumerate() {
                if let Some(row) = index.find(key.data()) {
                    places[row as usize] = place as u32;
                }
            }
        }
        Ok(places)
    }

    /// A row's key for a message, such as `VBELN '0000004711', POSNR '000010'`.
    pub fn describe<'a>(&self, names: impl Iterator<Item = &'a str>, row: usize) -> String {
        let part = |(name, array)| format!("{name} '{}'", array_value_to_string(array, row).unwrap_or_default());
        names.zip(self.arrays.iter().map(|array| array.as_ref() as &dyn Array)).map(part).collect::<Vec<_>>().join(", ")
    }
}

/// Text is compared as two buffers, where Arrow's own test would go value by value.
fn is_same(own: &ArrayRef, other: &ArrayRef) -> bool {
    match (own.as_string_opt::<i32>(), other.as_string_opt::<i32>()) {
        (Some(own), Some(other)) => {
            let end = own.value_offsets()[own.len()] as usize;
            own.value_offsets() == other.value_offsets() && own.value_data()[..end] == other.value_data()[..end]
        }
        _ => own == other,
    }
}
