//! The names under which SQL finds SAP's tables: `erp.vbak` and `sap_table('erp', 'VBAK', '…')`.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Spile;
use super::provider::SapTable;
use super::settings::Settings;
use crate::abap::Condition;
use crate::source::{TableRelation, block_on};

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
        Ok(Some(Arc::new(SapTable::new(Arc::new(relation), self.spile.report()))))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().contains(&name.to_lowercase())
    }
}

/// `sap_table(system, table [, condition])`: a table that SAP filters, in Open SQL and on stored values.
#[derive(Debug)]
pub struct SapTableFunction {
    pub spile: Spile,
    pub settings: Settings,
}

impl TableFunctionImpl for SapTableFunction {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let text = |arg: &Expr| Some(arg.as_literal()?.try_as_str()??.to_string());
        let (system, name, condition) = match args.exprs().iter().map(text).collect::<Option<Vec<_>>>().as_deref() {
            Some([system, name]) => (system.clone(), name.clone(), String::new()),
            Some([system, name, condition]) => (system.clone(), name.clone(), condition.clone()),
            _ => return plan_err!("sap_table takes texts: sap_table('erp', 'VBAK', 'ERDAT GE ''20240101''')"),
        };
        let system = self.spile.system(&system)?;
        let options = self.settings.options_for(&system)?;
        let (table, condition) = block_on(async move {
            let table = system.table(&name).await?;
            let condition = table.parse_condition(&condition).await?;
            Ok((table, condition))
        })?;
        Ok(Arc::new(SapTable::new(Arc::new(TableRelation { table, options, condition }), self.spile.report())))
    }
}
