//! Fields as an OData service describes them.

use std::collections::HashMap;

use arrow::datatypes::{DataType as ArrowType, Field as ArrowField};

use super::{DataType, Field, ReadOptions};

/// How the values of a property are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edm {
    /// Also an enumeration or a duration.
    Text,
    Guid,
    Boolean,
    Integer,
    /// One without a fixed scale is read as text.
    Decimal,
    Float,
    Date,
    Time,
    Timestamp,
    Binary,
    /// A collection, or a type without an Arrow form. It is read as its JSON text.
    Json,
    Complex(Vec<Property>),
}

/// The tests that `$filter` may make of one property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restriction {
    None,
    SingleValue,
    MultiValue,
    /// One value, or one pair of bounds.
    Interval,
}

/// One property of an entity or complex type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    /// With the service's spelling of the name, the Edm type as its code, and the nearest dictionary type.
    pub field: Field,
    pub edm: Edm,
    pub filterable: bool,
    pub sortable: bool,
    pub restriction: Restriction,
    /// SAP sums a measure over the properties that are selected.
    pub is_measure: bool,
    /// SAP folds a filter's value to upper case.
    pub is_upper_case: bool,
    pub semantics: String,
    /// The property that holds this one's currency or unit.
    pub unit: String,
}

impl Property {
    /// This property's column, with `more` added to its metadata.
    pub fn arrow_field(&self, options: &ReadOptions, more: &[(&str, &str)]) -> ArrowField {
        let column = self.field.arrow_field(options, more);
        match &self.edm {
            Edm::Boolean => column.with_data_type(ArrowType::Boolean),
            Edm::Decimal if self.field.data_type == DataType::Packed => column.with_data_type(self.decimal_type()),
            Edm::Complex(parts) => {
                let parts = Self::arrow_fields(parts, options, &[]).into_iter();
                column.with_data_type(ArrowType::Struct(parts.map(|part| part.with_metadata(HashMap::new())).collect()))
            }
            _ => column,
        }
    }

    /// The columns of all properties of a type. Names that differ only in case keep their spelling.
    pub fn arrow_fields(properties: &[Self], options: &ReadOptions, more: &[(&str, &str)]) -> Vec<ArrowField> {
        let columns: Vec<_> = properties.iter().map(|property| property.arrow_field(options, more)).collect();
        let mut uses = HashMap::<_, usize>::new();
        columns.iter().for_each(|column| *uses.entry(column.name().clone()).or_default() += 1);
        let named = |(column, property): (ArrowField, &Self)| match uses[column.name()] {
            1 => column,
            _ => column.with_name(&property.field.name),
        };
        columns.into_iter().zip(properties).map(named).collect()
    }

    /// Unlike a dictionary field, a property states its digits exactly.
    pub fn decimal_type(&self) -> ArrowType {
        ArrowType::Decimal128(self.field.length as u8, self.field.decimals as i8)
    }

    /// The lowest and highest value of a number, in units of its last decimal.
    pub fn limits(&self) -> (i128, i128) {
        match self.field.data_type {
            DataType::Packed => (1 - 10_i128.pow(self.field.length as u32), 10_i128.pow(self.field.length as u32) - 1),
            _ => self.field.limits(),
        }
    }
}
