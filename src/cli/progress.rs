//! A progress bar on stderr, when that is a terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use tokio::task::JoinHandle;

use super::table::printable;
use crate::source::Report;

/// Quick statements show no bar at all.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const WAITING: &str = "{spinner} {elapsed}";
const COUNTING: &str = "{spinner} {human_pos} rows read, {rate} rows/s, {elapsed}";
const FILLING: &str = "{bar:30} {human_pos} of {human_len} rows, {rate} rows/s, {eta} left";

/// Shown until it is dropped.
#[derive(Default)]
pub struct Progress(Option<(ProgressBar, JoinHandle<()>)>);

impl Progress {
    pub fn of(report: Arc<Report>) -> Self {
        if !io::stderr().is_terminal() {
            return Self(None);
        }
        report.watch();
        let bar = ProgressBar::no_length().with_style(style("")).with_finish(ProgressFinish::AndClear);
        Self(Some((bar.clone(), tokio::spawn(follow(bar, report)))))
    }

    /// Runs `print` with the bar out of the way, and then shows it again.
    pub fn above(&self, print: impl FnOnce()) {
        match &self.0 {
            Some((bar, _)) => bar.suspend(print),
            None => print(),
        }
    }

    /// Writes to stdout, with the bar out of the way.
    pub fn print(&self, text: &[u8]) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        let shared = stdout.is_terminal();
        // CSV and JSON hold SAP's text as it is, which only a file or a pipe may get.
        let shown = shared.then(|| printable(String::from_utf8_lossy(text).into()));
        let text = shown.as_ref().map_or(text, String::as_bytes);
        let mut write = || stdout.write_all(text).and_then(|()| stdout.flush());
        match &self.0 {
            // Rows on the terminal show progress themselves, and a bar would overwrite a line that is still open.
            Some((bar, ticker)) if shared && !text.is_empty() && !bar.is_finished() => {
                ticker.abort();
                bar.finish_and_clear();
                write()
            }
            _ => write(),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((bar, ticker)) = &self.0 {
            ticker.abort();
            bar.finish_and_clear();
        }
    }
}

async fn follow(bar: ProgressBar, report: Arc<Report>) {
    tokio::time::sleep(DELAY).await;
    loop {
        let rows = report.rows();
        let total = report.expected_rows().filter(|&total| total >= rows);
        bar.set_style(style(match (rows, total) {
            (0, _) => WAITING,
            (_, None) => COUNTING,
            (_, Some(_)) => FILLING,
        }));
        bar.update(|state| {
            state.set_len(total.unwrap_or(rows));
            state.set_pos(rows);
        });
        tokio::time::sleep(TICK).await;
    }
}

fn style(template: &str) -> ProgressStyle {
    let rate = |state: &ProgressState, text: &mut dyn std::fmt::Write| {
        write!(text, "{}", HumanCount((state.pos() as f64 / state.elapsed().as_secs_f64()) as u64)).ok();
    };
    ProgressStyle::with_template(template).expect("the templates are constants").with_key("rate", rate)
}
