//! Where a target is, as users write it.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use object_store::path::Path as Key;
use url::{Position, Url};

use super::{Error, Place, Result, cloud};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// An absolute path.
    Local(PathBuf),
    /// The scheme and bucket, such as `s3://lake`, and the path within.
    Store(ObjectStoreUrl, Key),
}

impl Location {
    /// A local path, or a URL such as `s3://lake/orders`. A relative path starts at `start`.
    pub fn parse(text: &str, start: &Self) -> Result<Self> {
        let refused = |problem: &dyn fmt::Display| Error::Location(problem.to_string());
        if !text.contains("://") {
            if let Some((scheme, _)) =
                text.split_once(':').filter(|_| Url::parse(text).is_ok_and(|url| cloud::is_cloud(&url)))
            {
                return Err(refused(&format!("a cloud location starts with {scheme}://")));
            }
            return match start {
                Self::Store(store, key) if !Path::new(text).is_absolute() => {
                    let parts = key.as_ref().split('/').chain(text.split(['/', '\\']));
                    let parts: Vec<_> = parts.filter(|part| !["", "."].contains(part)).collect();
                    Ok(Self::Store(store.clone(), Key::parse(parts.join("/")).map_err(|error| refused(&error))?))
                }
                Self::Store(..) => Self::local(Path::new(text)),
                // A file from Windows means folders by its backslashes.
                Self::Local(folder) => Self::local(&folder.join(text.replace('\\', std::path::MAIN_SEPARATOR_STR))),
            };
        }
        let url = Url::parse(text).map_err(|error| refused(&error))?;
        if url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err(refused(&"a location holds no password, ? or #; give credentials in the environment"));
        }
        if url.scheme() == "file" {
            return Self::local(&url.to_file_path().map_err(|()| refused(&"write a file URL as file:///folder"))?);
        }
        if !url.has_host() {
            return Err(refused(&"it names no bucket or container"));
        }
        let store =
            ObjectStoreUrl::parse(url[..Position::BeforePath].to_lowercase()).map_err(|error| refused(&error))?;
        Ok(Self::Store(store, Key::from_url_path(url.path()).map_err(|error| refused(&error))?))
    }

    /// A relative path starts at the working directory.
    pub fn local(path: &Path) -> Result<Self> {
        let mut plain = PathBuf::new();
        for part in std::path::absolute(Path::new(".").join(path)).map_err(Error::io(path))?.components() {
            match part {
                // Behind a link, `..` leads somewhere else than the text suggests.
                Component::ParentDir => {
                    plain = plain.canonicalize().unwrap_or(plain);
                    plain.pop();
                }
                part => plain.push(part),
            }
        }
        Ok(Self::Local(plain))
    }

    /// Whether the two are the same, or one lies inside the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Local(one), Self::Local(other)) => one.starts_with(other) || other.starts_with(one),
            (Self::Store(store, one), Self::Store(other_store, other)) => {
                store == other_store && (one.prefix_matches(other) || other.prefix_matches(one))
            }
            _ => false,
        }
    }

    /// In the store that `runtime` has for this location, or else in one with the cloud's usual credentials.
    pub fn place(&self, runtime: &RuntimeEnv) -> Result<Place> {
        Ok(match self {
            Self::Local(path) => Place::Local(path.clone()),
            Self::Store(url, key) => {
                Place::Store(runtime.object_store(url).or_else(|_| cloud::connect(url.as_ref()))?, key.clone())
            }
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Store(store, key) => write!(f, "{store}{key}"),
        }
    }
}
