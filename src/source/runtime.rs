//! The threads on which SAP is called and its packets are decoded.
//!
//! They are apart from the caller's, so that a busy query never stalls a socket and synchronous code can wait for SAP.

use std::sync::LazyLock;

use futures::future::{FutureExt, RemoteHandle};
use tokio::runtime::{Builder, Runtime};

use super::Error;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().thread_name("spile-sap").enable_all().build().expect("threads can be started")
});

/// Starts `work`. Dropping the handle stops it, and cancels the call that it is in.
pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> RemoteHandle<T> {
    let (task, handle) = work.remote_handle();
    RUNTIME.spawn(task);
    handle
}

/// Waits for `work` from synchronous code, on any thread but the runtime's own.
pub fn block_on<T: Send + 'static>(work: impl Future<Output = Result<T, Error>> + Send + 'static) -> Result<T, Error> {
    let (sender, receiver) = std::sync::mpsc::channel();
    let _task = spawn(async move { sender.send(work.await).is_ok() });
    receiver.recv().map_err(|_| Error::Internal("the call to SAP stopped early".into()))?
}
