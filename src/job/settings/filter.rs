//! A job's `where`: Open SQL, in which parameters and expressions stand for values.

use super::Keys;
use super::parameter::Filled;
use super::template::{self, Piece};
use crate::abap::{DataType, Field, date_digits, day_of};
use crate::config::{ConfigError, Entry, Value, near_names};
use crate::sql::script::parameter::name_length;

/// A condition whose values are known. Their stored form depends on the fields, which come later from SAP.
#[derive(Clone, Debug)]
pub struct Where {
    written: String,
    parts: Vec<Part>,
    entry: Box<Entry>,
}

#[derive(Clone, Debug)]
enum Part {
    Code(String),
    Literal { text: String, is_filled: bool },
}

impl Where {
    pub(super) fn read(keys: &Keys) -> Result<Option<Self>, ConfigError> {
        let Some(entry) = keys.entry("where") else { return Ok(None) };
        let Value::Text(text) = &entry.value else { return Err(entry.error("takes a condition, in quotes")) };
        let mut reader = Reader { keys, entry, parts: Vec::new(), open: None };
        for piece in template::expressions(text.trim()).map_err(|problem| entry.error(problem))? {
            match (piece, &mut reader.open) {
                (Piece::Plain(text), _) => reader.plain(text)?,
                (piece, Some((_, text, is_filled))) => {
                    text.extend(keys.scope.piece(piece, entry)?.single());
                    *is_filled = true;
                }
                (piece, None) => reader.value(keys.scope.piece(piece, entry)?, "")?,
            }
        }
        if reader.open.is_some() {
            return Err(entry.error("has a literal without its closing quote"));
        }
        Ok(Some(Self { written: text.trim().into(), parts: reader.parts, entry: entry.clone().into() }))
    }

    /// Before anything was filled in.
    pub fn written(&self) -> &str {
        &self.written
    }

    /// Whether it holds a parameter or an expression.
    pub fn is_dynamic(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Literal { is_filled: true, .. }))
    }

    /// The `problem` that the parser has with [`text`](Self::text), at the file and line.
    pub fn refused(&self, problem: &str, fields: &[Field]) -> ConfigError {
        let unknown = problem.split_once(" has no field ").map(|(_, name)| name).filter(|name| !name.contains(';'));
        let near = unknown.and_then(|name| near_names(name, fields.iter().map(|field| &*field.name)).first().copied());
        let near = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
        self.entry.error(format!("cannot be sent: {problem}{near}"))
    }

    /// Open SQL, with each value as one quoted literal in the form that its field stores.
    pub fn text(&self, fields: &[Field]) -> Result<String, ConfigError> {
        let (mut whole, mut field) = (String::new(), None::<&Field>);
        for part in &self.parts {
            match part {
                Part::Code(code) => {
                    for word in code.split(|c: char| !c.is_ascii_alphanumeric() && !"_/".contains(c)) {
                        let named = fields.iter().find(|field| field.name.eq_ignore_ascii_case(word));
                        // A pattern is not in its field's form.
                        field = named.or(field).filter(|_| !word.eq_ignore_ascii_case("LIKE"));
                    }
                    whole += code;
                }
                Part::Literal { text, is_filled } => {
                    let text = field.map_or(Ok(text.clone()), |field| stored(field, text, *is_filled));
                    let text = text.map_err(|problem| self.entry.error(problem))?.replace('\'', "''");
                    let gap = if whole.ends_with('\'') { " " } else { "" };
                    whole.extend([gap, "'", &text, "'"]);
                }
            }
        }
        Ok(whole)
    }
}

/// A literal in the file is as SAP stores it, but for the separators of a date or time. A filled-in value is as typed.
fn stored(field: &Field, text: &str, is_filled: bool) -> Result<String, String> {
    let stored = field.stored_form(text);
    let is_date = || day_of(&stored).is_some() || ["00000000", "99999999"].contains(&&*stored);
    match field.data_type {
        DataType::Date if is_filled && !is_date() => {
            Err(format!("compares {} with {text:?}, which is no date; write 20240131 or 2024-01-31", field.name))
        }
        DataType::Date | DataType::Time => Ok(stored),
        _ => Ok(if is_filled { stored } else { text.into() }),
    }
}

struct Reader<'a> {
    keys: &'a Keys<'a>,
    entry: &'a Entry,
    parts: Vec<Part>,
    /// The literal that is being read: its quote, its text, and whether an expression gave some of it.
    open: Option<(char, String, bool)>,
}

impl Reader<'_> {
    fn plain(&mut self, mut rest: &str) -> Result<(), ConfigError> {
        while let Some(c) = rest.chars().next() {
            // A date without quotes, as TOML has it.
            if let Some(date) = rest.get(..10).filter(|date| self.open.is_none() && date_digits(date).is_some()) {
                self.parts.push(Part::Literal { text: date.into(), is_filled: false });
                rest = &rest[10..];
                continue;
            }
            rest = &rest[c.len_utf8()..];
            match (&mut self.open, self.parts.last_mut()) {
                (Some((quote, text, _)), _) if c != *quote => text.push(c),
                (Some((_, text, _)), _) if rest.starts_with(c) => {
                    text.push(c);
                    rest = &rest[1..];
                }
                (Some(_), _) => self.close()?,
                _ if c == '\'' || c == '`' => self.open = Some((c, String::new(), false)),
                _ if c == '@' && name_length(rest) > 0 => {
                    let (name, after) = rest.split_at(name_length(rest));
                    if name.eq_ignore_ascii_case("sy") && after.starts_with('-') {
                        return Err(self.entry.error(
                            "cannot hold SAP's system fields; for today, write '#{ DateTime.Now.ToString(\"yyyyMMdd\") }#'",
                        ));
                    }
                    self.value(self.keys.scope.parameter(name, self.entry)?, after)?;
                    rest = after;
                }
                (_, Some(Part::Code(code))) => code.push(c),
                _ => self.parts.push(Part::Code(c.into())),
            }
        }
        Ok(())
    }

    fn close(&mut self) -> Result<(), ConfigError> {
        let (_, mut text, mut is_filled) = self.open.take().unwrap_or_default();
        let name = template::quoted_parameter(&text).filter(|name| !is_filled && self.keys.scope.has_parameter(name));
        if let Some(name) = name {
            let value = self.single(self.keys.scope.parameter(name, self.entry)?)?;
            (text, is_filled) = (text.replacen(&format!("@{name}"), &value, 1), true);
        }
        self.parts.push(Part::Literal { text, is_filled });
        Ok(())
    }

    fn single(&self, value: Filled) -> Result<String, ConfigError> {
        value.single().map_err(|problem| self.entry.error(format!("{problem}; write FIELD IN @Name for a list")))
    }

    /// A value outside quotes, with the text that comes `after` it.
    fn value(&mut self, value: Filled, after: &str) -> Result<(), ConfigError> {
        let before = if let Some(Part::Code(code)) = self.parts.last() { code.as_str() } else { "" };
        let Some((items, brackets)) = value.clone().in_list(before, after).map_err(|fault| self.entry.error(fault))?
        else {
            let text = self.single(value)?;
            self.parts.push(Part::Literal { text, is_filled: true });
            return Ok(());
        };
        self.parts.push(Part::Code(brackets[0].into()));
        for item in items {
            self.parts.extend([Part::Literal { text: item, is_filled: true }, Part::Code(", ".into())]);
        }
        self.parts.pop();
        self.parts.push(Part::Code(brackets[1].into()));
        Ok(())
    }
}
