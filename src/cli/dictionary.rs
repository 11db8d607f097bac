//! `spile tables` and `spile describe`

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray, UInt64Array};

use super::failure::Failure;
use super::output::{Format, Output};
use super::progress::Progress;
use crate::Spile;
use crate::abap::Field;

#[derive(clap::Args)]
pub struct Tables {
    /// A system from spile.toml, or demo
    system: String,
    /// Matches names and descriptions; * stands for any text, as in 'VB*'
    pattern: Option<String>,
    /// How the list is printed
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Tables {
    pub async fn run(self, spile: &Spile) -> Result<(), Failure> {
        let tables = spile.system(&self.system.to_lowercase())?.tables(self.pattern.as_deref()).await?;
        let columns = [
            ("name", texts(&tables, |table| table.name.to_lowercase())),
            ("class", texts(&tables, |table| table.class.clone())),
            ("text", texts(&tables, |table| table.text.clone())),
        ];
        print(self.format, columns)
    }
}

#[derive(clap::Args)]
pub struct Describe {
    /// A table or view, such as demo.vbak
    #[arg(value_name = "SYSTEM.NAME", value_parser = qualified_name)]
    table: (String, String),
    /// How the fields are printed
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Describe {
    pub async fn run(self, spile: &Spile) -> Result<(), Failure> {
        let system = spile.system(&self.table.0)?;
        let table = system.table(&self.table.1).await?;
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
        print(self.format, columns)
    }
}

fn qualified_name(text: &str) -> Result<(String, String), &'static str> {
    let names = text.split_once('.').map(|(system, table)| [system, table].map(|name| name.trim().trim_matches('"')));
    match names {
        Some([system, table]) if !system.is_empty() && !table.is_empty() => Ok((system.to_lowercase(), table.into())),
        _ => Err("name the system too, as in demo.vbak"),
    }
}

fn texts<T>(items: &[T], text: impl Fn(&T) -> String) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(items.iter().map(text)))
}

fn print<const N: usize>(format: Format, columns: [(&str, ArrayRef); N]) -> Result<(), Failure> {
    let (batch, progress) = (RecordBatch::try_from_iter(columns)?, Progress::default());
    let mut output = Output::new(format, batch.schema(), &progress);
    output.write(&batch)?;
    output.finish()
}
