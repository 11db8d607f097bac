//! `spile run`

use indicatif::HumanCount;
use serde_json::json;

use super::failure::{Failure, note, tell_notices};
use super::jobs::{Lines, Selection, ending};
use super::progress::Progress;
use crate::job::{Jobs, Outcome, Status};
use crate::lake::table::Counts;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Checks the jobs against SAP and their targets, and says what each would read
    #[arg(long)]
    dry_run: bool,
    /// How each job's outcome is printed
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Lines,
}

impl Arguments {
    pub async fn run(self, jobs: &Jobs) -> Result<(), Failure> {
        let jobs = self.selection.apply(jobs);
        let (progress, mut failures, mut count) = (Progress::of(jobs.spile().report()), Vec::new(), 0);
        let show = |mut outcome: Outcome| {
            let (object, failure) = (json!(outcome), outcome.error.take().map(Failure::from));
            progress.above(|| {
                tell_notices(jobs.spile());
                self.format.print(&summary(&outcome), &object);
                failure.iter().for_each(|failure| note(&format!("error: {}: {}", outcome.job, failure.message())));
            });
            failures.extend(failure);
            count += 1;
        };
        jobs.run(&self.selection.jobs, self.dry_run, show).await?;
        ending(&failures, count, "failed")
    }
}

fn summary(outcome: &Outcome) -> String {
    let Outcome { job, target, counts, seconds, .. } = outcome;
    let mut text = match outcome.status {
        Status::Failed => return format!("{job}: failed"),
        Status::Skipped => return format!("{job}: skipped"),
        Status::DryRun => return format!("{job}: would read {} into {target}", outcome.steps.join(", then ")),
        Status::Ok => format!("{job}: {}, in {seconds:.1} s\n  target: {target}", counted(outcome.rows_read, *counts)),
    };
    text.extend(outcome.steps.iter().map(|step| format!("\n  read: {step}")));
    text.extend(outcome.position.iter().map(|position| format!("\n  position: {position}")));
    if !outcome.replaced_dates.is_empty() {
        let each = outcome.replaced_dates.iter().map(|(column, count)| format!("{column} {}", HumanCount(*count)));
        text += &format!("\n  replaced dates: {}", each.collect::<Vec<_>>().join(", "));
    }
    text
}

pub fn counted(read: u64, Counts { inserted, updated, deleted, unchanged }: Counts) -> String {
    let [read, inserted, updated, deleted, unchanged] = [read, inserted, updated, deleted, unchanged].map(HumanCount);
    format!("{read} read, {inserted} inserted, {updated} updated, {deleted} deleted, {unchanged} unchanged")
}
