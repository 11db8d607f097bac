//! The HTTP port: changes to tables, and the counters.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Error;
use super::system::System;
use super::table::NULL;

const MAX_HEAD: u64 = 64 << 10;
const BAD: &str = "400 Bad Request";
const NOT_FOUND: &str = "404 Not Found";

/// Stored values by field name; `null` is a database NULL.
type Row = BTreeMap<String, Option<String>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Change {
    upsert: Vec<Row>,
    delete: Vec<Row>,
}

/// Answers one request.
pub fn serve(system: &System, mut stream: &TcpStream) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), Vec::new());
    while (&mut reader).take(MAX_HEAD - head.len() as u64).read_until(b'\n', &mut head)? > "\r\n".len() {}
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;
    let header = |name: &str| request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
    if header("Expect").is_some() {
        stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    let length = header("Content-Length").and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
    let mut body = Vec::new();
    reader.take(length.unwrap_or(0)).read_to_end(&mut body)?;
    let (status, body) = match answer(system, &request, length.map(|_| &body[..])) {
        Ok(body) => ("200 OK", body),
        Err((status, message)) => (status, json!({ "error": message })),
    };
    let body = format!("{body}\n");
    let head = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
}

fn answer(system: &System, request: &httparse::Request, body: Option<&[u8]>) -> Result<Value, (&'static str, String)> {
    let path = request.path.and_then(|path| path.split('?').next()).unwrap_or("");
    let path = path.replace("%2F", "/").replace("%2f", "/");
    match (request.method, path.strip_prefix("/sim/tables/")) {
        (Some("GET"), None) if path == "/sim/stats" => Ok(json!(system.stats())),
        (Some("POST"), Some(table)) => {
            let body = body.ok_or(("411 Length Required", "send the body with a Content-Length".into()))?;
            let expected = r#"expected {"upsert": [row, ...], "delete": [key, ...]}, each an object of texts"#;
            let body: Change = serde_json::from_slice(body).map_err(|error| (BAD, format!("{error}; {expected}")))?;
            let (upsert, delete) = (pairs(&body.upsert), pairs(&body.delete));
            let [upsert, delete] = [&upsert, &delete].map(|rows| rows.iter().map(Vec::as_slice).collect::<Vec<_>>());
            match system.change(table, &upsert, &delete) {
                Ok(()) => Ok(json!({ "upserted": upsert.len(), "deleted": delete.len() })),
                Err(error @ Error::UnknownTable(_)) => Err((NOT_FOUND, error.to_string())),
                Err(error) => Err((BAD, error.to_string())),
            }
        }
        _ => Err((NOT_FOUND, "the simulator serves GET /sim/stats and POST /sim/tables/<TABLE>".into())),
    }
}

fn pairs(rows: &[Row]) -> Vec<Vec<(&str, &str)>> {
    rows.iter()
        .map(|row| row.iter().map(|(name, value)| (&**name, value.as_deref().unwrap_or(NULL))).collect())
        .collect()
}
