//! A table as SQL reads it.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;

use super::{Scan, Table};
use crate::abap::{Condition, ReadOptions};
use crate::source::filter::{Filter, Pushdown};
use crate::source::{Batches, Query, Relation};

/// Calls that a long IN list may be spread over, when the table's size is not known.
const MOST_CONDITIONS: usize = 250;
/// The characters of a condition that a plan shows.
const LONGEST_SHOWN: usize = 2_000;

/// Key ranges are read in parallel, one partition for each connection.
#[derive(Debug)]
pub struct TableRelation {
    pub table: Arc<Table>,
    pub options: ReadOptions,
    /// The user's own condition, which only SAP applies.
    pub condition: Condition,
}

impl TableRelation {
    fn scan(&self, query: &Query) -> Scan {
        let scan = Scan::new(self.table.clone(), query.columns.clone(), self.options);
        Scan { limit: query.limit, tally: query.tally.clone(), ..scan }
    }

    /// What SAP is asked for.
    fn pushdown(&self, query: &Query) -> Pushdown {
        if !self.options.pushdown {
            let left_out = vec!["spile.pushdown is false".into()];
            return Pushdown { conditions: vec![self.condition.clone()], left_out };
        }
        // Each list costs the calls of a page, so a list is worth sending while reading everything would take more.
        let page_rows = self.scan(query).page_rows();
        let pages = query.table_rows.map_or(MOST_CONDITIONS, |rows| (rows as usize).div_ceil(page_rows));
        let mut pushdown = query.filter.for_sap(&self.table, &self.options, pages.clamp(4, MOST_CONDITIONS));
        for condition in &mut pushdown.conditions {
            *condition = Condition::all([self.condition.clone(), condition.clone()]);
        }
        pushdown
    }
}

#[async_trait]
impl Relation for TableRelation {
    fn schema(&self) -> SchemaRef {
        self.table.schema(0..self.table.fields().len(), &self.options)
    }

    fn explain(&self, query: &Query) -> Vec<String> {
        let Pushdown { conditions, left_out } = self.pushdown(query);
        let mut parts = vec![format!("table={}.{}", self.table.system().name(), self.table.name())];
        match &conditions[..] {
            [only] if *only == Condition::TRUE => {}
            [only] if *only == Condition::FALSE => parts.push("condition=no row can match, so SAP is not asked".into()),
            [first, more @ ..] => {
                let text = first.to_string();
                let cut = text.floor_char_boundary(LONGEST_SHOWN);
                parts.push(format!("condition={}{}", &text[..cut], if cut < text.len() { " …" } else { "" }));
                parts.extend((!more.is_empty()).then(|| format!("more_conditions={}", more.len())));
            }
            [] => {}
        }
        parts.extend((!left_out.is_empty()).then(|| format!("not_pushed=[{}]", left_out.join("; "))));
        parts
    }

    fn start(&self, query: &Query) -> Vec<Batches> {
        Scan { conditions: self.pushdown(query).conditions, ..self.scan(query) }.start(self.partitions(query))
    }

    fn partitions(&self, query: &Query) -> usize {
        self.scan(query).parallelism()
    }

    fn hints(&self, filter: &Filter) -> Vec<String> {
        filter.hints(self.table.fields(), &self.options)
    }

    async fn estimated_rows(&self) -> Option<u64> {
        self.table.estimated_rows().await
    }

    fn most_rows(&self, filter: &Filter) -> Option<usize> {
        filter.most_rows(self.table.fields())
    }

    fn takes_filters(&self) -> bool {
        self.options.pushdown
    }

    fn has_condition(&self) -> bool {
        self.condition != Condition::TRUE
    }
}
