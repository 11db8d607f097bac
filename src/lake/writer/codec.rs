//! Compresses pages, with as much effort as each column rewards.

use bytes::Bytes;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::{ParquetError, Result};
use zstd::bulk::Compressor;

use super::huffman::Huffman;

/// Less effort is taken where that makes a page no more than this percentage larger.
const TOLERATED_GROWTH: usize = 20;
/// The pages for which a choice holds, and the size of one that can decide it.
const PAGES_PER_TRIAL: u8 = 16;
const SMALLEST_TRIAL: usize = 4 << 10;
/// To try Huffman codes alone pays only if more pages are likely to follow.
const SMALLEST_SECOND_TRIAL: usize = 32 << 10;

/// Ways to make a Zstandard frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Effort {
    #[default]
    Full,
    /// For amounts and prose, where the search for matches takes most of the time and finds little.
    Huffman,
    /// For what hardly shrinks, such as the ids of evenly spread values.
    Least,
}

/// The effort for one series of like pages.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    effort: Effort,
    pages_left: u8,
}

/// The compression contexts and their buffer, shared by all the columns of a file.
pub struct Codec {
    pub compression: Compression,
    context: Context,
    buffer: Vec<u8>,
}

enum Context {
    None,
    Snappy(Box<snap::raw::Encoder>),
    /// Whoever asks for a higher level than the default wants small files, and gets the full effort throughout.
    Zstd {
        full: Compressor<'static>,
        lesser: Option<(Huffman, Compressor<'static>)>,
    },
}

impl Codec {
    pub fn new(compression: Compression) -> Result<Self> {
        let context = match compression {
            Compression::SNAPPY => Context::Snappy(Box::new(snap::raw::Encoder::new())),
            Compression::ZSTD(level) => Context::Zstd {
                full: Compressor::new(level.compression_level())?,
                lesser: match level == ZstdLevel::default() {
                    true => Some((Huffman::new(), Compressor::new(zstd::zstd_safe::min_c_level())?)),
                    false => None,
                },
            },
            _ => Context::None,
        };
        Ok(Self { compression, context, buffer: Vec::new() })
    }

    /// False for the compressions that only the stock column writers have.
    pub fn is_own(&self) -> bool {
        self.compression == Compression::UNCOMPRESSED || !matches!(self.context, Context::None)
    }

    /// For a page that is not one of a series.
    pub fn compress_once(&mut self, page: &[u8]) -> Result<Bytes> {
        self.with_effort(page, Effort::Full).map(Bytes::copy_from_slice)
    }

    pub fn compress(&mut self, page: &[u8], pace: &mut Pace) -> Result<Bytes> {
        if pace.pages_left > 0 {
            pace.pages_left -= 1;
            return self.with_effort(page, pace.effort).map(Bytes::copy_from_slice);
        }
        let compressed = self.compress_once(page)?;
        if matches!(self.context, Context::Zstd { lesser: Some(_), .. }) && page.len() >= SMALLEST_TRIAL {
            let tolerated = compressed.len() * (100 + TOLERATED_GROWTH) / 100;
            // A Huffman code takes at least a bit for each byte.
            let may_do = page.len() >= SMALLEST_SECOND_TRIAL && page.len() / 8 < tolerated;
            let effort = if page.len() <= tolerated {
                Effort::Least
            } else if may_do && self.with_effort(page, Effort::Huffman)?.len() <= tolerated {
                Effort::Huffman
            } else {
                Effort::Full
            };
            *pace = Pace { effort, pages_left: PAGES_PER_TRIAL };
        }
        Ok(compressed)
    }

    fn with_effort<'a>(&'a mut self, page: &'a [u8], effort: Effort) -> Result<&'a [u8]> {
        let room = snap::raw::max_compress_len(page.len()).max(zstd::zstd_safe::compress_bound(page.len()));
        self.buffer.resize(self.buffer.len().max(room), 0);
        let buffer = &mut self.buffer[..];
        let length = match (&mut self.context, effort) {
            (Context::None, _) => return Ok(page),
            (Context::Snappy(encoder), _) => {
                encoder.compress(page, buffer).map_err(|e| ParquetError::External(e.into()))?
            }
            (Context::Zstd { lesser: Some((huffman, _)), .. }, Effort::Huffman) => huffman.compress(page, buffer)?,
            (Context::Zstd { lesser: Some((_, least)), .. }, Effort::Least) => {
                least.compress_to_buffer(page, buffer)?
            }
            (Context::Zstd { full, .. }, _) => full.compress_to_buffer(page, buffer)?,
        };
        Ok(&buffer[..length])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn less_effort_gives_frames_that_any_reader_takes_and_that_are_hardly_larger() {
        let mut random = fastrand::Rng::with_seed(1);
        let keys = Vec::from_iter((0..6_000).flat_map(|row| format!("{row:010}").into_bytes()));
        let amounts = Vec::from_iter((0..8_000).flat_map(|_| random.i64(0..3_000_000).to_le_bytes()));
        let noise = Vec::from_iter((0..64_000).map(|_| random.u8(..)));
        for (page, effort) in [(keys, Effort::Full), (amounts, Effort::Huffman), (noise, Effort::Least)] {
            let (mut codec, mut pace) = (Codec::new(Compression::ZSTD(ZstdLevel::default())).unwrap(), Pace::default());
            let [_, second] = [(); 2].map(|()| codec.compress(&page, &mut pace).unwrap());
            assert_eq!(pace.effort, effort);
            assert_eq!(zstd::decode_all(&second[..]).unwrap(), page);
            assert!(second.len() * 10 <= zstd::bulk::compress(&page, 1).unwrap().len() * 12);
        }
    }
}
