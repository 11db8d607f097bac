//! Delta queues: one log of changes for each extractor, which every subscriber reads from a position of its own.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Error;
use super::condition::Condition;
use super::extractor::{self, Extractor, Image};
use super::select::{self, Sequence};
use super::system::System;
use super::table::{Row, RowId, Table};

/// A record before and after a change.
pub type Change = (Option<Row>, Option<Row>);

/// By the name of their extractor.
#[derive(Default)]
pub struct Queues(BTreeMap<String, Queue>);

struct Queue {
    extractor: Arc<Extractor>,
    log: Vec<Change>,
}

/// The result of one run of an extractor. Later changes don't touch it.
pub struct Extraction {
    /// Has the fields of the extract structure; read it with [`Table::cell`].
    pub table: Table,
    /// In the order of delivery.
    pub rows: Vec<RowId>,
    /// One for each row of a delta; empty in a full load.
    pub images: Vec<Image>,
    /// The position from which the next delta reads.
    pub end: usize,
}

impl Queues {
    /// Fits the built-in extractors to a table that is new or replaced. Other extractors of it go.
    pub fn refit(&mut self, tables: &BTreeMap<String, Arc<Table>>, is_new: impl Fn(&str) -> bool) {
        self.0.retain(|_, queue| !is_new(&queue.extractor.source));
        let built_in = extractor::parse(extractor::BUILT_IN, tables, true).map(|it| it.expect("a valid extractor"));
        built_in.filter(|extractor| is_new(&extractor.source)).for_each(|extractor| self.add(extractor));
    }

    fn add(&mut self, extractor: Extractor) {
        self.0.insert(extractor.name.clone(), Queue { extractor: Arc::new(extractor), log: Vec::new() });
    }

    /// Logs changes of a table for the extractors whose fields they touch.
    pub fn record(&mut self, table: &str, changes: &[Change]) {
        for Queue { extractor, log } in self.0.values_mut() {
            if extractor.source == table && !extractor.delta.is_empty() {
                let project = |row: &Option<Row>| row.as_ref().map(|row| extractor.project(row));
                log.extend(
                    changes.iter().map(|(old, new)| (project(old), project(new))).filter(|(old, new)| old != new),
                );
            }
        }
    }
}

impl System {
    /// Adds or replaces extractors, from text in the form of `data/extractors.txt`.
    pub fn add_extractors(&self, definitions: &str) -> Result<(), Error> {
        let (tables, definitions) = (self.tables.lock(), format!("\n{}", definitions.trim_start_matches('\u{feff}')));
        let extractors: Result<Vec<_>, _> = extractor::parse(&definitions, &tables, false).collect();
        let extractors = extractors.map_err(|cause| Error::data("extractors.txt", None, cause))?;
        extractors.into_iter().for_each(|extractor| self.queues.lock().add(extractor));
        drop(tables);
        self.publish_datasources();
        Ok(())
    }

    /// All extractors, without the further segments of hierarchies.
    pub(super) fn extractors(&self) -> Vec<Arc<Extractor>> {
        let queues = self.queues.lock();
        queues.0.values().map(|queue| queue.extractor.clone()).filter(|it| !it.name.contains('.')).collect()
    }

    /// The extractors of a DataSource's segments: itself, and a hierarchy's further ones.
    pub(super) fn segment_extractors(&self, datasource: &str) -> Vec<Arc<Extractor>> {
        let names = ["", ".HEADERS", ".TEXTS", ".INTERVALS"].map(|segment| format!("{datasource}{segment}"));
        let queues = self.queues.lock();
        names.iter().filter_map(|name| Some(queues.0.get(name)?.extractor.clone())).collect()
    }

    /// The position after the latest change.
    pub(super) fn queue_end(&self, extractor: &Extractor) -> usize {
        self.queues.lock().0.get(&extractor.name).map_or(0, |queue| queue.log.len())
    }

    /// A full or initial load, in key order. `selection` is a condition on the extract structure.
    pub(super) fn extract(&self, extractor: &Extractor, selection: &Condition) -> Extraction {
        let tables = self.tables.lock();
        let (source, end) = (tables[&extractor.source].clone(), self.queue_end(extractor));
        drop(tables);
        let table = extractor.view(&source);
        let rows = select::select(&table, selection, Sequence::ByKey, usize::MAX, 0);
        self.count(|stats| stats.rows_read += rows.len() as u64);
        Extraction { table, rows, images: Vec::new(), end }
    }

    /// The changes between two positions; an end of `usize::MAX` means up to now. Reading removes nothing.
    pub(super) fn extract_delta(&self, extractor: &Extractor, selection: &Condition, span: Range<usize>) -> Extraction {
        let queues = self.queues.lock();
        let log = queues.0.get(&extractor.name).map_or(&[][..], |queue| &queue.log);
        let end = span.end.min(log.len());
        let (mut table, mut images, mut buffer) = (extractor.structure.clone(), Vec::new(), String::new());
        for (old, new) in &log[span.start.min(end)..end] {
            for (image, state) in extractor.images(old.as_ref(), new.as_ref()) {
                table.stored.push(state.clone());
                let is_selected = selection.matches(&table, RowId::Stored(images.len()), &mut buffer);
                table.stored.pop();
                if is_selected {
                    table.stored.push(extractor.row_of(image, state, old.as_ref(), new.as_ref()));
                    images.push(image);
                }
            }
        }
        self.count(|stats| stats.rows_read += images.len() as u64);
        Extraction { table, rows: (0..images.len()).map(RowId::Stored).collect(), images, end }
    }
}
