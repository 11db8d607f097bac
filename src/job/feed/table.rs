//! A table or view as the source of a job.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};

use super::incremental::{Increments, Mark};
use super::resume::{self, Plan};
use super::{Feed, Reading};
use crate::abap::{Condition, ReadOptions, STORED_SUFFIX};
use crate::job::identity::{Identity, Origin};
use crate::job::landing::Landing;
use crate::job::settings::{TableSource, Write};
use crate::job::shape::{Offer, Shape};
use crate::job::state::Stored;
use crate::job::{Error, Result, Run, verify};
use crate::lake::table::{Absent, Keys, Rows};
use crate::source::{Scan, Table};

/// A job's settings, looked up in the dictionary.
pub(super) struct Read {
    pub table: Arc<Table>,
    pub options: ReadOptions,
    /// The job's `where`.
    pub filter: Condition,
    /// Places in the table's fields.
    pub key: Vec<usize>,
    pub increments: Option<Increments>,
}

impl Read {
    async fn new(source: &TableSource, run: &mut Run) -> Result<Self> {
        let (system, options) = run.system()?;
        let (job, table) = (run.job.clone(), system.table(&source.name).await?);
        let mut identity = Identity::new(Some(Origin::of(&system).await?), format!("table {}", table.name()));
        if job.write != Write::Replace {
            identity = identity.with_rules(&options);
        }
        if source.incremental.is_some() || (job.write != Write::Replace && run.stored_position()?.is_some()) {
            let written = source.filter.as_ref().map_or("", |filter| filter.written());
            identity = identity.with("where", written.split_whitespace().collect::<Vec<_>>().join(" "));
        }
        run.identify(identity)?;
        let blame = |key: &str, error: Error| match error {
            Error::Source(error) if error.is_config() => job.error(key, format!("cannot be used: {error}")).into(),
            other => other,
        };
        let key = job.key.iter().map(|name| table.column(name).map_err(|error| blame("key", error.into())));
        Ok(Self {
            key: if job.key.is_empty() { table.key() } else { key.collect::<Result<_, _>>()? },
            filter: filter(source, &table).await?,
            increments: match &source.incremental {
                Some(settings) => {
                    Some(Increments::new(settings, &table).await.map_err(|error| blame("incremental", error))?)
                }
                None => None,
            },
            table,
            options,
        })
    }

    /// `overlaps` says that a row may be read more than once.
    pub async fn shape(&self, run: &mut Run, overlaps: bool) -> Result<Shape> {
        let (table, on) = (&self.table, self.increments.as_ref().map_or(&[][..], Increments::on));
        let names = |places: &[usize]| -> Vec<_> { places.iter().map(|&c| table.fields()[c].name.clone()).collect() };
        let mut scan = Scan::new(table.clone(), (0..table.fields().len()).collect(), self.options);
        scan.stored = scan.columns.clone();
        scan.stored
            .retain(|c| (self.key.contains(c) || on.contains(c)) && table.fields()[*c].needs_stored(&self.options));
        let is_unique = table.has_unique_key() && table.key().iter().all(|column| self.key.contains(column));
        let rows = match (is_unique, overlaps) {
            (true, false) => Rows::Unique,
            (true, true) => Rows::Changes { sums: Vec::new() },
            (false, _) => Rows::Checked,
        };
        let (schema, key, needed) = (scan.schema(), names(&self.key), names(on));
        run.shape(Offer { name: table.name(), schema: &schema, key: &key, needed: &needed, rows }).await
    }

    /// A read of the rows that pass one of `conditions`. `columns` have the names of a shape's source.
    pub fn scan<'a>(&self, columns: impl IntoIterator<Item = &'a String>, conditions: Vec<Condition>) -> Result<Scan> {
        let mut scan = Scan { conditions, ..Scan::new(self.table.clone(), Vec::new(), self.options) };
        for name in columns {
            match (self.table.column(name), name.strip_suffix(STORED_SUFFIX)) {
                (Err(_), Some(field)) => scan.stored.push(self.table.column(field)?),
                (column, _) => scan.columns.push(column?),
            }
        }
        Ok(scan)
    }

    /// A read of all that lands.
    pub fn rows(&self, run: &Run, shape: &Shape, conditions: Vec<Condition>) -> Result<Scan> {
        let columns = shape.source.fields().iter().map(|field| field.name());
        Ok(Scan { tally: run.tally.clone(), ..self.scan(columns, conditions)? })
    }

    /// Stages the keys of the rows that pass one of `conditions`, whatever the job's `where` says.
    pub async fn keys(&self, landing: &Landing<'_>, conditions: Vec<Condition>) -> Result<Keys> {
        let scan = Scan { conditions, ..Scan::of_keys(self.table.clone(), &self.key, self.options) };
        landing.keys(&scan.schema(), scan.start(1).remove(0)).await
    }

    /// The rows that `deletes` removes. Only a read of all rows, or of all keys, shows that one is gone.
    pub async fn absent(&self, run: &Run, landing: &Landing<'_>, has_all: bool) -> Result<Absent> {
        Ok(match run.job.deletes {
            false => Absent::default(),
            true if has_all => Absent { all: true, ..Absent::default() },
            true => Absent { live: Some(self.keys(landing, vec![Condition::TRUE]).await?), ..Absent::default() },
        })
    }

    pub fn describe(&self, filter: &Condition) -> String {
        let name = self.table.name();
        if *filter == Condition::TRUE { format!("all of {name}") } else { format!("{name} where {filter}") }
    }

    /// Reads what is left of a full load, and commits it.
    async fn finish(&self, run: &mut Run, landing: Landing<'_>, plan: Plan, left: Vec<Condition>) -> Result<()> {
        resume::stage(self.rows(run, landing.shape, left)?, &landing).await?;
        let absent = self.absent(run, &landing, plan.filter == Condition::TRUE).await?;
        let position = match &plan.mark {
            Some(mark) => Some(Stored::of(mark)),
            None if run.job.write == Write::Replace => None,
            None => run.stored_position()?,
        };
        run.commit(landing, absent, position).await
    }

    async fn load_in_full(&self, source: &TableSource, run: &mut Run) -> Result<()> {
        let shape = self.shape(run, false).await?;
        if let Some((landing, plan, left)) = resume::interrupted(self, source, run, &shape).await? {
            let is_all = plan.mark.is_none() && (plan.filter == self.filter || run.job.write == Write::Replace);
            run.step(format!("the rest of an interrupted load of {}", self.describe(&plan.filter)));
            self.finish(run, landing, plan, left).await?;
            if is_all {
                return Ok(());
            }
            if self.increments.is_some() {
                return self.load_changes(run).await;
            }
        }
        run.step(self.describe(&self.filter));
        let mark = match &self.increments {
            Some(increments) => Some(increments.first_mark(self, &shape).await?),
            None => None,
        };
        if run.is_dry {
            return Ok(());
        }
        let plan = Plan::new(run, self.filter.clone(), mark);
        let landing = run.begin(&shape, plan.to_json()).await?;
        self.finish(run, landing, plan, vec![self.filter.clone()]).await
    }

    async fn load_changes(&self, run: &mut Run) -> Result<()> {
        match (&self.increments, run.position::<Mark>()?) {
            (Some(increments), Some(last)) => increments.load(self, run, last).await,
            _ => Ok(()),
        }
    }
}

pub(super) async fn filter(source: &TableSource, table: &Arc<Table>) -> Result<Condition> {
    let Some(filter) = &source.filter else { return Ok(Condition::TRUE) };
    table.parse_condition(&filter.text(table.fields())?).await.map_err(|error| match error {
        crate::source::Error::Condition { problem, .. } => filter.refused(&problem, table.fields()).into(),
        other => other.into(),
    })
}

#[async_trait]
impl Feed for TableSource {
    async fn run(&self, run: &mut Run) -> Result<()> {
        let read = Read::new(self, run).await?;
        match read.increments.is_some() && run.stored_position()?.is_some() {
            true => read.load_changes(run).await,
            false => read.load_in_full(self, run).await,
        }
    }

    async fn read_all(&self, run: &mut Run) -> Result<Reading> {
        let read = Read::new(self, run).await?;
        let shape = read.shape(run, false).await?;
        let columns = verify::compared(&shape).into_iter().map(|place| shape.source.field(place).name());
        let batches = read.scan(columns, vec![read.filter.clone()])?.start(1).remove(0).err_into().boxed();
        let is_window = run.job.write != Write::Replace && self.filter.as_ref().is_some_and(|f| f.is_dynamic());
        Ok(Reading { shape, batches, is_window })
    }
}
