//! Picks the builder for a column, once.

use arrow::datatypes::*;

use super::bytes::{BytesBuilder, Encoding};
use super::cells::{Cells, Span};
use super::primitive::PrimitiveBuilder;
use super::text::TextBuilder;
use super::usual::Usual;
use super::{Stored, temporal};
use crate::abap::{self, DateRules, Replacement, parse_units};

/// What a column's cells are, and how far to trust them.
#[derive(Clone, Copy, Debug)]
pub struct ColumnSpec<'a> {
    pub field: &'a abap::Field,
    pub dates: DateRules,
    /// Keeps dates, times and RAW as their stored text, which is what identifies a row.
    pub as_key: bool,
    /// A number this long or longer, without a trailing minus, may have lost its sign or digits: it is a fault.
    pub doubtful_from: usize,
}

/// Gathers one column. Cells are UTF-8, and numbers have a point and no grouping.
pub(super) trait Builder: Send {
    fn push(&mut self, cell: &[u8]);

    fn extend(&mut self, cells: Cells<'_>) {
        (0..cells.rows).for_each(|row| self.push(cells.cell(row)));
    }

    /// Adds cells that lie in `bytes`. `expected` is a guess at the rows of the whole column, if there is a new one.
    fn gather(&mut self, bytes: &[u8], spans: &[Span], _expected: Option<usize>) {
        spans.iter().for_each(|span| self.push(span.of(bytes)));
    }

    /// Adds the last cell `count` times more.
    fn repeat(&mut self, count: usize);

    fn has_faults(&self) -> bool;

    fn finish(self: Box<Self>) -> Stored;
}

impl<'a> ColumnSpec<'a> {
    pub fn new(field: &'a abap::Field, dates: DateRules) -> Self {
        Self { field, dates, as_key: false, doubtful_from: usize::MAX }
    }

    /// The constant column of a field that was never set.
    pub fn initial(&self) -> Stored {
        let mut builder = self.builder(1);
        builder.push(self.field.initial_text().as_bytes());
        builder.finish()
    }

    /// The column of `rows` cells that are already apart.
    pub fn column(&self, rows: usize, cells: impl Iterator<Item: AsRef<str>>) -> Stored {
        let mut builder = self.builder(rows);
        cells.for_each(|cell| builder.push(cell.as_ref().as_bytes()));
        builder.finish()
    }

    /// A builder that expects up to `rows` cells.
    pub(super) fn builder(&self, rows: usize) -> Box<dyn Builder> {
        use abap::DataType::*;
        let Self { field, doubtful_from, .. } = *self;
        let (scale, (lowest, highest)) = (field.decimals, field.limits());
        let is_packed = field.data_type.is_packed();
        let units = move |cell: &[u8]| {
            let text = cell.trim_ascii();
            let digits = text.strip_suffix(b"-");
            let trusted = (is_packed && digits.is_some()) || text.len() < doubtful_from;
            // A packed number shows all its decimals, unless it was cut.
            let point = digits.unwrap_or(text).iter().rev().nth(scale.into());
            let whole = !is_packed || scale == 0 || point == Some(&b'.');
            parse_units(text, scale).filter(|units| trusted && whole && (lowest..=highest).contains(units))
        };
        let number = Usual::Number { scale, limits: (lowest, highest), doubtful_from };
        let bytes = |encoding| Box::new(BytesBuilder::new(encoding));
        match field.data_type {
            Time if self.as_key => Box::new(TextBuilder::temporal(rows, field.length)),
            Raw if self.as_key => bytes(Encoding::HexText(field.length)),
            Date if self.dates.converts && !self.as_key => {
                let strict = self.dates.invalid == Replacement::Error;
                let keeps = self.dates.max == Replacement::Keep;
                let day =
                    move |cell: &[u8]| temporal::day(cell, keeps).filter(|&day| !strict || day != temporal::INVALID);
                PrimitiveBuilder::<Date32Type, _>::boxed(rows, DataType::Date32, day)
                    .mostly(Usual::Date { keeps_9999: keeps })
            }
            Date => Box::new(TextBuilder::temporal(rows, field.length)),
            Char | Client | Numc | Period | LongChar => Box::new(TextBuilder::new(rows, true)),
            String => Box::new(TextBuilder::new(rows, false)),
            Time => PrimitiveBuilder::<Int32Type, _>::boxed(rows, DataType::Int32, temporal::milliseconds)
                .mostly(Usual::Time),
            UtcLong => PrimitiveBuilder::<Int64Type, _>::boxed(rows, DataType::Int64, temporal::ticks),
            Packed | Amount | ScaledDecFloat => {
                let data_type = DataType::Decimal128(field.precision(), scale as i8);
                PrimitiveBuilder::<Decimal128Type, _>::boxed(rows, data_type, units).mostly(number)
            }
            Int1 | Int2 => {
                PrimitiveBuilder::<Int16Type, _>::boxed(rows, DataType::Int16, narrowed(units)).mostly(number)
            }
            Int4 => PrimitiveBuilder::<Int32Type, _>::boxed(rows, DataType::Int32, narrowed(units)).mostly(number),
            Int8 => PrimitiveBuilder::<Int64Type, _>::boxed(rows, DataType::Int64, narrowed(units)).mostly(number),
            Float => PrimitiveBuilder::<Float64Type, _>::boxed(rows, DataType::Float64, |cell: &[u8]| {
                std::str::from_utf8(cell.trim_ascii()).ok()?.parse().ok()
            }),
            DecFloat => bytes(Encoding::DecFloat { doubtful_from }),
            Raw => bytes(Encoding::FixedHex(field.length)),
            LongRaw | RawString => bytes(Encoding::Hex),
        }
    }
}

pub(super) fn narrowed<T: TryFrom<i128>>(units: impl Fn(&[u8]) -> Option<i128>) -> impl Fn(&[u8]) -> Option<T> {
    move |cell| units(cell)?.try_into().ok()
}
