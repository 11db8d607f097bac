//! Who sends a request: by session cookie, OAuth token, password or client certificate.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Certified, Request, Response, add_header, headers};
use crate::sim::system::System;
use crate::sim::{CLIENT, LONG_PASSWORD, PASSWORD, SYSTEM_ID, USER};

/// Another user, on the HTTP port only.
pub const SECOND_USER: &str = "DEMO2";
pub const SECOND_PASSWORD: &str = "demo2";
pub const OAUTH_PATH: &str = "/sap/bc/sec/oauth2/token";
/// The OAuth client, whose tokens stand for the user DEMO. Its secret is also its refresh token.
pub const OAUTH_CLIENT: &str = "DEMO_CLIENT";
pub const OAUTH_SECRET: &str = "demo-secret";

/// The valid session ids and access tokens, each with its user and the number of requests it has left.
#[derive(Default)]
pub struct Logons(HashMap<String, (&'static str, u64)>);

pub struct Logon {
    pub user: &'static str,
    /// The id of a session that this request has opened.
    session: Option<String>,
}

impl Logon {
    pub fn set_cookies(&self, response: &mut Response) {
        add_header(response, "set-cookie", &format!("sap-usercontext=sap-client={CLIENT}; path=/"));
        if let Some(id) = &self.session {
            add_header(response, "set-cookie", &format!("{}{id}; path=/; HttpOnly", session_cookie()));
        }
    }
}

impl System {
    fn issue_secret(&self, user: &'static str) -> String {
        let secret = uuid::Uuid::new_v4().simple().to_string();
        self.logons.lock().0.insert(secret.clone(), (user, self.options.logon_lifetime.unwrap_or(u64::MAX)));
        secret
    }

    fn redeem(&self, secret: &str) -> Option<&'static str> {
        let mut logons = self.logons.lock();
        let (user, requests) = logons.0.get_mut(secret)?;
        *requests = requests.checked_sub(1)?;
        Some(user)
    }
}

fn session_cookie() -> String {
    format!("SAP_SESSIONID_{SYSTEM_ID}_{CLIENT}=")
}

fn authorization<'a>(request: &'a Request, wanted: &str) -> Option<&'a str> {
    let (scheme, credentials) = headers(request, "authorization").next()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case(wanted).then_some(credentials)
}

fn basic(request: &Request) -> Option<(String, String)> {
    let pair = String::from_utf8(BASE64_STANDARD.decode(authorization(request, "Basic")?).ok()?).ok()?;
    pair.split_once(':').map(|(name, password)| (name.into(), password.into()))
}

/// The caller, or the 401 to send. A session cookie counts for more than any credentials beside it.
pub fn log_on(system: &System, request: &Request) -> Result<Logon, Box<Response>> {
    let option = super::query(request).into_iter().find(|(name, _)| name == "sap-client").map(|(_, client)| client);
    let is_our_client = option.as_deref().or(headers(request, "sap-client").next()).is_none_or(|it| it == CLIENT);
    let (name, cookies) = (session_cookie(), headers(request, "cookie").flat_map(|line| line.split(';')));
    let secrets =
        cookies.filter_map(|cookie| cookie.trim().strip_prefix(&name)).chain(authorization(request, "Bearer"));
    if let Some(user) = secrets.filter(|_| is_our_client).find_map(|secret| system.redeem(secret)) {
        return Ok(Logon { user, session: None });
    }
    let user = match basic(request) {
        Some((name, given)) => [(USER, PASSWORD), (USER, LONG_PASSWORD), (SECOND_USER, SECOND_PASSWORD)]
            .into_iter()
            .find_map(|(user, password)| (name.eq_ignore_ascii_case(user) && given == password).then_some(user)),
        None if request.extensions().get::<Certified>().is_some() => Some(USER),
        None => return Err(refusal(system)),
    };
    system.count(|stats| stats.logons += 1);
    let user = user.filter(|_| is_our_client).ok_or_else(|| refusal(system))?;
    Ok(Logon { user, session: Some(system.issue_secret(user)) })
}

fn refusal(system: &System) -> Box<Response> {
    let page = "<html><head><title>Logon Error Message</title></head><body><h1>Logon failed</h1></body></html>";
    let mut response = super::response(401, "text/html; charset=utf-8", page);
    let basic = format!("Basic realm=\"SAP NetWeaver Application Server [{SYSTEM_ID}/{CLIENT}]\"");
    add_header(&mut response, "www-authenticate", if system.options.negotiate { "Negotiate" } else { &basic });
    Box::new(response)
}

/// The token endpoint, for the grants `client_credentials` and `refresh_token`.
pub fn issue_token(system: &System, request: &Request) -> Response {
    system.count(|stats| stats.logons += 1);
    let form: HashMap<_, _> = url::form_urlencoded::parse(request.body()).into_owned().collect();
    let field = |name: &str| form.get(name).map_or("", String::as_str);
    let (client, secret) = basic(request).unwrap_or_else(|| (field("client_id").into(), field("client_secret").into()));
    let (status, error) = match field("grant_type") {
        _ if client != OAUTH_CLIENT || secret != OAUTH_SECRET => (401, "invalid_client"),
        "refresh_token" if field("refresh_token") != OAUTH_SECRET => (400, "invalid_grant"),
        "client_credentials" | "refresh_token" => {
            let token = system.issue_secret(USER);
            return super::json(200, &json!({ "access_token": token, "token_type": "Bearer", "expires_in": 3600 }));
        }
        _ => (400, "unsupported_grant_type"),
    };
    super::json(status, &json!({ "error": error }))
}
