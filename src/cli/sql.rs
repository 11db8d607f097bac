//! `spile sql`

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use futures::TryStreamExt;

use super::failure::{Failure, tell_notices};
use super::interrupt::Interrupt;
use super::output::{Format, Output};
use super::progress::Progress;
use super::shell;
use crate::Spile;
use crate::config::read_text;
use crate::job::Jobs;
use crate::sql::cancel;
use crate::sql::script::{self, Parameter, ScriptError};

#[derive(clap::Args)]
pub struct Arguments {
    /// One statement, or several with semicolons between them
    #[arg(conflicts_with = "file", allow_hyphen_values = true, value_parser = not_an_option)]
    sql: Option<String>,
    /// Reads the statements from a file; - is stdin
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// How results are printed
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Gives @NAME or $NAME in the SQL a value; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE")]
    parameters: Vec<Parameter>,
}

/// SQL may open with a `--` comment, but then it has more than that line.
fn not_an_option(text: &str) -> Result<String, &'static str> {
    if text.starts_with('-') && !text.contains('\n') { Err("there is no such option") } else { Ok(text.into()) }
}

impl Arguments {
    pub async fn run(self, jobs: &Jobs) -> Result<(), Failure> {
        let unreadable = |name: &str, error| Failure::Usage(format!("cannot read {name}: {error}"));
        let sql = match (self.sql, self.file) {
            (Some(sql), _) => Some(sql),
            (None, Some(file)) if file.as_os_str() != "-" => Some(
                File::open(&file).and_then(read_text).map_err(|error| unreadable(&file.to_string_lossy(), error))?,
            ),
            (None, None) if io::stdin().is_terminal() => None,
            (None, _) => Some(read_text(io::stdin()).map_err(|error| unreadable("stdin", error))?),
        };
        let (spile, context, interrupt) = (jobs.spile(), jobs.context()?, Interrupt::listen()?);
        cancel::yield_after_joins(&context);
        let mut session = Session { spile, context, interrupt, format: self.format, parameters: self.parameters };
        match sql {
            None => shell::run(&mut session).await,
            Some(sql) if sql.trim().is_empty() => Err(Failure::Usage("there is no SQL to run".into())),
            // Only a line feed ends a `--` comment.
            Some(sql) if !sql.contains('\n') => session.run(&sql.replace('\r', "\n")).await,
            Some(sql) => session.run(&sql).await,
        }
    }
}

/// What outlasts a statement: settings, views and connections.
pub struct Session<'a> {
    pub spile: &'a Spile,
    context: SessionContext,
    pub interrupt: Interrupt,
    format: Format,
    parameters: Vec<Parameter>,
}

impl Session<'_> {
    /// Runs statements in order, up to the first that fails.
    pub async fn run(&mut self, sql: &str) -> Result<(), Failure> {
        let report = self.spile.report();
        for statement in script::parse(sql, &self.parameters)? {
            report.reset();
            let progress = Progress::of(report.clone());
            let outcome = self.interrupt.cancels(execute(&self.context, statement, self.format, progress)).await;
            tell_notices(self.spile);
            // With nobody reading, a later COPY must still run: the exit code will say that it did.
            if !matches!(outcome, Err(Failure::OutputClosed)) {
                outcome?;
            }
        }
        Ok(())
    }
}

impl From<ScriptError> for Failure {
    fn from(error: ScriptError) -> Self {
        match error {
            ScriptError::Unbound(ref name) => Self::Usage(format!("{error}; add --param {name}=VALUE")),
            ScriptError::Syntax(error) => error.into(),
        }
    }
}

async fn execute(
    context: &SessionContext,
    statement: Statement,
    format: Format,
    progress: Progress,
) -> Result<(), Failure> {
    let plan = script::plan(context, statement).await?;
    let is_copy = matches!(plan, LogicalPlan::Copy(_));
    let frame = context.execute_logical_plan(plan).await?;
    let columns = frame.schema().clone();
    let mut batches = frame.execute_stream().await?;
    // This thread must stay free for Ctrl-C. A COPY detaches its own input, and its files stay here to be removed.
    if !is_copy {
        batches = cancel::detached(batches);
    }
    if columns.fields().is_empty() {
        while batches.try_next().await?.is_some() {}
        return Ok(());
    }
    let mut output = Output::new(format, headings(&columns, &batches.schema()), &progress);
    while let Some(batch) = batches.try_next().await? {
        output.write(&batch)?;
        // A stream that is always ready would keep Ctrl-C waiting.
        tokio::task::yield_now().await;
    }
    output.finish()
}

/// Columns of the same name get their table's too: a JSON object would keep only one of them.
fn headings(columns: &DFSchema, schema: &Schema) -> SchemaRef {
    let fields = columns.iter().zip(schema.fields()).map(|((table, column), field)| {
        let repeated = columns.fields().iter().filter(|other| other.name() == column.name()).count() > 1;
        let name = match table {
            Some(table) if repeated => format!("{table}.{}", column.name()),
            _ => column.name().clone(),
        };
        Field::new(name, field.data_type().clone(), true)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
