//! `spile.toml` as typed settings.

mod address;
mod deltaq;
mod entry;
mod files;
mod http;
mod ini;
mod keys;
mod password;
mod spelling;
mod system;
pub(crate) mod units;
mod variables;
mod way;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use address::{Address, Hop, Route};
pub use deltaq::{DeltaqConfig, Name, Profile, Registration};
pub use entry::{Entry, Value};
pub(crate) use files::{expand_home, read_text};
pub use http::{HttpConfig, OAuthConfig};
use spelling::unknown_key;
pub(crate) use spelling::{guess, near_names};
pub use system::SystemConfig;
pub(crate) use system::language;
pub use way::{Classic, Gateway, LogonGroup, Protection, Server, Snc, Way};

pub(crate) const DEFAULT_FILE: &str = "spile.toml";
const SECTIONS: [&str; 5] = ["systems", "env", "defaults", "jobs", "memory_limit"];
/// With less, a sort has no room to merge what it spilled.
const LEAST_MEMORY: u64 = 64_000_000;

/// What is wrong with the configuration, and what to do. It never holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

/// The settings of one environment.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// By lower-case name.
    pub systems: BTreeMap<String, SystemConfig>,
    /// Where a relative path starts: the folder of the file.
    pub folder: PathBuf,
    /// The bytes that all sorts, joins and groupings may hold, past which they spill to disk.
    pub memory_limit: Option<u64>,
    /// `[defaults]`. Its keys, like a job's, are checked when a job is resolved.
    pub(crate) defaults: Entry,
    pub(crate) jobs: Vec<Entry>,
}

/// One system's keys, in lower case, with their values as text.
type Settings = BTreeMap<String, String>;

impl Config {
    /// Reads `path`, or else `./spile.toml` if it exists, lays `[env.<env>]` over the rest, and the variables
    /// `SPILE_SYSTEMS_<NAME>_<KEY>` over that.
    pub fn load(path: Option<&Path>, env: Option<&str>) -> Result<Self, ConfigError> {
        let file = path.unwrap_or(Path::new(DEFAULT_FILE));
        let text = match File::open(file).and_then(read_text) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound && path.is_none() && env.is_none() => String::new(),
            Err(error) => return Err(ConfigError(format!("cannot read {}: {error}", file.display()))),
        };
        let (root, folder) = (Entry::parse(&text, &file.to_string_lossy())?, file.parent().unwrap_or(Path::new("")));
        Self::read(&root, env, folder, variables::systems().map_err(ConfigError)?)
    }

    /// Like [`load`](Self::load), from text alone. Relative paths start at the working directory.
    pub fn parse(text: &str, env: Option<&str>) -> Result<Self, ConfigError> {
        Self::read(&Entry::parse(text, "")?, env, Path::new(""), BTreeMap::new())
    }

    /// As written, in the order of the file.
    pub fn job_names(&self) -> Vec<String> {
        self.jobs.iter().map(|job| job.name().into()).collect()
    }

    fn read(
        root: &Entry,
        env: Option<&str>,
        folder: &Path,
        variables: BTreeMap<String, Settings>,
    ) -> Result<Self, ConfigError> {
        let (mut whole, mut systems) = (root.clone(), systems_of(root)?);
        if let Some(env) = env {
            let layer = environment(root, env)?;
            for (name, overlay) in systems_of(layer)? {
                system::overlay(systems.entry(name).or_default(), overlay);
            }
            whole.overlay(layer);
        }
        let mut config = Self { folder: folder.into(), ..Self::default() };
        for (name, overlay) in variables {
            let mut settings = systems.remove(&name).unwrap_or_default();
            system::overlay(&mut settings, overlay);
            let system = SystemConfig::new(&name, &settings, folder).map_err(|it| variables::blame(&name, &it))?;
            config.systems.insert(name, system);
        }
        for section in named_sections(&whole, "systems")? {
            let name = section.name().to_lowercase();
            let Some(settings) = systems.get(&name) else { continue };
            let system = SystemConfig::new(&name, settings, folder).map_err(|problem| {
                let key = problem.split([' ', ':']).next().and_then(|key| section.get(key));
                key.unwrap_or(section).located(format!("[systems.{name}]: {problem}"))
            })?;
            config.systems.insert(name, system);
        }
        if let Some(entry) = whole.get("memory_limit") {
            let text = if let Value::Text(text) | Value::Number(text) = &entry.value { text } else { "" };
            config.memory_limit = Some(memory_limit(text).map_err(|problem| entry.error(problem))?);
        }
        config.jobs = named_sections(&whole, "jobs")?.into();
        config.defaults = whole.get("defaults").cloned().unwrap_or_default();
        config.defaults.entries()?;
        config.defaults.mark_as_default();
        Ok(config)
    }
}

pub(crate) fn memory_limit(text: &str) -> Result<u64, &'static str> {
    units::bytes(text.trim())
        .filter(|&bytes| bytes >= LEAST_MEMORY)
        .ok_or("takes a size of at least 64MB, such as \"2GB\"")
}

fn environment<'a>(root: &'a Entry, name: &str) -> Result<&'a Entry, ConfigError> {
    let all = named_sections(root, "env")?;
    all.iter().find(|layer| layer.is_named(name)).ok_or_else(|| {
        let names = Vec::from_iter(all.iter().map(Entry::name)).join(", ");
        root.located(format!("there is no [env.{name}]{}{names}", if all.is_empty() { "" } else { "; it has " }))
    })
}

/// The sections `[key.NAME]`.
fn named_sections<'a>(layer: &'a Entry, key: &str) -> Result<&'a [Entry], ConfigError> {
    let Some(all) = layer.get(key) else { return Ok(&[]) };
    let misplaced = |entry: &Entry| entry.error(format!("belongs in a section [{}.NAME]", all.path()));
    let Value::Table(sections) = &all.value else { return Err(misplaced(all)) };
    match sections.iter().find(|section| !matches!(section.value, Value::Table(_))) {
        Some(stray) => Err(misplaced(stray)),
        None => Ok(sections),
    }
}

/// The systems of the whole file, or of one environment.
fn systems_of(layer: &Entry) -> Result<BTreeMap<String, Settings>, ConfigError> {
    for entry in layer.entries()? {
        if system::is_key(&entry.name().to_lowercase()) {
            return Err(entry.error("belongs in a section [systems.NAME]"));
        }
        let is_stray = !matches!(entry.value, Value::Table(_)) && near_names(entry.name(), SECTIONS).is_empty();
        if is_stray {
            return Err(entry.error("stands outside systems.NAME, defaults and jobs.NAME; put it in one of them"));
        }
        entry.check_known(&SECTIONS)?;
    }
    let sections = named_sections(layer, "systems")?;
    sections.iter().map(|section| Ok((section.name().to_lowercase(), settings_of(section)?))).collect()
}

fn settings_of(section: &Entry) -> Result<Settings, ConfigError> {
    let mut settings = Settings::new();
    for entry in section.entries()? {
        let key = entry.name().to_lowercase();
        system::check_key(&key).map_err(|problem| entry.located(format!("[{}]: {problem}", section.path())))?;
        if key == deltaq::PROFILE {
            settings.extend(deltaq::overrides(entry)?);
            continue;
        }
        let text = match &entry.value {
            Value::Text(text) => text.clone(),
            // `1_000` or `+5` would reach SAP as another password, and count as a failed logon.
            _ if key == "password" => return Err(entry.error("must stand in quotes")),
            Value::Number(number) => number.clone(),
            Value::Flag(flag) => flag.to_string(),
            Value::List(_) | Value::Table(_) => return Err(entry.error("takes a single value")),
        };
        settings.insert(key, text);
    }
    Ok(settings)
}
