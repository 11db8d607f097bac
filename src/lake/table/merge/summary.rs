//! Sums a row up in a few bytes: all that is needed to tell what a change means.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Field, Float64Type, UInt8Type};

use super::super::shape::{Shape, VALID_FROM, positions};
use super::super::{Inferred, Spec, types};
use super::digest::Digest;
use super::join::Side;
use crate::lake::Result;

const DIGEST_BYTES: usize = 16;
/// Whether there is a value, and the value.
pub const NUMBER_BYTES: usize = 17;

/// What a difference in a column means, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Ignored,
    Changing,
    Historical,
    Fixed,
}

/// A summary is a flag, then 128 bits of hash for the columns of each kind, then the carried numbers.
///
/// The flag of a staged row is its `Op`. That of a row in the table is whether it is an inferred member.
pub struct Summaries {
    pub groups: Vec<(Kind, Digest)>,
    /// The columns whose new values depend on the old: the sums, and last history's `valid_from`, which has no kind.
    pub carried: Vec<(Option<Kind>, usize)>,
    inferred: Option<Marker>,
}

enum Marker {
    AllNull(Vec<usize>),
    Flag(usize),
}

impl Summaries {
    pub fn new(spec: &Spec, shape: &Shape) -> Result<Self> {
        let schema = shape.schema();
        let flag = match spec.history().and_then(|history| history.inferred.as_ref()) {
            Some(Inferred::Flag(name)) => Some(schema.index_of(name)?),
            _ => None,
        };
        let kind = |column: usize| match (spec.history(), schema.field(column).name()) {
            (_, name) if spec.key.contains(name) => None,
            _ if !shape.is_loaded(column) => (flag == Some(column)).then_some(Kind::Ignored),
            // The first values of a new column are no change in the source.
            (Some(history), name) if column < shape.first_added && history.fixed.contains(name) => Some(Kind::Fixed),
            (Some(history), name) if column < shape.first_added && history.historical.contains(name) => {
                Some(Kind::Historical)
            }
            (Some(history), name) if history.ignored.contains(name) => Some(Kind::Ignored),
            _ => Some(Kind::Changing),
        };
        let (all, sums) = (0..schema.fields().len(), positions(schema, spec.sums().unwrap_or_default(), "summed")?);
        let mut groups = Vec::new();
        for of in [Kind::Ignored, Kind::Changing, Kind::Historical, Kind::Fixed] {
            let columns: Vec<_> =
                all.clone().filter(|column| kind(*column) == Some(of) && !sums.contains(column)).collect();
            if !columns.is_empty() {
                groups.push((of, Digest::new(columns)));
            }
        }
        let mut carried: Vec<_> = sums.into_iter().map(|column| (kind(column), column)).collect();
        let mut inferred = None;
        if let Some(history) = spec.history() {
            carried.push((None, schema.index_of(VALID_FROM)?));
            let tracked = all.filter(|column| kind(*column) > Some(Kind::Ignored)).collect();
            inferred = history.inferred.as_ref().map(|_| flag.map_or(Marker::AllNull(tracked), Marker::Flag));
        }
        Ok(Self { groups, carried, inferred })
    }

    pub fn bytes(&self) -> usize {
        self.numbers_start() + NUMBER_BYTES * self.carried.len()
    }

    fn numbers_start(&self) -> usize {
        1 + DIGEST_BYTES * self.groups.len()
    }

    /// The summaries of a batch's rows, end to end. `ops` is the column that has them, if one does.
    pub fn of(&self, batch: &RecordBatch, side: Side, ops: Option<&ArrayRef>) -> Result<Vec<u8>> {
        let mut all = vec![0; self.bytes() * batch.num_rows()];
        for (row, summary) in all.chunks_mut(self.bytes()).enumerate() {
            summary[0] = match side {
                Side::Staged => ops.map_or(0, |ops| ops.as_primitive::<UInt8Type>().value(row)),
                Side::Table => self.is_inferred(batch, row).into(),
            };
        }
        for (at, (_, digest)) in self.groups.iter().enumerate() {
            for (digest, summary) in digest.of(batch)?.into_iter().zip(all.chunks_mut(self.bytes())) {
                summary[1 + at * DIGEST_BYTES..][..DIGEST_BYTES].copy_from_slice(&digest.to_le_bytes());
            }
        }
        for (at, (_, column)) in self.carried.iter().enumerate() {
            for (number, summary) in numbers(batch.column(*column))?.into_iter().zip(all.chunks_mut(self.bytes())) {
                summary[self.numbers_start() + at * NUMBER_BYTES..][..NUMBER_BYTES].copy_from_slice(&encode(number));
            }
        }
        Ok(all)
    }

    fn is_inferred(&self, batch: &RecordBatch, row: usize) -> bool {
        match &self.inferred {
            None => false,
            Some(Marker::AllNull(columns)) => columns.iter().all(|column| batch.column(*column).is_null(row)),
            Some(Marker::Flag(column)) => {
                batch.column(*column).is_valid(row) && batch.column(*column).as_boolean().value(row)
            }
        }
    }

    pub fn numbers<'a>(&self, summary: &'a [u8]) -> impl Iterator<Item = Option<i128>> + use<'a> {
        summary[self.numbers_start()..].chunks(NUMBER_BYTES).map(decode)
    }

    /// The weightiest difference between two rows, the second of which has `numbers` in place of its own.
    pub fn difference(&self, old: &[u8], new: &[u8], numbers: &[Option<i128>]) -> Option<Kind> {
        let digests = old[1..].chunks(DIGEST_BYTES).zip(new[1..].chunks(DIGEST_BYTES));
        let groups = self.groups.iter().zip(digests).filter(|(_, (old, new))| old != new).map(|(group, _)| group.0);
        let sums = self.carried.iter().zip(self.numbers(old).zip(numbers)).filter(|(_, (old, new))| old != *new);
        groups.chain(sums.filter_map(|((kind, _), _)| *kind)).max()
    }
}

pub fn encode(number: Option<i128>) -> [u8; NUMBER_BYTES] {
    let mut bytes = [number.is_some().into(); NUMBER_BYTES];
    bytes[1..].copy_from_slice(&number.unwrap_or(0).to_le_bytes());
    bytes
}

pub fn decode(bytes: &[u8]) -> Option<i128> {
    (bytes[0] == 1).then(|| i128::from_le_bytes(*bytes[1..].first_chunk().expect("a number")))
}

/// Each value as an integer: a decimal's digits, a timestamp's microseconds, or a float's bits.
pub fn numbers(array: &ArrayRef) -> Result<Vec<Option<i128>>> {
    Ok(match array.data_type() {
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().iter().collect(),
        kind if kind.is_floating() => {
            let floats = cast(array, &DataType::Float64)?;
            floats.as_primitive::<Float64Type>().iter().map(|float| Some(float?.to_bits().into())).collect()
        }
        _ => numbers(&cast(&cast(array, &DataType::Int64)?, &DataType::Decimal128(38, 0))?)?,
    })
}

/// The reverse of [`numbers`]. A value too large for `field` is an error.
pub fn array(numbers: Vec<Option<i128>>, field: &Field) -> Result<ArrayRef> {
    let decimals = |scale| Decimal128Array::from(numbers.clone()).with_precision_and_scale(38, scale);
    let array: ArrayRef = match field.data_type() {
        DataType::Decimal128(_, scale) => Arc::new(decimals(*scale)?),
        kind if kind.is_floating() => Arc::new(numbers.iter().map(|bits| bits.map(float)).collect::<Float64Array>()),
        _ => types::convert(&(Arc::new(decimals(0)?) as _), &field.clone().with_data_type(DataType::Int64))?,
    };
    types::convert(&array, field)
}

fn float(bits: i128) -> f64 {
    f64::from_bits(bits as u64)
}

/// The sum of two of a column's [`numbers`], where null adds nothing. None if it has over 38 digits.
pub fn add(one: Option<i128>, other: Option<i128>, data_type: &DataType) -> Option<Option<i128>> {
    match (one, other) {
        (Some(one), Some(other)) if data_type.is_floating() => Some(Some((float(one) + float(other)).to_bits().into())),
        (Some(one), Some(other)) => one.checked_add(other).filter(|sum| sum.unsigned_abs() < 10u128.pow(38)).map(Some),
        _ => Some(one.or(other)),
    }
}
