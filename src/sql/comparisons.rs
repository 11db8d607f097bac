//! Lets `gjahr = 2024`, `kunnr = 1000` and `erzet > TIME '12:00:00'` mean what SAP users mean by them.
//!
//! The first two fields are text, padded with zeros. Left alone, the planner would cast the column to a number, which
//! fails on the first blank and can't be sent to SAP. So the number becomes the stored text instead. The third is a time
//! in milliseconds, which the planner would refuse to compare with SQL's TIME, in nanoseconds.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{InSubquery, SetComparison};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Operator, Projection, Subquery, cast};

use super::moments::{as_date, as_time};
use super::padding::Padding;

#[derive(Debug)]
pub struct SapComparisons;

impl FunctionRewrite for SapComparisons {
    fn name(&self) -> &str {
        "sap_comparisons"
    }

    fn rewrite(&self, mut expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        use Operator::*;
        let mut operands: Vec<&mut Expr> = match &mut expr {
            Expr::BinaryExpr(binary)
                if matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom) =>
            {
                vec![&mut binary.left, &mut binary.right]
            }
            Expr::Between(between) => vec![&mut between.expr, &mut between.low, &mut between.high],
            Expr::InList(list) => [&mut *list.expr].into_iter().chain(&mut list.list).collect(),
            Expr::Case(case) if case.expr.is_some() => case
                .expr
                .iter_mut()
                .chain(case.when_then_expr.iter_mut().map(|(when, _)| when))
                .map(Box::as_mut)
                .collect(),
            Expr::ScalarFunction(call) if call.name() == "nullif" => call.args.iter_mut().collect(),
            Expr::InSubquery(InSubquery { expr: value, subquery, .. })
            | Expr::SetComparison(SetComparison { expr: value, subquery, .. }) => {
                let changed = align_subquery(value, subquery, schema)?;
                return Ok(Transformed::new_transformed(expr, changed));
            }
            _ => return Ok(Transformed::no(expr)),
        };
        let changed = align(&mut operands, schema)? | widen_times(&mut operands, schema);
        Ok(Transformed::new_transformed(expr, changed))
    }
}

/// The types of a SELECT list are checked before any rewrite runs.
impl ExprPlanner for SapComparisons {
    fn plan_binary_op(&self, mut expr: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        widen_times(&mut [&mut expr.left, &mut expr.right], schema);
        Ok(PlannerResult::Original(expr))
    }
}

/// Casts times to the finest unit among `operands`, and says whether there were any to cast.
fn widen_times(operands: &mut [&mut Expr], schema: &DFSchema) -> bool {
    let type_of = |operand: &Expr| operand.get_type(schema).ok();
    // Asking for the type of each link of a long chain of operators would take quadratic time.
    if operands.iter().any(|operand| matches!(operand, Expr::BinaryExpr(_))) {
        return false;
    }
    let Some(finest) =
        operands.iter().filter_map(|operand| type_of(operand)).find(|found| matches!(found, DataType::Time64(_)))
    else {
        return false;
    };
    let coarse = operands.iter_mut().filter(|operand| matches!(type_of(operand), Some(DataType::Time32(_))));
    coarse.map(|operand| **operand = cast(operand.clone(), finest.clone())).count() > 0
}

/// Puts `operands`, which are compared with each other, in the form of the date, time or SAP text among them. Says
/// whether any changed.
pub fn align(operands: &mut [&mut Expr], schema: &DFSchema) -> Result<bool> {
    if let Some(tuples) = operands.iter_mut().map(|operand| tuple_parts(operand)).collect() {
        return align_tuples(tuples, schema);
    }
    let types: Vec<_> = operands.iter().map(|operand| operand.get_type(schema).unwrap_or(DataType::Null)).collect();
    let has_date = types.iter().any(|found| matches!(found, DataType::Date32 | DataType::Date64));
    let time = types.iter().find(|found| matches!(found, DataType::Time32(_) | DataType::Time64(_)));
    let padding = operands.iter().take(2).find_map(|operand| padding_of(operand, schema));
    let mut changed = false;
    for (operand, found) in operands.iter_mut().zip(&types) {
        let aligned = match (time, &padding) {
            _ if has_date => as_date(operand, found)?,
            (Some(time), _) => as_time(operand, found, time)?,
            (_, Some(padding)) if found.is_integer() => padding.apply(operand),
            _ => None,
        };
        if let Some(aligned) = aligned {
            (**operand, changed) = (aligned, true);
        }
    }
    Ok(changed)
}

fn tuple_parts(operand: &mut Expr) -> Option<&mut Vec<Expr>> {
    match operand {
        Expr::ScalarFunction(call) if call.name() == "struct" => Some(&mut call.args),
        _ => None,
    }
}

/// Aligns `(erdat, kunnr) IN ((20240101, 1000), …)` place by place.
fn align_tuples(mut tuples: Vec<&mut Vec<Expr>>, schema: &DFSchema) -> Result<bool> {
    let mut changed = false;
    for place in 0..tuples.first().map_or(0, |first| first.len()) {
        changed |= align(&mut Vec::from_iter(tuples.iter_mut().filter_map(|parts| parts.get_mut(place))), schema)?;
    }
    Ok(changed)
}

/// Does for `value IN (SELECT …)`, `ANY` and `ALL` what [`align`] does for a list.
fn align_subquery(value: &mut Expr, subquery: &mut Subquery, schema: &DFSchema) -> Result<bool> {
    let plan = subquery.subquery.clone();
    let [column] = &plan.schema().columns()[..] else { return Ok(false) };
    // The subquery may read the same table as the query, so its column must not be looked up in `schema`.
    let stand_in = Expr::OuterReferenceColumn(plan.schema().field(0).clone(), column.clone());
    let mut item = stand_in.clone();
    let changed = align(&mut [value, &mut item], schema)?;
    if item != stand_in {
        let item = item.transform_up(|part| match part == stand_in {
            true => Ok(Transformed::yes(column.clone().into())),
            false => Ok(Transformed::no(part)),
        })?;
        let projection = Projection::try_new(vec![item.data.alias("padded")], plan.clone())?;
        subquery.subquery = Arc::new(LogicalPlan::Projection(projection));
    }
    Ok(changed)
}

fn padding_of(operand: &Expr, schema: &DFSchema) -> Option<Padding> {
    match operand {
        Expr::Column(column) => Padding::of(schema.qualified_field_from_column(column).ok()?.1),
        Expr::OuterReferenceColumn(field, _) => Padding::of(field),
        _ => None,
    }
}
