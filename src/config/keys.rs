//! Reads the keys of one `[systems.NAME]` section. A problem starts with the key at fault.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::address::service_port;
use super::{Settings, expand_home};

pub(super) struct Keys<'a> {
    pub settings: &'a Settings,
    /// Where a relative path starts.
    pub folder: &'a Path,
}

impl<'a> Keys<'a> {
    /// A blank value counts as none.
    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.settings.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The first of `keys` that has a value.
    pub fn first_of<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        keys.iter().copied().find(|key| self.text(key).is_some())
    }

    pub fn number<T>(&self, key: &str, range: RangeInclusive<T>) -> Result<Option<T>, String>
    where
        T: FromStr + PartialOrd + Display,
    {
        let Some(text) = self.settings.get(key) else { return Ok(None) };
        let (unit, low, high) = (if key == "timeout" { " of seconds" } else { "" }, range.start(), range.end());
        match text.trim().parse() {
            Ok(value) if range.contains(&value) => Ok(Some(value)),
            _ => Err(format!("{key} takes a whole number{unit} from {low} to {high}, not {text:?}")),
        }
    }

    pub fn switch(&self, key: &str) -> Result<Option<bool>, String> {
        match self.text(key).map(str::to_ascii_lowercase).as_deref() {
            None => Ok(None),
            Some("true" | "1") => Ok(Some(true)),
            Some("false" | "0") => Ok(Some(false)),
            Some(_) => Err(format!("{key} takes true or false")),
        }
    }

    pub fn path(&self, key: &str) -> Option<PathBuf> {
        self.text(key).map(|path| self.folder.join(expand_home(path)))
    }

    /// A bare name or address. A wrong value is not quoted back: a route string or a URL may hold a password.
    pub fn host(&self, key: &str) -> Result<Option<String>, String> {
        let Some(host) = self.text(key) else { return Ok(None) };
        let port = match key {
            "mshost" => "msserv = 3600",
            "wshost" => "wsport = 44300",
            "gwhost" => "gwserv = 3300",
            _ => "port = 3300",
        };
        if host.to_ascii_uppercase().starts_with("/H/") {
            Err(format!("{key} is a SAProuter string; give the routers as saprouter, and the last host alone as {key}"))
        } else if host.contains(['/', '@', ' ']) || host.contains(char::is_control) || host.matches(':').count() == 1 {
            Err(format!("{key} takes a bare host name or address; give a port as {port}"))
        } else {
            Ok(Some(host.trim_matches(['[', ']']).into()))
        }
    }

    /// A port, by its number or by a name such as `sapgw00`.
    pub fn service(&self, key: &str) -> Result<Option<u16>, String> {
        let unknown = |name| format!("{key} takes a port number; the services file has no {name:?}");
        self.text(key).map(|name| service_port(name).ok_or_else(|| unknown(name))).transpose()
    }
}
