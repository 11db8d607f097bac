//! What all connections share: the tables, the counters, and the means by which tests watch and disturb them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fs, io};

use chrono::{DateTime, FixedOffset, Local};
use parking_lot::Mutex;
use serde::Serialize;

use super::company::Company;
use super::http::{Logons, Tls};
use super::queue::Queues;
use super::read_table::Read;
use super::table::Table;
use super::watch::Watch;
use super::{Error, Options, csv_tables, demo, dictionary, extractor};

/// Counters since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Stats {
    /// Refused ones included.
    pub logons: u64,
    /// Function calls after the logon, and OData requests.
    pub calls: u64,
    /// Rows that the read functions' SELECTs yielded, skipped ones included.
    pub rows_read: u64,
    pub cells_sent: u64,
    pub bytes_sent: u64,
    pub short_dumps: u64,
    pub cancels: u64,
    /// Connections that are logged on now.
    pub open_connections: u64,
    pub peak_connections: u64,
    /// Connections that the HTTP port has accepted.
    pub http_connections: u64,
    /// SAProuters that connections have passed.
    pub router_hops: u64,
    /// Questions to the message server.
    pub group_lookups: u64,
}

/// What can befall one read call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The connection closes without a reply.
    Drop,
    /// It closes half-way through the reply.
    CutOff,
    /// The reply arrives in whole frames, but one of its records is damaged.
    Corrupt,
    /// The call ends in the runtime error of this name.
    Dump(String),
    /// No reply comes until the caller cancels or leaves.
    Hang,
}

/// The state of a simulated system.
pub struct System {
    pub(super) options: Options,
    pub(super) tables: Mutex<BTreeMap<String, Arc<Table>>>,
    /// Locked after `tables`, so that a load and its position in the queue agree.
    pub(super) queues: Mutex<Queues>,
    pub(super) logons: Mutex<Logons>,
    pub(super) odata: super::odata::State,
    pub(super) deltaq: super::deltaq::Deltaq,
    pub(super) tls: Option<Tls>,
    /// The functions' own row types, which no added table can replace.
    structures: BTreeMap<String, Arc<Table>>,
    stats: Mutex<Stats>,
    pub(super) reads: Watch<Read, Fault>,
    clock: Mutex<Option<DateTime<FixedOffset>>>,
}

impl System {
    pub(super) fn new(options: Options) -> Result<Self, Error> {
        let company = Company::new(&options);
        let mut tables = BTreeMap::new();
        for mut table in dictionary::built_in(options.linguistic_collation) {
            demo::populate(&mut table, company)?;
            tables.insert(table.name.clone(), Arc::new(table));
        }
        let mut structures = tables.clone();
        structures.retain(|_, table| table.class == "INTTAB");
        let added = options.data.as_ref().map(|folder| csv_tables::load(folder, options.linguistic_collation));
        let mut added = added.transpose()?.unwrap_or_default();
        added.sort_by(|a, b| a.name.cmp(&b.name));
        let new_tables = added.iter().filter(|table| !tables.contains_key(&table.name));
        let whole_tables: String = new_tables.zip(1..).map(|(table, number)| extractor::whole(table, number)).collect();
        tables.extend(added.into_iter().map(|table| (table.name.clone(), Arc::new(table))));
        let mut queues = Queues::default();
        queues.refit(&tables, |_| true);
        let system = Self {
            tables: Mutex::new(tables),
            queues: Mutex::new(queues),
            logons: Mutex::default(),
            odata: Default::default(),
            tls: (options.tls || options.require_certificate).then(|| Tls::new(&options)).transpose()?,
            deltaq: Default::default(),
            structures,
            stats: Mutex::default(),
            reads: Watch::default(),
            clock: Mutex::default(),
            options,
        };
        system.add_extractors(&whole_tables)?;
        let extractors = system.options.data.as_ref().map(|folder| folder.join("extractors.txt"));
        if let Some(file) = extractors.filter(|file| file.exists()) {
            let failed = |error: io::Error| Error::data(&file.display().to_string(), None, error.to_string());
            system.add_extractors(&fs::read_to_string(&file).map_err(failed)?)?;
        }
        Ok(system)
    }

    pub fn stats(&self) -> Stats {
        *self.stats.lock()
    }

    /// Stops the system's clock at a moment, in its time zone. Until then it is this machine's.
    pub fn set_clock(&self, now: DateTime<FixedOffset>) {
        *self.clock.lock() = Some(now);
    }

    pub(super) fn now(&self) -> DateTime<FixedOffset> {
        self.clock.lock().unwrap_or_else(|| Local::now().into())
    }

    /// The latest calls of the read functions, oldest first.
    pub fn reads(&self) -> Vec<Read> {
        self.reads.latest()
    }

    /// Runs `hook` before each call of a read function, one call at a time. It replaces any earlier hook.
    pub fn on_read(&self, hook: impl FnMut(&System, &Read) -> Option<Fault> + Send + 'static) {
        self.reads.set_hook(Box::new(hook));
    }

    /// Adds or replaces a table, from the text of its `.fields.csv` and `.csv` files.
    pub fn add_table(&self, name: &str, fields: &str, rows: &str) -> Result<(), Error> {
        let linguistic = self.options.linguistic_collation;
        let mut table = csv_tables::define(name, &format!("{name}.fields.csv"), fields.as_bytes(), linguistic)?;
        csv_tables::fill(&mut table, &format!("{name}.csv"), rows.as_bytes())?;
        let (mut tables, name) = (self.tables.lock(), table.name.clone());
        tables.insert(name.clone(), Arc::new(table));
        self.queues.lock().refit(&tables, |source| source == name);
        drop(tables);
        self.publish_datasources();
        Ok(())
    }

    /// Deletes, then inserts or replaces rows: all of them or none. A row is pairs of field name and stored value.
    ///
    /// A field left out is initial, and `\N` is a database NULL. A row to delete needs only its key.
    pub fn change(&self, table: &str, upsert: &[&[(&str, &str)]], delete: &[&[(&str, &str)]]) -> Result<(), Error> {
        let name = table.to_uppercase();
        let mut tables = self.tables.lock();
        let derived = derive(&tables, &name);
        let table = tables.get_mut(&name).filter(|table| table.class != "INTTAB").ok_or(Error::UnknownTable(name))?;
        if let Some(derived) = derived {
            *table = derived;
        }
        let rows = |rows: &[&[(&str, &str)]]| {
            let rows = rows.iter().filter_map(|row| table.named_row(row).transpose());
            rows.collect::<Result<Vec<_>, _>>().map_err(|cause| Error::data(&table.name, None, cause))
        };
        let (upsert, delete) = (rows(upsert)?, rows(delete)?);
        let table = Arc::make_mut(table);
        let mut changes = Vec::new();
        for row in delete {
            changes.push((table.find(&row), None));
            table.delete(&row);
        }
        for row in upsert {
            changes.push((table.find(&row), Some(row.clone())));
            table.upsert(row);
        }
        self.queues.lock().record(&table.name, &changes);
        Ok(())
    }

    pub(super) fn count<T>(&self, update: impl FnOnce(&mut Stats) -> T) -> T {
        update(&mut self.stats.lock())
    }

    /// Counts a call, and tells whether `--drop-every` picks it.
    pub(super) fn count_call(&self) -> bool {
        let calls = self.count(|stats| {
            stats.calls += 1;
            stats.calls
        });
        self.options.drop_every.is_some_and(|every| calls.is_multiple_of(every))
    }

    /// A table or structure, perhaps without its rows.
    pub(super) fn definition(&self, name: &str) -> Option<Arc<Table>> {
        self.tables.lock().get(name).cloned()
    }

    /// A table with its rows as they are now.
    pub(super) fn table(&self, name: &str) -> Option<Arc<Table>> {
        let tables = self.tables.lock();
        derive(&tables, name).or_else(|| tables.get(name).cloned())
    }

    pub(super) fn structure(&self, name: &str) -> &Arc<Table> {
        &self.structures[name]
    }

    pub(super) fn release(&self) -> &'static str {
        match self.options.generation {
            1 => "740",
            2 => "750",
            _ => "758",
        }
    }
}

/// A dictionary table that describes `tables`, unless it has been given rows of its own.
fn derive(tables: &BTreeMap<String, Arc<Table>>, name: &str) -> Option<Arc<Table>> {
    let table = tables.get(name).filter(|table| dictionary::DERIVED.contains(&name) && table.row_count() == 0)?;
    Some(Arc::new(dictionary::derive(table, tables.values().map(Arc::as_ref))))
}
