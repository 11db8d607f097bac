//! DataFusion's expressions as source filters. What has no such form becomes a test that every row passes.

use std::sync::Arc;

use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::*;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_expr_common::physical_expr::fmt_sql;

use crate::abap::Comparison;
use crate::source::filter::{Filter, Value, ValueSet};

type Expr = Arc<dyn PhysicalExpr>;

/// A filter that passes at least the rows for which `expr` is true. `schema` is that of the whole table.
pub fn translate(expr: &Expr, schema: &Schema) -> Filter {
    Translator { schema }.filter(expr, true)
}

struct Translator<'a> {
    schema: &'a Schema,
}

impl Translator<'_> {
    /// The rows for which `expr` is `wanted`. Where it is null, it is neither true nor false.
    fn filter(&self, expr: &Expr, wanted: bool) -> Filter {
        self.known_form(expr, wanted)
            .unwrap_or_else(|| Filter::Other(fmt_sql(expr.as_ref()).to_string().chars().take(100).collect()))
    }

    fn known_form(&self, expr: &Expr, wanted: bool) -> Option<Filter> {
        if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            let sides = || [binary.left(), binary.right()].map(|side| self.filter(side, wanted));
            return match (binary.op(), wanted) {
                (Operator::And, true) | (Operator::Or, false) => Some(Filter::all(sides())),
                (Operator::And, false) | (Operator::Or, true) => Some(Filter::any(sides())),
                (&op, _) => self
                    .comparison(binary.left(), op, binary.right(), wanted)
                    .or_else(|| self.comparison(binary.right(), op.swap()?, binary.left(), wanted)),
            };
        }
        if let Some(not) = expr.downcast_ref::<NotExpr>() {
            return Some(self.filter(not.arg(), !wanted));
        }
        if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            return self.is_null(test.arg(), wanted);
        }
        if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            return self.is_null(test.arg(), !wanted);
        }
        if let Some(list) = expr.downcast_ref::<InListExpr>() {
            let values = list.list().iter().map(|value| literal(value).cloned()).collect::<Option<Vec<_>>>()?;
            return self.one_of(list.expr(), &values, wanted != list.negated());
        }
        if let Some(like) =
            expr.downcast_ref::<LikeExpr>().filter(|like| wanted != like.negated() && !like.case_insensitive())
        {
            let field = self.column(like.expr()).filter(|&field| self.type_of(field) == &DataType::Utf8)?;
            return Some(Filter::Like { field, pattern: literal(like.pattern())?.try_as_str()??.into() });
        }
        // A partitioned join has a branch for each partition. Whichever a row takes, it passes one of them.
        if let Some(case) = expr.downcast_ref::<CaseExpr>() {
            let branches = case.when_then_expr().iter().map(|(_, then)| then).chain(case.else_expr());
            return Some(merged(branches.map(|branch| self.filter(branch, wanted)).collect()));
        }
        if let Some(dynamic) = expr.downcast_ref::<DynamicFilterPhysicalExpr>() {
            return Some(self.filter(&dynamic.current().ok()?, wanted));
        }
        Some(if literal(expr)? == &ScalarValue::from(wanted) { Filter::TRUE } else { Filter::FALSE })
    }

    fn comparison(&self, left: &Expr, op: Operator, right: &Expr, wanted: bool) -> Option<Filter> {
        let comparison = match op {
            Operator::Eq => Comparison::Equal,
            Operator::NotEq => Comparison::NotEqual,
            Operator::Lt => Comparison::Less,
            Operator::LtEq => Comparison::LessOrEqual,
            Operator::Gt => Comparison::Greater,
            Operator::GtEq => Comparison::GreaterOrEqual,
            _ => return None,
        };
        let field = self.column(left)?;
        let (value, exact) = value_in(self.type_of(field), literal(right)?)?;
        let set = ValueSet::compared(comparison, value, exact);
        Some(Filter::Values { field, set: if wanted { set } else { set.others() } })
    }

    fn is_null(&self, expr: &Expr, wanted: bool) -> Option<Filter> {
        Some(Filter::Values {
            field: self.column(expr)?,
            set: if wanted { ValueSet::NULL } else { ValueSet::EMPTY.others() },
        })
    }

    fn one_of(&self, expr: &Expr, values: &[ScalarValue], wanted: bool) -> Option<Filter> {
        // A join on several columns lists their values as structs. Each column has one of its own values.
        if let Some(tuple) =
            expr.downcast_ref::<ScalarFunctionExpr>().filter(|tuple| wanted && tuple.name() == "struct")
        {
            let part = |place: usize, value: &ScalarValue| match value {
                ScalarValue::Struct(tuple) if tuple.is_valid(0) => {
                    ScalarValue::try_from_array(tuple.columns().get(place)?, 0).ok()
                }
                _ => None,
            };
            let column = |(place, column)| {
                let values = values.iter().map(|value| part(place, value)).collect::<Option<Vec<_>>>()?;
                self.one_of(column, &values, true).filter(|_| !values.iter().any(ScalarValue::is_null))
            };
            return Some(Filter::all(tuple.args().iter().enumerate().filter_map(column)));
        }
        let field = self.column(expr)?;
        let values = values.iter().filter(|value| !value.is_null()).map(|value| value_in(self.type_of(field), value));
        let values = values.collect::<Option<Vec<_>>>()?;
        let set = ValueSet::points(values.into_iter().filter_map(|(value, exact)| exact.then_some(value)));
        Some(Filter::Values { field, set: if wanted { set } else { set.others() } })
    }

    /// The field that `expr` is, through any casts that keep each value as it is.
    fn column(&self, expr: &Expr) -> Option<usize> {
        let Some(cast) = expr.downcast_ref::<CastExpr>() else {
            return self.schema.index_of(expr.downcast_ref::<Column>()?.name()).ok();
        };
        use DataType::*;
        let field = self.column(cast.expr())?;
        let keeps_values = match (self.type_of(field), cast.cast_type()) {
            (Utf8, Utf8 | Utf8View | LargeUtf8) | (FixedSizeBinary(_), Binary | BinaryView | LargeBinary) => true,
            (Date32, Date64 | Timestamp(_, None)) | (Time32(_), Time64(_)) => true,
            (Date32, Timestamp(_, Some(zone))) => ["UTC", "+00:00"].contains(&zone.as_ref()),
            (Int16 | Int32 | Int64, Int32 | Int64 | Decimal128(_, 0..)) => true,
            (Decimal128(_, scale), Decimal128(_, wider)) => wider >= scale,
            _ => false,
        };
        keeps_values.then_some(field)
    }

    fn type_of(&self, field: usize) -> &DataType {
        self.schema.field(field).data_type()
    }
}

/// The union of a join's partitions. Where each tests the same columns, the union of each column's values is wider, but
/// it is one list that can be spread over calls.
fn merged(branches: Vec<Filter>) -> Filter {
    let branches: Vec<_> = branches.into_iter().filter(|branch| *branch != Filter::FALSE).collect();
    let tests = |branch: &Filter| if let Filter::All(tests) = branch { tests.clone() } else { vec![branch.clone()] };
    let of_field = |branch: &Filter, wanted: usize| {
        tests(branch).into_iter().find(|test| matches!(test, Filter::Values { field, .. } if *field == wanted))
    };
    let Some(first) = branches.first() else { return Filter::FALSE };
    Filter::all(tests(first).iter().filter_map(|test| {
        let &Filter::Values { field, .. } = test else { return None };
        branches.iter().map(|branch| of_field(branch, field)).collect::<Option<Vec<_>>>().map(Filter::any)
    }))
}

fn literal(expr: &Expr) -> Option<&ScalarValue> {
    expr.downcast_ref::<Literal>().map(Literal::value)
}

/// A literal in the units of a column, rounded down, and whether nothing was lost by that.
fn value_in(column: &DataType, literal: &ScalarValue) -> Option<(Value, bool)> {
    use ScalarValue as S;
    const DAY: i128 = 86_400;
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    let scale = if let DataType::Decimal128(_, scale) = column { *scale } else { 0 };
    let per_unit = match literal.data_type() {
        DataType::Timestamp(unit, _) if column == &DataType::Date32 => DAY * per_second(&unit),
        DataType::Time32(unit) | DataType::Time64(unit) => per_second(&unit),
        DataType::Date64 => DAY * 1_000,
        DataType::Decimal128(_, finer) => 10_i128.checked_pow((finer - scale).try_into().ok()?)?,
        _ => 1,
    };
    let number: i128 = match literal {
        S::Utf8(text) | S::Utf8View(text) | S::LargeUtf8(text) => return Some((Value::Text(text.clone()?), true)),
        S::Binary(bytes) | S::BinaryView(bytes) | S::LargeBinary(bytes) | S::FixedSizeBinary(_, bytes) => {
            return Some((Value::Text(hex::encode_upper(bytes.as_ref()?)), true));
        }
        S::Int16(number) => (*number)?.into(),
        S::Int32(number) | S::Date32(number) | S::Time32Second(number) | S::Time32Millisecond(number) => {
            (*number)?.into()
        }
        S::Int64(number) | S::Date64(number) | S::Time64Microsecond(number) | S::Time64Nanosecond(number) => {
            (*number)?.into()
        }
        S::TimestampSecond(number, _)
        | S::TimestampMillisecond(number, _)
        | S::TimestampMicrosecond(number, _)
        | S::TimestampNanosecond(number, _) => (*number)?.into(),
        S::Decimal128(number, ..) => (*number)?,
        _ => return None,
    };
    Some((Value::Number(number.div_euclid(per_unit)), number % per_unit == 0))
}
