//! Reads a block's dates, times and numbers side by side, in the lanes of the processor's vectors.
//!
//! Only the usual form of each is known here, and no branch depends on a cell. Any other is left to its column's parser.

use multiversion::multiversion;

use super::cells::Cells;
use super::digits::{BLANKS, LANES, ZEROS, are_digits, pairs, value};
use super::temporal::{MAX, MIN};

/// Stands for a cell of another form.
pub const UNUSUAL: i64 = i64::MIN;
/// The cells whose words are gathered at a time.
const STEP: usize = 64;
/// The characters of a number that are read before its point, and from it on.
const WHOLE: usize = 24;
const REST: usize = 8;

#[derive(Clone, Copy)]
pub enum Usual {
    Date { keeps_9999: bool },
    Time,
    Number { scale: u8, limits: (i128, i128), doubtful_from: usize },
}

impl Usual {
    /// Sets `values` to one for each cell. Gives `None` if the slot is of no usual form, and else whether all cells are.
    pub fn read(self, cells: Cells<'_>, values: &mut Vec<i64>) -> Option<bool> {
        values.resize(cells.rows, 0);
        match self {
            Self::Date { keeps_9999 } => (cells.width <= 16).then(|| read(cells, 0, Date { keeps_9999 }, values)),
            Self::Time => (cells.width <= 8).then(|| read(cells, 0, Time, values)),
            Self::Number { scale, limits, doubtful_from } => {
                // Numbers are aligned to the right, so the first tells where the point of each is.
                let end = cells.cell(0).iter().rposition(u8::is_ascii_digit)? + 1;
                let fraction = usize::from(scale) + usize::from(scale > 0);
                let point = end.checked_sub(fraction)?;
                (point <= WHOLE && cells.width - point <= REST && fraction < REST).then(|| {
                    let number = Number::new(scale, limits, doubtful_from.saturating_sub(fraction + 2));
                    read(cells, point as isize - WHOLE as isize, number, values)
                })
            }
        }
    }
}

/// Reads a value from `WORDS` words of eight characters, in which whatever lies outside the cell is blank.
trait Form<const WORDS: usize>: Copy {
    fn read(self, words: [u64; WORDS]) -> i64;
}

/// The words start `offset` characters into each cell. Tells whether all cells are usual.
#[multiversion(targets("x86_64+avx512vbmi2+avx512vl+avx512dq", "x86_64+avx2"))]
fn read<const WORDS: usize, F: Form<WORDS>>(cells: Cells<'_>, offset: isize, form: F, values: &mut [i64]) -> bool {
    let before = |characters: isize| first(characters.max(0) as usize);
    let inside: [u64; WORDS] = std::array::from_fn(|word| {
        let start = offset + 8 * word as isize;
        before(cells.width as isize - start) & !before(-start)
    });
    let (mut words, mut are_usual) = ([[0; STEP]; WORDS], true);
    for (step, values) in values.chunks_mut(STEP).enumerate() {
        for row in 0..values.len() {
            let characters = cells.around(step * STEP + row, offset, 8 * WORDS).as_chunks().0;
            for word in 0..WORDS {
                words[word][row] = u64::from_le_bytes(characters[word]);
            }
        }
        for (row, value) in (0..STEP).zip(values) {
            let mut cell = [0; WORDS];
            for word in 0..WORDS {
                cell[word] = words[word][row] & inside[word] | BLANKS & !inside[word];
            }
            *value = form.read(cell);
            are_usual &= *value != UNUSUAL;
        }
    }
    are_usual
}

/// The bits of a word's first `characters`.
#[inline(always)]
fn first(characters: usize) -> u64 {
    if characters < 8 { (1 << (8 * characters)) - 1 } else { u64::MAX }
}

/// The four numbers of two digits each that a word spells.
#[inline(always)]
fn parts(characters: u64) -> [u32; 4] {
    let pairs = pairs(characters);
    [pairs as u32 & 0xff, pairs as u32 >> 16, (pairs >> 32) as u32 & 0xff, (pairs >> 48) as u32]
}

/// `YYYYMMDD`, but for a leap day.
#[derive(Clone, Copy)]
struct Date {
    keeps_9999: bool,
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
struct Time;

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
struct Number {
    /// The places before the point that must be blank.
    blank: [u64; 2],
    /// From the point on: the places of the decimals, the other characters, and what a minus changes in those.
    decimals: u64,
    marks: u64,
    minus: u64,
    /// The shift that brings the decimals to the end of their word.
    shift: u32,
    unit: i64,
    most_whole: i64,
    limits: (i64, i64),
}

impl Number {
    /// `scale` is at most 6. Numbers with more than `most_digits` before the point are unusual.
    fn new(scale: u8, (lowest, highest): (i128, i128), most_digits: usize) -> Self {
        let (places, unit) = (usize::from(scale) + usize::from(scale > 0), 10_i64.pow(scale.into()));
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

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};

    use super::*;
    use crate::decode::cells::SLACK;

    /// The cells lie between digits, which must not be read.
    fn read_all(usual: Usual, cells: &[Vec<u8>]) -> Vec<Option<i64>> {
        let (width, margin) = (cells[0].len(), [b'7'; SLACK]);
        let narrow = [&margin[..], &cells.join(&b"777"[..]), &margin].concat();
        let (rows, narrow_stride, mut values) = (cells.len(), width + 3, Vec::new());
        let cells = Cells { narrow: &narrow, narrow_stride, wide: &[], wide_stride: 0, width, rows, is_ascii: true };
        match usual.read(cells, &mut values) {
            Some(are_usual) => assert_eq!(are_usual, !values.contains(&UNUSUAL)),
            None => values.fill(UNUSUAL),
        }
        values.into_iter().map(|value| (value != UNUSUAL).then_some(value)).collect()
    }

    fn spoiled(random: &mut fastrand::Rng, cell: String) -> Vec<u8> {
        let mut cell = cell.into_bytes();
        if random.u8(..4) == 0 {
            let place = random.usize(..cell.len());
            cell[place] = b" -.*/:0!\x10\xb5"[random.usize(..10)];
        }
        cell
    }

    #[test]
    fn a_number_is_read_as_the_standard_library_reads_it_or_not_at_all() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..600 {
            let (scale, width, blanks) = (random.u8(..8), random.usize(12..30), random.usize(..3));
            let doubtful_from = if random.bool() { usize::MAX } else { random.usize(..20) };
            let highest = 10_i128.pow(random.u32(8..24)) - 1;
            let cells = Vec::from_iter((0..70).map(|_| {
                let whole = random.usize(1..width - usize::from(scale) - 1);
                let mut number = |count| String::from_iter((0..count).map(|_| random.digit(10)));
                let text = [number(whole), number(scale.into())].join(if scale > 0 { "." } else { "" });
                let cell = format!("{text:>width$}{}{:blanks$}", [" ", "-"][random.usize(..2)], "");
                spoiled(&mut random, cell)
            }));
            let values = read_all(Usual::Number { scale, limits: (-highest, highest), doubtful_from }, &cells);
            for (cell, units) in cells.iter().zip(values).filter_map(|(cell, units)| Some((cell, units?))) {
                let text = str::from_utf8(cell).unwrap().trim_matches(' ');
                let digits = text.strip_suffix('-').unwrap_or(text);
                assert_eq!(digits.split_once('.').map_or(0, |(_, decimals)| decimals.len() as u8), scale, "{text}");
                let size = digits.replacen('.', "", 1).parse::<u64>().expect(text) as i64;
                assert_eq!(units, if digits == text { size } else { -size }, "{text}");
                assert!(text.len() < doubtful_from && i128::from(size) <= highest, "{text}");
                read += 1;
            }
        }
        assert!(read > 8_000, "{read}");
    }

    #[test]
    fn a_date_is_read_as_chrono_reads_it_unless_it_is_a_leap_day() {
        let mut random = fastrand::Rng::with_seed(1);
        let cells = Vec::from_iter((0..30_000).map(|_| {
            let year = [random.u32(..10_000), random.u32(..101) * 100 % 10_000, 9999][random.usize(..3)];
            let cell = format!("{year:04}{:02}{:02} ", random.u32(..18), random.u32(..33));
            spoiled(&mut random, cell)
        }));
        for keeps_9999 in [true, false] {
            for (cell, day) in cells.iter().zip(read_all(Usual::Date { keeps_9999 }, &cells)) {
                let text = String::from_utf8_lossy(cell.strip_suffix(b" ").unwrap_or(b"?"));
                let date = NaiveDate::parse_from_str(&text, "%Y%m%d")
                    .ok()
                    .filter(|date| (date.month(), date.day()) != (2, 29));
                let expected = match text.parse::<u32>() {
                    Err(_) => None,
                    Ok(..10_000) => Some(MIN),
                    Ok(99_990_000..) if !keeps_9999 => Some(MAX),
                    Ok(_) => date.map(|date| date.to_epoch_days()),
                };
                assert_eq!(day, expected.map(i64::from), "{text}");
            }
        }
    }

    #[test]
    fn a_time_is_read_as_chrono_reads_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let cells = Vec::from_iter((0..10_000).map(|_| {
            let cell = format!("{:02}{:02}{:02} ", random.u32(..26), random.u32(..62), random.u32(..62));
            spoiled(&mut random, cell)
        }));
        for (cell, milliseconds) in cells.iter().zip(read_all(Usual::Time, &cells)) {
            let number = String::from_utf8_lossy(cell.strip_suffix(b" ").unwrap_or(b"?")).parse::<u32>().ok();
            let time = number.and_then(|n| NaiveTime::from_hms_opt(n / 10_000, n / 100 % 100, n % 100));
            assert_eq!(milliseconds, time.map(|time| 1000 * i64::from(time.num_seconds_from_midnight())), "{cell:?}");
        }
    }
}
