//! The jobs of a `spile.toml`, with the systems and stores that they use.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::SessionContext;

use super::catalog::{LakeSchema, SCHEMA};
use super::{Job, Overrides, Result};
use crate::lake::Location;
use crate::lake::table::Table;
use crate::{Config, Spile};

/// Runs, inspects and queries jobs. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Jobs {
    config: Arc<Config>,
    spile: Spile,
    overrides: Overrides,
    stores: Arc<RuntimeEnv>,
    now: Option<DateTime<Utc>>,
}

impl Jobs {
    pub fn new(config: &Config, spile: &Spile) -> Self {
        let (config, spile) = (Arc::new(config.clone()), spile.clone());
        Self { config, spile, overrides: Overrides::default(), stores: Arc::default(), now: None }
    }

    /// Gives parameters their values, and overrides job keys.
    pub fn with_overrides(self, overrides: Overrides) -> Self {
        Self { overrides, ..self }
    }

    /// Has targets use the object stores that are registered with `stores`, before any with the usual credentials.
    pub fn with_stores(self, stores: Arc<RuntimeEnv>) -> Self {
        Self { stores, ..self }
    }

    /// Has expressions take `now` for the time.
    pub fn at(self, now: DateTime<Utc>) -> Self {
        Self { now: Some(now), ..self }
    }

    pub(super) fn now(&self) -> DateTime<Utc> {
        self.now.unwrap_or_else(Utc::now)
    }

    pub fn spile(&self) -> &Spile {
        &self.spile
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The names that fit any of `patterns`, in which `*` stands for any text. With no pattern, all.
    pub fn names(&self, patterns: &[String]) -> Result<Vec<String>> {
        Ok(Job::select(&self.config, patterns)?)
    }

    pub(super) fn resolve(&self, name: &str, now: DateTime<Utc>) -> Result<Job> {
        Ok(Job::resolve(&self.config, name, &self.overrides, now)?)
    }

    /// The settings of the jobs that fit `patterns`. SAP is not called.
    pub fn select(&self, patterns: &[String]) -> Result<Vec<Job>> {
        let now = self.now();
        let jobs = self.names(patterns)?.iter().map(|name| self.resolve(name, now)).collect::<Result<Vec<_>>>()?;
        Job::check_together(&jobs, &self.overrides)?;
        Ok(jobs)
    }

    /// Where the job `name` lands, and what is there.
    pub async fn target(&self, name: &str) -> Result<(Location, Table)> {
        let location = Job::target(&self.config, name, &self.overrides, self.now())?;
        let table = self.open(&location).await?;
        Ok((location, table))
    }

    pub(super) async fn open(&self, location: &Location) -> Result<Table> {
        Ok(Table::open(location.place(&self.stores)?).await?)
    }

    /// Adds the schema `lake`, in which each job's target is a table, unless `context` has one of that name.
    pub fn register(&self, context: &SessionContext) -> datafusion::error::Result<()> {
        let name = context.copied_config().options().catalog.default_catalog.clone();
        if let Some(catalog) = context.catalog(&name).filter(|catalog| catalog.schema(SCHEMA).is_none()) {
            catalog.register_schema(SCHEMA, Arc::new(LakeSchema(self.clone())))?;
        }
        Ok(())
    }

    /// A new context with SAP's tables and the jobs' targets.
    pub fn context(&self) -> datafusion::error::Result<SessionContext> {
        let context = self.spile.context()?;
        self.register(&context)?;
        Ok(context)
    }
}
