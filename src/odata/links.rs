//! The addresses of requests, and the links from one page to the next.

use std::collections::HashSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::ODataError;

/// Servers differ on what a `+` means, so neither it nor a blank is sent bare.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.').remove(b',').remove(b':').remove(b'(').remove(b')');

fn option(url: &Url, names: &[&str]) -> Option<String> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let mut pairs = url.query()?.split('&').filter_map(|pair| pair.split_once('='));
    pairs.find(|(name, _)| names.contains(&decoded(name).as_ref())).map(|(_, value)| decoded(value).into())
}

/// Adds a query option, unless `url` has it. The rest of the query stays byte for byte.
pub fn with_option(mut url: Url, name: &str, value: &str) -> Url {
    if option(&url, &[name]).is_none() {
        let before = url.query().filter(|query| !query.is_empty()).map(|query| format!("{query}&"));
        url.set_query(Some(&format!("{}{name}={}", before.unwrap_or_default(), utf8_percent_encode(value, ESCAPED))));
    }
    url
}

/// The token of a delta link, without its quotes.
pub fn delta_token(url: &Url) -> Option<String> {
    option(url, &["!deltatoken", "$deltatoken"]).map(|token| token.trim_matches('\'').into())
}

/// Whether a next link is in truth the link to the next delta.
pub fn is_delta_link(url: &Url) -> bool {
    delta_token(url).is_some() && option(url, &["$skiptoken", "$skip"]).is_none()
}

/// Where a link in the reply from `page` leads.
///
/// Behind a proxy, SAP writes links with its own host name. Such a link to the same resource is moved to the address
/// that worked. Any other link to another origin stays as it is, and the HTTP client refuses it.
pub fn resolve(page: &Url, base: Option<&str>, link: &str) -> Result<Url, ODataError> {
    let base = base.filter(|_| !link.starts_with('?')).and_then(|base| page.join(base).ok());
    let url = base.as_ref().unwrap_or(page).join(link);
    let mut url = url.map_err(|error| ODataError::Malformed(format!("it holds a link that is no address: {error}")))?;
    let resource = |url: &Url| {
        let last = url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        percent_decode_str(last).collect::<Vec<_>>()
    };
    url.set_fragment(None);
    if url.origin() != page.origin() && resource(&url) == resource(page) {
        let mut moved = page.clone();
        moved.set_query(url.query());
        return Ok(moved);
    }
    Ok(url)
}

/// The pages that a read has asked for.
#[derive(Default)]
pub struct Trail {
    seen: HashSet<Url>,
    empty_pages: usize,
}

impl Trail {
    /// An extractor may send empty pages while it looks for rows, but not for ever.
    const MOST_EMPTY_PAGES: usize = 2_000;

    pub fn is_new(&self, url: &Url) -> bool {
        !self.seen.contains(url)
    }

    /// Notes a step to `url` from a page of so many rows. Fails if the links go round.
    pub fn step(&mut self, rows: usize, url: &Url) -> Result<(), ODataError> {
        self.empty_pages = if rows == 0 { self.empty_pages + 1 } else { 0 };
        let goes_on = self.empty_pages <= Self::MOST_EMPTY_PAGES && self.seen.insert(url.clone());
        if goes_on { Ok(()) } else { Err(ODataError::LinkLoop) }
    }
}
