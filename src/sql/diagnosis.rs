//! An error as its user should see it.

use std::error::Error;

use datafusion::arrow::error::ArrowError;
use datafusion::common::{Column, DataFusionError, SchemaError};
use datafusion::sql::sqlparser::parser::ParserError;

use crate::config::near_names;

/// More columns than this are not listed in a message.
const LISTED_COLUMNS: usize = 12;

/// The error that says what happened, past those that only say where it was passed on.
pub fn cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    if let Some(ArrowError::ExternalError(inner)) = error.downcast_ref() {
        return cause(inner.as_ref());
    }
    match error.downcast_ref() {
        Some(DataFusionError::External(inner)) => cause(inner.as_ref()),
        Some(DataFusionError::ArrowError(inner, _)) => cause(inner.as_ref()),
        Some(DataFusionError::Context(_, inner) | DataFusionError::Diagnostic(_, inner)) => cause(inner.as_ref()),
        Some(DataFusionError::Shared(inner)) => cause(inner.as_ref()),
        Some(DataFusionError::Collection(all)) if !all.is_empty() => cause(&all[0]),
        _ => error,
    }
}

/// What happened and, where there is one, the remedy.
pub fn message(error: &(dyn Error + 'static)) -> String {
    let error = cause(error);
    let Some(error) = error.downcast_ref::<DataFusionError>() else { return error.to_string() };
    match error {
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
        DataFusionError::ResourcesExhausted(problem) => {
            format!("{}; raise memory_limit, or select fewer columns", plain(problem))
        }
        DataFusionError::NotImplemented(feature) if feature == "TOP" => {
            "there is no TOP; end the query with LIMIT n".into()
        }
        other => plain(&other.message()),
    }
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
