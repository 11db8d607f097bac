//! Columns of numbers, dates and times.

use std::sync::Arc;

use arrow::array::PrimitiveArray;
use arrow::datatypes::{ArrowPrimitiveType, DataType};

use super::Stored;
use super::builder::Builder;
use super::cells::{Cells, Span};
use super::stored::Faults;

pub(super) struct PrimitiveBuilder<T: ArrowPrimitiveType, P> {
    values: Vec<T::Native>,
    expected: usize,
    data_type: DataType,
    parse: P,
    faults: Faults,
}

impl<T: ArrowPrimitiveType, P: Fn(&[u8]) -> Option<T::Native> + Send + 'static> PrimitiveBuilder<T, P> {
    /// A cell for which `parse` gives `None` is a fault.
    pub fn boxed(expected: usize, data_type: DataType, parse: P) -> Box<dyn Builder> {
        Box::new(Self { values: Vec::new(), expected, data_type, parse, faults: Faults::default() })
    }

    /// Room for the whole column is taken only once it turns out not to be constant.
    fn reserve(&mut self) {
        self.values.reserve_exact(self.expected.saturating_sub(self.values.len()));
    }
}

impl<T: ArrowPrimitiveType, P: Fn(&[u8]) -> Option<T::Native> + Send + 'static> Builder for PrimitiveBuilder<T, P> {
    fn push(&mut self, cell: &[u8]) {
        let value = (self.parse)(cell).unwrap_or_else(|| {
            self.faults.add(self.values.len(), cell);
            T::Native::default()
        });
        self.values.push(value);
    }

    fn extend(&mut self, cells: Cells<'_>) {
        self.reserve();
        if cells.width > 32 {
            return (0..cells.rows).for_each(|row| self.push(cells.cell(row)));
        }
        // Most cells repeat the one above, which two words tell.
        let second = cells.width.saturating_sub(16);
        let mask = cells.mask(0);
        let mut last = None;
        for row in 0..cells.rows {
            let words = (cells.word(row, 0) & mask, cells.word(row, second) & mask);
            match last {
                Some((same, value)) if same == words => self.values.push(value),
                _ => {
                    self.push(cells.cell(row));
                    let index = self.values.len() - 1;
                    last = (!self.faults.ends_at(index)).then(|| (words, self.values[index]));
                }
            }
        }
    }

    fn gather(&mut self, bytes: &[u8], spans: &[Span], expected: Option<usize>) {
        self.values.reserve(expected.unwrap_or(0));
        let (first, parse, faults) = (self.values.len(), &self.parse, &mut self.faults);
        self.values.extend(spans.iter().enumerate().map(|(row, span)| {
            parse(span.of(bytes)).unwrap_or_else(|| {
                faults.add(first + row, span.of(bytes));
                T::Native::default()
            })
        }));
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
