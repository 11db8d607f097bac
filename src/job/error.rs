//! Why a job failed.

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use crate::config::ConfigError;
use crate::sql::diagnosis;
use crate::{lake, source};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Source(#[from] source::Error),
    #[error(transparent)]
    Lake(#[from] lake::Error),
    #[error("{}", diagnosis::message(.0))]
    Sql(#[from] DataFusionError),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// The job does not go with what its target holds. Another try changes nothing.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the settings are at fault, and not the run.
    pub fn is_config(&self) -> bool {
        match self {
            Self::Config(_) | Self::Refused(_) => true,
            Self::Source(error) => error.is_config(),
            _ => false,
        }
    }
}
