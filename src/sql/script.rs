//! SQL text as statements, with its parameters bound.

use std::str::FromStr;

use datafusion::common::{DataFusionError, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, TokenizerError};

use super::{copy, settings};

/// `a OR b OR …` is a tree as deep as it is long, and planning a much deeper one overflows the stack.
const LONGEST_CHAIN: usize = 1_000;

#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    #[error("the parameter {0} has no value")]
    Unbound(String),
    #[error(transparent)]
    Syntax(#[from] DataFusionError),
}

/// What a parameter stands for.
#[derive(Clone, Debug)]
pub enum Value {
    /// As from a command line: a number where the SQL around it needs one, else text.
    Untyped(String),
    Text(String),
    Number(String),
    /// Text that is cast to the type of this name.
    Cast(String, &'static str),
    /// In ISO 8601. It has microseconds as SAP's time stamps do, since nanoseconds end with the year 2262.
    Timestamp(String),
    Bytes(Vec<u8>),
    Null,
    /// For `IN $name` and `IN ($name)`.
    List(Vec<Value>),
}

impl Value {
    /// The value's tokens, in a place between two others.
    pub(crate) fn tokens(&self, before: &Token, after: &Token) -> Vec<Token> {
        let (word, text) = (Token::make_keyword, |text: &str| Token::SingleQuotedString(text.into()));
        let number = |digits: &str| Token::Number(digits.into(), false);
        let cast = |value: &str, to: &[Token]| {
            [&[word("CAST"), Token::LParen, text(value), word("AS")], to, &[Token::RParen]].concat()
        };
        let is_counted = wants_count(before) || is_arithmetic(before) || is_arithmetic(after);
        match self {
            Self::Untyped(value) if is_counted && is_number(value) => vec![number(value)],
            Self::Untyped(value) | Self::Text(value) => vec![text(value)],
            Self::Number(value) => vec![number(value)],
            Self::Cast(value, to) => cast(value, &[word(to)]),
            Self::Timestamp(value) => cast(value, &[word("TIMESTAMP"), Token::LParen, number("6"), Token::RParen]),
            Self::Bytes(bytes) => vec![Token::HexStringLiteral(hex::encode(bytes))],
            Self::Null => vec![word("NULL")],
            Self::List(values) => {
                let items: Vec<_> = values.iter().map(|value| value.tokens(&Token::Comma, &Token::Comma)).collect();
                // SQL has no empty list.
                let none = || ["SELECT", "NULL", "WHERE", "FALSE"].map(word).to_vec();
                let items = if items.is_empty() { none() } else { items.join(&Token::Comma) };
                match (before, after) {
                    (Token::LParen, Token::RParen) => items,
                    _ => [vec![Token::LParen], items, vec![Token::RParen]].concat(),
                }
            }
        }
    }
}

/// A value for `@name` and `$name`, in any case. It parses from `NAME=VALUE`.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub value: Value,
}

impl FromStr for Parameter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
        let name = name.trim().trim_start_matches(['@', '$']);
        if !is_name(name) {
            return Err("a name starts with a letter, and goes on with letters, digits or _");
        }
        Ok(Self { name: name.into(), value: Value::Untyped(value.into()) })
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
/// A value is bound as a literal token, so it can't add syntax.
pub fn parse(sql: &str, parameters: &[Parameter]) -> Result<Vec<Statement>, ScriptError> {
    let tokens = tokens(sql).map_err(|error| DataFusionError::from(ParserError::from(error)))?;
    check_chains(&tokens)?;
    let token_at = |index: usize| tokens.get(index).map_or(&Token::EOF, |token| &token.token);
    let mut bound = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let Some(name) = parameter_name(&token.token) else {
            bound.push(token.clone());
            continue;
        };
        let given = parameters.iter().rfind(|given| given.name.eq_ignore_ascii_case(name));
        let value = &given.ok_or_else(|| ScriptError::Unbound(name.into()))?.value;
        let literal = value.tokens(token_at(index.wrapping_sub(1)), token_at(index + 1));
        bound.extend(literal.into_iter().map(|literal| TokenWithSpan::new(literal, token.span)));
    }
    Ok(DFParserBuilder::new(bound).build()?.parse_statements()?.into())
}

/// Plans a statement, with Spile's spellings of `COPY` and `SET`.
pub async fn plan(context: &SessionContext, mut statement: Statement) -> Result<LogicalPlan, DataFusionError> {
    let state = context.state();
    copy::prepare(&mut statement, &state)?;
    settings::prepare(&mut statement);
    state.statement_to_plan(statement).await
}

fn check_chains(tokens: &[TokenWithSpan]) -> Result<(), DataFusionError> {
    // The operators so far, with those of the enclosing brackets.
    let (mut chain, mut outer) = (0, Vec::new());
    for TokenWithSpan { token, .. } in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        match (token, keyword) {
            (Token::LParen, _) => outer.push(chain),
            (Token::RParen, _) => chain = outer.pop().unwrap_or(0),
            (Token::Comma | Token::SemiColon, _) | (_, Keyword::WHEN | Keyword::SELECT) => {
                chain = outer.last().copied().unwrap_or(0);
            }
            (Token::StringConcat, _) | (_, Keyword::AND | Keyword::OR) => chain += 1,
            _ => chain += usize::from(is_arithmetic(token)),
        }
        if chain > LONGEST_CHAIN {
            return plan_err!(
                "an expression chains over {LONGEST_CHAIN} operators; use IN, or join to a table of values"
            );
        }
    }
    Ok(())
}

fn parameter_name(token: &Token) -> Option<&str> {
    let name = match token {
        Token::Word(word) if word.quote_style.is_none() => word.value.strip_prefix('@'),
        Token::Placeholder(text) => text.strip_prefix('$'),
        _ => None,
    };
    name.filter(|name| is_name(name))
}

pub(crate) fn is_number(value: &str) -> bool {
    let mut parts = value.strip_prefix('-').unwrap_or(value).splitn(2, '.');
    parts.all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn is_arithmetic(token: &Token) -> bool {
    matches!(token, Token::Plus | Token::Minus | Token::Mul | Token::Div | Token::Mod)
}

fn wants_count(token: &Token) -> bool {
    matches!(token, Token::Word(word) if matches!(word.keyword, Keyword::LIMIT | Keyword::OFFSET))
}
