//! Lets Ctrl-C stop a join.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::prelude::SessionContext;

/// A task can be stopped only where it yields, and DataFusion has it yield as it reads. A join can make billions of rows
/// from one batch, so it must also yield as it writes.
pub fn make_cancellable(context: &SessionContext) {
    let builder = SessionStateBuilder::new_from_existing(context.state()).with_session_id(context.session_id());
    *context.state_ref().write() = builder.with_physical_optimizer_rule(Arc::new(YieldAfterJoins)).build();
}

#[derive(Debug)]
struct YieldAfterJoins;

impl PhysicalOptimizerRule for YieldAfterJoins {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            Ok(match node.name().contains("Join") {
                true => Transformed::yes(Arc::new(CooperativeExec::new(node)) as _),
                false => Transformed::no(node),
            })
        })
        .data()
    }

    fn name(&self) -> &str {
        "yield_after_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
