//! Stored dates, times and timestamps as numbers. Odd ones get codes that lie outside every valid range.

use chrono::{NaiveDate, NaiveDateTime};

/// A date of the year 0000, or a blank one.
pub const MIN: i32 = i32::MIN;
/// A date of the year 9999, or the time 24:00:00.
pub const MAX: i32 = i32::MIN + 1;
pub const INVALID: i32 = i32::MIN + 2;
/// An initial UTCLONG.
pub const NO_TICKS: i64 = i64::MIN;

pub fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0')))
}

/// Whether a cell is longer than the stored form. It then follows a user's display format, which can't be read safely.
pub fn is_formatted(cell: &[u8], length: usize) -> bool {
    cell.len() > length && cell.trim_ascii_end().len() > length && cell.is_ascii()
}

/// Days since 1970, by the digits: ABAP's own day count is Julian before 1582.
#[inline]
pub fn day(cell: &[u8], keeps_9999: bool) -> Option<i32> {
    if is_formatted(cell, 8) {
        return None;
    }
    let valid = || {
        let number = super::digits::eight(*cell.first_chunk()?)?;
        NaiveDate::from_ymd_opt((number / 10_000) as i32, number / 100 % 100, number % 100)
    };
    Some(match cell {
        [b'0', b'0', b'0', b'0', ..] => MIN,
        [b'9', b'9', b'9', b'9', ..] if !keeps_9999 => MAX,
        _ => match valid() {
            Some(date) => date.to_epoch_days(),
            None if cell.iter().all(|&byte| byte == b' ') => MIN,
            None => INVALID,
        },
    })
}

/// Milliseconds since midnight.
#[inline]
pub fn milliseconds(cell: &[u8]) -> Option<i32> {
    let parts = cell.first_chunk::<6>().and_then(|digits| number(digits)).map(|n| (n / 10_000, n / 100 % 100, n % 100));
    (!is_formatted(cell, 6)).then(|| match parts {
        Some((hour @ 0..24, minute @ 0..60, second @ 0..60)) => ((hour * 3600 + minute * 60 + second) * 1000) as i32,
        Some((24, 0, 0)) => MAX,
        _ => INVALID,
    })
}

/// A UTCLONG in units of 100 ns since 1970. Systems differ in the punctuation, so only the digits count.
pub fn ticks(cell: &[u8]) -> Option<i64> {
    let text = cell.trim_ascii();
    if text.is_empty() {
        return Some(NO_TICKS);
    }
    let mut digits = text.iter().copied().filter(u8::is_ascii_digit);
    let mut next = |count| (0..count).try_fold(0, |number, _| Some(number * 10 + u32::from(digits.next()? - b'0')));
    let year_first = text.get(..4).and_then(number).is_some();
    let date = NaiveDate::from_ymd_opt(next(4)? as i32, next(2)?, next(2)?).filter(|_| year_first)?;
    let moment: NaiveDateTime = date.and_hms_opt(next(2)?, next(2)?, next(2)?)?;
    Some(moment.and_utc().timestamp() * 10_000_000 + i64::from(next(7)?))
}
