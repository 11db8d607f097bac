//! Conditions for sets of numbers, dates and times.

use super::{MOST_RANGES, Sent, Target, Value, ValueSet};
use crate::abap::Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
use crate::abap::{Condition, Replacement, digits_of_day};

/// 0001-01-01, 9998-12-31 and 9999-12-31, in days since 1970.
const FIRST_DAY: i128 = -719_162;
pub const LAST_DAY_OF_9998: i128 = 2_932_531;
const LAST_DAY: i128 = 2_932_896;
const LAST_SECOND: i128 = 86_399;

impl Target<'_> {
    pub(super) fn numbers(&self, set: &ValueSet) -> Sent {
        let (lowest, highest) = self.field.limits();
        let name = &self.field.name;
        // Where the sign of a literal belongs is not established, so all that is below zero is asked for as one.
        let negative = match set.numbers(lowest, -1).is_empty() {
            true => Condition::FALSE,
            false if set.numbers(0, highest) == [(0, highest)] => return Err("negative bounds are not sent"),
            false => Condition::compare(name, Less, self.field.number_text(0)),
        };
        let ranges = self.ranges(set.numbers(0, highest), highest, |units| self.field.number_text(units));
        Ok(Condition::any([ranges, negative, self.null_if(set.contains(Value::Number(0)))]))
    }

    pub(super) fn dates(&self, set: &ValueSet) -> Sent {
        let (name, rules) = (&self.field.name, self.options.dates);
        if set.holds(rules.invalid) && !set.holds(rules.min) {
            // No range holds the invalid dates, but the unset ones can be left out, and often they are nearly all.
            return Ok(Condition::compare(name, NotEqual, self.field.initial_text()));
        }
        if set.holds(rules.invalid) {
            return Err("the replacement for invalid dates passes, and those are stored among the valid ones; \
                        add a bound that excludes it");
        }
        let last = if rules.max == Replacement::Keep { LAST_DAY } else { LAST_DAY_OF_9998 };
        let literal = |day: i128| digits_of_day(day as i32).unwrap_or_default();
        let mut terms = vec![self.ranges(set.numbers(FIRST_DAY, last), LAST_DAY, literal)];
        if set.holds(rules.min) {
            terms.extend([
                Condition::compare(name, Less, literal(FIRST_DAY)),
                Condition::compare(name, Equal, ""),
                self.null_if(true),
            ]);
        }
        if set.holds(rules.max) {
            terms.push(Condition::compare(name, Greater, literal(LAST_DAY_OF_9998)));
        }
        Ok(Condition::any(terms))
    }

    pub(super) fn times(&self, set: &ValueSet) -> Sent {
        if set.has_null {
            return Err("invalid times read as null, and can't be listed");
        }
        let literal = |second: i128| format!("{:02}{:02}{:02}", second / 3600, second / 60 % 60, second % 60);
        let passes = |second| set.contains(Value::Number(second));
        let end_of_day = passes(LAST_SECOND).then(|| Condition::compare(&self.field.name, Equal, "240000"));
        let ranges = self.ranges(set.numbers(0, LAST_SECOND), i128::MAX, literal);
        Ok(Condition::any([ranges, self.null_if(passes(0))].into_iter().chain(end_of_day)))
    }

    /// An IN list for the single values, first, and a pair of bounds for each longer interval. No bound is needed at `top`.
    fn ranges(&self, intervals: Vec<(i128, i128)>, top: i128, literal: impl Fn(i128) -> String) -> Condition {
        let name = &self.field.name;
        let (mut points, mut ranges): (Vec<_>, Vec<_>) = intervals.iter().copied().partition(|(low, high)| low == high);
        if points.len() > self.longest_list || ranges.len() > MOST_RANGES {
            (points, ranges) = (Vec::new(), vec![(intervals[0].0, intervals[intervals.len() - 1].1)]);
        }
        let range = |(low, high): (i128, i128)| {
            let high = (high < top).then(|| Condition::compare(name, LessOrEqual, literal(high)));
            Condition::all([Condition::compare(name, GreaterOrEqual, literal(low))].into_iter().chain(high))
        };
        let list = Condition::one_of(name, points.into_iter().map(|(point, _)| literal(point)).collect());
        Condition::any([list].into_iter().chain(ranges.into_iter().map(range)))
    }
}
