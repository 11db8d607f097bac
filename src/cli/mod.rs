//! The `spile` command: arguments in, results on stdout, everything else on stderr.

mod check;
mod dictionary;
mod failure;
mod interrupt;
mod jobs;
mod output;
mod progress;
mod run;
mod shell;
mod simulator;
mod sql;
mod subscriptions;
pub(crate) mod table;
mod targets;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::Spile;
use crate::config::Config;
use crate::job::Jobs;
use failure::Failure;
use interrupt::Interrupt;

const EXAMPLES: &str = "\
The system `demo` is a simulator that needs no setup:
  spile tables demo
  spile describe demo.vbak
  spile sql \"SELECT vbeln, erdat, netwr FROM demo.vbak LIMIT 5\"";

/// Reads SAP into SQL, Parquet and Delta Lake
#[derive(Parser)]
#[command(name = "spile", version, after_help = EXAMPLES)]
struct Arguments {
    /// The file that defines systems [default: ./spile.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
    /// Lays the file's [env.NAME] over the rest
    #[arg(long, global = true, value_name = "NAME", display_order = 100)]
    env: Option<String>,
    /// Has sorts, joins and groupings spill to disk past this size, such as 2GB
    #[arg(long, global = true, value_name = "SIZE", display_order = 100, value_parser = crate::config::memory_limit)]
    memory_limit: Option<u64>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs SQL from the argument, a file or stdin, or opens a shell
    Sql(sql::Arguments),
    /// Runs the jobs of spile.toml
    Run(run::Arguments),
    /// Shows jobs' last runs, row counts and positions
    Status(targets::Status),
    /// Compares jobs' targets with SAP, by keys, counts and sums
    Verify(targets::Targets),
    /// Joins the small files of jobs' targets, and deletes old ones
    Compact(targets::Compact),
    /// Finds tables by name or description
    Tables(dictionary::Tables),
    /// Shows a table's fields
    Describe(dictionary::Describe),
    /// Lists a system's OData services and extractors
    Sources(subscriptions::Sources),
    /// Lists, adopts and ends the subscriptions of delta jobs
    #[command(subcommand)]
    Subscriptions(subscriptions::Subscriptions),
    /// Has SAP generate the transfer structure of a deltaq job's DataSource
    #[command(mut_arg("jobs", |job| job.required(true).num_args(1).help("A deltaq job from spile.toml")))]
    Activate(jobs::Selection),
    /// Tests each step of access, and says what to ask the SAP administrator for
    Check(check::Arguments),
    /// Serves a simulated SAP system on the loopback interface
    Sim(Box<simulator::Arguments>),
}

/// Returns the exit code: 0 on success, 1 on a failed run, and 2 on bad usage or configuration.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let arguments = Arguments::parse_from(arguments);
    let outcome = tokio::runtime::Runtime::new().map_err(Failure::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(arguments));
        runtime.shutdown_timeout(std::time::Duration::from_secs(2));
        outcome
    });
    outcome.map_or_else(|failure| failure.report(), |()| 0)
}

async fn run(Arguments { config, env, memory_limit, command }: Arguments) -> Result<(), Failure> {
    let load = || {
        let file = Config::load(config.as_deref(), env.as_deref());
        file.map(|file| Config { memory_limit: memory_limit.or(file.memory_limit), ..file })
    };
    match command {
        Command::Sql(sql) => connected(&load()?, async |jobs| sql.run(jobs).await).await,
        Command::Run(run) => cancellable(&load()?, async |jobs| run.run(jobs).await).await,
        Command::Status(status) => cancellable(&load()?, async |jobs| status.run(jobs).await).await,
        Command::Verify(targets) => cancellable(&load()?, async |jobs| targets.verify(jobs).await).await,
        Command::Compact(compact) => cancellable(&load()?, async |jobs| compact.run(jobs).await).await,
        Command::Tables(tables) => cancellable(&load()?, async |jobs| tables.run(jobs.spile()).await).await,
        Command::Describe(describe) => cancellable(&load()?, async |jobs| describe.run(jobs.spile()).await).await,
        Command::Sources(sources) => cancellable(&load()?, async |jobs| sources.run(jobs.spile()).await).await,
        Command::Activate(job) => cancellable(&load()?, async |jobs| subscriptions::activate(jobs, &job).await).await,
        Command::Subscriptions(command) => cancellable(&load()?, async |jobs| command.run(jobs).await).await,
        Command::Check(check) => cancellable(&load()?, async |jobs| check.run(jobs).await).await,
        Command::Sim(sim) => sim.run().await,
    }
}

/// Runs `work` with the configured jobs and systems, and `demo`. However it ends, no call is left running.
async fn connected(config: &Config, work: impl AsyncFnOnce(&Jobs) -> Result<(), Failure>) -> Result<(), Failure> {
    let spile = Spile::with_demo(config);
    let outcome = work(&Jobs::new(config, &spile)).await;
    spile.close().await;
    outcome
}

/// The same, until Ctrl-C.
async fn cancellable(config: &Config, work: impl AsyncFnOnce(&Jobs) -> Result<(), Failure>) -> Result<(), Failure> {
    connected(config, async |jobs| Interrupt::listen()?.cancels(work(jobs)).await).await
}
