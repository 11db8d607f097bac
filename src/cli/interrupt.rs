//! Ctrl-C and the request to terminate.

use std::io;

use tokio::runtime::Builder;
use tokio::sync::mpsc::{self, error::TrySendError};

use super::failure::Failure;

pub struct Interrupt(mpsc::Receiver<Failure>);

impl Interrupt {
    /// From now on a signal cancels work instead of ending the process, so that SAP's calls are stopped and unfinished
    /// files removed. A second signal ends the process if the first is still unheeded, as behind a full pipe.
    pub fn listen() -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel(1);
        // A query can occupy every thread of its runtime, so signals get their own, for as long as the process lives.
        let runtime = Box::leak(Box::new(Builder::new_multi_thread().worker_threads(1).enable_io().build()?));
        let _inside = runtime.enter();
        let mut signals = Signals::new()?;
        runtime.spawn(async move {
            while !matches!(sender.try_send(signals.next().await), Err(TrySendError::Full(_) | TrySendError::Closed(_)))
            {
            }
            std::process::exit(1);
        });
        Ok(Self(receiver))
    }

    pub async fn wait(&mut self) -> Failure {
        self.0.recv().await.unwrap_or(Failure::Terminated)
    }

    /// Runs `work`, and drops it when a signal arrives.
    pub async fn cancels<T>(&mut self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            signal = self.wait() => Err(signal),
            outcome = work => outcome,
        }
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) -> Failure {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Failure::Interrupted,
            _ = terminate.recv() => Failure::Terminated,
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> Failure {
        self.0.recv().await;
        Failure::Interrupted
    }
}
