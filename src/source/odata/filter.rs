//! The `$filter` for a query's tests. Every row that passes them passes it.
//!
//! Gateway turns a filter into one range table for each property, so tests of different properties are joined only by
//! `and`. It also converts values between their outer and stored forms, which do not sort alike, so text is compared
//! only for equality.

use chrono::DateTime;

use crate::abap::{DataType, DateRules, Edm, Property, Restriction, digits_of_day, is_digits};
use crate::odata::{EntitySet, Version};
use crate::source::filter::{Filter, LAST_DAY_OF_9998, ValueSet};

/// The characters of the tests that are added, before they are escaped. Proxies refuse long addresses.
const LONGEST_FILTER: usize = 2_500;
const MOST_VALUES: usize = 80;
/// 1583-01-01 and 9998-12-31, in days since 1970. Other days are replaced, or counted in another calendar.
const PLAIN_DAYS: (i128, i128) = (-141_349, LAST_DAY_OF_9998);
const MICROSECONDS: i128 = 1_000_000;
const DAY_SECONDS: i128 = 86_400;

#[derive(Debug, Default)]
pub(super) struct Pushed {
    pub tests: Vec<String>,
    /// For each test that was left out, why.
    pub left_out: Vec<String>,
    pub matches_nothing: bool,
}

/// `condition` is the user's own, which is sent beside these tests.
pub(super) fn push(
    filter: &Filter,
    set: &EntitySet,
    version: Version,
    dates: &DateRules,
    condition: Option<&str>,
) -> Pushed {
    let mut pushed = Pushed { matches_nothing: *filter == Filter::FALSE, ..Pushed::default() };
    for part in filter.conjuncts() {
        let (name, test) = match part {
            Filter::Values { field, set: values } => {
                let property = &set.properties[*field];
                let restriction = match property.restriction {
                    Restriction::None if set.is_odp() => Restriction::Interval,
                    restriction => restriction,
                };
                pushed.matches_nothing |= *values == ValueSet::EMPTY;
                let test = match condition.is_some_and(|condition| condition.contains(&property.field.name)) {
                    true => Err("the given $filter tests it already"),
                    false => Target { property, version, restriction, dates }.test(values),
                };
                (property.field.name.to_lowercase(), test)
            }
            Filter::Like { field, .. } => {
                (set.properties[*field].field.name.to_lowercase(), Err("patterns are not sent"))
            }
            Filter::Other(text) => (text.clone(), Err("$filter has no such test")),
            Filter::All(_) | Filter::Any(_) => ("OR".into(), Err("Gateway takes none between properties")),
        };
        let room = LONGEST_FILTER.saturating_sub(pushed.tests.iter().map(String::len).sum());
        match test {
            Ok(test) if test.len() <= room => pushed.tests.push(test),
            Ok(_) => pushed.left_out.push(format!("{name}: the address would be too long")),
            Err(reason) => pushed.left_out.push(format!("{name}: {reason}")),
        }
    }
    pushed
}

type Test = Result<String, &'static str>;

struct Target<'a> {
    property: &'a Property,
    version: Version,
    restriction: Restriction,
    dates: &'a DateRules,
}

impl Target<'_> {
    fn test(&self, values: &ValueSet) -> Test {
        let Property { field, edm, filterable, unit, is_measure, .. } = self.property;
        match edm {
            _ if !filterable => Err("the service does not filter by it"),
            _ if *is_measure || !unit.is_empty() => Err("SAP would compare it before summing or scaling it"),
            Edm::Date if self.dates.converts => self.days(values),
            _ if values.has_null => Err("null passes, and SAP has several forms of it"),
            Edm::Text | Edm::Guid => self.texts(values),
            Edm::Integer | Edm::Decimal if field.is_number() => {
                let (lowest, highest) = self.property.limits();
                self.ranges(values.numbers(lowest, highest), (lowest, highest), |units| Some(field.number_text(units)))
            }
            Edm::Timestamp => self.moments(values),
            _ => Err("tests of this type are not sent"),
        }
    }

    fn texts(&self, values: &ValueSet) -> Test {
        let field = &self.property.field;
        let texts = values.texts().ok_or("text is compared only for equality")?;
        let is_plain = |text: &&str| {
            let fits = field.length == 0 || text.encode_utf16().count() <= field.length;
            let is_digit_form = field.data_type != DataType::Numc || is_digits(text);
            let is_folded = !self.property.is_upper_case || text.to_uppercase() == *text;
            let is_whole = !text.is_empty() && text.trim() == *text;
            fits && is_digit_form
                && is_folded
                && is_whole
                && !text.contains(|c: char| c.is_control() || c == '\u{fffd}')
        };
        if !texts.iter().all(is_plain) {
            return Err("SAP would change or refuse one of the values");
        }
        self.one_of(texts.into_iter().map(|text| Some(text.into())).collect())
    }

    fn days(&self, values: &ValueSet) -> Test {
        if values.holds(self.dates.min) || values.holds(self.dates.invalid) {
            return Err("the replacement for unset or invalid dates passes; add a bound that excludes it");
        }
        let limits = (PLAIN_DAYS.0 - 1, PLAIN_DAYS.1 + 1);
        let mut days = values.numbers(i32::MIN.into(), i32::MAX.into());
        days.extend(values.holds(self.dates.max).then_some((limits.1, limits.1)));
        self.ranges(days, limits, |day| digits_of_day(day as i32))
    }

    /// Bounds are widened to whole seconds: Gateway refuses more decimals than a property has.
    fn moments(&self, values: &ValueSet) -> Test {
        let seconds = |(low, high): (i128, i128)| (low.div_euclid(MICROSECONDS), -(-high).div_euclid(MICROSECONDS));
        let stored =
            |second: i128| Some(DateTime::from_timestamp(second as i64, 0)?.format("%Y%m%d%H%M%S").to_string());
        let intervals = values.numbers(i64::MIN.into(), i64::MAX.into()).into_iter().map(seconds);
        // A second may hold many values, so none is asked for by `eq`.
        let intervals = intervals.map(|(low, high)| (low, high.max(low + 1))).collect();
        self.ranges(intervals, (PLAIN_DAYS.0 * DAY_SECONDS, PLAIN_DAYS.1 * DAY_SECONDS), stored)
    }

    /// A list of single values, or else the one range that spans all intervals. No bound is sent at or past `limits`.
    fn ranges(
        &self,
        intervals: Vec<(i128, i128)>,
        limits: (i128, i128),
        stored: impl Fn(i128) -> Option<String>,
    ) -> Test {
        let inner = |value: i128| Some(value).filter(|&value| limits.0 < value && value < limits.1);
        let points = intervals.iter().flat_map(|&(low, high)| low..=high).take(MOST_VALUES + 1);
        let is_list = intervals.iter().all(|(low, high)| low == high) || self.restriction == Restriction::MultiValue;
        let list = self.one_of(points.map(|point| stored(inner(point)?)).collect());
        if (is_list && list.is_ok()) || matches!(self.restriction, Restriction::SingleValue | Restriction::MultiValue) {
            return list;
        }
        let low = intervals.iter().map(|interval| interval.0).min().and_then(inner);
        let high = intervals.iter().map(|interval| interval.1).max().and_then(inner);
        let bound = |operator, value: Option<i128>| self.compared(operator, &stored(value?)?);
        match (bound("ge", low), bound("le", high)) {
            (Some(low), Some(high)) => Ok(format!("({low} and {high})")),
            (low, high) => low.or(high).ok_or("it has no bound that can be sent"),
        }
    }

    fn one_of(&self, stored: Vec<Option<String>>) -> Test {
        let takes_list = matches!(self.restriction, Restriction::None | Restriction::MultiValue);
        if stored.len() > if takes_list { MOST_VALUES } else { 1 } {
            return Err("the service does not take so many values");
        }
        let tests: Option<Vec<_>> = stored.iter().map(|value| self.compared("eq", value.as_ref()?)).collect();
        match tests.as_deref() {
            None | Some([]) => Err("SAP would refuse one of the values"),
            Some([only]) => Ok(only.clone()),
            Some(tests) => Ok(format!("({})", tests.join(" or "))),
        }
    }

    fn compared(&self, operator: &str, stored: &str) -> Option<String> {
        Some(format!("{} {operator} {}", self.property.field.name, self.version.literal(self.property, stored)?))
    }
}
