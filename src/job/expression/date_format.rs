//! .NET's format strings for dates, in the invariant culture.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, Timelike};

use super::{Result, dates};

enum Part {
    Plain(char),
    /// A letter, and how often it stands in a row.
    Run(char, usize),
}

fn parts(format: &str) -> Result<Vec<Part>> {
    let format = match format {
        "s" => "yyyy-MM-ddTHH:mm:ss",
        "u" => "yyyy-MM-dd HH:mm:ssZ",
        "o" | "O" => "yyyy-MM-ddTHH:mm:ss.fffffffzzz",
        _ if format.chars().count() < 2 => {
            return Err(format!("the format {format:?} depends on the culture; write one such as \"yyyyMMdd\"").into());
        }
        // .NET would print these letters as they are, and SAP would get no date.
        _ if format.contains("YY") || format.contains("DD") => {
            return Err(format!("in the format {format:?}, write yyyy and dd in lower case: \"yyyyMMdd\"").into());
        }
        _ if format.contains("yymm") || format.contains("yy-mm") => {
            return Err(format!("in the format {format:?}, mm is the minute; write MM for the month").into());
        }
        _ => format,
    };
    let (mut chars, mut parts) = (format.chars().peekable(), Vec::new());
    while let Some(c) = chars.next() {
        match c {
            '\\' => parts.extend(chars.next().map(Part::Plain)),
            '\'' | '"' => parts.extend(chars.by_ref().take_while(|&next| next != c).map(Part::Plain)),
            '%' => {}
            'y' | 'M' | 'd' | 'H' | 'h' | 'm' | 's' | 'f' | 't' | 'z' => {
                parts.push(Part::Run(c, 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count()));
            }
            'F' | 'g' | 'K' => {
                return Err(format!("the format letter {c} is not supported; quote it to print it").into());
            }
            _ => parts.push(Part::Plain(c)),
        }
    }
    Ok(parts)
}

pub(super) fn print(date: &DateTime<FixedOffset>, format: &str) -> Result<String> {
    let named = |code| date.format(code).to_string();
    let printed = parts(format)?.into_iter().map(|part| {
        let (letter, count) = match part {
            Part::Plain(c) => return c.into(),
            Part::Run(letter, count) => (letter, count),
        };
        let padded = |number: u32| format!("{number:0width$}", width = count.min(2));
        match (letter, count) {
            ('y', ..=2) => padded(date.year() as u32 % 100),
            ('y', _) => format!("{:0width$}", date.year(), width = count.min(9)),
            ('M', 3) => named("%b"),
            ('M', 4..) => named("%B"),
            ('M', _) => padded(date.month()),
            ('d', 3) => named("%a"),
            ('d', 4..) => named("%A"),
            ('d', _) => padded(date.day()),
            ('H', _) => padded(date.hour()),
            ('h', _) => padded(date.hour12().1),
            ('m', _) => padded(date.minute()),
            ('s', _) => padded(date.second()),
            ('f', _) => named("%9f").chars().take(count).collect(),
            ('t', _) => named("%p").chars().take(count).collect(),
            (_, 1) => format!("{:+}", date.offset().local_minus_utc() / 3_600),
            (_, 2) => named("%:::z"),
            _ => named("%:z"),
        }
    });
    Ok(printed.collect())
}

/// Takes the letters that stand for numbers: `yyyy`, `MM`, `dd`, `HH`, `mm` and `ss`.
pub(super) fn read(text: &str, format: &str) -> Result<NaiveDateTime> {
    let mismatch = || format!("{text:?} is no date of the format {format:?}");
    let (mut rest, mut numbers) = (text, [1, 1, 1, 0, 0, 0]);
    for part in parts(format)? {
        rest = match part {
            Part::Plain(c) => rest.strip_prefix(c).ok_or_else(mismatch)?,
            Part::Run(letter, count) => {
                let is_number = if letter == 'y' { count == 4 } else { count <= 2 };
                let place = "yMdHms".find(letter).filter(|_| is_number);
                let place = place.ok_or("a date is read by yyyy, MM, dd, HH, mm and ss alone")?;
                let length = rest.bytes().take(count.max(2)).take_while(u8::is_ascii_digit).count();
                numbers[place] = rest[..length].parse().ok().filter(|_| length >= count).ok_or_else(mismatch)?;
                &rest[length..]
            }
        };
    }
    dates::from_parts(&numbers).ok().filter(|_| rest.is_empty()).ok_or_else(|| mismatch().into())
}
