//! The key in an entity's id, such as `Items(Order='1',Day=datetime'2024-01-31T00%3A00%3A00')`.

use super::columns::Columns;
use crate::abap::Edm;
use crate::decode::cells::Span;

/// Gives the row being read the keys that it lacks. Their values take the room of the id.
pub fn fill_keys(bytes: &mut [u8], id: Span, columns: &mut Columns<'_>) {
    let text: Vec<_> = percent_encoding::percent_decode(id.of(bytes)).collect();
    let Some(text) = text.strip_suffix(b")") else { return };
    let mut is_quoted = false;
    let mut is_mark = |byte: u8, mark: u8| {
        is_quoted ^= byte == b'\'';
        !is_quoted && byte == mark
    };
    let Some(open) = text.iter().rposition(|&byte| is_mark(byte, b'(')) else { return };
    let only_key =
        columns.spec.properties.iter().find(|property| property.field.key).map(|key| key.field.name.as_bytes());
    let mut end = id.range().start;
    for part in text[open + 1..].split(|&byte| is_mark(byte, b',')) {
        let (name, literal) = match part.iter().position(|byte| b"='".contains(byte)) {
            Some(at) if part[at] == b'=' => (Some(&part[..at]), &part[at + 1..]),
            _ => (only_key, part),
        };
        let slot = name.and_then(|name| columns.slot_of(None, name));
        if let Some(slot) = slot.filter(|&slot| !columns.block.cell(slot).is_value()) {
            let (value, start) = (value_of(literal, &columns.slots[slot].property.edm), end);
            end += value.len();
            bytes[start..end].copy_from_slice(&value);
            *columns.block.cell(slot) = Span::new(start, end);
        }
    }
}

/// A literal without its quotes, and without the prefix or suffix that names its type.
fn value_of(literal: &[u8], edm: &Edm) -> Vec<u8> {
    let Some(quote) = memchr::memchr(b'\'', literal) else {
        let has_suffix = matches!(edm, Edm::Integer | Edm::Decimal | Edm::Float)
            && literal.last().is_some_and(u8::is_ascii_alphabetic);
        return literal[..literal.len() - usize::from(has_suffix)].into();
    };
    let quoted = &literal[quote + 1..];
    String::from_utf8_lossy(quoted.strip_suffix(b"'").unwrap_or(quoted))
        .replace("''", "'")
        .bytes()
        .take(quoted.len())
        .collect()
}
