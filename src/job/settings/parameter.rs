//! A job's parameters: their kinds, and their values.

use crate::abap::date_digits;
use crate::config::{ConfigError, Entry, Value, guess};
use crate::sql::script::parameter::{NAME_RULE, is_name, is_number};

/// The opening and the closing one.
type Brackets = [&'static str; 2];

/// A value, with parameters and expressions filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Filled {
    /// Text of no declared kind. Where a list is wanted, its commas part the items.
    Loose(String),
    Text(String),
    Number(String),
    Flag(bool),
    List(Vec<String>),
}

impl Filled {
    /// A flag is `X` or empty, as in SAP.
    pub fn single(self) -> Result<String, String> {
        match self {
            Self::Loose(text) | Self::Text(text) | Self::Number(text) => Ok(text),
            Self::Flag(flag) => Ok(if flag { "X" } else { "" }.into()),
            Self::List(mut items) if items.len() == 1 => Ok(items.remove(0)),
            Self::List(items) => Err(format!("takes a single value, not a list of {}", items.len())),
        }
    }

    pub fn items(self) -> Result<Vec<String>, String> {
        match self {
            Self::Loose(text) => split(&text),
            Self::List(items) => Ok(items),
            single => Ok(vec![single.single()?]),
        }
    }

    /// As one of several values: only a declared list is more than one item.
    pub fn among_others(self) -> Vec<String> {
        if let Self::List(items) = self { items } else { self.single().into_iter().collect() }
    }

    /// The items and the brackets that they lack, if the code `before` and `after` this value makes it a list.
    pub fn in_list(self, before: &str, after: &str) -> Result<Option<(Vec<String>, Brackets)>, String> {
        let is_in = |code: &str| {
            let word = code.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
            word.is_some_and(|word| word.eq_ignore_ascii_case("IN"))
        };
        let (before, after) = (before.trim_end(), after.trim_start());
        let (items, brackets) = if is_in(before) {
            (self.items()?, ["(", ")"])
        } else if before.strip_suffix('(').is_some_and(is_in) && after.starts_with(')') {
            (self.items()?, ["", ""])
        } else if matches!(self, Self::List(_)) && before.ends_with(['(', ',', '[']) {
            (self.among_others(), ["", ""])
        } else {
            return Ok(None);
        };
        if items.is_empty() { Err("gets an empty list; give it a value".into()) } else { Ok(Some((items, brackets))) }
    }
}

/// `1,10` or `"1", "10"`. A quote within quotes is doubled.
fn split(text: &str) -> Result<Vec<String>, String> {
    let (mut items, mut rest) = (Vec::new(), text.trim());
    let refused = || format!("takes a list such as A,B or \"A\", \"B\", not {text:?}");
    while !rest.is_empty() {
        let is_quoted = rest.starts_with('"');
        let mut item = String::new();
        while let Some(inner) = rest.strip_prefix('"') {
            let (part, after) = inner.split_once('"').ok_or_else(refused)?;
            item.extend([part, if after.starts_with('"') { "\"" } else { "" }]);
            rest = after;
        }
        let (bare, after) = rest.split_once(',').unwrap_or((rest, ""));
        // An empty item would select the rows in which the field is blank.
        if is_quoted != bare.trim().is_empty() || bare.starts_with(['[', '\'']) {
            return Err(refused());
        }
        items.push(item + bare.trim());
        rest = after.trim_start();
    }
    Ok(items)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Loose,
    Text,
    Number,
    Flag,
    List,
}

/// `Name = default`, or `Name = { type = "…", default = … }`.
pub(super) struct Declaration<'a> {
    kind: Kind,
    /// Whether `type` gives the kind, rather than the default.
    is_typed: bool,
    pub default: Option<&'a Entry>,
}

impl<'a> Declaration<'a> {
    pub const UNDECLARED: Self = Self { kind: Kind::Loose, is_typed: false, default: None };

    pub fn read(entry: &'a Entry) -> Result<Self, ConfigError> {
        const KINDS: [(&str, Kind); 4] =
            [("text", Kind::Text), ("number", Kind::Number), ("flag", Kind::Flag), ("list", Kind::List)];
        if !is_name(entry.name()) {
            return Err(entry.error(format!("cannot be a parameter: {NAME_RULE}")));
        }
        let mut default = Some(entry);
        if let Value::Table(keys) = &entry.value {
            keys.iter().try_for_each(|key| key.check_known(&["type", "default"]))?;
            default = entry.get("default");
        }
        let kind = match (entry.get("type"), default.map(|default| &default.value)) {
            (Some(written), _) => {
                let word = if let Value::Text(word) = &written.value { word.trim() } else { "" };
                let unknown = || written.error(format!("cannot be {word:?}{}", guess(word, KINDS.map(|kind| kind.0))));
                KINDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).ok_or_else(unknown)?.1
            }
            (None, Some(Value::Number(_))) => Kind::Number,
            (None, Some(Value::Flag(_))) => Kind::Flag,
            (None, Some(Value::List(_))) => Kind::List,
            (None, _) => Kind::Loose,
        };
        Ok(Self { kind, is_typed: entry.get("type").is_some(), default })
    }

    /// `value` as this parameter's kind.
    pub fn typed(&self, value: Filled) -> Result<Filled, String> {
        if self.kind == Kind::Loose {
            return Ok(value);
        } else if self.kind == Kind::List {
            return value.items().map(Filled::List);
        }
        let text = value.single()?;
        match self.kind {
            Kind::Flag => flag_of(&text).map(Filled::Flag).ok_or(format!("takes true or false, not {text:?}")),
            Kind::Number if is_number(text.trim()) => Ok(Filled::Number(text.trim().into())),
            // A default such as 20240101 is a date.
            Kind::Number if !self.is_typed && date_digits(text.trim()).is_some() => Ok(Filled::Loose(text)),
            Kind::Number if !self.is_typed => {
                Err(format!("takes a number, not {text:?}; to take text, put its default in quotes"))
            }
            Kind::Number => Err(format!("takes a number, not {text:?}")),
            _ => Ok(Filled::Text(text)),
        }
    }
}

/// `NAME=VALUE` from the command line. The name may start with `@`.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').unwrap_or_default();
    match name.trim().trim_start_matches(['@', '$']) {
        "" => Err("write NAME=VALUE".into()),
        name => Ok((name.into(), value.into())),
    }
}

pub(super) fn flag_of(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "x" | "yes" | "1" => Some(true),
        "false" | "" | "no" | "0" => Some(false),
        _ => None,
    }
}
