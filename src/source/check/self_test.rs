//! Reads the same rows by two different plans, to show that paging and column groups work on this very system.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::row::{RowConverter, SortField};
use futures::TryStreamExt;

use crate::abap::{Condition, Generation};
use crate::source::{Error, KeyList, Scan, System, spawn};

const ROWS: usize = 100;
const SMALL_PAGE_ROWS: usize = 16;
/// Keys that can't all be sent find more rows than were picked. Past this many, the test gives up.
const MOST_ROWS: usize = 2_000;

pub async fn generation(system: &Arc<System>, table: &str) -> Result<String, Error> {
    let table = system.table(table).await?;
    Ok(match spawn(async move { crate::source::table::generation(&table).await }).await? {
        Generation::First => "1 of RFC_READ_TABLE: no sorted pages and no strings; SAP Note 2246160 brings both",
        Generation::Second => "2 of RFC_READ_TABLE",
        Generation::Third => "3 of RFC_READ_TABLE",
    }
    .into())
}

pub async fn run(system: &Arc<System>, name: &str) -> Result<String, Error> {
    let (table, options) = (system.table(name).await?, system.options());
    let key = if table.key().is_empty() { vec![0] } else { table.key() };
    let picked = Scan { limit: Some(ROWS), ..Scan::of_keys(table.clone(), &key, options) };
    let mut keys = KeyList { columns: [&picked.columns[..], &picked.stored].concat(), ..KeyList::default() };
    let picked = read(picked).await?;
    keys.add(&picked.slice(0, picked.num_rows().min(ROWS)))?;

    let columns: Vec<_> = (0..table.fields().len()).collect();
    let conditions = vec![Condition::any(keys.conditions(&table))];
    let whole =
        Scan { conditions, limit: Some(MOST_ROWS), reports: false, ..Scan::new(table.clone(), columns, options) };
    let mut paged = whole.clone();
    paged.options.package_size = SMALL_PAGE_ROWS * table.row_bytes();
    paged.columns.reverse();

    let (whole, paged) = (read(whole).await?, read(paged).await?);
    let paged = paged.project(&(0..paged.num_columns()).rev().collect::<Vec<_>>())?;
    let (rows, fields) = (whole.num_rows(), whole.num_columns());
    if rows == 0 || rows >= MOST_ROWS {
        return Ok(format!("not run, since {name} has no sample of rows to compare; name another table with --table"));
    }
    if sorted(&whole)? != sorted(&paged)? {
        return Err(Error::Internal(format!(
            "one page of {name} gave {rows} rows and small pages gave {}, and they differ; unless the table changed \
             just now, this is a fault in Spile, so please report it",
            paged.num_rows()
        )));
    }
    Ok(format!("{rows} rows and {fields} fields of {name} are the same in one page and in pages of {SMALL_PAGE_ROWS}"))
}

async fn read(scan: Scan) -> Result<RecordBatch, Error> {
    let schema = scan.schema();
    Ok(concat_batches(&schema, &scan.start(1).remove(0).try_collect::<Vec<_>>().await?)?)
}

fn sorted(batch: &RecordBatch) -> Result<Vec<Vec<u8>>, Error> {
    let types = batch.columns().iter().map(|column| SortField::new(column.data_type().clone()));
    let rows = RowConverter::new(types.collect())?.convert_columns(batch.columns())?;
    let mut rows: Vec<_> = rows.iter().map(|row| row.data().to_vec()).collect();
    rows.sort_unstable();
    Ok(rows)
}
