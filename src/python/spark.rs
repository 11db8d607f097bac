//! What the Spark data source needs: the driver cuts a table's read into shares, and each executor reads one.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, ident, lit};
use futures::{StreamExt, TryStreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use super::connection::{config_file, configuration, qualified_name};
use super::failure::{Outcome, exceptions};
use super::session::Session;
use super::stream::{export, export_schema};
use super::values;
use crate::abap::{Condition, ReadOptions};
use crate::source::Scan;
use crate::source::filter::Filter;
use crate::sql::translate::translate;

/// Calls that a long IN list may be spread over.
const MOST_CONDITIONS: usize = 250;

/// One of Spark's filters: its column, the name of its class, its values as text, and whether it is negated.
type SparkFilter = (String, String, Vec<String>, bool);

/// A read of one table. On the driver it is all of it, and on an executor a share.
#[pyclass(frozen, module = "spile._native")]
pub struct TableRead {
    session: Arc<Session>,
    scan: Scan,
    file: Option<PathBuf>,
    /// Sixteen bits of the password's hash: enough to catch another password, too few to find this one.
    password_check: Option<u16>,
}

/// What the driver tells an executor.
#[derive(serde::Serialize, serde::Deserialize)]
struct Share {
    file: Option<PathBuf>,
    conditions: Vec<Condition>,
    connections: usize,
    password_check: Option<u16>,
}

#[pymethods]
impl TableRead {
    /// `settings` are read options and `max_connections`, which override the system's, or all of a system's settings.
    #[new]
    #[pyo3(signature = (table, config, env, settings, columns, condition, share = None))]
    fn new(
        table: &str,
        config: Option<PathBuf>,
        env: Option<&str>,
        settings: &Bound<PyDict>,
        columns: Vec<String>,
        condition: &str,
        share: Option<&str>,
    ) -> Outcome<Self> {
        let (system, table) = qualified_name(table)?;
        let share: Option<Share> = share.map(serde_json::from_str).transpose()?;
        let (overrides, own): (Vec<_>, Vec<_>) =
            values::settings(Some(settings))?.into_iter().partition(|(key, _)| ReadOptions::KEYS.contains(&&**key));
        let file = share.as_ref().map_or_else(|| config_file(config, &own), |share| Ok(share.file.clone()))?;
        let mut config = configuration(file.as_deref(), env, &system, own)?;
        let mut password_check = None;
        if let Some(config) = config.systems.get_mut(&system) {
            let hash = config.has_password().then(|| config.password()).transpose()?;
            let hash = hash.map(|password| Sha256::digest(password.expose_secret()));
            password_check = hash.map(|hash| u16::from_le_bytes([hash[0], hash[1]]));
            config.max_connections = share.as_ref().map_or(config.max_connections, |share| share.connections);
        }
        // Spark tries every task several times, which would lock the user.
        if share.as_ref().is_some_and(|share| share.password_check != password_check) {
            let problem =
                format!("this executor has another password for {system} than the driver, so it was not tried");
            return Err(exceptions::ConfigError::new_err(problem).into());
        }
        let session = Session::new(&config, false)?;
        let scan = session.wait(settings.py(), async || {
            let table = session.spile.system(&system)?.table(&table).await?;
            let mut options = table.system().options();
            for (key, value) in &overrides {
                options.set(key, value).map_err(exceptions::ConfigError::new_err)?;
            }
            let columns = match columns.is_empty() {
                true => (0..table.fields().len()).collect(),
                false => columns.iter().map(|name| table.column(name)).collect::<Result<_, _>>()?,
            };
            let conditions = match share {
                Some(share) => share.conditions,
                None => vec![table.parse_condition(condition).await?],
            };
            Ok(Scan { conditions, ..Scan::new(table, columns, options) })
        })?;
        Ok(Self { session, scan, file, password_check })
    }

    /// Cuts the read into shares that together use at most `connections`, or else the system's `max_connections`.
    /// They hold every row that passes `filters`, and maybe more.
    fn shares(&self, py: Python, filters: Vec<SparkFilter>, connections: Option<usize>) -> Outcome<Vec<String>> {
        let Scan { table, options, conditions: own, .. } = &self.scan;
        let connections = connections.unwrap_or(table.system().max_connections());
        let schema = table.schema(0..table.fields().len(), options);
        let filters = filters.iter().filter(|_| options.pushdown).filter_map(|filter| self.filter(filter, &schema));
        let pushed = Filter::all(filters).for_sap(table, options, MOST_CONDITIONS).conditions.into_iter();
        let conditions = pushed.map(|pushed| Condition::all(own.iter().cloned().chain([pushed]))).collect();
        let scan = Scan { conditions, ..self.scan.clone() };
        let shares = self.session.wait(py, async || Ok(scan.shares(connections).await?))?;
        let (connections, password_check) = (connections / shares.len(), self.password_check);
        let text = |conditions| {
            serde_json::to_string(&Share { file: self.file.clone(), conditions, connections, password_check })
        };
        Ok(shares.into_iter().map(text).collect::<Result<_, _>>()?)
    }

    fn close(&self, py: Python) -> Outcome<()> {
        self.session.close(py)
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyCapsule>> {
        export_schema(py, &self.scan.schema())
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables, reason = "the reader casts")] requested_schema: Option<Bound<PyAny>>,
    ) -> Outcome<Bound<'py, PyCapsule>> {
        let scan = self.scan.clone();
        let batches = stream::once(async move { scan.start(1).remove(0) }).flatten().err_into().boxed();
        export(py, self.session.clone(), self.scan.schema(), batches)
    }
}

impl TableRead {
    /// None for a filter that is not sent to SAP.
    fn filter(&self, (column, kind, texts, is_negated): &SparkFilter, schema: &Schema) -> Option<Filter> {
        use DataType::*;
        let column = schema.field(self.scan.table.column(column).ok()?);
        let (data_type, column) = (column.data_type(), ident(column.name()));
        // Spark sees other types differently, or may print their values differently.
        matches!(data_type, Utf8 | Date32 | Int16 | Int32 | Int64 | Decimal128(..)).then_some(())?;
        let value = |text: &String| ScalarValue::try_from_string(text.clone(), data_type).ok().map(lit);
        let mut values = texts.iter().map(value).collect::<Option<Vec<Expr>>>()?;
        let mut compared = |operator| Some(binary_expr(column.clone(), operator, values.pop()?));
        let like = |before: &str, after: &str| {
            let text = texts.first()?.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
            Some(column.clone().like(lit(format!("{before}{text}{after}"))))
        };
        let test = match kind.as_str() {
            "EqualTo" => compared(Operator::Eq)?,
            "LessThan" => compared(Operator::Lt)?,
            "LessThanOrEqual" => compared(Operator::LtEq)?,
            "GreaterThan" => compared(Operator::Gt)?,
            "GreaterThanOrEqual" => compared(Operator::GtEq)?,
            "In" => column.in_list(values, false),
            "IsNull" => column.is_null(),
            "IsNotNull" => column.is_not_null(),
            "StringStartsWith" => like("", "%")?,
            "StringEndsWith" => like("%", "")?,
            "StringContains" => like("%", "%")?,
            _ => return None,
        };
        let test = if *is_negated { !test } else { test };
        let test = self.session.context.create_physical_expr(test, &schema.clone().try_into().ok()?).ok()?;
        Some(translate(&test, schema))
    }
}
