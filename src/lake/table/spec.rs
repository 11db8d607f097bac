//! What a load is to do, and what it did.

use serde::{Deserialize, Serialize};

use super::Keys;
use crate::lake::ParquetOptions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// A plain folder of Parquet files.
    Parquet,
    Delta,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Replace,
    Append,
    Merge,
    History(History),
}

/// Final column names. Columns in no list are overwritten in place. Precedence: fixed, historical, changing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    pub historical: Vec<String>,
    pub fixed: Vec<String>,
    pub ignored: Vec<String>,
    pub inferred: Option<Inferred>,
}

/// How a placeholder row is known. It is filled in place, with no new version and no check of fixed columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inferred {
    AllNull,
    /// A Boolean column. If the load lacks it, the target gets it, and loaded rows have it false.
    Flag(String),
}

/// What the rows of a merge or history load are. Replace and append take rows as they come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rows {
    /// Known to be unique by key.
    Unique,
    /// Must be unique: two different rows with one key fail the load, naming the key. Equal rows count once.
    Checked,
    /// Applied in order. A batch may have one extra last column, UInt8 of `Op as u8`, that the load's schema lacks.
    Changes { sums: Vec<String> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Op {
    Upsert = 0,
    Delete = 1,
    /// Adds to the sums, and overwrites the other columns.
    Add = 2,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub format: Format,
    pub write: Write,
    pub rows: Rows,
    pub key: Vec<String>,
    pub partition_by: Vec<String>,
    pub parquet: ParquetOptions,
    /// None: 32 MiB for merge and history, else 128 MiB.
    pub max_file_size: Option<u64>,
    /// Apply this load to the table as it was before the last `Load::commit` (even one that changed nothing;
    /// `commit_state` and compaction do not count).
    pub redo: bool,
}

impl Spec {
    pub fn new(format: Format, write: Write) -> Self {
        Self {
            format,
            write,
            rows: Rows::Checked,
            key: Vec::new(),
            partition_by: Vec::new(),
            parquet: ParquetOptions::default(),
            max_file_size: None,
            redo: false,
        }
    }

    pub(super) fn is_keyed(&self) -> bool {
        matches!(self.write, Write::Merge | Write::History(_))
    }

    /// The columns that [`Op::Add`] adds up, if the rows are changes to apply in order.
    pub(super) fn sums(&self) -> Option<&[String]> {
        match &self.rows {
            Rows::Changes { sums } if self.is_keyed() => Some(sums),
            _ => None,
        }
    }

    pub(super) fn history(&self) -> Option<&History> {
        match &self.write {
            Write::History(history) => Some(history),
            _ => None,
        }
    }

    /// One changed row costs the rewriting of its file, so tables with keys get smaller files.
    pub(super) fn file_bytes(&self) -> u64 {
        self.max_file_size.unwrap_or(if self.is_keyed() { 32 << 20 } else { 128 << 20 })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    pub unchanged: u64,
}

/// Which target rows that the load did not bring are deleted (history: closed). Default: none.
#[derive(Default)]
pub struct Absent {
    pub all: bool,
    /// Those whose key is not among these.
    pub live: Option<Keys>,
    /// Those whose values in these keys' columns are among them...
    pub parents: Option<Keys>,
    /// ...unless their key is among these.
    pub spared: Option<Keys>,
}
