//! Waits for work on behalf of Python, and meanwhile heeds Ctrl-C and shows progress.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures::future::{Either, RemoteHandle, select};
use pyo3::ffi;
use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};

use super::failure::{Outcome, exceptions};
use super::session::Session;
use crate::source;

const TICK: Duration = Duration::from_millis(100);
/// Quick reads show no progress at all.
const DELAY: Duration = Duration::from_secs(1);

/// As much as a main thread has. Planning recurses as deep as the SQL is nested.
const STACK_BYTES: usize = 8 << 20;

/// The threads on which queries run.
pub fn runtime() -> Outcome<&'static Runtime> {
    static RUNTIME: LazyLock<(Runtime, u32)> = LazyLock::new(|| {
        let runtime =
            Builder::new_multi_thread().thread_name("spile-sql").thread_stack_size(STACK_BYTES).enable_all().build();
        (runtime.expect("threads can be started"), std::process::id())
    });
    let (runtime, owner) = &*RUNTIME;
    if *owner != std::process::id() {
        return Err(exceptions::Error::new_err(
            "this process was forked from one that had used Spile, whose threads it lacks; start it with \
             multiprocessing.get_context(\"spawn\"), or use threads",
        )
        .into());
    }
    Ok(runtime)
}

/// Takes the GIL in a callback from another library, unless Python has ended.
///
/// If a call of ours led to that library, PyO3 takes the GIL for held, though the library may have released it.
pub fn attach_in_callback<T>(work: impl FnOnce(Python) -> T) -> Option<T> {
    // SAFETY: Python runs, and the two calls pair up on this thread.
    unsafe {
        let state = (ffi::Py_IsInitialized() != 0).then(|| ffi::PyGILState_Ensure())?;
        let value = Python::try_attach(work);
        ffi::PyGILState_Release(state);
        value
    }
}

fn timer() -> RemoteHandle<()> {
    source::spawn(async { tokio::time::sleep(TICK).await })
}

/// One read, as Python's user sees it. Its methods are called without the GIL.
pub struct Watch {
    session: Arc<Session>,
    started: Instant,
    /// On the threads for SAP, since a query can occupy all of its own.
    timer: RemoteHandle<()>,
    progress: Option<Py<PyAny>>,
    is_interrupted: bool,
}

impl Watch {
    pub fn new(session: Arc<Session>) -> Self {
        if session.shows_progress {
            session.spile.report().watch();
            session.spile.report().reset();
        }
        Self { session, started: Instant::now(), timer: timer(), progress: None, is_interrupted: false }
    }

    /// Runs `work`, and drops it if a signal handler raises an exception.
    pub fn wait<T>(&mut self, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let runtime = runtime()?;
        let _inside = runtime.enter();
        let mut work = Box::pin(work);
        loop {
            if let Either::Right((outcome, _)) = runtime.block_on(select(&mut self.timer, &mut work)) {
                return outcome;
            }
            self.timer = timer();
            // Outside `block_on`, since a signal handler may itself use Spile.
            Python::try_attach(|py| self.tick(py)).transpose().inspect_err(|_| self.is_interrupted = true)?;
        }
    }

    fn tick(&mut self, py: Python) -> PyResult<()> {
        py.check_signals()?;
        let (report, elapsed) = (self.session.spile.report(), self.started.elapsed());
        if self.session.shows_progress && elapsed >= DELAY {
            let progress = match &self.progress {
                Some(progress) => progress,
                None => self.progress.insert(py.import("spile._display")?.call_method0("Progress")?.unbind()),
            };
            progress.call_method1(py, "update", (report.rows(), report.expected_rows(), elapsed.as_secs_f64()))?;
        }
        Ok(())
    }

    /// Ends the read, once its work has been dropped. SAP has been told of cancelled calls when this returns.
    pub fn finish<T>(self, outcome: Outcome<T>) -> Outcome<T> {
        if self.is_interrupted {
            runtime()?.block_on(self.session.spile.close());
        }
        let notices = self.session.spile.report().take_notices();
        drop(self);
        let value = outcome?;
        for notice in notices {
            Python::try_attach(|py| py.import("spile._display")?.call_method1("warn", (notice,)).map(drop))
                .transpose()?;
        }
        Ok(value)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(progress) = self.progress.take() {
            attach_in_callback(|py| progress.into_bound(py).call_method0("close").is_ok());
        }
    }
}
