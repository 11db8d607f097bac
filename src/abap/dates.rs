//! What becomes of stored dates that no calendar has.

use std::str::FromStr;

use chrono::NaiveDate;

/// The stand-in for one kind of odd date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    /// Days since 1970-01-01.
    Date(i32),
    Null,
    /// Valid dates of the year 9999 stay as they are.
    Keep,
    /// The read fails.
    Error,
}

impl FromStr for Replacement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        Ok(match text.to_ascii_lowercase().as_str() {
            "null" => Self::Null,
            "keep" => Self::Keep,
            "error" => Self::Error,
            _ => {
                let format = match text.len() {
                    8 => "%Y%m%d",
                    _ => "%Y-%m-%d",
                };
                let date = NaiveDate::parse_from_str(text, format).ok();
                let date = date
                    .filter(|_| matches!(text.len(), 8 | 10))
                    .ok_or_else(|| format!("{text:?} is not a date; write 2099-12-31, 20991231 or \"null\""))?;
                Self::Date(date.to_epoch_days())
            }
        })
    }
}

/// How DATS fields are read. The replacements are tested in the order of the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateRules {
    /// When false, a date is its eight characters as text.
    pub converts: bool,
    /// For the year 0000 and for blanks.
    pub min: Replacement,
    /// For the year 9999.
    pub max: Replacement,
    /// For anything else that is no date.
    pub invalid: Replacement,
}

impl Default for DateRules {
    fn default() -> Self {
        Self {
            converts: true,
            min: Replacement::Date(0),
            max: Replacement::Date(47_481), // 2099-12-31
            invalid: Replacement::Date(1),
        }
    }
}
