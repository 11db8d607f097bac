//! A table as one commit left it, and the step to the next.
//!
//! A commit is one put that fails if its name is taken: of a Delta log entry, or where there is no log, of a record
//! with a manifest. A Delta table starts with a manifest too, since it can have a state before it has columns.

use std::collections::HashSet;

use arrow::datatypes::SchemaRef;
use chrono::{DateTime, TimeDelta, Utc};
use object_store::ObjectMeta;
use serde_json::Value;

use super::folder::Folder;
use super::log::{self, Log};
use super::record::{COMMITS, Column, DataFile, Id, KEPT, LOADS, LoadName, Manifest, Record, without};
use super::shape::positions;
use super::{Format, Spec, Write, journal, refuse};
use crate::lake::{Error, Layout, Result};

#[derive(Clone)]
pub struct Content {
    pub schema: SchemaRef,
    pub partition_by: Vec<String>,
    pub files: Vec<DataFile>,
}

impl Content {
    pub fn layout(&self) -> Result<Layout> {
        Layout::new(&self.schema, positions(&self.schema, &self.partition_by, "partition")?, false)
    }

    pub fn has_columns_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.schema.fields(), other.schema.fields());
        self.partition_by == other.partition_by
            && ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(|(a, b)| a.name() == b.name() && a.data_type() == b.data_type())
    }
}

#[derive(Clone, Default)]
pub struct Head {
    pub id: Id,
    pub record: Option<Record>,
    /// None before the first load.
    pub content: Option<Content>,
    pub log: Option<Log>,
}

impl Head {
    pub async fn read(folder: &Folder) -> Result<Self> {
        if has_log(folder).await? {
            let (log, id, content) = log::read(folder).await?;
            let record = Some(read_record(folder, id).await?);
            return Ok(Self { id, record, content: Some(content), log: Some(log) });
        }
        let Some(id) = folder.list(COMMITS).await?.iter().filter_map(Id::of).max() else { return Ok(Self::default()) };
        let head = Self::of_manifest(id, read_record(folder, id).await?)?;
        let is_pending = loads(&folder.list(LOADS).await?).any(|(load, _)| load.number == id.number());
        if !id.is_in_log() && (head.log.is_none() || is_pending) {
            return Ok(if is_pending { head } else { head.published() });
        }
        if has_log(folder).await? {
            return Err(Error::Conflict);
        }
        refuse!("{} has lost its {}; restore it, or delete the whole folder to start again", folder.name, log::FOLDER)
    }

    fn of_manifest(id: Id, record: Record) -> Result<Self> {
        let Some(manifest) = &record.manifest else { return Ok(Self { id, record: Some(record), ..Self::default() }) };
        let (partition_by, files) = (manifest.partition_by.clone(), manifest.files.clone());
        let content = Content { schema: Column::schema(&manifest.columns)?, partition_by, files };
        let log = (record.format == Format::Delta).then(|| Log::first(&manifest.table_id, record.time, &content));
        Ok(Self { id, record: Some(record), content: Some(content), log: log.transpose()? })
    }

    fn published(mut self) -> Self {
        self.content.iter_mut().flat_map(|content| &mut content.files).for_each(|file| file.staged = None);
        self
    }

    pub fn files(&self) -> &[DataFile] {
        self.content.as_ref().map_or(&[], |content| &content.files)
    }

    /// The files that only a redo needs.
    fn restorable(&self) -> &[DataFile] {
        self.record.as_ref().and_then(|record| record.last_load.as_ref()).map_or(&[], |load| &load.undo.restore)
    }

    /// Later than this commit, whatever the clock of the machine that made it.
    pub fn now(&self) -> DateTime<Utc> {
        let least = self.record.as_ref().map(|record| record.time + TimeDelta::milliseconds(1));
        Utc::now().max(least.unwrap_or_default())
    }

    /// For all that builds on the table's rows and state.
    pub fn check_in_step(&self) -> Result<()> {
        if self.log.as_ref().is_some_and(|log| log.is_rolled_back) {
            refuse!(
                "the target was restored to an earlier version, but its position was not, so changes would be lost; \
                 restore the version of Spile's last run, or delete the folder to start again"
            );
        }
        Ok(())
    }

    /// The record of a commit that changes only the state.
    pub fn successor(&self, format: Format, state: Value) -> Record {
        let last_load = self.record.as_ref().and_then(|record| record.last_load.clone());
        let (previous, time) = (self.id, self.now());
        Record { previous, time, format, state, counts: None, last_load, retired: Vec::new(), manifest: None }
    }

    /// The files before the last load, if they are known.
    pub fn undone(&self) -> Option<Vec<DataFile>> {
        match self.record.as_ref().and_then(|record| record.last_load.as_ref()) {
            Some(load) => load.undo.apply(self.files()),
            None => Some(Vec::new()),
        }
    }

    /// The files that a load applies to.
    pub async fn files_for(&self, folder: &Folder, spec: &Spec) -> Result<Vec<DataFile>> {
        if !spec.redo {
            return Ok(self.files().to_vec());
        }
        match self.undone() {
            Some(files) if spec.write == Write::Replace || journal::all_exist(folder, self.restorable()).await? => {
                Ok(files)
            }
            _ => refuse!(
                "the last load cannot be repeated: the files of {} from before it were cleaned up or rewritten; \
                 load in full instead",
                folder.name
            ),
        }
    }

    /// Whether no commit has followed this one.
    pub async fn is_latest(&self, folder: &Folder) -> Result<bool> {
        let next = self.log.as_ref().map_or(self.id.next(false).path(), |log| log::entry_path(log.version + 1));
        Ok(!folder.exists(&next).await?)
    }

    /// Commits `record`, whose `retired` and `manifest` are filled in here. `settle` comes before and after.
    pub async fn commit(
        &self,
        folder: &Folder,
        operation: &str,
        mut record: Record,
        content: Option<Content>,
    ) -> Result<Self> {
        let files = content.as_ref().map_or(&[][..], |content| &content.files);
        record.retired = without(self.files(), files).map(|file| file.path.clone()).collect();
        let (Some(log), Some(before), Some(after)) = (&self.log, &self.content, &content) else {
            record.manifest = content.map(|Content { schema, partition_by, files }| {
                let table_id = uuid::Uuid::new_v4().to_string();
                Manifest { table_id, columns: Column::all(&schema), partition_by, files }
            });
            let next = Self::of_manifest(self.id.next(false), record)?;
            folder.put_json(&next.id.path(), &next.record).await?;
            return Ok(next);
        };
        let (id, log) = (self.id.next(true), log.next(before, after)?);
        folder.put_json(&id.path(), &record).await?;
        log.write(folder, (id, &record), operation, Some(before), after).await?;
        // The commit stands without it.
        log.checkpoint(folder).await.ok();
        Ok(Self { id, record: Some(record), content, log: Some(log) })
    }

    /// Shows this commit to readers, and removes what is left of the loads that it ended.
    ///
    /// Those loads' own files go last, so while there are any, the next run does all this again.
    pub async fn settle(&self, folder: &Folder) -> Result<Self> {
        let (number, listed) = (self.id.number(), folder.list(LOADS).await?);
        let ended: Vec<_> = loads(&listed).filter(|(load, _)| load.number <= number).collect();
        if ended.iter().any(|(load, _)| load.number == number) {
            self.publish(folder).await?;
            let needed: HashSet<_> = self.files().iter().chain(self.restorable()).map(|file| &*file.path).collect();
            if self.log.is_some() || self.content.is_none() {
                delete_data(folder, |load, path| load.number == number && !needed.contains(path)).await?;
            }
        }
        folder.delete(&ended.into_iter().map(|(_, path)| path.into()).collect::<Vec<_>>()).await?;
        Ok(self.clone().published())
    }

    async fn publish(&self, folder: &Folder) -> Result<()> {
        let (Some(record), Some(content)) = (&self.record, &self.content) else { return Ok(()) };
        match &self.log {
            Some(log) if log.version == 0 => {
                if !folder.exists(&log::entry_path(0)).await? {
                    log.write(folder, (self.id, record), "CREATE TABLE", None, content).await?;
                }
                Ok(())
            }
            Some(_) => Ok(()),
            None => {
                let shown = content.files.iter().filter_map(|file| Some((file.staged.as_deref()?, &*file.path)));
                folder.rename(&shown.collect::<Vec<_>>()).await?;
                let retired: HashSet<_> = record.retired.iter().collect();
                let kept = self.restorable().iter().filter(|file| retired.contains(&file.path));
                let kept = kept.filter_map(|file| Some((&*file.path, file.staged.as_deref()?)));
                folder.rename(&kept.collect::<Vec<_>>()).await?;
                folder.delete(&record.retired).await?;
                let needed: HashSet<_> = self.restorable().iter().map(DataFile::location).collect();
                let kept = folder.list(KEPT).await?.into_iter().map(|file| file.location.to_string());
                folder.delete(&kept.filter(|path| !needed.contains(&**path)).collect::<Vec<_>>()).await
            }
        }
    }
}

async fn has_log(folder: &Folder) -> Result<bool> {
    let is_entry = |name: &str| name.starts_with(|first: char| first.is_ascii_digit());
    Ok(folder.list(log::FOLDER).await?.iter().any(|file| file.location.filename().is_some_and(is_entry)))
}

async fn read_record(folder: &Folder, id: Id) -> Result<Record> {
    let Some(record) = folder.get_json(&id.path()).await? else {
        let (name, path) = (&folder.name, id.path());
        refuse!("{name} has lost {path}, which holds its position; restore it, or delete the folder to start again")
    };
    Ok(record)
}

/// Each path of a listing, with the load that it belongs to.
fn loads(listed: &[ObjectMeta]) -> impl Iterator<Item = (LoadName, &str)> {
    listed.iter().filter_map(|file| Some((LoadName::split(file.location.as_ref())?.0, file.location.as_ref())))
}

/// Deletes the chosen ones among the data files that Spile wrote.
pub async fn delete_data(folder: &Folder, is_chosen: impl Fn(LoadName, &str) -> bool) -> Result<()> {
    let paths = folder.list("").await?.into_iter().map(|file| file.location.to_string());
    let chosen = paths.filter(|path| LoadName::of_data_file(path).is_some_and(|load| is_chosen(load, path)));
    folder.delete(&chosen.collect::<Vec<_>>()).await
}
