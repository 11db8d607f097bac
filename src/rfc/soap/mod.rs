//! RFC over SOAP. Callers see the same bytes as over any other way; the function's types turn them into XML and back.

pub(super) mod element;
mod fault;
pub(super) mod flat;
mod known;

use bytes::Bytes;
use element::Element;
pub(super) use flat::Items;
use futures::future::BoxFuture;

use super::xml::{abap_name, element_name};
use super::{Destination, Direction, Pool, Reply, Request, RfcError, Table, Type};
use crate::http;

const PATH: &str = "/sap/bc/soap/rfc";
const FUNCTIONS: &str = "urn:sap-com:document:sap:rfc:functions";
const ENVELOPE: &str = "http://schemas.xmlsoap.org/soap/envelope/";

/// A parameter that a request names.
struct Typed<'a> {
    name: &'a str,
    /// Whether it is a TABLES parameter.
    is_tables: bool,
    /// `Unknown` where it stays XML.
    data_type: Type,
}

/// Calls any function. Boxed, since finding its types takes calls too.
pub(super) fn call<'a>(pool: &'a Pool, request: &'a Request) -> BoxFuture<'a, Result<Reply, RfcError>> {
    Box::pin(async move {
        let interface = pool.existing_interface(request.function()).await?;
        let mut parameters = Vec::new();
        for parameter in &interface.parameters {
            let (name, is_tables) = (&parameter.name, parameter.direction == Direction::Tables);
            if request.wanted.contains(name) || request.values.iter().any(|(given, _)| given == name) {
                let is_deep = parameter.code == 'h' && !is_tables;
                let data_type = if is_deep { Type::Unknown } else { pool.parameter_type(parameter).await? };
                parameters.push(Typed { name, is_tables, data_type });
            }
        }
        post(pool.destination(), request, &parameters).await
    })
}

/// Calls one of the functions that describe the others. The reply has only the fields that are needed for that.
pub(super) async fn look_up(pool: &Pool, request: &Request) -> Result<Reply, RfcError> {
    post(pool.destination(), request, &known::parameters()).await
}

/// Refuses a system without Unicode whose characters differ in size: its rows have their fields at byte offsets,
/// which are lost once SAP has turned them into UTF-8.
pub(super) async fn check_code_page(pool: &Pool) -> Result<(), RfcError> {
    const JAPANESE_CHINESE_KOREAN: [&str; 5] = ["6", "80", "83", "84", "85"];
    let info = look_up(pool, &Request::new("RFC_SYSTEM_INFO").want("RFCSI_EXPORT")).await?;
    let code_page = info.text("RFCSI_EXPORT").unwrap_or_default();
    match JAPANESE_CHINESE_KOREAN.iter().any(|start| code_page.starts_with(start)) {
        false => Ok(()),
        true => Err(RfcError::Unsupported {
            place: format!("SAP at {}", pool.destination().address()),
            feature: format!("the multi-byte code page {code_page}"),
            remedy: "without Unicode, only systems with a single-byte code page can be read",
        }),
    }
}

async fn post(to: &Destination, request: &Request, parameters: &[Typed<'_>]) -> Result<Reply, RfcError> {
    let (function, body) = (request.function(), envelope(request, parameters)?);
    let post = |mut url: http::Url| {
        url.query_pairs_mut()
            .append_pair("sap-client", &to.client)
            .append_pair("sap-language", &to.language.to_string());
        // Without its session cookie, each call would leave a logon behind for half an hour.
        http::Request { in_session: true, ..http::Request::post(url, body) }
            .header("content-type", "text/xml; charset=utf-8")
            .header("soapaction", format!("\"{FUNCTIONS}\""))
    };
    let reply = to.send(PATH, function, post).await?;
    let (status, body) = (reply.status, Bytes::from(reply.body));
    let content = str::from_utf8(&body).ok().and_then(|text| Element::first(text)?.child("Body")?.children().next());
    match content {
        Some(fault) if fault.name == "Fault" => Err(fault::of_fault(function, fault)),
        Some(response) if response.name.strip_suffix(".Response").is_some_and(|name| abap_name(name) == function) => {
            outputs(function, &body, response, parameters)
        }
        _ => Err(fault::of_page(to, function, status, &body)),
    }
}

fn envelope(request: &Request, parameters: &[Typed]) -> Result<String, RfcError> {
    request.error.clone().map_or(Ok(()), Err)?;
    let (function, mut inputs) = (request.function(), String::new());
    for Typed { name, is_tables, data_type } in parameters {
        let value = request.values.iter().rfind(|(given, _)| given == name);
        let table = request.tables().iter().rfind(|table| table.name == *name);
        let element = element_name(name);
        let is_document = || request.documents.iter().any(|document| document.starts_with(&format!("<{element}>")));
        let written = match (value, data_type) {
            (Some((_, bytes)), _) => flat::write(&mut inputs, name, data_type, bytes),
            // SAP returns a table only if the request has it, even if without rows.
            (_, Type::Table(row)) if *is_tables && request.wanted.iter().any(|it| it == name) && !is_document() => {
                inputs.extend(["<", &element, ">"]);
                let mut rows = table.into_iter().flat_map(|table| table.rows.chunks(table.width));
                let written = rows.try_for_each(|bytes| flat::write(&mut inputs, "item", row, bytes));
                inputs.extend(["</", &element, ">"]);
                written
            }
            _ => Ok(()),
        };
        written.map_err(|problem| RfcError::invalid(&format!("{name} to {function}"), problem))?;
    }
    let (function, documents) = (element_name(function), request.documents.concat());
    Ok(format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?><soap:Envelope xmlns:soap=\"{ENVELOPE}\"><soap:Body>\
         <rfc:{function} xmlns:rfc=\"{FUNCTIONS}\">{inputs}{documents}</rfc:{function}></soap:Body></soap:Envelope>"
    ))
}

/// `response` lies in `body`, which tables keep in place of a copy.
fn outputs(function: &str, body: &Bytes, response: Element, parameters: &[Typed]) -> Result<Reply, RfcError> {
    let mut reply = Reply::default();
    for output in response.children() {
        let name = abap_name(output.name);
        let Some(Typed { is_tables, data_type, .. }) = parameters.iter().find(|it| it.name == name) else { continue };
        let place = format!("{name} of {function}");
        let corrupt = |problem| RfcError::corrupt(&place, problem);
        match data_type {
            Type::Table(row) if *is_tables && row.flat_length().is_some() => {
                let items = Items::new(body.slice_ref(output.content.as_bytes()), row).map_err(corrupt)?;
                reply.tables.push((name, Table::of_items(place, output.child_count, items)));
            }
            _ if matches!(data_type, Type::Scalar(_)) || data_type.flat_length().is_some() => {
                reply.values.push((name, flat::read(data_type, output).map_err(corrupt)?));
            }
            _ => reply.documents.push((name, format!("<{0}>{1}</{0}>", output.name, output.content).into_bytes())),
        }
    }
    Ok(reply)
}
