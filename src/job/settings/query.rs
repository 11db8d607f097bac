//! The settings of a `sql` job.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};

use super::parameter::{Filled, name_length};
use super::template::{self, Piece};
use super::{Keys, Kind, Source};
use crate::config::{ConfigError, Value};
use crate::sql::script;

pub(super) const KIND: Kind = Kind { key: "sql", keys: &[], label: "Sql", object: &[], read };

#[derive(Clone, Debug)]
pub struct Query {
    /// With each parameter and expression as a literal.
    pub sql: String,
    /// Before anything was filled in.
    pub written: String,
}

/// Stands for an expression while SQL's own tokenizer tells code from strings and comments.
const MARK: &str = "@spile_expression_";

fn read(keys: &Keys) -> Result<Source, ConfigError> {
    let refused = |problem: String| keys.error("sql", problem);
    let Some((entry, Value::Text(written))) = keys.entry("sql").map(|entry| (entry, &entry.value)) else {
        return Err(refused("takes a query, in quotes".into()));
    };
    let (mut marked, mut results) = (String::new(), Vec::new());
    for piece in template::expressions(written).map_err(refused)? {
        match piece {
            Piece::Plain(text) if text.contains(MARK) => return Err(refused(format!("cannot hold {MARK}"))),
            Piece::Plain(text) => marked += text,
            piece => {
                marked += MARK;
                results.push(keys.scope.piece(piece, entry)?.single().map_err(refused)?);
            }
        }
    }
    let (tokens, mut results) = (tokens(&marked).map_err(refused)?, results.into_iter());
    let (mut sql, mut code) = (String::new(), Vec::new());
    for (place, (token, text)) in tokens.iter().enumerate() {
        let after = tokens[place + 1..].iter().find(|(token, _)| !matches!(token, Token::Whitespace(_)));
        let after = after.map_or(&Token::EOF, |(token, _)| token);
        let name = text.strip_prefix(['@', '$']).filter(|name| !name.is_empty() && name_length(name) == name.len());
        sql += &match (token, name) {
            (Token::SingleQuotedString(inner), _) => {
                let name = template::quoted_parameter(inner);
                match name.filter(|name| !inner.contains(MARK) && keys.scope.has_parameter(name)) {
                    Some(name) => {
                        let value = keys.scope.parameter(name, entry)?.single().map_err(refused)?;
                        quoted(&inner.replacen(&format!("@{name}"), &value, 1))
                    }
                    None => {
                        let mut parts = inner.split(MARK).map(String::from);
                        let first = parts.next().unwrap_or_default();
                        quoted(&parts.fold(first, |whole, part| whole + &results.next().unwrap_or_default() + &part))
                    }
                }
            }
            _ if *text == MARK => {
                literal(Filled::Loose(results.next().unwrap_or_default()), &code, after).map_err(refused)?
            }
            (Token::Whitespace(_), _) => {
                results.by_ref().take(text.matches(MARK).count()).for_each(drop);
                text.replace(MARK, "")
            }
            _ if text.contains(MARK) => {
                return Err(refused("has an expression within a name; it can stand only for a value".into()));
            }
            (_, Some(name)) => literal(keys.scope.parameter(name, entry)?, &code, after).map_err(refused)?,
            _ => text.to_string(),
        };
        if !matches!(token, Token::Whitespace(_)) {
            code.push(token);
        }
    }
    Ok(Source::Sql(Query { sql: sql.trim().into(), written: written.trim().into() }))
}

/// Each with the text that it was read from.
fn tokens(sql: &str) -> Result<Vec<(Token, &str)>, String> {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    let (mut at, mut end) = (Location::new(1, 1), 0);
    let tokens = tokens.map_err(|error| format!("is not SQL: {}", error.message))?.into_iter().map(|token| {
        let start = end;
        while let Some(c) = sql[end..].chars().next().filter(|_| at < token.span.end) {
            at = if c == '\n' { Location::new(at.line + 1, 1) } else { Location::new(at.line, at.column + 1) };
            end += c.len_utf8();
        }
        (token.token, &sql[start..end])
    });
    Ok(tokens.collect())
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// With blanks around it, lest it run into its neighbours: `1-` and `-1` would open a comment.
fn literal(value: Filled, before: &[&Token], next: &Token) -> Result<String, String> {
    let previous = before.last().unwrap_or(&&Token::EOF);
    let before: String = before[before.len().saturating_sub(2)..].iter().map(|token| format!(" {token}")).collect();
    if let Some((items, [open, close])) = value.clone().in_list(&before, &next.to_string())? {
        return Ok(format!(" {open}{}{close} ", Vec::from_iter(items.iter().map(|item| quoted(item))).join(", ")));
    }
    let value = match value {
        Filled::Number(number) => script::Value::Number(number),
        Filled::Loose(text) => script::Value::Untyped(text),
        value => script::Value::Text(value.single()?),
    };
    Ok(match &value.tokens(previous, next)[..] {
        [Token::SingleQuotedString(text)] => format!(" {} ", quoted(text)),
        number => number.iter().map(|token| format!(" {token} ")).collect(),
    })
}
