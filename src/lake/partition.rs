//! Splits rows into Hive's `column=value/` folders.

use std::fs::File;
use std::hash::BuildHasher;

use arrow::array::{Array, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use foldhash::fast::RandomState;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Compression;
use percent_encoding::percent_decode_str;

use super::{Error, ParquetOptions, ParquetWriter, Result};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const BUCKETS: usize = 16;

/// The rows of a batch by folder, in order of first appearance.
pub fn folders(batch: &RecordBatch, columns: &[usize]) -> Result<Vec<(String, Vec<u32>)>> {
    let mut keys = Vec::new();
    for &column in columns {
        let mut name = String::new();
        escape(batch.schema_ref().field(column).name(), &mut name);
        let array = batch.column(column);
        keys.push((name, array.logical_nulls(), ArrayFormatter::try_new(array, &FormatOptions::new())?));
    }
    let mut folders: Vec<(String, Vec<u32>)> = Vec::new();
    let mut positions = hashbrown::HashMap::<String, usize>::new();
    let (mut folder, mut text) = (String::new(), String::new());
    for row in 0..batch.num_rows() {
        folder.clear();
        for (name, nulls, values) in &keys {
            folder.extend([name, "="]);
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                folder.push_str(NULL);
            } else {
                text.clear();
                values.value(row).write(&mut text)?;
                escape(&text, &mut folder);
            }
            folder.push('/');
        }
        let position = *positions.entry_ref(folder.as_str()).or_insert_with(|| {
            folders.push((folder.clone(), Vec::new()));
            folders.len() - 1
        });
        folders[position].1.push(row as u32);
    }
    Ok(folders)
}

/// Percent-encodes all that could mean something in a path, a URL or a pattern.
fn escape(text: &str, out: &mut String) {
    for (at, byte) in text.bytes().enumerate() {
        // Windows drops a final dot, and readers take two words for null.
        let special = (byte == b'.' && at + 1 == text.len()) || (at == 0 && (text == NULL || text == "NULL"));
        if !special && (byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            out.push(byte.into());
        } else {
            out.extend(["%", &hex::encode_upper([byte])]);
        }
    }
}

/// The values that [`folders`] put into the folders of `path`.
pub fn values(path: &str) -> Vec<Option<String>> {
    let values = path.split('/').filter_map(|folder| Some(folder.split_once('=')?.1));
    values.map(|value| (value != NULL).then(|| percent_decode_str(value).decode_utf8_lossy().into())).collect()
}

/// The given rows, which must be in ascending order.
pub fn select(batch: &RecordBatch, rows: Vec<u32>) -> Result<RecordBatch> {
    match rows[..] {
        [first, .., last] if (last - first) as usize + 1 == rows.len() => Ok(batch.slice(first as usize, rows.len())),
        _ => Ok(take_record_batch(batch, &UInt32Array::from(rows))?),
    }
}

/// Rows set aside in temporary files for a later pass. All the rows of a folder go to one file, in their order.
#[derive(Default)]
pub struct Overflow {
    /// Seeded anew for each pass, so that the folders of one file spread over those of the next pass.
    hasher: RandomState,
    files: [Option<ParquetWriter<File>>; BUCKETS],
}

impl Overflow {
    pub fn write(&mut self, batch: &RecordBatch, folders: Vec<(String, Vec<u32>)>) -> Result<()> {
        let mut buckets: [Vec<u32>; BUCKETS] = Default::default();
        for (folder, rows) in folders {
            buckets[self.hasher.hash_one(folder) as usize % BUCKETS].extend(rows);
        }
        for (mut rows, file) in buckets.into_iter().zip(&mut self.files).filter(|(rows, _)| !rows.is_empty()) {
            let writer = match file {
                Some(writer) => writer,
                None => {
                    let options = ParquetOptions {
                        compression: Compression::SNAPPY,
                        row_group_bytes: 3 << 20,
                        ..Default::default()
                    };
                    file.insert(ParquetWriter::new(tempfile::tempfile().map_err(in_temp)?, batch.schema(), &options)?)
                }
            };
            rows.sort_unstable();
            writer.write(&select(batch, rows)?)?;
        }
        Ok(())
    }

    /// The files, which vanish when they are dropped.
    pub fn finish(self) -> Result<Vec<File>> {
        let finish = |mut writer: ParquetWriter<File>| {
            writer.finish()?;
            writer.output().try_clone().map_err(in_temp)
        };
        self.files.into_iter().flatten().map(finish).collect()
    }

    pub fn read(file: File) -> Result<ParquetRecordBatchReader> {
        Ok(ParquetRecordBatchReader::try_new(file, 8192)?)
    }
}

pub fn in_temp(error: std::io::Error) -> Error {
    Error::io(&std::env::temp_dir())(error)
}
