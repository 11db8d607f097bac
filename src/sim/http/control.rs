//! The simulator's own paths: changes to tables, and the counters.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Request, Response};
use crate::sim::Error;
use crate::sim::system::System;
use crate::sim::table::NULL;

/// Stored values by field name; `null` is a database NULL.
type Row = BTreeMap<String, Option<String>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Change {
    upsert: Vec<Row>,
    delete: Vec<Row>,
}

pub fn answer(system: &System, request: &Request) -> Response {
    match perform(system, request) {
        Ok(body) => super::json(200, &body),
        Err((status, message)) => super::json(status, &json!({ "error": message })),
    }
}

fn perform(system: &System, request: &Request) -> Result<Value, (u16, String)> {
    let path = super::path(request);
    match (request.method().as_str(), path.strip_prefix("/sim/tables/")) {
        ("GET", None) if path == "/sim/stats" => Ok(json!(system.stats())),
        ("POST", Some(table)) => {
            let expected = r#"expected {"upsert": [row, ...], "delete": [key, ...]}, each an object of texts"#;
            let body = serde_json::from_slice(request.body());
            let body: Change = body.map_err(|error| (400, format!("{error}; {expected}")))?;
            let (upsert, delete) = (pairs(&body.upsert), pairs(&body.delete));
            let [upsert, delete] = [&upsert, &delete].map(|rows| rows.iter().map(Vec::as_slice).collect::<Vec<_>>());
            match system.change(table, &upsert, &delete) {
                Ok(()) => Ok(json!({ "upserted": upsert.len(), "deleted": delete.len() })),
                Err(error @ Error::UnknownTable(_)) => Err((404, error.to_string())),
                Err(error) => Err((400, error.to_string())),
            }
        }
        _ => Err((404, "the simulator serves GET /sim/stats, POST /sim/tables/<TABLE> and paths in /sap/".into())),
    }
}

fn pairs(rows: &[Row]) -> Vec<Vec<(&str, &str)>> {
    rows.iter()
        .map(|row| row.iter().map(|(name, value)| (&**name, value.as_deref().unwrap_or(NULL))).collect())
        .collect()
}
