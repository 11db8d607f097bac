//! The Python module `spile._native`. Beside it lie the package `spile` and the Spark data source `pyspark_spile`.

mod connection;
mod failure;
mod preview;
mod result;
mod run;
mod session;
mod spark;
mod stream;
mod table;
mod values;
mod watch;

use std::ffi::OsString;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the `spile` command, and returns its exit code.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| crate::cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        command,
        connection::{Connection, connect},
        result::QueryResult,
        spark::TableRead,
        table::Table,
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
