//! SAP Gateway: the tables as plain OData services, and the extractors as ODP services.

mod call;
mod catalog;
mod feed;
mod filter;
mod metadata;
mod model;
mod odp;
mod plain;
mod subscriptions;
mod switches;
mod values;
mod watch;

use std::time::Duration;

use parking_lot::Mutex;

use call::{Call, Outcome, Refusal};
use model::{SERVICES, Service, Set, TABLES, V2_ROOT, V4_ROOT};
pub use switches::{DeltaLink, ODataOptions};
use values::Format;
pub use watch::{ODataFault, ODataRequest};

use super::http::{self, Answer, Request, Response};
use super::system::System;
use super::watch::Watch;

/// Both V2's and V4's paths start with it.
pub const PATH: &str = "/sap/opu/odata";
/// Shorter bodies are not compressed.
const SMALLEST_GZIP: usize = 256;
const LOGON_PAGE: &str = r#"<!DOCTYPE html><html><head><title>Logon</title></head><body><form method="post"><input name="sap-user"><input name="sap-password" type="password"></form></body></html>"#;

#[derive(Default)]
pub struct State {
    subscriptions: Mutex<subscriptions::Subscriptions>,
    parked: Mutex<odp::Parked>,
    requests: Watch<ODataRequest, ODataFault>,
}

pub fn answer(system: &System, request: &Request) -> Answer {
    let logon = match http::log_on(system, request) {
        Ok(logon) => logon,
        Err(refusal) => return Answer::Whole(*refusal),
    };
    let preferences = http::headers(request, "prefer").flat_map(|line| line.split(',')).map(|it| it.trim().into());
    let query = http::query(request);
    let seen =
        ODataRequest { user: logon.user, path: http::path(request).into(), query, preferences: preferences.collect() };
    let (format, fault) = (format_for(system, request, &seen), system.announce_odata(&seen));
    std::thread::sleep(Duration::from_millis(system.options.latency_ms));
    let outcome = match fault.clone() {
        Some(ODataFault::LogonPage) => Ok(http::response(200, "text/html; charset=utf-8", LOGON_PAGE)),
        Some(ODataFault::Error(status, code)) => Err(Refusal { status, code, message: "The request failed".into() }),
        Some(ODataFault::Reply { status, headers, body }) => Ok(scripted(status, &headers, body)),
        _ if request.method() != "GET" => {
            Err(Refusal { status: 405, ..Refusal::unsupported(request.method().as_str()) })
        }
        _ => route(system, request, &seen, format),
    };
    let mut reply = outcome.unwrap_or_else(|refusal| refusal.reply(format));
    logon.set_cookies(&mut reply);
    let (version, number) = if format == Format::V4 { ("odata-version", "4.0") } else { ("dataserviceversion", "2.0") };
    http::add_header(&mut reply, version, number);
    http::add_header(&mut reply, "sap-server", "true");
    if !system.options.odata.no_gzip && reply.body().len() >= SMALLEST_GZIP {
        http::compress(request, &mut reply);
    }
    system.count(|stats| stats.bytes_sent += reply.body().len() as u64);
    match fault {
        Some(ODataFault::Drop) => Answer::Drop,
        Some(ODataFault::CutOff) => Answer::CutOff(reply),
        _ => Answer::Whole(reply),
    }
}

fn format_for(system: &System, request: &Request, seen: &ODataRequest) -> Format {
    let accepts_json = || http::headers(request, "accept").any(|it| it.contains("json"));
    match seen.option("$format").map_or_else(accepts_json, |format| format.contains("json")) {
        _ if seen.path.starts_with("/sap/opu/odata4/") => Format::V4,
        true if !system.options.odata.atom_only => Format::Json,
        _ => Format::Atom,
    }
}

fn scripted(status: u16, headers: &[(&'static str, String)], body: String) -> Response {
    let mut reply = http::response(status, "application/json", body);
    for (name, value) in headers {
        reply.headers_mut().remove(*name);
        http::add_header(&mut reply, name, value);
    }
    reply
}

fn route(system: &System, request: &Request, seen: &ODataRequest, format: Format) -> Outcome {
    let host = http::headers(request, "host").next().unwrap_or("127.0.0.1");
    let origin = system.options.odata.link_origin.clone().unwrap_or_else(|| format!("{}://{host}", system.scheme()));
    let call = |service, root: &str| Call {
        system,
        request: seen,
        user: seen.user,
        format,
        service,
        base: format!("{origin}{root}/"),
        origin: origin.clone(),
        now: system.now().to_utc().format("%FT%TZ").to_string(),
    };
    let below = |root: &str| {
        let (start, rest) = seen.path.split_at_checked(root.len())?;
        let rest = rest.strip_prefix(";v=0001").unwrap_or(rest);
        (start.eq_ignore_ascii_case(root) && (rest.is_empty() || rest.starts_with('/'))).then(|| rest.trim_matches('/'))
    };
    for root in [catalog::V2, catalog::V4] {
        if let Some(resource) = below(root) {
            return catalog::answer(&call("CATALOGSERVICE", root), resource);
        }
    }
    let v2 = SERVICES.iter().map(|service| (service, format!("{V2_ROOT}{}", service.name)));
    for (service, root) in v2.chain([(&TABLES, V4_ROOT.into())]) {
        if let Some(resource) = below(&root) {
            return serve(&call(service.name, &root), service, resource);
        }
    }
    let name = seen.path.split('/').nth(5).unwrap_or_default();
    if format == Format::V4 {
        let message = format!("Service group '{name}' not published");
        return Err(Refusal { status: 404, code: "/IWBEP/CM_V4_COS/014".into(), message });
    }
    Err(Refusal::no_service(name))
}

fn serve(call: &Call, service: &Service, resource: &str) -> Outcome {
    match resource {
        "" => return Ok(service_document(call, &service.sets(call.system, |_| true))),
        "$metadata" => {
            let write = if call.format == Format::V4 { metadata::v4 } else { metadata::v2 };
            return Ok(http::response(
                200,
                "application/xml",
                write(service.name, &service.sets(call.system, |_| true)),
            ));
        }
        _ => {}
    }
    let (name, rest) = resource.split_at(resource.find(['(', '/']).unwrap_or(resource.len()));
    for set in service.sets(call.system, |set| name.ends_with(set.trim_start_matches("EntityOf"))) {
        let Some(extractor) = &set.extractor else {
            let table = call.system.table(&set.table.name).filter(|_| name == set.name);
            match (table, rest) {
                (Some(table), "") => return plain::read(call, &set, &table),
                (Some(table), "/$count") => return plain::count(call, &set, &table),
                _ => continue,
            }
        };
        let token = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(")/ChangesAfter"));
        match (name.strip_suffix(&set.name), rest) {
            (Some(""), "") => return odp::read(call, &set, extractor, call.option("!deltatoken")),
            _ if !set.tracks_changes() => {}
            (Some("DeltaLinksOf"), "") => return subscriptions::history(call, &set),
            (Some("DeltaLinksOf"), _) if token.is_some() => return odp::read(call, &set, extractor, token),
            (Some("SubscribedTo"), "") => return subscriptions::subscribed(call, &set, name),
            _ if name == set.terminator() => return subscriptions::terminate(call, &set, name),
            _ => {}
        }
    }
    Err(Refusal::no_resource(resource))
}

fn service_document(call: &Call, sets: &[Set]) -> Response {
    let histories = sets.iter().filter(|set| set.tracks_changes()).map(|set| format!("DeltaLinksOf{}", set.name));
    let names: Vec<_> = sets.iter().map(|set| set.name.clone()).chain(histories).collect();
    match call.format {
        Format::Json => http::json(200, &serde_json::json!({ "d": { "EntitySets": names } })),
        Format::V4 => {
            let sets: Vec<_> = names.iter().map(|name| serde_json::json!({ "name": name, "url": name })).collect();
            http::json(200, &serde_json::json!({ "@odata.context": "$metadata", "value": sets }))
        }
        Format::Atom => {
            let entry =
                |name| format!(r#"<app:collection href="{name}"><atom:title>{name}</atom:title></app:collection>"#);
            let xml = format!(
                r#"<?xml version="1.0" encoding="utf-8"?><app:service xml:base="{}" xmlns:app="http://www.w3.org/2007/app" xmlns:atom="http://www.w3.org/2005/Atom"><app:workspace><atom:title>Data</atom:title>{}</app:workspace></app:service>"#,
                quick_xml::escape::escape(&call.base),
                names.iter().map(entry).collect::<String>()
            );
            http::response(200, "application/atomsvc+xml", xml)
        }
    }
}
