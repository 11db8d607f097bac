use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};

use super::*;
use crate::decode::cells::SLACK;
use crate::decode::temporal::{MAX, MIN};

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
fn a_number_in_a_page_is_read_as_the_standard_library_reads_it_or_not_at_all() {
    let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
    for scale in 0..7 {
        let (mut page, mut spans, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..2_000 {
            let (whole, sign) = (random.usize(..19), ["", "-"][random.usize(..2)]);
            let mut number = |count| String::from_iter((0..count).map(|_| random.digit(10)));
            let cell = [number(whole), number(scale.into())].join(if scale > 0 { "." } else { "" });
            let start = page.len();
            page.extend(if cell.is_empty() { Vec::new() } else { spoiled(&mut random, format!("{sign}{cell}")) });
            spans.push(Span::new(start, page.len()));
        }
        Usual::Number { scale, limits: (-i128::MAX, i128::MAX), doubtful_from: 0 }.gather(&page, &spans, &mut values);
        for (span, &units) in spans.iter().zip(&values).filter(|(_, units)| **units != UNUSUAL) {
            let text = str::from_utf8(span.of(&page)).unwrap();
            assert_eq!(text.split_once('.').map_or(0, |(_, decimals)| decimals.len() as u8), scale, "{text}");
            assert_eq!(Ok(units), text.replacen('.', "", 1).parse(), "{text}");
            read += 1;
        }
    }
    assert!(read > 7_000, "{read}");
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
            let date =
                NaiveDate::parse_from_str(&text, "%Y%m%d").ok().filter(|date| (date.month(), date.day()) != (2, 29));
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
