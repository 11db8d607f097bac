//! Gives operands their types before DataFusion's coercion does, so that it has nothing left to lose.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION as MAX_DIGITS, DataType};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNodeRewriter};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr_rewriter::coerce_plan_expr_for_schema;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, LogicalPlan, Operator, Union, cast, lit};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::rewrite_expressions;

/// What a text column becomes when it is compared with a decimal.
const TEXT_AS_DECIMAL: DataType = DataType::Decimal128(MAX_DIGITS, 15);

#[derive(Debug)]
pub(super) struct ExactOperands;

impl AnalyzerRule for ExactOperands {
    fn name(&self) -> &str {
        "exact_operands"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let mut changed = false;
        plan.transform_up_with_subqueries(|plan| {
            let plan = match plan {
                LogicalPlan::Union(union) => Transformed::yes(align_union(union)?),
                other => rewrite_expressions(other, |expr, schema| Ok(rewrite(expr, schema)))?,
            };
            changed |= plan.transformed;
            if changed { plan.map_data(LogicalPlan::recompute_schema) } else { Ok(plan) }
        })
        .data()
    }
}

/// A column that is a float in one branch becomes one in those where it is a decimal. The union is then coerced at once:
/// until then, what reads it would see the types of its first branch.
fn align_union(mut union: Union) -> Result<LogicalPlan> {
    // Under BY NAME, even the branches claim those.
    for input in &mut union.inputs {
        *input = Arc::new(input.as_ref().clone().recompute_schema()?);
    }
    let has_float = |column| union.inputs.iter().any(|input| input.schema().field(column).data_type().is_floating());
    let inputs = union.inputs.iter().map(|input| {
        let fields = input.schema().iter().enumerate().map(|(column, (table, field))| {
            let floats = field.data_type().is_decimal() && has_float(column);
            let float = || Arc::new(field.as_ref().clone().with_data_type(DataType::Float64));
            (table.cloned(), if floats { float() } else { field.clone() })
        });
        let schema = DFSchema::new_with_metadata(fields.collect(), input.schema().metadata().clone())?;
        match schema.fields() == input.schema().fields() {
            true => Ok(input.clone()),
            false => coerce_plan_expr_for_schema(input.as_ref().clone(), &schema).map(Arc::new),
        }
    });
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    TypeCoercionRewriter::coerce_union(if inputs == union.inputs {
        union
    } else {
        Union::try_new_with_loose_types(inputs)?
    })
}

fn rewrite(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    // `1e3` has a negative scale, which Parquet lacks and which would leave `1e3 / 7` with one decimal place.
    if let Expr::Literal(ScalarValue::Decimal128(Some(digits), _, scale @ ..0), _) = expr {
        let whole = format!("{digits}{}", "0".repeat(scale.unsigned_abs().into()));
        return Transformed::yes(exact(&whole).unwrap_or_else(|| cast(lit(whole), DataType::Float64)));
    }
    let compares = matches!(expr, Expr::BinaryExpr(_) | Expr::Between(_) | Expr::InList(_));
    let mut aligned = align(operands(&mut expr), compares, schema);
    if let Expr::Case(Case { expr: Some(value), when_then_expr, .. }) = &mut expr {
        let compared = when_then_expr.iter_mut().map(|(when, _)| when).chain([value]);
        aligned |= align(compared.map(AsMut::as_mut).collect(), true, schema);
    }
    // As for a union. One that can't be coerced is left for DataFusion's own rule to refuse.
    if let Expr::Case(_) = expr {
        return Transformed::yes(TypeCoercionRewriter::new(schema).f_up(expr.clone()).data().unwrap_or(expr));
    }
    Transformed::new_transformed(expr, aligned)
}

/// The parts of `expr` that DataFusion brings to one type.
fn operands(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { op: Operator::StringConcat, .. }) => Vec::new(),
        Expr::BinaryExpr(binary) => vec![&mut binary.left, &mut binary.right],
        Expr::Between(between) => vec![&mut between.expr, &mut between.low, &mut between.high],
        Expr::InList(list) => list.list.iter_mut().chain([list.expr.as_mut()]).collect(),
        Expr::Case(case) => {
            let results = case.when_then_expr.iter_mut().map(|(_, then)| then).chain(&mut case.else_expr);
            results.map(AsMut::as_mut).collect()
        }
        Expr::ScalarFunction(call) if ["coalesce", "nvl", "nullif", "greatest", "least"].contains(&call.name()) => {
            call.args.iter_mut().collect()
        }
        _ => Vec::new(),
    }
}

/// A decimal that meets a float becomes one. Text that is compared with a decimal keeps its digits.
fn align(operands: Vec<&mut Expr>, compares: bool, schema: &DFSchema) -> bool {
    let types: Vec<_> = operands.iter().map(|operand| operand.get_type(schema).unwrap_or(DataType::Null)).collect();
    if !types.iter().any(DataType::is_decimal) {
        return false;
    }
    let has_float = types.iter().any(DataType::is_floating);
    let mut changed = false;
    for (operand, data_type) in operands.into_iter().zip(types) {
        let aligned = match operand.as_literal().map(ScalarValue::try_as_str) {
            _ if has_float => data_type.is_decimal().then(|| cast(operand.clone(), DataType::Float64)),
            _ if !compares => None,
            Some(text) => text.flatten().and_then(exact),
            None => data_type.is_string().then(|| cast(operand.clone(), TEXT_AS_DECIMAL)),
        };
        if let Some(aligned) = aligned {
            (*operand, changed) = (aligned, true);
        }
    }
    changed
}

/// The decimal literal with just the digits of `text`.
fn exact(text: &str) -> Option<Expr> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let precision = digits.unsigned_abs().to_string().len().max(fraction.len());
    let precision = u8::try_from(precision).ok().filter(|&precision| precision <= MAX_DIGITS)?;
    Some(lit(ScalarValue::Decimal128(Some(digits), precision, fraction.len() as i8)))
}
