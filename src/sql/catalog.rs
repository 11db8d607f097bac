//! The names under which SQL finds SAP's tables, such as `erp.vbak`.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::error::Result;

use super::Spile;
use super::provider::{Protocol, SapTable};
use super::settings::Settings;
use crate::abap::Condition;
use crate::source::TableRelation;

/// One system. Its tables are looked up on first use.
#[derive(Debug)]
pub struct SapSchema {
    pub spile: Spile,
    pub system: String,
    pub settings: Settings,
}

#[async_trait]
impl SchemaProvider for SapSchema {
    /// Only the tables used so far: a system has a hundred thousand, and `spile tables` searches them.
    fn table_names(&self) -> Vec<String> {
        let started = self.spile.started().into_iter().filter(|system| system.name() == self.system);
        started.flat_map(|system| system.known_tables()).map(|name| name.to_lowercase()).collect()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let system = self.spile.system(&self.system)?;
        let (table, options) = (system.table(name).await?, self.settings.options_for(&system)?);
        let relation = TableRelation { table, options, condition: Condition::TRUE };
        Ok(Some(Arc::new(SapTable::new(Arc::new(relation), (self.system.clone(), Protocol::Rfc), self.spile.report()))))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().contains(&name.to_lowercase())
    }
}
