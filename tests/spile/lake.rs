//! Targets, loaded without SAP.

mod crashes;
mod loads;
mod merges;
mod model;
mod readers;

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{Field, Schema};
use datafusion::prelude::SessionContext;
use serde_json::Value;
use spile::lake::table::{Absent, Counts, Format, History, Load, Spec, Table, Write};
use spile::lake::{Place, Result};

use crate::desk::file_names;
use crate::sap::{rows_of, sorted};

/// `columns` is like `id Int32; name Utf8`. A row is its cells, joined by commas.
fn batch(columns: &str, rows: &[impl AsRef<str>]) -> RecordBatch {
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (at, column) in columns.split("; ").enumerate() {
        let (name, data_type) = column.split_once(' ').unwrap();
        let cells = rows.iter().map(|row| row.as_ref().split(',').nth(at).filter(|cell| *cell != "NULL"));
        let array: ArrayRef = cast(&cells.collect::<StringArray>(), &data_type.parse().unwrap()).unwrap();
        fields.push(Field::new(name, array.data_type().clone(), true));
        arrays.push(array);
    }
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

fn names(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}

fn merge() -> Spec {
    Spec { key: names("id"), ..Spec::new(Format::Delta, Write::Merge) }
}

fn history(history: History) -> Spec {
    Spec { write: Write::History(history), ..merge() }
}

fn counts(inserted: u64, updated: u64, deleted: u64, unchanged: u64) -> Counts {
    Counts { inserted, updated, deleted, unchanged }
}

async fn add_part(load: &Load, number: u64, batch: &RecordBatch) -> Result<()> {
    let mut part = load.part(number);
    part.write(batch).await?;
    part.finish(number.into()).await
}

async fn stage(table: &Table, spec: &Spec, batch: &RecordBatch) -> Result<Load> {
    let load = table.begin(spec, &batch.schema(), "plan".into()).await?;
    add_part(&load, 0, batch).await?;
    Ok(load)
}

/// The sorted rows of a query on `t`.
async fn query(table: &Table, sql: &str) -> Vec<String> {
    let context = SessionContext::new();
    context.register_table("t", table.provider().await.unwrap()).unwrap();
    sorted(rows_of(&context, sql).await.unwrap())
}

/// A local target, which each step opens anew, as each run does.
struct Target(tempfile::TempDir);

impl Target {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("a lake 100% ").tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    async fn try_open(&self) -> Result<Table> {
        Table::open(Place::Local(self.path().into())).await
    }

    async fn open(&self) -> Table {
        self.try_open().await.unwrap()
    }

    async fn try_load(&self, spec: &Spec, batch: &RecordBatch) -> Result<Counts> {
        let (table, spec, batch) = (self.try_open().await?, spec.clone(), batch.clone());
        let load = async move { stage(&table, &spec, &batch).await?.commit(Absent::default(), Value::Null).await };
        tokio::spawn(load).await.unwrap()
    }

    async fn load(&self, spec: &Spec, columns: &str, rows: &[&str]) -> Counts {
        self.try_load(spec, &batch(columns, rows)).await.unwrap()
    }

    async fn refusal(&self, spec: &Spec, columns: &str, rows: &[&str]) -> String {
        self.try_load(spec, &batch(columns, rows)).await.unwrap_err().to_string()
    }

    async fn select(&self, columns: &str) -> Vec<String> {
        query(&self.open().await, &format!("SELECT {columns} FROM t")).await
    }

    /// Relative paths, sorted.
    fn files(&self) -> Vec<String> {
        sorted(file_names(self.path()))
    }

    fn data_files(&self) -> Vec<String> {
        self.files().into_iter().filter(|path| path.ends_with(".parquet") && !path.starts_with("_delta_log")).collect()
    }
}
