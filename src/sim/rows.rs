//! The rows of a flat table as they travel: one by one, compressed, or as edits of what the caller sent.

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compress, Compression};

use super::Options;
use super::layout::Layout;
use super::request::SentTable;
use crate::rfc::record::{self, delta, tag};

/// Tables of more bytes are compressed.
const PLAIN_LIMIT: usize = 8192;
/// How many bytes of rows are gathered for the compressor.
const BATCH: usize = 64 << 10;
/// LZH looks back 16 KB at most.
const WINDOW_BITS: u8 = 14;
const LEVEL: u32 = 4;

/// A big table is compressed as it grows.
pub struct Rows {
    pub width: usize,
    /// The width without padding.
    used: usize,
    count: usize,
    compress: bool,
    pending: Vec<u8>,
    deflater: Option<ZlibEncoder<Vec<u8>>>,
}

impl Rows {
    pub fn new(width: usize, used: usize, compress: bool) -> Self {
        Self { width, used, count: 0, compress, pending: Vec::new(), deflater: None }
    }

    pub fn of(layout: &Layout, compress: bool) -> Self {
        Self::new(layout.width, layout.used, compress)
    }

    /// Adds a row, cut or filled to the table's width.
    pub fn push(&mut self, row: &[u8]) {
        let end = self.pending.len() + self.width;
        self.pending.extend_from_slice(row);
        self.pending.resize(end, 0);
        self.count += 1;
        if self.compress && end >= BATCH {
            self.deflate();
        }
    }

    fn deflate(&mut self) {
        let raw = || Compress::new_with_window_bits(Compression::new(LEVEL), false, WINDOW_BITS);
        let deflater = self.deflater.get_or_insert_with(|| ZlibEncoder::new_with_compress(Vec::new(), raw()));
        deflater.write_all(&self.pending).expect("writing to memory succeeds");
        self.pending.clear();
    }

    /// Writes the shape and the rows.
    pub fn write(mut self, out: &mut Vec<u8>, options: &Options) {
        record::write_numbers(out, tag::TABLE_SHAPE, &[self.width as u32, self.count as u32]);
        if self.compress && self.width * self.count > PLAIN_LIMIT {
            self.deflate();
        }
        let Some(deflater) = self.deflater else {
            for row in self.pending.chunks(self.width) {
                let (tag, length) = match row.last() {
                    Some(last) if options.cut_rows => {
                        (tag::CUT_ROW, row.iter().rposition(|byte| byte != last).map_or(1, |at| at + 2))
                    }
                    _ if self.used < self.width => (tag::ROW, self.used),
                    _ => (tag::CUT_ROW, self.width),
                };
                record::write(out, tag, &row[..length]);
            }
            return;
        };
        if self.used < self.width {
            record::write_numbers(out, tag::USED_WIDTH, &[self.used as u32]);
        }
        let deflated = deflater.finish().expect("writing to memory succeeds");
        for piece in lzh(deflated, self.width * self.count, options.filler_bits & 3).chunks(250) {
            record::write(out, tag::COMPRESSED, piece);
        }
        record::write(out, tag::COMPRESSED_END, &[]);
    }

    /// Writes what became of a table that the caller sent under `number`.
    pub fn write_delta(self, out: &mut Vec<u8>, sent: &SentTable, number: u32, options: &Options) {
        if !options.delta_edits || self.deflater.is_some() {
            record::write_numbers(out, tag::DELTA_REPLACE, &[delta::REPLACE, number, self.count as u32]);
            return self.write(out, options);
        }
        let delete =
            |out: &mut Vec<u8>, place| record::write_numbers(out, tag::DELTA_DELETE, &[delta::DELETE, number, place]);
        let before = sent.rows.len() as u32;
        for (place, row) in (1..).zip(self.pending.chunks(self.width)) {
            // The first row takes the long way round, so that a caller meets every operation.
            let operation = match place {
                _ if place > before => delta::APPEND,
                1 => delta::INSERT,
                _ => delta::OVERWRITE,
            };
            record::write_numbers(out, tag::DELTA_EDIT, &[operation, number, place]);
            record::write(out, tag::DELTA_ROW, row);
            if operation == delta::INSERT {
                delete(out, 2);
            }
        }
        (self.count as u32 + 1..=before).rev().for_each(|place| delete(out, place));
    }
}

/// SAP's compressed stream: two headers, filler bits, the DEFLATE data, and zeros up to a multiple of 250 bytes.
fn lzh(mut bits: Vec<u8>, inflated: usize, filler_bits: u8) -> Vec<u8> {
    bits.extend([0; 12]);
    let (shift, mut carry) = (2 + filler_bits, filler_bits);
    for byte in &mut bits {
        (*byte, carry) = (*byte << shift | carry, *byte >> (8 - shift));
    }
    let (length, inflated) = ((8 + bits.len() as u32).to_be_bytes(), (inflated as u32).to_le_bytes());
    let mut stream = [&[0x7b, 0x02, 0x00, 0xea], &length, &inflated, &[0x12, 0x1f, 0x9d, 0x02], &bits[..]].concat();
    stream.resize(stream.len().next_multiple_of(250), 0);
    stream
}
