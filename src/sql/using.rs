//! Joins with `USING` and `NATURAL`, whose keys are no comparison that a rewrite would see.

use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{JoinConstraint, JoinType, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;

use super::comparisons::align;

/// Has the keys compare as they would after `ON`. It runs after type coercion, so it looks through casts.
#[derive(Debug)]
pub struct UsingJoins;

impl AnalyzerRule for UsingJoins {
    fn name(&self) -> &str {
        "using_joins"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|plan| {
            let mut join = match plan {
                LogicalPlan::Join(join) if join.join_constraint == JoinConstraint::Using => join,
                other => return Ok(Transformed::no(other)),
            };
            // The planner has made the bare key the left side's by now, and nothing tells it from one written so.
            if let (JoinType::Right | JoinType::Full, Some((left, right))) = (join.join_type, join.on.first()) {
                let (left, right) = (uncast(left), uncast(right));
                return plan_err!(
                    "a RIGHT or FULL join with USING or NATURAL would lose the keys of unmatched rows; \
                     join ON {left} = {right}, and select coalesce({left}, {right})"
                );
            }
            let schema = join.left.schema().join(join.right.schema())?;
            for key in &mut join.on {
                let (mut left, mut right) = (uncast(&key.0), uncast(&key.1));
                if align(&mut [&mut left, &mut right], &schema)? {
                    // Only columns may be the keys of USING.
                    (*key, join.join_constraint) = ((left, right), JoinConstraint::On);
                }
            }
            Ok(Transformed::yes(LogicalPlan::Join(join)))
        })
        .data()
    }
}

fn uncast(key: &Expr) -> Expr {
    key.get_as_join_column().map_or_else(|| key.clone(), |column| column.clone().into())
}
