//! Compares a target's keys, counts and sums with its source.
//!
//! The source is read once. Memory is nine bytes for each row of the target: a hash of its key, and whether the source
//! has it too.

use std::hash::BuildHasher;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, Decimal256Type, DecimalType, Field, i256};
use arrow::row::{RowConverter, SortField};
use arrow::util::display::array_value_to_string;
use datafusion::prelude::{DataFrame, SessionContext, ident};
use futures::TryStreamExt;
use serde::Serialize;

use super::feed::{self, Reading};
use super::settings::Write;
use super::shape::Shape;
use super::{Error, Job, Jobs, Result, Run};
use crate::lake::table::IS_CURRENT;

const EXAMPLES: usize = 5;

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub source_rows: u64,
    /// Of a history, the current ones. Of a job that loads a window, those in it.
    pub target_rows: u64,
    pub only_in_source: Strays,
    pub only_in_target: Strays,
    /// Of decimal and integer columns.
    pub sums_compared: usize,
    pub differing_sums: Vec<Sums>,
}

#[derive(Debug, Default, Serialize)]
pub struct Strays {
    pub rows: u64,
    /// The first few keys.
    pub examples: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Sums {
    pub column: String,
    pub source: String,
    pub target: String,
}

impl Comparison {
    pub fn is_equal(&self) -> bool {
        let strays = self.only_in_source.rows + self.only_in_target.rows;
        self.source_rows == self.target_rows && strays == 0 && self.differing_sums.is_empty()
    }
}

impl Strays {
    fn add(&mut self, key: &[ArrayRef], row: usize) -> Result<()> {
        self.rows += 1;
        if self.examples.len() < EXAMPLES {
            let cells = key.iter().map(|column| array_value_to_string(column, row));
            self.examples.push(cells.collect::<Result<Vec<_>, _>>()?.join("/"));
        }
        Ok(())
    }
}

/// The places of the columns that are compared: the key, then those that are summed. Floats are not, since their sum
/// depends on the order of the rows.
pub(super) fn compared(shape: &Shape) -> Vec<usize> {
    let fields = shape.source.fields().iter().enumerate();
    let summed = fields.filter(|(place, field)| scale(field).is_some() && !shape.key.contains(place));
    let places: Vec<_> = shape.key.iter().copied().chain(summed.map(|(place, _)| place)).collect();
    if places.is_empty() { vec![0] } else { places }
}

fn scale(field: &Field) -> Option<i8> {
    match field.data_type() {
        DataType::Decimal128(_, scale) => Some(*scale),
        other => other.is_integer().then_some(0),
    }
}

/// The totals of one side.
struct Side<'a> {
    shape: &'a Shape,
    rows: u64,
    /// A place, its scale and its sum.
    sums: Vec<(usize, i8, i256)>,
    name: fn(&Shape, usize) -> &str,
}

impl<'a> Side<'a> {
    fn new(shape: &'a Shape, name: fn(&Shape, usize) -> &str) -> Self {
        let summed = compared(shape).into_iter().skip(shape.key.len());
        let sums = summed.filter_map(|place| Some((place, scale(shape.source.field(place))?, i256::ZERO))).collect();
        Self { shape, rows: 0, sums, name }
    }

    fn column(&self, batch: &RecordBatch, place: usize, data_type: &DataType) -> Result<ArrayRef> {
        Ok(cast(batch.column(batch.schema_ref().index_of((self.name)(self.shape, place))?), data_type)?)
    }

    /// The key's columns, and a hash of each row's. Without a key, there are none.
    fn keys(&self, batch: &RecordBatch) -> Result<(Vec<ArrayRef>, Vec<u64>)> {
        let column = |&place: &usize| self.column(batch, place, self.shape.source.field(place).data_type());
        let key = self.shape.key.iter().map(column).collect::<Result<Vec<_>>>()?;
        let converter =
            RowConverter::new(key.iter().map(|column| SortField::new(column.data_type().clone())).collect())?;
        let (rows, hasher) = (converter.convert_columns(&key)?, foldhash::quality::FixedState::default());
        Ok((key, rows.iter().map(|row| hasher.hash_one(row.data())).collect()))
    }

    fn add(&mut self, batch: &RecordBatch, counts: &BooleanArray) -> Result<()> {
        self.rows += counts.true_count() as u64;
        for index in 0..self.sums.len() {
            let (place, scale, sum) = self.sums[index];
            let values = filter(&self.column(batch, place, &DataType::Decimal256(76, scale))?, counts)?;
            let more = arrow::compute::sum(values.as_primitive::<Decimal256Type>()).unwrap_or(i256::ZERO);
            self.sums[index].2 = sum.wrapping_add(more);
        }
        Ok(())
    }
}

impl Jobs {
    /// Reads the job's source as it is now, and compares its target with it. Neither is changed.
    pub async fn verify(&self, job: Job) -> Result<Comparison> {
        let mut run = Run::open(self.clone(), job.into(), true).await?;
        let job = run.job.clone();
        let Some(stored) = run.target.schema() else {
            return Err(Error::Failed(format!("{} holds no table yet; `spile run {}` loads it", job.to, job.name)));
        };
        let Reading { shape, mut batches, is_window } = feed::of(&job.source).read_all(&mut run).await?;
        let mut source = Side::new(&shape, |shape, place| shape.source.field(place).name());
        let mut target = Side::new(&shape, |shape, place| shape.target.field(place).name());
        let names = |places: &[usize]| places.iter().map(|&place| shape.target.field(place).name()).collect::<Vec<_>>();
        if let Some(new) = names(&compared(&shape)).iter().find(|name| stored.index_of(name).is_err()) {
            return Err(Error::Failed(format!("{} has no column {new} yet; `spile run {}` adds it", job.to, job.name)));
        }
        let mut frame = SessionContext::new().read_table(run.target.provider().await?)?;
        if job.write == Write::History {
            frame = frame.filter(ident(IS_CURRENT))?;
        }
        let select = |places: &[usize]| frame.clone().select(names(places).into_iter().map(ident));

        let hashes =
            if shape.key.is_empty() { Vec::new() } else { sorted_hashes(select(&shape.key)?, &target).await? };
        let (mut in_source, mut result) = (vec![false; hashes.len()], Comparison::default());
        while let Some(batch) = batches.try_next().await? {
            let (key, own) = source.keys(&batch)?;
            for (row, hash) in own.iter().enumerate() {
                match hashes.binary_search(hash) {
                    Ok(place) => in_source[place] = true,
                    Err(_) => result.only_in_source.add(&key, row)?,
                }
            }
            source.add(&batch, &vec![true; batch.num_rows()].into())?;
        }
        let mut batches = select(&compared(&shape))?.execute_stream().await?;
        while let Some(batch) = batches.try_next().await? {
            let ((key, own), mut counts) = (target.keys(&batch)?, vec![true; batch.num_rows()]);
            for (row, hash) in own.iter().enumerate() {
                match hashes.binary_search(hash).is_ok_and(|place| in_source[place]) {
                    true => {}
                    false if is_window => counts[row] = false,
                    false => result.only_in_target.add(&key, row)?,
                }
            }
            target.add(&batch, &counts.into())?;
        }
        for (&(place, scale, ours), &(_, _, theirs)) in source.sums.iter().zip(&target.sums) {
            if ours != theirs {
                let [source, target] = [ours, theirs].map(|sum| Decimal256Type::format_decimal(sum, 76, scale));
                result.differing_sums.push(Sums { column: shape.target.field(place).name().clone(), source, target });
            }
        }
        Ok(Comparison {
            source_rows: source.rows,
            target_rows: target.rows,
            sums_compared: source.sums.len(),
            ..result
        })
    }
}

async fn sorted_hashes(keys: DataFrame, side: &Side<'_>) -> Result<Vec<u64>> {
    let (mut batches, mut hashes) = (keys.execute_stream().await?, Vec::new());
    while let Some(batch) = batches.try_next().await? {
        hashes.extend(side.keys(&batch)?.1);
    }
    hashes.sort_unstable();
    hashes.dedup();
    Ok(hashes)
}
