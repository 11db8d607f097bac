//! The password record of a logon. Its scrambling needs no key, so the record is as secret as the password.

const TABLE: [u8; 64] = [
    0xf0, 0xed, 0x53, 0xb8, 0x32, 0x44, 0xf1, 0xf8, 0x76, 0xc6, 0x79, 0x59, 0xfd, 0x4f, 0x13, 0xa2, //
    0xc1, 0x51, 0x95, 0xec, 0x54, 0x83, 0xc2, 0x34, 0x77, 0x49, 0x43, 0xa2, 0x7d, 0xe2, 0x65, 0x96, //
    0x5e, 0x53, 0x98, 0x78, 0x9a, 0x17, 0xa3, 0x3c, 0xd3, 0x83, 0xa8, 0xb8, 0x29, 0xfb, 0xdc, 0xa5, //
    0x55, 0xd7, 0x02, 0x77, 0x84, 0x13, 0xac, 0xdd, 0xf9, 0xb8, 0x31, 0x16, 0x61, 0x0e, 0x6d, 0xfa,
];

/// The seed, little-endian, followed by the scrambled password.
pub fn scramble(seed: u32, password: &[u8]) -> Vec<u8> {
    seed.to_le_bytes().into_iter().chain(mix(seed, password)).collect()
}

/// The password in a record, unless the record is too short to have a seed.
pub fn unscramble(record: &[u8]) -> Option<Vec<u8>> {
    let (seed, scrambled) = record.split_first_chunk()?;
    Some(mix(u32::from_le_bytes(*seed), scrambled).collect())
}

fn mix(seed: u32, bytes: &[u8]) -> impl Iterator<Item = u8> {
    let start = (seed ^ (seed >> 5) ^ (seed << 1)) as usize % TABLE.len();
    bytes.iter().enumerate().map(move |(index, byte)| {
        let i = index as u8;
        byte ^ TABLE[(start + index) % TABLE.len()] ^ (seed as u8).wrapping_mul(i).wrapping_mul(i).wrapping_sub(i)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scrambling_follows_the_table_from_the_seeds_position() {
        // Seed 1 starts at entry 3; positions 0 to 2 add 0, 0 and 2.
        assert_eq!(scramble(1, &[0, 0, 0]), [1, 0, 0, 0, 0xb8, 0x32, 0x44 ^ 2]);
        assert_eq!(unscramble(&scramble(0xdead_beef, b"secret")).unwrap(), b"secret");
    }
}
