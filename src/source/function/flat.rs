//! A function's table of flat rows. Text and packed numbers go from SAP's blocks straight into their columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array};
use arrow::datatypes::DataType;

use super::columns::Columns;
use crate::abap::Field;
use crate::decode::{ColumnSpec, FixedDecoder, Slot, repeated};
use crate::rfc::{Component, Decimal, Scalar, Table, Type, Value};
use crate::source::{BATCH_ROWS, Error, Query};

enum Column {
    /// The decoder has these.
    Text(Slot, Field),
    /// The bytes of a number, and the units of each so far.
    Packed(usize, Field, Vec<i128>),
    Other(Vec<Value>),
}

impl Column {
    fn new(part: &Component, table: &Table, width: usize) -> Self {
        let scalar = if let Type::Scalar(scalar) = part.data_type { Some(scalar) } else { None };
        let scalar = scalar.filter(|scalar| part.offset + scalar.length <= width);
        match scalar.and_then(|scalar| Some((scalar, scalar.field(&part.name)?))) {
            Some((Scalar { code: 'C' | 'N' | 'D' | 'T', length, .. }, field)) => {
                Self::Text(Slot { start: part.offset / 2, width: length / 2 }, field)
            }
            Some((Scalar { code: 'P', length, .. }, field)) => {
                Self::Packed(length, field, Vec::with_capacity(table.rows()))
            }
            _ => Self::Other(Vec::new()),
        }
    }

    fn push(&mut self, part: &Component, block: &[u8], width: usize) -> Result<(), String> {
        for cell in block.chunks(width).map(|row| row.get(part.offset..).unwrap_or_default()) {
            match self {
                Self::Text(..) => break,
                Self::Packed(length, _, units) => {
                    match cell.get(..*length).and_then(|cell| Decimal::from_packed(cell, 0)) {
                        Some(number) => units.push(number.digits),
                        None => return part.data_type.decode(cell).map(drop),
                    }
                }
                Self::Other(values) => values.push(part.data_type.decode(cell)?),
            }
        }
        Ok(())
    }
}

/// The query's columns, each with whether it is constant.
pub fn columns(of: &Columns, table: &Table, query: &Query) -> Result<Vec<(ArrayRef, bool)>, Error> {
    let failed = |problem: String| Error::Unreadable { table: of.function.clone(), reason: problem };
    let (rows, width) = (table.rows(), table.width().max(2));
    let parts = query.columns.iter().map(|&column| &of.parts[column]);
    let mut columns: Vec<_> = parts.map(|part| (part, Column::new(part, table, width))).collect();
    let texts = columns.iter().filter_map(|(_, column)| match column {
        Column::Text(slot, field) => Some((*slot, ColumnSpec::new(field, of.options.dates))),
        _ => None,
    });
    let (mut decoder, mut problem) = (FixedDecoder::new(width, rows, texts), None);
    let each = |block: &[u8]| {
        decoder.push(block);
        for (part, column) in &mut columns {
            if let Err(found) = column.push(part, block, width) {
                problem.get_or_insert_with(|| format!("in {}, {found}", part.name));
            }
        }
    };
    table.for_each_block(each).map_err(|error| failed(error.to_string()))?;
    problem.map_or(Ok(()), |problem| Err(failed(problem)))?;

    let mut texts = decoder.finish().into_iter();
    let finish = |(part, column): (&Component, Column)| {
        Ok(match column {
            Column::Text(_, field) => {
                let stored = texts.next().expect("each text has one");
                match (stored.is_constant(), of.presented(&field, stored, rows, query)?) {
                    (true, value) => (repeated(&value, rows.min(BATCH_ROWS))?, true),
                    (false, array) => (array, false),
                }
            }
            Column::Packed(_, field, units) => {
                let data_type = DataType::Decimal128(field.precision(), field.decimals as i8);
                (Arc::new(Decimal128Array::from(units).with_data_type(data_type)) as ArrayRef, false)
            }
            Column::Other(values) => {
                (of.array(&part.name, &part.data_type, &values.iter().map(Some).collect::<Vec<_>>(), query)?, false)
            }
        })
    };
    columns.into_iter().map(finish).collect()
}
