//! Runs jobs side by side, each after those whose targets it reads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::task::JoinSet;

use super::settings::Source;
use super::{Error, Job, Jobs, Outcome, Result, Run, Status, feed};

/// Each holds pages and a row group in memory. A system's connections are shared by all of them.
const MOST_AT_ONCE: usize = 4;

struct Waiting {
    job: Arc<Job>,
    /// The jobs of this run whose targets it reads, in lower case.
    after: Vec<String>,
}

impl Jobs {
    /// Runs the jobs that fit `patterns`, and hands each outcome to `each` as it comes. A failed job stops only those
    /// that read its target. An error means that the settings are wrong, and that nothing ran.
    ///
    /// Dropping the future stops the jobs; each target then is as its last commit left it.
    pub async fn run(&self, patterns: &[String], is_dry: bool, mut each: impl FnMut(Outcome) + Send) -> Result<()> {
        let jobs = self.clone().at(self.now());
        let mut waiting = in_order(jobs.select(patterns)?)?;
        let (mut running, mut started, mut ended) = (JoinSet::new(), HashMap::new(), HashMap::new());
        loop {
            while running.len() < MOST_AT_ONCE {
                let is_ready = |next: &Waiting| next.after.iter().all(|name| ended.contains_key(name));
                let Some(place) = waiting.iter().position(is_ready) else { break };
                let Waiting { job, after } = waiting.remove(place);
                let failed = after.iter().find(|name| matches!(ended[*name], Status::Failed | Status::Skipped));
                let task = match failed {
                    Some(name) => {
                        let error = Some(Error::Failed(format!("it reads lake.{name}, which was not loaded")));
                        running.spawn(async { Outcome { status: Status::Skipped, error, ..Outcome::default() } })
                    }
                    // What it reads may not be there before a real run.
                    None if is_dry && !after.is_empty() => {
                        let steps = vec![format!("the result of the query, after {}", after.join(", "))];
                        running.spawn(async { Outcome { status: Status::DryRun, steps, ..Outcome::default() } })
                    }
                    None => running.spawn(run_one(jobs.clone(), job.clone(), is_dry)),
                };
                started.insert(task.id(), (job, Instant::now()));
            }
            let (id, outcome) = match running.join_next_with_id().await {
                None => return Ok(()),
                Some(Ok(done)) => done,
                Some(Err(panic)) => (panic.id(), failed(Error::Failed(panic.to_string()), Outcome::default())),
            };
            let (job, start) = &started[&id];
            ended.insert(job.name.to_lowercase(), outcome.status);
            let seconds = start.elapsed().as_millis() as f64 / 1000.0;
            each(Outcome { job: job.name.clone(), target: job.to.to_string(), seconds, ..outcome });
        }
    }
}

async fn run_one(jobs: Jobs, job: Arc<Job>, is_dry: bool) -> Outcome {
    let mut run = match Run::open(jobs, job.clone(), is_dry).await {
        Ok(run) => run,
        Err(error) => return failed(error, Outcome::default()),
    };
    match feed::of(&job.source).run(&mut run).await {
        Ok(()) => Outcome { status: if is_dry { Status::DryRun } else { Status::Ok }, ..run.finish() },
        Err(error) => failed(error, run.finish()),
    }
}

fn failed(error: Error, so_far: Outcome) -> Outcome {
    Outcome { status: Status::Failed, error: Some(error), ..so_far }
}

/// Refuses jobs that wait for each other. A job may read its own target, as the last run left it.
fn in_order(jobs: Vec<Job>) -> Result<Vec<Waiting>> {
    let names: Vec<_> = jobs.iter().map(|job| job.name.to_lowercase()).collect();
    let waiting = |job: Job| {
        let mut after = if let Source::Sql(query) = &job.source { feed::lake_tables(query) } else { Vec::new() };
        after.retain(|name| names.contains(name) && *name != job.name.to_lowercase());
        Waiting { job: job.into(), after }
    };
    let (mut rest, mut ordered): (Vec<_>, Vec<Waiting>) = (jobs.into_iter().map(waiting).collect(), Vec::new());
    while let Some(first) = rest.first() {
        let is_placed = |name: &String| ordered.iter().any(|placed| placed.job.name.to_lowercase() == *name);
        let Some(place) = rest.iter().position(|next| next.after.iter().all(is_placed)) else {
            let circle = rest.iter().map(|next| next.job.name.as_str()).collect::<Vec<_>>().join(", ");
            return Err(first
                .job
                .error("sql", format!("waits for jobs that read each other's targets: {circle}"))
                .into());
        };
        ordered.push(rest.remove(place));
    }
    Ok(ordered)
}
