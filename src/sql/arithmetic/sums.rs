//! Sums and averages that can't wrap around.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, ExprSchema, Result};
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, Filter, LogicalPlan, Projection, Window, cast};
use datafusion::optimizer::AnalyzerRule;

/// The precision of the 256-bit decimals that terms become. It leaves room for the ten digits a sum adds.
const WIDE_DIGITS: u8 = 66;
/// A sum has ten digits more than its terms. Up to here they fit in 128 bits.
const SAFE_TERM_DIGITS: u8 = DECIMAL128_MAX_PRECISION - 10;

/// Adds integers in 128 bits and long decimals in 256, and casts the result back to the type that the query expects.
#[derive(Debug)]
pub(super) struct WideSums;

impl AnalyzerRule for WideSums {
    fn name(&self) -> &str {
        "wide_sums"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_down_with_subqueries(|plan| {
            let Some(wide) = widened(&plan)? else { return Ok(Transformed::no(plan)) };
            let narrow = |column: Column| {
                let name = Expr::from(column.clone());
                let narrow = name.clone().cast_to(plan.schema().data_type(&column)?, wide.schema())?;
                Ok(if narrow == name { name } else { narrow.alias_qualified(column.relation, column.name) })
            };
            let columns = plan.schema().columns().into_iter().map(narrow).collect::<Result<_>>()?;
            Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(wide))?)))
        })
        .data()
    }
}

/// `plan` with wide sums, or `None` if it has no sum that needs it.
fn widened(plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let wide = match plan {
        LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, .. }) => widen_all(aggr_expr, input)
            .map(|sums| Aggregate::try_new(input.clone(), group_expr.clone(), sums).map(LogicalPlan::Aggregate)),
        LogicalPlan::Window(Window { input, window_expr, .. }) => {
            widen_all(window_expr, input).map(|sums| Window::try_new(sums, input.clone()).map(LogicalPlan::Window))
        }
        // A correlated subquery is refused unless its HAVING stands right above its aggregate.
        LogicalPlan::Filter(Filter { input, predicate, .. }) if matches!(**input, LogicalPlan::Aggregate(_)) => {
            widened(input)?.map(|wide| {
                let narrow = predicate.clone().transform_up(|part| match &part {
                    Expr::Column(column) => {
                        part.clone().cast_to(input.schema().data_type(column)?, wide.schema()).map(Transformed::yes)
                    }
                    _ => Ok(Transformed::no(part)),
                });
                Filter::try_new(narrow.data()?, Arc::new(wide)).map(LogicalPlan::Filter)
            })
        }
        _ => None,
    };
    wide.transpose()
}

/// `None` if there is nothing to widen.
fn widen_all(calls: &[Expr], input: &LogicalPlan) -> Option<Vec<Expr>> {
    let widened: Vec<_> = calls.iter().map(|call| widen(call, input.schema()).unwrap_or(call.clone())).collect();
    (widened != calls).then_some(widened)
}

fn widen(original: &Expr, schema: &DFSchema) -> Option<Expr> {
    let mut call = original.clone().unalias();
    let (name, arguments, takes_decimals) = match &mut call {
        Expr::AggregateFunction(call) => (call.func.name(), &mut call.params.args, true),
        // DataFusion slides a sum of distinct values only over integers.
        Expr::WindowFunction(call) => (call.fun.name(), &mut call.params.args, !call.params.distinct),
        _ => return None,
    };
    let term = arguments.first_mut().filter(|_| matches!(name, "sum" | "avg"))?;
    let wide = match term.get_type(schema).ok()? {
        DataType::Decimal128(digits, scale) if digits > SAFE_TERM_DIGITS => DataType::Decimal256(WIDE_DIGITS, scale),
        DataType::Int64 | DataType::UInt64 if takes_decimals => DataType::Decimal128(20, 0),
        _ => return None,
    };
    *term = cast(term.clone(), wide);
    let (table, name) = original.qualified_name();
    Some(call.alias_qualified(table, name))
}
