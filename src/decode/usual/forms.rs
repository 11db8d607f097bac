//! The usual forms of a date, a time and a number. No branch depends on a cell, so that loops over them vectorise.

use super::{Form, UNUSUAL, first, fraction};
use crate::decode::digits::{BLANKS, LANES, ZEROS, are_digits, pairs, value};
use crate::decode::temporal::{MAX, MIN};

/// The four numbers of two digits each that a word spells.
#[inline(always)]
fn parts(characters: u64) -> [u32; 4] {
    let pairs = pairs(characters);
    [pairs as u32 & 0xff, pairs as u32 >> 16, (pairs >> 32) as u32 & 0xff, (pairs >> 48) as u32]
}

/// `YYYYMMDD`, but for a leap day.
#[derive(Clone, Copy)]
pub struct Date {
    pub keeps_9999: bool,
}

impl Form<2> for Date {
    #[inline(always)]
    fn read(self, [date, rest]: [u64; 2]) -> i64 {
        /// Two bits for each month: its days past the 28th.
        const LENGTHS: u32 = 0b11_10_11_10_11_11_10_11_10_11_00_11_00;
        const MARCH_OF_YEAR_0: i32 = -719_468;
        let [century, year, month, day] = parts(date);
        let year = 100 * century + year;
        let is_valid = (1..=12).contains(&month) & (day.wrapping_sub(1) < 28 + (LENGTHS >> (2 * (month & 15)) & 3));
        // In years that start with March, the leap day comes last.
        let (years, months) = if month < 3 { (year.saturating_sub(1), month + 9) } else { (year, month - 3) };
        let days = 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day;
        let (is_min, is_max) = (year == 0, (year == 9999) & !self.keeps_9999);
        let day = if is_max { MAX } else { MARCH_OF_YEAR_0 + days as i32 - 1 };
        let day = if is_min { MIN } else { day };
        if are_digits(date) & (rest == BLANKS) & (is_valid | is_min | is_max) { day.into() } else { UNUSUAL }
    }
}

/// `HHMMSS`, before the end of the day.
#[derive(Clone, Copy)]
pub struct Time;

impl Form<1> for Time {
    #[inline(always)]
    fn read(self, [time]: [u64; 1]) -> i64 {
        let [hour, minute, second, _] = parts(time);
        let is_valid = are_digits(time << 16 | ZEROS >> 48) & (time >> 48 == BLANKS >> 48);
        let milliseconds = (hour * 3600 + minute * 60 + second) * 1000;
        if is_valid & (hour < 24) & (minute < 60) & (second < 60) { milliseconds.into() } else { UNUSUAL }
    }
}

/// Blanks, one to 16 digits, the point and all decimals if there are any, and perhaps a minus.
#[derive(Clone, Copy)]
pub struct Number {
    /// The places before the point that must be blank.
    blank: [u64; 2],
    /// From the point on: the places of the decimals, the other characters, and what a minus changes in those.
    decimals: u64,
    marks: u64,
    pub minus: u64,
    /// The shift that brings the decimals to the end of their word.
    shift: u32,
    unit: i64,
    most_whole: i64,
    limits: (i64, i64),
}

impl Number {
    /// `scale` is at most 6. Numbers with more than `most_digits` before the point are unusual.
    pub fn new(scale: u8, (lowest, highest): (i128, i128), most_digits: usize) -> Self {
        let (places, unit) = (fraction(scale).expect("the scale is small"), 10_i64.pow(scale.into()));
        let (blanks, decimals) = (16_usize.saturating_sub(most_digits), first(places) & !0xff);
        let limit = |limit: i128| limit.clamp((-i64::MAX).into(), i64::MAX.into()) as i64;
        Self {
            blank: [first(blanks), first(blanks.saturating_sub(8))],
            decimals,
            marks: (if scale > 0 { BLANKS & !0xff | u64::from(b'.') } else { BLANKS }) & !decimals,
            minus: u64::from(b'-' ^ b' ') << (8 * places),
            shift: 8 * (8 - places.max(1)) as u32,
            unit,
            most_whole: i64::MAX / unit - 1,
            limits: (limit(lowest), limit(highest)),
        }
    }
}

impl Form<4> for Number {
    #[inline(always)]
    fn read(self, [lead, high, low, rest]: [u64; 4]) -> i64 {
        // One bit tells a digit from a blank. It is spread over the whole character.
        let filled = |word: u64| (word >> 4 & LANES).wrapping_mul(0xff);
        let (in_high, in_low) = (filled(high), filled(low));
        let no_blanks =
            lead ^ BLANKS | (high ^ BLANKS) & (!in_high | self.blank[0]) | (low ^ BLANKS) & (!in_low | self.blank[1]);
        let gaps = in_high << 8 & !in_high | (in_low << 8 | in_high >> 56 | 0xff << 56) & !in_low;
        let (high, low, fraction) = (high | ZEROS & !in_high, low | ZEROS & !in_low, (rest ^ ZEROS) & self.decimals);
        let fraction = fraction << self.shift ^ ZEROS;
        let sign = rest & !self.decimals ^ self.marks;

        let whole = i64::from(value(high)) * 100_000_000 + i64::from(value(low));
        let units = whole.wrapping_mul(self.unit).wrapping_add(value(fraction).into());
        let units = if sign == 0 { units } else { units.wrapping_neg() };
        let is_number = (no_blanks | gaps == 0) & are_digits(high) & are_digits(low) & are_digits(fraction);
        let fits = (whole <= self.most_whole) & (self.limits.0 <= units) & (units <= self.limits.1);
        if is_number & ((sign == 0) | (sign == self.minus)) & fits { units } else { UNUSUAL }
    }
}
