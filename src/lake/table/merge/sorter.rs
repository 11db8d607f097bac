//! Sorts more records than memory holds, a bucket at a time.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use crate::lake::Result;
use crate::lake::partition::in_temp;

pub const BUCKETS: usize = 1024;
const MEMORY_BYTES: usize = if cfg!(test) { 1 << 10 } else { 64 << 20 };

#[derive(Default)]
struct Bucket {
    /// Records, each after its length.
    held: Vec<u8>,
    /// The start and length of each earlier stretch of them in the file.
    spilled: Vec<(u64, u64)>,
}

pub struct Sorter {
    buckets: Vec<Bucket>,
    held: usize,
    file: Option<File>,
}

impl Sorter {
    pub fn new() -> Self {
        Self { buckets: (0..BUCKETS).map(|_| Bucket::default()).collect(), held: 0, file: None }
    }

    /// Adds the record that is `head` and then `tail`.
    pub fn push(&mut self, bucket: usize, head: &[u8], tail: &[u8]) -> Result<()> {
        let (held, length) = (&mut self.buckets[bucket].held, head.len() + tail.len());
        held.extend((length as u32).to_le_bytes());
        held.extend_from_slice(head);
        held.extend_from_slice(tail);
        self.held += length + 4;
        if self.held > MEMORY_BYTES { self.spill().map_err(in_temp) } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let mut end = file.seek(SeekFrom::End(0))?;
        for bucket in self.buckets.iter_mut().filter(|bucket| !bucket.held.is_empty()) {
            let held = std::mem::take(&mut bucket.held);
            file.write_all(&held)?;
            bucket.spilled.push((end, held.len() as u64));
            end += held.len() as u64;
        }
        self.held = 0;
        Ok(())
    }

    /// Empties a bucket into `buffer`, and returns its records in the order of their bytes.
    pub fn take<'a>(&mut self, bucket: usize, buffer: &'a mut Vec<u8>) -> Result<Vec<&'a [u8]>> {
        let mut records = self.take_unsorted(bucket, buffer)?;
        records.sort_unstable();
        Ok(records)
    }

    pub fn take_unsorted<'a>(&mut self, bucket: usize, buffer: &'a mut Vec<u8>) -> Result<Vec<&'a [u8]>> {
        let Bucket { held, spilled } = std::mem::take(&mut self.buckets[bucket]);
        *buffer = held;
        if let Some(file) = &mut self.file {
            for (start, length) in spilled {
                file.seek(SeekFrom::Start(start))
                    .and_then(|_| file.take(length).read_to_end(buffer))
                    .map_err(in_temp)?;
            }
        }
        let (mut records, mut rest) = (Vec::new(), &buffer[..]);
        while let Some((length, after)) = rest.split_first_chunk() {
            let (record, after) = after.split_at(u32::from_le_bytes(*length) as usize);
            records.push(record);
            rest = after;
        }
        Ok(records)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_sorted_from_memory_and_disk() {
        let (mut random, mut sorter) = (fastrand::Rng::with_seed(1), Sorter::new());
        let mut expected = vec![Vec::new(); 3];
        for _ in 0..2000 {
            let (bucket, record): (_, Vec<_>) =
                (random.usize(..3), (0..random.usize(1..20)).map(|_| random.u8(..)).collect());
            sorter.push(bucket, &record[..1], &record[1..]).unwrap();
            expected[bucket].push(record);
        }
        assert!(sorter.file.is_some() && sorter.held > 0);
        for (bucket, mut expected) in expected.into_iter().enumerate() {
            expected.sort();
            assert_eq!(sorter.take(bucket, &mut Vec::new()).unwrap(), expected);
        }
    }
}
