//! One request to a service: its options and preferences, and the ways to refuse it.

use quick_xml::escape::escape;
use serde_json::json;

use super::feed::{METADATA_NAMESPACE, encoded};
use super::model::Set;
use super::values::Format;
use super::{ODataOptions, ODataRequest, filter};
use crate::sim::condition::Condition;
use crate::sim::http::{self, Response};
use crate::sim::system::System;

pub type Outcome = Result<Response, Refusal>;

pub struct Call<'a> {
    pub system: &'a System,
    pub request: &'a ODataRequest,
    pub user: &'static str,
    pub format: Format,
    pub service: &'static str,
    /// The scheme, host and port in links.
    pub origin: String,
    /// The service's address, with a slash at its end.
    pub base: String,
    pub now: String,
}

impl Call<'_> {
    pub fn options(&self) -> &ODataOptions {
        &self.system.options.odata
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.request.option(name)
    }

    pub fn number(&self, name: &str) -> Result<Option<usize>, Refusal> {
        let parse = |text: &str| text.parse().map_err(|_| format!("Invalid value {text} of {name}").into());
        self.option(name).map(parse).transpose()
    }

    /// `$skip` and `$top`.
    pub fn window(&self) -> Result<(usize, usize), Refusal> {
        let number = |name| Ok::<_, Refusal>(self.number(name)?.filter(|_| !self.options().ignore_top));
        Ok((number("$skip")?.unwrap_or(0), number("$top")?.unwrap_or(usize::MAX)))
    }

    pub fn prefers(&self, preference: &str) -> bool {
        self.request.preferences.iter().any(|it| it == preference)
    }

    pub fn preferred_rows(&self) -> Option<usize> {
        let mut sizes = self.request.preferences.iter().filter_map(|it| it.strip_prefix("odata.maxpagesize="));
        sizes.next()?.parse().ok().filter(|&rows| rows > 0)
    }

    pub fn page_rows(&self, as_preferred: bool) -> usize {
        let most = self.options().page_rows.map_or(usize::MAX, |rows| rows as usize);
        self.preferred_rows().filter(|_| as_preferred).map_or(most, |rows| rows.min(most))
    }

    pub fn condition(&self, set: &Set, text: Option<&str>) -> Result<Condition, Refusal> {
        let text = text.filter(|_| !self.options().ignore_filter);
        Ok(text.map_or(Ok(Condition::Always(true)), |text| filter::parse(text, set, self.format == Format::V4))?)
    }

    /// A link to `set` with the caller's options, and this token in place of any other.
    pub fn link(&self, set: &Set, token_name: &str, token: &str) -> String {
        let kept = self.request.query.iter().filter(|(name, _)| name != "$skiptoken" && name != "!deltatoken");
        let kept: String = kept.map(|(name, value)| format!("{}={}&", encoded(name), encoded(value))).collect();
        format!("{}?{kept}{token_name}={token}", set.name)
    }
}

pub struct Refusal {
    pub status: u16,
    pub code: String,
    pub message: String,
}

impl From<String> for Refusal {
    /// A fault in the request, which Gateway gives a code of 32 hex digits.
    fn from(message: String) -> Self {
        Self { status: 400, code: "005056A509B11EE1B9A8FEC11C23378E".into(), message }
    }
}

impl Refusal {
    pub fn no_service(name: &str) -> Self {
        let message = format!("No service found for namespace '', name '{name}', version '0001'");
        Self { status: 403, code: "/IWFND/MED/170".into(), message }
    }

    pub fn no_resource(name: &str) -> Self {
        Self { status: 404, ..format!("Resource not found for the segment '{name}'").into() }
    }

    pub fn unsupported(option: &str) -> Self {
        let message = format!("Query option {option} is not supported");
        Self { status: 400, code: "CX_RSODP_ODATA_TECH_EXCEPTION".into(), message }
    }

    pub fn busy(number: &str, message: &str) -> Self {
        Self { status: 400, code: format!("RSODP_ODATA/{number}"), message: message.into() }
    }

    pub fn reply(self, format: Format) -> Response {
        let (Self { status, code, message }, id) = (self, uuid::Uuid::new_v4().simple().to_string().to_uppercase());
        let error = match format {
            Format::V4 => json!({ "code": code, "message": message }),
            Format::Json => json!({
                "code": code,
                "message": { "lang": "en", "value": message },
                "innererror": {
                    "transactionid": id,
                    "errordetails": [{ "code": code, "message": message, "severity": "error", "target": "" }],
                },
            }),
            Format::Atom => {
                let (code, message) = (escape(code), escape(message));
                let xml = format!(
                    r#"<?xml version="1.0" encoding="utf-8"?><error xmlns="{METADATA_NAMESPACE}"><code>{code}</code><message xml:lang="en">{message}</message><innererror><transactionid>{id}</transactionid><errordetails><errordetail><code>{code}</code><message>{message}</message><severity>error</severity></errordetail></errordetails></innererror></error>"#
                );
                return http::response(status, "application/xml; charset=utf-8", xml);
            }
        };
        http::json(status, &json!({ "error": error }))
    }
}
