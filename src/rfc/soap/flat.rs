//! Scalars, flat structures and their tables: from bytes to elements, and back.

use bytes::Bytes;

use super::element::Element;
use crate::rfc::record::BLANK;
use crate::rfc::xml::abap_name;
use crate::rfc::{Scalar, Type};

/// Appends the element for `bytes`. Fields beyond their end are initial.
pub fn write(out: &mut String, name: &str, data_type: &Type, bytes: &[u8]) -> Result<(), String> {
    let initial = if data_type.flat_length().is_some() { data_type.encode(None)? } else { Vec::new() };
    let whole = [bytes, initial.get(bytes.len()..).unwrap_or_default()].concat();
    data_type.write_xml(out, name, &data_type.decode(&whole)?)
}

/// The bytes of a scalar or a flat structure.
pub fn read(data_type: &Type, element: Element) -> Result<Vec<u8>, String> {
    if let (Type::Scalar(string), None) = (data_type, data_type.flat_length()) {
        return encode(*string, element.text(&mut String::new())?);
    }
    let mut bytes = data_type.encode(None)?;
    fill(&mut bytes, data_type, element, &mut String::new()).map(|()| bytes)
}

/// The rows of a table, as they came.
pub struct Items {
    xml: Bytes,
    row: Type,
    initial: Vec<u8>,
}

impl Items {
    pub fn new(xml: Bytes, row: &Type) -> Result<Self, String> {
        Ok(Self { xml, row: row.clone(), initial: row.encode(None)? })
    }

    pub fn width(&self) -> usize {
        self.initial.len()
    }

    /// Passes on the rows' bytes, in blocks of this size.
    pub fn expand(&self, size: usize, mut each: impl FnMut(&[u8])) -> Result<(), String> {
        let (mut block, mut scratch) = (Vec::with_capacity(size), String::new());
        for item in Element::all(str::from_utf8(&self.xml).map_err(|error| error.to_string())?) {
            if block.len() >= size {
                each(&block);
                block.clear();
            }
            let start = block.len();
            block.extend_from_slice(&self.initial);
            fill(&mut block[start..], &self.row, item, &mut scratch)?;
        }
        if !block.is_empty() {
            each(&block);
        }
        Ok(())
    }
}

/// Overwrites the initial value at the start of `place`. Fields that the type does not have are passed over.
fn fill(place: &mut [u8], data_type: &Type, element: Element, scratch: &mut String) -> Result<(), String> {
    match data_type {
        // Dates and NUMC hold whatever a program has put there, so they are not checked.
        Type::Scalar(Scalar { code: code @ ('C' | 'N' | 'D' | 'T'), length, .. }) => {
            let (place, text) = (&mut place[..*length], element.text(scratch)?);
            let fits = match (code, text.as_bytes()) {
                ('D', [_, _, _, _, b'-', _, _, b'-', ..]) => put(place, &text.replacen('-', "", 2)),
                ('T', [_, _, b':', _, _, b':', ..]) => put(place, &text.replacen(':', "", 2)),
                _ => put(place, text),
            };
            fits.then_some(()).ok_or_else(|| format!("{} is longer than {} characters", element.name, length / 2))
        }
        Type::Scalar(_) if element.content.is_empty() => Ok(()),
        Type::Scalar(scalar) => {
            let bytes = encode(*scalar, element.text(scratch)?).map_err(|why| format!("{}: {why}", element.name))?;
            place.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
            Ok(())
        }
        Type::Structure { components, .. } => element.children().enumerate().try_for_each(|(index, field)| {
            let by_name = || {
                let name = abap_name(field.name);
                components.iter().find(|part| part.name == name)
            };
            match components.get(index).filter(|part| part.name == field.name).or_else(by_name) {
                Some(part) => fill(&mut place[part.offset..], &part.data_type, field, scratch),
                None => Ok(()),
            }
        }),
        Type::Table(_) | Type::Unknown => Err("its type is not flat".into()),
    }
}

fn encode(scalar: Scalar, text: &str) -> Result<Vec<u8>, String> {
    let bytes = scalar.parse_xml(text).and_then(|value| scalar.encode(&value));
    bytes.ok_or_else(|| format!("a value is not of ABAP type {}", scalar.code))
}

/// Writes text as UTF-16 at the start of `place`, and tells whether it fits. SAP may have dropped its padding.
fn put(place: &mut [u8], text: &str) -> bool {
    let units = place.as_chunks_mut::<2>().0;
    if text.is_ascii() && text.len() <= units.len() {
        units.iter_mut().zip(text.bytes()).for_each(|(unit, byte)| *unit = [byte, 0]);
        return true;
    }
    let mut letters = text.encode_utf16().map(u16::to_le_bytes);
    units.iter_mut().zip(&mut letters).for_each(|(unit, letter)| *unit = letter);
    letters.all(|letter| letter == BLANK)
}
