//! The result of a SQL query as the source of a job.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::SubsecRound;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::metrics::MetricValue;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::{DataFrame, SQLOptions};
use datafusion::sql::resolve::resolve_table_references;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::{Feed, Reading};
use crate::job::catalog::SCHEMA;
use crate::job::identity::{Identity, Origin};
use crate::job::settings::{Query, Write};
use crate::job::shape::{Offer, Shape};
use crate::job::{Result, Run};
use crate::lake::table::{Absent, Rows};
use crate::sql::cancel::detached;
use crate::sql::{Protocol, result_schema, systems_of};

/// The names that follow `lake.` in a query. One that does not parse has none, and says so when it runs.
pub fn lake_tables(query: &Query) -> Vec<String> {
    let statements = query.statements().unwrap_or_default();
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
        let Ok([statement]) = <[_; 1]>::try_from(self.statements()?) else {
            return Err(job.error("sql", "takes one query").into());
        };
        let mut state = context.state();
        let plan = state.statement_to_plan(statement).await?;
        only_queries.verify_plan(&plan)?;
        // `now()` is the run's clock, and a target holds no nanoseconds.
        state.execution_props_mut().query_execution_start_time = Some(run.jobs.now().trunc_subsecs(6));
        run.identify(identity(run, &plan).await?)?;

        let schema = &*result_schema(&state, &plan)?;
        let mut seen = BTreeSet::new();
        if let Some(twice) = schema.fields().iter().find(|field| !seen.insert(field.name().to_lowercase())) {
            return Err(job
                .error("sql", format!("gives two columns named {}; rename one with AS", twice.name()))
                .into());
        }
        let shape = run.shape(Offer { name: &job.name, schema, key: &[], needed: &[], rows: Rows::Checked }).await?;
        Ok((DataFrame::new(state, plan), shape))
    }
}

/// A query may read several systems, so it records each among its settings.
async fn identity(run: &Run, plan: &LogicalPlan) -> Result<Identity> {
    let mut identity = Identity::new(None, "the result of a query".into());
    for (name, protocol) in systems_of(plan)? {
        let system = run.jobs.spile().system(&name)?;
        let (key, server) = match protocol {
            Protocol::Rfc => (format!("systems.{name}"), system.id().await?),
            Protocol::OData => (format!("systems.{name}.url"), Origin::of_odata(&system)?.address),
        };
        identity = identity.with(&key, format!("{server} client {}", system.client()).trim());
        if run.job.write != Write::Replace {
            identity = identity.with_rules_of(&format!("systems.{name}."), &run.job.read_options(system.options()));
        }
    }
    Ok(identity)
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
        if run.job.deletes && self.is_dynamic {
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
        let is_window = run.job.write != Write::Replace && self.is_dynamic;
        Ok(Reading { shape, batches: frame.execute_stream().await?.err_into().boxed(), is_window })
    }
}
