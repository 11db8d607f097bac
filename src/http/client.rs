//! Sends requests to one system.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::cookie::{CookieStore, Jar};
use reqwest::header::{ACCEPT_ENCODING, COOKIE, SET_COOKIE};
use reqwest::{Method, redirect};
use tokio::sync::{Mutex, Semaphore};
use url::{Host, Url};

use super::logon::Logon;
use super::{HttpError, Reply, Request, Retry, tls_config};
use crate::config::{HttpConfig, SystemConfig};

/// The waits before each new try, unless the server names one.
const BACKOFF: [Duration; 4] =
    [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(6)];
/// A server that asks for a longer wait is down for maintenance.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 8;

/// Bare HTTP/1.1 for the host of `url`, with the system's certificates and the proxy that the environment names.
/// It sends no credentials or cookies, and follows no redirect.
pub fn transport(config: &HttpConfig, url: &Url) -> Result<reqwest::Client, HttpError> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("spile/", env!("CARGO_PKG_VERSION")))
        .http1_only()
        .no_gzip() // A program that uses this crate may turn that feature of reqwest on.
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_keepalive(Duration::from_secs(60));
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if is_local {
        builder = builder.no_proxy();
    }
    builder = match url.scheme() {
        "http" | "ws" => builder.tls_built_in_root_certs(!is_local),
        _ => builder.use_preconfigured_tls(tls_config(config, url.host_str().unwrap_or_default())?),
    };
    builder.build().map_err(|error| HttpError::Config(format!("no HTTP client can be set up: {error:?}")))
}

/// The HTTP client of one system. It talks to the origin of the system's `url` and to no other, keeps at most
/// `max_connections` requests open, and sends nothing more once its logon has been refused.
pub struct Client {
    root: Url,
    origin: String,
    transport: reqwest::Client,
    logon: Logon,
    cookies: Jar,
    slots: Semaphore,
    /// Whether the logon has worked. Until then requests go one at a time, so that a wrong password is tried once.
    is_proven: Mutex<bool>,
    refusal: OnceLock<HttpError>,
    timeout: Duration,
    max_reply_size: usize,
}

impl Client {
    /// Looks up the credentials and reads the certificates, but sends nothing.
    pub fn new(system: &SystemConfig) -> Result<Self, HttpError> {
        let missing = "the system has no url; add one such as url = \"https://sap.example.com:44300\"";
        Self::at(system, system.http.url.clone().ok_or_else(|| HttpError::Config(missing.into()))?)
    }

    /// Like [`new`](Self::new), for another address of the system than its `url`.
    pub fn at(system: &SystemConfig, root: Url) -> Result<Self, HttpError> {
        Ok(Self {
            origin: root.origin().ascii_serialization(),
            transport: transport(&system.http, &root)?,
            logon: Logon::new(system, &root)?,
            root,
            cookies: Jar::default(),
            slots: Semaphore::new(system.max_connections),
            is_proven: Mutex::new(false),
            refusal: OnceLock::new(),
            timeout: system.timeout,
            max_reply_size: system.http.max_reply_size,
        })
    }

    /// The address of `path`, such as `/sap/bc/ping?sap-client=100`, on this system.
    pub fn url(&self, path: &str) -> Url {
        let (path, query) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        let mut url = self.root.clone();
        match path.starts_with(self.root.path()) {
            true => url.set_path(path),
            false => url.set_path(&format!("{}{}", self.root.path(), path.trim_start_matches('/'))),
        }
        url.set_query(query);
        url
    }

    /// The user, OAuth client or certificate that logs on, for messages.
    pub fn who(&self) -> String {
        self.logon.who()
    }

    /// The reply, once it is whole. After the last try, a 429 or 503 is a reply like any other.
    pub async fn send(&self, request: &Request) -> Result<Reply, HttpError> {
        let mut outcome = self.follow(request).await;
        for (tries, backoff) in BACKOFF.into_iter().enumerate() {
            let wait = match (&outcome, request.retry) {
                (Ok(reply @ Reply { status: 429 | 503, .. }), Retry::WhenBusy | Retry::Always) => {
                    reply.retry_after().unwrap_or(backoff)
                }
                (Err(HttpError::Dropped { .. }), Retry::Always) => backoff,
                // A system that cannot be reached to begin with is reported at once.
                (Err(HttpError::Connect { .. }), Retry::WhenBusy | Retry::Always)
                    if tries > 0 || *self.is_proven.lock().await =>
                {
                    backoff
                }
                _ => break,
            };
            if wait > LONGEST_WAIT.min(self.timeout) {
                break;
            }
            tokio::time::sleep(wait).await;
            outcome = self.follow(request).await;
        }
        outcome
    }

    async fn follow(&self, request: &Request) -> Result<Reply, HttpError> {
        let mut url = request.url.clone();
        for _ in 0..MOST_REDIRECTS {
            if url.origin() != self.root.origin() {
                let other = url.origin().ascii_serialization();
                return Err(HttpError::OtherOrigin { origin: self.origin.clone(), other });
            }
            let reply = self.in_turn(request, &url).await?;
            let moves = matches!(reply.status, 307 | 308)
                || (matches!(reply.status, 301..=303) && request.method == Method::GET);
            match reply.header("location").filter(|_| moves).and_then(|place| url.join(place).ok()) {
                Some(next) => url = next,
                None => return Ok(reply),
            }
        }
        Err(HttpError::RedirectLoop { origin: self.origin.clone() })
    }

    async fn in_turn(&self, request: &Request, url: &Url) -> Result<Reply, HttpError> {
        let _slot = self.slots.acquire().await;
        let trial = Some(self.is_proven.lock().await).filter(|is_proven| !**is_proven);
        if let Some(refusal) = self.refusal.get() {
            return Err(refusal.clone());
        }
        let late = |_| HttpError::Timeout { origin: self.origin.clone(), limit: self.timeout };
        let outcome = tokio::time::timeout(self.timeout, self.exchange(request, url)).await.map_err(late)?;
        match (&outcome, trial) {
            (Err(refusal @ HttpError::Logon { .. }), _) => drop(self.refusal.set(refusal.clone())),
            (Ok(Reply { status: 101 | 200..300, .. }), Some(mut is_proven)) => *is_proven = true,
            _ => {}
        }
        outcome
    }

    async fn exchange(&self, request: &Request, url: &Url) -> Result<Reply, HttpError> {
        let mut renew = false;
        loop {
            let mut builder = self.transport.request(request.method.clone(), url.clone());
            for (name, value) in &request.headers {
                builder = builder.header(*name, value);
            }
            if let Some(cookies) = self.cookies.cookies(url).filter(|_| request.in_session && !renew) {
                builder = builder.header(COOKIE, cookies);
            }
            if request.method != Method::GET {
                builder = builder.body(request.body.clone());
            }
            let (builder, is_old_token) = self.logon.sign(builder.header(ACCEPT_ENCODING, "gzip"), renew).await?;
            let response = builder.send().await.map_err(|error| HttpError::of(&error, &self.origin))?;
            let refused = |reason: &str| {
                Err(HttpError::Logon { origin: self.origin.clone(), who: self.who(), reason: reason.into() })
            };
            // Decided before the body is read: losing that must not lead to another try.
            if response.status() == 401 {
                renew = is_old_token;
                if renew { continue } else { return refused("status 401") }
            }
            if request.in_session {
                self.cookies.set_cookies(&mut response.headers().get_all(SET_COOKIE).iter(), url);
            }
            let reply = Reply::read(response, self.max_reply_size, &request.spares).await?;
            return if reply.is_logon_form() { refused("it sent an HTML logon page") } else { Ok(reply) };
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.origin).finish()
    }
}
