//! What an expression knows of its job, under the names that Xtract has for it.

use chrono::{DateTime, FixedOffset};

use super::parameter::Filled;
use super::scope::Scope;
use crate::config::{ConfigError, Entry, Value as Written, guess};
use crate::job::expression::{Context, Fault, Value};

const NAMES: [&str; 10] = [
    "Source.Name",
    "Extraction.ExtractionName",
    "Extraction.FullyQualifiedExtractionName",
    "Extraction.TableName",
    "Extraction.Type",
    "Extraction.SapObjectName",
    "Extraction.Timestamp",
    "Extraction.Context",
    "Odp.UpdateMode",
    "TableExtraction.WhereClause",
];

pub(super) struct Variables<'a> {
    pub scope: &'a Scope<'a>,
    /// The setting that holds the expression.
    pub entry: &'a Entry,
}

impl Context for Variables<'_> {
    fn now(&self) -> Result<DateTime<FixedOffset>, Fault> {
        Ok(self.scope.local_time()?)
    }

    fn parameter(&self, name: &str) -> Result<Value, Fault> {
        Ok(match self.scope.parameter(name, self.entry)? {
            Filled::Loose(text) | Filled::Text(text) => Value::Text(text),
            Filled::Number(text) => Value::Text(text).number()?,
            Filled::Flag(flag) => Value::Flag(flag),
            Filled::List(items) => Value::List(items.into_iter().map(Value::Text).collect()),
        })
    }

    fn variable(&self, path: &[String]) -> Result<String, Fault> {
        let (scope, name) = (self.scope, path.join("."));
        let lower = Vec::from_iter(path.iter().map(|part| part.to_lowercase()));
        Ok(match Vec::from_iter(lower.iter().map(String::as_str))[..] {
            ["source", "name"] => super::system(&scope.keys(), scope.config, scope.kind)?,
            ["extraction", "extractionname" | "fullyqualifiedextractionname" | "tablename"] => scope.job.name().into(),
            ["extraction", "type"] => scope.kind.label.into(),
            ["extraction", "sapobjectname"] if scope.kind.key == "table" => {
                self.text(scope.job, &["table"])?.to_uppercase()
            }
            ["extraction", "sapobjectname"] if scope.kind.object.is_empty() => String::new(),
            ["extraction", "sapobjectname"] => self.text(scope.job, scope.kind.object)?,
            ["extraction", "timestamp"] => self.now()?.format("%Y-%m-%d_%H-%M-%S").to_string(),
            // A service for ODP does not name its context.
            ["extraction", "context"] => String::new(),
            ["odp", "updatemode"] => match self.text(scope.job, &["update_mode"])?.to_lowercase().as_str() {
                "d" | "delta" => "Delta".into(),
                "r" | "recovery" | "repeat" => "Repeat".into(),
                _ => "Full".into(),
            },
            ["tableextraction", "whereclause"] => match scope.job.get("where").map(|entry| &entry.value) {
                Some(Written::Text(text)) => text.trim().into(),
                _ => String::new(),
            },
            ["extraction", "fields", field, "selections", place, "value"] => {
                self.selection(field, place, false, "low")?
            }
            ["extraction", "fields", field, "rangeselections", place, bound @ ("lowervalue" | "uppervalue")] => {
                self.selection(field, place, true, if bound == "lowervalue" { "low" } else { "high" })?
            }
            ["extraction", "rowscount" | "runstate"] => {
                return Err(format!("{name} is not known before the run").into());
            }
            _ => return Err(format!("there is no {name}{}", guess(&name, NAMES)).into()),
        })
    }
}

impl Variables<'_> {
    /// The setting at `path` within `section`, or nothing.
    fn text(&self, section: &Entry, path: &[&str]) -> Result<String, ConfigError> {
        let Some(entry) = path.iter().try_fold(section, |entry, key| entry.get(key)) else { return Ok(String::new()) };
        Ok(self.scope.value(entry)?.single().map_err(|problem| entry.error(problem))?.trim().into())
    }

    fn selection(&self, field: &str, place: &str, is_range: bool, key: &str) -> Result<String, Fault> {
        let mut rows = Vec::new();
        for row in self.scope.job.get("selections").map_or(&[][..], Entry::items) {
            if self.text(row, &["field"])?.eq_ignore_ascii_case(field) && row.get("high").is_some() == is_range {
                rows.push(row);
            }
        }
        let row = place.parse().ok().and_then(|place: usize| rows.get(place));
        let kind = if is_range { "range" } else { "single value" };
        let row = row.ok_or_else(|| format!("selections has no {kind} [{place}] for {}", field.to_uppercase()))?;
        Ok(self.text(row, &[key])?)
    }
}
