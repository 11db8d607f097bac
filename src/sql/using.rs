//! Joins with `USING` and `NATURAL`, whose keys are no comparison that a rewrite would see.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinConstraint, JoinType, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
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
        plan.transform_down_with_subqueries(|plan| {
            if let LogicalPlan::Projection(projection) = &plan {
                check_star(projection)?;
            }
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

/// Of the two columns of a key, `*` keeps the one whose table's name sorts first. After a LEFT join that may be the one
/// that is null in unmatched rows.
fn check_star(projection: &Projection) -> Result<TreeNodeRecursion> {
    projection.input.apply(|plan| match plan {
        LogicalPlan::Join(join)
            if (join.join_type, join.join_constraint) == (JoinType::Left, JoinConstraint::Using) =>
        {
            let is_selected = |column: &Expr| projection.expr.contains(column);
            let keys: Vec<_> = join.on.iter().map(|(left, right)| (uncast(left), uncast(right))).collect();
            // A column that was typed has its place in the statement, and one that `*` stands for has none.
            let starred = || {
                projection.expr.iter().filter_map(Expr::try_as_col).filter(|column| column.spans().first().is_none())
            };
            let is_star = starred().any(|column| join.left.schema().has_column(column))
                || join.left.schema().fields().len() == keys.len()
                || starred().count() == projection.expr.len();
            let lost = keys.iter().find(|(left, right)| {
                right.try_as_col() < left.try_as_col()
                    && starred().any(|column| Some(column) == right.try_as_col())
                    && !is_selected(left)
            });
            match lost.filter(|_| is_star) {
                Some((left, right)) => plan_err!(
                    "* would take the key of this LEFT join from {right}, which is null in unmatched rows; \
                     name the columns, or join ON {left} = {right}"
                ),
                None => Ok(TreeNodeRecursion::Continue),
            }
        }
        LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) => Ok(TreeNodeRecursion::Jump),
        _ => Ok(TreeNodeRecursion::Continue),
    })
}

fn uncast(key: &Expr) -> Expr {
    key.get_as_join_column().map_or_else(|| key.clone(), |column| column.clone().into())
}
