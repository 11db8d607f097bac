//! A job's place in an ODP's delta queue, and how it compares with what SAP knows.

use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::source::odp::{Standing, Token};

/// How far the time on a token may lie from the request that made it, the difference of the two clocks included.
const SAME_MOMENT: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    pub stage: Stage,
    /// The rows in a change log.
    pub numbered: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Unsubscribed,
    /// Stored before SAP is asked, so that the run after a failed one can tell the subscription from a stranger's.
    Initialising {
        /// That of the job's last initial load which SAP has told of.
        token: Option<String>,
        /// When a load was asked for whose token is not known.
        asked_at: Option<DateTime<Utc>>,
    },
    Following(Following),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Following {
    /// The next delta has the changes after it.
    pub token: String,
    /// As at the initialisation.
    pub selections: String,
    pub last: Option<Last>,
}

/// The last run that read a delta.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Last {
    /// The token and the length of the log that it started from.
    pub token: String,
    pub numbered: u64,
    /// How many SAP sent.
    pub rows: usize,
    /// Whether its rows are the last that landed, so that they can be taken back.
    pub is_on_top: bool,
    /// Whether SAP gave no token for its end, so that the next run reads it again.
    pub is_open: bool,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.stage {
            Stage::Unsubscribed => "not subscribed",
            Stage::Initialising { .. } => "initialising",
            Stage::Following(following) => &following.token,
        })
    }
}

impl Stage {
    /// Whether the subscription that SAP has, if any, is the job's own.
    pub fn owns(&self, standing: &Standing) -> bool {
        let newest = standing.tokens().last();
        !standing.is_taken()
            || match self {
                Self::Unsubscribed => false,
                Self::Initialising { token, asked_at } => match newest {
                    Some(newest) => {
                        token.as_ref() == Some(&newest.id) || asked_at.is_some_and(|at| answers(newest, at))
                    }
                    None => standing.history.is_some(),
                },
                // With no token in the history, ours has expired and nobody else has one.
                Self::Following(following) => newest.is_none() || standing.after(&following.token).is_some(),
            }
    }
}

/// Whether `token` starts an initial load that was asked for at `moment`. SAP does not record who asked.
fn answers(token: &Token, moment: DateTime<Utc>) -> bool {
    let created = token.created.parse::<DateTime<Utc>>();
    token.is_initial && created.is_ok_and(|created| (created - moment).abs() <= SAME_MOMENT)
}

/// The entries of `now` that `before` lacks.
pub fn added<'a>(before: &[Token], now: &'a [Token]) -> Vec<&'a Token> {
    let known: std::collections::HashSet<_> = before.iter().map(|token| &token.id).collect();
    now.iter().filter(|token| !known.contains(&token.id)).collect()
}
