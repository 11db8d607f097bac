//! The settings of a `sql` job.

use datafusion::error::DataFusionError;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::parameter::Filled;
use super::template::{self, Piece};
use super::{Keys, Kind, Source};
use crate::config::{ConfigError, Value as Written};
use crate::sql::script::parameter::{bind, parameter_name};
use crate::sql::script::{self, Value};

pub(super) const KIND: Kind = Kind { key: "sql", keys: &[], label: "Sql", object: &[], read };

#[derive(Clone, Debug)]
pub struct Query {
    /// With each parameter and expression as a literal.
    tokens: Vec<TokenWithSpan>,
    /// Whether it holds any of those.
    pub is_dynamic: bool,
}

impl Query {
    pub fn statements(&self) -> Result<Vec<Statement>, DataFusionError> {
        script::statements(self.tokens.clone())
    }
}

/// With a number and `_` behind it, it stands for an expression while SQL's tokenizer tells code from strings and comments.
const MARK: &str = "@spile_expression_";

fn read(keys: &Keys) -> Result<Source, ConfigError> {
    let refused = |problem: String| keys.error("sql", problem);
    let Some((entry, Written::Text(written))) = keys.entry("sql").map(|entry| (entry, &entry.value)) else {
        return Err(refused("takes a query, in quotes".into()));
    };
    let (mut marked, mut results) = (String::new(), Vec::new());
    for piece in template::expressions(written).map_err(refused)? {
        match piece {
            Piece::Plain(text) if text.contains(MARK) => return Err(refused(format!("cannot hold {MARK}"))),
            Piece::Plain(text) => marked += text,
            piece => {
                marked += &format!("{MARK}{}_", results.len());
                results.push(keys.scope.piece(piece, entry)?.single().map_err(refused)?);
            }
        }
    }
    let tokens = script::tokens(&marked).map_err(|error| refused(format!("is not SQL: {}", error.message)))?;
    let value_at = |index: usize| -> Result<_, ConfigError> {
        let (token, text) = (&tokens[index].token, tokens[index].to_string());
        let value = match (token, text.strip_prefix(MARK).and_then(|rest| result_at(rest, &results))) {
            (_, Some((result, ""))) => Filled::Loose(result.into()),
            (Token::SingleQuotedString(inner), _) if inner.contains(MARK) => Filled::Text(unmarked(inner, &results)),
            (Token::SingleQuotedString(inner), _) => {
                let name = template::quoted_parameter(inner).filter(|name| keys.scope.has_parameter(name));
                let Some(name) = name else { return Ok(None) };
                let value = keys.scope.parameter(name, entry)?.single().map_err(refused)?;
                Filled::Text(inner.replacen(&format!("@{name}"), &value, 1))
            }
            _ if text.contains(MARK) => {
                return Err(refused("has an expression within a name; it can stand only for a value".into()));
            }
            _ => match parameter_name(token) {
                Some(name) => keys.scope.parameter(name, entry)?,
                None => return Ok(None),
            },
        };
        literal(value, &tokens, index).map(Some).map_err(refused)
    };
    let bound = bind(&tokens, value_at)?;
    Ok(Source::Sql(Query { is_dynamic: bound != tokens, tokens: bound }))
}

/// The result whose number `text` starts with, and the rest of `text`.
fn result_at<'a>(text: &'a str, results: &'a [String]) -> Option<(&'a str, &'a str)> {
    let (number, rest) = text.split_once('_')?;
    Some((results.get(number.parse::<usize>().ok()?)?, rest))
}

fn unmarked(text: &str, results: &[String]) -> String {
    let mut parts = text.split(MARK);
    let first = parts.next();
    first.into_iter().chain(parts.filter_map(|part| result_at(part, results)).flat_map(<[_; 2]>::from)).collect()
}

/// `value` in the place of the token at `index`.
fn literal(value: Filled, tokens: &[TokenWithSpan], index: usize) -> Result<Value, String> {
    let before: String = tokens[index.saturating_sub(2)..index].iter().map(|token| format!(" {token}")).collect();
    let after = tokens.get(index + 1).map(ToString::to_string).unwrap_or_default();
    Ok(match (value.clone().in_list(&before, &after)?, value) {
        (Some((items, _)), _) => Value::List(items.into_iter().map(Value::Text).collect()),
        (None, Filled::Number(number)) => Value::Number(number),
        (None, Filled::Loose(text)) => Value::Untyped(text),
        (None, value) => Value::Text(value.single()?),
    })
}
