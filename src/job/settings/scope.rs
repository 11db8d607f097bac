//! What `@Name` and `#{ … }#` stand for in one run of one job.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, FixedOffset, Local, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};

use super::parameter::{Declaration, Filled};
use super::template::{self, Piece};
use super::{Keys, Kind};
use crate::config::{Config, ConfigError, Entry, Value, near_names};
use crate::job::expression::{self, Fault};

type Result<T> = std::result::Result<T, ConfigError>;

/// How many settings may lie between one that refers to another and a plain value.
const LONGEST_CHAIN: usize = 8;
const LONGEST_TEXT: usize = 1 << 20;

pub(super) struct Scope<'a> {
    pub config: &'a Config,
    pub job: &'a Entry,
    pub kind: &'static Kind,
    given: &'a [(String, String)],
    now: DateTime<Utc>,
    /// The parameters that have been worked out, by their names in lower case.
    known: RefCell<BTreeMap<String, (String, Filled)>>,
    /// The settings that are being worked out.
    open: RefCell<Vec<String>>,
}

impl<'a> Scope<'a> {
    pub fn new(
        config: &'a Config,
        job: &'a Entry,
        kind: &'static Kind,
        given: &'a [(String, String)],
        now: DateTime<Utc>,
    ) -> Self {
        Self { config, job, kind, given, now, known: RefCell::default(), open: RefCell::default() }
    }

    pub fn keys(&self) -> Keys<'_> {
        Keys { section: self.job, scope: self }
    }

    /// Finds the faults in `timezone` and `params`, even where nothing refers to them.
    pub fn check(&self) -> Result<()> {
        self.local_time()?;
        for entry in self.job.get("params").map(Entry::entries).transpose()?.unwrap_or_default() {
            let default = Declaration::read(entry)?.default;
            // One that all jobs get from [defaults] may refer to what only some of them have.
            if self.given(entry.name()).is_some() || default.is_some_and(|default| !default.is_default()) {
                self.parameter(entry.name(), entry)?;
            }
        }
        Ok(())
    }

    fn declared(&self) -> impl Iterator<Item = &'a Entry> {
        self.job.get("params").and_then(|params| params.entries().ok()).into_iter().flatten()
    }

    fn given(&self, name: &str) -> Option<&'a String> {
        self.given.iter().rfind(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn has_parameter(&self, name: &str) -> bool {
        self.given(name).is_some() || self.declared().any(|entry| entry.is_named(name))
    }

    /// Those that are declared, or have been referred to.
    pub fn parameter_names(&self) -> BTreeSet<String> {
        let known = self.known.borrow();
        self.declared().map(|entry| entry.name().into()).chain(known.values().map(|(name, _)| name.clone())).collect()
    }

    /// The value of the parameter that the setting `user` refers to.
    pub fn parameter(&self, name: &str, user: &Entry) -> Result<Filled> {
        if let Some((_, value)) = self.known.borrow().get(&name.to_lowercase()) {
            return Ok(value.clone());
        }
        let entry = self.declared().find(|entry| entry.is_named(name));
        let declaration = entry.map_or(Ok(Declaration::UNDECLARED), Declaration::read)?;
        let value = match (self.given(name), declaration.default) {
            // Never searched for parameters or expressions.
            (Some(text), _) => declaration
                .typed(Filled::Loose(text.clone()))
                .map_err(|problem| ConfigError(format!("--param {name} of {} {problem}", self.job.name())))?,
            (None, Some(default)) => declaration.typed(self.value(default)?).map_err(|fault| default.error(fault))?,
            (None, None) => return Err(user.error(self.missing(name))),
        };
        self.known.borrow_mut().insert(name.to_lowercase(), (entry.map_or(name, Entry::name).into(), value.clone()));
        Ok(value)
    }

    fn missing(&self, name: &str) -> String {
        let others = self.declared().map(Entry::name).chain(self.given.iter().map(|(name, _)| name.as_str()));
        let near = near_names(name, others.filter(|other| !other.eq_ignore_ascii_case(name)));
        let near = near.first().map(|near| format!(" (there is {near}; did you mean the same?)")).unwrap_or_default();
        format!("needs the parameter {name}{near}; add --param {name}=VALUE, or give it a default in params")
    }

    pub fn pieces<'t>(&self, text: &'t str, entry: &Entry) -> Result<Vec<Piece<'t>>> {
        template::pieces(text, |name| self.has_parameter(name)).map_err(|problem| entry.error(problem))
    }

    pub fn is_dynamic(&self, entry: &Entry) -> bool {
        match &entry.value {
            Value::Text(text) => {
                self.pieces(text, entry).iter().flatten().any(|piece| !matches!(piece, Piece::Plain(_)))
            }
            Value::List(inner) | Value::Table(inner) => inner.iter().any(|entry| self.is_dynamic(entry)),
            Value::Number(_) | Value::Flag(_) => false,
        }
    }

    pub fn value(&self, entry: &Entry) -> Result<Filled> {
        match &entry.value {
            Value::Text(text) => self.guarded(entry, || self.filled(text, entry)),
            Value::Number(number) => Ok(Filled::Number(number.clone())),
            Value::Flag(flag) => Ok(Filled::Loose(flag.to_string())),
            Value::List(items) => {
                let lists = items.iter().map(|item| self.value(item).map(Filled::among_others));
                Ok(Filled::List(lists.collect::<Result<Vec<_>>>()?.concat()))
            }
            Value::Table(_) => Err(entry.error("takes a value, not { key = value, … }")),
        }
    }

    fn guarded<T>(&self, entry: &Entry, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.open.borrow().iter().any(|path| path == entry.path()) {
            return Err(entry.error("refers to itself"));
        } else if self.open.borrow().len() > LONGEST_CHAIN {
            return Err(entry.error(format!("ends a chain of more than {LONGEST_CHAIN} references")));
        }
        self.open.borrow_mut().push(entry.path().into());
        let outcome = work();
        self.open.borrow_mut().pop();
        outcome
    }

    fn filled(&self, text: &str, entry: &Entry) -> Result<Filled> {
        let pieces = self.pieces(text, entry)?;
        if let [only] = pieces[..] {
            return self.piece(only, entry);
        }
        let (mut whole, mut may_split) = (String::new(), true);
        for piece in pieces {
            let part = self.piece(piece, entry)?.single().map_err(|problem| entry.error(problem))?;
            may_split &= matches!(piece, Piece::Plain(_)) || !part.contains([',', '"']);
            whole += &part;
            if whole.len() > LONGEST_TEXT {
                return Err(entry.error(format!("grows past {LONGEST_TEXT} bytes")));
            }
        }
        Ok(if may_split { Filled::Loose(whole) } else { Filled::Text(whole) })
    }

    pub fn piece(&self, piece: Piece, entry: &Entry) -> Result<Filled> {
        match piece {
            Piece::Plain(text) => Ok(Filled::Loose(text.into())),
            Piece::Parameter(name) => self.parameter(name, entry),
            Piece::Expression(code) => self.expression(code, entry).map(Filled::Loose),
        }
    }

    pub fn expression(&self, code: &str, entry: &Entry) -> Result<String> {
        expression::evaluate(code, &super::variables::Variables { scope: self, entry }).map_err(|fault| match fault {
            Fault::Setting(error) => error,
            Fault::Expression(problem) => {
                let shown: String = code.trim().chars().take(80).collect();
                let more = if shown.len() < code.trim().len() { "…" } else { "" };
                entry.error(format!("has a fault in #{{ {shown}{more} }}#: {problem}"))
            }
        })
    }

    /// The start of the run, in the job's `timezone` or else this machine's.
    pub fn local_time(&self) -> Result<DateTime<FixedOffset>> {
        let keys = self.keys();
        let Some(name) = keys.text("timezone")? else { return Ok(self.now.with_timezone(&Local).fixed_offset()) };
        if let Some(zone) = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(&name)) {
            return Ok(self.now.with_timezone::<Tz>(zone).fixed_offset());
        }
        name.parse().map(|offset: FixedOffset| self.now.with_timezone(&offset)).map_err(|_| {
            let near = near_names(&name, TZ_VARIANTS.iter().map(|zone| zone.name()));
            let near = near.first().map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            keys.error("timezone", format!("takes a name such as \"Europe/Berlin\", or \"+01:00\", not {name:?}{near}"))
        })
    }
}
