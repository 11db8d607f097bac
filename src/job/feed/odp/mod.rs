//! An ODP as the source of a job.

mod delta;
mod hierarchy;
mod initial;
mod plan;
mod position;
mod subscriber;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{Stream, StreamExt, TryStreamExt};
use serde_json::Value;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::changes::Writer;
use super::{Feed, Reading};
use crate::job::settings::{Format, OdpMode, OdpSource, Write};
use crate::job::state::Stored;
use crate::job::{Error, Result, Run};
use crate::lake::table::Absent;
use crate::odata::delta_token;
use crate::source;
use crate::source::Page;
use crate::source::odp::Odp;
use plan::Plan;
use position::{Following, Position, Stage};

#[async_trait]
impl Feed for OdpSource {
    async fn run(&self, run: &mut Run) -> Result<()> {
        let (odp, options) = self.open(run).await?;
        if let Some(hierarchies) = &self.extracting.hierarchies {
            return hierarchy::run(self, hierarchies, run, &odp, options).await;
        }
        if self.mode != OdpMode::Full && !odp.has_delta() {
            let problem = format!("must be \"full\", since {} has no delta", odp.name());
            return Err(run.job.error("update_mode", problem).into());
        }
        let position: Option<Position> = run.position()?;
        if position.is_some() && self.writes_by_default {
            // A full load between two deltas goes on in their way of writing.
            let job = Arc::make_mut(&mut run.job);
            (job.write, job.format) = (Write::Merge, Format::Delta);
        }
        let plan = self.plan(run, odp, options, position.is_some()).await?;
        if self.mode == OdpMode::Full {
            return self.read_in_full(run, &plan, position).await;
        }
        let _turn = turn(&plan.odp).await;
        let (standing, Position { stage, numbered }) = (plan.odp.standing().await?, position.unwrap_or_default());
        match stage {
            Stage::Following(following) => delta::follow(run, plan, self.mode, &standing, following, numbered).await,
            _ if self.mode == OdpMode::Recovery => Err(nothing_to_recover(run)),
            stage if stage.owns(&standing) => {
                initial::initialise(run, &plan, &standing, self.lands_initial_load, numbered).await
            }
            _ => Err(initial::taken(run, &plan.odp)),
        }
    }

    async fn read_all(&self, run: &mut Run) -> Result<Reading> {
        let (odp, options) = self.open(run).await?;
        if let Some(hierarchies) = &self.extracting.hierarchies {
            return hierarchy::reading(self, hierarchies, run, &odp, options).await;
        }
        let (is_subscriber, sieve) = (run.stored_position()?.is_some(), self.sieve(run, &odp)?);
        let Plan { read, changes, .. } = self.plan(run, odp, options, is_subscriber).await?;
        if is_subscriber && run.job.write == Write::Append {
            return Err(Error::Refused(format!(
                "{} is a log of changes, which cannot be compared with SAP",
                run.job.to
            )));
        }
        let batches = read.pages().map(move |page| Ok(sieve.selected(&page?.batch)?)).boxed();
        let is_window = run.job.write != Write::Replace && !is_subscriber && self.extracting.has_dynamic_selections;
        Ok(Reading { shape: changes.shape, batches, is_window })
    }
}

impl OdpSource {
    async fn read_in_full(&self, run: &mut Run, plan: &Plan, mut position: Option<Position>) -> Result<()> {
        let job = run.job.clone();
        if job.deletes && self.extracting.has_dynamic_selections && position.is_none() {
            let problem = "does not go with a parameter in selections, which would delete the rows of other runs";
            return Err(job.error("deletes", problem).into());
        }
        if let Some(Position { stage: Stage::Following(Following { last, selections, .. }), .. }) = &mut position {
            delta::check_selections(run, selections, plan)?;
            if job.write != Write::Append && plan.changes.images.is_additive() {
                return Err(Error::Refused(format!(
                    "{} holds the sums of a delta, so the next delta would add changes that a full load has brought \
                     already; give the full load another `to`",
                    job.to
                )));
            }
            last.iter_mut().for_each(|last| last.is_on_top = false);
        }
        run.step(format!("all of {}", plan.scope()));
        if run.is_dry {
            return Ok(());
        }
        let landing = run.begin(&plan.changes.shape, Value::Null).await?;
        let mut writer = plan.changes.writer(&landing, true, position.as_ref().map_or(0, |it| it.numbered));
        drain(plan.read.clone().pages(), Some(&mut writer)).await?;
        let numbered = writer.finish(run).await?;
        let position = position.map(|position| Stored::of(&Position { numbered, ..position }));
        run.commit(landing, Absent { all: job.deletes, ..Absent::default() }, position).await
    }
}

/// How one extraction ended.
#[derive(Default)]
struct End {
    rows: usize,
    /// From the delta link, which SAP sometimes leaves out.
    token: Option<String>,
}

async fn drain(
    mut pages: impl Stream<Item = Result<Page, source::Error>> + Unpin,
    mut writer: Option<&mut Writer<'_>>,
) -> Result<End> {
    let mut end = End::default();
    while let Some(page) = pages.try_next().await? {
        end = End { rows: end.rows + page.batch.num_rows(), token: page.delta_link.as_ref().and_then(delta_token) };
        if let Some(writer) = &mut writer {
            writer.write(&page.batch, &page.deleted).await?;
        }
    }
    Ok(end)
}

/// Jobs run side by side, and two of them must not both find a subscription free.
async fn turn(odp: &Odp) -> OwnedMutexGuard<()> {
    static TURNS: parking_lot::Mutex<BTreeMap<String, Arc<Mutex<()>>>> = parking_lot::Mutex::new(BTreeMap::new());
    let service = odp.entities.service();
    let turn = TURNS.lock().entry(format!("{} {}", service.root(), odp.name()).to_uppercase()).or_default().clone();
    turn.lock_owned().await
}

fn nothing_to_recover(run: &Run) -> Error {
    Error::Refused(format!("{} has no delta to recover yet; run the job with update_mode = \"delta\"", run.job.to))
}
