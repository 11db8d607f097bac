//! The type of a CSV column: the narrowest that holds every value without loss or guess, else text.

use std::collections::HashMap;

use chrono::{NaiveDate, NaiveDateTime};
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, TimeUnit};

/// In the metadata of a column whose values need respelling before Arrow can parse them.
const SPELLING: &str = "csv.spelling";
/// Longer integers are identifiers.
const INTEGER_DIGITS: usize = 18;

/// A way to write values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    /// `-1234.50`
    Plain,
    /// `1,234.50`, or `1234.50-` as SAP's lists have it.
    Point,
    /// `1.234,50`
    Comma,
    /// `2024-01-31`
    IsoDate,
    /// `31.01.2024`
    DottedDate,
    Timestamp,
    Boolean,
}

use Spelling::{Boolean, Comma, DottedDate, IsoDate, Plain, Point, Timestamp};

const SPELLINGS: [Spelling; 7] = [Plain, Point, Comma, IsoDate, DottedDate, Timestamp, Boolean];

impl Spelling {
    /// The spelling that inference noted on a field.
    pub fn of(field: &Field) -> Option<Self> {
        let noted = field.metadata().get(SPELLING)?;
        SPELLINGS.into_iter().find(|spelling| spelling.example() == Some(noted))
    }

    /// Of the spellings that Arrow can't parse as they are.
    fn example(self) -> Option<&'static str> {
        match self {
            Point => Some("1,234.50"),
            Comma => Some("1.234,50"),
            DottedDate => Some("31.01.2024"),
            Plain | IsoDate | Timestamp | Boolean => None,
        }
    }

    /// Puts `value` in `plain` as Arrow spells it. `None` if it is not spelled this way.
    pub fn respell(self, value: &str, plain: &mut String) -> Option<()> {
        plain.clear();
        let fits = match self {
            Plain => return number(value, '.', ',', plain).filter(|()| plain == value),
            Point => return number(value, '.', ',', plain),
            Comma => return number(value, ',', '.', plain),
            DottedDate => {
                let date = NaiveDate::parse_from_str(value, "%d.%m.%Y").ok().filter(|_| value.len() == 10)?;
                return date.format("%F").write_to(plain).ok();
            }
            IsoDate => value.len() == 10 && NaiveDate::parse_from_str(value, "%F").is_ok(),
            Timestamp => {
                let parses = |format: &&str| NaiveDateTime::parse_from_str(value, format).is_ok();
                (19..=26).contains(&value.len()) && ["%FT%T%.f", "%F %T%.f"].iter().any(parses)
            }
            Boolean => value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false"),
        };
        fits.then(|| plain.push_str(value))
    }
}

/// A leading zero or plus makes a key or a telephone number, so neither counts as a number.
fn number(value: &str, mark: char, separator: char, plain: &mut String) -> Option<()> {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let magnitude = value.strip_prefix('-').or_else(|| value.strip_suffix('-')).inspect(|_| plain.push('-'));
    let magnitude = magnitude.unwrap_or(value);
    let (whole, fraction) = magnitude.split_once(mark).map_or((magnitude, None), |(whole, rest)| (whole, Some(rest)));
    if whole.starts_with('0') && whole != "0" {
        return None;
    }
    for (index, group) in whole.split(separator).enumerate() {
        let sized = if index == 0 { group.len() <= 3 || group == whole } else { group.len() == 3 };
        (sized && digits(group)).then(|| plain.push_str(group))?;
    }
    fraction.map_or(Some(()), |fraction| digits(fraction).then(|| plain.extend([".", fraction])))
}

/// Whether text in the place of a column's name is rather a key, a number or a date.
pub(super) fn is_value(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_digit() || ".,-".contains(c))
}

/// A spelling that has fitted every value so far, and the digits it needed before and after the decimal mark.
struct Candidate {
    spelling: Spelling,
    whole: usize,
    scale: usize,
}

pub(super) struct Column {
    candidates: Vec<Candidate>,
    filled: bool,
    plain: String,
}

impl Default for Column {
    fn default() -> Self {
        let candidates = SPELLINGS.map(|spelling| Candidate { spelling, whole: 0, scale: 0 }).into();
        Self { candidates, filled: false, plain: String::new() }
    }
}

impl Column {
    pub fn see(&mut self, value: &str) {
        if value.is_empty() {
            return;
        }
        self.filled = true;
        self.candidates.retain_mut(|candidate| {
            let fits = candidate.spelling.respell(value, &mut self.plain).is_some();
            let (whole, fraction) = self.plain.split_once('.').unwrap_or((&self.plain, ""));
            candidate.whole = candidate.whole.max(whole.trim_start_matches('-').len());
            candidate.scale = candidate.scale.max(fraction.len());
            fits
        });
    }

    pub fn field(&self, name: String, comma_separated: bool) -> Field {
        let scale = |wanted| self.candidates.iter().find(|found| found.spelling == wanted).map(|found| found.scale);
        // Where commas don't separate values they may mark decimals, and 1.234 may be over a thousand.
        let ambiguous = !comma_separated && scale(Point).zip(scale(Comma)).is_some_and(|(point, comma)| point != comma);
        let Some(best) = self.candidates.first().filter(|_| self.filled && !ambiguous) else {
            return Field::new(name, DataType::Utf8, true);
        };
        let data_type = match (best.spelling, best.scale, u8::try_from(best.whole + best.scale)) {
            (IsoDate | DottedDate, ..) => DataType::Date32,
            (Timestamp, ..) => DataType::Timestamp(TimeUnit::Microsecond, None),
            (Boolean, ..) => DataType::Boolean,
            (_, 0, _) if best.whole <= INTEGER_DIGITS => DataType::Int64,
            (_, 1.., Ok(precision @ ..=DECIMAL128_MAX_PRECISION)) => DataType::Decimal128(precision, best.scale as i8),
            _ => return Field::new(name, DataType::Utf8, true),
        };
        let noted = best.spelling.example().map(|example| (SPELLING.to_owned(), example.to_owned()));
        Field::new(name, data_type, true).with_metadata(HashMap::from_iter(noted))
    }
}
