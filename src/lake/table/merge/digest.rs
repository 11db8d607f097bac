//! 128 bits of hash for some columns of each row.
//!
//! A row's digest is the sum of its cells' hashes, so it is made a column at a time, and a constant column is hashed once.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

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
        let (mut sums, mut common) = (vec![0_u128; batch.num_rows()], 0);
        for (&column, seeds) in self.columns.iter().zip(&self.seeds) {
            let array = batch.column(column);
            let hashers = [0, 1].map(|half| FoldHasher::with_seed(seeds[half], &self.shared[half]));
            let cells = Cells {
                sums: &mut sums,
                common: &mut common,
                nulls: array.nulls().filter(|nulls| nulls.null_count() > 0),
                hashers,
            };
            match (array.as_string_opt(), array.data_type().primitive_width()) {
                (Some(text), _) => cells.text(text),
                (_, Some(4)) => cells.numbers::<i32>(array),
                (_, Some(8)) => cells.numbers::<i64>(array),
                (_, Some(16)) => cells.numbers::<i128>(array),
                _ => {
                    let converter = RowConverter::new(vec![SortField::new(array.data_type().clone())])?;
                    let rows = converter.convert_columns(std::slice::from_ref(array))?;
                    cells.add(false, |row| Cell::Long(rows.row(row).data()));
                }
            }
        }
        Ok(sums.into_iter().map(|sum| sum.wrapping_add(common)).collect())
    }
}

/// One column's part in the sums. A null adds nothing.
struct Cells<'a> {
    sums: &'a mut [u128],
    /// What is still to be added to each of them.
    common: &'a mut u128,
    nulls: Option<&'a NullBuffer>,
    hashers: [FoldHasher<'a>; 2],
}

enum Cell<'a> {
    Short(u128),
    Long(&'a [u8]),
}

impl Cells<'_> {
    fn text(self, text: &StringArray) {
        let (offsets, bytes) = (text.value_offsets(), text.value_data());
        let all = &bytes[offsets[0] as usize..offsets[text.len()] as usize];
        let length = all.len() / text.len().max(1);
        let is_constant =
            all.is_empty() || (repeats(all, length) && text.offsets().lengths().all(|other| other == length));
        self.add(
            is_constant,
            #[inline(always)]
            |row| match Bytes::<true>::within(bytes, offsets[row] as usize, (offsets[row + 1] - offsets[row]) as usize)
            {
                Bytes::Short(short) => Cell::Short(short.key()),
                Bytes::Long(bytes) => Cell::Long(bytes),
            },
        );
    }

    fn numbers<N: ArrowNativeType + Into<i128>>(self, array: &ArrayRef) {
        let data = array.to_data();
        let numbers = &data.buffer::<N>(0)[..data.len()];
        self.add(repeats(numbers.to_byte_slice(), size_of::<N>()), |row| Cell::Short(numbers[row].into() as u128));
    }

    #[inline(never)]
    fn add<'a>(self, is_constant: bool, cell: impl Fn(usize) -> Cell<'a>) {
        if is_constant && self.nulls.is_none() && !self.sums.is_empty() {
            *self.common = self.common.wrapping_add(hash(cell(0), &self.hashers));
            return;
        }
        for (row, sum) in self.sums.iter_mut().enumerate() {
            if self.nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                *sum = sum.wrapping_add(hash(cell(row), &self.hashers));
            }
        }
    }
}

#[inline(always)]
fn hash(cell: Cell<'_>, hashers: &[FoldHasher<'_>; 2]) -> u128 {
    let [mut low, mut high] = hashers.clone();
    match cell {
        Cell::Short(key) => [&mut low, &mut high].into_iter().for_each(|hasher| hasher.write_u128(key)),
        Cell::Long(bytes) => [&mut low, &mut high].into_iter().for_each(|hasher| bytes.hash(hasher)),
    }
    u128::from(high.finish()) << 64 | u128::from(low.finish())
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
