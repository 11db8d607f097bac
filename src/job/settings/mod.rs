//! The typed settings of one run of a job, worked out before SAP is called.
//!
//! A kind of source has a file here with its settings and its [`Kind`], a variant of [`Source`], and a place in
//! [`KINDS`]. It reads its keys through [`Keys`].

mod deltaq;
mod extractor;
mod filter;
mod keys;
mod layers;
mod location;
mod odata;
mod odp;
mod parameter;
mod query;
mod scope;
mod select;
mod table;
mod template;
mod variables;
mod writing;

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use parquet::basic::Compression;

pub use deltaq::DeltaqSource;
pub use extractor::{Extracting, Hierarchies};
pub use filter::Where;
pub use odata::ODataSource;
pub use odp::{OdpMode, OdpSource};
pub use parameter::assignment;
pub use query::Query;
pub use table::{Changes, Incremental, Parent, TableSource};
pub use writing::{ColumnNames, History, Write};

use crate::abap::ReadOptions;
use crate::config::{Config, ConfigError, Entry, guess};
use crate::lake::Location;
pub use crate::lake::table::{Format, Inferred};
use keys::Keys;
use scope::Scope;

/// What the command line adds. Of two values for one name, the later counts.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// `--param NAME=VALUE`
    pub params: Vec<(String, String)>,
    /// `--set KEY=VALUE`
    pub set: Vec<(String, String)>,
}

/// One run of one job. Column names are as the user typed them: match them ignoring case.
#[derive(Clone, Debug)]
pub struct Job {
    /// As written in the file. Names ignore case.
    pub name: String,
    /// In lower case. Empty for a `sql` job, whose query names its systems.
    pub system: String,
    pub source: Source,
    /// Empty for all.
    pub columns: Vec<String>,
    /// Empty for the source's own.
    pub key: Vec<String>,
    pub to: Location,
    pub write: Write,
    pub format: Format,
    pub partition_by: Vec<String>,
    pub compression: Option<Compression>,
    /// In bytes.
    pub max_file_size: Option<u64>,
    pub column_names: ColumnNames,
    /// Empty unless `write` is `history`.
    pub history: History,
    /// Whether rows that are absent from the source leave the target. Only with `merge` and `history`.
    pub deletes: bool,
    /// The keys of [`ReadOptions`] that the job sets, with values that [`ReadOptions::set`] takes.
    pub options: Vec<(&'static str, String)>,
    /// The parameters that the job declares or refers to.
    parameters: BTreeSet<String>,
    written: Entry,
}

#[derive(Clone, Debug)]
pub enum Source {
    Table(TableSource),
    Odp(OdpSource),
    Deltaq(DeltaqSource),
    Sql(Query),
    OData(ODataSource),
}

/// A kind of source.
struct Kind {
    /// The key that names the source, and makes a job one of this kind.
    key: &'static str,
    /// The further keys that only some kinds take.
    keys: &'static [&'static str],
    /// `Extraction.Type` in expressions.
    label: &'static str,
    /// The path of keys to `Extraction.SapObjectName`. Empty if the source is not in SAP.
    object: &'static [&'static str],
    read: fn(&Keys) -> Result<Source, ConfigError>,
}

const KINDS: &[Kind] = &[table::KIND, query::KIND, odata::KIND, odp::KIND, deltaq::KIND];

/// Which rows a run brings. The default of `write`, and the values that are refused, follow from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Delivery {
    All,
    /// Those that a parameter or expression picks.
    Window,
    /// Those changed since a mark, and some of them twice.
    Incremental,
    /// SAP's own record of changes.
    Delta,
}

impl Source {
    fn delivery(&self) -> Delivery {
        match self {
            Self::Table(table) => table.delivery(),
            Self::Odp(odp) => odp.delivery(),
            Self::Deltaq(deltaq) => deltaq.delivery(),
            Self::Sql(_) => Delivery::All,
            Self::OData(odata) => odata.delivery(),
        }
    }
}

impl Job {
    /// The settings of the job `name` for a run at `now`.
    pub fn resolve(
        config: &Config,
        name: &str,
        overrides: &Overrides,
        now: DateTime<Utc>,
    ) -> Result<Self, ConfigError> {
        let (written, kind) = layers::merged(config, name, &overrides.set)?;
        let scope = Scope::new(config, &written, kind, &overrides.params, now);
        let keys = scope.keys();
        scope.check()?;
        let source = (kind.read)(&keys)?;
        let write = Write::read(&keys, source.delivery())?;
        let job = Self {
            name: written.name().into(),
            system: system(&keys, config, kind)?,
            source,
            columns: Some(keys.columns("columns")?).filter(|names| names != &["*"]).unwrap_or_default(),
            key: keys.columns("key")?,
            to: location::target(&keys, &config.folder)?,
            write,
            format: writing::format(&keys, write)?,
            partition_by: keys.columns("partition_by")?,
            compression: writing::compression(&keys)?,
            max_file_size: keys.bytes("max_file_size", 1..=1 << 40)?,
            column_names: ColumnNames::read(&keys)?,
            history: History::read(&keys, write)?,
            deletes: writing::deletes(&keys, write)?,
            options: read_options(&keys)?,
            parameters: scope.parameter_names(),
            written: written.clone(),
        };
        if matches!(job.source, Source::Sql(_)) && write.needs_key() && job.key.is_empty() {
            return Err(keys.error("key", "is missing; name the query's columns that identify a row"));
        }
        Ok(job)
    }

    /// Where the job `name` lands. Only parameters that `to` and `lake_root` refer to need a value.
    pub fn target(
        config: &Config,
        name: &str,
        overrides: &Overrides,
        now: DateTime<Utc>,
    ) -> Result<Location, ConfigError> {
        let (written, kind) = layers::merged(config, name, &overrides.set)?;
        location::target(&Scope::new(config, &written, kind, &overrides.params, now).keys(), &config.folder)
    }

    /// The job's read options, laid over its system's.
    pub fn read_options(&self, mut system: ReadOptions) -> ReadOptions {
        for (key, value) in &self.options {
            system.set(key, value).expect("the value was checked when the job was resolved");
        }
        system
    }

    /// An error with the file and line of `key`, which may be dotted. `problem` goes on from the key's name.
    pub fn error(&self, key: &str, problem: impl std::fmt::Display) -> ConfigError {
        self.written.error_at(key, problem)
    }
}

fn system(keys: &Keys, config: &Config, kind: &Kind) -> Result<String, ConfigError> {
    if kind.object.is_empty() {
        return Ok(String::new());
    }
    let known = || config.systems.keys().map(String::as_str).chain(["demo"]);
    let keys = odp::subscriber(keys)?.filter(|subscriber| subscriber.has("system")).unwrap_or(*keys);
    match keys.text("system")?.map(|name| name.to_lowercase()) {
        Some(name) if known().any(|known| known == name) => Ok(name),
        Some(name) => Err(keys.error("system", format!("names {name}, which is not defined{}", guess(&name, known())))),
        None if config.systems.len() == 1 => Ok(known().take(1).collect()),
        None => Err(keys.error("system", format!("is missing; give one of {}", Vec::from_iter(known()).join(", ")))),
    }
}

fn read_options(keys: &Keys) -> Result<Vec<(&'static str, String)>, ConfigError> {
    let mut options = Vec::new();
    for key in ReadOptions::KEYS {
        let value = match key {
            // Xtract's 0 leaves the choice to the system.
            "package_size" => keys.bytes(key, 0..=1 << 30)?.filter(|&bytes| bytes > 0).map(|bytes| bytes.to_string()),
            _ if key.ends_with("_replacement") => keys.text(key)?,
            _ => keys.flag(key)?.map(|flag| flag.to_string()),
        };
        let Some(value) = value else { continue };
        let refused = |problem: String| keys.error(key, problem.trim_start_matches(key).trim_start());
        ReadOptions::default().set(key, &value).map_err(refused)?;
        options.push((key, value));
    }
    Ok(options)
}
