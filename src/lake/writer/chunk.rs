//! Joins compressed pages into a column chunk.

use std::io::Write;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::codec::Codec;

/// The finished pages of one column in one row group.
#[derive(Default)]
pub struct Chunk {
    pages: Vec<CompressedPage>,
    size: usize,
}

impl Chunk {
    pub fn size(&self) -> usize {
        self.size
    }

    /// `buf` is compressed, from `size` bytes.
    pub fn add_data(&mut self, buf: Bytes, size: usize, rows: usize, encoding: Encoding) {
        let page = Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.insert(self.pages.len(), page, size);
    }

    pub fn add_dictionary(&mut self, buf: Bytes, size: usize, entries: usize) {
        let num_values = entries as u32;
        self.insert(0, Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false }, size);
    }

    fn insert(&mut self, at: usize, page: Page, uncompressed_size: usize) {
        self.size += page.buffer().len();
        self.pages.insert(at, CompressedPage::new(page, uncompressed_size));
    }

    pub fn append_to<W: Write + Send>(
        self,
        group: &mut SerializedRowGroupWriter<'_, W>,
        column: ColumnDescPtr,
        statistics: Statistics,
        codec: &Codec,
    ) -> Result<()> {
        let mut out = TrackedWrite::new(Vec::with_capacity(self.size + 32 * self.pages.len()));
        let mut writer = SerializedPageWriter::new(&mut out);
        let mut metadata = ColumnChunkMetaData::builder(column);
        let mut index = OffsetIndexBuilder::new();
        let mut kinds: Vec<PageEncodingStats> = Vec::new();
        let (mut rows, mut uncompressed) = (0, 0);
        for page in self.pages {
            let (page_type, encoding) = (page.page_type(), page.encoding());
            match kinds.last_mut() {
                Some(kind) if (kind.page_type, kind.encoding) == (page_type, encoding) => kind.count += 1,
                _ => kinds.push(PageEncodingStats { page_type, encoding, count: 1 }),
            }
            let is_dictionary = page.compressed_page().is_dictionary_page();
            let written = writer.write_page(page)?;
            uncompressed += written.uncompressed_size as i64;
            if is_dictionary {
                metadata = metadata.set_dictionary_page_offset(Some(0));
                continue;
            }
            if rows == 0 {
                metadata = metadata.set_data_page_offset(written.offset as i64);
            }
            index.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
            index.append_row_count(written.num_values.into());
            rows += u64::from(written.num_values);
        }
        let bytes = Bytes::from(out.into_inner()?);
        let metadata = metadata
            .set_compression(codec.compression)
            .set_encodings(kinds.iter().map(|kind| kind.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(kinds)
            .set_num_values(rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed)
            .set_statistics(statistics)
            .build()?;
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: Some(index.build()),
        };
        group.append_column(&bytes, closed)
    }
}
