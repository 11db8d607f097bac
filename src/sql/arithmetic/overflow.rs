//! Arithmetic that fails where its result outgrows its type.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Datum};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION as MAX_DIGITS, DataType, Decimal128Type, Field, FieldRef};
use datafusion::arrow::error::ArrowError;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_expr_common::datum::apply;

use super::rewrite_expressions;

/// It follows type coercion, which has given integer operands the type of their result.
#[derive(Debug)]
pub(super) struct CheckOverflow;

impl AnalyzerRule for CheckOverflow {
    fn name(&self) -> &str {
        "check_overflow"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|plan| rewrite_expressions(plan, checked)).data()
    }
}

fn checked(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    use Operator::{Divide, Minus, Multiply, Plus};
    let (left, operator, right) = match &expr {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Plus | Minus | Multiply | Divide), right }) => {
            (Some(left), *op, right)
        }
        Expr::Negative(value) => (None, Minus, value),
        _ => return Ok(Transformed::no(expr)),
    };
    let (Ok(result), Ok(operand)) = (expr.get_type(schema), right.get_type(schema)) else {
        return Ok(Transformed::no(expr));
    };
    let can_overflow = match result {
        DataType::Decimal128(digits, _) => digits == MAX_DIGITS && left.is_some() && operand.is_decimal(),
        // The difference of two dates is an integer too.
        _ => result.is_integer() && operand == result,
    };
    if !can_overflow {
        return Ok(Transformed::no(expr));
    }
    let (mut operands, mut operators) = match left {
        Some(left) => Checked::parts_of(left).unwrap_or_else(|| (vec![*left.clone()], Vec::new())),
        None => (vec![lit(ScalarValue::new_zero(&result)?)], Vec::new()),
    };
    operands.push(*right.clone());
    operators.push(operator);
    let function = Checked { operators, result, signature: Signature::variadic_any(Volatility::Immutable) };
    Ok(Transformed::yes(ScalarUDF::from(function).call(operands)))
}

/// A whole chain such as `a + b - c`, from left to right. Nested calls would take cubic time to plan, and nested casts
/// to a wider type exponential time.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked {
    operators: Vec<Operator>,
    result: DataType,
    signature: Signature,
}

impl Checked {
    fn parts_of(expr: &Expr) -> Option<(Vec<Expr>, Vec<Operator>)> {
        let Expr::ScalarFunction(call) = expr else { return None };
        Some((call.args.clone(), call.func.inner().downcast_ref::<Self>()?.operators.clone()))
    }
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        "checked_arithmetic"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let is_nullable = call.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(self.name(), self.result.clone(), is_nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.operators.iter().zip(&call.args[1..]).try_fold(call.args[0].clone(), |left, (&operator, right)| {
            apply(&left, right, |left, right| compute(left, operator, right))
        })
    }
}

fn compute(left: &dyn Datum, operator: Operator, right: &dyn Datum) -> Result<ArrayRef, ArrowError> {
    let result = match operator {
        Operator::Plus => numeric::add(left, right),
        Operator::Minus => numeric::sub(left, right),
        Operator::Multiply => numeric::mul(left, right),
        _ => numeric::div(left, right),
    }?;
    // Arrow notices an overflow of 128 bits, which hold some numbers of 39 digits.
    if let Some(decimals) = result.as_primitive_opt::<Decimal128Type>() {
        decimals.validate_decimal_precision(MAX_DIGITS)?;
    }
    Ok(result)
}
