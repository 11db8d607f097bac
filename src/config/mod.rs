//! `spile.toml` as typed settings.

mod address;
mod deltaq;
mod http;
mod keys;
mod password;
mod system;
mod way;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use toml::de::{DeTable, DeValue};

pub use address::{Address, Hop, Route};
pub use deltaq::{DeltaqConfig, Name, Profile, Registration};
pub use http::{HttpConfig, OAuthConfig};
pub use system::SystemConfig;
pub use way::{Classic, Gateway, LogonGroup, Protection, Server, Snc, Way};

const DEFAULT_FILE: &str = "spile.toml";
const SECTIONS: [&str; 4] = ["systems", "env", "defaults", "jobs"];

/// What is wrong with the configuration, and what to do. It never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

/// The settings of one environment.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// By lower-case name.
    pub systems: BTreeMap<String, SystemConfig>,
}

/// One system's keys, in lower case, with their values as text.
type Settings = BTreeMap<String, String>;

impl Config {
    /// Reads `path`, or else `./spile.toml` if it exists, and lays `[env.<env>]` over the rest.
    pub fn load(path: Option<&Path>, env: Option<&str>) -> Result<Self, ConfigError> {
        let file = path.unwrap_or(Path::new(DEFAULT_FILE));
        let text = match File::open(file).and_then(read_text) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound && path.is_none() && env.is_none() => String::new(),
            Err(error) => return Err(ConfigError(format!("cannot read {}: {error}", file.display()))),
        };
        let folder = file.parent().unwrap_or(Path::new(""));
        Self::read(&text, env, folder).map_err(|problem| ConfigError(format!("{}: {problem}", file.display())))
    }

    /// Like [`load`](Self::load), from text. A relative `password_file` starts at the working directory.
    pub fn parse(text: &str, env: Option<&str>) -> Result<Self, ConfigError> {
        Self::read(text, env, Path::new("")).map_err(ConfigError)
    }

    fn read(text: &str, env: Option<&str>, folder: &Path) -> Result<Self, String> {
        let root = DeTable::parse(text).map_err(|error| syntax_problem(text, &error))?.into_inner();
        let mut systems = systems_of(&root, "")?;
        if let Some(env) = env {
            for (name, overlay) in systems_of(environment(&root, env)?, &format!("env.{env}."))? {
                system::overlay(systems.entry(name).or_default(), overlay);
            }
        }
        let typed = systems.into_iter().map(|(name, settings)| match SystemConfig::new(&name, &settings, folder) {
            Ok(system) => Ok((name, system)),
            Err(problem) => Err(format!("[systems.{name}]: {problem}")),
        });
        Ok(Self { systems: typed.collect::<Result<_, _>>()? })
    }
}

/// Reads a leading `~/` as the home folder.
pub(crate) fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// UTF-8, or UTF-16 with a byte order mark.
pub(crate) fn read_text(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// Up to three of `known` that `word` may be a slip for, the likeliest first.
pub(crate) fn near_names<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let word = word.to_lowercase();
    let distance = |name: &str| strsim::damerau_levenshtein(&word, &name.to_lowercase());
    let mut near: Vec<_> = known.into_iter().map(|name| (distance(name), name)).collect();
    near.sort_unstable();
    near.dedup();
    let limit = near.first().map_or(0, |&(best, _)| best.min(word.len().div_ceil(3)));
    near.into_iter().take_while(|&(distance, _)| distance <= limit).take(3).map(|(_, name)| name).collect()
}

fn unknown_key(key: &str, known: &[&str]) -> String {
    match near_names(key, known.iter().copied()).first() {
        Some(near) => format!("unknown key {key}; did you mean {near}?"),
        None => format!("unknown key {key}; there are {}", known.join(", ")),
    }
}

/// The parser's own rendering quotes the line, which may hold a password.
fn syntax_problem(text: &str, error: &toml::de::Error) -> String {
    let start = error.span().map_or(0, |span| span.start);
    let line = 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
    let message = error.message().trim_end();
    let remedy = if message.contains("leading zero") {
        "; put the number in quotes, as in sysnr = \"00\""
    } else if message.contains("escape") || message.contains("unicode") {
        "; put text that holds a backslash in 'single quotes'"
    } else {
        ""
    };
    format!("line {line}: {message}{remedy}")
}

fn table<'a, 'i>(value: &'a DeValue<'i>, path: &str) -> Result<&'a DeTable<'i>, String> {
    value.as_table().ok_or_else(|| format!("{path} must be a section, headed [{path}]"))
}

fn environment<'a, 'i>(root: &'a DeTable<'i>, name: &str) -> Result<&'a DeTable<'i>, String> {
    let all = root.get("env").map(|all| table(all.get_ref(), "env")).transpose()?;
    let mut names = Vec::new();
    for (key, value) in all.into_iter().flatten() {
        if key.get_ref().eq_ignore_ascii_case(name) {
            return table(value.get_ref(), &format!("env.{name}"));
        }
        names.push(key.get_ref().as_ref());
    }
    let others = if names.is_empty() { String::new() } else { format!("; it has {}", names.join(", ")) };
    Err(format!("there is no [env.{name}]{others}"))
}

/// The systems of the whole file, or of one environment. `prefix` is the path to `layer`.
fn systems_of(layer: &DeTable, prefix: &str) -> Result<BTreeMap<String, Settings>, String> {
    if let Some(key) = layer.keys().map(|key| key.get_ref().as_ref()).find(|key| !SECTIONS.contains(key)) {
        return Err(match system::is_key(key) {
            true => format!("{prefix}{key} belongs in a section [{prefix}systems.NAME]"),
            false => unknown_key(key, &SECTIONS),
        });
    }
    let mut systems = BTreeMap::new();
    let Some(all) = layer.get("systems") else { return Ok(systems) };
    for (name, keys) in table(all.get_ref(), &format!("{prefix}systems"))? {
        let name = name.get_ref().to_lowercase();
        let path = format!("{prefix}systems.{name}");
        let Some(keys) = keys.get_ref().as_table() else {
            return Err(format!("{path} belongs in a section [{prefix}systems.NAME]"));
        };
        let settings = settings_of(keys).map_err(|problem| format!("[{path}]: {problem}"))?;
        if systems.insert(name, settings).is_some() {
            return Err(format!("[{path}] stands twice; names ignore case"));
        }
    }
    Ok(systems)
}

fn settings_of(keys: &DeTable) -> Result<Settings, String> {
    let mut settings = Settings::new();
    for (key, value) in keys {
        let key = key.get_ref().to_lowercase();
        system::check_key(&key)?;
        if key == deltaq::PROFILE {
            settings.extend(deltaq::overrides(table(value.get_ref(), "systems.NAME.deltaq_profile")?)?);
            continue;
        }
        let text = match value.get_ref() {
            DeValue::String(text) => text.to_string(),
            // `1_000` or `+5` would reach SAP as another password, and count as a failed logon.
            _ if key == "password" => return Err("password must stand in quotes".into()),
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::Boolean(switch) => switch.to_string(),
            DeValue::Datetime(date) => date.to_string(),
            DeValue::Array(_) | DeValue::Table(_) => return Err(format!("{key} takes a single value")),
        };
        if settings.insert(key.clone(), text).is_some() {
            return Err(format!("{key} stands twice; keys ignore case"));
        }
    }
    Ok(settings)
}
