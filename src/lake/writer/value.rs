//! Cell values: their dictionary keys, their PLAIN encoding and their bounds.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use parquet::basic::{LogicalType, Type};
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::{ParquetError, Result};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;

/// The longest byte string that fits in a key beside its length.
pub const SHORT: usize = 15;
/// Longer bounds would bloat the footer, so the chunk goes without.
const LONGEST_BOUND: usize = 512;
const SIGN: u128 = 1 << 127;

pub trait Value: Copy {
    /// Equal for equal values. Different values share a key only if they have [`Value::long`] bytes.
    fn key(self) -> u128;

    /// The bytes of a value that is too long for its key, which is then a hash. They end its PLAIN encoding.
    fn long(&self) -> Option<&[u8]> {
        None
    }

    /// Appends the PLAIN encoding.
    fn put(self, out: &mut Vec<u8>);

    /// A number that sorts as the value does; not asked of long values.
    fn rank(self) -> i128 {
        self.key() as i128
    }
}

/// Gives the value at each position. It is copied into loops, so that what it holds stays in registers.
pub trait Source<V>: Fn(usize) -> V + Copy {}

impl<V, F: Fn(usize) -> V + Copy> Source<V> for F {}

/// An integer, stored in `N` bytes.
#[derive(Clone, Copy)]
pub struct Integer<const N: usize>(pub i128);

impl<const N: usize> Value for Integer<N> {
    fn key(self) -> u128 {
        self.0 as u128
    }

    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0.to_le_bytes()[..N]);
    }
}

/// A decimal of more than 18 digits, stored big-endian in `length` bytes.
#[derive(Clone, Copy)]
pub struct WideDecimal {
    pub value: i128,
    pub length: usize,
}

impl Value for WideDecimal {
    fn key(self) -> u128 {
        self.value as u128
    }

    fn put(self, out: &mut Vec<u8>) {
        put_start(out, (self.value << (128 - 8 * self.length)).to_be_bytes(), self.length);
    }
}

impl Value for f64 {
    fn key(self) -> u128 {
        self.to_bits().into()
    }

    fn put(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }

    fn rank(self) -> i128 {
        flip_negative(self.to_bits() as i64).into()
    }
}

/// Turns a float's bits into an integer that sorts as the float does, and back.
fn flip_negative(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// Text or binary that fits in its key: the bytes, little-endian, and their number in the top byte.
///
/// `SIZED` says whether the PLAIN encoding starts with the length.
#[derive(Clone, Copy)]
pub struct Short<const SIZED: bool>(u128);

impl<const SIZED: bool> Short<SIZED> {
    /// Takes the whole buffer, because one load of `N` bytes, at least `length`, is faster than a copy of `length`.
    #[inline(always)]
    pub fn within<const N: usize>(buffer: &[u8], start: usize, length: usize) -> Self {
        let window = match buffer.get(start..).and_then(<[u8]>::first_chunk::<N>) {
            Some(bytes) => little_endian(bytes),
            None => {
                std::hint::cold_path();
                little_endian(&buffer[start..start + length])
            }
        };
        Self::starting(window & u128::MAX >> (128 - 8 * N), length)
    }

    /// The first `length` bytes of `window`.
    #[inline(always)]
    pub fn starting(window: u128, length: usize) -> Self {
        const MASKS: [u128; SHORT + 1] = {
            let (mut masks, mut length) = ([0; SHORT + 1], 0);
            while length <= SHORT {
                masks[length] = (1 << (8 * length)) - 1;
                length += 1;
            }
            masks
        };
        Self(window & MASKS[length & SHORT] | (length as u128) << 120)
    }
}

#[inline(always)]
fn little_endian(bytes: &[u8]) -> u128 {
    let mut window = [0; 16];
    window[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(window)
}

impl<const SIZED: bool> Value for Short<SIZED> {
    fn key(self) -> u128 {
        self.0
    }

    #[inline(always)]
    fn put(self, out: &mut Vec<u8>) {
        let length = (self.0 >> 120) as u32;
        if SIZED {
            out.extend_from_slice(&length.to_le_bytes());
        }
        put_start(out, self.0.to_le_bytes(), length as usize);
    }

    fn rank(self) -> i128 {
        (self.0.swap_bytes() ^ SIGN) as i128
    }
}

/// Text or binary of any length.
#[derive(Clone, Copy)]
pub enum Bytes<'a, const SIZED: bool> {
    Short(Short<SIZED>),
    Long(&'a [u8]),
}

impl<'a, const SIZED: bool> Bytes<'a, SIZED> {
    #[inline(always)]
    pub fn within(buffer: &'a [u8], start: usize, length: usize) -> Self {
        if length <= SHORT {
            Self::Short(Short::within::<16>(buffer, start, length))
        } else {
            Self::Long(&buffer[start..start + length])
        }
    }
}

impl<const SIZED: bool> Value for Bytes<'_, SIZED> {
    #[inline(always)]
    fn key(self) -> u128 {
        match self {
            Self::Short(short) => short.key(),
            // No short value has the top bit set, and the length is part of the key.
            Self::Long(bytes) => SIGN | (bytes.len() as u128) << 64 | u128::from(FixedState::default().hash_one(bytes)),
        }
    }

    fn long(&self) -> Option<&[u8]> {
        match self {
            Self::Short(_) => None,
            Self::Long(bytes) => Some(bytes),
        }
    }

    #[inline(always)]
    fn put(self, out: &mut Vec<u8>) {
        match self {
            Self::Short(short) => short.put(out),
            Self::Long(bytes) => {
                if SIZED {
                    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
                }
                out.extend_from_slice(bytes);
            }
        }
    }

    #[inline(always)]
    fn rank(self) -> i128 {
        Short::<SIZED>(self.key()).rank()
    }
}

/// Appends the first `length` bytes, without a call to `memcpy`.
#[inline(always)]
fn put_start(out: &mut Vec<u8>, bytes: [u8; 16], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// The least and the greatest value of a column chunk.
pub struct Bounds {
    least: i128,
    greatest: i128,
    long: Option<[Vec<u8>; 2]>,
}

impl Bounds {
    pub fn new() -> Self {
        Self { least: i128::MAX, greatest: i128::MIN, long: None }
    }

    #[inline(always)]
    pub fn include(&mut self, value: impl Value) {
        if let Some(bytes) = value.long() {
            return self.include_long(bytes);
        }
        self.least = self.least.min(value.rank());
        self.greatest = self.greatest.max(value.rank());
    }

    fn include_long(&mut self, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(LONGEST_BOUND + 1)];
        let [least, greatest] = self.long.get_or_insert_with(|| [bytes.to_vec(), bytes.to_vec()]);
        if bytes > &greatest[..] {
            bytes.clone_into(greatest);
        } else if bytes < &least[..] {
            bytes.clone_into(least);
        }
    }

    /// Fails if a decimal was too large for the bytes that its precision gives it.
    pub fn statistics(self, column: &ColumnDescriptor, nulls: u64) -> Result<Statistics> {
        let ranks = (self.least <= self.greatest).then_some([self.least, self.greatest]);
        let fitting = |length: usize| {
            if ranks.iter().flatten().all(|rank| matches!(rank >> (8 * length - 1), 0 | -1)) {
                return Ok(ranks);
            }
            let (name, digits) = (column.name(), column.type_precision());
            Err(ParquetError::General(format!("column {name} has a value of over {digits} digits; cast it to more")))
        };
        let fixed = |bytes: Vec<u8>| FixedLenByteArray::from(bytes);
        Ok(match column.physical_type() {
            Type::INT32 => pair(fitting(4)?, nulls, |rank| rank as i32).into(),
            Type::INT64 => pair(fitting(8)?, nulls, |rank| rank as i64).into(),
            Type::DOUBLE => pair(ranks.and_then(float_bounds), nulls, |float| float).into(),
            Type::BYTE_ARRAY => pair(self.byte_bounds(ranks), nulls, ByteArray::from).into(),
            _ if matches!(column.logical_type_ref(), Some(LogicalType::Decimal { .. })) => {
                let length = column.type_length() as usize;
                pair(fitting(length)?, nulls, |rank| fixed(rank.to_be_bytes()[16 - length..].to_vec())).into()
            }
            _ => pair(self.byte_bounds(ranks), nulls, fixed).into(),
        })
    }

    fn byte_bounds(self, ranks: Option<[i128; 2]>) -> Option<[Vec<u8>; 2]> {
        let short = ranks.into_iter().flatten().map(|rank| {
            let bytes = (rank as u128 ^ SIGN).to_be_bytes();
            bytes[..usize::from(bytes[SHORT])].to_vec()
        });
        let candidates: Vec<_> = short.chain(self.long.into_iter().flatten()).collect();
        let bounds = [candidates.iter().min()?.clone(), candidates.iter().max()?.clone()];
        bounds.iter().all(|bound| bound.len() <= LONGEST_BOUND).then_some(bounds)
    }
}

/// Readers disagree on where NaN sorts, so a chunk with one has no bounds. A zero bound covers both zeros.
fn float_bounds(ranks: [i128; 2]) -> Option<[f64; 2]> {
    let [least, greatest] = ranks.map(|rank| f64::from_bits(flip_negative(rank as i64) as u64));
    let bounds = [if least == 0.0 { -0.0 } else { least }, if greatest == 0.0 { 0.0 } else { greatest }];
    (!least.is_nan() && !greatest.is_nan()).then_some(bounds)
}

fn pair<T, U>(bounds: Option<[T; 2]>, nulls: u64, convert: impl Fn(T) -> U) -> ValueStatistics<U> {
    let (least, greatest) = bounds.map(|[least, greatest]| (convert(least), convert(greatest))).unzip();
    ValueStatistics::new(least, greatest, None, Some(nulls), false)
}
