//! An entity set as SQL reads it.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::{self, StreamExt, TryStreamExt};

use super::Read;
use crate::source::{BATCH_ROWS, Batches, Query, Relation};

impl Read {
    /// The rows of a read that is no delta, in batches of the size that DataFusion works best with.
    pub fn batches(self) -> Batches {
        let sliced = |page: RecordBatch| {
            let starts = (0..page.num_rows()).step_by(BATCH_ROWS);
            stream::iter(starts.map(move |start| Ok(page.slice(start, BATCH_ROWS.min(page.num_rows() - start)))))
        };
        self.pages().map_ok(move |page| sliced(page.batch)).try_flatten().boxed()
    }

    fn narrowed(&self, query: &Query) -> Self {
        let Query { columns, filter, limit, tally, .. } = query.clone();
        Self { columns, filter, limit, tally, ..self.clone() }
    }
}

/// For a read of all properties.
impl Relation for Read {
    fn schema(&self) -> SchemaRef {
        Read::schema(self)
    }

    fn explain(&self, query: &Query) -> Vec<String> {
        let plan = self.narrowed(query).plan();
        let mut parts = vec![format!("odata={}", self.entities.service.place_of(&self.entities.set().name))];
        if plan.filter.matches_nothing {
            return [parts, vec!["filter=no row can match, so SAP is not asked".into()]].concat();
        }
        let (tests, left_out) = ([self.condition.as_slice(), &plan.filter.tests].concat(), plan.filter.left_out);
        parts.extend(plan.select.map(|select| format!("select={select}")));
        parts.extend((!tests.is_empty()).then(|| format!("filter={}", tests.join(" and "))));
        parts.extend((!left_out.is_empty()).then(|| format!("not_pushed=[{}]", left_out.join("; "))));
        parts
    }

    fn start(&self, query: &Query) -> Vec<Batches> {
        vec![self.narrowed(query).batches()]
    }

    fn takes_filters(&self) -> bool {
        self.options.pushdown
    }

    fn has_condition(&self) -> bool {
        self.condition.is_some()
    }
}
