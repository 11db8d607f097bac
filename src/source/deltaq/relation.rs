//! A full read of a DataSource, for SQL. It never touches a delta.

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};

use super::{Extraction, Mode};
use crate::abap::Selection;
use crate::source::{Batches, Error, Query, Relation};

#[derive(Debug)]
pub struct FullRead {
    extraction: Extraction,
    schema: SchemaRef,
}

impl Extraction {
    /// All selected rows, by a request in mode F that goes out at the first poll.
    pub fn read_in_full(self, request_id: Option<String>) -> Batches {
        let start = async move {
            let partner = self.datasource.partner.clone();
            let prepared = self.prepare(Mode::Full).await?;
            Ok::<_, Error>(prepared.send(partner.ticket(request_id.as_deref(), &[]).await?, Mode::Full))
        };
        stream::once(start).try_flatten().boxed()
    }
}

impl FullRead {
    pub async fn new(extraction: Extraction) -> Result<Self, Error> {
        Ok(Self { schema: extraction.schema().await?, extraction })
    }

    /// The selections for as much of the filter as the DataSource takes.
    fn selections(&self, query: &Query) -> Vec<Selection> {
        let source = &self.extraction.datasource;
        let is_taken =
            |row: &Selection| source.selectable.get(&row.field).is_some_and(|it| row.option.is_in(it.options));
        let ranges = self.takes_filters().then(|| query.filter.ranges(&source.fields, &self.extraction.options));
        ranges.into_iter().flatten().filter(|rows| rows.iter().all(is_taken)).flatten().collect()
    }
}

#[async_trait]
impl Relation for FullRead {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn explain(&self, query: &Query) -> Vec<String> {
        let (source, selections) = (&self.extraction.datasource, Selection::fingerprint(&self.selections(query)));
        let mut parts = vec![
            format!("datasource={}.{}", source.partner.system.name(), source.name),
            format!("columns={}", query.columns.len()),
        ];
        parts.extend((!selections.is_empty()).then(|| format!("selections=[{selections}]")));
        parts
    }

    fn start(&self, query: &Query) -> Vec<Batches> {
        let (columns, tally) = (query.columns.clone(), query.tally.clone());
        let extraction = Extraction {
            selections: self.selections(query),
            columns: columns.clone(),
            tally,
            ..self.extraction.clone()
        };
        vec![match extraction.datasource.is_hierarchy() {
            true => extraction.read_in_full(None).map(move |batch| Ok(batch?.project(&columns)?)).boxed(),
            false => extraction.read_in_full(None),
        }]
    }

    fn takes_filters(&self) -> bool {
        self.extraction.options.pushdown && !self.extraction.datasource.is_hierarchy()
    }
}
