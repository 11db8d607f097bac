//! A table's folder, on a local disk or in an object store. What is written here is durable on return.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::refuse;
use crate::lake::local::{make_folder, sync_folder};
use crate::lake::remote::Upload;
use crate::lake::target::Output;
use crate::lake::{Error, Place, Result};

/// Of everything under `_spile/`.
const FORMAT_VERSION: u64 = 1;
pub const REQUESTS_AT_ONCE: usize = 16;

#[derive(Clone, Debug)]
pub struct Folder {
    /// Its paths start at the folder.
    pub store: Arc<dyn ObjectStore>,
    /// The local store never syncs, so local files are written without it.
    local: Option<PathBuf>,
    pub name: String,
}

pub fn key(path: &str) -> Result<Path> {
    Ok(Path::parse(path).map_err(object_store::Error::from)?)
}

fn found<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        result => Ok(Some(result?)),
    }
}

impl Folder {
    pub fn new(place: Place) -> Result<Self> {
        Ok(match place {
            Place::Local(path) => {
                if let Some(file) = path.ancestors().find(|path| path.is_file()) {
                    return Err(Error::NotAFolder(file.display().to_string()));
                }
                let prefix = Path::from_absolute_path(&path).map_err(object_store::Error::from)?;
                let store = Arc::new(PrefixStore::new(LocalFileSystem::new(), prefix));
                Self { store, name: path.display().to_string(), local: Some(path) }
            }
            Place::Store(store, prefix) => {
                let name = format!("{prefix}/ in {store}");
                Self { store: Arc::new(PrefixStore::new(store, prefix)), local: None, name }
            }
        })
    }

    /// The files at any depth under `folder`.
    pub async fn list(&self, folder: &str) -> Result<Vec<ObjectMeta>> {
        Ok(self.store.list(Some(&key(folder)?)).try_collect().await?)
    }

    pub async fn exists(&self, path: &str) -> Result<bool> {
        Ok(found(self.store.head(&key(path)?).await)?.is_some())
    }

    pub async fn get(&self, path: &str) -> Result<Option<Bytes>> {
        let Some(file) = found(self.store.get(&key(path)?).await)? else { return Ok(None) };
        Ok(Some(file.bytes().await?))
    }

    /// Reads what `put_json` wrote.
    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let Some(bytes) = self.get(path).await? else { return Ok(None) };
        let damaged = |error| Error::Refused(format!("{path} of {} is damaged: {error}", self.name));
        let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        if let Some(version) = value["format_version"].as_u64().filter(|version| *version > FORMAT_VERSION) {
            refuse!("{} has format version {version}, and this Spile knows {FORMAT_VERSION}; upgrade Spile", self.name);
        }
        serde_json::from_value(value).map_err(damaged)
    }

    /// Like `put_new`, for a struct, to which it adds the format version.
    pub async fn put_json(&self, path: &str, value: &impl Serialize) -> Result<()> {
        let mut value = serde_json::to_value(value).map_err(|error| Error::External(error.into()))?;
        value["format_version"] = FORMAT_VERSION.into();
        self.put_new(path, value.to_string().into()).await
    }

    /// Writes a whole file in one step. If the name is taken by other content, that is [`Error::Conflict`].
    pub async fn put_new(&self, path: &str, bytes: Bytes) -> Result<()> {
        let is_new = match &self.local {
            Some(root) => {
                let path = root.join(path);
                put_local(&path, &bytes).map_err(Error::io(&path))?
            }
            None => match self.store.put_opts(&key(path)?, bytes.clone().into(), PutMode::Create.into()).await {
                Err(object_store::Error::AlreadyExists { .. }) => false,
                put => put.map(|_| true)?,
            },
        };
        // A request that is sent again meets its own first try.
        if is_new || self.get(path).await? == Some(bytes) { Ok(()) } else { Err(Error::Conflict) }
    }

    /// Starts a large file. Its name is durable after `sync_names`.
    pub fn create(&self, path: &str) -> Result<Output> {
        let Some(root) = &self.local else { return Ok(Output::Store(Upload::new(self.store.clone(), key(path)?))) };
        let path = root.join(path);
        let file = make_parent(&path).and_then(|_| File::create_new(&path)).map_err(Error::io(&path))?;
        Ok(Output::Local(file, path))
    }

    pub fn sync_names<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<()> {
        self.local_parents(paths).iter().try_for_each(|folder| sync_folder(folder).map_err(Error::io(folder)))
    }

    /// For a file that was written through `store`.
    pub fn sync(&self, path: &str) -> Result<()> {
        if let Some(file) = self.local.as_ref().map(|root| root.join(path)) {
            File::options().append(true).open(&file).and_then(|file| file.sync_all()).map_err(Error::io(&file))?;
        }
        self.sync_names([path])
    }

    /// Moves each file from its first name to its second, unless that has been done.
    pub async fn rename(&self, moves: &[(&str, &str)]) -> Result<()> {
        let renames: Vec<_> = moves.iter().map(|(from, to)| self.rename_one(from, to)).collect();
        stream::iter(renames).buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await?;
        self.sync_names(moves.iter().map(|(_, to)| *to))?;
        self.remove_empty_folders(moves.iter().map(|(from, _)| *from));
        Ok(())
    }

    async fn rename_one(&self, from: &str, to: &str) -> Result<()> {
        let Some(root) = &self.local else {
            return found(self.store.rename(&key(from)?, &key(to)?).await).map(drop);
        };
        let to = root.join(to);
        match make_parent(&to).and_then(|_| fs::rename(root.join(from), &to)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            moved => moved.map_err(Error::io(&to)),
        }
    }

    /// Deletes those of the files that exist.
    pub async fn delete(&self, paths: &[String]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let keys = paths.iter().map(|path| key(path)).collect::<Result<Vec<_>>>()?;
        let mut results = self.store.delete_stream(stream::iter(keys).map(Ok).boxed());
        while let Some(result) = results.next().await {
            found(result)?;
        }
        // Best effort: another run may have removed a folder.
        self.sync_names(paths.iter().map(String::as_str)).ok();
        self.remove_empty_folders(paths.iter().map(String::as_str));
        Ok(())
    }

    fn remove_empty_folders<'a>(&self, paths: impl IntoIterator<Item = &'a str>) {
        for parent in self.local_parents(paths) {
            let below_root = parent.ancestors().take_while(|folder| Some(*folder) != self.local.as_deref());
            // It stops at the first that holds anything.
            below_root.into_iter().try_for_each(fs::remove_dir).ok();
        }
    }

    fn local_parents<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> BTreeSet<PathBuf> {
        paths.into_iter().filter_map(|path| Some(self.local.as_ref()?.join(path).parent()?.to_owned())).collect()
    }
}

fn make_parent(path: &std::path::Path) -> io::Result<&std::path::Path> {
    let parent = path.parent().unwrap_or(path);
    make_folder(parent).map(|()| parent)
}

/// False if the name is taken.
fn put_local(path: &std::path::Path, bytes: &[u8]) -> io::Result<bool> {
    let parent = make_parent(path)?;
    // Made here, since tempfile's own files are closed to other users.
    let mut file = tempfile::Builder::new().make_in(parent, |path| File::create_new(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Ok(_) => sync_folder(parent).map(|()| true),
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failed) => Err(failed.error),
    }
}
