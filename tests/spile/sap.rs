//! A simulated system named `sim`, and a SQL context on it.

use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use spile::sim::{Options, Read, Simulator};
use spile::{Config, Spile};

pub struct Sap {
    pub sim: Simulator,
    pub spile: Spile,
    pub context: SessionContext,
}

pub fn generation(generation: u8) -> Options {
    Options { generation, scale: 60, allow_list: true, ..Options::default() }
}

impl Sap {
    pub fn new(options: Options) -> Self {
        Self::with_settings(options, "")
    }

    pub fn with_settings(options: Options, settings: &str) -> Self {
        let sim = Simulator::start(options).unwrap();
        let config = Config::parse(&(sim.config_toml() + settings), None).unwrap();
        Self::on(sim, &config)
    }

    pub fn on(sim: Simulator, config: &Config) -> Self {
        let spile = Spile::new(config);
        Self { context: spile.context().unwrap(), sim, spile }
    }

    /// Adds a table. A field is `NAME,key,type,length,decimals`; the rows are CSV without a header.
    pub fn table(self, name: &str, fields: &[impl AsRef<str>], rows: &[impl AsRef<str>]) -> Self {
        self.table_of_class("TRANSP", name, fields, rows)
    }

    pub fn table_of_class(self, class: &str, name: &str, fields: &[impl AsRef<str>], rows: &[impl AsRef<str>]) -> Self {
        let names: Vec<_> = fields.iter().map(|field| field.as_ref().split(',').next().unwrap()).collect();
        let fields: String = fields.iter().map(|field| format!("{},{class}\n", field.as_ref())).collect();
        let rows: String = rows.iter().map(|row| format!("{}\n", row.as_ref())).collect();
        let fields = format!("field,key,ddic_type,length,decimals,table_class\n{fields}");
        self.sim.add_table(name, &fields, &format!("{}\n{rows}", names.join(","))).unwrap();
        self
    }

    /// An error is also printed, where CI searches it for passwords.
    pub async fn try_rows(&self, sql: &str) -> Result<Vec<String>> {
        rows_of(&self.context, sql).await.inspect_err(|error| println!("{error}\n{error:?}"))
    }

    pub async fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{error}, in {sql}"))
    }

    pub async fn sorted(&self, sql: &str) -> Vec<String> {
        sorted(self.rows(sql).await)
    }

    pub async fn error(&self, sql: &str) -> String {
        self.try_rows(sql).await.expect_err(sql).to_string()
    }

    pub async fn set(&self, key: &str, value: impl std::fmt::Display) {
        self.rows(&format!("SET spile.{key} = '{value}'")).await;
    }

    /// The line of the scan in a plan.
    pub async fn scan_in(&self, explain: &str) -> String {
        let plan = self.rows(explain).await.join("\n");
        plan.lines().find(|line| line.contains("SapScanExec")).unwrap_or_else(|| panic!("{plan}")).into()
    }

    /// The calls that read rows of `table`.
    pub fn reads(&self, table: &str) -> Vec<Read> {
        self.sim.reads().into_iter().filter(|read| read.table == table && !read.no_data).collect()
    }

    #[track_caller]
    pub fn assert_no_dump(&self) {
        assert_eq!(self.sim.stats().short_dumps, 0);
    }
}

/// Each row of the result as its cells, joined by commas.
pub async fn rows_of(context: &SessionContext, sql: &str) -> Result<Vec<String>> {
    joined_rows(context, sql, ",").await
}

pub async fn joined_rows(context: &SessionContext, sql: &str, separator: &str) -> Result<Vec<String>> {
    rows_in(context.sql(sql).await?, separator).await
}

pub async fn rows_in(frame: DataFrame, separator: &str) -> Result<Vec<String>> {
    let format = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in frame.collect().await? {
        let columns: Vec<_> =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &format).unwrap()).collect();
        let cells = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>();
        rows.extend((0..batch.num_rows()).map(|row| cells(row).join(separator)));
    }
    Ok(rows)
}

pub fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
