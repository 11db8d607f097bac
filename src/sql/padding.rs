//! Lets `gjahr = 2024` and `kunnr = 1000` mean what SAP users mean by them.
//!
//! Such fields are text, padded with zeros. Left alone, the planner would cast the column to a number, which fails on
//! the first blank and can't be sent to SAP. So the number becomes the stored text instead.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Expr, Operator, lit};

use crate::abap::{metadata, padded_length};

#[derive(Debug)]
pub struct PadNumbers;

impl FunctionRewrite for PadNumbers {
    fn name(&self) -> &str {
        "pad_numbers_for_sap_fields"
    }

    fn rewrite(&self, mut expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        use Operator::*;
        let (column, values): (&Expr, Vec<&mut Expr>) = match &mut expr {
            Expr::BinaryExpr(binary) if matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq) => match *binary.left {
                Expr::Literal(..) => (&binary.right, vec![&mut binary.left]),
                _ => (&binary.left, vec![&mut binary.right]),
            },
            Expr::Between(between) => (&between.expr, vec![&mut between.low, &mut between.high]),
            Expr::InList(list) => (&list.expr, list.list.iter_mut().collect()),
            Expr::Case(case) if case.expr.is_some() => (
                case.expr.as_deref().expect("it is there"),
                case.when_then_expr.iter_mut().map(|(when, _)| &mut **when).collect(),
            ),
            _ => return Ok(Transformed::no(expr)),
        };
        let mut changed = false;
        if let Some(stored) = stored_form(column, schema) {
            for value in values {
                if let Some(text) = whole_number(value).and_then(&stored) {
                    (*value, changed) = (lit(text), true);
                }
            }
        }
        Ok(Transformed::new_transformed(expr, changed))
    }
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
