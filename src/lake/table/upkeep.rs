//! Compaction, and the clean-up of files that have left the table.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use super::head::Content;
use super::journal::{self, Header};
use super::record::{COMMITS, DataFile, Id, KEPT, LastLoad, LoadName, Record, Undo, hidden_name, without};
use super::write::Files;
use super::{Format, Spec, Table, Write, log};
use crate::lake::{ParquetOptions, Result};

/// So many records stay whatever their age, for a list of the last runs.
const RECENT_RECORDS: u64 = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compacted {
    pub removed: usize,
    pub added: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cleaned {
    pub files: usize,
    pub bytes: u64,
}

impl Table {
    /// Joins small files, with the last load's file size and compression.
    pub async fn compact(&self) -> Result<Compacted> {
        let head = self.settle().await?;
        head.check_in_step()?;
        let (Some(record @ Record { last_load: Some(last), .. }), Some(content)) = (&head.record, &head.content) else {
            return Ok(Compacted::default());
        };
        let mut groups = BTreeMap::<_, Vec<DataFile>>::new();
        for file in content.files.iter().filter(|file| file.size < last.file_bytes / 2) {
            groups.entry(&file.partition).or_default().push(file.clone());
        }
        groups.retain(|_, files| files.len() > 1);
        if groups.is_empty() {
            return Ok(Compacted::default());
        }
        let spec = Spec {
            key: last.key.clone(),
            parquet: ParquetOptions { compression: last.compression.parse()?, ..Default::default() },
            max_file_size: Some(last.file_bytes),
            ..Spec::new(record.format, Write::Append)
        };
        let writing = Files::new(self.folder.clone(), spec, LoadName::new(head.id.number() + 1), 0);
        let header = Header { base: head.id, began: head.now(), plan: Value::Null, settings: None };
        journal::begin(&self.folder, &head, &writing.load, &header).await?;
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for small in groups.into_values() {
            let joined = writing.rewrite(&small, &content.layout()?).await?;
            if joined.len() < small.len() {
                removed.extend(small);
                added.extend(joined);
            }
        }
        if removed.is_empty() {
            return journal::discard(&self.folder, &head, &writing.load).await.map(|()| Compacted::default());
        }
        let files: Vec<_> = without(&content.files, &removed).chain(&added).cloned().collect();
        let mut undo = head.undone().map_or(last.undo.clone(), |before| Undo::new(&before, &files));
        if record.format == Format::Parquet {
            undo.restore.iter_mut().for_each(|file| file.staged = Some(format!("{KEPT}/{}", hidden_name(&file.path))));
        }
        let last_load = Some(LastLoad { undo, ..last.clone() });
        let record = Record { last_load, ..head.successor(record.format, record.state.clone()) };
        journal::prepare_commit(&self.folder, &writing.load).await?;
        self.commit(&head, "OPTIMIZE", record, Some(Content { files, ..content.clone() })).await?;
        Ok(Compacted { removed: removed.len(), added: added.len() })
    }

    /// Deletes Spile's files that left the table more than `retain` ago.
    pub async fn clean(&self, retain: Duration) -> Result<Cleaned> {
        let head = self.settle().await?;
        let limit = TimeDelta::from_std(retain).ok().and_then(|retain| head.now().checked_sub_signed(retain));
        let limit = limit.unwrap_or(DateTime::<Utc>::MIN_UTC);
        let mut needed: HashSet<_> = head.files().iter().map(|file| file.path.clone()).collect();
        if head.log.is_some() {
            needed.extend(Box::pin(log::clean(&self.folder, limit)).await?);
        }
        let mut next = head.record.clone();
        while let Some(record) = next.filter(|record| record.time > limit) {
            needed.extend(record.retired.iter().map(|path| format!("{KEPT}/{}", hidden_name(path))));
            needed.extend(record.retired);
            next = self.folder.get_json(&record.previous.path()).await?;
        }
        let (number, mut cleaned, mut paths) = (head.id.number(), Cleaned::default(), Vec::new());
        for file in self.folder.list("").await?.into_iter().filter(|file| file.last_modified <= limit) {
            let path = file.location.to_string();
            // A plain folder's own files go when they leave it, so any others there are someone's copies.
            let is_data = head.log.is_some() && LoadName::of_data_file(&path).is_some_and(|load| load.number <= number);
            if (is_data || path.starts_with(KEPT)) && !needed.contains(&path) {
                cleaned = Cleaned { files: cleaned.files + 1, bytes: cleaned.bytes + file.size };
                paths.push(path);
            } else if path.starts_with(COMMITS)
                && Id::of(&file).is_some_and(|id| id.number() + RECENT_RECORDS <= number)
            {
                paths.push(path);
            }
        }
        // A redo may have brought some of them back.
        if !head.is_latest(&self.folder).await? {
            return Err(crate::lake::Error::Conflict);
        }
        self.folder.delete(&paths).await?;
        Ok(cleaned)
    }
}
