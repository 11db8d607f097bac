//! What a target knows of its inits and deltas, and which request follows from that. No I/O.
//!
//! SAP forgets a delta at the next request in mode D. So a target is claimed before each request, and a run that finds
//! a claim asks SAP what became of it before it sends anything.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::source::deltaq::{Init, Mode, Ticket};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    /// The request ids of the inits.
    pub inits: BTreeSet<String>,
    /// What SAP named as its last delta request when the target was last loaded.
    pub last_delta: String,
    /// Set while the target's last load is SAP's last delta: the rows that a change log had before it.
    pub repeatable: Option<u64>,
    /// Whether another tool fetched the last delta, so that the target lacks it.
    pub is_adopted: bool,
    /// The rows of a change log.
    pub numbered: u64,
    pub in_flight: Option<Flight>,
}

/// A request that may have been sent, and whose rows are not in the target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flight {
    pub mode: Mode,
    pub ticket: Ticket,
    /// The ids of failed requests before it.
    pub earlier: BTreeSet<String>,
    /// Whether its rows replace the target's last load.
    pub redoes: bool,
}

/// The next request of a delta job.
#[derive(Debug, PartialEq, Eq)]
pub struct Next {
    pub mode: Mode,
    pub redoes: bool,
    /// That of a request which SAP may yet process. Sent under it, ours runs only if that one does not.
    pub ticket: Option<Ticket>,
}

/// Why no request is safe.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    UnfinishedInit(String),
    LostInit(String),
    ForeignInit(String),
    ForeignDelta(String),
    NothingToRepeat,
}

/// SAP's last delta request. A new init has none yet.
pub fn last_delta(inits: &[Init]) -> String {
    let requests: BTreeSet<_> = inits.iter().map(|init| init.last_delta.as_str()).filter(|it| !it.is_empty()).collect();
    Vec::from_iter(requests).join(", ")
}

impl Position {
    /// The request ids that this holds.
    pub fn requests(&self) -> Vec<&str> {
        self.inits.iter().chain([&self.last_delta]).chain(self.sent()).map(String::as_str).collect()
    }

    /// Those that were not landed.
    fn sent(&self) -> impl Iterator<Item = &String> {
        self.in_flight.iter().flat_map(|flight| flight.earlier.iter().chain([&flight.ticket.request]))
    }

    /// Whether a run of this target made `init`, and did not land it.
    pub fn has_abandoned(&self, init: &Init) -> bool {
        self.sent().any(|sent| *sent == init.request)
    }

    /// Compares this with SAP's `inits`, and says whether SAP's last delta is one in flight.
    pub fn compare(&self, inits: &[Init]) -> Result<bool, Stop> {
        if let Some(init) = inits.iter().find(|init| !self.inits.contains(&init.request)) {
            let stop = if self.has_abandoned(init) { Stop::UnfinishedInit } else { Stop::ForeignInit };
            return Err(stop(init.request.clone()));
        }
        if let Some(request) = self.inits.iter().find(|&own| inits.iter().all(|init| init.request != *own)) {
            return Err(Stop::LostInit(request.clone()));
        }
        match last_delta(inits) {
            last if self.sent().any(|sent| *sent == last) => Ok(true),
            last if last == self.last_delta => Ok(false),
            last => Err(Stop::ForeignDelta(last)),
        }
    }

    /// `is_logged` says whether SAP's log has the request in flight, whose job must have ended.
    pub fn next(&self, wanted: Mode, inits: &[Init], is_logged: bool) -> Result<Next, Stop> {
        let is_seen = self.compare(inits)?;
        let (mode, redoes, ticket) = match self.in_flight.as_ref().filter(|flight| flight.mode.is_delta()) {
            Some(flight) if is_seen && flight.mode == Mode::Delta => (Mode::Repeat, false, None),
            Some(flight) => (flight.mode, flight.redoes, (!is_logged).then(|| flight.ticket.clone())),
            None if self.is_adopted => (Mode::Repeat, false, None),
            None if wanted == Mode::Repeat && self.repeatable.is_none() => return Err(Stop::NothingToRepeat),
            None => (wanted, wanted == Mode::Repeat, None),
        };
        Ok(Next { mode, redoes, ticket })
    }

    /// This position, with a request in flight.
    pub fn claimed(&self, mode: Mode, ticket: Ticket, redoes: bool) -> Self {
        Self {
            in_flight: Some(Flight { mode, ticket, earlier: self.sent().cloned().collect(), redoes }),
            ..self.clone()
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.in_flight, self.inits.last()) {
            (Some(Flight { mode, ticket, .. }), _) => {
                write!(f, "{} in flight: {}", if mode.is_init() { "init" } else { "delta" }, ticket.request)
            }
            (None, None) => f.write_str("no init"),
            (None, Some(init)) if self.last_delta.is_empty() => write!(f, "init {init}"),
            (None, Some(_)) if self.is_adopted => write!(f, "adopted before delta {}", self.last_delta),
            (None, Some(_)) => write!(f, "delta {}", self.last_delta),
        }
    }
}
