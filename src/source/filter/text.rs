//! Conditions for sets of texts, and for LIKE.

use std::ops::Bound;

use arrow::array::StringArray;

use super::{MOST_RANGES, Sent, Target, Value, ValueSet};
use crate::abap::Comparison::{self, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
use crate::abap::{Condition, DataType, LONGEST_LIST, is_digits, is_sendable};

const ESCAPE: char = '#';

impl Target<'_> {
    pub(super) fn texts(&self, set: &ValueSet) -> Sent {
        let field = self.field;
        let null = self.null_if(set.contains(Value::Text(field.initial_text())));
        let list = |texts: &[&str]| Condition::one_of(&field.name, texts.iter().map(|&text| text.into()).collect());
        if let Some(mut wanted) = set.texts() {
            // A value is read without its padding, so these are never found. Sent, they would match wrongly or dump.
            let length = field.length * if field.data_type == DataType::Raw { 2 } else { 1 };
            wanted.retain(|text| text.encode_utf16().count() <= length && !text.ends_with(' '));
            if wanted.len() <= self.longest_list && wanted.iter().all(|text| field.takes_literal(text)) {
                return Ok(Condition::any([list(&wanted), null]));
            }
        }
        if let Some(mut unwanted) = set.clone().others().texts() {
            let needs_no_test = unwanted.is_empty();
            unwanted.retain(|text| field.takes_literal(text));
            unwanted.truncate(LONGEST_LIST);
            return match unwanted[..] {
                [] if needs_no_test => Ok(Condition::TRUE),
                [] => Err("the value can't be sent as a literal of this field"),
                [text] => Ok(Condition::any([Condition::compare(&field.name, NotEqual, text), null])),
                _ => Ok(Condition::any([list(&unwanted).negated(), null])),
            };
        }
        let mut intervals = set.intervals();
        if intervals.len() > MOST_RANGES {
            intervals = vec![(intervals[0].0, intervals[intervals.len() - 1].1)];
        }
        // Databases differ in where they sort the blank.
        let takes_blank = field.data_type == DataType::Char && set.contains(Value::Text(String::new()));
        let blank = if takes_blank { Condition::compare(&field.name, Equal, "") } else { Condition::FALSE };
        let ranges = intervals.into_iter().map(|(low, high)| self.range(low, high));
        Some(Condition::any(ranges.chain([blank, null])))
            .filter(|condition| *condition != Condition::TRUE)
            .ok_or("the value can't be sent, or databases differ in what they sort before it")
    }

    fn range(&self, low: Bound<&Value>, high: Bound<&Value>) -> Condition {
        let field = self.field;
        let side = |bound: Bound<&Value>, inclusive: Comparison, exclusive: Comparison| {
            let (Bound::Included(Value::Text(text)) | Bound::Excluded(Value::Text(text))) = bound else {
                return Condition::TRUE;
            };
            let sorts_alike = text.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
            match bound {
                Bound::Excluded(_) if text.is_empty() && exclusive == Greater && field.data_type == DataType::Char => {
                    Condition::compare(&field.name, NotEqual, "")
                }
                _ if text.is_empty() || !sorts_alike || !field.takes_literal(text) => Condition::TRUE,
                Bound::Included(_) => Condition::compare(&field.name, inclusive, text),
                _ => Condition::compare(&field.name, exclusive, text),
            }
        };
        match (low, high) {
            (Bound::Included(Value::Text(text)), _) if low == high && field.takes_literal(text) => {
                Condition::compare(&field.name, Equal, text)
            }
            // SAP would pad the literal, and find rows that do not pass.
            (Bound::Included(Value::Text(text)), _)
                if low == high && !text.is_empty() && is_digits(text) && field.data_type == DataType::Numc =>
            {
                self.like(&format!("{text}%")).unwrap_or(Condition::TRUE)
            }
            _ => {
                let start = sure_start(low, high).filter(|_| field.data_type == DataType::Char);
                let low = start.as_ref().map_or(low, Bound::Included);
                Condition::all([side(low, GreaterOrEqual, Greater), side(high, LessOrEqual, Less)])
            }
        }
    }

    pub(super) fn like(&self, pattern: &str) -> Sent {
        self.check_comparable()?;
        let field = self.field;
        let (mut sent, mut escape, mut chars) = (String::new(), None, pattern.chars());
        let escapes = self.takes_escape && ["\\%", "\\_"].iter().any(|escaped| pattern.contains(escaped));
        let mut ends_in_wildcard = false;
        while let Some(next) = chars.next() {
            let literal = match next {
                '%' | '_' => None,
                '\\' => Some(chars.next().unwrap_or('\\')),
                other => Some(other),
            };
            match literal {
                Some(special @ ('%' | '_' | ESCAPE)) if escapes => {
                    sent.extend([ESCAPE, special]);
                    escape = Some(ESCAPE);
                }
                // SAP's `_` is one UTF-16 unit and not one character, so `%` stands in for it.
                None | Some('%' | '_') => {
                    if !std::mem::replace(&mut ends_in_wildcard, true) {
                        sent.push('%');
                    }
                    continue;
                }
                Some(plain) => sent.push(plain),
            }
            ends_in_wildcard = false;
        }
        if sent.is_empty() || sent == "%" {
            return Err("the pattern holds no text");
        }
        let ends_in_blank = sent.trim_end_matches('%').ends_with(' ');
        if ends_in_blank || !is_sendable(&sent) || sent.encode_utf16().count() > 2 * field.length {
            return Err("SAP would refuse this pattern, or drop its blanks");
        }
        let (initial, pattern) = (StringArray::from(vec![field.initial_text()]), StringArray::new_scalar(pattern));
        let initial_passes =
            arrow::compute::kernels::comparison::like(&initial, &pattern).map_or(true, |fits| fits.value(0));
        let like = Condition::Like { field: field.name.clone(), pattern: sent, escape };
        Ok(Condition::any([like, self.null_if(initial_passes)]))
    }
}

/// The start of `low` that no text of the range precedes in any database, unless that is all of it.
///
/// A database that sorts like a dictionary puts `a` and `Ä` before `M`. So a letter stays only where `high` leaves no
/// room for those: in the start that the bounds share, and in the place after it.
fn sure_start(low: Bound<&Value>, high: Bound<&Value>) -> Option<Value> {
    let [low, high] = [low, high].map(|bound| match bound {
        Bound::Included(Value::Text(text)) | Bound::Excluded(Value::Text(text)) => text.as_str(),
        _ => "",
    });
    let shared = low.bytes().zip(high.bytes()).take_while(|(low, high)| low == high).count();
    let hemmed = shared + usize::from(high.as_bytes().get(shared).is_some_and(|&byte| byte <= b'Z'));
    let end = low.char_indices().find(|&(at, letter)| at >= hemmed && !letter.is_ascii_digit())?.0;
    Some(Value::Text(low[..end].into()))
}
