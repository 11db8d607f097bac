//! Uploads files to an object store, where each appears only when it is complete.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt};
use tokio::runtime::Handle;

use super::{Error, Result};

/// All parts but the last have this size, as some stores demand. 10,000 parts make 78 GiB.
const PART_BYTES: usize = 8 << 20;

/// Refuses a folder that holds files other than `own`.
pub async fn check_empty(store: &Arc<dyn ObjectStore>, folder: &Path, own: &[Path]) -> Result<()> {
    let own: HashSet<_> = own.iter().collect();
    let mut objects = store.list(Some(folder));
    while let Some(object) = objects.try_next().await? {
        // Consoles mark a new folder with an empty object of its name.
        if object.location != *folder && !own.contains(&object.location) {
            return Err(Error::Occupied(format!("{folder}/ in {store}")));
        }
    }
    Ok(())
}

/// The files of one result. Unless committed, those in a folder are deleted on drop.
pub struct Uploads {
    store: Arc<dyn ObjectStore>,
    target: Path,
    is_folder: bool,
    /// Never the file of a file target, whose name may still hold an earlier result.
    files: Vec<Path>,
}

impl Uploads {
    pub fn new(store: Arc<dyn ObjectStore>, target: Path, is_folder: bool) -> Self {
        Self { store, target, is_folder, files: Vec::new() }
    }

    pub fn create(&mut self, name: &str) -> Result<Upload> {
        let mut path = self.target.clone();
        if self.is_folder {
            // Joining would escape the name a second time.
            path = Path::parse(format!("{path}/{name}")).map_err(object_store::Error::from)?;
            self.files.push(path.clone());
        }
        Ok(Upload::new(self.store.clone(), path))
    }

    /// Fails if another writer has put files into the folder meanwhile.
    pub async fn commit(&mut self) -> Result<()> {
        if self.is_folder {
            check_empty(&self.store, &self.target, &self.files).await?;
        }
        self.files.clear();
        Ok(())
    }

    pub async fn remove(&mut self) {
        delete(self.store.clone(), self.files.clone()).await;
        self.files.clear();
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        if !self.files.is_empty() {
            in_background(delete(self.store.clone(), std::mem::take(&mut self.files)));
        }
    }
}

/// Goes on past errors: files that were never finished do not exist.
async fn delete(store: Arc<dyn ObjectStore>, files: Vec<Path>) {
    store.delete_stream(stream::iter(files).map(Ok).boxed()).count().await;
}

fn in_background(cleanup: impl Future<Output: Send> + Send + 'static) {
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(cleanup);
    }
}

/// One file. Dropped before it is closed, it leaves nothing.
pub struct Upload {
    store: Arc<dyn ObjectStore>,
    path: Path,
    buffer: Vec<u8>,
    parts: Option<Box<dyn MultipartUpload>>,
}

impl Upload {
    pub fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self { store, path, buffer: Vec::new(), parts: None }
    }

    pub async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        let mut sending = Vec::new();
        let mut rest = &bytes[..];
        while self.buffer.len() + rest.len() >= PART_BYTES {
            let (head, tail) = rest.split_at(PART_BYTES - self.buffer.len());
            self.buffer.extend_from_slice(head);
            rest = tail;
            let parts = match &mut self.parts {
                Some(parts) => parts,
                None => self.parts.insert(self.store.put_multipart(&self.path).await?),
            };
            sending.push(parts.put_part(std::mem::take(&mut self.buffer).into()));
        }
        self.buffer.extend_from_slice(rest);
        drop(bytes);
        futures::future::try_join_all(sending).await?;
        Ok(())
    }

    pub async fn close(mut self) -> Result<()> {
        let last = std::mem::take(&mut self.buffer);
        let Some(parts) = &mut self.parts else {
            self.store.put(&self.path, last.into()).await?;
            return Ok(());
        };
        if !last.is_empty() {
            parts.put_part(last.into()).await?;
        }
        parts.complete().await?;
        self.parts = None;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut parts) = self.parts.take() {
            in_background(async move { parts.abort().await });
        }
    }
}
