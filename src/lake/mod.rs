//! Lands Arrow batches as files, whole or not at all. Knows nothing of SAP.

pub mod cloud;
mod land;
mod local;
mod location;
mod partition;
mod remote;
mod spread;
pub mod table;
mod target;
mod writer;

pub use land::{Encoder, Format, Layout, land, with_distinct_names};
pub use location::Location;
pub use target::{Place, Target};
pub use writer::{ParquetOptions, ParquetWriter};

use arrow::error::ArrowError;
use parquet::errors::ParquetError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} is not empty, and new files would mix with what it holds; delete it, name another folder, \
         or write a single file, which is replaced"
    )]
    Occupied(String),
    #[error("{0} is a file, where a folder is needed; delete it, or name another folder")]
    NotAFolder(String),
    #[error("every column is a partition column, so the files would be empty; select one more")]
    OnlyPartitionColumns,
    /// A location that is written wrongly, or whose store lacks a setting.
    #[error("{0}")]
    Location(String),
    #[error("another run has written to this target meanwhile, so this one wrote nothing; run it again")]
    Conflict,
    /// A load or a table breaks a rule. The text says which, and what to do.
    #[error("{0}")]
    Refused(String),
    #[error("cannot use the Delta log: {0}")]
    Log(#[source] Box<deltalake::DeltaTableError>),
    #[error("cannot write {path}: {source}")]
    Io { path: String, source: std::io::Error },
    #[error(transparent)]
    Store(#[from] object_store::Error),
    #[error(transparent)]
    Parquet(#[from] ParquetError),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// A failure of the caller's batches or of its [`Encoder`].
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    fn io(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { path: path.display().to_string(), source }
    }
}
