//! Exact decimal numbers, and ABAP's two ways of storing them: packed and decimal floating point.

use std::fmt;
use std::str::FromStr;

/// `digits` times ten to the power of `exponent`. 42.0 and 42 differ, as they do in a DECFLOAT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    pub digits: i128,
    pub exponent: i16,
}

impl Decimal {
    /// The digits of the same number with another exponent, unless some would be lost.
    pub fn digits_at(self, exponent: i16) -> Option<i128> {
        let factor = 10i128.checked_pow(self.exponent.abs_diff(exponent).into());
        match self.digits {
            0 => Some(0),
            digits if exponent <= self.exponent => digits.checked_mul(factor?),
            digits => factor.filter(|factor| digits % factor == 0).map(|factor| digits / factor),
        }
    }

    fn signed(negative: bool, magnitude: i128, exponent: i16) -> Self {
        Self { digits: if negative { -magnitude } else { magnitude }, exponent }
    }

    /// Reads two digits a byte, with the sign in place of the last.
    #[inline]
    pub fn from_packed(bytes: &[u8], decimals: u8) -> Option<Self> {
        let (last, pairs) = bytes.split_last().filter(|(_, pairs)| pairs.len() < 16)?;
        let (mut magnitude, mut are_digits, sign) = (0, last >> 4 < 10, last & 15);
        for pair in pairs {
            are_digits &= (pair >> 4 < 10) & (pair & 15 < 10);
            magnitude = magnitude * 100 + i128::from(pair - 6 * (pair >> 4));
        }
        let magnitude = magnitude * 10 + i128::from(last >> 4);
        (are_digits && (sign > 9 || magnitude == 0))
            .then(|| Self::signed(matches!(sign, 0xb | 0xd), magnitude, -i16::from(decimals)))
    }

    pub(super) fn to_packed(self, length: usize, decimals: u8) -> Option<Vec<u8>> {
        let digits = self.digits_at(-i16::from(decimals))?.unsigned_abs();
        let sign = if self.digits < 0 { 'd' } else { 'c' };
        let width = (2 * length.min(16)).checked_sub(1)?;
        hex::decode(format!("{digits:0width$}{sign}")).ok().filter(|bytes| bytes.len() == length)
    }

    /// Reads an IEEE 754 decimal64 or decimal128 with densely packed digits, little-endian. Infinity and NaN are none.
    pub(super) fn from_decfloat(bytes: &[u8]) -> Option<Self> {
        let Format { declets, exponent_bits, bias } = Format::of(bytes.len())?;
        let bits = bytes.iter().rfold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
        let head = (bits >> (10 * declets)) as u32;
        let (high_exponent, first_digit) = match head >> exponent_bits & 31 {
            30.. => return None,
            combination @ 24.. => (combination >> 1 & 3, 8 | combination & 1),
            combination => (combination >> 3, combination & 7),
        };
        let exponent = (high_exponent << exponent_bits | head & ((1 << exponent_bits) - 1)) as i16 - bias;
        let groups = (0..declets).map(|index| from_declet((bits >> (10 * index)) as u16 & 0x3ff));
        let magnitude = groups.rfold(i128::from(first_digit), |sum, group| sum * 1000 + i128::from(group));
        Some(Self::signed(head >> (exponent_bits + 5) == 1, magnitude, exponent))
    }

    pub(super) fn to_decfloat(self, length: usize) -> Option<Vec<u8>> {
        let Format { declets, exponent_bits, bias } = Format::of(length)?;
        // The exponent given is kept where the format has room for it.
        let (lowest, highest) = (-bias, (3 << exponent_bits) - 1 - bias);
        let (exponent, mut rest) = (self.exponent.clamp(lowest, highest)..=highest).take(39).find_map(|exponent| {
            let magnitude = self.digits_at(exponent)?.unsigned_abs();
            (magnitude < 10u128.pow(3 * declets + 1)).then_some(((exponent + bias) as u128, magnitude))
        })?;
        let mut bits = 0;
        for index in 0..declets {
            // Where several declets mean the same, the lowest is the canonical one.
            let declet = (0..1024).find(|&declet| u128::from(from_declet(declet)) == rest % 1000)?;
            bits |= u128::from(declet) << (10 * index);
            rest /= 1000;
        }
        let high_exponent = exponent >> exponent_bits;
        let combination = if rest < 8 { high_exponent << 3 | rest } else { 24 | high_exponent << 1 | rest & 1 };
        let head =
            (u128::from(self.digits < 0) << 5 | combination) << exponent_bits | exponent & ((1 << exponent_bits) - 1);
        Some((head << (10 * declets) | bits).to_le_bytes()[..length].to_vec())
    }
}

struct Format {
    /// Groups of three digits in ten bits.
    declets: u32,
    /// Without the two that share a field with the first digit.
    exponent_bits: u32,
    bias: i16,
}

impl Format {
    fn of(length: usize) -> Option<Self> {
        match length {
            8 => Some(Self { declets: 5, exponent_bits: 8, bias: 398 }),
            16 => Some(Self { declets: 11, exponent_bits: 12, bias: 6176 }),
            _ => None,
        }
    }
}

/// Each digit has its lowest bit in a fixed place. The other seven bits say which digits are 8 or 9, and hold the rest.
fn from_declet(bits: u16) -> u16 {
    let (a, b, c) = (bits >> 7 & 6, bits >> 4 & 6, bits & 6);
    let (hundreds, tens, ones) = match (bits & 8, c, b) {
        (0, _, _) => (a, b, c),
        (_, 0, _) => (a, b, 8),
        (_, 2, _) => (a, 8, b),
        (_, 4, _) => (8, b, a),
        (_, _, 0) => (8, 8, a),
        (_, _, 2) => (8, a, 8),
        (_, _, 4) => (a, 8, 8),
        _ => (8, 8, 8),
    };
    100 * (hundreds | bits >> 7 & 1) + 10 * (tens | bits >> 4 & 1) + (ones | bits & 1)
}

impl FromStr for Decimal {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) =
            number.split_once('.').filter(|(_, rest)| !rest.starts_with(['+', '-'])).unwrap_or((number, ""));
        let exponent = i64::from(exponent.parse::<i32>()?) - fraction.len() as i64;
        Ok(Self { digits: [whole, fraction].concat().parse()?, exponent: exponent.to_string().parse()? })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = usize::from(self.exponent.unsigned_abs());
        match self.exponent {
            0 => write!(out, "{}", self.digits),
            -40..0 => {
                let digits = format!("{:01$}", self.digits.unsigned_abs(), places + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places);
                write!(out, "{}{whole}.{fraction}", if self.digits < 0 { "-" } else { "" })
            }
            exponent => write!(out, "{}E{exponent:+}", self.digits),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decimal(text: &str) -> Decimal {
        text.parse().unwrap()
    }

    #[test]
    fn decimal64_has_the_standards_bit_patterns() {
        for (text, bits) in [
            ("-7.50", 0xa230_0000_0000_03d0_u64),
            ("1", 0x2238_0000_0000_0001),
            ("9999999999999999E+369", 0x77fc_ff3f_cff3_fcff),
            ("1E-398", 0x0000_0000_0000_0001),
        ] {
            assert_eq!(decimal(text).to_decfloat(8).unwrap(), bits.to_le_bytes(), "{text}");
            assert_eq!(Decimal::from_decfloat(&bits.to_le_bytes()).unwrap().to_string(), text);
        }
        assert_eq!(Decimal::from_decfloat(&0x7800_0000_0000_0000_u64.to_le_bytes()), None, "infinity");
    }

    #[test]
    fn declets_cover_every_group_of_three_digits() {
        let groups: std::collections::BTreeSet<u16> = (0..1024).map(from_declet).collect();
        assert!(groups.into_iter().eq(0..1000));
    }

    #[test]
    fn a_number_that_does_not_fit_is_refused_and_not_rounded() {
        assert_eq!(decimal("-1.5").to_packed(2, 2).unwrap(), [0x15, 0x0d]);
        assert_eq!(decimal("1.500").to_packed(2, 2).unwrap(), [0x15, 0x0c]);
        assert_eq!(decimal("1.505").to_packed(2, 2), None);
        assert_eq!(decimal("10").to_packed(2, 2), None);
        assert_eq!(decimal("12345678901234567").to_decfloat(8), None);
        assert_eq!(decimal("10000000000000000").to_decfloat(8), decimal("1000000000000000E1").to_decfloat(8));
        assert_eq!(decimal("1E400").to_decfloat(8), None);
        for text in ["", ".", "1.2.3", ".-5", "1E99999", "one"] {
            assert!(text.parse::<Decimal>().is_err(), "{text}");
        }
    }
}
