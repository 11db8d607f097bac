//! Loads the rows of a table that changed since the last run.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use chrono::TimeDelta;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::table::Read;
use crate::abap::Condition;
use crate::job::landing::Landing;
use crate::job::settings::{Changes, Incremental};
use crate::job::shape::Shape;
use crate::job::state::Stored;
use crate::job::{Result, Run};
use crate::lake::table::Keys;
use crate::source::{self, Changed, Clock, KeyList, Scan, Table};

/// Covers updates that were stamped before a run and committed after it, and dates in a user's own time zone.
const OVERLAP: TimeDelta = TimeDelta::days(1);
const LONGEST_OVERLAP: TimeDelta = TimeDelta::days(36_500);

/// The position of an incremental table: the target has every change up to `clock`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mark {
    /// SAP's, before the read began.
    clock: Clock,
    /// The job's `where`, with the values that its parameters had.
    filter: Condition,
    /// The columns that were read, and the fields that were watched. Of any other, the target knows nothing.
    covers: BTreeSet<String>,
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.clock.local.fmt(f)
    }
}

pub(super) struct Increments {
    /// Of the parent, if there is one.
    changed: Changed,
    /// The fields that tie a row to its parent: their places in the parent, and in the table.
    on: Option<(Vec<usize>, Vec<usize>)>,
    overlap: TimeDelta,
    watched: Vec<String>,
}

impl Increments {
    pub async fn new(settings: &Incremental, table: &Arc<Table>) -> Result<Self> {
        let (stamps, class, object_id): (Vec<_>, _, &[String]) = match &settings.changes {
            Changes::Dates { created, changed } => (created.iter().chain(changed).cloned().collect(), None, &[]),
            Changes::Timestamp(field) => (vec![field.clone()], None, &[]),
            Changes::Documents { class, object_id, created } => {
                (created.iter().cloned().collect(), Some(class.as_str()), object_id)
            }
        };
        let (watched, on) = match &settings.parent {
            None => (table.clone(), None),
            Some(parent) => {
                let header = table.system().table(&parent.table).await?;
                let named = parent.on.iter().map(|name| header.column(name)).collect::<Result<Vec<_>, _>>()?;
                let theirs = if named.is_empty() { header.key() } else { named };
                if theirs.is_empty() {
                    let problem = format!("{} has no key; name the shared fields in `on`", header.name());
                    return Err(source::Error::Config(problem).into());
                }
                let ours = theirs.iter().map(|&column| table.column(&header.fields()[column].name));
                let ours = ours.collect::<Result<_, _>>()?;
                (header, Some((theirs, ours)))
            }
        };
        let signs = stamps.iter().map(String::as_str).chain(class).chain(object_id.iter().map(String::as_str));
        let overlap = settings.overlap.map(|span| TimeDelta::from_std(span).unwrap_or(LONGEST_OVERLAP));
        Ok(Self {
            watched: signs.map(|sign| format!("{}~{sign}", watched.name())).collect(),
            changed: Changed::new(watched, &stamps, class, object_id)?,
            overlap: overlap.unwrap_or(OVERLAP).min(LONGEST_OVERLAP),
            on,
        })
    }

    /// The places of the table's fields that tie a row to its parent.
    pub fn on(&self) -> &[usize] {
        self.on.as_ref().map_or(&[], |(_, ours)| ours)
    }

    /// The mark of a first load that begins now.
    pub async fn first_mark(&self, read: &Read, shape: &Shape) -> Result<Mark> {
        self.changed.check_documents().await?;
        self.mark(read, shape).await
    }

    async fn mark(&self, read: &Read, shape: &Shape) -> Result<Mark> {
        let columns = shape.source.fields().iter().map(|field| field.name());
        let covers = columns.chain(&self.watched).cloned().collect();
        Ok(Mark { clock: read.table.system().clock().await?, filter: read.filter.clone(), covers })
    }

    pub async fn load(&self, read: &Read, run: &mut Run, last: Mark) -> Result<()> {
        let shape = read.shape(run, true).await?;
        let (mark, since) = (self.mark(read, &shape).await?, last.clock.earlier_by(self.overlap));
        let uncovered = mark.covers.difference(&last.covers).next();
        run.step(match uncovered {
            Some(new) => format!("{}, since {} is new to the target", read.describe(&read.filter), new.to_uppercase()),
            None => format!("the changes since {} in {}", since.local, read.describe(&read.filter)),
        });
        if run.is_dry {
            return Ok(());
        }
        let landing = run.begin(&shape, Value::Null).await?;
        let (changed, parents) = self.changed_rows(read, &landing, since).await?;
        let mut wanted = changed.clone();
        if uncovered.is_some() {
            wanted = vec![Condition::TRUE];
        } else if last.filter != read.filter {
            wanted.push(read.table.failing(&last.filter));
        }
        let conditions = wanted.into_iter().map(|wanted| Condition::all([wanted, read.filter.clone()])).collect();
        landing.write_all(read.rows(run, &shape, conditions)?.start(1).remove(0)).await?;

        let is_filtered = read.filter != Condition::TRUE;
        let mut absent = read.absent(run, &landing, uncovered.is_some() && !is_filtered).await?;
        if parents.is_some() && is_filtered {
            absent.spared = Some(read.keys(&landing, changed).await?);
        }
        absent.parents = parents;
        run.commit(landing, absent, Some(Stored::of(&mark))).await
    }

    /// Conditions for the rows that changed, or whose parents did, and those parents' keys.
    async fn changed_rows(
        &self,
        read: &Read,
        landing: &Landing<'_>,
        since: Clock,
    ) -> Result<(Vec<Condition>, Option<Keys>)> {
        let conditions = self.changed.conditions(since).await?;
        let Some((theirs, _)) = &self.on else { return Ok((conditions, None)) };
        let scan = Scan { conditions, ..Scan::of_keys(self.changed.table().clone(), theirs, read.options) };
        let names = scan.columns.iter().chain(&scan.stored).map(|&column| &scan.table.fields()[column].name);
        let columns = names.map(|name| read.table.column(name)).collect::<Result<_, _>>()?;
        let (mut list, schema) = (KeyList { columns, keys: BTreeSet::new() }, scan.schema());
        let batches = scan.start(1).remove(0).and_then(|batch| std::future::ready(list.add(&batch).map(|()| batch)));
        let parents = landing.keys(&schema, batches).await?;
        Ok((list.conditions(&read.table), Some(parents)))
    }
}
