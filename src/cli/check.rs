//! `spile check`

use std::path::{Path, PathBuf};

use serde_json::json;

use super::failure::Failure;
use super::progress::Progress;
use super::table::printable;
use crate::job::Jobs;
use crate::job::settings::Source;
use crate::source::check::{Finding, Verdict};

#[derive(clap::Args)]
pub struct Arguments {
    /// A system from spile.toml, or demo
    system: String,
    /// A table that you mean to read, beside those of the jobs; the self-test uses the first. May be repeated
    #[arg(long = "table", value_name = "NAME")]
    tables: Vec<String>,
    /// Saves the findings as JSON for a bug report, without passwords or business data
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Saves the layouts and function interfaces that DeltaQ depends on, as JSON
    #[arg(long, value_name = "FILE")]
    save_metadata: Option<PathBuf>,
}

impl Arguments {
    pub async fn run(mut self, jobs: &Jobs) -> Result<(), Failure> {
        let system = jobs.spile().system(&self.system)?;
        // A job whose settings need a parameter is left out.
        for job in jobs.names(&[]).unwrap_or_default().into_iter().flat_map(|name| jobs.select(&[name])).flatten() {
            if let Source::Table(table) = job.source
                && job.system == system.name()
                && !self.tables.iter().any(|named| named.eq_ignore_ascii_case(&table.name))
            {
                self.tables.push(table.name);
            }
        }
        let mut findings = Vec::new();
        let show = |finding: Finding| {
            let verdict = match finding.verdict {
                Verdict::Ok => "ok",
                Verdict::Warning => "warning",
                Verdict::Failed => "FAILED",
            };
            let line = printable(format!("{verdict:8} {:19} {}\n", finding.step, finding.text));
            Progress::default().print(line.as_bytes()).ok();
            findings.push(finding);
        };
        system.check(&self.tables, show).await;
        if let Some(file) = &self.save {
            let report =
                json!({ "spile": env!("CARGO_PKG_VERSION"), "os": std::env::consts::OS, "findings": findings });
            save(file, &report)?;
        }
        // Another try after a refused logon would bring the user closer to being locked.
        let is_refused = findings.iter().any(|finding| finding.step == "logon" && finding.verdict == Verdict::Failed);
        if let Some(file) = self.save_metadata.as_ref().filter(|_| !is_refused) {
            save(file, &system.deltaq_metadata().await?)?;
        }
        match findings.iter().filter(|finding| finding.verdict == Verdict::Failed).count() {
            0 => Ok(()),
            failed => Err(Failure::Run(format!("{failed} of {} steps failed", findings.len()))),
        }
    }
}

fn save(file: &Path, json: &serde_json::Value) -> Result<(), Failure> {
    std::fs::write(file, format!("{json:#}\n"))
        .map_err(|error| Failure::Run(format!("cannot write {}: {error}", file.display())))
}
