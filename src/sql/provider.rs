//! Any source in SAP, as the planner sees it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::default_table_source::source_as_provider;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::scan::SapScanExec;
use super::translate::translate;
use crate::source::filter::Filter;
use crate::source::{Query, Relation, Report};

/// What a table is taken to hold when SAP can't tell quickly.
const ASSUMED_ROWS: u64 = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Rfc,
    OData,
}

/// It declares no key, since replaced dates can make two keys equal.
#[derive(Debug)]
pub struct SapTable {
    relation: Arc<dyn Relation>,
    /// The name of its system, and the way in.
    origin: (String, Protocol),
    schema: SchemaRef,
    report: Arc<Report>,
    is_joined: AtomicBool,
}

impl SapTable {
    pub fn new(relation: Arc<dyn Relation>, origin: (String, Protocol), report: Arc<Report>) -> Self {
        Self { schema: relation.schema(), relation, origin, report, is_joined: false.into() }
    }

    /// Has the scan ask SAP for the table's size.
    pub fn mark_joined(&self) {
        self.is_joined.store(true, Relaxed);
    }
}

/// The SAP systems that a plan reads itself, and not through a file or a job's target.
pub fn systems_of(plan: &LogicalPlan) -> Result<BTreeSet<(String, Protocol)>> {
    let mut systems = BTreeSet::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Ok(provider) = source_as_provider(&scan.source)
        {
            systems.extend(provider.downcast_ref::<SapTable>().map(|table| table.origin.clone()));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(systems)
}

#[async_trait]
impl TableProvider for SapTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Every filter is applied again to what SAP returns.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut parts = Vec::new();
        for filter in filters {
            let schema = DFSchema::try_from(self.schema())?;
            parts.push(match state.create_physical_expr(unnormalize_col(filter.clone()), &schema) {
                Ok(physical) => translate(&physical, &self.schema),
                Err(_) => Filter::Other(filter.to_string()),
            });
        }
        for hint in parts.iter().flat_map(|part| self.relation.hints(part)) {
            self.report.notice(hint);
        }
        let table_rows = match self.is_joined.load(Relaxed) {
            true => Some(self.relation.estimated_rows().await.unwrap_or(ASSUMED_ROWS)),
            false => None,
        };
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let limit = limit.filter(|_| filters.is_empty());
        let query = Query { columns, filter: Filter::all(parts), limit, table_rows, tally: Arc::default() };
        Ok(Arc::new(SapScanExec::new(self.relation.clone(), self.schema(), query, self.report.clone())?))
    }
}
