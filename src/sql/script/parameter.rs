//! Parameters. A value is bound as literal tokens, so it can't add syntax.

use std::str::FromStr;

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

pub(crate) const NAME_RULE: &str = "a name starts with a letter, and goes on with letters, digits or _";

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
    /// For `IN $name`, `IN ($name)` and `IN ('a', $name)`.
    List(Vec<Value>),
}

impl Value {
    /// The value's tokens, in a place between two others.
    fn tokens(&self, before: &Token, after: &Token) -> Vec<Token> {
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
                match before {
                    Token::LParen | Token::LBracket | Token::Comma => items,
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
            return Err(NAME_RULE);
        }
        Ok(Self { name: name.into(), value: Value::Untyped(value.into()) })
    }
}

/// Puts in the value that `value_at` gives for the token at an index, if any.
pub(crate) fn bind<E>(
    tokens: &[TokenWithSpan],
    mut value_at: impl FnMut(usize) -> Result<Option<Value>, E>,
) -> Result<Vec<TokenWithSpan>, E> {
    let token_at = |index: usize| tokens.get(index).map_or(&Token::EOF, |token| &token.token);
    let mut bound = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match value_at(index)? {
            Some(value) => {
                let literal = value.tokens(token_at(index.wrapping_sub(1)), token_at(index + 1));
                bound.extend(literal.into_iter().map(|literal| TokenWithSpan::new(literal, token.span)));
            }
            None => bound.push(token.clone()),
        }
    }
    Ok(bound)
}

/// The length of the parameter name that `text` starts with.
pub(crate) fn name_length(text: &str) -> usize {
    let length = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    if text.starts_with(char::is_numeric) { 0 } else { length }
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

pub(crate) fn parameter_name(token: &Token) -> Option<&str> {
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
