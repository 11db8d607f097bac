//! A read of an entity set, and the query options that it comes to.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use futures::TryStreamExt;

use super::Entities;
use super::filter::{Pushed, push};
use crate::abap::ReadOptions;
use crate::http::Url;
use crate::source::filter::Filter;
use crate::source::{Error, Tally};

/// The characters of `$select`. Proxies refuse long addresses.
const LONGEST_SELECT: usize = 1_800;

#[derive(Clone, Debug)]
pub struct Read {
    pub entities: Arc<Entities>,
    /// Places in the set's properties.
    pub columns: Vec<usize>,
    /// Dates and times that also come as SAP stores them, after the other columns.
    pub stored: Vec<usize>,
    pub options: ReadOptions,
    /// A `$filter` that is sent as it is.
    pub condition: Option<String>,
    /// It is sent as far as that is safe. The rows that come may not pass it.
    pub filter: Filter,
    /// The read may stop after this many rows.
    pub limit: Option<usize>,
    pub page_rows: usize,
    /// Subscribes to the set's changes. Such a read is never shaped by `columns`, `filter` or `limit`.
    pub track_changes: bool,
    /// A delta link to start from, which may be relative to the service's root.
    pub link: Option<String>,
    /// Leaves paging to the server. An extractor would run again for each `$skip`.
    pub server_paging: bool,
    pub tally: Arc<Tally>,
    /// Whether the rows count as the session's progress.
    pub reports: bool,
}

/// The rows of one reply, in SAP's order.
#[derive(Clone, Debug)]
pub struct Page {
    pub batch: RecordBatch,
    /// The rows that stand for deleted entities. Only their keys can be trusted.
    pub deleted: Vec<usize>,
    /// On the last page: where to read the changes that follow.
    pub delta_link: Option<Url>,
    /// Whether the reply said that changes are tracked.
    pub tracked: bool,
}

/// The query options of a read.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub select: Option<String>,
    pub filter: Pushed,
    /// The key, if the client pages by it.
    pub order: Vec<usize>,
    /// The rows of the only request, for a small limit.
    pub top: Option<usize>,
}

impl Read {
    pub fn new(entities: Arc<Entities>, columns: Vec<usize>, options: ReadOptions) -> Self {
        let set = entities.set();
        // Whether a service sends stored or true amounts is not published, and to move a point twice would be wrong.
        if options.adjust_currency_decimals && set.properties.iter().any(|property| !property.unit.is_empty()) {
            entities.service.system.report.notice(format!(
                "the amounts of {} stay as the service sends them, since adjust_currency_decimals does not apply to \
                 OData; if they are as stored, use sap_amount(value, currency)",
                set.name
            ));
        }
        Self {
            columns,
            stored: Vec::new(),
            options,
            condition: None,
            filter: Filter::TRUE,
            limit: None,
            page_rows: set.page_rows(options.package_size),
            track_changes: false,
            link: None,
            server_paging: set.is_odp() || set.name.starts_with("DeltaLinksOf") || entities.is_extracted(),
            tally: Arc::default(),
            reports: true,
            entities,
        }
    }

    pub fn all(entities: Arc<Entities>, options: ReadOptions) -> Self {
        let columns = (0..entities.set().properties.len()).collect();
        Self::new(entities, columns, options)
    }

    pub fn schema(&self) -> SchemaRef {
        let schema = self.entities.schema(self.columns.iter().copied(), &self.options);
        let stored =
            self.stored.iter().map(|&column| self.entities.set().properties[column].field.stored_field().into());
        Arc::new(Schema::new(schema.fields().iter().cloned().chain(stored).collect::<Vec<_>>()))
    }

    /// All rows of a small set.
    pub async fn collect(self) -> Result<RecordBatch, Error> {
        let schema = self.schema();
        let batches: Vec<_> = self.pages().map_ok(|page| page.batch).try_collect().await?;
        Ok(concat_batches(&schema, &batches)?)
    }

    pub(super) fn is_delta(&self) -> bool {
        self.track_changes || self.link.is_some()
    }

    pub(super) fn plan(&self) -> Plan {
        if self.is_delta() {
            return Plan::default();
        }
        let (set, version) = (self.entities.set(), self.entities.service.metadata.version);
        let key = set.key();
        let top = self.limit.filter(|&limit| set.takes_top && limit <= self.page_rows);
        let can_order = set.takes_top && set.takes_skip && key.iter().all(|&column| set.properties[column].sortable);
        let order = if can_order && !self.server_paging && top.is_none() { key } else { Vec::new() };
        if !self.options.pushdown {
            let filter = Pushed { left_out: vec!["spile.pushdown is false".into()], ..Pushed::default() };
            return Plan { select: None, filter, order, top };
        }
        let filter = push(&self.filter, set, version, &self.options.dates, self.condition.as_deref());
        Plan { select: self.select(), filter, order, top }
    }

    /// The columns, and what SAP needs to give their true values: the key, the currency of an amount, and every
    /// dimension that a measure would else be summed over.
    fn select(&self) -> Option<String> {
        let set = self.entities.set();
        let (properties, has_measures) = (&set.properties, set.properties.iter().any(|property| property.is_measure));
        let mut wanted: BTreeSet<_> = self.columns.iter().chain(&self.stored).copied().chain(set.key()).collect();
        let units: Vec<_> = wanted.iter().map(|&column| &properties[column].unit).collect();
        wanted.extend((0..properties.len()).filter(|&column| {
            (has_measures && !properties[column].is_measure) || units.contains(&&properties[column].field.name)
        }));
        let names: Vec<_> = wanted.iter().map(|&column| properties[column].field.name.as_str()).collect();
        let saves = set.takes_select && (1..properties.len()).contains(&names.len());
        Some(names.join(",")).filter(|select| saves && select.len() <= LONGEST_SELECT)
    }
}

impl Entities {
    /// An extractor without deltas has no change mode to be known by. SAP's generator gives its set one of these names.
    fn is_extracted(&self) -> bool {
        ["EntityOf", "FactsOf", "AttrOf", "TextsOf"].iter().any(|start| self.set().name.starts_with(start))
    }
}
