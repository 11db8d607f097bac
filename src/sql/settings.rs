//! `SET spile.<key> = …`.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::config::{ConfigEntry, ConfigExtension, ExtensionOptions};
use datafusion::error::{DataFusionError, Result};
use datafusion::sql::parser::{ResetStatement, Statement};
use datafusion::sql::sqlparser::ast::{self, Expr, ObjectName, Set, Value};
use parking_lot::Mutex;

use crate::abap::ReadOptions;
use crate::source::System;

/// The value that takes a session's setting back.
const DEFAULT: &str = "default";
const UNSET: &str = "not set: each system's own setting applies";

/// Spells `RESET`, and a `SET` to null or a date, as a `SET` to text, which is all that DataFusion hands to an extension.
pub fn prepare(statement: &mut Statement) {
    let is_ours = |name: &ObjectName| {
        name.0
            .first()
            .and_then(|part| part.as_ident())
            .is_some_and(|part| part.value.eq_ignore_ascii_case(Settings::PREFIX))
    };
    let text = |text: String| Expr::value(Value::SingleQuotedString(text));
    match statement {
        Statement::Reset(ResetStatement::Variable(name)) if is_ours(name) => {
            let (variable, values) = (name.clone(), vec![text(DEFAULT.into())]);
            let set = Set::SingleAssignment { scope: None, hivevar: false, variable, values };
            *statement = Statement::Statement(Box::new(ast::Statement::Set(set)));
        }
        Statement::Statement(inner) => {
            if let ast::Statement::Set(Set::SingleAssignment { variable, values, .. }) = inner.as_mut()
                && is_ours(variable)
                && let [value] = &mut values[..]
            {
                let quoted = match &*value {
                    Expr::Value(literal) => literal.value.clone().into_string(),
                    Expr::TypedString(typed) => typed.value.clone().into_string(),
                    Expr::Identifier(word) => Some(word.value.clone()),
                    _ => None,
                };
                // A date without quotes is parsed as two subtractions.
                *value = text(quoted.unwrap_or_else(|| value.to_string().replace(" - ", "-").to_lowercase()));
            }
        }
        _ => {}
    }
}

/// What a session has set. DataFusion gives a schema no session when it looks up a table, so clones share the values.
#[derive(Clone, Debug, Default)]
pub struct Settings(Arc<Mutex<BTreeMap<String, String>>>);

impl Settings {
    /// The system's options, with the session's laid over them.
    pub fn options_for(&self, system: &System) -> Result<ReadOptions> {
        let mut options = system.options();
        self.0
            .lock()
            .iter()
            .try_for_each(|(key, value)| options.set(key, value))
            .map_err(DataFusionError::Configuration)?;
        Ok(options)
    }
}

impl ConfigExtension for Settings {
    const PREFIX: &'static str = "spile";
}

impl ExtensionOptions for Settings {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let key = key.to_lowercase();
        if value.eq_ignore_ascii_case(DEFAULT) && ReadOptions::KEYS.contains(&key.as_str()) {
            self.0.lock().remove(&key);
            return Ok(());
        }
        ReadOptions::default().set(&key, value).map_err(DataFusionError::Configuration)?;
        self.0.lock().insert(key, value.into());
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |key: &str| ConfigEntry {
            key: format!("{}.{key}", Self::PREFIX),
            value: Some(self.0.lock().get(key).map_or(UNSET, String::as_str).into()),
            description: "When set, overrides the setting of the same name of every SAP system",
        };
        ReadOptions::KEYS.map(entry).into()
    }
}
