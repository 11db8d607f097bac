//! `spile.Result`: a query that runs when its rows are asked for.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::datasource::MemTable;
use datafusion::datasource::file_format::format_as_file_type;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::DataFrame;
use futures::{StreamExt, TryStreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule};

use super::failure::{Outcome, exceptions};
use super::preview::Preview;
use super::session::Session;
use super::stream::{Batches, export, export_schema};
use super::values::Names;
use crate::config::expand_home;
use crate::lake::with_distinct_names;
use crate::sql::cancel::detached;
use crate::sql::result_schema;

const SHOWN_ROWS: usize = 10;
/// Of a list of tables or fields, which is there to be read.
const LISTED_ROWS: usize = 500;

/// The rows of a query. SAP is read each time they are asked for, unless `cache` has kept them.
///
/// pyarrow, Polars and DuckDB take a result as it is, and read it batch by batch.
#[pyclass(frozen, subclass, name = "Result", module = "spile")]
pub struct QueryResult {
    session: Arc<Session>,
    query: DataFrame,
    schema: SchemaRef,
    kept: OnceLock<Vec<RecordBatch>>,
    shown_rows: usize,
    /// A notebook asks for HTML and for text.
    preview: OnceLock<Preview>,
}

impl QueryResult {
    pub fn new(session: &Arc<Session>, query: DataFrame) -> Result<Self> {
        let (state, plan) = query.into_parts();
        let schema = result_schema(&state, &plan)?;
        Ok(Self::with_schema(session, DataFrame::new(state, plan), &schema))
    }

    fn with_schema(session: &Arc<Session>, query: DataFrame, schema: &Schema) -> Self {
        let schema = with_distinct_names(schema);
        let schema = Arc::new(Schema::new(schema.fields().iter().map(|field| exported(field)).collect::<Vec<_>>()));
        let (kept, preview) = Default::default();
        Self { session: session.clone(), query, schema, kept, shown_rows: SHOWN_ROWS, preview }
    }

    /// Runs now what is no plain query, such as `COPY`, `SET` or `EXPLAIN`: it must happen, and only once.
    pub async fn of_statement(session: &Arc<Session>, plan: LogicalPlan) -> Outcome<Self> {
        use LogicalPlan::*;
        let is_now = matches!(plan, Copy(_) | Dml(_) | Explain(_) | Analyze(_) | DescribeTable(_));
        let query = session.context.execute_logical_plan(plan).await?;
        if !is_now {
            return Ok(Self::new(session, query)?);
        }
        let schema = query.schema().inner().clone();
        let result = Self::with_schema(session, query, &schema);
        Ok(Self { kept: result.batches().try_collect::<Vec<_>>().await?.into(), shown_rows: LISTED_ROWS, ..result })
    }

    pub fn of_list(session: &Arc<Session>, rows: RecordBatch) -> Outcome<Self> {
        Ok(Self { shown_rows: LISTED_ROWS, ..Self::new(session, session.context.read_batch(rows)?)? })
    }

    /// The query with distinct column names, over the kept rows if there are any.
    pub fn query(&self) -> Result<DataFrame> {
        if let Some(kept) = self.kept.get() {
            let table = MemTable::try_new(self.schema.clone(), vec![kept.clone()])?;
            return self.session.context.read_table(Arc::new(table));
        }
        renamed(self.query.clone(), &self.schema)
    }

    fn batches(&self) -> Batches {
        match self.kept.get() {
            Some(kept) => stream::iter(kept.clone()).map(Ok).boxed(),
            None => run(self.query.clone(), self.schema.clone()),
        }
    }

    fn read_all(&self, py: Python) -> Outcome<Vec<RecordBatch>> {
        self.session.wait(py, async || Ok(self.batches().try_collect().await?))
    }

    /// Hands the rows to a library's function. They are read first, so that a failure keeps its type.
    fn converted<'py>(&self, function: Bound<'py, PyAny>) -> Outcome<Bound<'py, PyAny>> {
        let kept = self.read_all(function.py())?.into();
        Ok(function.call1((Self { kept, ..Self::with_schema(&self.session, self.query.clone(), &self.schema) },))?)
    }

    fn preview(&self, py: Python) -> Outcome<&Preview> {
        if let Some(preview) = self.preview.get() {
            return Ok(preview);
        }
        let batches = match self.kept.get() {
            Some(_) => self.batches(),
            None => run(self.query.clone().limit(0, Some(self.shown_rows + 1))?, self.schema.clone()),
        };
        let preview = self.session.wait(py, async || Preview::read(&self.schema, batches, self.shown_rows).await)?;
        Ok(self.preview.get_or_init(|| preview))
    }
}

#[pymethods]
impl QueryResult {
    /// The names of the columns. A repeated name is numbered: `mandt`, `mandt_1`.
    #[getter]
    fn columns(&self) -> Vec<&String> {
        self.schema.fields().iter().map(|field| field.name()).collect()
    }

    /// The columns as a `pyarrow.Schema`, with SAP's text and type in each field's metadata.
    #[getter]
    fn schema<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        library(this.py(), "pyarrow")?.call_method1("schema", (this,))
    }

    /// Reads the rows now and keeps them in memory, so that SAP is read once. Returns this result.
    fn cache(this: Bound<Self>) -> Outcome<Bound<Self>> {
        let rows = this.get().read_all(this.py())?;
        this.get().kept.get_or_init(|| rows);
        Ok(this)
    }

    /// All rows as a `pyarrow.Table`.
    fn to_arrow<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyAny>> {
        self.converted(library(py, "pyarrow")?.getattr("table")?)
    }

    /// All rows as a `pandas.DataFrame` with Arrow-backed dtypes.
    fn to_pandas<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyAny>> {
        let options = [("types_mapper", library(py, "pandas")?.getattr("ArrowDtype")?)].into_py_dict(py)?;
        Ok(self.to_arrow(py)?.call_method("to_pandas", (), Some(&options))?)
    }

    /// All rows as a `polars.DataFrame`.
    fn to_polars<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyAny>> {
        self.converted(library(py, "polars")?.getattr("DataFrame")?)
    }

    /// Writes the rows as SQL's `COPY` does, to a file, a folder or a cloud URL, and returns their number.
    #[pyo3(signature = (path, *, partition_by = None, compression = None))]
    fn write_parquet(
        &self,
        py: Python,
        path: PathBuf,
        partition_by: Option<Names>,
        compression: Option<String>,
    ) -> Outcome<u64> {
        let (state, query) = self.query()?.into_parts();
        let parquet = format_as_file_type(state.get_file_format_factory("parquet").expect("Spile registers it"));
        let options: HashMap<_, _> = compression.map(|name| ("format.compression".into(), name)).into_iter().collect();
        let path = path.to_str().ok_or_else(|| exceptions::WriteError::new_err("the path is not Unicode"))?;
        let path = expand_home(path).to_string_lossy().into();
        let spelled = |name: String| {
            self.columns().into_iter().find(|own| own.eq_ignore_ascii_case(&name)).cloned().unwrap_or(name)
        };
        let partition_by = partition_by.map_or(vec![], Names::all).into_iter().map(spelled).collect();
        let copy = LogicalPlanBuilder::copy_to(query, path, parquet, options, partition_by)?;
        let copy = DataFrame::new(state, copy.build()?);
        let count = self.session.wait(py, async || Ok(copy.collect().await?))?;
        Ok(datafusion::common::cast::as_uint64_array(count[0].column(0))?.value(0))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyCapsule>> {
        export_schema(py, &self.schema)
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables, reason = "the reader casts")] requested_schema: Option<Bound<PyAny>>,
    ) -> Outcome<Bound<'py, PyCapsule>> {
        export(py, self.session.clone(), self.schema.clone(), self.batches())
    }

    fn __repr__(&self, py: Python) -> Outcome<String> {
        Ok(self.preview(py)?.text()?)
    }

    fn _repr_html_(&self, py: Python) -> Outcome<String> {
        Ok(self.preview(py)?.html()?)
    }
}

/// `rows` under the column names of `names`.
pub fn renamed(rows: DataFrame, names: &Schema) -> Result<DataFrame> {
    let columns = rows.schema().columns().into_iter().zip(names.fields());
    rows.select(columns.map(|(column, field)| Expr::Column(column).alias(field.name())))
}

fn library<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("spile._display")?.call_method1("library", (name,))
}

/// pandas and pyarrow compute little on view types, which files and casts give. SAP's own columns are never views.
fn exported(field: &Field) -> Field {
    field.clone().with_nullable(true).with_data_type(match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        other => other.clone(),
    })
}

/// The rows of `query`, in `schema`.
fn run(query: DataFrame, schema: SchemaRef) -> Batches {
    // The waiting thread must stay free for Ctrl-C. A COPY detaches its own input, and its files stay to be removed.
    let is_copy = matches!(query.logical_plan(), LogicalPlan::Copy(_));
    let started = stream::once(query.execute_stream());
    let batches = started.map_ok(move |batches| if is_copy { batches } else { detached(batches) }).try_flatten();
    let conformed = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let columns = batch.columns().iter().zip(schema.fields());
        let columns = columns.map(|(column, field)| cast_with_options(column, field.data_type(), &strict));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &options)?)
    };
    batches.map(conformed).boxed()
}
