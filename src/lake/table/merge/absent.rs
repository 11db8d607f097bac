//! Finds the table's rows that are gone from the source.

use arrow::buffer::BooleanBuffer;
use futures::TryStreamExt;

use super::super::{Absent, Keys, read};
use super::decide::{Decisions, bits};
use super::join::{Join, Side};
use super::{Merge, Numbered};
use crate::lake::{Error, Result};

impl Merge<'_> {
    pub(super) async fn delete_absent(&self, absent: &Absent, decisions: &mut Decisions) -> Result<()> {
        let rows = self.table.rows;
        let mut gone = if absent.all { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) };
        if let Some(live) = &absent.live {
            gone = &gone | &!&self.among(live).await?;
        }
        if let Some(parents) = &absent.parents {
            let mut children = self.among(parents).await?;
            if let Some(spared) = &absent.spared {
                children = &children & &!&self.among(spared).await?;
            }
            gone = &gone | &children;
        }
        gone = &gone & &!&decisions.brought.finish();
        for &(start, file) in &self.table.files {
            if let Some(rows) = self.current(file, gone.slice(start, file.rows as usize)).await? {
                rows.set_indices().for_each(|row| decisions.delete(start + row));
            }
        }
        Ok(())
    }

    /// For each row of the table, whether its values are among `keys`.
    async fn among(&self, keys: &Keys) -> Result<BooleanBuffer> {
        let mut join = Join::new(self.table.layout, &keys.columns, 0)?;
        let (staged, all) = (Numbered::new(&keys.layout, &keys.files), Vec::from_iter(0..keys.columns.len()));
        for (side, files, columns) in [(Side::Staged, &staged, &all), (Side::Table, &self.table, &keys.columns)] {
            for &(start, file) in &files.files {
                if side == Side::Table && !join.may_match(file) {
                    continue;
                }
                let mut positions = start..;
                let mut batches = read::batches(self.folder, file, files.layout, columns, None).await?;
                while let Some(batch) = batches.try_next().await? {
                    join.add(side, batch.columns(), &mut positions, &[])?;
                }
            }
        }
        let mut found = bits(self.table.rows);
        join.groups(|table, _| {
            table.iter().for_each(|row| found.set_bit(row.position, true));
            Ok::<_, Error>(())
        })
        .await?;
        Ok(found.finish())
    }
}
