//! 128 bits of hash for some columns of each row.
//!
//! A row's digest is the sum of its cells' hashes, so it is made a column at a time, and a constant column is hashed once.

use std::hash::{BuildHasher, Hasher, RandomState};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, ToByteSlice};
use arrow::row::{RowConverter, SortField};
use foldhash::SharedSeed;
use foldhash::quality::FoldHasher;

use crate::lake::Result;
use crate::lake::writer::{Bytes, Value, repeats};

pub struct Digest {
    pub columns: Vec<usize>,
    /// For each column and each half of the hash. They are random, so that no data can be bad luck twice.
    seeds: Vec<[u64; 2]>,
    shared: [SharedSeed; 2],
}

impl Digest {
    pub fn new(columns: Vec<usize>) -> Self {
        let random = || [0, 1].map(|half| RandomState::new().hash_one(half));
        Self { seeds: columns.iter().map(|_| random()).collect(), shared: random().map(SharedSeed::from_u64), columns }
    }

    pub fn of(&self, batch: &RecordBatch) -> Result<Vec<u128>> {
        let mut sums = vec![0; batch.num_rows()];
        for (&column, seeds) in self.columns.iter().zip(&self.seeds) {
            let array = batch.column(column);
            let hashers = [0, 1].map(|half| FoldHasher::with_seed(seeds[half], &self.shared[half]));
            let cells = Cells { sums: &mut sums, nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), hashers };
            match (array.as_string_opt(), array.data_type().primitive_width()) {
                (Some(text), _) => cells.text(text),
                (_, Some(4)) => cells.numbers::<i32>(array),
                (_, Some(8)) => cells.numbers::<i64>(array),
                (_, Some(16)) => cells.numbers::<i128>(array),
                _ => {
                    let converter = RowConverter::new(vec![SortField::new(array.data_type().clone())])?;
                    let rows = converter.convert_columns(std::slice::from_ref(array))?;
                    cells.add(false, |row, hasher| write_bytes(rows.row(row).data(), hasher));
                }
            }
        }
        Ok(sums)
    }
}

/// One column's part in the sums. A null adds nothing.
struct Cells<'a> {
    sums: &'a mut [u128],
    nulls: Option<&'a NullBuffer>,
    hashers: [FoldHasher<'a>; 2],
}

impl Cells<'_> {
    fn text(self, text: &StringArray) {
        let (offsets, bytes) = (text.value_offsets(), text.value_data());
        self.add(offsets.first() == offsets.last(), |row, hasher| {
            match Bytes::<true>::within(bytes, offsets[row] as usize, (offsets[row + 1] - offsets[row]) as usize) {
                Bytes::Short(short) => hasher.write_u128(short.key()),
                Bytes::Long(bytes) => write_bytes(bytes, hasher),
            }
        });
    }

    fn numbers<N: ArrowNativeType + Into<i128>>(self, array: &ArrayRef) {
        let data = array.to_data();
        let numbers = &data.buffer::<N>(0)[..data.len()];
        self.add(repeats(numbers.to_byte_slice(), size_of::<N>()), |row, hasher| {
            hasher.write_i128(numbers[row].into())
        });
    }

    #[inline(always)]
    fn add(self, is_constant: bool, write: impl Fn(usize, &mut FoldHasher)) {
        let hash = |row: usize| {
            let [mut low, mut high] = self.hashers.clone();
            write(row, &mut low);
            write(row, &mut high);
            u128::from(high.finish()) << 64 | u128::from(low.finish())
        };
        let constant = (is_constant && !self.sums.is_empty()).then(|| hash(0));
        for (row, sum) in self.sums.iter_mut().enumerate() {
            if self.nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                *sum = sum.wrapping_add(constant.unwrap_or_else(|| hash(row)));
            }
        }
    }
}

fn write_bytes(bytes: &[u8], hasher: &mut FoldHasher) {
    hasher.write(bytes);
    hasher.write_usize(bytes.len());
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{BooleanArray, Date32Array, Decimal128Array};

    use super::*;

    #[test]
    fn rows_have_the_same_digest_exactly_if_they_are_equal() {
        let (mut random, digest) = (fastrand::Rng::with_seed(1), Digest::new((0..5).collect()));
        let texts = [Some(""), None, Some("\0"), Some("fifteen letters"), Some("fifteen letters!")];
        let mut seen = Vec::new();
        for _ in 0..200 {
            // Some batches are constant, and all start within their buffers.
            let choices = random.usize(1..6);
            let rows: Vec<[usize; 5]> =
                (0..6).map(|_| [5, 5, 3, 3, 3].map(|all| random.usize(..choices.min(all)))).collect();
            let picks = |column: usize| rows.iter().map(move |row| row[column]);
            let columns: [ArrayRef; 5] = [
                Arc::new(StringArray::from_iter(picks(0).map(|pick| texts[pick]))),
                Arc::new(StringArray::from_iter(picks(1).map(|pick| texts[pick]))),
                Arc::new(Date32Array::from_iter(picks(2).map(|pick| [Some(0), None, Some(-1)][pick]))),
                Arc::new(Decimal128Array::from_iter(picks(3).map(|pick| [Some(0), None, Some(1 << 64)][pick]))),
                Arc::new(BooleanArray::from_iter(picks(4).map(|pick| [Some(false), None, Some(true)][pick]))),
            ];
            let batch = RecordBatch::try_from_iter(["a", "b", "c", "d", "e"].into_iter().zip(columns)).unwrap();
            seen.extend(rows[1..].iter().copied().zip(digest.of(&batch.slice(1, 5)).unwrap()));
        }
        for ((one, its), (other, others)) in seen.iter().flat_map(|one| seen.iter().map(move |other| (one, other))) {
            assert_eq!(one == other, its == others, "{one:?} and {other:?}");
        }
    }
}
