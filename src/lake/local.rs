//! Stages local files under hidden names, and publishes them by renaming.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Error, Result};

const STAGING_PREFIX: &str = ".spile-staging-";

/// What a killed process left staged is no result, and does not count.
pub fn check_empty(folder: &Path) -> Result<()> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(_) if folder.is_file() => return Err(Error::NotAFolder(folder.display().to_string())),
        entries => entries.map_err(Error::io(folder))?,
    };
    for entry in entries {
        if !entry.map_err(Error::io(folder))?.file_name().to_string_lossy().starts_with(STAGING_PREFIX) {
            return Err(Error::Occupied(folder.display().to_string()));
        }
    }
    Ok(())
}

/// A hidden folder on the target's file system, removed on drop.
///
/// Until the commit its files are only numbered, so that not even a `**/*.parquet` pattern finds them.
pub struct Staging {
    folder: TempDir,
    target: PathBuf,
    is_folder: bool,
    names: Vec<String>,
}

impl Staging {
    pub fn new(target: &Path, is_folder: bool) -> Result<Self> {
        // Without its trailing slash.
        let target: PathBuf = target.components().collect();
        // A folder that exists may be a mount point, or the only place that we may write to.
        let home = if is_folder && target.is_dir() { &target } else { target.parent().unwrap_or(&target) };
        if let Some(file) = home.ancestors().find(|path| path.is_file()) {
            return Err(Error::NotAFolder(file.display().to_string()));
        }
        let folder = make_folder(home).and_then(|()| tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(home));
        Ok(Self { folder: folder.map_err(Error::io(&target))?, target, is_folder, names: Vec::new() })
    }

    /// A new file, and the path that the commit will give it.
    pub fn create(&mut self, name: &str) -> Result<(File, PathBuf)> {
        let path = if self.is_folder { self.target.join(name) } else { self.target.clone() };
        let file = File::create_new(self.staged(self.names.len())).map_err(Error::io(&path))?;
        self.names.push(name.to_owned());
        Ok((file, path))
    }

    pub fn commit(&mut self) -> Result<()> {
        let published = if self.is_folder {
            check_empty(&self.target)?;
            self.publish_folder()
        } else {
            self.publish_file()
        };
        published.map_err(Error::io(&self.target))
    }

    fn staged(&self, number: usize) -> PathBuf {
        self.folder.path().join(number.to_string())
    }

    fn publish_file(&self) -> io::Result<()> {
        // A file that was kept from other users stays so.
        if let Ok(earlier) = fs::metadata(&self.target) {
            fs::set_permissions(self.staged(0), earlier.permissions())?;
        }
        rename(&self.staged(0), &self.target)
    }

    fn publish_folder(&self) -> io::Result<()> {
        let tree = self.folder.path().join("result");
        let mut folders = BTreeSet::new();
        for (number, name) in self.names.iter().enumerate() {
            let path = tree.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&tree))?;
            fs::rename(self.staged(number), &path)?;
            folders.extend(path.ancestors().skip(1).take_while(|folder| folder.starts_with(&tree)).map(Path::to_owned));
        }
        folders.iter().try_for_each(|folder| sync_folder(folder))?;
        if !self.folder.path().starts_with(&self.target) {
            return rename(&tree, &self.target);
        }
        let entries = fs::read_dir(&tree)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        for (moved, entry) in entries.iter().enumerate() {
            if let Err(error) = fs::rename(tree.join(entry), self.target.join(entry)) {
                for entry in &entries[..moved] {
                    fs::rename(self.target.join(entry), tree.join(entry))?;
                }
                return Err(error);
            }
        }
        sync_folder(&self.target)
    }
}

/// Makes a folder and its missing parents, durably.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    to.parent().map_or(Ok(()), sync_folder)
}

/// Windows, and some network file systems, cannot sync a folder.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        synced => synced,
    }
}
