//! Where a system's password comes from.

use std::fs::File;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};

use super::{Settings, expand_home, read_text};

pub(super) const KEYS: [&str; 3] = ["password_env", "password_file", "password"];

/// `Debug` shows none of it: a password is easily typed where its variable or file should be named.
#[derive(Clone, Debug)]
pub(super) enum Password {
    Missing,
    Given(SecretString),
    Variable(SecretString),
    File { folder: PathBuf, name: SecretString },
}

impl Password {
    pub fn new(settings: &Settings, folder: &Path) -> Result<Self, String> {
        Ok(match KEYS.map(|key| settings.get(key).map(|value| SecretString::from(value.as_str()))) {
            [None, None, None] => Self::Missing,
            [Some(name), None, None] => Self::Variable(name),
            [None, Some(name), None] => Self::File { folder: folder.into(), name },
            [None, None, Some(password)] => Self::Given(password),
            _ => return Err(format!("give only one of {}", KEYS.join(", "))),
        })
    }

    /// An empty password is refused here, since SAP would count it as a failed logon.
    pub fn resolve(&self) -> Result<SecretString, String> {
        let password: SecretString = match self {
            Self::Missing => return Err(format!("there is no password; give one of {}", KEYS.join(", "))),
            Self::Given(password) => password.clone(),
            Self::Variable(name) => from_variable(name.expose_secret())?.trim_end_matches(['\r', '\n']).into(),
            Self::File { folder, name } => from_file(folder, name.expose_secret())?.trim_matches(['\r', '\n']).into(),
        };
        match password.expose_secret() {
            "" => Err("the password is empty".into()),
            text if text.contains('\n') => Err("the password has several lines; give it alone on one".into()),
            _ => Ok(password),
        }
    }
}

fn from_variable(name: &str) -> Result<String, String> {
    std::env::var(name).map_err(|_| {
        let usual = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
        match usual {
            true => format!("the environment variable {name} is not set; set it to the password"),
            false => "the environment variable that password_env names is not set; set it to the password".into(),
        }
    })
}

fn from_file(folder: &Path, name: &str) -> Result<String, String> {
    File::open(folder.join(expand_home(name))).and_then(read_text).map_err(|error| {
        format!("cannot read password_file (a relative path starts at the configuration file): {error}")
    })
}
