//! Any error as one message and an exit code.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use datafusion::arrow::error::ArrowError;
use datafusion::common::{Column, DataFusionError, SchemaError};
use datafusion::sql::sqlparser::parser::ParserError;

use crate::config::{ConfigError, near_names};
use crate::source;

/// More columns than this are not listed in a message.
const LISTED_COLUMNS: usize = 12;

#[derive(Debug)]
pub enum Failure {
    Usage(String),
    Run(String),
    Interrupted,
    Terminated,
    /// Whoever read stdout has seen enough, like `head`.
    OutputClosed,
}

impl Failure {
    pub fn report(&self) -> ExitCode {
        let (message, code) = match self {
            Self::Usage(message) => (message.as_str(), 2),
            Self::Run(message) => (message.as_str(), 1),
            Self::Interrupted | Self::Terminated => ("cancelled", 1),
            Self::OutputClosed => return ExitCode::SUCCESS,
        };
        note(&format!("error: {message}"));
        ExitCode::from(code)
    }
}

/// A line on stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn note(line: &str) {
    writeln!(io::stderr(), "{line}").ok();
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::Run(error.to_string()),
        }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<source::Error> for Failure {
    fn from(error: source::Error) -> Self {
        unwrap(&error)
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        unwrap(&error)
    }
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        unwrap(&error)
    }
}

/// Goes down to the error that says what happened, past those that only say where it was passed on.
fn unwrap(error: &(dyn Error + 'static)) -> Failure {
    if error.downcast_ref().is_some_and(source::Error::is_config) {
        return Failure::Usage(error.to_string());
    }
    if let Some(ArrowError::ExternalError(inner)) = error.downcast_ref() {
        return unwrap(inner.as_ref());
    }
    let Some(error) = error.downcast_ref::<DataFusionError>() else { return Failure::Run(error.to_string()) };
    Failure::Run(match error {
        DataFusionError::External(inner) => return unwrap(inner.as_ref()),
        DataFusionError::ArrowError(inner, _) => return unwrap(inner.as_ref()),
        DataFusionError::Context(_, inner) | DataFusionError::Diagnostic(_, inner) => return unwrap(inner.as_ref()),
        DataFusionError::Shared(inner) => return unwrap(inner.as_ref()),
        DataFusionError::Collection(all) if !all.is_empty() => return unwrap(&all[0]),
        DataFusionError::SQL(problem, _) => match problem.as_ref() {
            ParserError::TokenizerError(text) | ParserError::ParserError(text) => format!("SQL syntax: {text}"),
            ParserError::RecursionLimitExceeded => "the SQL is nested too deeply".into(),
        },
        DataFusionError::SchemaError(problem, _) => match problem.as_ref() {
            SchemaError::FieldNotFound { field, valid_fields } => unknown_column(field, valid_fields),
            other => other.to_string(),
        },
        DataFusionError::Plan(message) => {
            unknown_table(message).or_else(|| other_dialect(message)).unwrap_or_else(|| plain(message))
        }
        DataFusionError::NotImplemented(feature) if feature == "TOP" => {
            "there is no TOP; end the query with LIMIT n".into()
        }
        other => plain(&other.message()),
    })
}

/// DataFusion also pastes one error's text into another's.
fn plain(message: &str) -> String {
    const PREFIXES: [&str; 4] = ["Error during planning: ", "Execution error: ", "External error: ", "Arrow error: "];
    let message = message.split(DataFusionError::BACK_TRACE_SEP).next().unwrap_or(message);
    // A function's own complaint about its arguments says it all.
    let complaint = message.split_once("user-defined coercion failed with: ").map(|(_, complaint)| complaint);
    let message = complaint.and_then(|complaint| complaint.split(". No function matches").next()).unwrap_or(message);
    PREFIXES.iter().fold(message.trim_end().to_owned(), |message, prefix| message.replace(prefix, ""))
}

/// Remedies for what works in other databases.
fn other_dialect(message: &str) -> Option<String> {
    if message.contains("Cannot coerce arithmetic expression") && message.contains("Utf8") {
        return Some(format!("{}; NUMC and CHAR fields are text, so write CAST(field AS INT)", plain(message)));
    }
    let (name, _) = message.strip_prefix("Invalid function '")?.split_once('\'')?;
    let is_part = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"].contains(&name);
    is_part.then(|| format!("there is no function {name}; write extract({name} FROM field)"))
}

fn unknown_table(message: &str) -> Option<String> {
    let name = message.strip_prefix("table 'datafusion.")?.strip_suffix("' not found")?;
    Some(match (name.strip_prefix("public."), name.split_once('.')) {
        (Some(file), _) if file.contains(['.', '/']) => {
            format!("cannot read {file}: there is no such file, or its name does not end in .csv, .json or .parquet")
        }
        (Some(table), _) => format!("unknown table {table}; name an SAP table with its system, as in demo.{table}"),
        (None, Some((system, _))) => format!("unknown table {name}; is there a [systems.{system}] in spile.toml?"),
        (None, None) => return None,
    })
}

fn unknown_column(column: &Column, known: &[Column]) -> String {
    let own: Vec<_> = known.iter().filter(|other| column.relation.is_some() && same_table(column, other)).collect();
    let known = if own.is_empty() { known.iter().collect() } else { own };
    let near = near_names(&column.name, known.iter().map(|other| other.name.as_str()));
    let spelled = |other: &&Column| match other.name == column.name {
        true => other.quoted_flat_name(),
        false => Column::new_unqualified(&other.name).quoted_flat_name(),
    };
    let mut guesses: Vec<_> = known.iter().filter(|other| near.contains(&other.name.as_str())).map(spelled).collect();
    guesses.sort();
    guesses.dedup();
    let mut message = format!("unknown column {}", column.quoted_flat_name());
    message += &match guesses.is_empty() {
        true => ".".into(),
        false => format!("; did you mean {}?", guesses.join(" or ")),
    };
    if known.len() > LISTED_COLUMNS {
        let table = known[0].relation.as_ref().filter(|table| table.schema().is_some());
        let table = table.map_or("SYSTEM.TABLE".into(), ToString::to_string);
        message += &format!(" `spile describe {table}` lists a table's fields.");
    } else if guesses.is_empty() && !known.is_empty() {
        message += &format!(" There are {}.", known.iter().map(spelled).collect::<Vec<_>>().join(", "));
    }
    message
}

fn same_table(a: &Column, b: &Column) -> bool {
    a.relation.as_ref().map(|table| table.table()) == b.relation.as_ref().map(|table| table.table())
}
