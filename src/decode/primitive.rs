//! Columns of numbers, dates and times.

use std::sync::Arc;

use arrow::array::PrimitiveArray;
use arrow::datatypes::{ArrowPrimitiveType, DataType};

use super::Stored;
use super::builder::Builder;
use super::cells::{Cells, Span};
use super::stored::Faults;
use super::usual::{UNUSUAL, Usual};

pub(super) struct PrimitiveBuilder<T: ArrowPrimitiveType, P> {
    values: Vec<T::Native>,
    expected: usize,
    data_type: DataType,
    parse: P,
    faults: Faults,
    /// The form that is read without `parse`, and how its values join the others.
    usual: Option<(Usual, Append<T::Native>)>,
    block: Vec<i64>,
}

type Append<N> = fn(&mut Vec<N>, &[i64]);

impl<T: ArrowPrimitiveType, P: Fn(&[u8]) -> Option<T::Native> + Send + 'static> PrimitiveBuilder<T, P> {
    /// A cell for which `parse` gives `None` is a fault.
    pub fn boxed(expected: usize, data_type: DataType, parse: P) -> Box<Self> {
        let (values, faults, block) = Default::default();
        Box::new(Self { values, expected, data_type, parse, faults, usual: None, block })
    }

    /// `usual` must give the values that `parse` does.
    pub fn mostly(mut self: Box<Self>, usual: Usual) -> Box<Self>
    where
        T::Native: TryFrom<i64>,
    {
        self.usual = Some((usual, |values, block| {
            values.extend(block.iter().map(|&value| T::Native::try_from(value).unwrap_or_default()));
        }));
        self
    }

    /// Room for the whole column is taken only once it turns out not to be constant.
    fn reserve(&mut self) {
        self.values.reserve_exact(self.expected.saturating_sub(self.values.len()));
    }
}

#[inline]
fn value<N: Default>(parse: &impl Fn(&[u8]) -> Option<N>, faults: &mut Faults, row: usize, cell: &[u8]) -> N {
    parse(cell).unwrap_or_else(|| {
        faults.add(row, cell);
        N::default()
    })
}

impl<T: ArrowPrimitiveType, P: Fn(&[u8]) -> Option<T::Native> + Send + 'static> Builder for PrimitiveBuilder<T, P> {
    fn push(&mut self, cell: &[u8]) {
        let value = value(&self.parse, &mut self.faults, self.values.len(), cell);
        self.values.push(value);
    }

    fn extend(&mut self, cells: Cells<'_>) {
        if cells.rows > 1 {
            self.reserve();
        }
        let first = self.values.len();
        let read = self.usual.and_then(|(usual, append)| Some((usual.read(cells, &mut self.block)?, append)));
        match read {
            Some((are_usual, append)) => {
                append(&mut self.values, &self.block);
                if are_usual {
                    return;
                }
            }
            None => self.values.resize(first + cells.rows, T::Native::default()),
        }
        for row in 0..cells.rows {
            if read.is_none() || self.block[row] == UNUSUAL {
                // Many cells repeat the one above.
                let (cell, above) = (cells.cell(row), (first + row).wrapping_sub(1));
                let repeats = row > 0 && cell == cells.cell(row - 1) && !self.faults.ends_at(above);
                self.values[first + row] =
                    if repeats { self.values[above] } else { value(&self.parse, &mut self.faults, first + row, cell) };
            }
        }
    }

    fn gather(&mut self, bytes: &[u8], spans: &[Span], expected: Option<usize>) {
        self.values.reserve(expected.unwrap_or(0));
        let first = self.values.len();
        let read = self.usual.and_then(|(usual, append)| Some((usual.gather(bytes, spans, &mut self.block)?, append)));
        let Some((are_usual, append)) = read else {
            let (parse, faults) = (&self.parse, &mut self.faults);
            let value = |(row, span): (usize, &Span)| value(parse, faults, first + row, span.of(bytes));
            return self.values.extend(spans.iter().enumerate().map(value));
        };
        append(&mut self.values, &self.block);
        for row in (0..spans.len()).filter(|&row| !are_usual && self.block[row] == UNUSUAL) {
            self.values[first + row] = value(&self.parse, &mut self.faults, first + row, spans[row].of(bytes));
        }
    }

    fn repeat(&mut self, count: usize) {
        self.reserve();
        let last = self.values.len() - 1;
        self.faults.repeat(last, count);
        self.values.resize(last + 1 + count, self.values[last]);
    }

    fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    fn finish(self: Box<Self>) -> Stored {
        let array = PrimitiveArray::<T>::new(self.values.into(), None).with_data_type(self.data_type);
        self.faults.beside(Arc::new(array))
    }
}
