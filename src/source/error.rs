//! Why a read failed.

use arrow::error::ArrowError;

use crate::abap::Field;
use crate::http::HttpError;
use crate::odata::{ODataError, Refusal};
use crate::rfc::RfcError;

/// A failed read. Each message names the place and, where there is one, the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0}")]
    Config(String),
    #[error("{place}: {error}")]
    Rfc { place: String, error: Box<RfcError> },
    #[error("{place}: {error}")]
    OData { place: String, error: Box<ODataError> },
    #[error("{system} has no table or view {table}; `spile tables {system} PATTERN` finds tables by name or text")]
    UnknownTable { system: String, table: String },
    #[error(
        "user {user} may not read {table}; ask the SAP administrator for S_TABU_NAM with ACTVT 03 on this table, \
         and for a place on the allow lists of RFC_READ_TABLE if the system keeps them"
    )]
    NotAuthorized { user: String, table: String },
    #[error("{table} cannot be read: {reason}")]
    Unreadable { table: String, reason: String },
    #[error("{table}.{field}, row {key}: {problem}")]
    Value { table: String, field: String, key: String, problem: String },
    #[error("the condition on {table} cannot be sent: {problem}")]
    Condition { table: String, problem: String },
    #[error("{function} reports an error: {messages}")]
    Reported { function: String, messages: String },
    #[error("{0}")]
    DeltaQ(String),
    #[error("{0}")]
    Internal(String),
}

impl Error {
    /// Whether the settings are at fault, and not the run.
    pub fn is_config(&self) -> bool {
        matches!(self, Self::Config(_))
    }

    /// The failed call behind this error.
    pub fn rfc(&self) -> Option<&RfcError> {
        if let Self::Rfc { error, .. } = self { Some(error) } else { None }
    }

    /// The error reply of an OData service behind this error.
    pub fn refusal(&self) -> Option<&Refusal> {
        let Self::OData { error, .. } = self else { return None };
        if let ODataError::Refused(refusal) = &**error { Some(refusal) } else { None }
    }

    pub(super) fn odata(place: String, error: ODataError) -> Self {
        match error {
            ODataError::Http(HttpError::Config(problem)) => Self::Config(format!("{place}: {problem}")),
            error => Self::OData { place, error: error.into() },
        }
    }

    /// `text` stands in the row `key`, where a value of `field` should.
    pub(super) fn misfit(table: &str, field: &Field, key: String, text: &str) -> Self {
        let problem = format!("{text:?} is no value of the type {}", field.type_code);
        Self::Value { table: table.into(), field: field.name.clone(), key, problem }
    }

    /// Whether SAP ran out of memory or time, so that a smaller page may pass.
    pub(super) fn is_overload(&self) -> bool {
        let overloads = ["TSV_", "TIME_OUT", "SYSTEM_NO_ROLL", "SYSTEM_NO_MEMORY", "MEMORY_NO_MORE_PAGING"];
        matches!(self.rfc(), Some(RfcError::Dump { id, .. }) if overloads.iter().any(|start| id.starts_with(start)))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Internal(format!("the read stopped early: {error}"))
    }
}
