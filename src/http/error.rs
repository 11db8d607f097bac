//! Why a request got no reply that could be handed on.

use std::error::Error;
use std::time::Duration;

/// A failed request. `origin` is the scheme, host and port. No variant holds a password, token or cookie.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HttpError {
    /// The settings cannot be used as they are. Nothing was sent.
    #[error("{0}")]
    Config(String),

    /// No connection came about, so nothing was sent.
    #[error(
        "cannot connect to {origin}: {reason}; check the host and port, that no firewall is in the way, and the \
         variables HTTPS_PROXY and NO_PROXY"
    )]
    Connect { origin: String, reason: String },

    #[error("no secure connection to {origin}: {reason}; {remedy}")]
    Tls { origin: String, reason: String, remedy: &'static str },

    /// The client sends nothing more after this.
    #[error(
        "{origin} refused the logon of {who}: {reason}; check the credentials and the client before trying again, \
         because repeated failures lock the user"
    )]
    Logon { origin: String, who: String, reason: String },

    /// The server may or may not have acted on the request.
    #[error(
        "the connection to {origin} was lost before the reply was whole: {reason}; try again, and if it recurs lower \
         package_size, or have the ICM's TIMEOUT and PROCTIMEOUT raised"
    )]
    Dropped { origin: String, reason: String },

    #[error("{origin} did not answer within {limit:?}; ask for less at a time, or raise the timeout")]
    Timeout { origin: String, limit: Duration },

    #[error("a reply from {origin} is larger than max_reply_size, {limit} bytes; lower package_size, or ask for less")]
    TooLarge { origin: String, limit: usize },

    #[error(
        "{origin} points to {other}, and credentials go to the configured url only; if that is a logon page, ask for \
         a user or a service without single sign-on, and if it is the system's proper address, set url to it"
    )]
    OtherOrigin { origin: String, other: String },

    #[error("the redirects of {origin} go round in a loop")]
    RedirectLoop { origin: String },
}

impl HttpError {
    /// Sorts a failure of the transport. Its own message names the whole URL, so only its cause is shown.
    pub fn of(error: &reqwest::Error, origin: &str) -> Self {
        let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
        let (origin, reason) = (origin.into(), causes.last().map(ToString::to_string).unwrap_or_default());
        let remedy = if reason.contains("not valid for name") || reason.contains("NotValidForName") {
            "use a name that the certificate has in url, or give that name as tls_server_name"
        } else if reason.contains("invalid peer certificate") {
            "if a private CA issued the server's certificate, give the CA's certificate as ca_file"
        } else if reason.contains("received fatal alert") {
            "the server may want a client certificate that it trusts; check client_cert and client_key"
        } else if reason.contains("corrupt message") {
            "this port may speak plain HTTP; check url"
        } else if error.is_connect() {
            return Self::Connect { origin, reason };
        } else {
            return Self::Dropped { origin, reason };
        };
        Self::Tls { origin, reason, remedy }
    }
}
