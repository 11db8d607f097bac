//! RFC over SOAP: turns an envelope into the records of a call, and those of its reply into an envelope.

mod input;
mod output;
mod value;

use std::time::Duration;

use input::Node;

use super::{Answer, Request, Response, compress, headers, log_on, response};
use crate::sim::interface;
use crate::sim::request::Request as Call;
use crate::sim::session::Session;
use crate::sim::system::System;
use crate::sim::turn::Turn;

pub const PATH: &str = "/sap/bc/soap/rfc";
const FUNCTIONS: &str = "urn:sap-com:document:sap:rfc:functions";
/// This thread cannot see its caller leave, so a call that hangs must end by itself.
const LONGEST_DELAY: Duration = Duration::from_secs(60);

pub fn answer(system: &System, request: &Request) -> Answer {
    let logon = match log_on(system, request) {
        Ok(logon) => logon,
        Err(refusal) => return Answer::Whole(*refusal),
    };
    let Some((mut reply, is_cut)) = call(system, request) else { return Answer::Drop };
    logon.set_cookies(&mut reply);
    if !system.options.no_compression {
        compress(request, &mut reply);
    }
    system.count(|stats| stats.bytes_sent += reply.body().len() as u64);
    if is_cut { Answer::CutOff(reply) } else { Answer::Whole(reply) }
}

/// The reply and whether to cut it off, or `None` to drop the connection.
fn call(system: &System, request: &Request) -> Option<(Response, bool)> {
    if request.method() != "POST" || !headers(request, "content-type").any(|it| it.starts_with("text/xml")) {
        return Some((response(415, "text/html", "<html><body>Unsupported Media Type</body></html>"), false));
    }
    let invalid = |text| Some((envelope(500, &output::fault("Bad Request", &output::error("", text))), false));
    let Some(function) = Node::function(request.body()) else { return invalid("The request is no call of a function") };
    let parameters = interface::of(&function.name, system).unwrap_or_default();
    let Some(call) = input::records(&function, &parameters).as_deref().and_then(Call::parse) else {
        return invalid("Deserialisation failed");
    };
    let session = Session::open(system, &[0; 16], false, false);
    let turn = Turn::begin(system, call)?;
    std::thread::sleep(turn.delay.min(LONGEST_DELAY));
    let reply = match output::body(system, &function.name, &parameters, &turn.reply(&session).records) {
        Ok(body) => envelope(200, &body),
        Err(fault) => envelope(500, &fault),
    };
    Some((reply, turn.is_cut()))
}

fn envelope(status: u16, body: &str) -> Response {
    let envelope = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><SOAP-ENV:Envelope \
         xmlns:SOAP-ENV=\"http://schemas.xmlsoap.org/soap/envelope/\"><SOAP-ENV:Body>{body}</SOAP-ENV:Body></SOAP-ENV:Envelope>"
    );
    response(status, "text/xml; charset=utf-8", envelope)
}
