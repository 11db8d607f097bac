//! What is stored under `_spile/`, and under which names.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use chrono::{DateTime, Utc};
use parquet::basic::Compression;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Counts, Format, refuse};
use crate::lake::Result;

pub const COMMITS: &str = "_spile/commits";
pub const LOADS: &str = "_spile/loads";
/// A plain folder's files that have left it, but that a redo needs.
pub const KEPT: &str = "_spile/kept";

/// Names a record: the number of its commit, and then six digits.
///
/// Those are zero where writing the record is the commit. Where the Delta log commits they are random, so that two
/// racing runs each write their own record, and the log says whose counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id(pub u64);

impl Id {
    const SPAN: u64 = 1_000_000;

    pub fn next(self, in_log: bool) -> Self {
        Self((self.number() + 1) * Self::SPAN + if in_log { fastrand::u64(1..Self::SPAN) } else { 0 })
    }

    /// The first commit has 1.
    pub fn number(self) -> u64 {
        self.0 / Self::SPAN
    }

    pub fn is_in_log(self) -> bool {
        !self.0.is_multiple_of(Self::SPAN)
    }

    pub fn path(self) -> String {
        format!("{COMMITS}/{:020}.json", self.0)
    }

    pub fn of(file: &object_store::ObjectMeta) -> Option<Self> {
        file.location.filename()?.strip_suffix(".json")?.parse().ok().map(Self)
    }
}

/// One commit. Written once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub previous: Id,
    pub time: DateTime<Utc>,
    pub format: Format,
    pub state: Value,
    /// Only a load has them.
    pub counts: Option<Counts>,
    /// None before the first load.
    pub last_load: Option<LastLoad>,
    /// The paths of the files that left the table with this commit.
    pub retired: Vec<String>,
    /// The table, where no Delta log describes it.
    pub manifest: Option<Manifest>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LastLoad {
    pub is_history: bool,
    pub key: Vec<String>,
    pub compression: String,
    pub file_bytes: u64,
    pub undo: Undo,
}

/// As `Compression::from_str` reads it.
pub fn compression_name(compression: Compression) -> String {
    match compression {
        Compression::ZSTD(level) => format!("zstd({})", level.compression_level()),
        Compression::GZIP(level) => format!("gzip({})", level.compression_level()),
        Compression::BROTLI(level) => format!("brotli({})", level.compression_level()),
        other => other.to_string().to_lowercase(),
    }
}

/// The way from the table's files back to those before the last load.
#[derive(Clone, Serialize, Deserialize)]
pub struct Undo {
    pub remove: Vec<String>,
    pub restore: Vec<DataFile>,
}

impl Undo {
    pub fn new(before: &[DataFile], after: &[DataFile]) -> Self {
        Self {
            remove: without(after, before).map(|file| file.path.clone()).collect(),
            restore: without(before, after).cloned().collect(),
        }
    }

    /// None if another program has replaced files that the load wrote.
    pub fn apply(&self, files: &[DataFile]) -> Option<Vec<DataFile>> {
        let remove: HashSet<_> = self.remove.iter().collect();
        let kept: Vec<_> = files.iter().filter(|file| !remove.contains(&file.path)).cloned().collect();
        (kept.len() + remove.len() == files.len()).then(|| [&self.restore[..], &kept].concat())
    }
}

/// Those of `files` that `others` lacks.
pub fn without<'a>(files: &'a [DataFile], others: &'a [DataFile]) -> impl Iterator<Item = &'a DataFile> {
    let others: HashSet<_> = others.iter().map(|file| &file.path).collect();
    files.iter().filter(move |file| !others.contains(&file.path))
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// For the Delta log that is made from it.
    pub table_id: String,
    pub columns: Vec<Column>,
    pub partition_by: Vec<String>,
    pub files: Vec<DataFile>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Column {
    name: String,
    /// As Arrow prints it.
    data_type: String,
    metadata: BTreeMap<String, String>,
}

impl Column {
    pub fn all(schema: &Schema) -> Vec<Self> {
        let column = |field: &Arc<Field>| Self {
            name: field.name().clone(),
            data_type: field.data_type().to_string(),
            metadata: field.metadata().clone().into_iter().collect(),
        };
        schema.fields().iter().map(column).collect()
    }

    pub fn schema(columns: &[Self]) -> Result<SchemaRef> {
        let mut fields = Vec::new();
        for Self { name, data_type, metadata } in columns {
            let Ok(data_type) = data_type.parse() else { refuse!("column {name} has the unknown type {data_type}") };
            fields.push(Field::new(name, data_type, true).with_metadata(metadata.clone().into_iter().collect()));
        }
        Ok(Arc::new(Schema::new(fields)))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataFile {
    pub path: String,
    /// Where the file is while readers must not see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged: Option<String>,
    pub size: u64,
    pub rows: u64,
    /// A value for each partition column.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partition: Vec<Option<String>>,
    /// As the Delta log has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
}

impl DataFile {
    pub fn location(&self) -> &str {
        self.staged.as_ref().unwrap_or(&self.path)
    }
}

pub fn rows(files: &[DataFile]) -> u64 {
    files.iter().map(|file| file.rows).sum()
}

/// Names a load: the number of the commit that it hopes to be, and a random word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadName {
    pub number: u64,
    pub word: String,
}

impl LoadName {
    pub fn new(number: u64) -> Self {
        Self { number, word: uuid::Uuid::new_v4().simple().to_string()[..12].into() }
    }

    /// The path of one of the load's own files.
    pub fn path(&self, name: &str) -> String {
        format!("{LOADS}/{}/{}/{name}", self.number, self.word)
    }

    /// The reverse of `path`.
    pub fn split(path: &str) -> Option<(Self, &str)> {
        let (number, rest) = path.strip_prefix(LOADS)?.strip_prefix('/')?.split_once('/')?;
        let (word, name) = rest.split_once('/')?;
        Some((Self { number: number.parse().ok()?, word: word.into() }, name))
    }

    pub fn data_file(&self, attempt: u64, count: u64) -> String {
        format!("part-{:06}-{}-{attempt}-{count:05}.parquet", self.number, self.word)
    }

    /// The load that wrote a data file, if one did. A copy in a folder that is no partition's is someone else's.
    pub fn of_data_file(path: &str) -> Option<Self> {
        let mut steps = path.rsplit('/');
        let name = steps.next()?.strip_prefix("part-")?.strip_suffix(".parquet")?;
        let [number, word, attempt, count] = name.split('-').collect::<Vec<_>>()[..] else { return None };
        let load = Self { number: number.parse().ok()?, word: word.into() };
        let is_ours = path.ends_with(&load.data_file(attempt.parse().ok()?, count.parse().ok()?));
        (is_ours && word.len() == 12 && steps.all(|folder| folder.contains('='))).then_some(load)
    }
}

/// The name of a data file while it is hidden: without the extension, so that not even `**/*.parquet` finds it.
pub fn hidden_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path).trim_end_matches(".parquet")
}
