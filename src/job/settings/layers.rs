//! A job's keys: `[defaults]`, its own over those, and `--set` over all.

use super::{KINDS, Kind, select};
use crate::abap::ReadOptions;
use crate::config::{Config, ConfigError, Entry, Value};

/// The keys that every kind of job takes, beside those of [`ReadOptions`].
const COMMON: [&str; 15] = [
    "system",
    "columns",
    "key",
    "to",
    "lake_root",
    "write",
    "format",
    "partition_by",
    "compression",
    "max_file_size",
    "column_names",
    "history",
    "deletes",
    "params",
    "timezone",
];

/// What other tools call our keys.
const SYNONYMS: [(&str, &str); 11] = [
    ("filter", "where"),
    ("whereclause", "where"),
    ("fields", "columns"),
    ("primary_key", "key"),
    ("target", "to"),
    ("destination", "to"),
    ("path", "to"),
    ("mode", "write"),
    ("parameters", "params"),
    ("query", "sql"),
    ("source", "system"),
];

impl Kind {
    fn takes(&self, entry: &Entry) -> bool {
        let mut keys = [self.key].into_iter().chain(self.keys.iter().copied()).chain(COMMON).chain(ReadOptions::KEYS);
        keys.any(|key| entry.is_named(key))
    }
}

/// The keys of the job `name`, all of them known to its kind.
pub(super) fn merged(
    config: &Config,
    name: &str,
    set: &[(String, String)],
) -> Result<(Entry, &'static Kind), ConfigError> {
    let mut job = config.defaults.clone();
    job.overlay(select::named(config, name)?);
    for (key, value) in set {
        if let Some((section @ ("systems" | "jobs" | "defaults" | "env"), _)) = key.split_once('.') {
            return Err(ConfigError(format!("--set takes a job's own key, such as to, and nothing under {section}")));
        }
        job.overlay(&Entry::assigned(key, value)?);
    }
    job.entries()?.iter().try_for_each(check_known)?;
    let kind = kind_of(&job)?;
    // A default is for the jobs that it suits.
    job.retain(|entry| kind.takes(entry) || !(entry.is_default() || is_blank(entry)));
    match job.entries()?.iter().find(|entry| !kind.takes(entry)) {
        Some(stray) => {
            let kinds = Vec::from_iter(KINDS.iter().filter(|kind| kind.takes(stray)).map(|kind| kind.key));
            Err(stray.error(format!("goes with {}, and {} is a job with {}", kinds.join(" or "), job.name(), kind.key)))
        }
        None => Ok((job, kind)),
    }
}

pub(super) fn is_blank(entry: &Entry) -> bool {
    matches!(&entry.value, Value::Text(text) if text.trim().is_empty())
}

fn check_known(entry: &Entry) -> Result<(), ConfigError> {
    if let Some((_, ours)) = SYNONYMS.iter().find(|(other, _)| entry.is_named(other)) {
        return Err(entry.error(format!("is an unknown key; did you mean {ours}?")));
    }
    let of_kinds = KINDS.iter().flat_map(|kind| [&kind.key].into_iter().chain(kind.keys)).copied();
    let mut known = Vec::from_iter(of_kinds.chain(COMMON).chain(ReadOptions::KEYS));
    known.sort_unstable();
    known.dedup();
    entry.check_known(&known)
}

fn kind_of(job: &Entry) -> Result<&'static Kind, ConfigError> {
    let given = |kind: &'static Kind| Some((kind, job.get(kind.key).filter(|entry| !is_blank(entry))?));
    let mut sources = Vec::from_iter(KINDS.iter().filter_map(given));
    if sources.iter().any(|(_, entry)| !entry.is_default()) {
        sources.retain(|(_, entry)| !entry.is_default());
    }
    match sources[..] {
        [(kind, _)] => Ok(kind),
        [(first, _), (_, second), ..] => {
            Err(second.error(format!("stands beside {}; a job has one source", first.key)))
        }
        [] => {
            let keys = Vec::from_iter(KINDS.iter().map(|kind| kind.key));
            Err(job.error(format!("has no source; give one of {}", keys.join(", "))))
        }
    }
}
