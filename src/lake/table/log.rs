//! The Delta log: `deltalake` reads it and makes its checkpoints, and the entries are written here.

use std::collections::HashMap;

use arrow::datatypes::{Field, Schema};
use chrono::{DateTime, Utc};
use deltalake::kernel::engine::arrow_conversion::TryIntoKernel;
use deltalake::kernel::{Add, Remove, StructType};
use deltalake::logstore::{LogStoreRef, default_logstore};
use deltalake::{DeltaTable, DeltaTableError, checkpoints};
use futures::TryStreamExt;
use serde_json::{Value, json};

use super::folder::Folder;
use super::head::Content;
use super::record::{DataFile, Id, Record, without};
use super::{Format, read, refuse, types};
use crate::lake::{Error, Result};

pub const FOLDER: &str = "_delta_log";
/// The `txn` action of this application holds the [`Id`] of the commit's record. Checkpoints keep it.
const APPLICATION: &str = "spile";
const CHECKPOINT_INTERVAL: u64 = 10;

/// One version of a log.
#[derive(Clone)]
pub struct Log {
    pub version: u64,
    /// The latest `metaData` action.
    metadata: Value,
    /// Whether another program has since restored rows that are older than Spile's state.
    pub is_rolled_back: bool,
}

impl From<DeltaTableError> for Error {
    fn from(error: DeltaTableError) -> Self {
        Self::Log(error.into())
    }
}

pub fn entry_path(version: u64) -> String {
    format!("{FOLDER}/{version:020}.json")
}

fn store(folder: &Folder) -> LogStoreRef {
    // The kernel trusts a store to list in order, unless the name is that of an S3 directory bucket. Not all do.
    let url = "memory://table--x-s3/".parse().expect("a valid URL");
    default_logstore(folder.store.clone(), folder.store.clone(), &url, &Default::default())
}

async fn load(folder: &Folder) -> Result<DeltaTable> {
    let mut table = DeltaTable::new(store(folder));
    table.load().await?;
    Ok(table)
}

/// The latest version, with the id of Spile's last commit.
pub async fn read(folder: &Folder) -> Result<(Log, Id, Content)> {
    let table = load(folder).await?;
    let (state, name) = (table.snapshot()?, &folder.name);
    let Some(id) = state.transaction_version(&*table.log_store(), APPLICATION).await? else {
        refuse!("{name} holds a Delta table that Spile did not write; name another folder")
    };
    if state.protocol().min_reader_version() > 1 || state.protocol().min_writer_version() > 2 {
        refuse!(
            "another program has turned on Delta features in {name}, such as deletion vectors or column mapping, \
             that Spile does not have; drop them, or name another folder"
        );
    }
    let mut fields = Vec::new();
    for field in state.snapshot().arrow_schema().fields() {
        fields.push(Field::clone(field).with_data_type(types::stored(field, Format::Delta)?).with_nullable(true));
    }
    let partition_by = state.metadata().partition_columns().to_vec();
    let views: Vec<_> = state.snapshot().file_views(&*table.log_store(), None).try_collect().await?;
    let mut files = Vec::new();
    for view in views {
        let mut values = view.partition_values_map();
        let partition = partition_by.iter().map(|column| values.remove(column).flatten()).collect();
        let (path, size) = (view.path().into(), view.size() as u64);
        let mut file = DataFile { path, staged: None, size, rows: 0, partition, stats: view.stats() };
        file.rows = match view.num_records() {
            Some(rows) => rows as u64,
            None => read::count(folder, &file).await?,
        };
        files.push(file);
    }
    files.sort_by(|one, other| one.path.cmp(&other.path));
    let is_rolled_back = is_rolled_back(folder, state.version()).await?;
    let log = Log { version: state.version(), metadata: json!(state.metadata()), is_rolled_back };
    Ok((log, Id(id as u64), Content { schema: Schema::new(fields).into(), partition_by, files }))
}

/// A `RESTORE` takes back files, and leaves `txn` actions as they are.
async fn is_rolled_back(folder: &Folder, latest: u64) -> Result<bool> {
    let mut restored = None;
    for version in (0..=latest).rev() {
        let Some(entry) = folder.get(&entry_path(version)).await? else { break };
        let mut actions = serde_json::Deserializer::from_slice(&entry).into_iter::<Value>().map_while(Result::ok);
        let info = actions.find_map(|mut action| action.get_mut("commitInfo").map(Value::take)).unwrap_or_default();
        if info["engineInfo"] == APPLICATION {
            return Ok(restored.is_some_and(|restored| restored < version));
        }
        if info["operation"] == "RESTORE" && restored.is_none_or(|restored| restored >= version) {
            // It is a number or text, and absent where a time was given.
            restored = Some(info["operationParameters"]["version"].to_string().trim_matches('"').parse().unwrap_or(0));
        }
    }
    Ok(restored.is_some())
}

impl Log {
    pub fn first(table_id: &str, time: DateTime<Utc>, content: &Content) -> Result<Self> {
        let metadata = json!({
            "id": table_id,
            "format": { "provider": "parquet", "options": {} },
            "configuration": {},
            "createdTime": time.timestamp_millis(),
        });
        Ok(Self { version: 0, metadata: describe(metadata, content)?, is_rolled_back: false })
    }

    pub fn next(&self, before: &Content, after: &Content) -> Result<Self> {
        let mut metadata = self.metadata.clone();
        if !before.has_columns_of(after) {
            metadata = describe(metadata, after)?;
        }
        Ok(Self { version: self.version + 1, metadata, is_rolled_back: false })
    }

    /// Writes this version's entry, which commits. The same arguments give the same bytes.
    pub async fn write(
        &self,
        folder: &Folder,
        (id, record): (Id, &Record),
        operation: &str,
        before: Option<&Content>,
        after: &Content,
    ) -> Result<()> {
        let (time, data_change) = (record.time.timestamp_millis(), record.counts.is_some());
        let mut actions = vec![json!({ "commitInfo": {
            "timestamp": time,
            "operation": operation,
            "operationParameters": {},
            "engineInfo": APPLICATION,
        }})];
        if before.is_none() {
            actions.push(json!({ "protocol": { "minReaderVersion": 1, "minWriterVersion": 2 } }));
        }
        if !before.is_some_and(|before| before.has_columns_of(after)) {
            actions.push(json!({ "metaData": self.metadata }));
        }
        actions.push(json!({ "txn": { "appId": APPLICATION, "version": id.0, "lastUpdated": time } }));
        let values = |content: &Content, file: &DataFile| -> HashMap<_, _> {
            content.partition_by.iter().cloned().zip(file.partition.iter().cloned()).collect()
        };
        if let Some(before) = before {
            actions.extend(without(&before.files, &after.files).map(|file| {
                json!({ "remove": Remove {
                    path: file.path.clone(),
                    data_change,
                    deletion_timestamp: Some(time),
                    extended_file_metadata: Some(true),
                    partition_values: Some(values(before, file)),
                    size: Some(file.size as i64),
                    ..Default::default()
                }})
            }));
        }
        actions.extend(without(&after.files, before.map_or(&[], |before| &before.files)).map(|file| {
            json!({ "add": Add {
                path: file.path.clone(),
                partition_values: values(after, file),
                size: file.size as i64,
                modification_time: time,
                data_change,
                stats: file.stats.clone(),
                ..Default::default()
            }})
        }));
        actions.iter_mut().for_each(Value::sort_all_objects);
        let lines: String = actions.iter().map(|action| format!("{action}\n")).collect();
        folder.put_new(&entry_path(self.version), lines.into()).await
    }

    /// Makes a checkpoint if one is due, so that readers need not replay the whole log.
    pub async fn checkpoint(&self, folder: &Folder) -> Result<()> {
        if self.version == 0 || !self.version.is_multiple_of(CHECKPOINT_INTERVAL) {
            return Ok(());
        }
        let table = load(folder).await?;
        checkpoints::create_checkpoint(&table, None).await?;
        folder.sync(&format!("{FOLDER}/{:020}.checkpoint.parquet", table.snapshot()?.version()))?;
        folder.sync(&format!("{FOLDER}/_last_checkpoint"))
    }
}

fn describe(mut metadata: Value, content: &Content) -> Result<Value> {
    let schema: StructType = content.schema.as_ref().try_into_kernel()?;
    let mut schema = json!(schema);
    schema.sort_all_objects();
    metadata["schemaString"] = schema.to_string().into();
    metadata["partitionColumns"] = json!(content.partition_by);
    Ok(metadata)
}

/// Deletes the entries that the table's own settings let expire. Returns the files that any program removed since `time`.
pub async fn clean(folder: &Folder, time: DateTime<Utc>) -> Result<Vec<String>> {
    let table = load(folder).await?;
    let removed: Vec<_> = table.snapshot()?.all_tombstones(&*table.log_store()).try_collect().await?;
    checkpoints::cleanup_metadata(&table, None).await?;
    let recent = removed.iter().filter(|file| file.deletion_timestamp().is_none_or(|at| at > time.timestamp_millis()));
    Ok(recent.map(|file| file.path().into()).collect())
}
