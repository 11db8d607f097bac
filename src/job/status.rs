//! What a target tells of the runs that loaded it.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::state::State;
use super::{Jobs, Result};
use crate::lake::table::Counts;

#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    pub target: String,
    /// None before the first load.
    pub rows: Option<u64>,
    pub position: Option<String>,
    /// When a load began that is still running, or was interrupted.
    pub unfinished: Option<DateTime<Utc>>,
    /// Newest first.
    pub runs: Vec<Past>,
}

/// A run that was committed.
#[derive(Clone, Debug, Serialize)]
pub struct Past {
    pub time: DateTime<Utc>,
    pub rows_read: u64,
    #[serde(flatten)]
    pub counts: Counts,
    pub position: Option<String>,
}

impl Jobs {
    /// A job's target, with its last `runs` runs. SAP is not called.
    pub async fn status(&self, name: &str, runs: usize) -> Result<Standing> {
        let (location, table) = self.target(name).await?;
        let shown = |state: State| state.position.map(|position| position.shown);
        let past = |run: crate::lake::table::Run| {
            let state = State::read(run.state, &location)?;
            Ok(Past { time: run.time, rows_read: state.rows_read, counts: run.counts, position: shown(state) })
        };
        Ok(Standing {
            target: location.to_string(),
            rows: table.schema().map(|_| table.rows()),
            position: table.state().map(|state| State::read(state, &location)).transpose()?.and_then(shown),
            unfinished: table.unfinished().await?.map(|load| load.began),
            runs: table.runs(runs).await?.into_iter().map(past).collect::<Result<_>>()?,
        })
    }
}
