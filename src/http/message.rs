//! Requests and their replies.

use std::fmt;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use parking_lot::Mutex;
use reqwest::Method;
use reqwest::header::HeaderMap;
use url::Url;

use super::HttpError;

/// When a request may be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Never,
    /// After 429 and 503, which say that the server did not act.
    WhenBusy,
    /// Also after a dropped connection. For requests that only read.
    Always,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    /// It must have the origin of the system's `url`.
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
    pub retry: Retry,
    /// Whether the request shares the client's cookies, and with them SAP's session.
    pub in_session: bool,
    pub spares: Spares,
}

/// The bodies of earlier replies, for later ones to be read into. Fresh memory costs a page fault every 4 KiB.
#[derive(Clone, Default)]
pub struct Spares(Arc<Mutex<Vec<Vec<u8>>>>);

impl Spares {
    pub fn put(&self, mut body: Vec<u8>) {
        body.clear();
        self.0.lock().push(body);
    }

    /// New room is a little larger, so that it will do for the next page too.
    fn take(&self, size: usize) -> Vec<u8> {
        let spare = self.0.lock().pop().filter(|spare| spare.capacity() >= size);
        spare.unwrap_or_else(|| Vec::with_capacity(size + size / 8))
    }
}

impl fmt::Debug for Spares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Spares")
    }
}

impl Request {
    /// A read within the session, which is retried.
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, retry: Retry::Always, in_session: true, ..Self::post(url, Bytes::new()) }
    }

    /// A request without cookies, which is sent once.
    pub fn post(url: Url, body: impl Into<Bytes>) -> Self {
        let (headers, body) = (Vec::new(), body.into());
        Self {
            method: Method::POST,
            url,
            headers,
            body,
            retry: Retry::Never,
            in_session: false,
            spares: Spares::default(),
        }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

/// A whole reply, of any status but 401. It has no `Debug`, since its headers hold session cookies.
pub struct Reply {
    /// Where it came from, after redirects.
    pub url: Url,
    pub status: u16,
    pub headers: HeaderMap,
    /// Inflated.
    pub body: Vec<u8>,
    /// After status 101, the connection. The lock only makes the reply `Sync`.
    upgraded: Option<parking_lot::Mutex<reqwest::Upgraded>>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The connection, if the server has switched it to another protocol.
    pub fn take_connection(&mut self) -> Option<reqwest::Upgraded> {
        self.upgraded.take().map(parking_lot::Mutex::into_inner)
    }

    /// How long the server asks to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header("retry-after")?.trim();
        let until = || (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now()).to_std().ok();
        text.parse().ok().map(Duration::from_secs).or_else(until)
    }

    /// Whether this is a web page, whatever its header says.
    pub fn is_html(&self) -> bool {
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(256)]).to_ascii_lowercase();
        let start = start.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let is_declared = self.header("content-type").is_some_and(|kind| kind.starts_with("text/html"));
        start.starts_with('<') && (is_declared || start.contains("<html") || start.contains("<!doctype html"))
    }

    /// A service that is set up for browsers answers a failed logon with 200 and a form.
    pub(super) fn is_logon_form(&self) -> bool {
        self.is_html() && {
            let page = String::from_utf8_lossy(&self.body).to_ascii_lowercase().replace(['"', '\''], "");
            page.contains("type=password") || page.contains("sap-system-login")
        }
    }

    pub(super) async fn read(
        mut response: reqwest::Response,
        limit: usize,
        spares: &Spares,
    ) -> Result<Self, HttpError> {
        let origin = response.url().origin().ascii_serialization();
        let too_large = || HttpError::TooLarge { origin: origin.clone(), limit };
        let announced = usize::try_from(response.content_length().unwrap_or(0)).ok().filter(|&size| size <= limit);
        let is_packed =
            response.headers().get("content-encoding").is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"gzip"));
        let announced = announced.ok_or_else(too_large)?;
        let mut body = if is_packed { Vec::with_capacity(announced) } else { spares.take(announced) };
        while let Some(chunk) = response.chunk().await.map_err(|error| HttpError::of(&error, &origin))? {
            if body.len() + chunk.len() > limit {
                return Err(too_large());
            }
            body.extend_from_slice(&chunk);
        }
        let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
        let upgraded = match status.as_u16() {
            101 => Some(response.upgrade().await.map_err(|error| HttpError::of(&error, &origin))?.into()),
            _ => None,
        };
        let mut reply = Self { url, status: status.as_u16(), headers, body, upgraded };
        if is_packed && !reply.body.is_empty() {
            let broken = |error| HttpError::Dropped { origin: origin.clone(), reason: format!("broken gzip: {error}") };
            reply.body = inflate(&reply.body, limit, spares).map_err(broken)?;
        }
        if reply.body.len() > limit { Err(too_large()) } else { Ok(reply) }
    }
}

/// Stops one byte past `limit`. Inflating a whole body into room of the right size is much faster than a stream of chunks.
fn inflate(packed: &[u8], limit: usize, spares: &Spares) -> std::io::Result<Vec<u8>> {
    let stated = packed.last_chunk().map_or(0, |&size| u32::from_le_bytes(size) as usize);
    let mut body = spares.take(if stated <= limit { stated + 1 } else { 0 });
    MultiGzDecoder::new(packed).take(limit as u64 + 1).read_to_end(&mut body)?;
    Ok(body)
}
