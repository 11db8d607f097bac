//! The records of a call, taken apart.

use std::collections::HashMap;
use std::io::Read;

use flate2::read::DeflateDecoder;

use crate::rfc::record::{self, Reader, tag};

/// Says at logon that the caller knows no delta records.
pub const NO_DELTAS: u16 = 0x0337;
/// The most bytes that a request, or one of its tables, may have.
pub const MAX_REQUEST: usize = 64 << 20;

/// A table that the caller sent.
#[derive(Default)]
pub struct SentTable {
    pub name: String,
    pub number: Option<u32>,
    pub rows: Vec<Vec<u8>>,
    width: usize,
    count: usize,
}

#[derive(Default)]
pub struct Request {
    pub function: String,
    pub wanted: Vec<String>,
    pub values: HashMap<String, Vec<u8>>,
    pub tables: Vec<SentTable>,
    /// The records that are no parameters.
    others: HashMap<u16, Vec<u8>>,
}

impl Request {
    /// `None` if the records are malformed.
    pub fn parse(message: &[u8]) -> Option<Self> {
        let (mut request, mut reader) = (Self::default(), Reader::new(message));
        let (mut name, mut compressed) = (String::new(), Vec::new());
        while let Some((tag, value)) = reader.read().ok()? {
            match tag {
                tag::WANTED => request.wanted.push(request.decode(value)),
                tag::PARAMETER_NAME => name = request.decode(value),
                tag::PARAMETER_VALUE => _ = request.values.insert(std::mem::take(&mut name), value.into()),
                tag::TABLE_NAME => {
                    request.tables.push(SentTable { name: request.decode(value), ..SentTable::default() })
                }
                tag::TABLE_NUMBER => request.tables.last_mut()?.number = Some(record::numbers::<1>(value)?[0]),
                tag::TABLE_SHAPE => {
                    let [width, count] = record::numbers(value)?.map(|number: u32| number as usize);
                    let table = request.tables.last_mut().filter(|_| width.saturating_mul(count) <= MAX_REQUEST)?;
                    (table.width, table.count) = (width, count);
                }
                tag::ROW | tag::CUT_ROW => {
                    let table = request.tables.last_mut().filter(|table| table.rows.len() < table.count)?;
                    let mut row = value.to_vec();
                    row.resize(table.width, if tag == tag::CUT_ROW { *value.last()? } else { 0 });
                    table.rows.push(row);
                }
                tag::COMPRESSED => compressed.extend_from_slice(value),
                tag::COMPRESSED_END => {
                    let table = request.tables.last_mut().filter(|table| table.width > 0)?;
                    let rows = inflate(&std::mem::take(&mut compressed), table.width * table.count)?;
                    table.rows = rows.chunks(table.width).map(Vec::from).collect();
                }
                _ => _ = request.others.insert(tag, value.into()),
            }
        }
        request.function = request.decode(request.record(tag::FUNCTION)?);
        Some(request)
    }

    pub fn record(&self, tag: u16) -> Option<&[u8]> {
        self.others.get(&tag).map(Vec::as_slice)
    }

    /// Text is UTF-16, unless a logon says that it has single bytes.
    pub fn decode(&self, bytes: &[u8]) -> String {
        match self.record(tag::ENCODING) {
            Some([_, _, _, 1, ..]) => String::from_utf8_lossy(bytes).trim_end().into(),
            _ => record::text(bytes),
        }
    }

    /// A character parameter; empty if it was left out.
    pub fn text(&self, name: &str) -> String {
        self.values.get(name).map(|value| record::text(value)).unwrap_or_default()
    }

    pub fn integer(&self, name: &str) -> i32 {
        self.values.get(name).and_then(|value| value.first_chunk()).map_or(0, |bytes| i32::from_le_bytes(*bytes))
    }

    pub fn table(&self, name: &str) -> Option<&SentTable> {
        self.tables.iter().find(|table| table.name == name)
    }

    pub fn rows<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Vec<u8>> + use<'a> {
        self.table(name).into_iter().flat_map(|table| &table.rows)
    }
}

/// Behind its 16 bytes of headers, LZH is DEFLATE after two bits that count further filler bits.
fn inflate(stream: &[u8], length: usize) -> Option<Vec<u8>> {
    let bits = [stream.get(16..)?, &[0]].concat();
    let shift = 2 + (bits[0] & 3);
    let deflated: Vec<u8> = bits.windows(2).map(|pair| pair[0] >> shift | pair[1] << (8 - shift)).collect();
    let mut rows = vec![0; length];
    DeflateDecoder::new(&deflated[..]).read_exact(&mut rows).ok().map(|()| rows)
}
