//! Reads eight digits at a time, in the lanes of one integer. The first character is in its lowest byte.

pub const LANES: u64 = 0x0101_0101_0101_0101;
pub const BLANKS: u64 = LANES * b' ' as u64;
pub const ZEROS: u64 = LANES * b'0' as u64;

#[inline(always)]
pub fn are_digits(characters: u64) -> bool {
    let digits = characters ^ ZEROS;
    (digits | digits.wrapping_add(LANES * 6)) & (LANES * 0xf0) == 0
}

/// In each 16 bits, the number that two digits spell.
#[inline(always)]
pub fn pairs(digits: u64) -> u64 {
    let digits = digits & (LANES * 0x0f);
    (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff
}

/// The number that eight digits spell.
#[inline(always)]
pub fn value(digits: u64) -> u32 {
    let pairs = pairs(digits);
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    fours as u32 * 10_000 + (fours >> 32) as u32
}

/// The number that eight characters spell, if all are digits.
#[inline]
pub fn eight(characters: [u8; 8]) -> Option<u32> {
    let characters = u64::from_le_bytes(characters);
    are_digits(characters).then(|| value(characters))
}
