//! The columns that a query gives.

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;

/// The types that the rows of `plan` will have. Its own schema is only a first guess: in that, a `CASE` or a `UNION` has
/// the type of its first branch.
pub fn result_schema(state: &SessionState, plan: &LogicalPlan) -> Result<SchemaRef> {
    let analysed = state.analyzer().execute_and_check(plan.clone(), state.config_options(), |_, _| {})?;
    Ok(analysed.schema().inner().clone())
}
