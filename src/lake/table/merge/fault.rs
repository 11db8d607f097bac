//! Words what stopped a merge, with the key of the row.

use arrow::array::{Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::util::display::array_value_to_string;
use futures::TryStreamExt;

use super::super::read;
use super::decide::Fault;
use super::summary::Kind;
use super::{Merge, Numbered};
use crate::lake::{Error, Result};

impl Merge<'_> {
    pub(super) async fn explain(&self, fault: Fault) -> Result<Error> {
        Ok(Error::Refused(match fault {
            Fault::Other(error) => return Ok(error),
            Fault::StagedTwice(row) => format!(
                "two different rows have the key {}; name a key that tells all rows apart",
                self.key_of(row).await?
            ),
            Fault::InTableTwice { staged } => format!(
                "the target has two rows with the key {}; name a key that tells all rows apart, or load into another folder",
                self.key_of(staged).await?
            ),
            Fault::SumTooLarge(row) => format!("a sum has over 38 digits in the row with {}", self.key_of(row).await?),
            Fault::FixedChanged { table, staged } => {
                let (old, new) = (self.row(&self.table, table).await?, self.row(&self.staged, staged).await?);
                let Self { summaries, .. } = self;
                let plain =
                    summaries.groups.iter().filter(|group| group.0 == Kind::Fixed).flat_map(|group| &group.1.columns);
                let sums = summaries.carried.iter().filter(|sum| sum.0 == Some(Kind::Fixed)).map(|sum| &sum.1);
                let changed = plain.filter(|column| old.column(**column) != new.column(**column)).chain(sums).next();
                let name = changed.map_or("", |column| old.schema_ref().field(*column).name());
                format!(
                    "the fixed column {name} has changed in the row with {}; \
                     correct the source, or take the column out of the fixed ones",
                    self.describe(&new)?
                )
            }
        }))
    }

    async fn key_of(&self, staged: usize) -> Result<String> {
        self.describe(&self.row(&self.staged, staged).await?)
    }

    fn describe(&self, row: &RecordBatch) -> Result<String> {
        let mut values = Vec::new();
        for &column in &self.key {
            let (name, array) = (row.schema_ref().field(column).name(), row.column(column));
            values.push(match array.is_null(0) {
                true => format!("{name} = NULL"),
                false => format!("{name} = '{}'", array_value_to_string(array, 0)?),
            });
        }
        Ok(values.join(", "))
    }

    async fn row(&self, of: &Numbered<'_>, position: usize) -> Result<RecordBatch> {
        let (start, file) = of.files[of.files.partition_point(|(start, _)| *start <= position) - 1];
        let chosen = BooleanBuffer::collect_bool(file.rows as usize, |row| start + row == position);
        let batch = read::rows(self.folder, file, of.layout, Some(&chosen)).await?.try_next().await?;
        Ok(batch.expect("the file has the row"))
    }
}
