//! The source system's side of DeltaQ: it takes a request IDoc, and a background job pushes packets to a program that
//! has registered at the gateway.
//!
//! As in SAP, the state is in tables (`data/tables/bw.txt`), where a client reads it and a test may change it.

mod activation;
mod idoc;
mod job;
mod options;
mod programs;
mod request;
mod selection;
mod trfc;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

pub use options::DeltaqOptions;
pub(super) use programs::serve_program;

use super::functions::Call;
use super::layout::Layout;
use super::reply::Failure;
use super::system::System;
use super::table::Row;
use super::{Error, csv_tables, dictionary};
use crate::abap::Field;
use crate::rfc::record;

/// The BW system that the customizing knows, which is also its destination and program id.
pub const LOGICAL_SYSTEM: &str = "SPILE01";
const OWN_SYSTEM: &str = "SIMCLNT100";
const CUSTOMIZING: &str = include_str!("../../../data/rows/bw.txt");

/// A point in the life of a request, just before it is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The request IDoc has arrived, and no table shows it yet.
    Process,
    /// The job exists, and has not touched the delta queue.
    Extract,
    Info(usize),
    Packet(usize),
}

type Hook = Arc<dyn Fn(Step) + Send + Sync>;

/// Stored values by field name.
type Record = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct Deltaq {
    /// For the threads of background jobs.
    system: OnceLock<Weak<System>>,
    options: Mutex<DeltaqOptions>,
    programs: programs::Programs,
    /// Transactions that found no program, as transaction SM58 lists them.
    waiting: Mutex<Vec<trfc::Transaction>>,
    /// The ids of inbound transactions that have run and are not confirmed.
    executed: Mutex<HashSet<String>>,
    /// Held while tables are read and then changed.
    update: Mutex<()>,
    /// The id and update mode of each request.
    requests: Mutex<Vec<(String, String)>>,
    hook: Mutex<Option<Hook>>,
}

impl System {
    /// Replaces the DeltaQ switches, from the next request on.
    pub fn set_deltaq(&self, options: DeltaqOptions) {
        *self.deltaq.options.lock() = options;
    }

    /// Runs `hook` before each step of a request, on the thread of its job. It replaces any earlier hook.
    pub fn on_deltaq(&self, hook: impl Fn(Step) + Send + Sync + 'static) {
        *self.deltaq.hook.lock() = Some(Arc::new(hook));
    }

    /// The id and update mode of each request IDoc so far.
    pub fn deltaq_requests(&self) -> Vec<(String, String)> {
        self.deltaq.requests.lock().clone()
    }

    pub(super) fn start_deltaq(self: &Arc<Self>) -> Result<(), Error> {
        _ = self.deltaq.system.set(Arc::downgrade(self));
        self.set_deltaq(self.options.deltaq.clone());
        for (name, lines) in dictionary::sections(CUSTOMIZING) {
            let mut tables = self.tables.lock();
            if let Some(table) = tables.get_mut(name).filter(|table| table.row_count() == 0) {
                csv_tables::fill(Arc::make_mut(table), name, Vec::from_iter(lines).join("\n").as_bytes())?;
            }
        }
        self.publish_datasources();
        Ok(())
    }

    fn switches(&self) -> DeltaqOptions {
        self.deltaq.options.lock().clone()
    }

    fn reach(&self, step: Step) {
        let hook = self.deltaq.hook.lock().clone();
        hook.inspect(|hook| hook(step));
    }

    fn in_background(&self, work: impl FnOnce(&System) + Send + 'static) {
        if let Some(system) = self.deltaq.system.get().and_then(Weak::upgrade) {
            std::thread::spawn(move || work(&system));
        }
    }

    /// The rows of `table` that have these values.
    fn records(&self, table: &str, having: &[(&str, &str)]) -> Vec<Record> {
        let Some(table) = self.definition(table) else { return Vec::new() };
        let wanted = having.iter().map(|&(name, value)| Some((table.position(name)?, value)));
        let Some(wanted) = wanted.collect::<Option<Vec<_>>>() else { return Vec::new() };
        let fits = |row: &&Row| wanted.iter().all(|&(column, value)| row[column].as_deref().unwrap_or("") == value);
        let names = || table.fields.iter().map(|field| field.name.clone());
        let record = |row: &Row| names().zip(row.iter().cloned().map(Option::unwrap_or_default)).collect();
        table.stored.iter().filter(fits).map(record).collect()
    }

    /// Inserts or replaces a row of `key` and `values`. A table that a user has redefined may not take it.
    fn put(&self, table: &str, key: &[(&str, &str)], values: &[(&str, &str)]) {
        _ = self.change(table, &[&[key, values].concat()], &[]);
    }

    fn remove(&self, table: &str, having: &[(&str, &str)]) -> usize {
        let records = self.records(table, having);
        records.iter().for_each(|record| _ = self.change(table, &[], &[&pairs(record)]));
        records.len()
    }
}

impl Call<'_> {
    /// Runs the function, if it is one of DeltaQ's.
    pub(super) fn deltaq(&mut self) -> Result<(), Failure> {
        let (system, request) = (self.system, self.request);
        match request.function.as_str() {
            "ARFC_DEST_SHIP" => self.run_transaction()?,
            "API_CREATE_TID" => self.outputs.text("TID", &trfc::Transaction::new_id()),
            "API_CLEAR_TID" => _ = system.deltaq.executed.lock().remove(&request.text("TID")),
            "IDOC_INBOUND_ASYNCHRONOUS" => system.receive_idocs(request),
            "IDOCTYPE_READ_COMPLETE" => self.idoc_type()?,
            "RSAG_DATASOURCE_ACTIVATE" => system.activate(request)?,
            "RSC1_INIT_DELETE" => system.delete_init(request)?,
            _ => {}
        }
        Ok(())
    }
}

/// The fields by which the tables name a DataSource's connection to one BW system.
fn connection<'a>(datasource: &'a str, receiver: &'a str) -> [(&'a str, &'a str); 3] {
    [("OLTPSOURCE", datasource), ("SLOGSYS", OWN_SYSTEM), ("RLOGSYS", receiver)]
}

fn pairs(record: &Record) -> Vec<(&str, &str)> {
    record.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
}

/// The fields of a structure of characters.
fn unpack(fields: &[Field], row: &[u8]) -> Record {
    let text = |field: &Field, at: usize| record::text(row.get(at..at + 2 * field.length).unwrap_or_default());
    fields.iter().zip(Layout::of(fields).offsets).map(|(field, at)| (field.name.clone(), text(field, at))).collect()
}
