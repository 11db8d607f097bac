//! Encodes one column of a row group into pages: by dictionary while that pays, then PLAIN.

use std::io::Write;

use arrow::buffer::NullBuffer;
use parquet::basic::Encoding;
use parquet::errors::Result;
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::ColumnDescPtr;

use super::chunk::Chunk;
use super::codec::{Codec, Pace};
use super::dictionary::Dictionary;
use super::hybrid::Hybrid;
use super::value::{Bounds, Source, Value};

/// Small enough that a page is still in the processor's cache when it is compressed.
const PAGE_BYTES: usize = 64 << 10;
const PAGE_ROWS: usize = 1 << 20;
/// After so many row groups, a column whose values did not repeat tries a dictionary again.
const PLAIN_GROUPS: u8 = 8;

/// What a column has learned of its values, for its next row group.
#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// How many more row groups go without a dictionary.
    plain_groups: u8,
    ids: Pace,
    plain: Pace,
}

/// Consecutive rows of a column.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub count: usize,
    pub nulls: Option<&'a NullBuffer>,
    /// Whether all the values equal the first.
    pub constant: bool,
    /// Where given, only these values need a look: all the others equal the first of them.
    pub filled: Option<&'a [u16]>,
}

pub struct Column {
    pub descriptor: ColumnDescPtr,
    chunk: Chunk,
    bounds: Bounds,
    nulls: usize,
    /// Absent once the column has gone over to PLAIN.
    dictionary: Option<Dictionary>,
    habits: Habits,
    // The open page: its rows, which of them are null, and either ids or PLAIN values.
    rows: usize,
    levels: Hybrid,
    ids: Hybrid,
    plain: Vec<u8>,
}

impl Column {
    pub fn new(descriptor: ColumnDescPtr, habits: Habits) -> Self {
        Self {
            descriptor,
            chunk: Chunk::default(),
            bounds: Bounds::new(),
            nulls: 0,
            dictionary: (habits.plain_groups == 0).then(Dictionary::new),
            habits: Habits { plain_groups: habits.plain_groups.saturating_sub(1), ..habits },
            rows: 0,
            levels: Hybrid::new(1),
            ids: Hybrid::new(1),
            plain: Vec::new(),
        }
    }

    /// How many more rows the dictionary needs to tell whether the values repeat at all.
    pub fn rows_to_judge(&self) -> Option<usize> {
        self.dictionary.as_ref()?.rows_to_judge()
    }

    pub fn memory(&self) -> usize {
        self.chunk.size() + self.page_size() + self.dictionary_memory()
    }

    pub fn dictionary_memory(&self) -> usize {
        self.dictionary.as_ref().map_or(0, Dictionary::memory)
    }

    /// Adds rows, whose values are `value(0..)`; nulls have none.
    #[inline(always)]
    pub fn push<V: Value>(&mut self, rows: Rows, value: impl Source<V>, codec: &mut Codec) -> Result<()> {
        let count = rows.count - rows.nulls.map_or(0, NullBuffer::null_count);
        let distinct = if rows.constant { count.min(1) } else { count };
        if self.dictionary.as_ref().is_some_and(|dictionary| !dictionary.pays_for(distinct)) {
            self.end_dictionary(codec)?;
        }
        if let Some(dictionary) = &mut self.dictionary {
            let mut ids = vec![0; distinct];
            if let Some(filled) = rows.filled {
                let mut found = vec![0; filled.len()];
                dictionary.intern(
                    &mut found,
                    count,
                    #[inline(always)]
                    |at| value(filled[at].into()),
                    &mut self.bounds,
                );
                ids.fill(found[0]);
                filled.iter().zip(found).for_each(|(&row, id)| ids[usize::from(row)] = id);
            } else {
                dictionary.intern(&mut ids, count, value, &mut self.bounds);
            }
            let width = dictionary.width();
            self.push_ids(&ids, count, width, codec)?;
        } else {
            self.push_plain(count, value);
        }
        self.push_levels(rows, codec)
    }

    pub fn append_to<W: Write + Send>(
        mut self,
        group: &mut SerializedRowGroupWriter<W>,
        codec: &mut Codec,
    ) -> Result<Habits> {
        self.end_dictionary(codec)?;
        let statistics = self.bounds.statistics(&self.descriptor, self.nulls as u64)?;
        self.chunk.append_to(group, self.descriptor, statistics, codec)?;
        Ok(self.habits)
    }

    #[inline(never)]
    fn push_plain<V: Value>(&mut self, count: usize, value: impl Source<V>) {
        // As locals, these stay in registers.
        let (mut plain, mut bounds) =
            (std::mem::take(&mut self.plain), std::mem::replace(&mut self.bounds, Bounds::new()));
        for row in 0..count {
            let value = value(row);
            bounds.include(value);
            value.put(&mut plain);
        }
        (self.plain, self.bounds) = (plain, bounds);
    }

    fn push_ids(&mut self, ids: &[u16], count: usize, width: usize, codec: &mut Codec) -> Result<()> {
        // All the ids of a page have one width.
        if width != self.ids.width() {
            self.end_page(codec)?;
            self.ids = Hybrid::new(width);
        }
        match ids {
            [id] => self.ids.repeat(*id, count),
            _ => self.ids.extend(ids),
        }
        Ok(())
    }

    fn push_levels(&mut self, rows: Rows, codec: &mut Codec) -> Result<()> {
        let nulls = rows.nulls.map_or(0, NullBuffer::null_count);
        match rows.nulls {
            Some(valid) if nulls < rows.count => self.levels.extend(&valid.iter().map(u16::from).collect::<Vec<_>>()),
            _ => self.levels.repeat(u16::from(nulls == 0), rows.count),
        }
        self.nulls += nulls;
        self.rows += rows.count;
        if self.page_size() >= PAGE_BYTES || self.rows >= PAGE_ROWS { self.end_page(codec) } else { Ok(()) }
    }

    fn page_size(&self) -> usize {
        self.levels.size() + self.ids.size() + self.plain.len()
    }

    fn end_page(&mut self, codec: &mut Codec) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let mut body = Vec::with_capacity(self.page_size() + 64);
        body.extend([0; 4]);
        self.levels.drain_into(&mut body);
        let length = body.len() as u32 - 4;
        body[..4].copy_from_slice(&length.to_le_bytes());
        if self.descriptor.max_def_level() == 0 {
            body.clear();
        }
        let (encoding, pace) = if self.dictionary.is_some() {
            body.push(self.ids.width() as u8);
            self.ids.drain_into(&mut body);
            (Encoding::RLE_DICTIONARY, &mut self.habits.ids)
        } else {
            body.append(&mut self.plain);
            (Encoding::PLAIN, &mut self.habits.plain)
        };
        self.chunk.add_data(codec.compress(&body, pace)?, body.len(), std::mem::take(&mut self.rows), encoding);
        Ok(())
    }

    /// Ends the open page, and with it the use of the dictionary.
    fn end_dictionary(&mut self, codec: &mut Codec) -> Result<()> {
        self.end_page(codec)?;
        let Some(dictionary) = self.dictionary.take() else { return Ok(()) };
        if dictionary.is_unique() {
            self.habits.plain_groups = PLAIN_GROUPS;
        }
        let (entries, page) = dictionary.page();
        self.chunk.add_dictionary(codec.compress_once(page)?, page.len(), entries);
        Ok(())
    }
}
