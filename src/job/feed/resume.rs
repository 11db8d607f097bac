//! Stages a full load so that a later run can continue it, and finds such a load again.

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::incremental::Mark;
use super::table::{self, Read};
use crate::abap::Condition;
use crate::job::identity::Identity;
use crate::job::landing::Landing;
use crate::job::settings::{Source, TableSource, Write};
use crate::job::shape::Shape;
use crate::job::state::to_json;
use crate::job::{Result, Run};
use crate::source::Scan;

/// Rows that have waited longer than this are read again, unless a mark lets the run catch up on their changes.
const FRESH: TimeDelta = TimeDelta::hours(12);

/// The least and the most time after which a part ends that is not full.
const PART_TIME: (Duration, Duration) = (Duration::from_secs(3), Duration::from_secs(600));

/// What the first attempt at a full load set out to do. One that a later Spile can't read is begun again.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    identity: Identity,
    /// The clock that its expressions saw.
    now: DateTime<Utc>,
    pub filter: Condition,
    pub mark: Option<Mark>,
}

impl Plan {
    pub fn new(run: &Run, filter: Condition, mark: Option<Mark>) -> Self {
        Self { identity: run.identity().clone(), now: run.jobs.now(), filter, mark }
    }

    pub fn to_json(&self) -> Value {
        to_json(self)
    }

    /// Whether this run would have asked for the same rows, had it started when that one did.
    async fn is_repeated_by(&self, read: &Read, run: &Run) -> Result<bool> {
        let Source::Table(then) = run.jobs.resolve(&run.job.name, self.now)?.source else { return Ok(false) };
        Ok(table::filter(&then, &read.table).await? == self.filter)
    }
}

/// Each part ends between two pages, and notes the key ranges that are still to be read.
///
/// A slow read fills a file only in hours. So a part also ends once it has taken as long as all before it, which
/// saves at least half of the work and makes few small files.
pub(super) async fn stage(scan: Scan, landing: &Landing<'_>) -> Result<()> {
    let ((mut pages, ledger), mut part) = (scan.pages(), landing.part());
    let (start, mut saved) = (Instant::now(), None::<Duration>);
    while let Some(page) = pages.try_next().await? {
        for batch in &page {
            part.write(batch).await?;
        }
        let before = saved.unwrap_or_default();
        if part.is_full() || start.elapsed() - before > before.clamp(PART_TIME.0, PART_TIME.1) {
            part.finish(to_json(&ledger.remaining())).await?;
            (part, saved) = (landing.part(), Some(start.elapsed()));
        }
    }
    // A load of one part is quickly read again, and is then up to date.
    part.finish(saved.map_or(Value::Null, |_| to_json(&[Condition::FALSE]))).await
}

/// An interrupted load that is worth finishing, and the conditions of the rows that it lacks.
pub(super) async fn interrupted<'a>(
    read: &Read,
    source: &TableSource,
    run: &Run,
    shape: &'a Shape,
) -> Result<Option<(Landing<'a>, Plan, Vec<Condition>)>> {
    let Some(unfinished) = run.target.unfinished().await?.filter(|_| !run.is_dry) else { return Ok(None) };
    let Some(last) = unfinished.parts.last() else { return Ok(None) };
    let (Ok(plan), Ok(left)) = (Plan::deserialize(&unfinished.plan), Vec::deserialize(&last.note)) else {
        return Ok(None);
    };
    let is_fresh = Utc::now() - unfinished.began < FRESH || Utc::now() - last.time < FRESH / 4;
    let is_wanted = match run.job.write {
        _ if plan.identity != *run.identity() || plan.mark.is_some() != source.incremental.is_some() => false,
        _ if plan.mark.is_some() => true,
        Write::Replace => is_fresh && plan.is_repeated_by(read, run).await?,
        // The window of another run holds rows that this one would not bring.
        _ if plan.filter != read.filter => source.filter.as_ref().is_some_and(|filter| filter.is_dynamic()),
        _ => is_fresh,
    };
    if !is_wanted {
        return Ok(None);
    }
    let load = run.target.resume(&unfinished, &shape.spec, &shape.target).await?;
    Ok(load.map(|load| (run.landing(shape, load, last.number + 1), plan, left)))
}
