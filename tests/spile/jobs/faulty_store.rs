//! An object store in memory that dies at a chosen request. To the files, that is a process killed at that point.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;

#[derive(Clone, Debug, Default)]
pub struct FaultyStore {
    pub files: Arc<InMemory>,
    fuse: Arc<Fuse>,
}

#[derive(Debug, Default)]
struct Fuse {
    writes: AtomicU64,
    /// The number of the write that fails, or 0.
    at: AtomicU64,
    /// Whether that write takes effect all the same, as when only its answer is lost.
    takes_effect: AtomicBool,
    /// Whether later requests pass, so that the run can clean up.
    recovers: AtomicBool,
    /// Counts the runs. A request of an earlier one never passes.
    life: AtomicU64,
}

/// How a store fails.
#[derive(Clone, Copy, Debug)]
pub struct Death {
    /// Counted from 1.
    pub write: u64,
    pub takes_effect: bool,
    pub recovers: bool,
}

impl Death {
    /// At one of the first `writes` writes.
    pub fn random(random: &mut fastrand::Rng, writes: u64) -> Self {
        Self { write: random.u64(1..=writes), takes_effect: random.bool(), recovers: random.u8(..4) == 0 }
    }
}

fn dead() -> Error {
    Error::Generic { store: "faulty", source: "the store is gone".into() }
}

impl FaultyStore {
    /// The store as one run sees it. The store that the last run got stays dead.
    pub fn for_run(&self, death: Option<Death>) -> Arc<dyn ObjectStore> {
        let fuse = &self.fuse;
        fuse.writes.store(0, SeqCst);
        fuse.at.store(death.map_or(0, |death| death.write), SeqCst);
        fuse.takes_effect.store(death.is_some_and(|death| death.takes_effect), SeqCst);
        fuse.recovers.store(death.is_some_and(|death| death.recovers), SeqCst);
        Arc::new(Handle { store: self.clone(), life: fuse.life.fetch_add(1, SeqCst) + 1 })
    }

    /// Of the last run.
    pub fn writes(&self) -> u64 {
        self.fuse.writes.load(SeqCst)
    }

    pub fn has_failed(&self) -> bool {
        (1..=self.writes()).contains(&self.fuse.at.load(SeqCst))
    }
}

#[derive(Clone, Debug)]
struct Handle {
    store: FaultyStore,
    life: u64,
}

impl Handle {
    fn alive(&self) -> Result<&InMemory> {
        let fuse = &self.store.fuse;
        let is_dead = self.life != fuse.life.load(SeqCst) || (self.store.has_failed() && !fuse.recovers.load(SeqCst));
        if is_dead { Err(dead()) } else { Ok(&self.store.files) }
    }

    async fn write<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.alive()?;
        let fuse = &self.store.fuse;
        if fuse.writes.fetch_add(1, SeqCst) + 1 != fuse.at.load(SeqCst) {
            return work.await;
        }
        if fuse.takes_effect.load(SeqCst) {
            work.await?;
        }
        Err(dead())
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("faulty")
    }
}

#[async_trait]
impl ObjectStore for Handle {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.write(self.store.files.put_opts(location, payload, options)).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(Upload(self.clone(), self.write(self.store.files.put_multipart_opts(path, options)).await?)))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.alive()?.get_opts(location, options).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let handle = self.clone();
        let delete = move |location: Result<Path>| {
            let handle = handle.clone();
            async move {
                let location = location?;
                handle.write(handle.store.files.delete(&location)).await.map(|()| location)
            }
        };
        locations.then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.alive().map_or_else(|error| stream::iter([Err(error)]).boxed(), |files| files.list(prefix))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.alive()?.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.write(self.store.files.copy_opts(from, to, options)).await
    }
}

#[derive(Debug)]
struct Upload(Handle, Box<dyn MultipartUpload>);

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        self.1.put_part(data)
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.0.write(self.1.complete()).await
    }

    async fn abort(&mut self) -> Result<()> {
        self.1.abort().await
    }
}
