//! Hierarchies on their way into a target, from either kind of extractor.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::Schema;
use futures::stream::{self, BoxStream};
use serde_json::Value;

use super::Reading;
use crate::job::settings::{Hierarchies, Write};
use crate::job::shape::Offer;
use crate::job::{Error, Result, Run};
use crate::lake::table::{Absent, Rows};
use crate::source::hierarchy::{HIERARCHY_NAME, Hierarchy};

impl Hierarchies {
    /// `batches` are these hierarchies of the source `name`, in their shape.
    pub(super) async fn reading(
        &self,
        run: &mut Run,
        name: &str,
        schema: &Schema,
        batches: BoxStream<'static, Result<RecordBatch>>,
    ) -> Result<Reading> {
        let (key, needed) = (Hierarchy::key(self.shape, schema), [HIERARCHY_NAME.into()]);
        let shape = run.shape(Offer { name, schema, key: &key, needed: &needed, rows: Rows::Checked }).await?;
        Ok(Reading { shape, batches, is_window: run.job.write != Write::Replace })
    }

    pub(super) async fn land(&self, run: &mut Run, reading: Reading) -> Result<()> {
        let landing = run.begin(&reading.shape, Value::Null).await?;
        landing.write_all(reading.batches).await?;
        // The target may hold hierarchies that other runs have named.
        let mut absent = Absent::default();
        if run.job.deletes {
            let names: ArrayRef = Arc::new(StringArray::from(self.names.clone()));
            let names = RecordBatch::try_from_iter([(HIERARCHY_NAME, names)])?;
            absent.parents = Some(landing.keys(&names.schema(), stream::iter([Ok::<_, Error>(names)])).await?);
        }
        run.commit(landing, absent, None).await
    }
}
