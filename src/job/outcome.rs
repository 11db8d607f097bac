//! What became of one run of a job.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::Error;
use crate::lake::table::Counts;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Ok,
    Failed,
    /// A job that it reads has failed.
    Skipped,
    /// All was checked, and nothing read or written.
    DryRun,
}

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub job: String,
    pub status: Status,
    pub rows_read: u64,
    #[serde(flatten)]
    pub counts: Counts,
    /// Where the next run goes on.
    pub position: Option<String>,
    /// By column.
    pub replaced_dates: BTreeMap<String, u64>,
    /// Of dates and times, by rule and column: `replaced_min_dates.aedat`.
    pub replacements: BTreeMap<String, u64>,
    pub seconds: f64,
    pub target: String,
    /// What was read, or in a dry run would be.
    pub steps: Vec<String>,
    /// Set unless the status is `Ok` or `DryRun`.
    #[serde(serialize_with = "message")]
    pub error: Option<Error>,
}

fn message<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(ToString::to_string).serialize(serializer)
}

impl Outcome {
    /// Takes the replacements among the counts of a read.
    pub(super) fn add_tally(&mut self, counts: impl IntoIterator<Item = (String, u64)>) {
        for (name, count) in counts {
            let Some((rule, column)) = name.split_once('.') else { continue };
            if rule.ends_with("_dates") {
                *self.replaced_dates.entry(column.into()).or_default() += count;
            }
            *self.replacements.entry(name).or_default() += count;
        }
    }

    pub(super) fn add_counts(&mut self, counts: Counts) {
        self.counts.inserted += counts.inserted;
        self.counts.updated += counts.updated;
        self.counts.deleted += counts.deleted;
        self.counts.unchanged += counts.unchanged;
    }
}
