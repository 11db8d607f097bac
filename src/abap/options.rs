//! The settings that shape a read. A system, a job and `SET` all spell them alike.

use super::{DateRules, Replacement};

/// How a table is read and what its values become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadOptions {
    pub dates: DateRules,
    /// Moves the decimal point of amounts to where their currency has it.
    pub adjust_currency_decimals: bool,
    /// Whether filters are sent to SAP.
    pub pushdown: bool,
    /// Bytes that one page may take in SAP's memory.
    pub package_size: usize,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { dates: DateRules::default(), adjust_currency_decimals: false, pushdown: true, package_size: 64 << 20 }
    }
}

impl ReadOptions {
    /// Every key that [`set`](Self::set) takes.
    pub const KEYS: [&str; 7] = [
        "converts_dates",
        "min_date_replacement",
        "max_date_replacement",
        "invalid_date_replacement",
        "adjust_currency_decimals",
        "pushdown",
        "package_size",
    ];

    /// Sets one option from its text.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let switch = || {
            let parsed = value.trim().to_ascii_lowercase().parse();
            parsed.map_err(|_| format!("{key} takes true or false, not {value:?}"))
        };
        let replacement = |special: Option<Replacement>| match value.parse() {
            Ok(word @ (Replacement::Keep | Replacement::Error)) if Some(word) != special => {
                Err(format!("{key} takes a date or \"null\", not {value:?}"))
            }
            parsed => parsed.map_err(|problem| format!("{key}: {problem}")),
        };
        match key {
            "converts_dates" => self.dates.converts = switch()?,
            "min_date_replacement" => self.dates.min = replacement(None)?,
            "max_date_replacement" => self.dates.max = replacement(Some(Replacement::Keep))?,
            "invalid_date_replacement" => self.dates.invalid = replacement(Some(Replacement::Error))?,
            "adjust_currency_decimals" => self.adjust_currency_decimals = switch()?,
            "pushdown" => self.pushdown = switch()?,
            "package_size" => {
                let bytes = value.trim().parse().ok().filter(|bytes| (1..=1 << 30).contains(bytes));
                self.package_size =
                    bytes.ok_or_else(|| format!("{key} takes a number of bytes up to 1073741824, not {value:?}"))?;
            }
            _ => return Err(format!("unknown setting {key}; there are {}", Self::KEYS.join(", "))),
        }
        Ok(())
    }
}
