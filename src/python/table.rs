//! `spile.Table`: an SAP table for the `datafusion` package.

use std::ffi::CStr;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{self, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_ffi::proto::logical_extension_codec::FFI_LogicalExtensionCodec;
use datafusion_ffi::table_provider::FFI_TableProvider;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::failure::Outcome;
use super::session::Session;
use super::watch::runtime;

const CODEC: &CStr = c"datafusion_logical_extension_codec";

/// A whole table. It is a `Result`, and a table provider for `datafusion.SessionContext.register_table`.
#[pyclass(frozen, extends = super::result::QueryResult, module = "spile")]
pub struct Table(Arc<Guest>);

impl Table {
    pub fn new(session: &Session, table: Arc<dyn TableProvider>) -> Self {
        Self(Arc::new(Guest { table, state: session.context.state() }))
    }
}

#[pymethods]
impl Table {
    fn __datafusion_table_provider__<'py>(&self, session: Bound<'py, PyAny>) -> Outcome<Bound<'py, PyCapsule>> {
        let (py, ours) = (session.py(), datafusion_ffi::version());
        // The structures that cross change with each major version.
        let theirs: String = py.import("datafusion")?.getattr("__version__")?.extract()?;
        if !theirs.starts_with(&format!("{ours}.")) {
            let problem =
                format!("Spile's tables need datafusion {ours}, not {theirs}; pip install 'datafusion=={ours}.*'");
            return Err(PyImportError::new_err(problem).into());
        }
        let codec = match session.getattr_opt("__datafusion_logical_extension_codec__")? {
            Some(export) => export.call0()?,
            None => session,
        };
        let codec = codec.cast_into::<PyCapsule>().map_err(PyErr::from)?;
        // SAFETY: a capsule of this name holds a codec, of the version that was just checked.
        let codec = unsafe { codec.pointer_checked(Some(CODEC))?.cast::<FFI_LogicalExtensionCodec>().as_ref() };
        let threads = Some(runtime()?.handle().clone());
        let provider = FFI_TableProvider::new_with_ffi_codec(self.0.clone(), true, threads, codec.clone());
        Ok(PyCapsule::new_with_value(py, provider, c"datafusion_table_provider")?)
    }
}

/// A table in another library's session. Expressions made there are opaque here, so it plans its scans in its own.
#[derive(Debug)]
struct Guest {
    table: Arc<dyn TableProvider>,
    state: datafusion::execution::SessionState,
}

#[async_trait]
impl TableProvider for Guest {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        self.table.table_type()
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        self.table.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        _: &dyn catalog::Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.table.scan(&self.state, projection, filters, limit).await
    }
}
