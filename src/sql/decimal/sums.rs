//! Sums and averages that can't wrap around.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan, Projection, Window, cast};
use datafusion::optimizer::AnalyzerRule;

use super::WIDE_DIGITS;

/// A sum has ten digits more than its terms. Up to here they fit in 128 bits.
const SAFE_TERM_DIGITS: u8 = DECIMAL128_MAX_PRECISION - 10;

/// Adds long decimals in 256 bits, and casts the result back to the type that the query expects.
#[derive(Debug)]
pub(super) struct WideSums;

impl AnalyzerRule for WideSums {
    fn name(&self) -> &str {
        "wide_sums"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|plan| {
            let wide = match &plan {
                LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, .. }) => widen_all(aggr_expr, input)
                    .map(|sums| {
                        Aggregate::try_new(input.clone(), group_expr.clone(), sums).map(LogicalPlan::Aggregate)
                    }),
                LogicalPlan::Window(Window { input, window_expr, .. }) => widen_all(window_expr, input)
                    .map(|sums| Window::try_new(sums, input.clone()).map(LogicalPlan::Window)),
                _ => None,
            };
            let Some(wide) = wide.transpose()? else { return Ok(Transformed::no(plan)) };
            let columns = plan.schema().iter().zip(wide.schema().fields()).map(|((table, field), widened)| {
                let column = Expr::from((table, field));
                match field.data_type() == widened.data_type() {
                    true => column,
                    false => cast(column, field.data_type().clone()).alias_qualified(table.cloned(), field.name()),
                }
            });
            Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(columns.collect(), Arc::new(wide))?)))
        })
        .data()
    }
}

/// `None` if there is nothing to widen.
fn widen_all(calls: &[Expr], input: &LogicalPlan) -> Option<Vec<Expr>> {
    let widened: Vec<_> = calls.iter().map(|call| widen(call, input.schema()).unwrap_or(call.clone())).collect();
    (widened != calls).then_some(widened)
}

fn widen(original: &Expr, schema: &DFSchema) -> Option<Expr> {
    let mut call = original.clone().unalias();
    let (name, arguments) = match &mut call {
        Expr::AggregateFunction(call) => (call.func.name(), &mut call.params.args),
        Expr::WindowFunction(call) => (call.fun.name(), &mut call.params.args),
        _ => return None,
    };
    let term = arguments.first_mut().filter(|_| matches!(name, "sum" | "avg"))?;
    match term.get_type(schema).ok()? {
        DataType::Decimal128(digits, scale) if digits > SAFE_TERM_DIGITS => {
            *term = cast(term.clone(), DataType::Decimal256(WIDE_DIGITS, scale));
        }
        _ => return None,
    }
    let (table, name) = original.qualified_name();
    Some(call.alias_qualified(table, name))
}
