//! Lets `gjahr = 2024`, `kunnr = 1000` and `erzet > TIME '12:00:00'` mean what SAP users mean by them.
//!
//! The first two fields are text, padded with zeros. Left alone, the planner would cast the column to a number, which
//! fails on the first blank and can't be sent to SAP. So the number becomes the stored text instead. The third is a time
//! in milliseconds, which the planner would refuse to compare with SQL's TIME, in nanoseconds.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, cast, lit};

use crate::abap::{metadata, padded_length};

#[derive(Debug)]
pub struct SapComparisons;

impl FunctionRewrite for SapComparisons {
    fn name(&self) -> &str {
        "sap_comparisons"
    }

    fn rewrite(&self, mut expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        use Operator::*;
        let mut operands: Vec<&mut Expr> = match &mut expr {
            Expr::BinaryExpr(binary) if matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq) => {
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
            _ => return Ok(Transformed::no(expr)),
        };
        let mut changed = widen_times(&mut operands, schema);
        if let Some(stored) = operands.iter().take(2).find_map(|operand| stored_form(operand, schema)) {
            for operand in operands {
                if let Some(text) = whole_number(operand).and_then(&stored) {
                    (*operand, changed) = (lit(text), true);
                }
            }
        }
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

fn whole_number(expr: &Expr) -> Option<i64> {
    let value = expr.as_literal().filter(|value| value.data_type().is_integer())?;
    if let Ok(ScalarValue::Int64(number)) = value.cast_to(&DataType::Int64) { number } else { None }
}

/// For a text column from SAP, the text that a number sorts and compares as, where that is clear.
fn stored_form(column: &Expr, schema: &DFSchema) -> Option<impl Fn(i64) -> Option<String> + use<>> {
    let (_, field) = schema.qualified_field_from_column(column.try_as_col()?).ok()?;
    let about = |key: &str| field.metadata().get(key).map_or("", String::as_str);
    let length: usize = about(metadata::LENGTH).parse().ok().filter(|_| field.data_type().is_string())?;
    let is_numc = about(metadata::TYPE) == "NUMC";
    let padded = padded_length(about(metadata::TYPE), about(metadata::CONVERSION_EXIT), length);
    Some(move |number: i64| match (number.to_string(), padded) {
        (digits, Some(length)) if number >= 0 && digits.len() <= length => Some(format!("{digits:0>length$}")),
        // Texts that sort below and above all digits of this length, and equal none.
        _ if is_numc => Some(if number < 0 { "-".into() } else { "9".repeat(length + 1) }),
        // A company code such as 1000 fills its field, so there is no padding to wonder about.
        (digits, _) => (number >= 0 && digits.len() == length).then_some(digits),
    })
}
