//! Reading an ODP. The first request runs the extractor and parks its result; later pages come from there.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::feed::{Feed, Marks};
use super::model::Set;
use super::subscriptions::Subscription;
use super::{Call, DeltaLink, Outcome, Refusal};
use crate::sim::extractor::{Extractor, Image};
use crate::sim::http;
use crate::sim::queue::Extraction;

/// How many results stay parked.
const PARKED: usize = 32;

pub type Parked = VecDeque<Arc<Request>>;

/// One run of an extractor.
pub struct Request {
    id: String,
    owner: (String, &'static str),
    extraction: Extraction,
    page_rows: usize,
    /// Where the next delta starts, if changes are tracked.
    token: Option<String>,
    has_link: bool,
    refusals: AtomicU32,
}

/// `token` is the one after which changes are asked for.
pub fn read(call: &Call, set: &Set, extractor: &Extractor, token: Option<&str>) -> Outcome {
    if call.option("$orderby").is_some() {
        return Err(Refusal::unsupported("$orderby"));
    }
    if let Some(skip_token) = call.option("$skiptoken") {
        return fetch(call, set, skip_token.trim_matches('\''));
    }
    let request = Arc::new(open(call, set, extractor, token.map(|token| token.trim_matches('\'')))?);
    let mut parked = call.system.odata.parked.lock();
    parked.push_front(request.clone());
    parked.truncate(PARKED);
    drop(parked);
    std::thread::sleep(Duration::from_millis(call.options().first_page_ms));
    if !call.options().accepted {
        return page(call, set, &request, 0);
    }
    let mut reply = http::response(202, "text/plain", "");
    http::add_header(&mut reply, "location", &format!("{}{}", call.base, link_to(call, set, &request, 0)));
    http::add_header(&mut reply, "retry-after", "0");
    Ok(reply)
}

fn open(call: &Call, set: &Set, extractor: &Extractor, from: Option<&str>) -> Result<Request, Refusal> {
    let (system, options, now) = (call.system, call.options(), call.system.now().to_utc());
    let mut subscriptions = system.odata.subscriptions.lock();
    let id = subscriptions.request_id(now);
    let subscription = subscriptions.of(call, set);
    if subscription.refusals < options.busy_opens {
        subscription.refusals += 1;
        return Err(Refusal::busy("013", "Could not open data access via extraction API RODPS_REPL_ODP_OPEN"));
    }
    subscription.refusals = 0;
    let (mut token, mut has_link, mut page_rows) = (None, true, call.page_rows(true));
    let extraction = if let Some(from) = from {
        let (extraction, reached) = changes(call, set, extractor, subscription, from)?;
        if reached.is_none() {
            subscription.add_token(&id, now, false, extraction.end);
        }
        token = reached.or(Some(id.clone()));
        extraction
    } else {
        let mut extraction = system.extract(extractor, &call.condition(set, call.option("$filter"))?);
        let (skip, top) = call.window()?;
        if (skip, top) != (0, usize::MAX) {
            extraction.rows = extraction.rows.into_iter().skip(skip).take(top).collect();
            page_rows = usize::MAX;
        } else if call.prefers("odata.track-changes") && set.tracks_changes() {
            has_link = !(subscription.is_active && options.second_init_joins);
            if has_link {
                subscription.invalidate_tokens();
            }
            (subscription.is_active, subscription.filter) = (true, call.option("$filter").map(Into::into));
            subscription.add_token(&id, now, true, extraction.end);
            extraction.images = vec![Image::New; extraction.rows.len()];
            token = Some(id.clone());
        }
        extraction
    };
    let owner = (set.name.clone(), call.user);
    Ok(Request { id, owner, extraction, page_rows, token, has_link, refusals: AtomicU32::new(0) })
}

/// The changes after a token, and the token at their end if that is not a new one.
fn changes(
    call: &Call,
    set: &Set,
    extractor: &Extractor,
    subscription: &Subscription,
    from: &str,
) -> Result<(Extraction, Option<String>), Refusal> {
    let options = call.options();
    let held = subscription.tokens.iter().find(|token| token.id == from && token.is_valid);
    let Some((held, newest)) = held.zip(subscription.tokens.last()) else {
        let message = format!("The delta token {from} is not known");
        return Err(Refusal { status: options.bad_token_status, code: "RSODP_ODATA/000".into(), message });
    };
    let is_exact_repeat = held.id != newest.id && !options.repeat_brings_newer;
    let span = held.position..if is_exact_repeat { newest.position } else { usize::MAX };
    let extraction = call.system.extract_delta(extractor, &call.condition(set, subscription.filter.as_deref())?, span);
    let stays = is_exact_repeat || options.idle_token_stays && extraction.end == newest.position;
    Ok((extraction, stays.then(|| newest.id.clone())))
}

/// What the groups of digits mean is not known. Here the first counts pages.
fn link_to(call: &Call, set: &Set, request: &Request, page: usize) -> String {
    let rows = request.page_rows.min(2_000_000_000);
    call.link(set, "$skiptoken", &format!("{}_{page:010}_{rows:010}_0000000001", request.id))
}

fn fetch(call: &Call, set: &Set, skip_token: &str) -> Outcome {
    let parked = call.system.odata.parked.lock();
    let mut own = parked.iter().filter(|request| request.owner == (set.name.clone(), call.user));
    let found = own.find_map(|request| {
        let number: usize = skip_token.strip_prefix(&request.id)?.split('_').nth(1)?.parse().ok()?;
        Some((request.clone(), number))
    });
    drop(parked);
    let (request, number) = found.ok_or_else(|| format!("The skip token {skip_token} is not known"))?;
    if number == 1 && request.refusals.fetch_add(1, Ordering::Relaxed) < call.options().busy_fetches {
        return Err(Refusal::busy("012", "Could not fetch data via extraction API RODPS_REPL_ODP_FETCH_XML"));
    }
    page(call, set, &request, number)
}

fn page(call: &Call, set: &Set, request: &Request, number: usize) -> Outcome {
    let (options, Extraction { table, rows, images, .. }) = (call.options(), &request.extraction);
    let start = number.saturating_mul(request.page_rows).min(rows.len());
    let end = start.saturating_add(request.page_rows).min(rows.len());
    let marks = |row| images.get(row).map_or(("", "0"), |image| marks(*image, options.uncounted_deletes));
    let mut feed = Feed { marks: (start..end).map(marks).collect(), ..Feed::new(set, table, &rows[start..end]) };
    let token = request.token.as_ref().filter(|_| request.has_link);
    match options.delta_link {
        _ if end < rows.len() => feed.next = Some(link_to(call, set, request, number + 1)),
        DeltaLink::Present => feed.delta = token.map(|token| format!("{}?!deltatoken='{token}'", set.name)),
        DeltaLink::InNext => feed.next = token.map(|token| call.link(set, "!deltatoken", token)),
        DeltaLink::Missing => {}
    }
    let mut reply = feed.reply(call)?;
    let paging = (request.page_rows < usize::MAX).then(|| format!("odata.maxpagesize={}", request.page_rows));
    let applied: Vec<_> = request.token.iter().map(|_| "odata.track-changes".into()).chain(paging).collect();
    if !applied.is_empty() && (end == rows.len() || !options.late_echo) {
        http::add_header(&mut reply, "preference-applied", &applied.join(","));
    }
    Ok(reply)
}

fn marks(image: Image, uncounted_deletes: bool) -> Marks {
    match image {
        Image::New => ("C", "1"),
        Image::Before => ("U", "-1"),
        Image::After => ("U", "1"),
        Image::Additive => ("U", "0"),
        Image::Delete if uncounted_deletes => ("D", "0"),
        Image::Delete | Image::Reverse => ("D", "-1"),
    }
}
