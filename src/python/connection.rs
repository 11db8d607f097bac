//! `spile.connect`, and what it returns.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::MemTable;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use futures::FutureExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tokio::runtime::Handle;

use super::failure::{Outcome, exceptions};
use super::result::{QueryResult, renamed};
use super::run::run;
use super::session::Session;
use super::table::Table;
use super::{stream, values};
use crate::config::{Config, DEFAULT_FILE, expand_home};
use crate::lake::with_distinct_names;
use crate::sql::dictionary;
use crate::sql::script::{self, Parameter, ScriptError};

/// Opens the systems of `config`, or else of `./spile.toml` if there is one. `demo`, a simulator, is always there.
///
/// In place of a file, keyword arguments give the settings of one system, which SQL calls `name`.
/// No system is contacted before a query names it.
#[pyfunction]
#[pyo3(signature = (config = None, *, env = None, name = "erp", progress = None, **settings))]
pub fn connect(
    py: Python,
    config: Option<PathBuf>,
    env: Option<&str>,
    name: &str,
    progress: Option<bool>,
    settings: Option<&Bound<PyDict>>,
) -> Outcome<Connection> {
    let settings = values::settings(settings)?;
    let config = configuration(config_file(config, &settings)?.as_deref(), env, name, settings)?;
    let progress = progress.map_or_else(|| py.import("spile._display")?.call_method0("is_watched")?.extract(), Ok)?;
    Ok(Connection { session: Session::new(&config, progress)? })
}

/// The file to read, by a path that still holds in another working directory.
pub fn config_file(given: Option<PathBuf>, settings: &[(String, String)]) -> Outcome<Option<PathBuf>> {
    let usual = || Some(PathBuf::from(DEFAULT_FILE)).filter(|file| settings.is_empty() && file.exists());
    let file = given.map(|file| file.to_str().map_or(file.clone(), expand_home)).or_else(usual);
    Ok(file.map(std::path::absolute).transpose()?)
}

/// The configuration in a file, or else the one system that `settings` define.
pub fn configuration(
    file: Option<&Path>,
    env: Option<&str>,
    system: &str,
    settings: Vec<(String, String)>,
) -> Outcome<Config> {
    let Some((key, _)) = settings.first() else {
        return Ok(Config::load(file, env)?);
    };
    if file.is_some() || env.is_some() {
        let problem = format!("{key} would be a system's setting; give either settings, or config and env");
        return Err(exceptions::ConfigError::new_err(problem).into());
    }
    let section = |name: &str, keys: toml::Table| toml::Table::from_iter([(name.into(), keys.into())]);
    let keys = settings.into_iter().map(|(key, value)| (key, value.into())).collect();
    Ok(Config::parse(&section("systems", section(system, keys)).to_string(), None)?)
}

pub fn qualified_name(name: &str) -> Outcome<(String, String)> {
    Ok(dictionary::qualified_name(name).map_err(exceptions::QueryError::new_err)?)
}

/// Names the columns as SAP's are named, so that unquoted SQL finds them.
fn in_lower_case(rows: DataFrame) -> Result<DataFrame, DataFusionError> {
    let lower = rows.schema().fields().iter().map(|field| Field::clone(field).with_name(field.name().to_lowercase()));
    let names = with_distinct_names(&Schema::new(lower.collect::<Vec<_>>()));
    renamed(rows, &names)
}

/// Plans on another thread, since a table function blocks it while SAP answers.
async fn plan(context: SessionContext, statement: Statement) -> Result<LogicalPlan, DataFusionError> {
    let (task, plan) = async move { script::plan(&context, statement).await }.remote_handle();
    tokio::task::spawn_blocking(|| Handle::current().block_on(task));
    plan.await
}

/// SAP systems, and an SQL session over them. Threads may share one.
#[pyclass(frozen, module = "spile")]
pub struct Connection {
    session: Arc<Session>,
}

#[pymethods]
impl Connection {
    /// Plans a query, in which `$name` stands for the keyword argument `name`. SAP is read when the rows are asked for.
    ///
    /// Statements such as `COPY`, `SET` and `CREATE` run at once. Of several statements, the last gives the result.
    #[pyo3(signature = (query, /, **params))]
    fn sql(&self, py: Python, query: &str, params: Option<&Bound<PyDict>>) -> Outcome<QueryResult> {
        let mut parameters = Vec::new();
        for (name, value) in params.into_iter().flatten() {
            let name = name.to_string();
            parameters.push(Parameter { value: values::parameter(&name, &value)?, name });
        }
        let statements = match script::parse(query, &parameters) {
            Ok(statements) => statements,
            Err(ScriptError::Syntax(error)) => Err(error)?,
            Err(ref error @ ScriptError::Unbound(ref name)) => {
                Err(exceptions::QueryError::new_err(format!("{error}; add the argument {name}=…")))?
            }
        };
        self.session.wait(py, async || {
            let mut last = Err(exceptions::QueryError::new_err("there is no SQL to run"));
            for statement in statements {
                let plan = plan(self.session.context.clone(), statement).await?;
                last = Ok(QueryResult::of_statement(&self.session, plan).await?);
            }
            Ok(last?)
        })
    }

    /// The table or view `system.name`.
    fn table<'py>(&self, py: Python<'py>, name: &str) -> Outcome<Bound<'py, Table>> {
        let ((system, name), context) = (qualified_name(name)?, &self.session.context);
        if context.catalog("datafusion").and_then(|catalog| catalog.schema(&system)).is_none() {
            self.session.spile.system(&system)?;
        }
        let name = TableReference::partial(system, name.to_lowercase());
        let table = self.session.wait(py, async || Ok(context.table_provider(name).await?))?;
        let rows = QueryResult::new(&self.session, context.read_table(table.clone())?)?;
        Ok(Bound::new(py, PyClassInitializer::from(rows).add_subclass(Table::new(&self.session, table)))?)
    }

    /// Finds a system's tables and views by name or text. `*` stands for any text.
    #[pyo3(signature = (system, pattern = None))]
    fn tables(&self, py: Python, system: &str, pattern: Option<&str>) -> Outcome<QueryResult> {
        let list = async || Ok(dictionary::tables(&self.session.spile, system, pattern).await?);
        QueryResult::of_list(&self.session, self.session.wait(py, list)?)
    }

    /// The fields of the table or view `system.name`.
    fn describe(&self, py: Python, name: &str) -> Outcome<QueryResult> {
        let (system, table) = qualified_name(name)?;
        let list = async || Ok(dictionary::describe(&self.session.spile, &system, &table).await?);
        QueryResult::of_list(&self.session, self.session.wait(py, list)?)
    }

    /// Makes a data frame or a result the table `name`, in place of any earlier one. A result stays lazy.
    fn register(&self, name: &str, data: &Bound<PyAny>) -> Outcome<()> {
        let table: Arc<dyn TableProvider> = match data.cast::<QueryResult>() {
            Ok(result) => result.get().query()?.into_view(),
            Err(_) => {
                let (schema, batches) = stream::import(data)?;
                let rows = self.session.context.read_table(Arc::new(MemTable::try_new(schema, vec![batches])?))?;
                in_lower_case(rows)?.into_view()
            }
        };
        let name = TableReference::bare(name.to_lowercase());
        self.session.context.deregister_table(name.clone())?;
        self.session.context.register_table(name, table)?;
        Ok(())
    }

    /// Runs the jobs that fit the names, or else all, as `spile run` does. Returns a dict for each.
    ///
    /// `params` gives `@Name` its value, and `set` overrides job keys. If any job fails, the others still run, and
    /// `JobError` is raised at the end.
    #[pyo3(signature = (*jobs, params = None, set = None, dry_run = false))]
    fn run<'py>(
        &self,
        jobs: &Bound<'py, PyTuple>,
        params: Option<&Bound<PyDict>>,
        set: Option<&Bound<PyDict>>,
        dry_run: bool,
    ) -> Outcome<Bound<'py, PyAny>> {
        let overrides = values::overrides(params, set)?;
        run(jobs.py(), &self.session, &jobs.extract::<Vec<String>>()?, overrides, dry_run)
    }

    /// Logs off from SAP. A later query logs on again.
    fn close(&self, py: Python) -> Outcome<()> {
        self.session.close(py)
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) -> Outcome<()> {
        self.close(py)
    }

    fn __repr__(&self) -> String {
        format!("<spile.Connection to {}>", self.session.spile.names().join(", "))
    }
}
