//! `spile status`, `spile verify` and `spile compact`

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};

use super::failure::{Failure, note};
use super::jobs::{Lines, Selection, ending};
use super::progress::Progress;
use crate::job::{self, Comparison, Jobs, Past};

#[derive(clap::Args)]
pub struct Targets {
    #[command(flatten)]
    selection: Selection,
    /// How each job is printed
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Lines,
}

/// What is printed of a job, and whether all is well with it.
type Report = (String, Value, bool);

impl Targets {
    /// One job's failure does not stop the others.
    async fn each(
        &self,
        jobs: &Jobs,
        verb: &str,
        work: impl AsyncFn(&Jobs, &str) -> Result<Report, job::Error>,
    ) -> Result<(), Failure> {
        let jobs = self.selection.apply(jobs);
        let (names, mut failures) = (jobs.names(&self.selection.jobs)?, Vec::new());
        for name in &names {
            match work(&jobs, name).await.map_err(Failure::from) {
                Ok((text, mut object, is_well)) => {
                    object["job"] = json!(name);
                    self.format.print(&format!("{name}: {text}"), &object);
                    failures.extend((!is_well).then_some(Failure::Run(text)));
                }
                Err(failure) => {
                    let object = json!({ "job": name, "status": "failed", "error": failure.message() });
                    self.format.print(&format!("{name}: failed"), &object);
                    note(&format!("error: {name}: {}", failure.message()));
                    failures.push(failure);
                }
            }
        }
        ending(&failures, names.len(), verb)
    }

    pub async fn verify(self, jobs: &Jobs) -> Result<(), Failure> {
        let selected = self.selection.apply(jobs).select(&self.selection.jobs)?;
        let verify = async |jobs: &Jobs, name: &str| {
            let job = selected.iter().find(|job| job.name == name).expect("each name was selected");
            jobs.spile().report().reset();
            let _progress = Progress::of(jobs.spile().report());
            let comparison = jobs.verify(job.clone()).await?;
            let mut object = json!(comparison);
            object["status"] = json!(if comparison.is_equal() { "equal" } else { "differs" });
            Ok((compared(&comparison), object, comparison.is_equal()))
        };
        self.each(jobs, "differ or failed", verify).await
    }
}

fn compared(comparison: &Comparison) -> String {
    let Comparison { sums_compared, .. } = comparison;
    let [source, target] = [comparison.source_rows, comparison.target_rows].map(HumanCount);
    if comparison.is_equal() {
        return format!("equal, in {source} rows and {sums_compared} sums");
    }
    let mut text = format!("differs, with {source} rows in the source and {target} in the target");
    for (side, strays) in [("source", &comparison.only_in_source), ("target", &comparison.only_in_target)] {
        if strays.rows > 0 {
            text +=
                &format!("\n  only in the {side}: {}, such as {}", HumanCount(strays.rows), strays.examples.join(", "));
        }
    }
    let sums = comparison.differing_sums.iter();
    text.extend(
        sums.map(|sum| {
            format!("\n  sum of {}: {} in the source, {} in the target", sum.column, sum.source, sum.target)
        }),
    );
    text
}

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    targets: Targets,
    /// How many runs are shown for each job
    #[arg(long, value_name = "N", default_value_t = 3)]
    runs: usize,
}

impl Status {
    pub async fn run(self, jobs: &Jobs) -> Result<(), Failure> {
        let status = async |jobs: &Jobs, name: &str| {
            let status = jobs.status(name, self.runs).await?;
            let mut text = match status.rows {
                Some(rows) => format!("{} rows in {}", HumanCount(rows), status.target),
                None => format!("not loaded into {} yet", status.target),
            };
            text.extend(status.position.iter().map(|position| format!("\n  position: {position}")));
            let unfinished = status.unfinished.iter().map(|began| began.format(TIME));
            text.extend(unfinished.map(|began| format!("\n  {began}: a load began that has not ended")));
            text.extend(status.runs.iter().map(past));
            Ok((text, json!(status), true))
        };
        self.targets.each(jobs, "failed", status).await
    }
}

const TIME: &str = "%Y-%m-%d %H:%M:%S UTC";

fn past(run: &Past) -> String {
    format!("\n  {}: {}", run.time.format(TIME), super::run::counted(run.rows_read, run.counts))
}

#[derive(clap::Args)]
pub struct Compact {
    #[command(flatten)]
    targets: Targets,
    /// Keeps files that left the table less than this long ago, for running queries and for time travel
    #[arg(long, value_name = "HOURS", default_value_t = 168)]
    retain_hours: u32,
}

impl Compact {
    pub async fn run(self, jobs: &Jobs) -> Result<(), Failure> {
        let compact = async |jobs: &Jobs, name: &str| {
            let (location, table) = jobs.target(name).await?;
            if table.schema().is_none() {
                return Ok((format!("not loaded into {location} yet"), json!({}), true));
            }
            let joined = table.compact().await?;
            let cleaned = table.clean(Duration::from_secs(3600) * self.retain_hours).await?;
            let (small, new, old, bytes) = (joined.removed, joined.added, cleaned.files, cleaned.bytes);
            let text =
                format!("{small} small files joined into {new}; {old} old files of {} deleted", HumanBytes(bytes));
            let object =
                json!({ "files_joined": small, "files_added": new, "files_deleted": old, "bytes_deleted": bytes });
            Ok((text, object, true))
        };
        self.targets.each(jobs, "failed", compact).await
    }
}
