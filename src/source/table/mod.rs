//! Tables and views, read through `RFC_READ_TABLE` and its kin.
//!
//! A call returns at most 512 characters of each row, and no two calls share a snapshot. So a read is cut twice: into
//! pages by key ranges ([`range`], [`scan`]), and each page into groups of columns ([`plan`]) that are joined on the key
//! ([`page`]).

mod access;
mod batches;
mod changes;
mod currency;
mod fetch;
mod join;
mod key_lists;
mod ledger;
mod page;
mod plan;
mod range;
mod recover;
mod relation;
mod scan;
mod shares;
mod stride;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::TryStreamExt;
use tokio::sync::OnceCell;

pub(super) use self::access::{Functions, generation, read_functions};
pub use self::changes::Changed;
pub use self::currency::adjust_amounts;
pub use self::key_lists::KeyList;
pub use self::ledger::Ledger;
use self::plan::Sparsity;
pub use self::relation::TableRelation;
pub use self::scan::{Pages, Scan};
use super::filter::Filter;
use super::{Error, System, spawn};
use crate::abap::{Condition, DataType, Field, ReadOptions, metadata, parse_condition};
use crate::config::near_names;
use crate::rfc::{Request, RfcError, record};

/// Counting a big table can take minutes on a row store. One that takes longer than this is simply big.
const COUNT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Table,
    /// A pool table takes no ESCAPE.
    Pool,
    /// The key of a view may be neither unique nor free of NULLs.
    View,
}

/// What a system knows of one table. It is kept for the life of the system.
#[derive(Debug)]
pub(super) struct Description {
    name: String,
    kind: Kind,
    fields: Vec<Field>,
    rounds_floats: bool,
    count: OnceCell<Option<u64>>,
    sparsity: Sparsity,
}

impl Description {
    pub async fn look_up(system: &System, name: &str) -> Result<Self, Error> {
        let unknown = || Error::UnknownTable { system: system.name().into(), table: name.into() };
        if name.is_empty() || name.encode_utf16().count() > 30 {
            return Err(unknown());
        }
        let found = system.describe(name).await?;
        let found = found.filter(|found| !found.fields.is_empty()).ok_or_else(unknown)?;
        let kind = match found.kind.as_str() {
            "TRANSP" | "CLUSTER" => Kind::Table,
            "POOL" => Kind::Pool,
            "INTTAB" | "APPEND" | "TTYP" | "DTEL" => {
                return Err(Error::Unreadable { table: name.into(), reason: "it is a type, and holds no rows".into() });
            }
            _ => Kind::View,
        };
        let has_floats = found.fields.iter().any(|field| field.data_type == DataType::Float);
        Ok(Self {
            name: name.into(),
            kind,
            rounds_floats: has_floats && !access::is_rewrite(system).await?,
            sparsity: Sparsity::new(found.fields.len()),
            fields: found.fields,
            count: OnceCell::new(),
        })
    }
}

/// A table or view of a system.
#[derive(Debug)]
pub struct Table {
    system: Arc<System>,
    description: Arc<Description>,
}

impl Table {
    pub(super) fn new(system: Arc<System>, description: Arc<Description>) -> Self {
        Self { system, description }
    }

    pub fn system(&self) -> &Arc<System> {
        &self.system
    }

    /// SAP's name, in upper case.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub fn fields(&self) -> &[Field] {
        &self.description.fields
    }

    /// What a whole row takes in SAP's memory, and at least 1.
    pub(super) fn row_bytes(&self) -> usize {
        self.fields().iter().map(|field| 2 * field.length).sum::<usize>().max(1)
    }

    /// The place of the field that SAP calls `name`, in any case.
    pub fn column(&self, name: &str) -> Result<usize, Error> {
        let place = self.fields().iter().position(|field| field.name.eq_ignore_ascii_case(name));
        place.ok_or_else(|| {
            let near = near_names(name, self.fields().iter().map(|field| field.name.as_str()));
            let guess = near.first().map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            Error::Config(format!("{} has no field {}{guess}", self.name(), name.to_uppercase()))
        })
    }

    /// The places of the key fields. The client is none of them, since every row has that of the logon.
    pub fn key(&self) -> Vec<usize> {
        let fields = self.fields();
        let flagged = || (0..fields.len()).filter(|&column| fields[column].key);
        let key: Vec<_> = flagged().filter(|&column| !self.is_client(column)).collect();
        if key.is_empty() { flagged().collect() } else { key }
    }

    /// Whether the database sees to it that no two rows share their [`key`](Self::key).
    pub fn has_unique_key(&self) -> bool {
        self.description.kind != Kind::View && !self.key().is_empty()
    }

    fn is_client(&self, column: usize) -> bool {
        column == 0 && self.fields()[0].data_type == DataType::Client
    }

    /// A condition that holds for every row that fails `condition`, and maybe for more: NULL passes neither a test nor
    /// its negation.
    pub fn failing(&self, condition: &Condition) -> Condition {
        let tested = condition.fields();
        let nullable = self.fields().iter().enumerate().filter(|(column, _)| self.may_be_null(*column));
        let nulls = nullable.filter(|(_, field)| tested.contains(&field.name.as_str()));
        let nulls = nulls.map(|(_, field)| Condition::IsNull(field.name.clone()));
        Condition::any([condition.clone().negated()].into_iter().chain(nulls))
    }

    /// The Arrow schema of the given fields.
    pub fn schema(&self, columns: impl IntoIterator<Item = usize>, options: &ReadOptions) -> SchemaRef {
        let field = |column: usize| {
            let lossy = if self.is_rounded(column) { "true" } else { "" };
            self.fields()[column]
                .arrow_field(options, &[(metadata::SYSTEM, self.system.name()), (metadata::LOSSY, lossy)])
        };
        Arc::new(Schema::new(columns.into_iter().map(field).collect::<Vec<_>>()))
    }

    /// Parses a condition in Open SQL, and refuses one that SAP would take for an attack.
    pub async fn parse_condition(self: &Arc<Self>, text: &str) -> Result<Condition, Error> {
        let refused = |problem| Error::Condition { table: self.name().into(), problem };
        let condition = parse_condition(text, self.name(), self.fields(), self.takes_escape()).map_err(refused)?;
        let table = self.clone();
        let generation = spawn(async move { generation(&table).await }).await?;
        if generation.screens(&format!(" {condition} ")) {
            return Err(refused(
                "SAP refuses and logs a condition that holds { } |, a lone bracket, or a word like SELECT, UPDATE, \
                 JOIN or LEFT, even in a literal; filter in SQL instead"
                    .into(),
            ));
        }
        Ok(condition)
    }

    /// Roughly how many rows the table has, if SAP tells quickly.
    pub async fn estimated_rows(self: &Arc<Self>) -> Option<u64> {
        let table = self.clone();
        let count = async move {
            let count = || async { tokio::time::timeout(COUNT_TIMEOUT, table.count()).await.ok().flatten() };
            *table.description.count.get_or_init(count).await
        };
        spawn(count).await
    }

    async fn count(&self) -> Option<u64> {
        const FUNCTION: &str = "EM_GET_NUMBER_OF_ENTRIES";
        const NAME_BYTES: usize = 60;
        let (pool, refused) = (&self.system.pool, &self.system.functions.may_not_count);
        // What it does with a view is not established.
        if self.description.kind == Kind::View || refused.load(Relaxed) {
            return None;
        }
        let width = pool.interface(FUNCTION).await.ok()??.parameter("IT_TABLES")?.length;
        let mut row = record::utf16(&format!("{:30}", self.name()));
        row.resize(width, 0);
        let request = Request::new(FUNCTION).table("IT_TABLES", width, row).want("IT_TABLES");
        let reply = pool.call(&request).await;
        refused.fetch_or(matches!(reply, Err(RfcError::NotAuthorized { .. } | RfcError::Dump { .. })), Relaxed);
        let row = reply.ok()?.table("IT_TABLES")?.to_vec().ok()?;
        let rows = match row.get(NAME_BYTES..)? {
            &[a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => return None,
        };
        // A table that S/4HANA serves from a view counts as empty.
        Some(rows).filter(|&rows| rows > 0)
    }

    /// Reads stored values for our own use. `each` gets the rows that pass `filter`, and maybe more.
    pub(super) async fn look_through(
        self: &Arc<Self>,
        columns: Vec<usize>,
        filter: &Filter,
        mut each: impl FnMut(RecordBatch) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut options = ReadOptions { package_size: self.system.options().package_size, ..ReadOptions::default() };
        options.dates.converts = false;
        let conditions = filter.for_sap(self, &options, 1).conditions;
        let scan = Scan { conditions, reports: false, ..Scan::new(self.clone(), columns, options) };
        scan.start(1).remove(0).try_for_each(|batch| std::future::ready(each(batch))).await
    }

    /// Whether the database may hold NULL in this field. It then reads as initial, but equals nothing.
    pub(super) fn may_be_null(&self, column: usize) -> bool {
        !self.fields()[column].key || self.description.kind == Kind::View
    }

    pub(super) fn takes_escape(&self) -> bool {
        self.description.kind != Kind::Pool
    }

    fn is_rounded(&self, column: usize) -> bool {
        self.description.rounds_floats && self.fields()[column].data_type == DataType::Float
    }

    fn unreadable(&self, reason: impl Into<String>) -> Error {
        Error::Unreadable { table: self.name().into(), reason: reason.into() }
    }
}
