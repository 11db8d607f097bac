//! One result of a function module, as a table.

mod columns;
mod flat;
mod inputs;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::stream::{self, StreamExt, TryStreamExt};

use self::columns::Columns;
use super::{Batches, Error, Query, Relation, System, batches, spawn};
use crate::abap::ReadOptions;
use crate::config::guess;
use crate::rfc::{Direction, Interface, Invocation, Parameter, Reply, Type, Value};

/// A call that has been checked against the function's interface, and is made each time that it is read.
#[derive(Clone, Debug)]
pub struct Call {
    system: Arc<System>,
    function: String,
    result: String,
    invocation: Arc<Invocation>,
    /// The outputs in which a BAPI reports its errors.
    returns: Vec<String>,
    columns: Arc<Columns>,
    schema: SchemaRef,
}

impl Call {
    /// Only reads the dictionary. `inputs` is a JSON object, or empty.
    pub async fn new(
        system: Arc<System>,
        function: &str,
        result: &str,
        inputs: &str,
        options: ReadOptions,
    ) -> Result<Self, Error> {
        let (function, result) = (function.trim().to_uppercase(), result.trim().to_uppercase());
        let (pool, failed) = (&system.pool, |error| system.failed(error));
        let interface = system.interface(&function).await?.ok_or_else(|| {
            Error::Config(format!("{} has no function {function}; check its name in transaction SE37", system.name()))
        })?;
        let data_type = pool.parameter_type(find(&interface, &function, &result, Direction::Import)?).await;
        let columns = Columns::new(&function, &result, data_type.map_err(failed)?, options, system.report.clone());

        let mut values = Vec::new();
        for (name, json) in inputs::parse(&function, inputs)? {
            let parameter = find(&interface, &function, &name, Direction::Export)?;
            let value = inputs::value(&json, &pool.parameter_type(parameter).await.map_err(failed)?);
            let value =
                value.map_err(|problem| Error::Config(format!("cannot send {name} to {function}: {problem}")))?;
            values.push((parameter.name.as_str(), value));
        }
        let is_return = |parameter: &&Parameter| {
            let is_bapi_type = parameter.type_name.starts_with("BAPIRET") && parameter.field_name.is_empty();
            parameter.direction != Direction::Import && (parameter.name == "RETURN" || is_bapi_type)
        };
        let returns: Vec<_> = interface.parameters.iter().filter(is_return).map(|found| found.name.clone()).collect();
        let outputs: Vec<_> = returns.iter().filter(|name| **name != result).chain([&result]).map(|n| &**n).collect();
        let invocation = pool.prepare(&function, &values, &outputs).await.map_err(failed)?.into();
        let schema = Arc::new(Schema::new(columns.fields()));
        Ok(Self { system: system.clone(), function, result, invocation, returns, columns: columns.into(), schema })
    }

    async fn make(self, query: Query) -> Result<Vec<RecordBatch>, Error> {
        let failed = |error| self.system.failed(error);
        let reply = self.system.pool.call_alone(&self.invocation.request).await.map_err(failed)?;
        self.check_returns(&reply)?;
        let (rows, columns) = match (reply.table(&self.result), &self.columns.data_type) {
            (Some(table), Type::Table(_)) => (table.rows(), flat::columns(&self.columns, table, &query)?),
            _ => {
                let value = self.invocation.output(&reply, &self.result).map_err(failed)?;
                let arrays = self.columns.of_values(rows_of(&value), &query)?;
                (rows_of(&value).len(), arrays.into_iter().map(|array| (array, false)).collect())
            }
        };
        self.system.report.add_rows(rows as u64);
        batches::cut(&self.schema.project(&query.columns)?.into(), &columns, rows)
    }

    fn check_returns(&self, reply: &Reply) -> Result<(), Error> {
        const SHOWN: usize = 5;
        let mut errors = Vec::new();
        for name in &self.returns {
            let value = self.invocation.output(reply, name).map_err(|error| self.system.failed(error))?;
            for row in rows_of(&value) {
                let text = |field| if let Some(Value::Text(text)) = row.get(field) { text.as_str() } else { "" };
                if matches!(text("TYPE"), "E" | "A" | "X") {
                    let number = format!("{} {} {}", text("ID"), text("NUMBER"), text("CODE"));
                    errors.push(format!("{} (message {})", text("MESSAGE"), number.trim()));
                }
            }
        }
        if errors.is_empty() {
            return Ok(());
        }
        let more = if errors.len() > SHOWN { format!("; and {} more", errors.len() - SHOWN) } else { String::new() };
        errors.truncate(SHOWN);
        Err(Error::Reported { function: self.function.clone(), messages: errors.join("; ") + &more })
    }
}

/// A structure or a scalar is one row.
fn rows_of(value: &Value) -> &[Value] {
    if let Value::Table(rows) = value { rows } else { std::slice::from_ref(value) }
}

fn find<'a>(interface: &'a Interface, function: &str, name: &str, not: Direction) -> Result<&'a Parameter, Error> {
    let candidates = || interface.parameters.iter().filter(|parameter| parameter.direction != not);
    candidates().find(|parameter| parameter.name == name).ok_or_else(|| {
        let role = if not == Direction::Import { "result" } else { "input" };
        let hint = guess(name, candidates().map(|parameter| parameter.name.as_str()));
        Error::Config(format!("{function} has no {role} {name}{hint}"))
    })
}

impl Relation for Call {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn explain(&self, _: &Query) -> Vec<String> {
        vec![format!("function={}.{}", self.system.name(), self.function), format!("result={}", self.result)]
    }

    fn start(&self, query: &Query) -> Vec<Batches> {
        let made = stream::once(spawn(self.clone().make(query.clone())));
        vec![made.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten().boxed()]
    }
}
