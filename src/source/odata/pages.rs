//! Drives the read of an entity set: page after page, each fetched while the one before is decoded.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use futures::future::RemoteHandle;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::mpsc::{self, Sender};

use super::read::Plan;
use super::window::Window;
use super::{Page, Read};
use crate::decode::{DecodedPage, PageError, PageSpec, decode_page, peek_next_link};
use crate::http::{Reply, Retry, Url};
use crate::odata::{Gateway, ODataError, Trail, is_delta_link, resolve, with_option};
use crate::source::{Error, spawn};

const TRACK_CHANGES: &str = "odata.track-changes";

type Pending = RemoteHandle<Result<Reply, ODataError>>;

impl Read {
    /// Starts to read. The stream ends without an error only if the whole read succeeded, and dropping it cancels it.
    pub fn pages(self) -> BoxStream<'static, Result<Page, Error>> {
        let (sender, mut receiver) = mpsc::channel(1);
        let task = spawn(async move { Pager::new(self).run(sender).await });
        let end = stream::once(task).filter_map(|outcome| async { outcome.err().map(Err) });
        stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(end).boxed()
    }
}

struct Pager {
    read: Arc<Read>,
    gateway: Gateway,
    plan: Plan,
    schema: SchemaRef,
    window: Option<Window>,
    trail: Trail,
}

impl Pager {
    fn new(read: Read) -> Self {
        let plan = read.plan();
        let window = (!plan.order.is_empty()).then(|| Window::new(read.page_rows));
        let gateway = read.entities.service.gateway.for_one_read();
        Self { schema: read.schema(), gateway, read: read.into(), plan, window, trail: Trail::default() }
    }

    async fn run(mut self, output: Sender<Page>) -> Result<(), Error> {
        let (read, mut delivered) = (self.read.clone(), 0);
        let (limit, failed) = (read.limit.filter(|_| !read.is_delta()), |error| read.entities.failed(error));
        if self.plan.filter.matches_nothing || limit == Some(0) {
            return Ok(());
        }
        let mut reply = self.first_reply().await?;
        loop {
            let (url, tracked) = (reply.url.clone(), is_tracked(&reply));
            // With a limit, the next page may not be needed.
            let early = peek_next_link(&reply.body).filter(|_| limit.is_none());
            let early = early.and_then(|link| self.link(&url, None, &link).ok());
            let early = early.filter(|next| !is_delta_link(next) && self.trail.is_new(next));
            let early = early.map(|next| (next.clone(), self.fetch(next)));

            let mut decoded = self.decode(reply.body).await?;
            let links = std::mem::take(&mut decoded.links);
            let link =
                |link: Option<String>| link.map(|link| self.link(&url, links.base.as_deref(), &link)).transpose();
            let (mut next, mut delta_link) = (link(links.next).map_err(failed)?, link(links.delta).map_err(failed)?);
            delta_link = next.take_if(|next| is_delta_link(next)).filter(|_| delta_link.is_none()).or(delta_link);
            let (rows, deleted) = (decoded.rows, std::mem::take(&mut decoded.deleted));
            let batch = self.batch(decoded, next.is_some())?;
            delivered += batch.num_rows();

            if limit.is_some_and(|limit| delivered >= limit) {
                next = None;
            } else if next.is_none() && self.window.as_mut().map_or(Ok(false), Window::advance).map_err(failed)? {
                next = Some(self.url());
            }
            let pending = match (next, early) {
                (None, _) => None,
                (Some(next), early) => {
                    self.trail.step(rows, &next).map_err(failed)?;
                    Some(early.filter(|(url, _)| *url == next).map_or_else(|| self.fetch(next), |(_, early)| early))
                }
            };
            let page = Page { batch, deleted, delta_link: delta_link.filter(|_| pending.is_none()), tracked };
            let Some(pending) = output.send(page).await.ok().and(pending) else { return Ok(()) };
            reply = pending.await.map_err(failed)?;
        }
    }

    async fn first_reply(&mut self) -> Result<Reply, Error> {
        let entities = self.read.entities.clone();
        let url = match &self.read.link {
            Some(link) => self.link(&entities.service.url_of(&entities.set().name), None, link),
            None => Ok(self.url()),
        };
        let url = url.and_then(|url| self.trail.step(1, &url).map(|()| url)).map_err(|error| entities.failed(error))?;
        match self.fetch(url).await {
            Err(error) if error.may_be_about_options() && !self.read.is_delta() => self.ask_for_less(error).await,
            outcome => outcome.map_err(|error| entities.failed(error)),
        }
    }

    /// A service may refuse options that its `$metadata` allows. It is then asked with the filter alone, and then
    /// without any of those that only save time.
    async fn ask_for_less(&mut self, error: ODataError) -> Result<Reply, Error> {
        let entities = self.read.entities.clone();
        let (set, mut refused) = (entities.set(), self.url());
        let filtered = Plan { filter: std::mem::take(&mut self.plan.filter), ..Plan::default() };
        for (plan, without) in [(filtered, "$select, $orderby and $top"), (Plan::default(), "pushdown")] {
            (self.plan, self.window) = (plan, None);
            if std::mem::replace(&mut refused, self.url()) == refused {
                continue;
            }
            match self.fetch(self.url()).await {
                Err(again) if again.may_be_about_options() => {}
                outcome => {
                    entities
                        .service
                        .system
                        .report
                        .notice(format!("{} is read without {without}, since {error}", set.name));
                    return outcome.map_err(|error| entities.failed(error));
                }
            }
        }
        let error = entities.failed(error);
        Err(match &set.required[..] {
            [] if set.is_addressable => error,
            [] => Error::Config(format!("{error}; the service offers this set only through a parent entity")),
            required => Error::Config(format!("{error}; the set needs a filter on {}", required.join(" and "))),
        })
    }

    /// The address of the first page, or of the current window.
    fn url(&self) -> Url {
        let (service, set) = (&self.read.entities.service, self.read.entities.set());
        let (condition, tests) = (self.read.condition.as_deref(), &self.plan.filter.tests);
        let condition =
            condition.map(|condition| if tests.is_empty() { condition.into() } else { format!("({condition})") });
        let filter: Vec<_> = condition.into_iter().chain(tests.iter().cloned()).collect();
        let order: Vec<_> = self.plan.order.iter().map(|&column| set.properties[column].field.name.as_str()).collect();
        let number =
            |number: Option<usize>| number.filter(|&number| number > 0).map(|it| it.to_string()).unwrap_or_default();
        let options = [
            ("$select", self.plan.select.clone().unwrap_or_default()),
            ("$filter", filter.join(" and ")),
            ("$orderby", order.join(",")),
            ("$skip", number(self.window.as_ref().map(Window::skip))),
            ("$top", number(self.window.as_ref().map(Window::top).or(self.plan.top))),
        ];
        let options = options.iter().filter(|(_, value)| !value.is_empty());
        service
            .gateway
            .for_data(options.fold(service.url_of(&set.name), |url, (name, value)| with_option(url, name, value)))
    }

    fn link(&self, page: &Url, base: Option<&str>, link: &str) -> Result<Url, ODataError> {
        Ok(self.gateway.for_data(resolve(page, base, link)?))
    }

    fn fetch(&self, url: Url) -> Pending {
        let gateway = self.gateway.clone();
        let size = format!("odata.maxpagesize={}", self.window.as_ref().map_or(self.read.page_rows, Window::top));
        let prefer = match (self.read.track_changes, self.plan.top) {
            (true, _) => format!("{TRACK_CHANGES}, {size}"),
            // A page size would have SAP extract everything in the background.
            (_, Some(_)) => String::new(),
            _ => size,
        };
        self.read.tally.add("calls", 1);
        spawn(async move { gateway.get(url, &prefer, Retry::Always).await })
    }

    /// The read's columns, then the keys that the window goes by, then the stored columns.
    async fn decode(&self, mut body: Vec<u8>) -> Result<DecodedPage, Error> {
        let (read, entities, spares) = (self.read.clone(), &self.read.entities, self.gateway.spares.clone());
        let columns = [&read.columns[..], &self.plan.order].concat();
        let decode = move || {
            let (properties, options) = (&read.entities.set().properties, &read.options);
            let page =
                decode_page(&mut body, PageSpec { properties, columns: &columns, stored: &read.stored, options });
            spares.put(body);
            page
        };
        tokio::task::spawn_blocking(decode).await?.map_err(|error| match error {
            PageError::CutOff => entities.failed(ODataError::CutOff),
            PageError::Malformed(problem) => entities.failed(ODataError::Malformed(problem)),
            PageError::Value { property, key, problem } => {
                Error::Value { table: entities.set().name.clone(), field: property, key, problem }
            }
        })
    }

    /// The rows of a page that are new.
    fn batch(&mut self, mut page: DecodedPage, has_next_link: bool) -> Result<RecordBatch, Error> {
        let (read, name) = (&self.read, &self.read.entities.set().name);
        let report = &read.entities.service.system.report;
        let keys: Vec<_> = page.columns.drain(read.columns.len()..read.columns.len() + self.plan.order.len()).collect();
        let repeated = self.window.as_mut().map_or(Ok(0), |window| window.take(&keys, has_next_link))?;
        page.count_replaced(repeated, &read.options.dates, |property, kind, count| {
            read.tally.replaced(report, name, property, kind, count);
        });
        if let Some(property) = page.absent.first().filter(|_| read.link.is_some()) {
            let problem =
                format!("a change lacks {property}, and only changes that hold the whole entity can be applied");
            return Err(read.entities.failed(ODataError::Malformed(problem)));
        }
        for property in page.absent {
            report.notice(format!("{name} sent rows without {property}, which is read as null or unset there"));
        }
        if read.reports {
            report.add_rows((page.rows - repeated) as u64);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(page.rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), page.columns, &options)?;
        Ok(batch.slice(repeated, page.rows - repeated))
    }
}

fn is_tracked(reply: &Reply) -> bool {
    let mut applied = reply.headers.get_all("preference-applied").into_iter().filter_map(|value| value.to_str().ok());
    applied.any(|applied| applied.contains("track-changes"))
}
