//! Keeps arithmetic exact. Left alone, DataFusion reads `1.19` as a float, rounds `'100.555'` to the scale of the column
//! it is compared with, squeezes floats into 15 decimal places, and lets integers and sums wrap around.

mod operands;
mod overflow;
mod sums;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};

/// Puts one rule before DataFusion's type coercion, and two after.
pub fn register(state: &mut SessionState) -> Result<()> {
    state.config_mut().options_mut().sql_parser.parse_float_as_decimal = true;
    let mut rules = state.analyzer().rules.clone();
    rules.insert(0, Arc::new(operands::ExactOperands));
    rules.push(Arc::new(overflow::CheckOverflow));
    rules.push(Arc::new(sums::WideSums));
    // Replacing the rules also clears the function rewrites.
    let rewrites = state.analyzer().function_rewrites().to_vec();
    let builder = SessionStateBuilder::new_from_existing(state.clone()).with_session_id(state.session_id().into());
    *state = builder.with_analyzer_rules(rules).build();
    rewrites.into_iter().try_for_each(|rewrite| state.register_function_rewrite(rewrite))
}

/// Rewrites the expressions of one node from their leaves up. Its columns keep their names.
fn rewrite_expressions(
    plan: LogicalPlan,
    rewrite: impl Fn(Expr, &DFSchema) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let (schema, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
    let column = |expr: Expr| {
        let name = names.save(&expr);
        Ok(expr.transform_up(|part| rewrite(part, &schema))?.update_data(|expr| name.restore(expr)))
    };
    plan.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(column),
        _ => column(expr),
    })
}
