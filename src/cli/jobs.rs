//! What the commands on jobs share: picking them, and printing a line for each.

use clap::ValueEnum;

use super::failure::Failure;
use super::progress::Progress;
use super::table::printable;
use crate::job::settings::assignment;
use crate::job::{Jobs, Overrides};

#[derive(clap::Args)]
pub struct Selection {
    /// Jobs from spile.toml; * stands for any text [default: all]
    #[arg(value_name = "JOB")]
    pub jobs: Vec<String>,
    /// Gives the parameter @NAME a value; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, String)>,
    /// Overrides a job key, such as to=lake/test or incremental.overlap=7d; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

impl Selection {
    pub fn apply(&self, jobs: &Jobs) -> Jobs {
        jobs.clone().with_overrides(Overrides { params: self.params.clone(), set: self.set.clone() })
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Lines {
    /// For reading
    #[default]
    #[value(alias = "table")]
    Text,
    /// One object for each job, a line each
    Json,
}

impl Lines {
    /// The jobs go on if nobody reads this: the exit code will tell how they ended.
    pub fn print(self, text: &str, object: &serde_json::Value) {
        let line = match self {
            Self::Text => printable(format!("{text}\n")),
            Self::Json => format!("{object}\n"),
        };
        Progress::default().print(line.as_bytes()).ok();
    }
}

/// The exit code for `count` jobs. It blames the settings only if every failure does.
pub fn ending(failures: &[Failure], count: usize, verb: &str) -> Result<(), Failure> {
    let message = format!("{} of {count} jobs {verb}", failures.len());
    match failures {
        [] => Ok(()),
        _ if failures.iter().all(|failure| matches!(failure, Failure::Usage(_))) => Err(Failure::Usage(message)),
        _ => Err(Failure::Run(message)),
    }
}
