//! The values of an expression, and its operators.

use std::cmp::Ordering;

use chrono::{DateTime, FixedOffset, TimeDelta, Weekday};

use super::{Call, Result, dates, text};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Flag(bool),
    Whole(i64),
    Real(f64),
    Char(char),
    Text(String),
    List(Vec<Value>),
    Date(DateTime<FixedOffset>),
    Span(TimeDelta),
    Day(Weekday),
}

use Value::*;

const TOO_LARGE: &str = "a number is too large, or is divided by zero";

impl Value {
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Null => "null",
            Flag(_) => "Boolean",
            Whole(_) => "Int64",
            Real(_) => "Double",
            Char(_) => "Char",
            Text(_) => "String",
            List(_) => "Array",
            Date(_) => "DateTime",
            Span(_) => "TimeSpan",
            Day(_) => "DayOfWeek",
        }
    }

    /// As C# would print it. Its form for a date depends on the machine's culture, so a date needs a format.
    pub(super) fn printed(&self) -> Result<String> {
        Ok(match self {
            Null => String::new(),
            Flag(flag) => if *flag { "True" } else { "False" }.into(),
            Whole(number) => number.to_string(),
            Real(number) => number.to_string(),
            Char(c) => c.to_string(),
            Text(text) => text.clone(),
            Day(day) => dates::DAYS[day.num_days_from_sunday() as usize].into(),
            Date(_) => return Err("a date needs a format; add .ToString(\"yyyyMMdd\")".into()),
            Span(_) => return Err("a TimeSpan is no text; add .Days or .TotalHours".into()),
            List(_) => return Err("a list is no text; pick an item with [0], or use String.Join".into()),
        })
    }

    pub(super) fn flag(&self) -> Result<bool> {
        if let Flag(flag) = self { Ok(*flag) } else { Err(format!("{} is no condition", self.type_name()).into()) }
    }

    /// A whole or real number. Text may hold one, since that is how parameters arrive.
    pub fn number(&self) -> Result<Self> {
        match self {
            Whole(_) | Real(_) => Ok(self.clone()),
            Day(day) => Ok(Whole(day.num_days_from_sunday().into())),
            Text(text) => {
                let number = match text.contains('.') {
                    true => text.trim().parse().ok().filter(|number: &f64| number.is_finite()).map(Real),
                    false => text.trim().parse().ok().map(Whole),
                };
                number.ok_or_else(|| format!("{text:?} is no number, or is too large").into())
            }
            other => Err(format!("expected a number, found {}", other.type_name()).into()),
        }
    }

    pub(super) fn whole(&self) -> Result<i64> {
        match self.number()? {
            Whole(number) => Ok(number),
            Real(number) if number.fract() == 0.0 && number.abs() < 9e15 => Ok(number as i64),
            other => Err(format!("expected a whole number, found {}", other.printed()?).into()),
        }
    }

    pub(super) fn real(&self) -> Result<f64> {
        if let Real(number) = self.number()? { Ok(number) } else { Ok(self.whole()? as f64) }
    }

    pub(super) fn negated(self) -> Result<Self> {
        if let Span(span) = self { Ok(Span(-span)) } else { Whole(0).combined("-", self.number()?) }
    }

    pub(super) fn item(self, place: i64) -> Result<Self> {
        let items = match self {
            List(items) => items,
            Text(text) => text.chars().map(Char).collect(),
            other => return Err(format!("{} has no items", other.type_name()).into()),
        };
        let item = usize::try_from(place).ok().and_then(|place| items.get(place));
        item.cloned().ok_or_else(|| format!("there is no item [{place}] among {}", items.len()).into())
    }

    fn compared(&self, other: &Self) -> Result<Option<Ordering>> {
        Ok(match (self, other) {
            (Null, Null) => Some(Ordering::Equal),
            (Null, _) | (_, Null) => None,
            (Flag(one), Flag(other)) => one.partial_cmp(other),
            (Date(one), Date(other)) => one.naive_local().partial_cmp(&other.naive_local()),
            (Span(one), Span(other)) => one.partial_cmp(other),
            (Whole(one), Whole(other)) => one.partial_cmp(other),
            (Text(_) | Char(_), Text(_) | Char(_)) => self.printed()?.partial_cmp(&other.printed()?),
            _ => self.real()?.partial_cmp(&other.real()?),
        })
    }

    pub(super) fn combined(self, operator: &str, other: Self) -> Result<Self> {
        let is = |test: fn(Ordering) -> bool| self.compared(&other).map(|order| order.is_some_and(test));
        Ok(match (&self, operator, &other) {
            (_, "==", _) => Flag(is(Ordering::is_eq)?),
            (_, "!=", _) => Flag(!is(Ordering::is_eq)?),
            (_, "<", _) => Flag(is(Ordering::is_lt)?),
            (_, "<=", _) => Flag(is(Ordering::is_le)?),
            (_, ">", _) => Flag(is(Ordering::is_gt)?),
            (_, ">=", _) => Flag(is(Ordering::is_ge)?),
            (Text(_), "+", _) | (_, "+", Text(_)) => Text(self.printed()? + &other.printed()?),
            (Date(date), "+", Span(span)) => dates::moved(*date, *span)?,
            (Date(date), "-", Span(span)) => dates::moved(*date, -*span)?,
            (Date(one), "-", Date(other)) => Span(one.naive_local() - other.naive_local()),
            (Span(one), "+", Span(other)) => Span(one.checked_add(other).ok_or(TOO_LARGE)?),
            (Span(one), "-", Span(other)) => Span(one.checked_sub(other).ok_or(TOO_LARGE)?),
            _ => arithmetic(self.number()?, operator, other.number()?)?,
        })
    }

    pub(super) fn member(&self, call: &Call) -> Result<Self> {
        match (self, call.parts()) {
            (_, ("equals", [other])) => self.clone().combined("==", other.clone()),
            (Date(date), _) => dates::member(*date, call),
            (Span(span), _) => dates::span_member(*span, call),
            (_, ("tostring", [])) => self.printed().map(Text),
            (Text(text), _) => text::member(text, call),
            (Whole(_) | Real(_), ("tostring", [Text(format)])) => self.formatted(format).map(Text),
            (List(items), ("length" | "count", [])) => Ok(Whole(items.len() as i64)),
            _ => Err(call.refused(self.type_name(), if let List(_) = self { "Length" } else { "ToString Equals" })),
        }
    }

    /// A date in any format, or a number in one such as `D3`, `000`, `F2` or `0.00`.
    pub(super) fn formatted(&self, format: &str) -> Result<String> {
        let zeros = |text: &str| text.bytes().all(|byte| byte == b'0').then_some(text.len());
        let count = |letters: [char; 2]| format.strip_prefix(letters)?.parse::<u8>().ok().map(usize::from);
        let (before, after) = format.split_once('.').unwrap_or((format, ""));
        let digits = count(['D', 'd']).map(|width| (width, 0)).or(count(['F', 'f']).map(|decimals| (1, decimals)));
        let (width, decimals) = match (self, digits.or(zeros(before).zip(zeros(after)))) {
            (Date(date), _) => return super::date_format::print(date, format),
            (Whole(_) | Real(_), Some(digits)) if (1..100).contains(&format.len()) => digits,
            (Whole(_) | Real(_), _) => return Err(format!("{format:?} is no format such as D3, 000 or F2").into()),
            _ => return self.printed(),
        };
        let width = width + usize::from(self.real()? < 0.0) + if decimals > 0 { decimals + 1 } else { 0 };
        Ok(match self {
            Whole(number) if decimals == 0 => format!("{number:0width$}"),
            _ => {
                // .NET rounds a half away from zero here, and Rust to the even digit.
                let scale = 10_f64.powi(decimals.min(15) as i32);
                format!("{:0width$.decimals$}", (self.real()? * scale).round() / scale)
            }
        })
    }
}

fn arithmetic(left: Value, operator: &str, right: Value) -> Result<Value> {
    let result = if let (Whole(one), Whole(other)) = (&left, &right) {
        let operation = match operator {
            "+" => i64::checked_add,
            "-" => i64::checked_sub,
            "*" => i64::checked_mul,
            "/" => i64::checked_div,
            _ => i64::checked_rem,
        };
        operation(*one, *other).map(Whole)
    } else {
        let (one, other) = (left.real()?, right.real()?);
        let result = match operator {
            "+" => one + other,
            "-" => one - other,
            "*" => one * other,
            "/" => one / other,
            _ => one % other,
        };
        result.is_finite().then_some(Real(result))
    };
    result.ok_or_else(|| TOO_LARGE.into())
}
