//! Why a service gave no data.

use std::fmt;

use serde_json::Value;

use super::xml::Element;
use crate::http::{HttpError, Reply};

const LONGEST_TEXT: usize = 400;
const MOST_DETAILS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ODataError {
    #[error(transparent)]
    Http(#[from] HttpError),

    #[error("{0}")]
    Refused(Refusal),

    #[error("the reply cannot be read: {0}")]
    Malformed(String),

    #[error("the page is cut off; try again, and if it recurs lower package_size, or have the ICM's timeouts raised")]
    CutOff,

    #[error(
        "the reply is an HTML page, not OData: {0:?}; if it is a logon page, ask for a user or a service without single \
         sign-on, and else check url"
    )]
    Html(String),

    #[error("the service's links to the next page go round in a loop")]
    LinkLoop,

    #[error(
        "two pages in a row do not join up: the service ignores $skip or $orderby, or very many rows changed in between; \
         try again, or raise package_size until one page holds all rows"
    )]
    Unsteady,

    #[error("the service still had no result (status 202) when the timeout passed; raise the timeout")]
    StillWorking,
}

/// An error reply. Its texts are in the logon language, so only `status` and `code` are fit for decisions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    pub status: u16,
    /// The message class and number, such as `/IWFND/MED/170`.
    pub code: String,
    pub message: String,
    /// Further codes and messages.
    pub details: Vec<(String, String)>,
    /// The entry in `/IWFND/ERROR_LOG`.
    pub transaction: String,
}

impl Refusal {
    /// The code for a page whose package is still being extracted.
    pub const NOT_YET_EXTRACTED: &str = "RSODP_ODATA/012";
    /// The code for a subscription that has another extraction open.
    pub const CANNOT_OPEN: &str = "RSODP_ODATA/013";

    /// Reads a body in JSON, XML, HTML or plain text.
    pub fn new(status: u16, body: &[u8]) -> Self {
        let known = Self::from_json(body).or_else(|| Self::from_xml(body));
        Self { status, ..known.unwrap_or_else(|| Self { message: gist(body), ..Self::default() }) }
    }

    fn from_json(body: &[u8]) -> Option<Self> {
        let body: Value = serde_json::from_slice(body).ok()?;
        let (error, text) = (body.get("error")?, |value: &Value| value["value"].as_str().or(value.as_str()).map(short));
        let (inner, text) = (&error["innererror"], |value: &Value| text(value).unwrap_or_default());
        let details = [&inner["errordetails"], &error["details"]].into_iter().filter_map(Value::as_array).flatten();
        Some(Self {
            status: 0,
            code: text(&error["code"]),
            message: text(error.get("message").unwrap_or(error)),
            details: details.map(|detail| (text(&detail["code"]), text(&detail["message"]))).collect(),
            transaction: text(
                inner.get("transactionid").unwrap_or(&inner["ErrorDetails"]["@SAP__common.TransactionId"]),
            ),
        })
    }

    fn from_xml(body: &[u8]) -> Option<Self> {
        let error = Element::parse(body).filter(|root| root.name == "error")?;
        let details = error.all("innererror").flat_map(|inner| inner.all("errordetails")).flat_map(|all| &all.children);
        Some(Self {
            status: 0,
            code: short(error.text_of("code")),
            message: short(error.text_of("message")),
            details: details.map(|detail| (short(detail.text_of("code")), short(detail.text_of("message")))).collect(),
            transaction: error.all("innererror").map(|inner| short(inner.text_of("transactionid"))).collect(),
        })
    }

    /// Whether the error or one of its details has this code.
    pub fn has_code(&self, code: &str) -> bool {
        self.code == code || self.details.iter().any(|(own, _)| own == code)
    }

    fn remedy(&self) -> Option<&'static str> {
        Some(match (self.status, self.code.as_str()) {
            (_, "/IWFND/MED/170") => "check the service's name, and have it activated in /IWFND/MAINT_SERVICE",
            (_, "/IWBEP/CM_V4_COS/014") => "have the service group published in /IWFND/V4_ADMIN",
            (_, Self::CANNOT_OPEN) => "another extraction of this subscription may be open; try again later",
            (_, Self::NOT_YET_EXTRACTED) => "SAP may still be extracting; look in ODQMON, and try again later",
            (403, _) => "ask the SAP administrator for S_SERVICE on this service, and to check its node in SICF",
            (404, _) => "check the names; `spile sources` lists the services",
            (500 | 504, "") => "if the request took long, lower package_size, or have the ICM's timeouts raised",
            (429 | 503, _) => "the system is busy or down; try again later",
            _ => return None,
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = if self.code.is_empty() { String::new() } else { format!(", {}", self.code) };
        let colon = if self.message.is_empty() { "" } else { ": " };
        write!(f, "the service answered with status {}{code}{colon}{}", self.status, self.message)?;
        let details = self.details.iter().filter(|(_, text)| !text.is_empty() && *text != self.message);
        details.take(MOST_DETAILS).try_for_each(|(code, text)| write!(f, "; {text} ({code})"))?;
        if !self.transaction.is_empty() {
            write!(f, "; transaction {} in /IWFND/ERROR_LOG", self.transaction)?;
        }
        self.remedy().map_or(Ok(()), |remedy| write!(f, "; {remedy}"))
    }
}

impl ODataError {
    /// Whether the request might pass with fewer query options.
    pub fn may_be_about_options(&self) -> bool {
        matches!(self, Self::Refused(Refusal { status: 400 | 501, code, .. }) if !code.starts_with("RSODP_ODATA"))
    }

    /// What is wrong with a reply that should hold data, if its status or kind already tells.
    pub(super) fn of(reply: &Reply) -> Option<Self> {
        match reply.status {
            200 if reply.is_html() => Some(Self::Html(gist(&reply.body))),
            200 => None,
            status => Some(Self::Refused(Refusal::new(status, &reply.body))),
        }
    }
}

/// One line, without the control characters that would reach a terminal.
fn short(text: &str) -> String {
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty()).collect();
    words.join(" ").chars().take(LONGEST_TEXT).collect()
}

/// What a reader would see of a web page.
fn gist(body: &[u8]) -> String {
    let markup = regex::Regex::new(r"(?is)<style.*?</style>|<script.*?</script>|<[^>]*>").expect("it is a pattern");
    short(&markup.replace_all(&String::from_utf8_lossy(&body[..body.len().min(1 << 16)]), " "))
}
