//! Records, the tagged values that requests and replies are made of, and their UTF-16 text.
//!
//! A record is a tag, a length, the value, and the tag again.

/// `RFC000000000` in EBCDIC, which stands before the records of a logon.
pub const LOGON_PREFIX: [u8; 12] = [0xd9, 0xc6, 0xc3, 0xf0, 0xf0, 0xf0, 0xf0, 0xf0, 0xf0, 0xf0, 0xf0, 0xf0];
/// A blank in UTF-16LE.
pub const BLANK: [u8; 2] = [b' ', 0];
/// In place of a 16-bit length, says that a 32-bit length follows.
const LONG: u16 = 0xffff;

/// What a record holds.
pub mod tag {
    pub const DESTINATION: u16 = 0x0006;
    pub const ADDRESS: u16 = 0x0007;
    pub const HOST: u16 = 0x0008;
    pub const CALLER_RELEASE: u16 = 0x000b;
    pub const PARTNER_TYPE: u16 = 0x0011;
    pub const RELEASE: u16 = 0x0012;
    pub const KERNEL_RELEASE: u16 = 0x0013;
    /// Byte 3 is 1 for single-byte text and 5 for UTF-16.
    pub const ENCODING: u16 = 0x0101;
    pub const FUNCTION: u16 = 0x0102;
    pub const CAPABILITIES: u16 = 0x0103;
    pub const CODE_PAGES: u16 = 0x0106;
    pub const USER: u16 = 0x0111;
    pub const CLIENT: u16 = 0x0114;
    pub const LANGUAGE: u16 = 0x0115;
    pub const PASSWORD: u16 = 0x0117;
    pub const PROGRAM: u16 = 0x0130;
    pub const PARAMETER_NAME: u16 = 0x0201;
    pub const PARAMETER_VALUE: u16 = 0x0203;
    /// The name of an output that the caller wants.
    pub const WANTED: u16 = 0x0205;
    pub const TABLE_NAME: u16 = 0x0301;
    /// Row width and row count.
    pub const TABLE_SHAPE: u16 = 0x0302;
    /// A row that may lack its zero padding.
    pub const ROW: u16 = 0x0303;
    /// A row whose last byte repeats up to the width.
    pub const CUT_ROW: u16 = 0x0304;
    pub const COMPRESSED: u16 = 0x0305;
    pub const COMPRESSED_END: u16 = 0x0306;
    /// The row width without padding.
    pub const USED_WIDTH: u16 = 0x0310;
    /// The number under which a table that the caller sent comes back.
    pub const TABLE_NUMBER: u16 = 0x0330;
    pub const DELTA_BEGIN: u16 = 0x0331;
    pub const DELTA_DELETE: u16 = 0x0332;
    /// Appends, inserts or overwrites the [`DELTA_ROW`] that follows.
    pub const DELTA_EDIT: u16 = 0x0333;
    pub const DELTA_ROW: u16 = 0x0334;
    pub const DELTA_REPLACE: u16 = 0x0335;
    pub const DELTA_END: u16 = 0x0336;
    pub const EXCEPTION: u16 = 0x0401;
    pub const ERROR_TEXT: u16 = 0x0402;
    /// The id of a runtime error, better known as a short dump.
    pub const DUMP: u16 = 0x0403;
    pub const MESSAGE_TEXT: u16 = 0x0404;
    pub const MESSAGE_VARIABLES: [u16; 4] = [0x0411, 0x0412, 0x0413, 0x0414];
    pub const MESSAGE_CLASS: u16 = 0x0415;
    pub const MESSAGE_TYPE: u16 = 0x0416;
    pub const MESSAGE_NUMBER: u16 = 0x0417;
    /// Zero in every successful reply.
    pub const STATUS: u16 = 0x0420;
    /// Describes a class-based exception.
    pub const CLASS_EXCEPTION: u16 = 0x0422;
    pub const REPLY: u16 = 0x0500;
    pub const LOGON: u16 = 0x0501;
    pub const CALL: u16 = 0x0502;
    pub const SUCCESS: u16 = 0x0503;
    pub const TRANSACTION: u16 = 0x0504;
    pub const PARAMETERS: u16 = 0x0512;
    pub const TRANSACTION_END: u16 = 0x0513;
    pub const SESSION: u16 = 0x0514;
    /// Empty; stands before and after the chunks of one XML parameter.
    pub const XML_BRACKET: u16 = 0x3c02;
    pub const XML_CHUNK: u16 = 0x3c05;
    pub const END: u16 = 0xffff;
}

/// Operation codes of the delta records, by which a reply edits a table that the caller sent.
pub mod delta {
    pub const APPEND: u32 = 4;
    pub const DELETE: u32 = 5;
    pub const INSERT: u32 = 6;
    pub const OVERWRITE: u32 = 7;
    pub const REPLACE: u32 = 10;
}

/// Appends a record.
pub fn write(out: &mut Vec<u8>, tag: u16, value: &[u8]) {
    out.reserve(value.len() + 10);
    out.extend_from_slice(&tag.to_be_bytes());
    if value.len() < usize::from(LONG) {
        out.extend_from_slice(&(value.len() as u16).to_be_bytes());
    } else {
        out.extend_from_slice(&LONG.to_be_bytes());
        out.extend_from_slice(&(value.len() as u32).to_be_bytes());
    }
    out.extend_from_slice(value);
    out.extend_from_slice(&tag.to_be_bytes());
}

/// Appends a record of UTF-16 text.
pub fn write_text(out: &mut Vec<u8>, tag: u16, text: &str) {
    write(out, tag, &utf16(text));
}

/// Appends a record of big-endian numbers.
pub fn write_numbers(out: &mut Vec<u8>, tag: u16, numbers: &[u32]) {
    write(out, tag, &numbers.iter().flat_map(|number| number.to_be_bytes()).collect::<Vec<_>>());
}

/// The value of a record of exactly `N` big-endian numbers.
pub fn numbers<const N: usize>(value: &[u8]) -> Option<[u32; N]> {
    let (words, []) = value.as_chunks::<4>() else { return None };
    Some(<[[u8; 4]; N]>::try_from(words).ok()?.map(u32::from_be_bytes))
}

/// Why bytes are not a series of records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malformed {
    /// The bytes end before the end record.
    CutOff,
    /// The record with this tag closes with another.
    Unclosed(u16),
}

/// Walks the records of one message.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Self { rest: message }
    }

    /// How many bytes have not been read.
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// The next tag and value, or `None` at the end record.
    pub fn read(&mut self) -> Result<Option<(u16, &'a [u8])>, Malformed> {
        let (&[high, low, a, b], rest) = self.rest.split_first_chunk().ok_or(Malformed::CutOff)?;
        let tag = u16::from_be_bytes([high, low]);
        let (length, rest) = match u16::from_be_bytes([a, b]) {
            LONG => {
                let (length, rest) = rest.split_first_chunk().ok_or(Malformed::CutOff)?;
                (u32::from_be_bytes(*length) as usize, rest)
            }
            length => (usize::from(length), rest),
        };
        let (value, rest) = rest.split_at_checked(length).ok_or(Malformed::CutOff)?;
        let (closing, rest) = rest.split_first_chunk().ok_or(Malformed::CutOff)?;
        if *closing != [high, low] {
            return Err(Malformed::Unclosed(tag));
        }
        if tag == tag::END {
            return Ok(None);
        }
        self.rest = rest;
        Ok(Some((tag, value)))
    }
}

/// Text as UTF-16LE.
pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Appends text, blank-padded to `chars` UTF-16 units. Returns false, and appends nothing, if it is longer.
#[must_use]
pub fn push_padded(out: &mut Vec<u8>, text: &str, chars: usize) -> bool {
    let Some(blanks) = chars.checked_sub(text.encode_utf16().count()) else { return false };
    out.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    out.extend(std::iter::repeat_n(BLANK, blanks).flatten());
    true
}

/// UTF-16LE as text, without the blanks that pad it.
pub fn text(bytes: &[u8]) -> String {
    let units = bytes.as_chunks::<2>().0;
    let used = units.iter().rposition(|unit| *unit != BLANK).map_or(0, |last| last + 1);
    char::decode_utf16(units[..used].iter().map(|unit| u16::from_le_bytes(*unit)))
        .map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_65535_bytes_and_more_get_a_long_length() {
        for (length, head) in [(65_534, &[2, 3, 0xff, 0xfe][..]), (65_535, &[2, 3, 0xff, 0xff, 0, 0, 0xff, 0xff])] {
            let (mut message, value) = (Vec::new(), vec![7; length]);
            write(&mut message, tag::PARAMETER_VALUE, &value);
            write(&mut message, tag::END, &[]);
            assert!(message.starts_with(head));
            let mut reader = Reader::new(&message);
            assert_eq!(reader.read(), Ok(Some((tag::PARAMETER_VALUE, &value[..]))));
            assert_eq!(reader.read(), Ok(None));
        }
    }

    #[test]
    fn a_record_must_close_with_its_own_tag() {
        assert_eq!(Reader::new(&[2, 3, 0, 1, 9, 2, 1]).read(), Err(Malformed::Unclosed(0x0203)));
        assert_eq!(Reader::new(&[2, 3, 0, 1, 9, 2]).read(), Err(Malformed::CutOff));
    }

    #[test]
    fn padding_counts_utf16_units_and_never_cuts() {
        let mut out = Vec::new();
        assert!(!push_padded(&mut out, "a😀", 2));
        assert!(push_padded(&mut out, "a😀", 4));
        assert_eq!(out, [0x61, 0, 0x3d, 0xd8, 0x00, 0xde, 0x20, 0]);
        assert_eq!(text(&out), "a😀");
    }
}
