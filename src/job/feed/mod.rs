//! How each kind of source drives a run.

mod changes;
mod deltaq;
mod hierarchies;
mod incremental;
mod odata;
mod odp;
mod query;
mod resume;
mod table;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;

pub(super) use self::query::lake_tables;
use super::settings::Source;
use super::shape::Shape;
use super::{Result, Run};

#[async_trait]
pub(super) trait Feed: Sync {
    async fn run(&self, run: &mut Run) -> Result<()>;

    /// The source as it is now, for `spile verify`. It must not move a position.
    async fn read_all(&self, run: &mut Run) -> Result<Reading>;
}

pub(super) struct Reading {
    pub shape: Shape,
    /// With at least the columns of [`compared`](super::verify::compared).
    pub batches: BoxStream<'static, Result<RecordBatch>>,
    /// Whether the target rightly holds more rows, from the windows of earlier runs.
    pub is_window: bool,
}

pub(super) fn of(source: &Source) -> &dyn Feed {
    match source {
        Source::Table(table) => table,
        Source::Odp(odp) => odp,
        Source::Deltaq(deltaq) => deltaq,
        Source::Sql(query) => query,
        Source::OData(odata) => odata,
    }
}
