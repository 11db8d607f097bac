//! The keys of `spile.toml` as a tree, in which each knows where it was written.

use std::fmt::Display;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{ConfigError, guess};

/// A key with its value, or an item of an array.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    name: String,
    /// As messages name it, such as `jobs.orders.where`.
    path: String,
    origin: Origin,
    is_default: bool,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// A bare date or time too.
    Text(String),
    /// As written, so that no digit is lost.
    Number(String),
    Flag(bool),
    List(Vec<Entry>),
    /// In the order of the file.
    Table(Vec<Entry>),
}

impl Default for Value {
    fn default() -> Self {
        Self::Table(Vec::new())
    }
}

#[derive(Clone, Debug, Default)]
enum Origin {
    /// The name is empty for text that came from no file.
    File { name: Arc<str>, line: usize },
    #[default]
    CommandLine,
}

impl Entry {
    /// The whole of `text`, which `file` names in messages.
    pub(super) fn parse(text: &str, file: &str) -> Result<Self, ConfigError> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let (name, ends) = (Arc::<str>::from(file), Vec::from_iter(text.match_indices('\n').map(|(at, _)| at)));
        let origin = |at| Origin::File { name: name.clone(), line: 1 + ends.partition_point(|&end| end < at) };
        let root = DeTable::parse(&text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let line = text.split('\n').nth(ends.partition_point(|&end| end < at)).unwrap_or_default();
            Self { origin: origin(at), ..Self::default() }.located(syntax_problem(error.message().trim_end(), line))
        })?;
        let empty = Self { origin: Origin::File { name: name.clone(), line: 0 }, ..Self::default() };
        empty.holding(&DeValue::Table(root.into_inner()), &origin)
    }

    /// `--set key=text`, as a table that holds the one key. The key may be dotted.
    pub fn assigned(key: &str, text: &str) -> Result<Self, ConfigError> {
        let mut chain = vec![Self::default()];
        for name in key.split('.') {
            chain.push(chain[chain.len() - 1].child(name.trim(), Origin::CommandLine));
        }
        let mut entry = chain.pop().unwrap_or_default();
        let is_nested = text.trim_start().starts_with(['[', '{']);
        entry = match DeValue::parse(text.trim()) {
            Ok(value) if is_nested || value.get_ref().is_str() => {
                entry.holding(value.get_ref(), &|_| Origin::CommandLine)?
            }
            Err(error) if is_nested => {
                let problem = error.message().trim_end();
                return Err(entry.error(format!("is not TOML such as [\"A\", \"B\"] or {{ a = \"B\" }}: {problem}")));
            }
            _ => Self { value: Value::Text(text.into()), ..entry },
        };
        Ok(chain.into_iter().rfold(entry, |inner, outer| Self { value: Value::Table(vec![inner]), ..outer }))
    }

    fn child(&self, name: &str, origin: Origin) -> Self {
        let path = if self.path.is_empty() { name.into() } else { format!("{}.{name}", self.path) };
        Self { name: name.into(), path, origin, ..Self::default() }
    }

    fn holding(mut self, value: &DeValue, origin: &dyn Fn(usize) -> Origin) -> Result<Self, ConfigError> {
        self.value = match value {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Datetime(date) => Value::Text(date.to_string()),
            DeValue::Integer(number) => Value::Number(number.to_string()),
            DeValue::Float(number) => Value::Number(number.to_string()),
            DeValue::Boolean(flag) => Value::Flag(*flag),
            DeValue::Array(items) => {
                let item = |item: &Spanned<DeValue>| {
                    Self { origin: origin(item.span().start), ..self.clone() }.holding(item.get_ref(), origin)
                };
                Value::List(items.iter().map(item).collect::<Result<_, _>>()?)
            }
            DeValue::Table(table) => {
                let mut pairs = Vec::from_iter(table);
                pairs.sort_by_key(|(key, _)| key.span().start);
                let (mut entries, mut seen) = (Vec::new(), std::collections::HashSet::new());
                for (key, value) in pairs {
                    let entry = self.child(key.get_ref(), origin(key.span().start));
                    if !seen.insert(entry.name.to_lowercase()) {
                        return Err(entry.error("stands twice; names and keys ignore case"));
                    }
                    entries.push(entry.holding(value.get_ref(), origin)?);
                }
                Value::Table(entries)
            }
        };
        Ok(self)
    }

    /// The key, as written.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.chars().flat_map(char::to_lowercase).eq(name.chars().flat_map(char::to_lowercase))
    }

    /// Whether it comes from `[defaults]` alone.
    pub fn is_default(&self) -> bool {
        self.is_default
    }

    pub fn is_from_command_line(&self) -> bool {
        matches!(self.origin, Origin::CommandLine)
    }

    /// The key of this table, ignoring case.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Value::Table(entries) = &self.value else { return None };
        entries.iter().find(|entry| entry.is_named(key))
    }

    /// The keys of what must be a table.
    pub fn entries(&self) -> Result<&[Self], ConfigError> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.error(format!("must be a section, headed [{}], or {{ key = value, … }}", self.path))),
        }
    }

    /// The items of an array. Anything else is its own only item.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    /// Puts the keys of `upper` in place of this table's. Where both hold a table, their keys are mixed.
    pub fn overlay(&mut self, upper: &Self) {
        let (Value::Table(entries), Value::Table(others)) = (&mut self.value, &upper.value) else {
            return self.clone_from(upper);
        };
        for other in others {
            match entries.iter_mut().find(|entry| entry.is_named(&other.name)) {
                Some(entry) => entry.overlay(other),
                None => entries.push(other.clone()),
            }
        }
        if self.is_default && !upper.is_default {
            *self = Self { value: std::mem::take(&mut self.value), ..upper.clone() };
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&Self) -> bool) {
        if let Value::Table(entries) = &mut self.value {
            entries.retain(keep);
        }
    }

    pub(super) fn mark_as_default(&mut self) {
        self.is_default = true;
        if let Value::Table(inner) | Value::List(inner) = &mut self.value {
            inner.iter_mut().for_each(Self::mark_as_default);
        }
    }

    /// Fails unless this key is one of `known`.
    pub fn check_known(&self, known: &[&str]) -> Result<(), ConfigError> {
        match known.iter().any(|key| self.is_named(key)) {
            true => Ok(()),
            false => Err(self.error(format!("is an unknown key{}", guess(&self.name, known.iter().copied())))),
        }
    }

    /// `problem` goes on from the key's name: "takes a date", "is missing".
    pub fn error(&self, problem: impl Display) -> ConfigError {
        self.located(format!("{} {problem}", self.path))
    }

    /// An error about a key within this table. The key may be dotted, and may be absent.
    pub fn error_at(&self, key: &str, problem: impl Display) -> ConfigError {
        let (first, rest) = key.split_once('.').map_or((key, None), |(first, rest)| (first, Some(rest)));
        match (self.get(first), rest) {
            (Some(entry), Some(rest)) => entry.error_at(rest, problem),
            (Some(entry), None) => entry.error(problem),
            (None, _) => self.child(key, self.origin.clone()).error(problem),
        }
    }

    /// `message`, after the file and line.
    pub fn located(&self, message: impl Display) -> ConfigError {
        ConfigError(match &self.origin {
            Origin::CommandLine => format!("--set {message}"),
            Origin::File { name, line } => {
                let file = if name.is_empty() { String::new() } else { format!("{name}: ") };
                if *line == 0 { format!("{file}{message}") } else { format!("{file}line {line}: {message}") }
            }
        })
    }
}

/// The parser's own rendering quotes the line, which may hold a password.
fn syntax_problem(message: &str, line: &str) -> String {
    let is_key = |key: &&str| key.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    let key = line.split_once('=').map(|(key, _)| key.trim()).filter(is_key).filter(|key| !key.is_empty());
    let remedy = if line.contains(['“', '”', '„', '‘', '’']) {
        "; replace the curly quotes with straight ones"
    } else if line.contains('\u{a0}') {
        "; replace the non-breaking spaces with plain ones"
    } else if message.contains("leading zero") {
        "; put the number in quotes, as in sysnr = \"00\""
    } else if message.contains("escape") || message.contains("unicode") {
        "; put text that holds a backslash in 'single quotes'"
    } else if line.contains("#{") {
        "; put text that holds quotes of both kinds in '''three single quotes'''"
    } else if line.split_once('=').is_some_and(|(_, value)| value.trim_start().starts_with(char::is_alphabetic)) {
        "; put text in quotes, and write true and false in lower case"
    } else {
        ""
    };
    format!("{}{message}{remedy}", key.map(|key| format!("{key}: ")).unwrap_or_default())
}
