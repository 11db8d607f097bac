//! `spile sources`, `spile subscriptions` and `spile activate`

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};

use super::dictionary::print;
use super::failure::{Failure, note, tell_notices};
use super::jobs::Selection;
use super::output::Format;
use crate::Spile;
use crate::job::{Job, Jobs, Subscription};
use crate::sql::dictionary::texts;
use crate::sql::sources::sources;

#[derive(clap::Args)]
pub struct Sources {
    /// A system from spile.toml, or demo
    system: String,
    /// Matches services, names and descriptions; * stands for any text
    pattern: Option<String>,
    /// How the list is printed
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Sources {
    pub async fn run(self, spile: &Spile) -> Result<(), Failure> {
        let found = sources(spile, &self.system, self.pattern.as_deref()).await;
        tell_notices(spile);
        print(self.format, &found?)
    }
}

#[derive(clap::Subcommand)]
pub enum Subscriptions {
    /// Compares jobs' positions with SAP's; a system in place of JOB lists all that its user has subscribed to
    List {
        #[command(flatten)]
        selection: Selection,
        /// Lists each token that SAP still has
        #[arg(long)]
        tokens: bool,
        /// How the list is printed
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        format: Format,
    },
    /// Has a job go on in a subscription that another tool made
    Adopt {
        #[command(flatten)]
        selection: Selection,
        /// The last token whose rows the other tool has stored [default: the newest]
        #[arg(long)]
        token: Option<String>,
    },
    /// Ends a job's subscription, so that its next delta run initialises; the target keeps its rows
    Delete {
        #[command(flatten)]
        selection: Selection,
        /// Deletes only this init of a DataSource
        #[arg(long)]
        token: Option<String>,
        /// Ends it even if it is not known to be the job's own
        #[arg(long)]
        force: bool,
    },
}

impl Subscriptions {
    pub async fn run(self, jobs: &Jobs) -> Result<(), Failure> {
        let done = match self {
            Self::List { selection, tokens, format } => {
                let all = list(&selection.apply(jobs), &selection.jobs).await;
                tell_notices(jobs.spile());
                let columns = if tokens { token_columns(&all?) } else { columns(&all?) };
                return print(format, &RecordBatch::try_from_iter(columns).map_err(crate::job::Error::from)?);
            }
            Self::Adopt { selection, token } => jobs.adopt(&only_job(jobs, &selection)?, token.as_deref()).await?,
            Self::Delete { selection, token, force } => {
                jobs.unsubscribe(&only_job(jobs, &selection)?, token.as_deref(), force).await?
            }
        };
        note(&done);
        Ok(())
    }
}

pub async fn activate(jobs: &Jobs, selection: &Selection) -> Result<(), Failure> {
    note(&jobs.activate(&only_job(jobs, selection)?).await?);
    Ok(())
}

/// What cannot be undone is not done to all jobs by default, or by a pattern.
fn only_job(jobs: &Jobs, selection: &Selection) -> Result<Job, Failure> {
    match &selection.jobs[..] {
        [name] if !name.contains('*') => Ok(selection.apply(jobs).select(&selection.jobs)?.remove(0)),
        _ => Err(Failure::Usage("name one job".into())),
    }
}

async fn list(jobs: &Jobs, names: &[String]) -> Result<Vec<Subscription>, Failure> {
    let is_system = |name: &&String| {
        let is_known = name.eq_ignore_ascii_case("demo") || jobs.config().systems.contains_key(&name.to_lowercase());
        is_known && jobs.names(std::slice::from_ref(name)).is_err()
    };
    let (systems, patterns): (Vec<_>, Vec<_>) = names.iter().partition(is_system);
    let mut all = Vec::new();
    for system in &systems {
        all.extend(jobs.subscriptions_in(system).await?);
    }
    if systems.is_empty() || !patterns.is_empty() {
        for job in jobs.select(&Vec::from_iter(patterns.into_iter().cloned()))? {
            all.extend(jobs.subscriptions(&job).await?);
        }
    }
    Ok(all)
}

fn columns(all: &[Subscription]) -> Vec<(&'static str, ArrayRef)> {
    let optional = |text: fn(&Subscription) -> Option<&str>| Arc::new(StringArray::from_iter(all.iter().map(text)));
    vec![
        ("job", optional(|it| it.job.as_deref())),
        ("source", texts(all, |it| it.source.clone())),
        ("subscriber", texts(all, |it| it.subscriber.clone())),
        ("state", texts(all, |it| it.state.into())),
        ("position", optional(|it| it.position.as_deref())),
        ("newest", optional(|it| it.tokens.last().map(|token| token.id.as_str()))),
    ]
}

fn token_columns(all: &[Subscription]) -> Vec<(&'static str, ArrayRef)> {
    let rows: Vec<_> = all.iter().flat_map(|it| it.tokens.iter().map(move |token| (it, token))).collect();
    vec![
        ("source", texts(&rows, |(it, _)| it.source.clone())),
        ("token", texts(&rows, |(_, token)| token.id.clone())),
        ("created", texts(&rows, |(_, token)| token.created.clone())),
        ("initial", Arc::new(BooleanArray::from_iter(rows.iter().map(|(_, token)| Some(token.is_initial))))),
    ]
}
