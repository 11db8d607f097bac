//! A decoded column before the date rules, with the cells that did not come whole.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, UInt32Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, concat, take};
use arrow::datatypes::{DataType, Int64Type};
use arrow::error::ArrowError;

/// A cell whose text is not its whole value, such as an amount that overflowed to `*291847608.00`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub row: usize,
    pub text: Arc<str>,
}

/// A column as SAP stores it.
#[derive(Clone, Debug)]
pub struct Stored {
    /// One value for each row, or a single value that every row has. Most SAP columns are of the second kind.
    pub array: ArrayRef,
    /// The array holds a stand-in for each of these. A column with faults has a value for each row.
    pub faults: Vec<Fault>,
    pub lone_surrogates: u64,
}

/// The first value of `array`, `rows` times.
pub fn repeated(array: &ArrayRef, rows: usize) -> Result<ArrayRef, ArrowError> {
    take(array, &UInt32Array::from(vec![0; rows]), None)
}

impl Stored {
    pub fn is_constant(&self) -> bool {
        self.array.len() == 1 && self.faults.is_empty()
    }

    /// The array with a value for each of `rows` rows.
    pub fn expanded(&self, rows: usize) -> Result<ArrayRef, ArrowError> {
        if self.array.len() == rows { Ok(self.array.clone()) } else { repeated(&self.array, rows) }
    }

    /// Keeps the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.array = self.array.slice(0, rows.min(self.array.len()));
        self.faults.retain(|fault| fault.row < rows);
    }

    /// Picks rows of this column, which has `rows` of them. The index `rows` picks the constant `filler`.
    pub fn pick(&self, rows: usize, picks: &UInt32Array, filler: &ArrayRef) -> Result<Self, ArrowError> {
        if rows == 0 || (self.is_constant() && self.array.as_ref() == filler.as_ref()) {
            return Ok(Faults::default().beside(filler.clone()));
        }
        let array = take(&concat(&[&self.expanded(rows)?, filler])?, picks, None)?;
        let mut faults = Vec::new();
        if !self.faults.is_empty() {
            for (row, &pick) in picks.values().iter().enumerate() {
                let found = self.faults.binary_search_by_key(&(pick as usize), |fault| fault.row);
                faults.extend(found.map(|at| Fault { row, text: self.faults[at].text.clone() }));
            }
        }
        Ok(Self { array, faults, lone_surrogates: self.lone_surrogates })
    }

    /// This column, with each faulty cell replaced by that of `other`.
    pub fn repaired_from(&self, other: &Self) -> Result<Self, ArrowError> {
        let mut is_faulty = vec![false; self.array.len()];
        self.faults.iter().for_each(|fault| is_faulty[fault.row] = true);
        let faults = other.faults.iter().filter(|fault| is_faulty[fault.row]).cloned().collect();
        let array = zip(&BooleanArray::from(is_faulty), &other.expanded(self.array.len())?, &self.array)?;
        Ok(Self { array, faults, lone_surrogates: self.lone_surrogates })
    }

    /// Cuts LRAW values to the `lengths` stored beside them. A value that came shorter is a fault.
    pub fn cut_to(&mut self, lengths: &Self, rows: usize) -> Result<(), ArrowError> {
        let (values, lengths) = (self.expanded(rows)?, cast(&lengths.expanded(rows)?, &DataType::Int64)?);
        let (values, lengths) = (values.as_binary::<i32>(), lengths.as_primitive::<Int64Type>());
        let cut = (0..rows).map(|row| {
            values.value(row).get(..lengths.value(row) as usize).unwrap_or_else(|| {
                self.faults.push(Fault { row, text: hex::encode_upper(values.value(row)).into() });
                &[]
            })
        });
        self.array = Arc::new(BinaryArray::from_iter_values(cut));
        self.faults.sort_by_key(|fault| fault.row);
        Ok(())
    }
}

/// A builder's faults, in row order.
#[derive(Default)]
pub(super) struct Faults(Vec<Fault>);

impl Faults {
    #[cold]
    pub fn add(&mut self, row: usize, cell: &[u8]) {
        self.0.push(Fault { row, text: String::from_utf8_lossy(cell.trim_ascii()).into() });
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ends_at(&self, row: usize) -> bool {
        self.0.last().is_some_and(|fault| fault.row == row)
    }

    /// Follows the cell at `row`, the last one, as it is repeated.
    pub fn repeat(&mut self, row: usize, count: usize) {
        if let Some(text) = self.0.last().filter(|fault| fault.row == row).map(|fault| fault.text.clone()) {
            self.0.extend((row + 1..=row + count).map(|row| Fault { row, text: text.clone() }));
        }
    }

    pub fn beside(self, array: ArrayRef) -> Stored {
        Stored { array, faults: self.0, lone_surrogates: 0 }
    }
}
