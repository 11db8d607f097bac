//! `Connection.run`

use std::sync::Arc;

use pyo3::prelude::*;
use serde_json::json;

use super::failure::{Failure, Outcome, exceptions};
use super::session::Session;
use crate::job::Overrides;

/// The objects that `spile run --format json` prints. If a job failed, they go with the exception.
pub fn run<'py>(
    py: Python<'py>,
    session: &Arc<Session>,
    patterns: &[String],
    overrides: Overrides,
    is_dry: bool,
) -> Outcome<Bound<'py, PyAny>> {
    let (jobs, mut outcomes) = (session.jobs.clone().with_overrides(overrides), Vec::new());
    session.wait(py, async || Ok(jobs.run(patterns, is_dry, |outcome| outcomes.push(outcome)).await?))?;
    let problems = outcomes.iter().filter_map(|outcome| Some(format!("{}: {}", outcome.job, outcome.error.as_ref()?)));
    let (problems, text) = (Vec::from_iter(problems), json!(outcomes).to_string());
    let first = outcomes.into_iter().find_map(|outcome| outcome.error);
    let outcomes = py.import("json")?.call_method1("loads", (text,))?;
    let Some(first) = first else { return Ok(outcomes) };
    let exception = exceptions::JobError::new_err(problems.join("\n"));
    exception.value(py).setattr("outcomes", outcomes)?;
    exception.set_cause(py, Some(Failure::from(first).into()));
    Err(exception.into())
}
