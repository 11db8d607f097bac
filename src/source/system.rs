//! One SAP system: its connections, and what has been learned of its dictionary.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int16Type;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::filter::{Filter, Value, ValueSet};
use super::table::{Description, Functions};
use super::{Error, Report, Table, spawn};
use crate::abap::ReadOptions;
use crate::config::{SystemConfig, Way};
use crate::http::{self, Url};
use crate::odata::Metadata;
use crate::rfc::{Destination, Pool, Reply, Request, RfcError};

/// The waits before each new try of a call whose connection dropped.
const BACKOFF: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(700), Duration::from_secs(4)];

/// The decimals of each currency that does not have two.
pub type Currencies = HashMap<String, u8>;

/// An SAP system. It logs on when first asked for something.
#[derive(Debug)]
pub struct System {
    name: String,
    pub(super) config: SystemConfig,
    pub(super) pool: Pool,
    http: Mutex<Option<Arc<http::Client>>>,
    /// The models of the OData services that have been looked up, by their roots.
    pub(super) services: Mutex<HashMap<Url, Arc<Metadata>>>,
    pub(super) report: Arc<Report>,
    pub(super) functions: Functions,
    tables: Mutex<HashMap<String, Arc<Description>>>,
    currencies: OnceCell<Arc<Currencies>>,
}

/// A table or view, as the dictionary lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableEntry {
    pub name: String,
    /// TRANSP, POOL, CLUSTER or VIEW.
    pub class: String,
    pub text: String,
}

impl System {
    pub fn new(name: &str, config: &SystemConfig, report: Arc<Report>) -> Result<Self, Error> {
        let pool = Pool::new(Destination::of(config).map_err(|error| Error::Config(error.to_string()))?);
        Ok(Self {
            name: name.into(),
            config: config.clone(),
            http: Mutex::new(pool.destination().web.clone().filter(|_| matches!(config.way, Way::Soap))),
            services: Mutex::default(),
            pool,
            report,
            functions: Functions::default(),
            tables: Mutex::default(),
            currencies: OnceCell::new(),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it connects, without any password.
    pub fn address(&self) -> String {
        self.pool.destination().address()
    }

    /// The client's three digits.
    pub fn client(&self) -> &str {
        &self.pool.destination().client
    }

    /// Whether function calls are unreadable on their way.
    pub fn is_encrypted(&self) -> bool {
        self.pool.destination().is_encrypted()
    }

    /// SAP's one-letter key of the logon language.
    pub fn language(&self) -> char {
        self.config.language
    }

    /// The read options of this system's settings.
    pub fn options(&self) -> ReadOptions {
        self.config.options
    }

    /// The one client for the system's `url`.
    pub fn http(&self) -> Result<Arc<http::Client>, Error> {
        let mut known = self.http.lock();
        let new = || http::Client::new(&self.config).map(Arc::new);
        let client = known.clone().map_or_else(new, Ok);
        Ok(known.insert(client.map_err(|error| Error::Config(format!("[systems.{}]: {error}", self.name)))?).clone())
    }

    pub fn max_connections(&self) -> usize {
        self.pool.destination().max_connections
    }

    /// Looks up a table or view by its name, in any case.
    pub async fn table(self: &Arc<Self>, name: &str) -> Result<Arc<Table>, Error> {
        let (system, name) = (self.clone(), name.to_uppercase());
        spawn(async move {
            let known = system.tables.lock().get(&name).cloned();
            let description = match known {
                Some(description) => description,
                None => Arc::new(Description::look_up(&system, &name).await?),
            };
            system.tables.lock().insert(name, description.clone());
            Ok(Arc::new(Table::new(system, description)))
        })
        .await
    }

    /// The names of the tables that have been looked up.
    pub fn known_tables(&self) -> Vec<String> {
        self.tables.lock().keys().cloned().collect()
    }

    /// Finds tables and views whose name or text fits `pattern`, in any case. `*` stands for any text; a pattern
    /// without one is looked for anywhere.
    pub async fn tables(self: &Arc<Self>, pattern: Option<&str>) -> Result<Vec<TableEntry>, Error> {
        let view = self.table("DD02V").await?;
        let (name, class, text) = (view.column("TABNAME")?, view.column("TABCLASS")?, view.column("DDTEXT")?);
        let pattern = pattern.unwrap_or_default().replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
        let pattern = if pattern.contains('*') { pattern.replace('*', "%") } else { format!("%{pattern}%") };
        // SAP's LIKE minds the case. Names are in upper case; texts are asked for in the usual spellings, without the
        // first letter of each word.
        let word_ends: Vec<_> =
            pattern.split(['%', ' ', '\\', '_']).map(|word| word.chars().skip(1).collect()).collect();
        let word_ends = format!("%{}%", (word_ends as Vec<String>).join("%"));
        let like = |field, pattern| Filter::Like { field, pattern };
        let classes = ["TRANSP", "POOL", "CLUSTER", "VIEW"].map(|class| Value::Text(class.into()));
        let texts = [word_ends.to_lowercase(), word_ends.to_uppercase(), word_ends].map(|words| like(text, words));
        let filter = Filter::all([
            Filter::Values { field: class, set: ValueSet::points(classes) },
            Filter::any(texts.into_iter().chain([like(name, pattern.to_uppercase())])),
        ]);

        let (pattern, language) = (arrow::array::StringArray::new_scalar(pattern), self.pool.destination().language);
        let mut entries = BTreeMap::new();
        let each = |batch: RecordBatch| {
            let fits = |column| arrow::compute::kernels::comparison::ilike(batch.column(column), &pattern);
            let fits = arrow::compute::or(&fits(0)?, &fits(2)?)?;
            for row in fits.values().set_indices() {
                let cell = |column| batch.column(column).as_string::<i32>().value(row).to_string();
                if cell(3).starts_with(language) || !entries.contains_key(&cell(0)) {
                    entries.insert(cell(0), TableEntry { name: cell(0), class: cell(1), text: cell(2) });
                }
            }
            Ok(())
        };
        view.look_through(vec![name, class, text, view.column("DDLANGUAGE")?], &filter, each).await?;
        Ok(entries.into_values().collect())
    }

    /// The system's table TCURX. ISO 4217 is no substitute: amounts were stored by what TCURX says.
    pub async fn currencies(self: &Arc<Self>) -> Result<Arc<Currencies>, Error> {
        let read = || async {
            let (table, mut currencies) = (self.table("TCURX").await?, Currencies::new());
            let each = |batch: RecordBatch| {
                let decimals = arrow::compute::cast(batch.column(1), &arrow::datatypes::DataType::Int16)?;
                let pairs = batch
                    .column(0)
                    .as_string::<i32>()
                    .iter()
                    .flatten()
                    .zip(decimals.as_primitive::<Int16Type>().values());
                currencies.extend(pairs.map(|(currency, &decimals)| (currency.into(), decimals as u8)));
                Ok(())
            };
            table.look_through(vec![table.column("CURRKEY")?, table.column("CURRDEC")?], &Filter::TRUE, each).await?;
            Ok(Arc::new(currencies))
        };
        self.currencies.get_or_try_init(read).await.cloned()
    }

    /// Waits for cancels to reach SAP, and logs off.
    pub async fn close(self: &Arc<Self>) {
        let system = self.clone();
        spawn(async move { system.pool.close().await }).await;
    }

    /// Makes a call that only reads, again after a wait if its connection drops.
    pub(super) async fn call(&self, request: &Request) -> Result<Reply, RfcError> {
        with_retries(|| self.pool.call(request)).await
    }

    pub(super) fn failed(&self, error: RfcError) -> Error {
        Error::Rfc { place: self.name.clone(), error: error.into() }
    }
}

/// Retries after a dropped connection. A system that cannot be reached to begin with is reported at once.
pub(super) async fn with_retries<T, F: Future<Output = Result<T, RfcError>>>(
    call: impl Fn() -> F,
) -> Result<T, RfcError> {
    let dropped = match call().await {
        Err(dropped @ RfcError::Dropped { .. }) => dropped,
        done => return done,
    };
    for wait in BACKOFF {
        tokio::time::sleep(wait).await;
        match call().await {
            Err(error) if error.is_unreachable() || matches!(error, RfcError::Dropped { .. }) => {}
            done => return done,
        }
    }
    Err(dropped)
}
