//! A system's tables and a table's fields, as rows to show.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray, UInt64Array};

use super::Spile;
use crate::abap::Field;
use crate::source::Error;

/// The tables and views whose name or text fits `pattern`.
pub async fn tables(spile: &Spile, system: &str, pattern: Option<&str>) -> Result<RecordBatch, Error> {
    let tables = spile.system(system)?.tables(pattern).await?;
    let columns = [
        ("name", texts(&tables, |table| table.name.to_lowercase())),
        ("class", texts(&tables, |table| table.class.clone())),
        ("text", texts(&tables, |table| table.text.clone())),
    ];
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// The fields of a table or view.
pub async fn describe(spile: &Spile, system: &str, table: &str) -> Result<RecordBatch, Error> {
    let system = spile.system(system)?;
    let table = system.table(table).await?;
    let (fields, options) = (table.fields(), system.options());
    let numbers = |number: fn(&Field) -> u64| Arc::new(UInt64Array::from_iter_values(fields.iter().map(number)));
    let reference = |field: &Field| field.reference.as_ref().map(|(table, field)| format!("{table}.{field}"));
    let columns = [
        ("name", texts(fields, |field| field.name.to_lowercase())),
        ("key", Arc::new(BooleanArray::from_iter(fields.iter().map(|field| Some(field.key))))),
        ("sap_type", texts(fields, |field| field.type_code.clone())),
        ("length", numbers(|field| field.length as u64)),
        ("decimals", numbers(|field| field.decimals.into())),
        ("type", texts(fields, |field| field.arrow_type(&options).to_string())),
        ("conversion_exit", texts(fields, |field| field.conversion_exit.clone())),
        ("reference", texts(fields, |field| reference(field).unwrap_or_default().to_lowercase())),
        ("text", texts(fields, |field| field.text.clone())),
    ];
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// The system and the table of `demo.vbak`.
pub fn qualified_name(text: &str) -> Result<(String, String), &'static str> {
    let names = text.split_once('.').map(|(system, table)| [system, table].map(|name| name.trim().trim_matches('"')));
    match names {
        Some([system, table]) if !system.is_empty() && !table.is_empty() => Ok((system.to_lowercase(), table.into())),
        _ => Err("name the system too, as in demo.vbak"),
    }
}

/// A column with a text for each item.
pub fn texts<T>(items: &[T], text: impl Fn(&T) -> String) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(items.iter().map(text)))
}
