//! A function's inputs, from JSON.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value as Json};

use crate::rfc::{Type, Value};
use crate::source::Error;

static STRING_OR_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:\\.|[^"\\])*"|(-?\d[\d.eE+-]*)"#).expect("the pattern is a constant"));

/// The inputs by their names in upper case. Numbers come as text, since a float would round an amount.
pub fn parse(function: &str, text: &str) -> Result<Vec<(String, Json)>, Error> {
    let object = |text: &str| {
        serde_json::from_str::<Map<String, Json>>(text).map_err(|error| {
            Error::Config(format!(
                "the inputs of {function} must be a JSON object such as {{\"NAME\": \"X\"}}: {error}"
            ))
        })
    };
    let text = if text.trim().is_empty() { "{}" } else { text };
    object(text)?;
    let quoted = |found: &Captures| if found.get(1).is_some() { format!("\"{}\"", &found[0]) } else { found[0].into() };
    let inputs = object(&STRING_OR_NUMBER.replace_all(text, quoted))?;
    Ok(given(&inputs).map(|(name, json)| (name, json.clone())).collect())
}

/// Null stands for an input or field that is left out.
fn given(object: &Map<String, Json>) -> impl Iterator<Item = (String, &Json)> {
    object.iter().filter(|(_, json)| !json.is_null()).map(|(name, json)| (name.to_uppercase(), json))
}

/// Whether the value fits its type is found out when it is encoded.
pub fn value(json: &Json, data_type: &Type) -> Result<Value, String> {
    Ok(match (json, data_type) {
        (Json::String(text), Type::Scalar(scalar)) if matches!(scalar.code, 'X' | 'y') => {
            Value::Bytes(hex::decode(text).map_err(|error| format!("bytes are written in hex: {error}"))?)
        }
        (Json::String(text), _) => Value::Text(text.clone()),
        (Json::Bool(true), _) => "X".into(),
        (Json::Array(rows), _) => {
            let row_type = if let Type::Table(row) = data_type { row } else { &Type::Unknown };
            Value::Table(rows.iter().map(|row| value(row, row_type)).collect::<Result<_, _>>()?)
        }
        (Json::Object(fields), _) => {
            let field = |(name, json): (String, &Json)| {
                let part = data_type.components().iter().find(|part| part.name == name);
                let value = value(json, part.map_or(&Type::Unknown, |part| &part.data_type));
                Ok((name.clone(), value.map_err(|problem| format!("in {name}, {problem}"))?))
            };
            Value::Structure(given(fields).map(field).collect::<Result<_, String>>()?)
        }
        (Json::Bool(false) | Json::Null | Json::Number(_), _) => "".into(),
    })
}
