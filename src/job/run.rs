//! One run of one job: the target's side of it, which a source drives.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::identity::Identity;
use super::landing::Landing;
use super::shape::{Offer, Shape};
use super::state::{Position, State, Stored, to_json};
use super::{Error, Job, Jobs, Outcome, Result};
use crate::abap::ReadOptions;
use crate::lake::table::{Absent, Table};
use crate::source::{System, Tally};

/// A source calls [`identify`](Self::identify) and [`shape`](Self::shape), stops there in a dry run, and else lands its
/// rows with [`begin`](Self::begin) and [`commit`](Self::commit).
pub struct Run {
    pub jobs: Jobs,
    pub job: Arc<Job>,
    pub is_dry: bool,
    /// The replacements that are counted here go into the report.
    pub tally: Arc<Tally>,
    pub target: Table,
    identity: Identity,
    rows_read: Arc<AtomicU64>,
    outcome: Outcome,
}

impl Run {
    pub(super) async fn open(jobs: Jobs, job: Arc<Job>, is_dry: bool) -> Result<Self> {
        let target = jobs.open(&job.to).await?;
        let (tally, identity, rows_read, outcome) = Default::default();
        Ok(Self { jobs, job, is_dry, tally, target, identity, rows_read, outcome })
    }

    /// The job's system, and its read options with the job's laid over them.
    pub fn system(&self) -> Result<(Arc<System>, ReadOptions)> {
        let system = self.jobs.spile().system(&self.job.system)?;
        let options = self.job.read_options(system.options());
        Ok((system, options))
    }

    fn state(&self) -> Result<Option<State>> {
        self.target.state().map(|state| State::read(state, &self.job.to)).transpose()
    }

    /// Refuses to go on if the target holds rows of another origin. A later call adds to the settings of an earlier.
    pub fn identify(&mut self, mut identity: Identity) -> Result<()> {
        identity.settings.append(&mut self.identity.settings);
        if let Some(conflict) = self.state()?.and_then(|state| identity.conflict(&state.identity)) {
            let to = &self.job.to;
            return Err(Error::Refused(format!(
                "{to} {conflict}; to start again, give the job another `to`, or delete {to} and run it"
            )));
        }
        self.identity = identity;
        Ok(())
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The position of the target's last commit.
    pub fn position<P: Position>(&self) -> Result<Option<P>> {
        self.stored_position()?.map(|position| position.read(&self.job.to)).transpose()
    }

    /// The same, for a run that leaves it as it is.
    pub fn stored_position(&self) -> Result<Option<Stored>> {
        Ok(self.state()?.and_then(|state| state.position))
    }

    /// Works out the columns, and checks them against the target.
    pub async fn shape(&mut self, offer: Offer<'_>) -> Result<Shape> {
        let shape = Shape::new(&self.job, offer)?;
        if self.job.write.needs_key() {
            let mut key: Vec<_> = shape.key.iter().map(|&place| shape.source.field(place).name().as_str()).collect();
            key.sort_unstable();
            self.identify(self.identity.clone().with("key", key.join(", ")))?;
        }
        self.target.check(&shape.spec, &shape.target).await?;
        Ok(shape)
    }

    /// Tells the user what is read, or in a dry run would be.
    pub fn step(&mut self, text: impl Into<String>) {
        self.outcome.steps.push(text.into());
    }

    /// Tells the user of something that does not fail the run.
    pub fn warn(&self, text: String) {
        self.jobs.spile().report().notice(format!("{}: {text}", self.job.name));
    }

    /// Commits a position alone. Of two runs that try, one fails.
    pub async fn claim(&self, position: Option<Stored>) -> Result<()> {
        Ok(self.target.commit_state(self.job.format, self.next_state(position)?).await?)
    }

    /// Begins a load, in the place of any that was interrupted. A later run finds `plan` if this one is interrupted too.
    pub async fn begin<'a>(&self, shape: &'a Shape, plan: Value) -> Result<Landing<'a>> {
        if let Some(unfinished) = self.target.unfinished().await? {
            self.target.discard(unfinished).await?;
        }
        let load = self.target.begin(&shape.spec, &shape.target, plan).await?;
        Ok(self.landing(shape, load, 0))
    }

    pub(super) fn landing<'a>(&self, shape: &'a Shape, load: crate::lake::table::Load, parts: u64) -> Landing<'a> {
        Landing { shape, load, next_part: parts.into(), rows_read: self.rows_read.clone() }
    }

    /// Makes the rows and the position part of the target, both or neither.
    pub async fn commit(&mut self, landing: Landing<'_>, absent: Absent, position: Option<Stored>) -> Result<()> {
        let counts = landing.commit(absent, self.next_state(position)?).await?;
        self.outcome.add_counts(counts);
        Ok(())
    }

    fn next_state(&self, position: Option<Stored>) -> Result<Value> {
        let mut identity = self.identity.clone();
        if let Some(state) = self.state()?.filter(|_| self.job.write != super::settings::Write::Replace) {
            identity.settings = state.identity.settings.into_iter().chain(identity.settings).collect();
        }
        Ok(to_json(&State::new(identity, position, self.rows_read.load(Relaxed))))
    }

    pub(super) fn add_tally(&mut self, counts: impl IntoIterator<Item = (String, u64)>) {
        self.outcome.add_tally(counts);
    }

    pub(super) fn finish(mut self) -> Outcome {
        self.outcome.add_tally(self.tally.counts());
        let position = self.stored_position().ok().flatten().map(|position| position.shown);
        Outcome { rows_read: self.rows_read.load(Relaxed), position, ..self.outcome }
    }
}
