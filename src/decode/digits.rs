//! Reads eight digits at a time, in the lanes of one integer.

const LANES: u64 = 0x0101_0101_0101_0101;
const BLANKS: u128 = u128::from_ne_bytes([b' '; 16]);

/// The number that eight characters spell, if all are digits. The first is in the lowest byte.
#[inline]
pub fn eight(characters: u64) -> Option<u32> {
    let digits = characters ^ (LANES * 0x30);
    let are_digits = (digits | digits.wrapping_add(LANES * 6)) & (LANES * 0xf0) == 0;
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_ffff_0000_ffff;
    are_digits.then_some(fours.wrapping_mul(10_000).wrapping_add(fours >> 32) as u32)
}

/// The usual form of a packed number in its slot: blanks, up to 16 characters with all `scale` decimals, and a blank or
/// a minus. Gives its units and its length without blanks. No branch depends on that length, which varies by row.
#[inline]
pub fn right_aligned(cell: &[u8], scale: u8) -> Option<(i64, usize)> {
    let (&last, before) = cell.split_last()?;
    let (is_negative, body) = (last == b'-', if matches!(last, b'-' | b' ') { before } else { cell });
    let mut text = match body.split_last_chunk::<16>() {
        Some((head, tail)) => head.iter().all(|&byte| byte == b' ').then_some(u128::from_le_bytes(*tail))?,
        None => {
            let mut padded = [b' '; 16];
            padded[16 - body.len()..].copy_from_slice(body);
            u128::from_le_bytes(padded)
        }
    };
    let blanks = (text ^ BLANKS).trailing_zeros() / 8;
    let point = 15_u32.checked_sub(scale.into()).filter(|&point| blanks < point)?;
    text |= (BLANKS >> 1) & ((1 << (8 * blanks)) - 1);
    if scale > 0 {
        let whole = (1 << (8 * point)) - 1;
        text = ((text >> (8 * point)) as u8 == b'.').then_some(text & !whole << 8 | (text & whole) << 8 | 0x30)?;
    }
    let units = i64::from(eight(text as u64)?) * 100_000_000 + i64::from(eight((text >> 64) as u64)?);
    Some((if is_negative { -units } else { units }, 16 - blanks as usize + usize::from(is_negative)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_as_the_standard_library_reads_it_or_not_at_all() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let (scale, digits) = (random.u8(..5), random.usize(1..14));
            let mut number = |count| String::from_iter((0..count).map(|_| random.digit(10)));
            let text = [number(digits), number(scale.into())].join(if scale > 0 { "." } else { "" });
            let mut cell = format!("{text:>0$}{1}", random.usize(..24), ["", " ", "-"][random.usize(..3)]).into_bytes();
            if random.bool() {
                let place = random.usize(..cell.len());
                cell[place] = b" -.*/:0\xb5"[random.usize(..8)];
            }
            if let Some((units, length)) = right_aligned(&cell, scale) {
                let text = str::from_utf8(&cell).unwrap().trim();
                let digits = text.strip_suffix('-').unwrap_or(text);
                assert_eq!(digits.split_once('.').map_or(0, |(_, decimals)| decimals.len() as u8), scale, "{text}");
                let sign = if digits == text { 1 } else { -1 };
                assert_eq!((units, length), (sign * digits.replacen('.', "", 1).parse::<i64>().unwrap(), text.len()));
                read += 1;
            }
        }
        assert!(read > 20_000, "{read}");
    }
}
