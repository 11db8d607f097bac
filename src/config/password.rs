//! Where a system's password, or another secret, comes from.

use std::fs::File;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};

use super::{Settings, expand_home, read_text};

pub(super) const KEYS: [&str; 3] = ["password_env", "password_file", "password"];

#[derive(Clone, Debug)]
pub(super) struct Password {
    /// The keys that name its variable, name its file, and give the secret itself.
    keys: &'static [&'static str; 3],
    place: Place,
}

/// `Debug` shows none of it: a password is easily typed where its variable or file should be named.
#[derive(Clone, Debug)]
enum Place {
    Missing,
    Given(SecretString),
    Variable(SecretString),
    File { folder: PathBuf, name: SecretString },
}

impl Password {
    pub fn new(settings: &Settings, folder: &Path) -> Result<Self, String> {
        Self::named(&KEYS, settings, folder)
    }

    pub fn named(keys: &'static [&'static str; 3], settings: &Settings, folder: &Path) -> Result<Self, String> {
        let place = match keys.map(|key| settings.get(key).map(|value| SecretString::from(value.as_str()))) {
            [None, None, None] => Place::Missing,
            [Some(name), None, None] => Place::Variable(name),
            [None, Some(name), None] => Place::File { folder: folder.into(), name },
            [None, None, Some(password)] => Place::Given(password),
            _ => return Err(format!("give only one of {}", keys.join(", "))),
        };
        Ok(Self { keys, place })
    }

    pub fn is_given(&self) -> bool {
        !matches!(self.place, Place::Missing)
    }

    /// An empty password is refused here, since SAP would count it as a failed logon.
    pub fn resolve(&self) -> Result<SecretString, String> {
        let what = self.keys[2];
        let password: SecretString = match &self.place {
            Place::Missing => return Err(format!("there is no {what}; give one of {}", self.keys.join(", "))),
            Place::Given(password) => password.clone(),
            Place::Variable(name) => from_variable(name.expose_secret(), what)?.trim_end_matches(['\r', '\n']).into(),
            Place::File { folder, name } => {
                from_file(folder, name.expose_secret(), what)?.trim_matches(['\r', '\n']).into()
            }
        };
        match password.expose_secret() {
            "" => Err(format!("the {what} is empty")),
            text if text.contains('\n') => Err(format!("the {what} has several lines; give it alone on one")),
            _ => Ok(password),
        }
    }
}

fn from_variable(name: &str, what: &str) -> Result<String, String> {
    std::env::var(name).map_err(|_| {
        let usual = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        match usual {
            true => format!("the environment variable {name} is not set; set it to the {what}"),
            false => format!("the environment variable that {what}_env names is not set; set it to the {what}"),
        }
    })
}

fn from_file(folder: &Path, name: &str, what: &str) -> Result<String, String> {
    File::open(folder.join(expand_home(name)))
        .and_then(read_text)
        .map_err(|error| format!("cannot read {what}_file (a relative path starts at the configuration file): {error}"))
}
