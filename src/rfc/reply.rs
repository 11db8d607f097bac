//! A call's outputs, read from its records.

use super::outcome::{Outcome, malformed};
use super::record::{self, Reader, delta, tag};
use super::table::{Edit, Table};
use super::{Request, RfcError, xml};

/// The bytes of all rows of one reply, once inflated. No `package_size` asks for more than half of it.
const MAX_INFLATED: usize = i32::MAX as usize;

/// The outputs of a call that worked.
#[derive(Default)]
pub struct Reply {
    pub(super) values: Vec<(String, Vec<u8>)>,
    pub(super) documents: Vec<(String, Vec<u8>)>,
    pub(super) tables: Vec<(String, Table)>,
}

impl Reply {
    /// A character-like parameter, without the blanks that pad it.
    pub fn text(&self, name: &str) -> Option<String> {
        self.bytes(name).map(record::text)
    }

    /// A scalar or a flat structure as it is on the wire.
    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        find(&self.values, name).map(Vec::as_slice)
    }

    /// A TABLES parameter with flat rows. One that the request had is here with the function's changes.
    pub fn table(&self, name: &str) -> Option<&Table> {
        find(&self.tables, name)
    }

    /// A deep parameter, as an XML document in UTF-8.
    pub fn xml(&self, name: &str) -> Option<&[u8]> {
        find(&self.documents, name).map(Vec::as_slice)
    }

    #[doc(hidden)]
    pub fn parse(payload: &[u8], request: &Request) -> Result<Self, RfcError> {
        let function = request.function();
        let sent = request.tables().iter().map(|sent| (sent.name.clone(), Table::sent(function, sent)));
        let reply = Self { tables: sent.collect(), ..Self::default() };
        let records = Records::new(function, Reader::new(payload), payload.len());
        let mut parser = Parser { request, records, reply, outcome: Outcome::default() };
        while let Some((tag, value)) = parser.records.next()? {
            parser.record(tag, value)?;
        }
        parser.outcome.into_result(function).map(|()| parser.reply)
    }

    /// The inputs of a call that SAP makes, which have the form of outputs. The whole call has `size` bytes.
    pub(super) fn of_call(function: &str, reader: Reader, size: usize) -> Result<Self, RfcError> {
        let (request, records) = (&Request::new(function), Records::new(function, reader, size));
        let mut parser = Parser { request, records, reply: Self::default(), outcome: Outcome::default() };
        while let Some((tag, value)) = parser.records.next()? {
            parser.record(tag, value)?;
        }
        Ok(parser.reply)
    }
}

/// Names only: the values are business data.
impl std::fmt::Debug for Reply {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let values = self.values.iter().chain(&self.documents).map(|(name, _)| name);
        out.debug_set().entries(values).entries(self.tables.iter().map(|(name, _)| name)).finish()
    }
}

/// The last entry of that name, so a table that comes back by name hides the one that was sent.
fn find<'a, T>(entries: &'a [(String, T)], name: &str) -> Option<&'a T> {
    entries.iter().rfind(|(key, _)| key == name).map(|(_, value)| value)
}

/// The records of a reply, with look-ahead and errors that name the function.
pub(super) struct Records<'a> {
    function: &'a str,
    reader: Reader<'a>,
    /// How many more bytes of rows this reply can plausibly stand for.
    allowance: usize,
}

impl<'a> Records<'a> {
    fn new(function: &'a str, reader: Reader<'a>, size: usize) -> Self {
        // DEFLATE expands 1,032 times at most. The rest is for cut rows, which only small tables have.
        let allowance = size.saturating_mul(1032).saturating_add(16 << 20).min(MAX_INFLATED);
        Self { function, reader, allowance }
    }

    fn next(&mut self) -> Result<Option<(u16, &'a [u8])>, RfcError> {
        self.reader.read().map_err(|problem| malformed(self.function, problem))
    }

    /// The next record's value, if it has this tag.
    pub fn take(&mut self, wanted: u16) -> Option<&'a [u8]> {
        let mut ahead = self.reader.clone();
        let (_, value) = ahead.read().ok()?.filter(|(tag, _)| *tag == wanted)?;
        self.reader = ahead;
        Some(value)
    }

    pub fn expect(&mut self, wanted: u16) -> Result<&'a [u8], RfcError> {
        match self.next()? {
            Some((tag, value)) if tag == wanted => Ok(value),
            _ => Err(RfcError::corrupt(self.function, format!("record {wanted:04x} is missing"))),
        }
    }

    /// The values of the next records with this tag, joined.
    pub fn join(&mut self, tag: u16) -> Vec<u8> {
        let mut ahead = Self { reader: self.reader.clone(), ..*self };
        let mut joined = Vec::with_capacity(std::iter::from_fn(|| ahead.take(tag)).map(<[u8]>::len).sum());
        while let Some(value) = self.take(tag) {
            joined.extend_from_slice(value);
        }
        joined
    }

    pub fn numbers<const N: usize>(&self, value: &[u8]) -> Result<[u32; N], RfcError> {
        record::numbers(value).ok_or_else(|| RfcError::corrupt(self.function, "a record has the wrong length"))
    }

    /// Accounts for `rows` of `width` bytes, so that a false size cannot make a small reply fill the memory.
    pub fn allow(&mut self, width: usize, rows: usize) -> Result<(), RfcError> {
        let left = width.checked_mul(rows).and_then(|size| self.allowance.checked_sub(size));
        self.allowance = left.filter(|_| width > 0 || rows == 0).ok_or_else(|| {
            let problem = format!("it is too short to hold {rows} rows of {width} bytes, or would inflate past 2 GiB");
            RfcError::corrupt(self.function, problem)
        })?;
        Ok(())
    }
}

struct Parser<'a> {
    request: &'a Request,
    records: Records<'a>,
    reply: Reply,
    outcome: Outcome,
}

impl Parser<'_> {
    /// Reads a record, and those that belong to it.
    fn record(&mut self, tag: u16, value: &[u8]) -> Result<(), RfcError> {
        let function = self.request.function();
        match tag {
            tag::PARAMETER_NAME => {
                let bytes = self.records.expect(tag::PARAMETER_VALUE)?;
                self.reply.values.push((record::text(value), bytes.to_vec()));
            }
            tag::TABLE_NAME => {
                let name = record::text(value);
                self.records.take(tag::TABLE_NUMBER);
                let table = Table::read(function, &name, &mut self.records)?;
                self.reply.tables.push((name, table));
            }
            tag::XML_BRACKET => self.document()?,
            tag::DELTA_REPLACE | tag::DELTA_EDIT | tag::DELTA_DELETE => self.delta(tag, value)?,
            tag::WANTED | tag::DELTA_BEGIN | tag::DELTA_END | ROW_DESCRIPTION => {}
            tag::CALL => return Err(self.unsupported("a call back to the client", "use a function that makes none")),
            0x5000..=0x50ff => return Err(self.unsupported("fast serialization", CLASSIC)),
            // Skipping one of these might lose data.
            0x0200..=0x03ff | 0x3c00..=0x3cff => {
                return Err(RfcError::corrupt(function, format!("record {tag:04x} is out of place")));
            }
            _ => self.outcome.note(tag, value),
        }
        Ok(())
    }

    fn document(&mut self) -> Result<(), RfcError> {
        let document = self.records.join(tag::XML_CHUNK);
        self.records.expect(tag::XML_BRACKET)?;
        if document.starts_with(b"BXML") {
            return Err(self.unsupported("binary XML", CLASSIC));
        }
        let name = xml::root_name(&document)
            .ok_or_else(|| RfcError::corrupt(self.request.function(), "an XML parameter has no name"))?;
        self.reply.documents.push((name, document));
        Ok(())
    }

    /// Applies a change to a table of the request, which the reply names by number.
    fn delta(&mut self, tag: u16, value: &[u8]) -> Result<(), RfcError> {
        let function = self.request.function();
        let [operation, number, row] = self.records.numbers(value)?;
        let sent = &mut self.reply.tables[..self.request.tables().len()];
        let (name, table) = sent
            .get_mut((number as usize).wrapping_sub(1))
            .ok_or_else(|| RfcError::corrupt(function, format!("it changes table {number}, which was not sent")))?;
        let edit = match (tag, operation) {
            (tag::DELTA_REPLACE, delta::REPLACE) => {
                *table = Table::read(function, name, &mut self.records)?;
                return Ok(());
            }
            (tag::DELTA_DELETE, delta::DELETE) => Edit::Delete,
            (tag::DELTA_EDIT, delta::APPEND) => Edit::Append(self.records.expect(tag::DELTA_ROW)?),
            (tag::DELTA_EDIT, delta::INSERT) => Edit::Insert(self.records.expect(tag::DELTA_ROW)?),
            (tag::DELTA_EDIT, delta::OVERWRITE) => Edit::Overwrite(self.records.expect(tag::DELTA_ROW)?),
            _ => {
                return Err(RfcError::corrupt(function, format!("it changes {name} by unknown operation {operation}")));
            }
        };
        self.records.allow(table.width(), 1)?;
        table.edit(row as usize, edit)
    }

    fn unsupported(&self, feature: &str, remedy: &'static str) -> RfcError {
        RfcError::Unsupported { place: self.request.function().into(), feature: feature.into(), remedy }
    }
}

/// Describes a table's row type in older systems' replies.
const ROW_DESCRIPTION: u16 = 0x0213;
const CLASSIC: &str = "ask the SAP administrator to allow the classic serializer";
