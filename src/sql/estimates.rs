//! Finds the SAP tables whose size the planner needs. Counting costs SAP a scan, and only a join gains from it.

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::provider::SapTable;

#[derive(Debug)]
pub struct EstimateJoinedTables;

impl OptimizerRule for EstimateJoinedTables {
    fn name(&self) -> &str {
        "estimate_joined_sap_tables"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if let LogicalPlan::Join(_) = plan {
            plan.apply_with_subqueries(|node| {
                if let LogicalPlan::TableScan(scan) = node
                    && let Ok(provider) = source_as_provider(&scan.source)
                    && let Some(table) = provider.downcast_ref::<SapTable>()
                {
                    table.mark_joined();
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        Ok(Transformed::no(plan))
    }
}
