//! Rows of delimited text, as in the `ET_DATA` result of `RFC_READ_TABLE`.
//!
//! Nothing in a line is padded, quoted or escaped, and numbers carry the separators of the logon user.

use std::ops::Range;

use super::builder::Builder;
use super::{ColumnSpec, Stored};
use crate::abap::DataType;

#[derive(Clone, Copy)]
enum Notation {
    Text,
    /// An integer or packed number: its decimals are known, so any notation can be read.
    Fixed(usize),
    /// FLTP or DECFLOAT.
    Floating,
}

/// Decodes lines into columns.
pub struct LineDecoder {
    delimiter: char,
    fields: usize,
    columns: Vec<(usize, Notation, Box<dyn Builder>)>,
    cells: Vec<Range<usize>>,
    number: Vec<u8>,
    is_ambiguous: bool,
}

impl LineDecoder {
    /// A decoder for lines of `fields` cells. Each column comes with the place of its cell.
    pub fn new<'a>(delimiter: char, fields: usize, columns: impl IntoIterator<Item = (usize, ColumnSpec<'a>)>) -> Self {
        let column = |(place, spec): (usize, ColumnSpec)| {
            let notation = match spec.field.data_type {
                DataType::Float | DataType::DecFloat | DataType::ScaledDecFloat => Notation::Floating,
                _ if spec.field.is_number() => Notation::Fixed(spec.field.decimals.into()),
                _ => Notation::Text,
            };
            (place, notation, spec.builder(0))
        };
        let columns = columns.into_iter().map(column).collect();
        Self { delimiter, fields, columns, cells: Vec::new(), number: Vec::new(), is_ambiguous: false }
    }

    pub fn push(&mut self, line: &str) {
        // A single empty cell comes as the delimiter itself.
        let line = if self.fields == 1 && line.strip_prefix(self.delimiter) == Some("") { "" } else { line };
        let mut start = 0;
        self.cells.clear();
        for cell in line.split(self.delimiter) {
            self.cells.push(start..start + cell.len());
            start += cell.len() + self.delimiter.len_utf8();
        }
        self.is_ambiguous |= self.cells.len() != self.fields;
        if self.is_ambiguous {
            return;
        }
        for (place, notation, builder) in &mut self.columns {
            let cell = &line.as_bytes()[self.cells[*place].clone()];
            builder.push(match *notation {
                Notation::Text => cell,
                _ => plain(cell.trim_ascii(), *notation, &mut self.number),
            });
        }
    }

    /// The columns, or `None` if a value held the delimiter: the lines must then be read again with another.
    pub fn finish(self) -> Option<Vec<Stored>> {
        (!self.is_ambiguous).then(|| self.columns.into_iter().map(|(_, _, builder)| builder.finish()).collect())
    }
}

/// Rewrites `1.234,5`, `1,234.5` and `1 234,5` as `1234.5`. What is ambiguous gets a mark that makes it a fault.
fn plain<'a>(text: &[u8], notation: Notation, number: &'a mut Vec<u8>) -> &'a [u8] {
    let is_separator = |byte: &u8| b".,".contains(byte);
    let digits_after = |at: usize| text[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    number.clear();
    let point = text.iter().rposition(is_separator).filter(|&at| match notation {
        Notation::Fixed(decimals) => decimals > 0,
        _ if text[..at].contains(&text[at]) => false,
        _ => {
            let before = text[..at].strip_prefix(b"-").unwrap_or(&text[..at]);
            let could_group = digits_after(at) == 3 && before.len() <= 3 && before != b"0" && !text.contains(&b'E');
            if could_group {
                number.push(b'?');
            }
            true
        }
    });
    for (at, byte) in text.iter().enumerate() {
        match byte {
            _ if Some(at) == point => number.push(b'.'),
            b'.' | b',' | b' ' => {}
            _ => number.push(*byte),
        }
    }
    number
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_users_notation_gives_the_same_number() {
        let read = |text: &str, notation| String::from_utf8(plain(text.as_bytes(), notation, &mut Vec::new()).into());
        assert_eq!(read("1.409.196.102", Notation::Fixed(0)).unwrap(), "1409196102");
        for text in ["1.234,500-", "1,234.500-", "1 234,500-", "1234.500-"] {
            assert_eq!(read(text, Notation::Fixed(3)).unwrap(), "1234.500-");
            assert_eq!(read(text, Notation::Floating).unwrap(), "1234.500-");
        }
        assert_eq!(read("1,2345678901234567E+03", Notation::Floating).unwrap(), "1.2345678901234567E+03");
        assert_eq!(read("1.234.567", Notation::Floating).unwrap(), "1234567");
        assert_eq!(read("1.234", Notation::Floating).unwrap(), "?1.234");
    }
}
