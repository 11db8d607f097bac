//! Selection ranges: the rows of sign, option, low and high by which extractors are filtered.

use std::fmt;
use std::str::FromStr;

use super::parse::checked;
use super::{DataType, Field, parse_units};

/// How a field is compared with `low` and `high`. The order is that of the bits in a DataSource's SELOPTS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RangeOption {
    Equal,
    Between,
    /// `*` stands for any text and `+` for one character; `#` makes the next character plain.
    Pattern,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
    NotEqual,
    NotBetween,
    NotPattern,
}

/// Each option with SAP's code, and the other ways to write it.
const OPTIONS: [(RangeOption, &[&str]); 10] = [
    (RangeOption::Equal, &["EQ", "=", "equal", "in"]),
    (RangeOption::Between, &["BT", "between"]),
    (RangeOption::Pattern, &["CP", "pattern"]),
    (RangeOption::Greater, &["GT", ">", "greater"]),
    (RangeOption::GreaterOrEqual, &["GE", ">=", "greaterorequal"]),
    (RangeOption::Less, &["LT", "<", "less"]),
    (RangeOption::LessOrEqual, &["LE", "<=", "lessorequal"]),
    (RangeOption::NotEqual, &["NE", "<>", "!=", "notequal"]),
    (RangeOption::NotBetween, &["NB", "notbetween"]),
    (RangeOption::NotPattern, &["NP", "notpattern"]),
];

impl RangeOption {
    /// SAP's two letters.
    pub fn code(self) -> &'static str {
        OPTIONS[self as usize].1[0]
    }

    /// Whether a DataSource's field with the bit mask SELOPTS takes this option. Zero stands for EQ and BT.
    pub fn is_in(self, selopts: u32) -> bool {
        (if selopts == 0 { 0b11 } else { selopts }) >> self as u32 & 1 == 1
    }

    pub fn has_high(self) -> bool {
        matches!(self, Self::Between | Self::NotBetween)
    }

    pub fn is_pattern(self) -> bool {
        matches!(self, Self::Pattern | Self::NotPattern)
    }
}

impl FromStr for RangeOption {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.replace([' ', '_', '-'], "");
        let found = OPTIONS.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(&word)));
        found.map(|(option, _)| *option).ok_or_else(|| {
            format!("option takes one of {}, not {text:?}", OPTIONS.map(|(_, names)| names[0]).join(", "))
        })
    }
}

/// One row of a range. A field passes if it fits any of its including rows, or has none, and fits no excluding row.
/// A record is selected if all its fields pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selection {
    /// In upper case.
    pub field: String,
    pub excludes: bool,
    pub option: RangeOption,
    pub low: String,
    /// Empty unless the option has two bounds.
    pub high: String,
}

impl Selection {
    /// The rows of one entry in a job's `selections`: one for each of `lows`, which may come from a list.
    /// As on SAP's screens, the option is by default BT with a `high`, CP with a `*`, and else EQ.
    pub fn rows(
        field: &str,
        sign: Option<&str>,
        option: Option<&str>,
        lows: &[String],
        high: Option<&str>,
    ) -> Result<Vec<Self>, String> {
        let field = field.trim().to_uppercase();
        let excludes = match sign.unwrap_or("I").trim().to_uppercase().as_str() {
            "I" | "INCLUDE" => false,
            "E" | "EXCLUDE" => true,
            other => return Err(format!("sign takes I (include) or E (exclude), not {other:?}")),
        };
        let (stated, high) = (option.map(str::parse).transpose()?, high.unwrap_or_default().trim_end());
        if lows.is_empty() && !excludes {
            return Err(format!("the list of values for {field} is empty, which SAP would read as every value"));
        }
        let row = |low: &String| {
            let option = match stated {
                Some(option) => option,
                None if !high.is_empty() => RangeOption::Between,
                None if low.contains('*') => RangeOption::Pattern,
                None => RangeOption::Equal,
            };
            match (option.has_high(), high.is_empty()) {
                (true, true) => Err(format!("option {} on {field} needs a high value", option.code())),
                (false, false) => Err(format!("option {} on {field} takes no high value", option.code())),
                _ => Ok(Self { field: field.clone(), excludes, option, low: low.trim_end().into(), high: high.into() }),
            }
        };
        lows.iter().map(row).collect()
    }

    /// `I` or `E`.
    pub fn sign(&self) -> &'static str {
        if self.excludes { "E" } else { "I" }
    }

    /// This row with its values as `field` stores them: zeros in front of numbers, dates as `YYYYMMDD`.
    pub fn stored(&self, field: &Field) -> Result<Self, String> {
        use DataType::*;
        if self.option.is_pattern() {
            return match field.data_type {
                Char | Client | Numc | Period | Date | Time | LongChar | String => Ok(self.clone()),
                _ => Err(format!("a pattern needs a text field, and {} is {}", field.name, field.type_code)),
            };
        }
        let low = stored_value(field, &self.low)?;
        if !self.option.has_high() {
            return Ok(Self { low, ..self.clone() });
        }
        let high = stored_value(field, &self.high)?;
        let number = |text: &str| text.parse::<f64>().ok().filter(|_| field.is_number() || field.data_type == Float);
        if number(&low).zip(number(&high)).map_or(low > high, |(low, high)| low > high) {
            return Err(format!("the range of {} is empty: low '{low}' lies above high '{high}'", field.name));
        }
        Ok(Self { low, high, ..self.clone() })
    }

    /// The pattern in `low` for SQL's LIKE, with a backslash as the escape.
    pub fn like_pattern(&self) -> String {
        let (mut like, mut chars) = (String::new(), self.low.chars());
        while let Some(c) = chars.next() {
            match c {
                '*' => like.push('%'),
                '+' => like.push('_'),
                _ => {
                    let plain = if c == '#' { chars.next().unwrap_or(c) } else { c };
                    like.extend("%_\\".contains(plain).then_some('\\'));
                    like.push(plain);
                }
            }
        }
        like
    }

    /// The same text for the same rows in any order. Targets store it, to notice a change after an initialisation.
    pub fn fingerprint(rows: &[Self]) -> String {
        let sorted: std::collections::BTreeSet<_> = rows.iter().collect();
        sorted.into_iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = super::condition::quoted;
        write!(f, "{} {} {} {}", self.field, self.sign(), self.option.code(), quoted(&self.low))?;
        if self.option.has_high() { write!(f, " {}", quoted(&self.high)) } else { Ok(()) }
    }
}

fn stored_value(field: &Field, value: &str) -> Result<String, String> {
    let value = match field.data_type {
        DataType::String | DataType::LongChar => return Ok(value.into()),
        _ if value.is_empty() => return Ok(field.initial_text()),
        _ => checked(field, field.stored_form(value))?,
    };
    let units = parse_units(value.as_bytes(), field.decimals).filter(|_| field.is_number());
    Ok(units.map_or(value, |units| field.number_text(units)))
}
