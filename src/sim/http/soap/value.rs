//! Elementary values as SAP's XML has them, for the types that the simulator's functions use.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::rfc::record::{self, BLANK};
use crate::sim::format::append_xml;

/// Appends the text for the bytes of ABAP type `code`.
pub fn write(out: &mut String, code: &str, bytes: &[u8], decimals: u8, is_padded: bool) {
    let parts = |mark: &str, first: usize| {
        let text = format!("{:1$}", record::text(bytes), first + 4);
        [&text[..first], &text[first..first + 2], &text[first + 2..]].join(mark)
    };
    let text = match code {
        "D" => parts("-", 4),
        "T" => parts(":", 2),
        "X" | "y" => BASE64_STANDARD.encode(bytes),
        "F" => format!("{:.16E}", f64::from_le_bytes(bytes.try_into().unwrap_or_default())),
        "b" => bytes[0].to_string(),
        "s" | "I" | "8" => {
            let sign = -i64::from(bytes.last().is_some_and(|last| *last >= 0x80));
            bytes.iter().rev().fold(sign, |sum, &byte| sum << 8 | i64::from(byte)).to_string()
        }
        "P" => {
            let mut digits = hex::encode(bytes);
            let sign = if digits.pop() == Some('d') { "-" } else { "" };
            let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals.into()));
            format!("{sign}{:0>1}.{fraction}", whole.trim_start_matches('0')).trim_end_matches('.').into()
        }
        "g" => String::from_utf8_lossy(bytes).trim_end_matches('\0').into(),
        _ if is_padded => encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0.into(),
        _ => record::text(bytes),
    };
    append_xml(out, &text);
}

/// The `length` bytes for a text, if it fits. No text is the initial value.
pub fn read(code: &str, length: usize, decimals: u8, text: &str) -> Option<Vec<u8>> {
    let number = if text.is_empty() { "0" } else { text };
    let digits = |text: &str| record::utf16(&format!("{text:0>0$}", length / 2));
    let (mut bytes, padding) = match code {
        "g" => return Some([text.as_bytes(), &[0]].concat()),
        "y" => return BASE64_STANDARD.decode(text).ok(),
        "X" => (BASE64_STANDARD.decode(text).ok()?, [0, 0]),
        "N" => (digits(text), BLANK),
        // Dates and times must have their separators.
        "D" | "T" if text.is_empty() => (digits(text), BLANK),
        "D" => (digits(&text.replace('-', "")), Some(BLANK).filter(|_| text.len() == 10)?),
        "T" => (digits(&text.replace(':', "")), Some(BLANK).filter(|_| text.matches(':').count() == 2)?),
        "F" => (number.parse::<f64>().ok()?.to_le_bytes().into(), BLANK),
        "b" | "s" | "I" | "8" => (number.parse::<i64>().ok()?.to_le_bytes().get(..length)?.into(), BLANK),
        "P" => {
            let (size, sign) = number.strip_prefix('-').map_or((number, 'c'), |size| (size, 'd'));
            let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
            let nibbles = format!("{whole}{fraction:0<0$}{sign}", usize::from(decimals));
            (hex::decode(format!("{:0>1$}", nibbles.trim_start_matches('0'), 2 * length)).ok()?, BLANK)
        }
        _ => (record::utf16(text), BLANK),
    };
    let missing = length.checked_sub(bytes.len())?;
    bytes.extend(padding.into_iter().cycle().take(missing));
    Some(bytes)
}
