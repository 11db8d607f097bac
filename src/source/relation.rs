//! What SQL asks of a source.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::stream::BoxStream;

use super::filter::Filter;
use super::{Error, Tally};

/// The most rows in a batch.
pub const BATCH_ROWS: usize = 8192;

pub type Batches = BoxStream<'static, Result<RecordBatch, Error>>;

/// The part of a relation that a statement needs.
#[derive(Clone, Debug)]
pub struct Query {
    /// Places in the relation's schema. The batches have exactly these columns, even if that is none.
    pub columns: Vec<usize>,
    /// Every row that passes must come, and others may.
    pub filter: Filter,
    /// The read may stop after this many rows. There is then no filter.
    pub limit: Option<usize>,
    /// The relation's estimated size, if a join made the planner ask.
    pub table_rows: Option<u64>,
    pub tally: Arc<Tally>,
}

/// A table, entity set or other source of rows, with the options that were set when a statement named it.
#[async_trait]
pub trait Relation: Debug + Send + Sync {
    fn schema(&self) -> SchemaRef;

    /// What the plan shows of the read, as `name=value` parts. The first names the source.
    fn explain(&self, query: &Query) -> Vec<String>;

    /// One stream for each partition. Dropping them all cancels the read.
    fn start(&self, query: &Query) -> Vec<Batches>;

    fn partitions(&self, _query: &Query) -> usize {
        1
    }

    /// Remarks on tests that cannot match as they were typed.
    fn hints(&self, _filter: &Filter) -> Vec<String> {
        Vec::new()
    }

    /// Roughly how many rows there are, if SAP tells quickly.
    async fn estimated_rows(&self) -> Option<u64> {
        None
    }

    /// A guess at the most rows that pass.
    fn most_rows(&self, _filter: &Filter) -> Option<usize> {
        None
    }

    /// Whether filters are sent to SAP, so that it pays to wait for a join's.
    fn takes_filters(&self) -> bool {
        false
    }

    /// Whether SAP applies a condition of the user's own.
    fn has_condition(&self) -> bool {
        false
    }
}
