//! `spile tables` and `spile describe`

use datafusion::arrow::array::RecordBatch;

use super::failure::Failure;
use super::output::{Format, Output};
use super::progress::Progress;
use crate::Spile;
use crate::sql::dictionary::{describe, qualified_name, tables};

#[derive(clap::Args)]
pub struct Tables {
    /// A system from spile.toml, or demo
    system: String,
    /// Matches names and descriptions; * stands for any text, as in 'VB*'
    pattern: Option<String>,
    /// How the list is printed
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Tables {
    pub async fn run(self, spile: &Spile) -> Result<(), Failure> {
        print(self.format, &tables(spile, &self.system, self.pattern.as_deref()).await?)
    }
}

#[derive(clap::Args)]
pub struct Describe {
    /// A table or view, such as demo.vbak
    #[arg(value_name = "SYSTEM.NAME", value_parser = qualified_name)]
    table: (String, String),
    /// How the fields are printed
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

impl Describe {
    pub async fn run(self, spile: &Spile) -> Result<(), Failure> {
        print(self.format, &describe(spile, &self.table.0, &self.table.1).await?)
    }
}

pub fn print(format: Format, batch: &RecordBatch) -> Result<(), Failure> {
    let progress = Progress::default();
    let mut output = Output::new(format, batch.schema(), &progress);
    output.write(batch)?;
    output.finish()
}
