//! What a connection shares with its results.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use pyo3::prelude::*;

use super::failure::Outcome;
use super::watch::{Watch, runtime};
use crate::Spile;
use crate::config::Config;
use crate::job::Jobs;
use crate::sql::cancel;

pub struct Session {
    pub spile: Spile,
    pub jobs: Jobs,
    pub context: SessionContext,
    pub shows_progress: bool,
}

impl Session {
    pub fn new(config: &Config, shows_progress: bool) -> Outcome<Arc<Self>> {
        let spile = Spile::with_demo(config);
        let jobs = Jobs::new(config, &spile);
        let context = jobs.context()?;
        cancel::yield_after_joins(&context);
        Ok(Arc::new(Self { spile, jobs, context, shows_progress }))
    }

    /// Runs `work` without the GIL, until it ends or Ctrl-C stops it.
    pub fn wait<T: Send>(self: &Arc<Self>, py: Python, work: impl AsyncFnOnce() -> Outcome<T> + Send) -> Outcome<T> {
        runtime()?;
        py.detach(|| {
            let mut watch = Watch::new(self.clone());
            let outcome = watch.wait(work());
            watch.finish(outcome)
        })
    }

    pub fn close(self: &Arc<Self>, py: Python) -> Outcome<()> {
        self.wait(py, async || {
            self.spile.close().await;
            Ok(())
        })
    }
}
