//! The settings that say how rows land in the target.

use parquet::basic::Compression;

use super::{Delivery, Keys};
use crate::config::{ConfigError, Entry};
use crate::lake::table::{Format, Inferred};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Replace,
    Append,
    Merge,
    History,
}

impl Write {
    /// Whether rows are matched with those in the target.
    pub fn needs_key(self) -> bool {
        matches!(self, Self::Merge | Self::History)
    }

    pub(super) fn read(keys: &Keys, delivery: Delivery) -> Result<Self, ConfigError> {
        let choices =
            [("replace", Self::Replace), ("append", Self::Append), ("merge", Self::Merge), ("history", Self::History)];
        let harm = match (keys.choice("write", &choices)?, delivery) {
            (None, Delivery::All) => return Ok(Self::Replace),
            (None, _) => return Ok(Self::Merge),
            (Some(Self::Replace), Delivery::Incremental) => "\"replace\" with incremental would lose the older rows",
            (Some(Self::Replace), Delivery::Delta) => "\"replace\" with a delta would lose the older rows",
            (Some(Self::Append), Delivery::Incremental) => "\"append\" with incremental would repeat rows",
            (Some(write), _) => return Ok(write),
        };
        Err(keys.error("write", format!("= {harm}; use \"merge\" or \"history\"")))
    }
}

pub(super) fn format(keys: &Keys, write: Write) -> Result<Format, ConfigError> {
    match keys.choice("format", &[("parquet", Format::Parquet), ("delta", Format::Delta)])? {
        Some(Format::Parquet) if write.needs_key() => Err(keys.error(
            "format",
            "= \"parquet\" is a plain folder, and merge and history need \"delta\"; \
                 change it, or set write to \"replace\" or \"append\"",
        )),
        None if write.needs_key() => Ok(Format::Delta),
        format => Ok(format.unwrap_or(Format::Parquet)),
    }
}

/// Xtract's styles, shown for MAKT's field MAKTX.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColumnNames {
    /// `MAKTX`
    #[default]
    Code,
    /// `MAKT~MAKTX`
    PrefixedCode,
    /// `MAKTX_Material Description`
    CodeAndText,
    /// `Material Description_MAKTX`
    TextAndCode,
    /// `Material Description`
    Text,
}

impl ColumnNames {
    pub(super) fn read(keys: &Keys) -> Result<Self, ConfigError> {
        let choices = [
            ("code", Self::Code),
            ("prefixed_code", Self::PrefixedCode),
            ("code_and_text", Self::CodeAndText),
            ("text_and_code", Self::TextAndCode),
            ("text", Self::Text),
        ];
        Ok(keys.choice("column_names", &choices)?.unwrap_or_default())
    }
}

/// The kinds of slowly changing columns. No column is in two lists.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// A change closes the current row and opens a new one.
    pub historical: Vec<String>,
    /// A change fails the run.
    pub fixed: Vec<String>,
    /// A change is no change.
    pub ignored: Vec<String>,
    /// A change is written over the current row.
    pub changing: Vec<String>,
    pub inferred: Option<Inferred>,
}

impl History {
    pub(super) fn read(job: &Keys, write: Write) -> Result<Self, ConfigError> {
        const KEYS: [&str; 5] = ["historical", "fixed", "ignored", "changing", "inferred"];
        let Some(keys) = job.section("history", &KEYS)? else { return Ok(Self::default()) };
        if write != Write::History {
            return refuse_for_write(job, "history", "needs write = \"history\"").map(|()| Self::default());
        }
        let mut seen: Vec<(String, &str)> = Vec::new();
        let mut list = |key| {
            let names = keys.columns(key)?;
            if let Some((name, other)) =
                seen.iter().find(|(seen, _)| names.iter().any(|name| name.eq_ignore_ascii_case(seen)))
            {
                return Err(keys.error(key, format!("names {name}, which is {other} too; a column has one kind")));
            }
            seen.extend(names.iter().map(|name| (name.clone(), key)));
            Ok(names)
        };
        Ok(Self {
            historical: list("historical")?,
            fixed: list("fixed")?,
            ignored: list("ignored")?,
            changing: list("changing")?,
            inferred: match keys.flag("inferred") {
                Ok(flag) => flag.unwrap_or(false).then_some(Inferred::AllNull),
                Err(_) => keys.text("inferred")?.map(Inferred::Flag),
            },
        })
    }
}

pub(super) fn deletes(keys: &Keys, write: Write) -> Result<bool, ConfigError> {
    let deletes = keys.flag("deletes")?.unwrap_or(false);
    if deletes && write == Write::Append {
        refuse_for_write(keys, "deletes", "needs write = \"merge\" or \"history\"; \"append\" never removes a row")?;
    }
    Ok(deletes && write.needs_key())
}

/// `--set write=…` also sets aside the keys that went with the file's own way of writing.
fn refuse_for_write(keys: &Keys, key: &str, problem: &str) -> Result<(), ConfigError> {
    let is_set = |key| keys.entry(key).is_some_and(Entry::is_from_command_line);
    if is_set("write") && !is_set(key) { Ok(()) } else { keys.refuse(&[key], problem) }
}

pub(super) fn compression(keys: &Keys) -> Result<Option<Compression>, ConfigError> {
    let form = "zstd, snappy, gzip, brotli, lz4 or none, or a codec with its level as in \"zstd(3)\"";
    keys.parsed("compression", form, |name| crate::sql::copy::compression(name).ok())
}
