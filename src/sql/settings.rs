//! `SET spile.<key> = …`.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::config::{ConfigEntry, ConfigExtension, ExtensionOptions};
use datafusion::error::{DataFusionError, Result};
use parking_lot::Mutex;

use crate::abap::ReadOptions;
use crate::source::System;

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
        ReadOptions::default().set(&key, value).map_err(DataFusionError::Configuration)?;
        self.0.lock().insert(key, value.into());
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |key: &str| ConfigEntry {
            key: format!("{}.{key}", Self::PREFIX),
            value: self.0.lock().get(key).cloned(),
            description: "When set, overrides the setting of the same name of every SAP system",
        };
        ReadOptions::KEYS.map(entry).into()
    }
}
