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
    let (mut objects, mut problems, mut first) = (Vec::new(), Vec::new(), None);
    for outcome in outcomes {
        let mut object = json!(outcome);
        object["error"] = json!(outcome.error.as_ref().map(ToString::to_string));
        objects.push(object);
        problems.extend(outcome.error.iter().map(|error| format!("{}: {error}", outcome.job)));
        first = first.or(outcome.error);
    }
    let outcomes = py.import("json")?.call_method1("loads", (json!(objects).to_string(),))?;
    let Some(first) = first else { return Ok(outcomes) };
    let exception = exceptions::JobError::new_err(problems.join("\n"));
    exception.value(py).setattr("outcomes", outcomes)?;
    exception.set_cause(py, Some(Failure::from(first).into()));
    Err(exception.into())
}
