//! What a job stores in its target, in the same commit as the rows.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::identity::Identity;
use super::{Error, Result};
use crate::lake::Location;

/// The version of [`State`] and of all that it holds.
const FORMAT: u64 = 1;

/// Where a source is to go on. Its fields are part of the stored format, and its text is what users are shown.
pub trait Position: Serialize + DeserializeOwned + std::fmt::Display {}

impl<T: Serialize + DeserializeOwned + std::fmt::Display> Position for T {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    format: u64,
    pub identity: Identity,
    pub position: Option<Stored>,
    pub rows_read: u64,
}

/// A [`Position`] of any source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    value: Value,
    pub(super) shown: String,
}

impl Stored {
    pub fn of(position: &impl Position) -> Self {
        Self { value: to_json(position), shown: position.to_string() }
    }

    pub(super) fn read<P: Position>(&self, target: &Location) -> Result<P> {
        from_json(self.value.clone(), target)
    }
}

impl State {
    pub fn new(identity: Identity, position: Option<Stored>, rows_read: u64) -> Self {
        Self { format: FORMAT, identity, position, rows_read }
    }

    pub fn read(value: Value, target: &Location) -> Result<Self> {
        match value["format"].as_u64() {
            Some(format) if format > FORMAT => Err(Error::Refused(format!(
                "{target} was written by a later Spile, in format {format}; this one reads up to {FORMAT}, so upgrade it"
            ))),
            _ => from_json(value, target),
        }
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("what is stored has only text for keys")
}

fn from_json<T: DeserializeOwned>(value: Value, target: &Location) -> Result<T> {
    serde_json::from_value(value)
        .map_err(|error| Error::Refused(format!("the position stored in {target} cannot be read: {error}")))
}
