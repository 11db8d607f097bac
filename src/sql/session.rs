//! The systems of a session, and their place in a DataFusion context.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::ScalarUDF;
use datafusion::prelude::{SessionConfig, SessionContext};
use parking_lot::Mutex;

use super::amount::SapAmount;
use super::catalog::SapSchema;
use super::comparisons::SapComparisons;
use super::estimates::EstimateJoinedTables;
use super::memory::MemoryLimit;
use super::settings::Settings;
use super::using::UsingJoins;
use crate::config::{Config, SystemConfig};
use crate::source::{Error, Report, System};

/// The most keys that a join hands to the scan of its other side as a list. Of more, it hands the lowest and highest.
const MOST_JOIN_KEYS: usize = 20_000;

type Start = Box<dyn Fn() -> Result<SystemConfig, String> + Send + Sync>;

struct Entry {
    start: Start,
    system: Option<Arc<System>>,
}

/// A set of SAP systems. Clones share their connections.
#[derive(Clone, Default)]
pub struct Spile {
    systems: Arc<Mutex<BTreeMap<String, Entry>>>,
    configured: Arc<[String]>,
    report: Arc<Report>,
    /// Shared by all its contexts. None for no limit.
    memory: Option<MemoryLimit>,
}

impl Spile {
    /// The systems of `config`. None is contacted before a query names it.
    pub fn new(config: &Config) -> Self {
        let memory = config.memory_limit.map(MemoryLimit::new);
        let spile = Self { configured: config.systems.keys().cloned().collect(), memory, ..Self::default() };
        for (name, system) in config.systems.clone() {
            spile.add_system(&name, move || Ok(system.clone()));
        }
        spile
    }

    /// Adds a system whose settings `start` gives when it is first used. Contexts made earlier do not get it.
    pub fn add_system(&self, name: &str, start: impl Fn() -> Result<SystemConfig, String> + Send + Sync + 'static) {
        self.systems.lock().insert(name.to_lowercase(), Entry { start: Box::new(start), system: None });
    }

    pub fn system(&self, name: &str) -> Result<Arc<System>, Error> {
        let (name, mut systems) = (name.to_lowercase(), self.systems.lock());
        let Some(entry) = systems.get_mut(&name) else {
            let known = systems.keys().cloned().collect::<Vec<_>>().join(", ");
            return Err(Error::Config(format!(
                "there is no system {name}; add [systems.{name}] to spile.toml, or use one of: {known}"
            )));
        };
        let system = match &entry.system {
            Some(system) => system.clone(),
            None => Arc::new(System::new(&name, &(entry.start)().map_err(Error::Config)?, self.report.clone())?),
        };
        Ok(entry.system.insert(system).clone())
    }

    /// The systems that have been used.
    pub(super) fn started(&self) -> Vec<Arc<System>> {
        self.systems.lock().values().filter_map(|entry| entry.system.clone()).collect()
    }

    /// The system that is meant where none is named: the only one used so far, configured, or there at all.
    pub(super) fn only_system(&self) -> Option<String> {
        let started: Vec<_> = self.started().iter().map(|system| system.name().to_string()).collect();
        let mut choices = [started, self.configured.to_vec(), self.names()].into_iter();
        choices.find(|names| !names.is_empty()).filter(|names| names.len() == 1)?.pop()
    }

    /// The names of the systems.
    pub fn names(&self) -> Vec<String> {
        self.systems.lock().keys().cloned().collect()
    }

    /// Progress, and remarks on the queries.
    pub fn report(&self) -> Arc<Report> {
        self.report.clone()
    }

    /// Adds a schema for each system to the default catalog of `context`, with Spile's functions, settings and `COPY`.
    /// It also has the context read `1.19` as a decimal, so that arithmetic on amounts stays exact.
    pub fn register(&self, context: &SessionContext) -> Result<()> {
        let settings = Settings::default();
        let state = context.state_ref();
        let mut state = state.write();
        let options = state.config_mut().options_mut();
        options.extensions.insert(settings.clone());
        options.sql_parser.collect_spans = true; // For the check of `*` over a join with USING.
        options.optimizer.hash_join_inlist_pushdown_max_distinct_values = MOST_JOIN_KEYS;
        options.optimizer.hash_join_inlist_pushdown_max_size = 64 * MOST_JOIN_KEYS;
        let catalog = options.catalog.default_catalog.clone();
        let catalog = state.catalog_list().catalog(&catalog);
        let catalog = catalog.ok_or_else(|| DataFusionError::Plan("the context has no default catalog".into()))?;
        for name in self.names() {
            if catalog.schema(&name).is_some_and(|schema| !schema.is::<SapSchema>()) {
                return Err(
                    Error::Config(format!("SQL has a schema {name} already; give the system another name")).into()
                );
            }
            let schema = SapSchema { spile: self.clone(), system: name.clone(), settings: settings.clone() };
            catalog.register_schema(&name, Arc::new(schema))?;
        }
        super::table_functions::register(&mut state, self, &settings);
        state.register_udf(Arc::new(ScalarUDF::from(SapAmount::new(self.clone(), settings))))?;
        state.register_function_rewrite(Arc::new(SapComparisons))?;
        state.register_expr_planner(Arc::new(SapComparisons))?;
        super::functions::register(&mut state)?;
        super::arithmetic::register(&mut state)?;
        super::csv::register(&mut state)?;
        super::copy::register(&mut state)?;
        state.add_analyzer_rule(Arc::new(UsingJoins));
        drop(state);
        context.add_optimizer_rule(Arc::new(EstimateJoinedTables));
        Ok(())
    }

    /// A new context with everything registered, in which files can be queried by their path or cloud URL.
    pub fn context(&self) -> Result<SessionContext> {
        let (mut config, mut runtime) = (SessionConfig::new().with_information_schema(true), super::stores::runtime());
        if let Some(limit) = &self.memory {
            runtime = limit.fit(config.options_mut(), runtime);
        }
        let context = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
        self.register(&context)?;
        Ok(super::stores::with_files(context))
    }

    /// Waits until SAP has been told of cancelled calls, and logs off.
    pub async fn close(&self) {
        futures::future::join_all(self.started().iter().map(System::close)).await;
    }
}

impl fmt::Debug for Spile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Spile").field(&self.names()).finish()
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}
