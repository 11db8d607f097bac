//! The short way for a first load, in which each row is usually the only one with its key.

use futures::TryStreamExt;

use super::super::read;
use super::Merge;
use super::digest::Digest;
use super::sorter::{BUCKETS, Sorter};
use crate::lake::Result;

impl Merge<'_> {
    /// True only if the table is empty, and the staged rows are upserts of different keys. Reads only those.
    pub(super) async fn are_all_new(&self) -> Result<bool> {
        if self.table.rows > 0 || self.staged.files.iter().any(|(_, file)| file.staged.is_some()) {
            return Ok(false);
        }
        let (digest, mut sorter) = (Digest::new((0..self.key.len()).collect()), Sorter::new());
        for (_, file) in &self.staged.files {
            let mut batches = read::batches(self.folder, file, self.staged.layout, &self.key, None).await?;
            while let Some(batch) = batches.try_next().await? {
                for key in digest.of(&batch)? {
                    // Keys that are only taken for equal cost time, so half of the digest will do.
                    sorter.push(key as usize % BUCKETS, &((key >> 64) as u64).to_le_bytes(), &[])?;
                }
            }
        }
        let (mut buffer, mut keys) = (Vec::new(), Vec::new());
        for bucket in 0..BUCKETS {
            keys.clear();
            keys.extend(
                sorter
                    .take_unsorted(bucket, &mut buffer)?
                    .into_iter()
                    .flat_map(|key| key.try_into().map(u64::from_le_bytes)),
            );
            keys.sort_unstable();
            if keys.windows(2).any(|pair| pair[0] == pair[1]) {
                return Ok(false);
            }
            tokio::task::consume_budget().await;
        }
        Ok(true)
    }
}
