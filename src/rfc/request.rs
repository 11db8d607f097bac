//! A call's inputs, and their records.

use super::RfcError;
use super::handshake::RELEASE;
use super::record::{self, tag};

/// A function and its inputs. Values carry no type on the wire, so each must have its parameter's exact width.
///
/// A value that does not fit is never cut: it makes the call fail before anything is sent.
#[derive(Clone, Debug, Default)]
pub struct Request {
    function: String,
    pub(super) wanted: Vec<String>,
    pub(super) values: Vec<(String, Vec<u8>)>,
    pub(super) documents: Vec<String>,
    tables: Vec<SentTable>,
    pub(super) error: Option<RfcError>,
    /// An empty record before the call, by which tRFC marks its own.
    pub(super) mark: Option<u16>,
}

/// A table with rows. Its number on the wire is its position, from 1.
#[derive(Clone, Debug)]
pub(super) struct SentTable {
    pub name: String,
    pub width: usize,
    pub rows: Vec<u8>,
}

const XML_CHUNK: usize = 16_384;

impl Request {
    pub fn new(function: &str) -> Self {
        Self { function: function.into(), ..Self::default() }
    }

    /// Sets a parameter of `chars` characters.
    pub fn text(mut self, name: &str, value: &str, chars: usize) -> Self {
        let mut bytes = Vec::with_capacity(2 * chars);
        self.push_padded(&mut bytes, name, value, chars);
        self.bytes(name, bytes)
    }

    /// Sets an INT4 parameter.
    pub fn int(self, name: &str, value: i32) -> Self {
        self.bytes(name, value.to_le_bytes().into())
    }

    /// Sets a scalar or a flat structure from its bytes on the wire.
    pub fn bytes(mut self, name: &str, value: Vec<u8>) -> Self {
        self.values.push((name.into(), value));
        self
    }

    /// Sets a deep parameter. The root element is its name.
    pub fn xml(mut self, document: String) -> Self {
        self.documents.push(document);
        self
    }

    /// Sets a TABLES parameter whose rows are `chars` characters each.
    pub fn text_table(mut self, name: &str, chars: usize, rows: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut bytes = Vec::new();
        rows.into_iter().for_each(|row| self.push_padded(&mut bytes, name, row.as_ref(), chars));
        self.table(name, 2 * chars, bytes)
    }

    /// Sets a TABLES parameter from rows of `width` bytes, back to back. The reply has it too.
    pub fn table(mut self, name: &str, width: usize, rows: Vec<u8>) -> Self {
        if !rows.len().is_multiple_of(width) {
            self.fail(name, format!("{} bytes are not whole rows of {width}", rows.len()));
        } else if !rows.is_empty() {
            self.tables.push(SentTable { name: name.into(), width, rows });
        }
        self.want(name)
    }

    /// Asks for an output. SAP sends no others.
    pub fn want(mut self, name: &str) -> Self {
        if !self.wanted.iter().any(|wanted| wanted == name) {
            self.wanted.push(name.into());
        }
        self
    }

    pub fn function(&self) -> &str {
        &self.function
    }

    pub(super) fn tables(&self) -> &[SentTable] {
        &self.tables
    }

    fn push_padded(&mut self, out: &mut Vec<u8>, name: &str, value: &str, chars: usize) {
        if !record::push_padded(out, value, chars) {
            self.fail(name, format!("a value has {} characters; shorten it to {chars}", value.encode_utf16().count()));
        }
    }

    fn fail(&mut self, name: &str, problem: String) {
        self.error.get_or_insert(RfcError::invalid(&format!("{name} to {}", self.function), problem));
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>, RfcError> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let mut out =
            Vec::with_capacity(1024 + self.tables.iter().map(|table| table.rows.len() * 9 / 8).sum::<usize>());
        self.mark.iter().chain(&[tag::CALL]).for_each(|&tag| record::write(&mut out, tag, &[]));
        record::write_text(&mut out, tag::CALLER_RELEASE, RELEASE);
        record::write_text(&mut out, tag::FUNCTION, &self.function);
        record::write(&mut out, tag::PARAMETERS, &[]);
        self.wanted.iter().for_each(|name| record::write_text(&mut out, tag::WANTED, name));
        for (name, value) in &self.values {
            record::write_text(&mut out, tag::PARAMETER_NAME, name);
            record::write(&mut out, tag::PARAMETER_VALUE, value);
        }
        for document in &self.documents {
            record::write(&mut out, tag::XML_BRACKET, &[]);
            document.as_bytes().chunks(XML_CHUNK).for_each(|chunk| record::write(&mut out, tag::XML_CHUNK, chunk));
            record::write(&mut out, tag::XML_BRACKET, &[]);
        }
        for (SentTable { name, width, rows }, number) in self.tables.iter().zip(1..) {
            record::write_text(&mut out, tag::TABLE_NAME, name);
            record::write_numbers(&mut out, tag::TABLE_NUMBER, &[number]);
            record::write_numbers(&mut out, tag::TABLE_SHAPE, &[*width as u32, (rows.len() / width) as u32]);
            rows.chunks(*width).for_each(|row| record::write(&mut out, tag::ROW, row));
        }
        record::write(&mut out, tag::END, &[]);
        Ok(out)
    }
}
