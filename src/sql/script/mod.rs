//! SQL text as statements, with its parameters bound.

mod depth;
pub(crate) mod parameter;

use datafusion::common::DataFusionError;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, TokenizerError};

use super::{copy, settings};
pub use parameter::{Parameter, Value};

#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    #[error("the parameter {0} has no value")]
    Unbound(String),
    #[error(transparent)]
    Syntax(#[from] DataFusionError),
}

/// Without blanks and comments.
pub(crate) fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>, TokenizerError> {
    let mut tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location()?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    Ok(tokens)
}

/// Whether the shell has all of a statement: a semicolon ends it, outside quotes and comments.
pub fn is_complete(sql: &str) -> bool {
    match tokens(sql) {
        Ok(tokens) => tokens.last().is_none_or(|last| last.token == Token::SemiColon),
        Err(error) => !["Unterminated", "EOF"].iter().any(|open| error.message.contains(open)),
    }
}

/// Parses everything first, so that a slip in the last statement stops the script before the first has run.
pub fn parse(sql: &str, parameters: &[Parameter]) -> Result<Vec<Statement>, ScriptError> {
    let tokens = tokens(sql).map_err(|error| DataFusionError::from(ParserError::from(error)))?;
    let value_at = |index: usize| {
        let Some(name) = parameter::parameter_name(&tokens[index].token) else { return Ok(None) };
        let given = parameters.iter().rfind(|given| given.name.eq_ignore_ascii_case(name));
        given.map(|given| Some(given.value.clone())).ok_or_else(|| ScriptError::Unbound(name.into()))
    };
    Ok(statements(parameter::bind(&tokens, value_at)?)?)
}

pub(crate) fn statements(tokens: Vec<TokenWithSpan>) -> Result<Vec<Statement>, DataFusionError> {
    Ok(DFParserBuilder::new(depth::checked(tokens)?).build()?.parse_statements()?.into())
}

/// Plans a statement, with Spile's spellings of `COPY` and `SET`.
pub async fn plan(context: &SessionContext, mut statement: Statement) -> Result<LogicalPlan, DataFusionError> {
    let state = context.state();
    copy::prepare(&mut statement, &state)?;
    settings::prepare(&mut statement);
    state.statement_to_plan(statement).await
}
