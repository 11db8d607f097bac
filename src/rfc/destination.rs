//! Where to connect, and who logs on.

use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

use super::RfcError;
use super::connection::dropped;
use crate::config::{Classic, ConfigError, Protection, Server, SystemConfig, Way};
use crate::http::{self, HttpError, Url};

/// A system, the way into it, and who logs on.
#[derive(Clone, Debug)]
pub struct Destination {
    pub way: Way,
    pub client: String,
    /// This may be empty where an SNC name, a certificate or a token tells SAP the user, and so may the password.
    pub user: String,
    pub password: SecretString,
    /// SAP's one-letter language key.
    pub language: char,
    /// For each call, not counting the wait for a free connection.
    pub timeout: Duration,
    pub max_connections: usize,
    /// What WebSocket RFC and SOAP go through.
    pub web: Option<Arc<http::Client>>,
}

impl Destination {
    /// The destination of a configured system. This is when its password and certificates are looked up.
    pub fn of(system: &SystemConfig) -> Result<Self, ConfigError> {
        let web = match &system.way {
            Way::Classic(_) => None,
            Way::Soap => Some(http::Client::new(system)),
            Way::WebSocket(address) => {
                let root = Url::parse(&format!("https://{address}/"));
                Some(http::Client::at(system, root.map_err(|error| ConfigError(format!("wshost: {error}")))?))
            }
        };
        let web = web.transpose().map_err(|error| ConfigError(error.to_string()))?.map(Arc::new);
        Ok(Self {
            way: system.way.clone(),
            client: system.client.clone(),
            user: system.user.clone(),
            password: if system.has_single_sign_on() { SecretString::default() } else { system.password()? },
            language: system.language,
            timeout: system.timeout,
            max_connections: system.max_connections,
            web,
        })
    }

    /// Whether the password and the data are unreadable on their way.
    pub fn is_encrypted(&self) -> bool {
        match &self.web {
            Some(web) => web.url("/").scheme() == "https",
            None => self.way.snc().is_some_and(|snc| snc.protection == Protection::Privacy),
        }
    }

    /// Whether the system is set up for TLS or for SNC at any level, so that nothing may go by plain RFC.
    pub fn is_protected(&self) -> bool {
        self.is_encrypted() || self.way.snc().is_some()
    }

    /// What messages call the other side. It holds no password.
    pub fn address(&self) -> String {
        match &self.way {
            Way::Classic(Classic { server: Server::Application(gateway), .. }) => gateway.address.to_string(),
            Way::Classic(Classic { server: Server::Group(group), .. }) => group.host.clone(),
            Way::WebSocket(address) => address.to_string(),
            Way::Soap => self.web.iter().map(|web| web.url("/").origin().ascii_serialization()).collect(),
        }
    }

    pub(super) fn refused(&self, reason: String) -> RfcError {
        let user = match &self.web {
            Some(web) => web.who(),
            None if self.user.is_empty() => "this SNC name".into(),
            None => self.user.clone(),
        };
        RfcError::Logon { address: self.address(), client: self.client.clone(), user, reason }
    }

    /// Sends the request that `build` makes for the URL of `path`, once. `function` names it in errors.
    pub(super) async fn send(
        &self,
        path: &str,
        function: &str,
        build: impl FnOnce(Url) -> http::Request,
    ) -> Result<http::Reply, RfcError> {
        let web = self.web.as_ref().ok_or_else(|| RfcError::invalid(function, "the destination has no HTTP client"))?;
        let request = http::Request { retry: http::Retry::Never, ..build(web.url(path)) };
        match web.send(&request).await {
            Ok(http::Reply { status: status @ (429 | 502 | 503), .. }) => {
                Err(dropped(self, function, &format!("the server is busy or down (status {status})")))
            }
            Ok(reply) => Ok(reply),
            Err(HttpError::Logon { reason, .. }) => Err(self.refused(reason)),
            Err(HttpError::Dropped { reason, .. }) => Err(dropped(self, function, &reason)),
            Err(HttpError::Timeout { limit, .. }) => {
                Err(RfcError::Timeout { address: self.address(), function: function.into(), limit })
            }
            Err(error) => Err(RfcError::Http(error)),
        }
    }
}
