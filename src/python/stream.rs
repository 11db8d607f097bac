//! Arrow's C stream interface, in the capsules by which Python libraries pass it.

use std::ffi::CStr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use datafusion::error::DataFusionError;
use futures::stream::BoxStream;
use futures::{FutureExt, TryStreamExt};
use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::failure::Outcome;
use super::session::Session;
use super::watch::{Watch, attach_in_callback, runtime};
use crate::sql::diagnosis;

const STREAM: &CStr = c"arrow_array_stream";

/// Rows whose read starts when the first are asked for. Dropping them stops it.
pub type Batches = BoxStream<'static, Result<RecordBatch, DataFusionError>>;

pub fn export_schema<'py>(py: Python<'py>, schema: &SchemaRef) -> Outcome<Bound<'py, PyCapsule>> {
    Ok(PyCapsule::new_with_value(py, FFI_ArrowSchema::try_from(schema.as_ref())?, c"arrow_schema")?)
}

pub fn export<'py>(
    py: Python<'py>,
    session: Arc<Session>,
    schema: SchemaRef,
    batches: Batches,
) -> Outcome<Bound<'py, PyCapsule>> {
    runtime()?;
    let reader = Reader { schema, batches: Some(batches), watch: None, python_thread: thread::current().id(), session };
    Ok(PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)?)
}

/// All rows of a data frame, from any library.
pub fn import(data: &Bound<PyAny>) -> Outcome<(SchemaRef, Vec<RecordBatch>)> {
    let Some(export) = data.getattr_opt("__arrow_c_stream__")? else {
        let kind = data.get_type().name()?;
        let problem = format!("a {kind} is no data frame; give one from pandas, Polars, pyarrow, DuckDB or Spile");
        return Err(PyTypeError::new_err(problem).into());
    };
    let capsule = export.call0()?.cast_into::<PyCapsule>().map_err(PyErr::from)?;
    // SAFETY: a capsule of this name holds a stream. `from_raw` takes it and marks the capsule's as released.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(capsule.pointer_checked(Some(STREAM))?.cast().as_ptr()) };
    data.py().detach(|| {
        let reader = ArrowArrayStreamReader::try_new(stream)?;
        Ok((reader.schema(), reader.collect::<Result<_, _>>()?))
    })
}

struct Reader {
    schema: SchemaRef,
    /// None once they have ended.
    batches: Option<Batches>,
    watch: Option<Watch>,
    /// The thread that asked for the stream. No other takes the GIL, which this one may hold while it waits for them.
    python_thread: ThreadId,
    session: Arc<Session>,
}

impl Reader {
    /// An error can cross the interface only as text.
    fn read(&mut self) -> Result<Option<RecordBatch>, String> {
        let Some(mut batches) = self.batches.take() else { return Ok(None) };
        let next = async move {
            let next = AssertUnwindSafe(batches.try_next()).catch_unwind().await;
            let next = next.map_err(|_| "the query ended in a panic".to_string())?;
            Ok(next.map_err(|error| diagnosis::message(&error))?.map(|batch| (batch, batches)))
        };
        let next: Result<_, String> = match thread::current().id() == self.python_thread {
            true => {
                attach_in_callback(|py| py.detach(|| self.watched(next)).map_err(|error| passed_on(py, error.into())))
                    .ok_or("Python is shutting down")??
            }
            false => runtime().map_err(|_| "a forked process cannot read its parent's result")?.block_on(next),
        };
        let (batch, batches) = next?.unzip();
        self.batches = batches;
        Ok(batch)
    }

    fn watched<T>(
        &mut self,
        next: impl Future<Output = Result<Option<T>, String>>,
    ) -> Outcome<Result<Option<T>, String>> {
        let mut watch = self.watch.take().unwrap_or_else(|| Watch::new(self.session.clone()));
        let next = watch.wait(next.map(Ok));
        if !matches!(next, Ok(Ok(Some(_)))) {
            return watch.finish(next);
        }
        self.watch = Some(watch);
        next
    }
}

/// The reading library would turn Ctrl-C into an error of its own, so Python is made to raise it again.
fn passed_on(py: Python, exception: PyErr) -> String {
    let text = exception.to_string();
    if exception.is_instance_of::<PyKeyboardInterrupt>(py) {
        // SAFETY: this may be called at any time.
        unsafe { pyo3::ffi::PyErr_SetInterrupt() };
    }
    text
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        // The text becomes a C string.
        self.read().map_err(|text| ArrowError::ExternalError(text.replace('\0', "\\0").into())).transpose()
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
