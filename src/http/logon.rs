//! The credentials that go with each request.

use std::time::{Duration, Instant};

use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use super::{HttpError, Reply, Spares, transport};
use crate::config::{OAuthConfig, SystemConfig};

const LARGEST_GRANT: usize = 1 << 20;

#[derive(Debug)]
pub(super) enum Logon {
    Basic {
        user: String,
        password: SecretString,
    },
    OAuth(Box<OAuth>),
    /// The TLS handshake has done it.
    Certificate,
}

impl Logon {
    pub fn new(system: &SystemConfig, root: &Url) -> Result<Self, HttpError> {
        Ok(match &system.http.oauth {
            Some(config) => Self::OAuth(OAuth::new(system, config, root)?.into()),
            None if system.http.identity.is_some() && !system.has_password() => Self::Certificate,
            None => {
                let password = system.password().map_err(|error| HttpError::Config(error.to_string()))?;
                Self::Basic { user: system.user.clone(), password }
            }
        })
    }

    pub fn who(&self) -> String {
        match self {
            Self::Basic { user, .. } => user.clone(),
            Self::OAuth(oauth) => format!("the OAuth client {}", oauth.config.client_id),
            Self::Certificate => "the client certificate".into(),
        }
    }

    /// Adds the credentials. Also tells whether they are an old token, which may have expired or been revoked.
    pub async fn sign(&self, request: RequestBuilder, renew: bool) -> Result<(RequestBuilder, bool), HttpError> {
        Ok(match self {
            Self::Basic { user, password } => (request.basic_auth(user, Some(password.expose_secret())), false),
            Self::Certificate => (request, false),
            Self::OAuth(oauth) => {
                let mut tokens = oauth.tokens.lock().await;
                let old = tokens.access.clone().filter(|(_, end)| !renew && end.is_none_or(|end| Instant::now() < end));
                let (token, is_old) = match old {
                    Some((token, _)) => (token, true),
                    None => (oauth.grant(&mut tokens, self.who()).await?, false),
                };
                (request.bearer_auth(token.expose_secret()), is_old)
            }
        })
    }
}

#[derive(Debug)]
pub(super) struct OAuth {
    config: OAuthConfig,
    secret: SecretString,
    /// The token endpoint may be on another host.
    transport: reqwest::Client,
    tokens: Mutex<Tokens>,
}

#[derive(Debug)]
struct Tokens {
    /// With the time at which to get the next.
    access: Option<(SecretString, Option<Instant>)>,
    refresh: Option<SecretString>,
}

#[derive(Default, Deserialize)]
struct Grant {
    access_token: Option<String>,
    refresh_token: Option<String>,
    /// SAP sends it as text.
    expires_in: Option<serde_json::Value>,
    error: Option<String>,
}

impl OAuth {
    fn new(system: &SystemConfig, config: &OAuthConfig, root: &Url) -> Result<Self, HttpError> {
        let (mut config, mut http) = (config.clone(), system.http.clone());
        if config.token_url.origin() != root.origin() {
            http.server_name = None;
        } else if !config.token_url.query_pairs().any(|(name, _)| name == "sap-client") {
            config.token_url.query_pairs_mut().append_pair("sap-client", &system.client);
        }
        Ok(Self {
            secret: config.secret().map_err(HttpError::Config)?,
            tokens: Mutex::new(Tokens { access: None, refresh: config.refresh_token().map_err(HttpError::Config)? }),
            transport: transport(&http, &config.token_url)?,
            config,
        })
    }

    async fn grant(&self, tokens: &mut Tokens, who: String) -> Result<SecretString, HttpError> {
        let OAuthConfig { token_url, client_id, scope, .. } = &self.config;
        let mut form = match &tokens.refresh {
            Some(token) => vec![("grant_type", "refresh_token"), ("refresh_token", token.expose_secret())],
            None => vec![("grant_type", "client_credentials")],
        };
        form.extend(scope.as_deref().map(|scope| ("scope", scope)));
        let origin = token_url.origin().ascii_serialization();
        let request = self.transport.post(token_url.clone()).basic_auth(client_id, Some(self.secret.expose_secret()));
        let response = request.form(&form).send().await.map_err(|error| HttpError::of(&error, &origin))?;
        let reply = Reply::read(response, LARGEST_GRANT, &Spares::default()).await?;
        let grant: Grant = serde_json::from_slice(&reply.body).unwrap_or_default();
        let Some(access) = grant.access_token.filter(|_| reply.status == 200).map(SecretString::from) else {
            let error = grant.error.map(|error| format!(" ({error:.60})")).unwrap_or_default();
            let reason = format!("the token endpoint gave status {} and no token{error}", reply.status);
            return Err(match reply.status {
                429 | 500.. => HttpError::Dropped { origin, reason },
                _ => HttpError::Logon { origin, who, reason },
            });
        };
        let seconds = grant.expires_in.and_then(|seconds| seconds.to_string().trim_matches('"').parse::<u32>().ok());
        let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()) * 9 / 10);
        tokens.refresh = tokens.refresh.take().map(|old| grant.refresh_token.map_or(old, SecretString::from));
        tokens.access = Some((access.clone(), end));
        Ok(access)
    }
}
