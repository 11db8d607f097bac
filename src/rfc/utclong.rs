//! UTCLONG: 0 when initial, else 1 plus the ticks since 0001-01-01. Up to 1582-10-04 its calendar is the Julian.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Timelike};

const TICKS_PER_SECOND: i64 = 10_000_000;
const TICKS_PER_DAY: i64 = 86_400 * TICKS_PER_SECOND;
const UNIX_EPOCH_DAY: i64 = 719_164;
/// 1582-10-15.
const FIRST_GREGORIAN_DAY: i64 = 577_737;
/// The Julian calendar repeats every four years, as ours does in these.
const JULIAN_CYCLE: (NaiveDate, i64) = (NaiveDate::from_ymd_opt(2001, 1, 1).unwrap(), 1461);

pub fn to_text(value: i64) -> Option<String> {
    let Some(ticks) = u64::try_from(value).ok()?.checked_sub(1) else { return Some(String::new()) };
    let (day, ticks) = (ticks as i64 / TICKS_PER_DAY, ticks as i64 % TICKS_PER_DAY);
    let (start, cycle) = JULIAN_CYCLE;
    let (unix_day, years_off) = match day < FIRST_GREGORIAN_DAY {
        true => (i64::from(start.to_epoch_days()) + day % cycle, day / cycle * 4 - 2000),
        false => (day - UNIX_EPOCH_DAY, 0),
    };
    let time = DateTime::from_timestamp(unix_day * 86_400 + ticks / TICKS_PER_SECOND, 0)?;
    let year = i64::from(time.year()) + years_off;
    (year < 10_000).then(|| format!("{year:04}-{}.{:07}", time.format("%m-%dT%H:%M:%S"), ticks % TICKS_PER_SECOND))
}

pub fn from_text(text: &str) -> Option<i64> {
    if text.is_empty() {
        return Some(0);
    }
    let (date, time) = text.trim_end_matches('Z').split_once(['T', ' '])?;
    let year = date.get(..4)?.parse::<i64>().ok().filter(|&year| year > 0)?;
    let (start, cycle) = JULIAN_CYCLE;
    let day = if date <= "1582-10-04" {
        let alike: NaiveDate = format!("{}{}", 2001 + (year - 1) % 4, &date[4..]).parse().ok()?;
        (year - 1) / 4 * cycle + (alike - start).num_days()
    } else {
        let day = i64::from(date.parse::<NaiveDate>().ok()?.to_epoch_days()) + UNIX_EPOCH_DAY;
        (day >= FIRST_GREGORIAN_DAY).then_some(day)?
    };
    let time = time.parse::<NaiveTime>().ok().filter(|time| time.nanosecond() % 100 == 0)?;
    let ticks = i64::from(time.num_seconds_from_midnight()) * TICKS_PER_SECOND + i64::from(time.nanosecond() / 100);
    day.checked_mul(TICKS_PER_DAY)?.checked_add(1 + ticks)
}
