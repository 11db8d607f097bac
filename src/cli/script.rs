//! SQL text as statements, with its parameters bound.

use std::str::FromStr;

use datafusion::common::DataFusionError;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, TokenizerError};

use super::failure::Failure;

/// `NAME=VALUE`
#[derive(Clone)]
pub struct Parameter {
    name: String,
    value: String,
}

impl FromStr for Parameter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
        let name = name.trim().trim_start_matches(['@', '$']);
        if !is_name(name) {
            return Err("a name starts with a letter, and goes on with letters, digits or _");
        }
        Ok(Self { name: name.into(), value: value.into() })
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Without blanks and comments.
fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>, TokenizerError> {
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
/// A parameter becomes one literal token, so its value can't add syntax.
pub fn parse(sql: &str, parameters: &[Parameter]) -> Result<Vec<Statement>, Failure> {
    let mut tokens = tokens(sql).map_err(|error| DataFusionError::from(ParserError::from(error)))?;
    for index in 0..tokens.len() {
        let Some(name) = parameter_name(&tokens[index].token) else { continue };
        let Some(Parameter { value, .. }) = parameters.iter().rfind(|given| given.name.eq_ignore_ascii_case(name))
        else {
            return Err(Failure::Usage(format!("the parameter {name} has no value; add --param {name}=VALUE")));
        };
        let mut neighbours = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|index| tokens.get(index));
        let counted = index > 0 && wants_count(&tokens[index - 1].token);
        tokens[index].token = match is_number(value) && (counted || neighbours.any(|next| is_arithmetic(&next.token))) {
            true => Token::Number(value.clone(), false),
            false => Token::SingleQuotedString(value.clone()),
        };
    }
    Ok(DFParserBuilder::new(tokens).build()?.parse_statements()?.into())
}

fn parameter_name(token: &Token) -> Option<&str> {
    let name = match token {
        Token::Word(word) if word.quote_style.is_none() => word.value.strip_prefix('@'),
        Token::Placeholder(text) => text.strip_prefix('$'),
        _ => None,
    };
    name.filter(|name| is_name(name))
}

fn is_number(value: &str) -> bool {
    let mut parts = value.strip_prefix('-').unwrap_or(value).splitn(2, '.');
    parts.all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn is_arithmetic(token: &Token) -> bool {
    matches!(token, Token::Plus | Token::Minus | Token::Mul | Token::Div | Token::Mod)
}

fn wants_count(token: &Token) -> bool {
    matches!(token, Token::Word(word) if matches!(word.keyword, Keyword::LIMIT | Keyword::OFFSET))
}
