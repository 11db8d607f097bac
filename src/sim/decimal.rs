//! Decimal numbers of up to 38 digits, read from and written as text.

use std::cmp::Ordering;

/// `digits` times ten to the `exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    negative: bool,
    digits: u128,
    exponent: i32,
}

impl Decimal {
    /// Reads `-1.5`, `1.5-` or `15E-1`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let unsigned = text.strip_prefix('-').or_else(|| text.strip_suffix('-'));
        let number = unsigned.unwrap_or(text.strip_prefix('+').unwrap_or(text));
        let (mantissa, exponent) = number.split_once(['E', 'e']).unwrap_or((number, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        let digits = digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse::<u128>().ok())??;
        let exponent = i32::from(exponent.parse::<i16>().ok()?) - i32::try_from(fraction.len()).ok()?;
        (digits < 10u128.pow(38)).then_some(Self { negative: unsigned.is_some() && digits > 0, digits, exponent })
    }

    pub fn precision(self) -> usize {
        self.digits.checked_ilog10().map_or(1, |log| log as usize + 1)
    }

    /// The same number with this many decimals, unless digits would be lost.
    pub fn with_scale(self, decimals: u8) -> Option<Self> {
        let exponent = -i32::from(decimals);
        let factor = 10u128.checked_pow(self.exponent.abs_diff(exponent));
        let digits = match self.digits {
            0 => 0,
            digits if self.exponent >= exponent => digits.checked_mul(factor?)?,
            digits => digits.is_multiple_of(factor?).then_some(digits / factor?)?,
        };
        Some(Self { digits, exponent, ..self })
    }

    /// Without an exponent, for a number whose exponent is not positive.
    pub fn plain(self) -> String {
        let decimals = self.exponent.unsigned_abs() as usize;
        let mut text = format!("{}{:02$}", self.sign(), self.digits, decimals + 1);
        if decimals > 0 {
            text.insert(text.len() - decimals, '.');
        }
        text
    }

    /// Plain, or scientific where that would need added zeros: IEEE 754's rule for decimal floats.
    pub fn text(self) -> String {
        if self.exponent <= 0 && self.magnitude() >= -6 {
            return self.plain();
        }
        let mantissa = Self { exponent: 1 - self.precision() as i32, ..self };
        format!("{}E{:+}", mantissa.plain(), self.magnitude())
    }

    /// The text with as many digits as fit in `width` characters.
    pub fn rounded_to_fit(self, width: usize) -> Option<String> {
        let rounded = |dropped: u32| {
            let unit = 10u128.pow(dropped);
            Self { digits: (self.digits + unit / 2) / unit, exponent: self.exponent + dropped as i32, ..self }.text()
        };
        (0..self.precision() as u32).map(rounded).find(|text| text.len() <= width)
    }

    /// The exact difference, unless it is too long.
    pub fn minus(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let signed = |number: Self| {
            let digits =
                (number.digits as i128).checked_mul(10i128.checked_pow(number.exponent.abs_diff(exponent))?)?;
            Some(if number.negative { -digits } else { digits })
        };
        let difference = signed(self)?.checked_sub(signed(other)?)?;
        Some(Self { negative: difference < 0, digits: difference.unsigned_abs(), exponent })
    }

    pub fn compare(self, other: Self) -> Ordering {
        let size = |n: Self| (n.digits > 0).then(|| (n.magnitude(), n.digits * 10u128.pow(38 - n.precision() as u32)));
        let order = size(self).cmp(&size(other));
        other.negative.cmp(&self.negative).then(if self.negative { order.reverse() } else { order })
    }

    /// The power of ten of the first digit.
    fn magnitude(self) -> i32 {
        self.exponent + self.precision() as i32 - 1
    }

    fn sign(self) -> &'static str {
        if self.negative { "-" } else { "" }
    }
}
