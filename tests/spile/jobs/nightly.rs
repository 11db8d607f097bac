//! A simulated system `sim`, a lake in memory, and jobs between them. Each run is as a new process would make it.

use std::sync::Arc;

use chrono::DateTime;
use datafusion::execution::runtime_env::RuntimeEnv;
use spile::job::{Jobs, Outcome, Overrides, Status};
use spile::sim::Options;
use spile::{Config, Spile};

use super::faulty_store::{Death, FaultyStore};
use crate::sap::{Sap, generation, rows_of, sorted};

pub struct Nightly {
    pub sap: Sap,
    pub store: FaultyStore,
    /// The sections `[jobs.…]`. A relative `to` is in the store.
    pub jobs: String,
}

/// A small table with both kinds of date.
pub const DOCS: [&str; 7] = [
    "MANDT,X,CLNT,3,0",
    "ID,X,NUMC,6,0",
    "ERDAT,,DATS,8,0",
    "AEDAT,,DATS,8,0",
    "CITY,,CHAR,20,0",
    "KIND,,CHAR,1,0",
    "PRICE,,DEC,9,2",
];

impl Nightly {
    pub fn on(sap: Sap, jobs: &str) -> Self {
        Self { sap, store: FaultyStore::default(), jobs: jobs.into() }
    }

    pub fn new(options: Options, jobs: &str) -> Self {
        Self::on(Sap::new(options), jobs)
    }

    /// With the table ZDOC, whose `rows` rows were made long before SAP's clock, which stands at 2024-03-10 12:00.
    pub fn with_docs(rows: usize, jobs: &str) -> Self {
        let row = |id| format!("100,{id:06},20240101,00000000,City {id},{},{id}.50", ["A", "B"][id % 2]);
        let sap = Sap::new(generation(3)).table("ZDOC", &DOCS, &Vec::from_iter((1..=rows).map(row)));
        let nightly = Self::on(sap, jobs);
        nightly.set_clock("2024-03-10T12:00:00+01:00");
        nightly
    }

    pub fn set_clock(&self, now: &str) {
        self.sap.sim.set_clock(DateTime::parse_from_rfc3339(now).unwrap());
    }

    /// Writes a row given as `FIELD=value FIELD=value`.
    pub fn upsert(&self, table: &str, row: &str) {
        self.sap.sim.change(table, &[&pairs(row)], &[]).unwrap();
    }

    pub fn delete(&self, table: &str, key: &str) {
        self.sap.sim.change(table, &[], &[&pairs(key)]).unwrap();
    }

    /// `arguments` are parameters as `@Name=value`, and overrides as `key=value`.
    pub fn process(&self, arguments: &[&str], death: Option<Death>) -> Jobs {
        let defaults = "[defaults]\nsystem = 'sim'\nlake_root = 'memory://lake/'";
        let config =
            Config::parse(&format!("{}\n{defaults}\n{}", self.sap.sim.config_toml(), self.jobs), None).unwrap();
        let stores = Arc::new(RuntimeEnv::default());
        stores.register_object_store(&"memory://lake".parse().unwrap(), self.store.for_run(death));
        let mut overrides = Overrides::default();
        for (name, value) in arguments.iter().map(|argument| argument.split_once('=').unwrap()) {
            match name.strip_prefix('@') {
                Some(name) => overrides.params.push((name.into(), value.into())),
                None => overrides.set.push((name.into(), value.into())),
            }
        }
        Jobs::new(&config, &Spile::new(&config)).with_stores(stores).with_overrides(overrides)
    }

    pub async fn try_run(&self, job: &str, arguments: &[&str], death: Option<Death>) -> Outcome {
        outcomes(&self.process(arguments, death), job).await.remove(0)
    }

    pub async fn run(&self, job: &str, arguments: &[&str]) -> Outcome {
        let outcome = self.try_run(job, arguments, None).await;
        assert_eq!(outcome.status, Status::Ok, "{outcome:?}");
        outcome
    }

    /// Inserted, updated, deleted and unchanged.
    pub async fn counts(&self, job: &str, arguments: &[&str]) -> [u64; 4] {
        let counts = self.run(job, arguments).await.counts;
        [counts.inserted, counts.updated, counts.deleted, counts.unchanged]
    }

    pub async fn error(&self, job: &str, arguments: &[&str]) -> String {
        self.try_run(job, arguments, None).await.error.expect("the run should fail").to_string()
    }

    /// The sorted rows of a query over `sim` and `lake`.
    pub async fn try_rows(&self, sql: &str) -> datafusion::error::Result<Vec<String>> {
        rows_of(&self.process(&[], None).context()?, sql).await.map(sorted)
    }

    pub async fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{error}, in {sql}"))
    }

    pub async fn assert_equal(&self, job: &str, table: &str) {
        let source = self.sap.sorted(&format!("SELECT * FROM sim.{table}")).await;
        assert_eq!(self.rows(&format!("SELECT * FROM lake.{job}")).await, source);
    }
}

/// In the order in which the jobs ended.
pub async fn outcomes(jobs: &Jobs, pattern: &str) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    jobs.run(&[pattern.into()], false, |outcome| outcomes.push(outcome)).await.unwrap();
    jobs.spile().close().await;
    println!("{outcomes:?}"); // CI searches it for passwords.
    outcomes
}

fn pairs(row: &str) -> Vec<(&str, &str)> {
    row.split(' ').map(|pair| pair.split_once('=').unwrap()).collect()
}
