//! A function's result as Arrow columns, with the types and date rules of a table's.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, StringArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType as ArrowType, Field as ArrowField, Fields};

use crate::abap::{Field, ReadOptions};
use crate::decode::{ColumnSpec, Replaced, Stored, present};
use crate::rfc::{Component, Type, Value};
use crate::source::{Error, Query, Report};

/// Values of one type. A field that SAP left out of its XML is initial.
type Cells<'a> = [Option<&'a Value>];

#[derive(Debug)]
pub struct Columns {
    pub function: String,
    pub data_type: Type,
    /// The fields of a row or, if it has none, the row itself under the result's name.
    pub parts: Vec<Component>,
    has_fields: bool,
    pub options: ReadOptions,
    report: Arc<Report>,
}

impl Columns {
    pub fn new(function: &str, result: &str, data_type: Type, options: ReadOptions, report: Arc<Report>) -> Self {
        let row = if let Type::Table(row) = &data_type { row } else { &data_type };
        let has_fields = !row.components().is_empty();
        let whole = || vec![Component { name: result.into(), offset: 0, data_type: row.clone() }];
        let parts = if has_fields { row.components().to_vec() } else { whole() };
        Self { function: function.into(), data_type, parts, has_fields, options, report }
    }

    pub fn fields(&self) -> Fields {
        self.fields_of(&self.parts)
    }

    fn fields_of(&self, parts: &[Component]) -> Fields {
        parts.iter().map(|part| self.field(&part.name, &part.data_type)).collect()
    }

    fn field(&self, name: &str, data_type: &Type) -> ArrowField {
        let nested = match data_type {
            Type::Scalar(scalar) => match scalar.field(name) {
                Some(field) => return field.arrow_field(&self.options, &[]),
                None => ArrowType::Utf8,
            },
            Type::Structure { components, .. } => ArrowType::Struct(self.fields_of(components)),
            Type::Table(row) => ArrowType::List(self.field("item", row).into()),
            Type::Unknown => ArrowType::Utf8,
        };
        ArrowField::new(name.to_lowercase(), nested, true)
    }

    /// The query's columns of rows that came as values.
    pub fn of_values(&self, rows: &[Value], query: &Query) -> Result<Vec<ArrayRef>, Error> {
        let column = |&column: &usize| {
            let Component { name, data_type, .. } = &self.parts[column];
            let cells: Vec<_> =
                rows.iter().map(|row| if self.has_fields { row.get(name) } else { Some(row) }).collect();
            self.array(name, data_type, &cells, query)
        };
        query.columns.iter().map(column).collect()
    }

    pub fn array(&self, name: &str, data_type: &Type, cells: &Cells, query: &Query) -> Result<ArrayRef, Error> {
        if let Type::Scalar(scalar) = data_type
            && let Some(field) = scalar.field(name)
        {
            let texts = cells.iter().map(|cell| cell.map_or_else(|| field.initial_text().into(), |v| text(&field, v)));
            let stored = ColumnSpec::new(&field, self.options.dates).column(cells.len(), texts);
            return self.presented(&field, stored, cells.len(), query);
        }
        Ok(match data_type {
            Type::Structure { components, .. } => {
                let child = |part: &Component| {
                    let cells: Vec<_> = cells.iter().map(|cell| (*cell)?.get(&part.name)).collect();
                    self.array(&part.name, &part.data_type, &cells, query)
                };
                let children = components.iter().map(child).collect::<Result<_, _>>()?;
                Arc::new(StructArray::try_new_with_length(self.fields_of(components), children, None, cells.len())?)
            }
            Type::Table(row) => {
                let tables = cells.iter().map(|cell| if let Some(Value::Table(rows)) = cell { &rows[..] } else { &[] });
                let items = self.array("item", row, &tables.clone().flatten().map(Some).collect::<Vec<_>>(), query)?;
                let offsets = OffsetBuffer::from_lengths(tables.map(<[Value]>::len));
                Arc::new(ListArray::try_new(self.field("item", row).into(), offsets, items, None)?)
            }
            _ => Arc::new(cells.iter().map(|cell| cell.map(|value| json(value).to_string())).collect::<StringArray>()),
        })
    }

    /// A constant column stays one value for all its `rows`.
    pub fn presented(&self, field: &Field, stored: Stored, rows: usize, query: &Query) -> Result<ArrayRef, Error> {
        if let Some(fault) = stored.faults.first() {
            return Err(Error::misfit(&self.function, field, (fault.row + 1).to_string(), &fault.text));
        }
        let count = |kind, count| query.tally.replaced(&self.report, &self.function, &field.name, kind, count);
        count(Replaced::LoneSurrogate, stored.lone_surrogates);
        let times = if stored.is_constant() { rows as u64 } else { 1 };
        Ok(present(field, &stored.array, &self.options.dates, |kind, values| count(kind, values * times)))
    }
}

/// A value as the column builders take it.
fn text<'a>(field: &Field, value: &'a Value) -> Cow<'a, str> {
    match value {
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => format!("{:0<1$}", hex::encode_upper(bytes), 2 * field.length).into(),
        Value::Int(number) => number.to_string().into(),
        Value::Float(number) => format!("{number:E}").into(),
        Value::Decimal(number) => match number.digits_at(-i16::from(field.decimals)) {
            Some(units) if field.data_type.is_packed() => field.number_text(units).into(),
            _ => number.to_string().into(),
        },
        Value::Structure(_) | Value::Table(_) => json(value).to_string().into(),
    }
}

/// For what SAP sends but does not describe, which is all text.
fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Text(text) => text.as_str().into(),
        Value::Structure(fields) => fields.iter().map(|(name, value)| (name.to_lowercase(), json(value))).collect(),
        Value::Table(rows) => rows.iter().map(json).collect(),
        Value::Bytes(bytes) => hex::encode_upper(bytes).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Decimal(number) => number.to_string().into(),
    }
}
