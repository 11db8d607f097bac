//! Typed reads of a job's keys, with parameters and expressions filled in.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use super::layers::is_blank;
use super::parameter::flag_of;
use super::scope::Scope;
use crate::config::units;
use crate::config::{ConfigError, Entry, Value, guess};

type Result<T> = std::result::Result<T, ConfigError>;

/// A job, or a section within it. Keys are asked for in lower case, and one whose value is empty counts as absent.
/// Every error gives the file, line and key.
#[derive(Clone, Copy)]
pub(super) struct Keys<'a> {
    pub(super) section: &'a Entry,
    pub(super) scope: &'a Scope<'a>,
}

impl<'a> Keys<'a> {
    pub(super) fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.section.get(key).filter(|entry| !is_blank(entry))
    }

    /// `problem` goes on from the key's name: "takes a date", "is missing".
    pub fn error(&self, key: &str, problem: impl Display) -> ConfigError {
        self.section.error_at(key, problem)
    }

    pub fn has(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    /// Whether the job or the command line gives `key`, rather than `[defaults]`.
    pub fn is_own(&self, key: &str) -> bool {
        self.entry(key).is_some_and(|entry| !entry.is_default())
    }

    /// Whether a parameter or an expression stands anywhere in the value of `key`.
    pub fn is_dynamic(&self, key: &str) -> bool {
        self.entry(key).is_some_and(|entry| self.scope.is_dynamic(entry))
    }

    /// Fails if the job itself gives one of `keys`.
    pub fn refuse(&self, keys: &[&str], problem: &str) -> Result<()> {
        keys.iter().find(|key| self.is_own(key)).map_or(Ok(()), |key| Err(self.error(key, problem)))
    }

    /// Without blanks around it. A bare TOML date is `2024-01-31`, and a flag parameter is `X` or absent.
    pub fn text(&self, key: &str) -> Result<Option<String>> {
        Ok(self.filled(key)?.filter(|text| !text.is_empty()))
    }

    fn filled(&self, key: &str) -> Result<Option<String>> {
        let Some(entry) = self.entry(key) else { return Ok(None) };
        Ok(Some(self.scope.value(entry)?.single().map_err(|problem| entry.error(problem))?.trim().into()))
    }

    pub fn required(&self, key: &str) -> Result<String> {
        self.text(key)?.ok_or_else(|| self.error(key, "is missing"))
    }

    /// The value of `key` as `parse` reads it. `form` says what the key takes.
    pub fn parsed<T>(&self, key: &str, form: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let read = |text: String| parse(&text).ok_or_else(|| self.error(key, format!("takes {form}, not {text:?}")));
        self.text(key)?.map(read).transpose()
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        let refused = |text| self.error(key, format!("takes true or false, not {text:?}"));
        self.filled(key)?.map(|text| flag_of(&text).ok_or_else(|| refused(text))).transpose()
    }

    pub fn number<T: FromStr + PartialOrd + Display>(&self, key: &str, range: RangeInclusive<T>) -> Result<Option<T>> {
        let form = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(key, &form, |text| text.parse().ok().filter(|number| range.contains(number)))
    }

    /// Bytes, or a size such as `"128MB"`.
    pub fn bytes(&self, key: &str, range: RangeInclusive<u64>) -> Result<Option<u64>> {
        let form = format!("a size such as \"128MB\", or bytes, from {} to {}", range.start(), range.end());
        self.parsed(key, &form, |text| units::bytes(text).filter(|bytes| range.contains(bytes)))
    }

    /// Such as `"90s"`, `"2h"` or `"1d 12h"`.
    pub fn duration(&self, key: &str) -> Result<Option<Duration>> {
        self.parsed(key, "a duration with its unit, such as \"30m\", \"2h\" or \"1d\"", units::duration)
    }

    /// One of `choices`, ignoring case, blanks, `_` and `-`.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.text(key)? else { return Ok(None) };
        let plain = |word: &str| word.replace([' ', '_', '-'], "").to_lowercase();
        let found = choices.iter().find(|(word, _)| plain(word) == plain(&text)).map(|&(_, choice)| Some(choice));
        let words = || choices.iter().map(|(word, _)| *word);
        found.ok_or_else(|| self.error(key, format!("cannot be {text:?}{}", guess(&text, words()))))
    }

    /// A TOML array, or one text with commas between its items. A list parameter adds all its items.
    pub fn list(&self, key: &str) -> Result<Vec<String>> {
        let Some(entry) = self.entry(key) else { return Ok(Vec::new()) };
        self.scope.value(entry)?.items().map_err(|problem| entry.error(problem))
    }

    /// A list of names, none of them twice.
    pub fn columns(&self, key: &str) -> Result<Vec<String>> {
        let names: Vec<String> = self.list(key)?.iter().map(|name| name.trim().into()).collect();
        let mut seen = std::collections::HashSet::new();
        match names.iter().find(|name| name.is_empty() || !seen.insert(name.to_lowercase())) {
            Some(name) if name.is_empty() => Err(self.error(key, "holds an empty name")),
            Some(name) => Err(self.error(key, format!("names {name} twice"))),
            None => Ok(names),
        }
    }

    /// Like [`columns`](Self::columns), in upper case as SAP has them.
    pub fn fields(&self, key: &str) -> Result<Vec<String>> {
        Ok(self.columns(key)?.iter().map(|name| name.to_uppercase()).collect())
    }

    /// One of SAP's names, in upper case.
    pub fn field(&self, key: &str) -> Result<Option<String>> {
        let mut names = self.fields(key)?;
        if names.len() > 1 { Err(self.error(key, "takes one name, not a list")) } else { Ok(names.pop()) }
    }

    /// `key = { … }`, whose keys must be among `known`.
    pub fn section(&self, key: &str, known: &[&str]) -> Result<Option<Self>> {
        self.entry(key).map(|entry| self.within(entry, known)).transpose()
    }

    /// `key = [{ … }, { … }]`, or a single `{ … }`.
    pub fn sections(&self, key: &str, known: &[&str]) -> Result<Vec<Self>> {
        let entries = self.entry(key).map_or(&[][..], Entry::items);
        entries.iter().map(|entry| self.within(entry, known)).collect()
    }

    /// `key.NAME = { … }`, with each name as written.
    pub fn named_sections(&self, key: &str, known: &[&str]) -> Result<Vec<(String, Self)>> {
        let entries = self.entry(key).map(Entry::entries).transpose()?.unwrap_or_default();
        entries.iter().map(|entry| Ok((entry.name().into(), self.within(entry, known)?))).collect()
    }

    fn within(&self, section: &'a Entry, known: &[&str]) -> Result<Self> {
        let Value::Table(entries) = &section.value else {
            return Err(section.error(format!("takes {{ key = value, … }} with the keys {}", known.join(", "))));
        };
        entries.iter().try_for_each(|entry| entry.check_known(known))?;
        Ok(Self { section, scope: self.scope })
    }
}
