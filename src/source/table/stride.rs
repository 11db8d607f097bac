//! Guesses where the next pages of a sorted read will end, so that they can be read at the same time.
//!
//! The guess follows the density of the latest keys, and so keeps up with gaps and skew. A wrong guess gives a page that
//! is short or is cut again; it never loses a row.

use super::range::{Cut, KeyOrder};
use crate::abap::{DataType, Field, day_of, digits_of_day};
use crate::source::filter::Value;

const DIGITS: &[u8] = b"0123456789";
const ALPHANUMERIC: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The cut that lies `times` as far beyond `last` as `last` lies beyond `earlier`.
pub fn beyond(order: &KeyOrder, earlier: &Cut, last: &Cut, times: f64) -> Option<Cut> {
    let level = earlier.0.iter().zip(&last.0).position(|(earlier, last)| earlier != last)?;
    let value = extrapolate(&order.fields()[level], &earlier.0[level], &last.0[level], times)?;
    Some(Cut(last.0[..level].iter().cloned().chain([value]).collect())).filter(|cut| order.can_send(cut))
}

fn extrapolate(field: &Field, earlier: &Value, last: &Value, times: f64) -> Option<Value> {
    let further = |earlier: i128, last: i128| last.checked_add((last.checked_sub(earlier)? as f64 * times) as i128);
    match (earlier, last) {
        (Value::Number(earlier), Value::Number(last)) => {
            further(*earlier, *last).filter(|number| *number <= field.limits().1).map(Value::Number)
        }
        (Value::Text(earlier), Value::Text(last)) if field.data_type == DataType::Date => {
            digits_of_day(further(day_of(earlier)?.into(), day_of(last)?.into())?.try_into().ok()?).map(Value::Text)
        }
        (Value::Text(earlier), Value::Text(last)) if earlier.is_ascii() && last.is_ascii() => {
            let places = places(field, earlier.as_bytes(), last.as_bytes());
            let number = |text: &str| {
                places.iter().fold(0, |number, (at, symbols)| {
                    let symbol = text.as_bytes().get(*at).copied().unwrap_or(b' ');
                    let digit = symbols.partition_point(|&known| known < symbol).min(symbols.len() - 1);
                    number * symbols.len() as i128 + digit as i128
                })
            };
            let mut rest = further(number(earlier), number(last)).filter(|number| *number >= 0)?;
            let mut text = last.clone().into_bytes();
            for (at, symbols) in places.iter().rev() {
                text[*at] = symbols[(rest % symbols.len() as i128) as usize];
                rest /= symbols.len() as i128;
            }
            String::from_utf8(text).ok().filter(|_| rest == 0).map(Value::Text)
        }
        _ => None,
    }
}

/// The places of two keys that count like the digits of a number, each with its symbols. What both keys share and is
/// no digit, like the `MAT-` of `MAT-000123`, stays as it is.
fn places(field: &Field, earlier: &[u8], last: &[u8]) -> Vec<(usize, &'static [u8])> {
    const AROUND_THE_DIFFERENCE: usize = 6;
    let differs_at = earlier.iter().zip(last).take_while(|(earlier, last)| earlier == last).count();
    let symbols = |at: usize| match (earlier.get(at), last[at]) {
        _ if field.data_type == DataType::Raw => Some(&ALPHANUMERIC[..16]),
        (Some(b'0'..=b'9'), b'0'..=b'9') => Some(DIGITS),
        (Some(&before), now) if before == now && (at + 1 < differs_at || !now.is_ascii_uppercase()) => None,
        _ => Some(ALPHANUMERIC),
    };
    let near = differs_at.saturating_sub(AROUND_THE_DIFFERENCE)..last.len().min(differs_at + AROUND_THE_DIFFERENCE);
    near.filter_map(|at| Some((at, symbols(at)?))).collect()
}
