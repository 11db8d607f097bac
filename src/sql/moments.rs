//! Dates and times as SAP users write them: `20240101` and `'120000'`. Left alone, the planner would read the first as
//! days since 1970, and the second as fractions of a second since midnight.

use chrono::NaiveDate;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use crate::abap::is_digits;

/// The date that `operand`, of type `found`, stands for beside a date. `None` leaves it to the planner.
pub fn as_date(operand: &Expr, found: &DataType) -> Result<Option<Expr>> {
    let text = match operand.as_literal() {
        Some(value) if value.is_null() => return Ok(None),
        Some(value) if found.is_integer() || found.is_string() => value.to_string(),
        None if found.is_integer() => {
            return plan_err!(
                "a date is compared with a number; write a date as DATE '2026-12-01', or convert digits with \
                 to_date(CAST(number AS TEXT), '%Y%m%d')"
            );
        }
        _ => return Ok(None),
    };
    if text.bytes().all(|byte| byte == b'0') {
        return plan_err!(
            "'{text}' is not a date. SAP's empty date reads as DATE '1970-01-01', unless min_date_replacement is set; \
             compare with that"
        );
    }
    match ScalarValue::from(text.as_str()).cast_to(&DataType::Date32) {
        Ok(_) if found.is_string() => Ok(None),
        Ok(date) if is_digits(&text) && text.len() == 8 => Ok(Some(lit(date))),
        _ => {
            let meant = NaiveDate::parse_from_str(&text, "%d.%m.%Y").ok().filter(|_| text.len() == 10);
            let example = meant.map_or("2026-12-01".into(), |date| date.to_string());
            plan_err!("'{text}' is not a date; write one as DATE '{example}' or {}", example.replace('-', ""))
        }
    }
}

/// The time that `operand`, of type `found`, stands for beside a time of type `time`. `None` leaves it to the planner.
pub fn as_time(operand: &Expr, found: &DataType, time: &DataType) -> Result<Option<Expr>> {
    let value = operand.as_literal().filter(|_| found.is_integer() || found.is_string());
    let Some(digits) = value.map(ToString::to_string).filter(|text| is_digits(text)) else { return Ok(None) };
    let clock = match digits.as_str() {
        // As a stored 240000 reads.
        "240000" => Some("23:59:59".into()),
        six if six.len() == 6 && &six[4..] < "60" => Some(format!("{}:{}:{}", &six[..2], &six[2..4], &six[4..])),
        _ => None,
    };
    let value = clock.and_then(|clock| ScalarValue::from(clock).cast_to(time).ok());
    let refusal = || plan_datafusion_err!("'{digits}' is not a time; write one as '080000' or TIME '08:00:00'");
    Ok(Some(lit(value.ok_or_else(refusal)?)))
}
