//! Any error as one message and an exit code.

use std::error::Error;
use std::io::{self, Write};

use datafusion::arrow::error::ArrowError;
use datafusion::common::DataFusionError;

use super::table::printable;
use crate::config::ConfigError;
use crate::sql::diagnosis;
use crate::{Spile, job, source};

#[derive(Debug)]
pub enum Failure {
    Usage(String),
    Run(String),
    Interrupted,
    Terminated,
    /// Whoever read stdout has seen enough, like `head`.
    OutputClosed,
}

impl Failure {
    pub fn message(&self) -> &str {
        match self {
            Self::Usage(message) | Self::Run(message) => message,
            Self::Interrupted | Self::Terminated | Self::OutputClosed => "cancelled",
        }
    }

    /// Prints the message, and returns the exit code.
    pub fn report(&self) -> u8 {
        if matches!(self, Self::OutputClosed) {
            return 0;
        }
        note(&format!("error: {}", self.message()));
        if matches!(self, Self::Usage(_)) { 2 } else { 1 }
    }
}

/// A line on stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn note(line: &str) {
    writeln!(io::stderr(), "{}", printable(line.into())).ok();
}

/// Prints the remarks that reads have left.
pub fn tell_notices(spile: &Spile) {
    spile.report().take_notices().iter().for_each(|notice| note(&format!("note: {notice}")));
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::Run(error.to_string()),
        }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<source::Error> for Failure {
    fn from(error: source::Error) -> Self {
        unwrap(&error)
    }
}

impl From<job::Error> for Failure {
    fn from(error: job::Error) -> Self {
        if error.is_config() { Self::Usage(error.to_string()) } else { Self::Run(error.to_string()) }
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        unwrap(&error)
    }
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        unwrap(&error)
    }
}

fn unwrap(error: &(dyn Error + 'static)) -> Failure {
    match diagnosis::cause(error).downcast_ref().is_some_and(source::Error::is_config) {
        true => Failure::Usage(diagnosis::message(error)),
        false => Failure::Run(diagnosis::message(error)),
    }
}
