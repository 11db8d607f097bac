//! Where a result goes, and how it gets there whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use object_store::ObjectStore;

use super::local::{self, Staging};
use super::remote::{self, Upload, Uploads};
use super::{Error, Result};

#[derive(Clone, Debug)]
pub enum Place {
    /// An absolute path. Object stores neither sync files nor rename folders, so this does without one.
    Local(PathBuf),
    Store(Arc<dyn ObjectStore>, object_store::path::Path),
}

#[derive(Clone, Debug)]
pub struct Target {
    pub place: Place,
    /// A folder must be new or empty. A single file is replaced.
    pub is_folder: bool,
}

impl Target {
    /// Refuses a folder that holds anything.
    pub async fn check(&self) -> Result<()> {
        match &self.place {
            _ if !self.is_folder => Ok(()),
            Place::Local(path) => local::check_empty(path),
            Place::Store(store, path) => remote::check_empty(store, path, &[]).await,
        }
    }
}

/// The files of an unfinished result. Dropping it removes them.
pub(super) enum Pending {
    Local(Staging),
    Store(Uploads),
}

impl Pending {
    pub async fn begin(target: &Target) -> Result<Self> {
        target.check().await?;
        Ok(match &target.place {
            Place::Local(path) => Self::Local(Staging::new(path, target.is_folder)?),
            Place::Store(store, path) => Self::Store(Uploads::new(store.clone(), path.clone(), target.is_folder)),
        })
    }

    /// Starts the file `name` in a folder target, or the one file of a file target.
    pub fn create(&mut self, name: &str) -> Result<Output> {
        match self {
            Self::Local(staging) => staging.create(name).map(|(file, path)| Output::Local(file, path)),
            Self::Store(uploads) => uploads.create(name).map(Output::Store),
        }
    }

    /// Makes the result visible. Every output must have been closed.
    pub async fn commit(&mut self) -> Result<()> {
        match self {
            Self::Local(staging) => staging.commit(),
            Self::Store(uploads) => uploads.commit().await,
        }
    }

    /// Like dropping, but waits until the files are gone.
    pub async fn discard(self) {
        if let Self::Store(mut uploads) = self {
            uploads.remove().await;
        }
    }
}

/// One file of a pending result.
pub(super) enum Output {
    /// With the path that the file will have, for messages.
    Local(File, PathBuf),
    Store(Upload),
}

impl Output {
    pub async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        match self {
            Self::Local(file, path) => file.write_all(&bytes).map_err(Error::io(path)),
            Self::Store(upload) => upload.write(bytes).await,
        }
    }

    /// Returns when the bytes are durable.
    pub async fn close(self) -> Result<()> {
        match self {
            Self::Local(file, path) => {
                let synced = tokio::task::spawn_blocking(move || file.sync_all()).await;
                synced.unwrap_or_else(|error| Err(error.into())).map_err(Error::io(&path))
            }
            Self::Store(upload) => upload.close().await,
        }
    }
}
