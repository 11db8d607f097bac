//! Tables of fixed-width rows, in each form that a reply can give them.

use super::RfcError;
use super::lzh::Lzh;
use super::record::tag;
use super::reply::Records;
use super::request::SentTable;
use super::soap::Items;

/// Small enough for a block to be still in the core's cache when it is decoded.
const BLOCK_SIZE: usize = 128 << 10;

/// A flat table. If it came compressed or as XML it stays so, and is expanded each time it is read.
pub struct Table {
    /// The parameter and its function, for errors.
    place: String,
    width: usize,
    rows: usize,
    data: Data,
}

enum Data {
    Plain(Vec<u8>),
    Compressed(Lzh),
    Soap(Items),
}

/// A change to one row.
pub(super) enum Edit<'a> {
    Append(&'a [u8]),
    Insert(&'a [u8]),
    Overwrite(&'a [u8]),
    Delete,
}

impl Table {
    /// The bytes in a row, padding included.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// All rows, back to back.
    pub fn to_vec(&self) -> Result<Vec<u8>, RfcError> {
        let mut all = Vec::new();
        self.for_each_block(|block| all.extend_from_slice(block))?;
        Ok(all)
    }

    /// Passes on whole rows, back to back, about 128 KiB at a time.
    ///
    /// Damage to a compressed table may show only at its end: after an error, discard the blocks already seen.
    pub fn for_each_block(&self, each: impl FnMut(&[u8])) -> Result<(), RfcError> {
        let width = self.width.max(1);
        let block = (BLOCK_SIZE / width).max(1) * width;
        match &self.data {
            Data::Plain(rows) => rows.chunks(block).for_each(each),
            Data::Compressed(stream) => stream.inflate(block, each).map_err(|problem| self.corrupt(problem))?,
            Data::Soap(items) => items.expand(block, each).map_err(|problem| self.corrupt(&problem))?,
        }
        Ok(())
    }

    pub(super) fn sent(function: &str, table: &SentTable) -> Self {
        let SentTable { name, width, rows } = table;
        let place = format!("{name} of {function}");
        Self { place, width: *width, rows: rows.len() / width, data: Data::Plain(rows.clone()) }
    }

    pub(super) fn of_items(place: String, rows: usize, items: Items) -> Self {
        Self { place, width: items.width(), rows, data: Data::Soap(items) }
    }

    /// Reads a table from its shape record on.
    pub(super) fn read(function: &str, name: &str, records: &mut Records) -> Result<Self, RfcError> {
        let place = format!("{name} of {function}");
        let shape = records.expect(tag::TABLE_SHAPE)?;
        let [width, rows] = records.numbers(shape)?.map(|number| number as usize);
        records.allow(width, rows)?;
        records.take(tag::USED_WIDTH);
        let compressed = records.join(tag::COMPRESSED);
        if !compressed.is_empty() {
            records.expect(tag::COMPRESSED_END)?;
            let data = Data::Compressed(Lzh::new(&place, compressed, width * rows)?);
            return Ok(Self { place, width, rows, data });
        }
        let mut data = Vec::new();
        for found in 0..rows {
            let (row, filler) = match records.take(tag::CUT_ROW) {
                Some(row) => (row, row.last().copied().unwrap_or(0)),
                None => match records.take(tag::ROW) {
                    Some(row) => (row, 0),
                    None => return Err(RfcError::corrupt(&place, format!("it has {found} of its {rows} rows"))),
                },
            };
            if row.len() > width {
                return Err(RfcError::corrupt(&place, TOO_WIDE));
            }
            data.extend_from_slice(row);
            data.resize((found + 1) * width, filler);
        }
        Ok(Self { place, width, rows, data: Data::Plain(data) })
    }

    /// Changes the row with this number, counted from 1.
    pub(super) fn edit(&mut self, number: usize, edit: Edit) -> Result<(), RfcError> {
        let index = number.wrapping_sub(1);
        let (index, removed, added) = match edit {
            Edit::Append(row) => (self.rows, 0, Some(row)),
            Edit::Insert(row) => (index, 0, Some(row)),
            Edit::Overwrite(row) => (index, 1, Some(row)),
            Edit::Delete => (index, 1, None),
        };
        if index.saturating_add(removed) > self.rows {
            return Err(self.corrupt(&format!("it changes row {number} of {}", self.rows)));
        }
        if added.is_some_and(|row| row.len() > self.width) {
            return Err(self.corrupt(TOO_WIDE));
        }
        let mut data = match &mut self.data {
            Data::Plain(data) => std::mem::take(data),
            _ => self.to_vec()?,
        };
        let mut row = added.unwrap_or_default().to_vec();
        row.resize(added.map_or(0, |_| self.width), 0);
        data.splice(index * self.width..(index + removed) * self.width, row);
        self.rows = self.rows - removed + usize::from(added.is_some());
        self.data = Data::Plain(data);
        Ok(())
    }

    pub(super) fn corrupt(&self, problem: &str) -> RfcError {
        RfcError::corrupt(&self.place, problem)
    }
}

const TOO_WIDE: &str = "a row is wider than the table";

impl std::fmt::Debug for Table {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {} rows of {} bytes", self.place, self.rows, self.width)
    }
}
