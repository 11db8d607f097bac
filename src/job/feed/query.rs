//! The result of a SQL query as the source of a job.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::SubsecRound;
use datafusion::physical_plan::metrics::MetricValue;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::{DataFrame, SQLOptions};
use datafusion::sql::resolve::resolve_table_references;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::{Feed, Reading};
use crate::job::catalog::SCHEMA;
use crate::job::identity::Identity;
use crate::job::settings::{Query, Write};
use crate::job::shape::{Offer, Shape};
use crate::job::{Error, Result, Run};
use crate::lake::table::{Absent, Rows};
use crate::sql::copy::detached;
use crate::sql::script::{self, ScriptError};

/// The names that follow `lake.` in a query. One that does not parse has none, and says so when it runs.
pub fn lake_tables(query: &Query) -> Vec<String> {
    let statements = script::parse(&query.sql, &[]).unwrap_or_default();
    let tables =
        statements.iter().flat_map(|statement| resolve_table_references(statement, true)).flat_map(|all| all.0);
    tables.filter(|table| table.schema() == Some(SCHEMA)).map(|table| table.table().to_lowercase()).collect()
}

impl Query {
    async fn plan(&self, run: &mut Run) -> Result<(DataFrame, Shape)> {
        let (context, job) = (run.jobs.context()?, run.job.clone());
        for (key, value) in &job.options {
            context.state_ref().write().config_mut().options_mut().set(&format!("spile.{key}"), value)?;
        }
        let only_queries = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        let statements = script::parse(&self.sql, &[]).map_err(|error| match error {
            ScriptError::Syntax(error) => Error::Sql(error),
            unbound => job.error("sql", format!("cannot run: {unbound}")).into(),
        })?;
        let Ok([statement]) = <[_; 1]>::try_from(statements) else {
            return Err(job.error("sql", "takes one query").into());
        };
        let mut state = context.state();
        let plan = state.statement_to_plan(statement).await?;
        only_queries.verify_plan(&plan)?;
        // `now()` is the run's clock, and a target holds no nanoseconds.
        state.execution_props_mut().query_execution_start_time = Some(run.jobs.now().trunc_subsecs(6));
        let frame = DataFrame::new(state, plan);

        let mut identity = Identity::new(None, "the result of a query".into());
        for name in crate::sql::systems_of(frame.logical_plan())? {
            let system = run.jobs.spile().system(&name)?;
            let id = if system.known_tables().is_empty() { String::new() } else { system.id().await? };
            identity = identity.with(&format!("systems.{name}"), format!("{id} client {}", system.client()).trim());
            if job.write != Write::Replace {
                identity = identity.with_rules_of(&format!("systems.{name}."), &job.read_options(system.options()));
            }
        }
        run.identify(identity)?;

        let schema = frame.schema().as_arrow();
        let mut seen = BTreeSet::new();
        if let Some(twice) = schema.fields().iter().find(|field| !seen.insert(field.name().to_lowercase())) {
            return Err(job
                .error("sql", format!("gives two columns named {}; rename one with AS", twice.name()))
                .into());
        }
        let shape = run.shape(Offer { name: &job.name, schema, key: &[], needed: &[], rows: Rows::Checked }).await?;
        Ok((frame, shape))
    }
}

/// The named counts of a plan's scans.
fn tally(plan: &Arc<dyn ExecutionPlan>) -> Vec<(String, u64)> {
    let metrics = plan.metrics().unwrap_or_default();
    let own = metrics.iter().filter_map(|metric| match metric.value() {
        MetricValue::Count { name, count } => Some((name.to_string(), count.value() as u64)),
        _ => None,
    });
    own.chain(plan.children().into_iter().flat_map(tally)).collect()
}

#[async_trait]
impl Feed for Query {
    async fn run(&self, run: &mut Run) -> Result<()> {
        let (frame, shape) = self.plan(run).await?;
        // Which rows a query leaves out is its own business, unless a parameter has a say in it.
        if run.job.deletes && self.sql != self.written {
            let problem = "does not go with a parameter in the query, which would delete the rows of other windows";
            return Err(run.job.error("deletes", problem).into());
        }
        run.step("the result of the query");
        if run.is_dry {
            return Ok(());
        }
        let (task, plan) = (Arc::new(frame.task_ctx()), frame.create_physical_plan().await?);
        let landing = run.begin(&shape, Value::Null).await?;
        landing.write_all(detached(execute_stream(plan.clone(), task)?)).await?;
        run.add_tally(tally(&plan));
        let absent = Absent { all: run.job.deletes, ..Absent::default() };
        run.commit(landing, absent, None).await
    }

    async fn read_all(&self, run: &mut Run) -> Result<Reading> {
        let (frame, shape) = self.plan(run).await?;
        let is_window = run.job.write != Write::Replace && self.sql != self.written;
        Ok(Reading { shape, batches: frame.execute_stream().await?.err_into().boxed(), is_window })
    }
}
