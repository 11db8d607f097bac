//! What a load writes down as it goes, so that another run can take it up or throw it away.
//!
//! Either may happen while the load still runs. So a commit first leaves a marker and then looks for the header, and
//! a discard first deletes the header and then looks for the marker: files are never both committed and deleted.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::folder::{Folder, REQUESTS_AT_ONCE};
use super::head::{Head, delete_data};
use super::record::{DataFile, Id, LOADS, LoadName};
use super::write::Files;
use crate::lake::{Error, Result};

const HEADER: &str = "load.json";
const MARKER: &str = "committing";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The commit that the load follows.
    pub base: Id,
    pub began: DateTime<Utc>,
    pub plan: Value,
    /// The spec and the columns, to be compared only. None for work that cannot be taken up.
    pub settings: Option<String>,
}

/// A load that began after the last commit.
#[derive(Debug)]
pub struct Unfinished {
    pub plan: Value,
    pub began: DateTime<Utc>,
    /// By number.
    pub parts: Vec<FinishedPart>,
    pub(super) name: LoadName,
    pub(super) header: Header,
    pub(super) attempt: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinishedPart {
    pub number: u64,
    pub note: Value,
    pub rows: u64,
    pub time: DateTime<Utc>,
    pub(super) files: Vec<DataFile>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// Tells two runs that write the same parts apart.
    nonce: u64,
    parts: Vec<FinishedPart>,
}

pub async fn begin(folder: &Folder, base: &Head, load: &LoadName, header: &Header) -> Result<()> {
    let begun = folder.put_json(&load.path(HEADER), header).await;
    // Found out now, a lost race spares the source a whole read.
    if base.is_latest(folder).await? { begun } else { Err(Error::Conflict) }
}

/// Adds parts to an attempt. Each attempt has its own list, so the parts of two that run at once never mix.
pub async fn add(files: &Files, name: &str, parts: Vec<FinishedPart>) -> Result<()> {
    let entry = Entry { nonce: fastrand::u64(..), parts };
    files.folder.put_json(&files.load.path(&format!("parts/{}/{name}.json", files.attempt)), &entry).await
}

/// The newest load that can still follow `head`.
pub async fn unfinished(folder: &Folder, head: &Head) -> Result<Option<Unfinished>> {
    let listed = folder.list(&format!("{LOADS}/{}", head.id.number() + 1)).await?;
    let listed: Vec<_> = listed.iter().filter_map(|file| LoadName::split(file.location.as_ref())).collect();
    let mut loads = Vec::new();
    for (load, name) in &listed {
        if *name == HEADER
            && let Some(header) = folder.get_json::<Header>(&load.path(HEADER)).await?
            && header.base == head.id
            && header.settings.is_some()
        {
            loads.push((load.clone(), header));
        }
    }
    let Some((name, header)) = loads.into_iter().max_by_key(|(_, header)| header.began) else { return Ok(None) };
    let attempt_of = |file: &str| file.strip_suffix(".json")?.strip_prefix("parts/")?.split_once('/')?.0.parse().ok();
    let own = listed.iter().filter(|(load, _)| *load == name);
    let entries: Vec<(u64, _)> = own.filter_map(|(_, file)| Some((attempt_of(file)?, name.path(file)))).collect();
    let attempt = entries.iter().map(|(attempt, _)| *attempt).max().unwrap_or(0);
    let reads = entries.iter().filter(|(of, _)| *of == attempt).map(|(_, path)| folder.get_json::<Entry>(path));
    let entries: Vec<_> = stream::iter(reads.collect::<Vec<_>>()).buffered(REQUESTS_AT_ONCE).try_collect().await?;
    let mut parts: Vec<_> = entries.into_iter().flatten().flat_map(|entry| entry.parts).collect();
    parts.sort_by_key(|part| part.number);
    Ok(Some(Unfinished { plan: header.plan.clone(), began: header.began, parts, name, header, attempt }))
}

pub async fn all_exist(folder: &Folder, files: &[DataFile]) -> Result<bool> {
    if files.is_empty() {
        return Ok(true);
    }
    let listed = folder.list("").await?;
    let listed: HashSet<_> = listed.iter().map(|file| (file.location.as_ref(), file.size)).collect();
    Ok(files.iter().all(|file| listed.contains(&(file.location(), file.size))))
}

/// After this, no one deletes the load's files before the next commit.
pub async fn prepare_commit(folder: &Folder, load: &LoadName) -> Result<()> {
    folder.put_new(&load.path(MARKER), MARKER.into()).await?;
    if folder.exists(&load.path(HEADER)).await? { Ok(()) } else { Err(Error::Conflict) }
}

/// Whether another run has discarded the load, or has committed.
pub async fn is_overtaken(folder: &Folder, base: &Head, load: &LoadName) -> Result<bool> {
    Ok(!folder.exists(&load.path(HEADER)).await? || !base.is_latest(folder).await?)
}

/// Where the load may have committed or still may, its files are left for the next commit to sort out.
pub async fn discard(folder: &Folder, base: &Head, load: &LoadName) -> Result<()> {
    if load.number != base.id.number() + 1 {
        return Ok(());
    }
    folder.delete(&[load.path(HEADER)]).await?;
    // In this order, since a marker goes only after a commit.
    if folder.exists(&load.path(MARKER)).await? || !base.is_latest(folder).await? {
        return Ok(());
    }
    delete_data(folder, |other, _| other == *load).await?;
    let own = folder.list(&load.path("")).await?;
    folder.delete(&own.iter().map(|file| file.location.to_string()).collect::<Vec<_>>()).await
}
