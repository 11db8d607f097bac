//! The `spile` command: arguments in, results on stdout, everything else on stderr.

mod dictionary;
mod failure;
mod interrupt;
mod output;
mod progress;
mod shell;
mod simulator;
mod sql;
pub(crate) mod table;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::Spile;
use crate::config::Config;
use failure::Failure;
use interrupt::Interrupt;

const EXAMPLES: &str = "\
The system `demo` is a simulator that needs no setup:
  spile tables demo
  spile describe demo.vbak
  spile sql \"SELECT vbeln, erdat, netwr FROM demo.vbak LIMIT 5\"";

/// Reads SAP tables into SQL and Parquet
#[derive(Parser)]
#[command(name = "spile", version, after_help = EXAMPLES)]
struct Arguments {
    /// The file that defines systems [default: ./spile.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
    /// Lays the file's [env.NAME] over the rest
    #[arg(long, global = true, value_name = "NAME", display_order = 100)]
    env: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs SQL from the argument, a file or stdin, or opens a shell
    Sql(sql::Arguments),
    /// Finds tables by name or description
    Tables(dictionary::Tables),
    /// Shows a table's fields
    Describe(dictionary::Describe),
    /// Serves a simulated SAP system on the loopback interface
    Sim(simulator::Arguments),
}

/// Returns the exit code: 0 on success, 1 on a failed run, and 2 on bad usage or configuration.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = Arguments::parse_from(arguments);
    let outcome = tokio::runtime::Runtime::new().map_err(Failure::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(arguments));
        runtime.shutdown_timeout(std::time::Duration::from_secs(2));
        outcome
    });
    outcome.map_or_else(|failure| failure.report(), |()| 0)
}

async fn run(Arguments { config, env, command }: Arguments) -> Result<(), Failure> {
    let load = || Config::load(config.as_deref(), env.as_deref());
    match command {
        Command::Sql(sql) => connected(&load()?, async |spile| sql.run(spile).await).await,
        Command::Tables(tables) => {
            connected(&load()?, async |spile| Interrupt::listen()?.cancels(tables.run(spile)).await).await
        }
        Command::Describe(describe) => {
            connected(&load()?, async |spile| Interrupt::listen()?.cancels(describe.run(spile)).await).await
        }
        Command::Sim(sim) => sim.run().await,
    }
}

/// Runs `work` with the configured systems and `demo`. However it ends, no call is left running.
async fn connected(config: &Config, work: impl AsyncFnOnce(&Spile) -> Result<(), Failure>) -> Result<(), Failure> {
    let spile = Spile::with_demo(config);
    let outcome = work(&spile).await;
    spile.close().await;
    outcome
}
