//! Requests to one system's OData services.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use url::Url;

use super::xml::Element;
use super::{ODataError, Refusal, resolve, with_option};
use crate::config::SystemConfig;
use crate::http::{Client, HttpError, Reply, Request, Retry, Spares};

const V2_ROOT: &str = "/sap/opu/odata/sap";
const MOST_TRIES_FOR_A_PACKAGE: usize = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// SAP Gateway, the server of a system's OData services.
#[derive(Clone, Debug)]
pub struct Gateway {
    pub http: Arc<Client>,
    pub spares: Spares,
    client: String,
    language: char,
    timeout: Duration,
}

impl Gateway {
    pub fn new(http: Arc<Client>, system: &SystemConfig) -> Self {
        Self {
            http,
            spares: Spares::default(),
            client: system.client.clone(),
            language: system.language,
            timeout: system.timeout,
        }
    }

    /// A clone that keeps its spare bodies to itself, so that they go when it does.
    pub fn for_one_read(&self) -> Self {
        Self { spares: Spares::default(), ..self.clone() }
    }

    /// The address, ending in a slash, of a V2 service's name, or of a path or URL as people copy it from a browser.
    pub fn root_of(&self, service: &str) -> Result<Url, HttpError> {
        let (service, wrong) = (service.trim(), |problem: String| Err(HttpError::Config(problem)));
        let mut url = match Url::parse(service) {
            Ok(url) if url.origin() == self.http.url("/").origin() => self.http.url(&url[url::Position::BeforePath..]),
            Ok(url) if url.has_host() => {
                return wrong("a service must be at the system's url; give only its path".into());
            }
            _ if service.starts_with('/') => self.http.url(service),
            _ if service.trim_matches('.').is_empty() => return wrong("the service has no name".into()),
            _ => {
                let mut url = self.http.url(V2_ROOT);
                url.path_segments_mut().expect("it has a host").push(service.trim_end_matches('/'));
                url
            }
        };
        if let Some((_, other)) = url.query_pairs().find(|(name, value)| name == "sap-client" && *value != self.client)
        {
            return wrong(format!("the service's path names the client {other}, but the system's is {}", self.client));
        }
        let path = format!("{}/", url.path().trim_end_matches("$metadata").trim_end_matches('/'));
        url.set_path(&path);
        url.set_query(None);
        Ok(url)
    }

    fn in_client(&self, url: Url) -> Url {
        with_option(with_option(url, "sap-client", &self.client), "sap-language", &self.language.to_string())
    }

    /// `url` with the options that every request for data has. SAP's links may lack them.
    pub fn for_data(&self, url: Url) -> Url {
        self.in_client(with_option(url, "$format", "json"))
    }

    pub async fn metadata(&self, root: &Url) -> Result<Reply, ODataError> {
        let url = self.in_client(root.join("$metadata").expect("it is a relative path"));
        self.send(Request::get(url).header("accept", "application/xml")).await
    }

    /// A reply with status 200. `prefer` may be empty.
    pub async fn get(&self, url: Url, prefer: &str, retry: Retry) -> Result<Reply, ODataError> {
        let accepted = "application/json, application/atom+xml;q=0.5, application/xml;q=0.4";
        let request = Request { retry, spares: self.spares.clone(), ..Request::get(self.for_data(url)) }
            .header("accept", accepted);
        self.send(if prefer.is_empty() { request } else { request.header("prefer", prefer) }).await
    }

    /// Waits, up to the timeout, for a result that SAP is still working on.
    async fn send(&self, mut request: Request) -> Result<Reply, ODataError> {
        let (end, mut pause, mut tries) = (Instant::now() + self.timeout, FIRST_PAUSE, 0);
        loop {
            let reply = self.http.send(&request).await?;
            tries += 1;
            let error = match ODataError::of(&reply) {
                None => return Ok(reply),
                Some(error) if request.retry == Retry::Never => return Err(error),
                Some(_) if reply.status == 202 => {
                    if let Some(place) = reply.header("location") {
                        request.url = self.in_client(resolve(&reply.url, None, place)?);
                    }
                    ODataError::StillWorking
                }
                Some(ODataError::Refused(refusal))
                    if refusal.has_code(Refusal::NOT_YET_EXTRACTED) && tries < MOST_TRIES_FOR_A_PACKAGE =>
                {
                    ODataError::Refused(refusal)
                }
                Some(error) => return Err(error),
            };
            let wait = reply.retry_after().unwrap_or(pause).max(FIRST_PAUSE);
            if wait > end.saturating_duration_since(Instant::now()) {
                return Err(error);
            }
            tokio::time::sleep(wait).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

/// The plain values in a function's result, by their names, however deep they stand.
pub fn function_result(body: &[u8]) -> Result<BTreeMap<String, String>, ODataError> {
    fn of_json(name: &str, value: &Value) -> Vec<(String, String)> {
        match value {
            _ if name == "__metadata" => Vec::new(),
            Value::Object(members) => members.iter().flat_map(|(name, value)| of_json(name, value)).collect(),
            value => vec![(name.into(), value.as_str().map_or_else(|| value.to_string(), Into::into))],
        }
    }
    fn of_xml(element: &Element) -> Vec<(String, String)> {
        match element.children.is_empty() {
            true => vec![(element.name.clone(), element.text.trim().into())],
            false => element.children.iter().flat_map(of_xml).collect(),
        }
    }
    let json = serde_json::from_slice(body).ok().map(|value| of_json("", &value));
    let values = json.or_else(|| Some(of_xml(&Element::parse(body)?)));
    values
        .map(BTreeMap::from_iter)
        .ok_or_else(|| ODataError::Malformed("it is neither whole JSON nor whole XML".into()))
}
