//! Numbers as ABAP writes them.

/// A decimal number in units of its `scale`th decimal, or `None` if `text` is no number or would have to be rounded.
/// The minus may lead or trail, and an exponent may follow.
pub fn parse_units(text: &[u8], scale: u8) -> Option<i128> {
    let (negative, text) = match text {
        [digits @ .., b'-'] | [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    let (mut units, mut digits, mut point, mut exponent) = (0_u128, 0, None, 0);
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' if digits < 38 => {
                units = units * 10 + u128::from(byte - b'0');
                digits += 1;
            }
            b'.' if point.is_none() => point = Some(digits),
            b'E' => {
                exponent = i32::from(std::str::from_utf8(&text[at + 1..]).ok()?.parse::<i16>().ok()?);
                break;
            }
            _ => return None,
        }
    }
    let shift = i32::from(scale) + exponent - (digits - point.unwrap_or(digits));
    if shift != 0 && units != 0 {
        let factor = 10_u128.checked_pow(shift.unsigned_abs())?;
        units = if shift > 0 { units.checked_mul(factor)? } else { (units % factor == 0).then(|| units / factor)? };
    }
    let units = i128::try_from(units).ok().filter(|_| digits > 0)?;
    Some(if negative { -units } else { units })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_exact_or_refused() {
        let cents = |text: &str| parse_units(text.as_bytes(), 2);
        assert_eq!(cents("2949.00-"), Some(-294_900));
        assert_eq!(cents("-0.5"), Some(-50));
        assert_eq!(cents("1.25E+3"), Some(125_000));
        assert_eq!(cents("1.2500"), Some(125));
        for wrong in ["1.005", "*291847608.00", "", "-", ".", "1.2.3", "1 2", "1E99"] {
            assert_eq!(cents(wrong), None, "{wrong}");
        }
    }
}
