//! `DateTime` and `TimeSpan`. As in .NET, arithmetic is on the wall clock: a day is always 24 hours.

use chrono::{DateTime, Datelike, FixedOffset, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use super::Value::{self, *};
use super::{Call, Context, Result, date_format};

pub(super) const DAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

const OUT_OF_RANGE: &str = "a date falls outside the years 1 to 9999";
/// With their milliseconds.
const UNITS: [(&str, f64); 5] =
    [("days", 864e5), ("hours", 36e5), ("minutes", 6e4), ("seconds", 1e3), ("milliseconds", 1.0)];

type Moment = DateTime<FixedOffset>;

fn checked(date: Option<Moment>) -> Result<Value> {
    date.filter(|date| (1..=9999).contains(&date.year())).map(Date).ok_or_else(|| OUT_OF_RANGE.into())
}

pub(super) fn moved(date: Moment, span: TimeDelta) -> Result<Value> {
    checked(date.checked_add_signed(span))
}

/// The milliseconds of the unit that `name` has after `prefix`, as in `AddDays`.
fn unit(name: &str, prefix: &str) -> Option<f64> {
    UNITS.iter().find(|(unit, _)| name.strip_prefix(prefix) == Some(unit)).map(|&(_, milliseconds)| milliseconds)
}

fn span(milliseconds: f64) -> Result<TimeDelta> {
    let span = TimeDelta::try_milliseconds(milliseconds.round() as i64);
    span.filter(|_| milliseconds.abs() < 1e15).ok_or_else(|| OUT_OF_RANGE.into())
}

pub(super) fn member(date: Moment, call: &Call) -> Result<Value> {
    const MEMBERS: &str = "Year Month Day Hour Minute Second Millisecond DayOfYear DayOfWeek Date TimeOfDay AddYears \
                           AddMonths AddDays AddHours AddMinutes AddSeconds AddMilliseconds Add Subtract \
                           ToUniversalTime ToString";
    if let (Some(unit), [count]) = (unit(&call.name, "add"), call.arguments) {
        return moved(date, span(count.real()? * unit)?);
    }
    Ok(match call.parts() {
        ("year", []) => Whole(date.year().into()),
        ("month", []) => Whole(date.month().into()),
        ("day", []) => Whole(date.day().into()),
        ("hour", []) => Whole(date.hour().into()),
        ("minute", []) => Whole(date.minute().into()),
        ("second", []) => Whole(date.second().into()),
        ("millisecond", []) => Whole(date.timestamp_subsec_millis().into()),
        ("dayofyear", []) => Whole(date.ordinal().into()),
        ("dayofweek", []) => Day(date.weekday()),
        ("date", []) => moved(date, NaiveTime::MIN - date.time())?,
        ("timeofday", []) => Span(date.time() - NaiveTime::MIN),
        (name @ ("addmonths" | "addyears"), [count]) => {
            let count = count.whole()?.saturating_mul(if name == "addyears" { 12 } else { 1 });
            let months = Months::new(count.unsigned_abs().try_into().map_err(|_| OUT_OF_RANGE)?);
            checked(if count < 0 { date.checked_sub_months(months) } else { date.checked_add_months(months) })?
        }
        ("add", [other @ Span(_)]) => Date(date).combined("+", other.clone())?,
        ("subtract", [other @ (Span(_) | Date(_))]) => Date(date).combined("-", other.clone())?,
        ("touniversaltime", []) => Date(date.to_utc().fixed_offset()),
        ("tostring", []) => Text(Date(date).printed()?),
        ("tostring", [format] | [format, Null]) => Text(date_format::print(&date, &format.printed()?)?),
        _ => return Err(call.refused("DateTime", MEMBERS)),
    })
}

pub(super) fn class_member(call: &Call, context: &dyn Context) -> Result<Value> {
    const MEMBERS: &str = "Now UtcNow Today MinValue MaxValue DaysInMonth IsLeapYear Parse ParseExact new";
    let local = |time: NaiveDateTime| checked(time.and_local_timezone(context.now()?.timezone()).single());
    let numbers = || call.arguments.iter().map(Value::whole).collect::<Result<Vec<_>>>();
    Ok(match call.parts() {
        ("now", []) => Date(context.now()?),
        ("utcnow", []) => Date(context.now()?.to_utc().fixed_offset()),
        ("today", []) => local(context.now()?.date_naive().into())?,
        ("minvalue", []) => local(from_parts(&[1, 1, 1])?)?,
        ("maxvalue", []) => local(from_parts(&[9999, 12, 31, 23, 59, 59])?)?,
        ("new", [_, _, _] | [_, _, _, _, _, _]) => local(from_parts(&numbers()?)?)?,
        ("daysinmonth", [year, month]) => {
            Whole(from_parts(&[year.whole()?, month.whole()?, 1])?.num_days_in_month().into())
        }
        ("isleapyear", [year]) => Flag(from_parts(&[year.whole()?, 1, 1])?.date().leap_year()),
        ("parse", [text] | [text, Null]) => {
            let text = text.printed()?;
            let formats = ["yyyyMMdd", "yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss", "s", "yyyyMMddHHmmss"];
            let time = formats.iter().find_map(|format| date_format::read(text.trim(), format).ok());
            local(time.ok_or_else(|| format!("{text:?} is no date; write 20240131 or 2024-01-31"))?)?
        }
        ("parseexact", [text, format] | [text, format, Null]) => {
            local(date_format::read(&text.printed()?, &format.printed()?)?)?
        }
        _ => return Err(call.refused("DateTime", MEMBERS)),
    })
}

/// Year, month and day, and perhaps hour, minute and second.
pub(super) fn from_parts(parts: &[i64]) -> Result<NaiveDateTime> {
    let part = |place: usize| u32::try_from(*parts.get(place).unwrap_or(&0)).ok().filter(|&part| part <= 9999);
    let time =
        || NaiveDate::from_ymd_opt(part(0)? as i32, part(1)?, part(2)?)?.and_hms_opt(part(3)?, part(4)?, part(5)?);
    time().ok_or_else(|| format!("there is no date with the year, month and so on of {parts:?}").into())
}

pub(super) fn span_member(span: TimeDelta, call: &Call) -> Result<Value> {
    const MEMBERS: &str = "Days Hours Minutes Seconds TotalDays TotalHours TotalMinutes TotalSeconds TotalMilliseconds";
    Ok(match (call.parts(), unit(&call.name, "total")) {
        ((_, []), Some(unit)) => Real(span.num_milliseconds() as f64 / unit),
        (("days", []), _) => Whole(span.num_days()),
        (("hours", []), _) => Whole(span.num_hours() % 24),
        (("minutes", []), _) => Whole(span.num_minutes() % 60),
        (("seconds", []), _) => Whole(span.num_seconds() % 60),
        _ => return Err(call.refused("TimeSpan", MEMBERS)),
    })
}

pub(super) fn span_class_member(call: &Call) -> Result<Value> {
    let milliseconds = match (call.parts(), unit(&call.name, "from")) {
        ((_, [count]), Some(unit)) => count.real()? * unit,
        (("new", parts @ ([_, _, _] | [_, _, _, _])), _) => {
            let units = &UNITS[4 - parts.len()..];
            parts.iter().zip(units).map(|(part, (_, unit))| Ok(part.real()? * unit)).sum::<Result<f64>>()?
        }
        (("zero", []), _) => 0.0,
        _ => {
            return Err(
                call.refused("TimeSpan", "FromDays FromHours FromMinutes FromSeconds FromMilliseconds Zero new")
            );
        }
    };
    span(milliseconds).map(Span)
}
