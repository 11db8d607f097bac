//! How a system is reached over HTTP: its URL, certificates and OAuth 2 client.

use std::path::PathBuf;

use secrecy::SecretString;
use url::Url;

use super::keys::Keys;
use super::password::Password;

pub(super) const KEYS: [&str; 9] = [
    "url",
    "ca_file",
    "tls_server_name",
    "client_cert",
    "client_key",
    "oauth_client_id",
    "oauth_token_url",
    "oauth_scope",
    "max_reply_size",
];
pub(super) const CLIENT_SECRET_KEYS: [&str; 3] =
    ["oauth_client_secret_env", "oauth_client_secret_file", "oauth_client_secret"];
pub(super) const REFRESH_TOKEN_KEYS: [&str; 3] =
    ["oauth_refresh_token_env", "oauth_refresh_token_file", "oauth_refresh_token"];

const TOKEN_PATH: &str = "/sap/bc/sec/oauth2/token";
const LARGEST_REPLY: usize = 1 << 30;

/// The HTTP settings of a system. The certificates also serve RFC over WebSocket, which needs no `url`.
#[derive(Clone, Debug)]
pub struct HttpConfig {
    /// Its path ends in a slash, and is longer only behind a reverse proxy.
    pub url: Option<Url>,
    /// Certificates to trust beside the operating system's.
    pub ca_file: Option<PathBuf>,
    /// The name that the server's certificate has, where that is not the host's.
    pub server_name: Option<String>,
    /// The PEM files of the client's certificate and its key. They may be one file.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub oauth: Option<OAuthConfig>,
    /// In bytes, after inflating.
    pub max_reply_size: usize,
}

/// An OAuth 2 client. It uses its refresh token if it has one, and else its own credentials.
#[derive(Clone, Debug)]
pub struct OAuthConfig {
    pub token_url: Url,
    pub client_id: String,
    pub scope: Option<String>,
    secret: Password,
    refresh_token: Password,
}

impl OAuthConfig {
    pub fn secret(&self) -> Result<SecretString, String> {
        self.secret.resolve()
    }

    pub fn refresh_token(&self) -> Result<Option<SecretString>, String> {
        self.refresh_token.is_given().then(|| self.refresh_token.resolve()).transpose()
    }
}

impl HttpConfig {
    pub(super) fn new(keys: &Keys) -> Result<Self, String> {
        let url = web_address(keys, "url")?.map(root);
        let identity = match (keys.path("client_cert"), keys.path("client_key")) {
            (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
            (None, Some(_)) => return Err("client_key needs client_cert, the file of its certificate".into()),
            (None, None) => None,
        };
        Ok(Self {
            oauth: oauth(keys, url.as_ref())?,
            url,
            ca_file: keys.path("ca_file"),
            server_name: keys.host("tls_server_name")?,
            identity,
            max_reply_size: keys.number("max_reply_size", 1..=LARGEST_REPLY)?.unwrap_or(LARGEST_REPLY),
        })
    }

    /// Whether a token or a certificate can stand in for user and password.
    pub fn has_own_logon(&self) -> bool {
        self.oauth.is_some() || self.identity.is_some()
    }
}

fn oauth(keys: &Keys, url: Option<&Url>) -> Result<Option<OAuthConfig>, String> {
    let Some(client_id) = keys.text("oauth_client_id") else {
        let stray = keys.settings.keys().find(|key| key.starts_with("oauth_") && keys.text(key).is_some());
        return stray.map_or(Ok(None), |key| Err(format!("{key} needs oauth_client_id")));
    };
    let token_url = web_address(keys, "oauth_token_url")?.or_else(|| url?.join(&TOKEN_PATH[1..]).ok());
    Ok(Some(OAuthConfig {
        token_url: token_url.ok_or("oauth_client_id needs url")?,
        client_id: client_id.into(),
        scope: keys.text("oauth_scope").map(Into::into),
        secret: Password::named(&CLIENT_SECRET_KEYS, keys.settings, keys.folder)?,
        refresh_token: Password::named(&REFRESH_TOKEN_KEYS, keys.settings, keys.folder)?,
    }))
}

/// A wrong value is not quoted back, since it may hold a password.
fn web_address(keys: &Keys, key: &str) -> Result<Option<Url>, String> {
    match keys.text(key).map(Url::parse) {
        None => Ok(None),
        Some(Ok(url)) if !url.username().is_empty() || url.password().is_some() => {
            Err(format!("{key} takes no user or password; they have keys of their own"))
        }
        Some(Ok(url)) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
        Some(_) => Err(format!("{key} takes an address such as \"https://sap.example.com:44300\"")),
    }
}

/// People paste the address of a service or of the launchpad. SAP's own paths start with `/sap/`.
fn root(mut url: Url) -> Url {
    let path = format!("{}/", url.path().trim_end_matches('/'));
    let end = path.to_ascii_lowercase().find("/sap/").map_or(path.len(), |at| at + 1);
    url.set_path(&path[..end]);
    url.set_query(None);
    url.set_fragment(None);
    url
}
