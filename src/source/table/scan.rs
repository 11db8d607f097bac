//! Drives the read of a table: a queue of key ranges, and as many pages in flight as there are connections.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, Sender};
use tokio::task::JoinSet;

use super::Table;
use super::access::Access;
use super::currency::Currency;
use super::ledger::{Entry, Ledger};
use super::page::{Lead, Page};
use super::plan::is_filled;
use super::range::{KeyOrder, Range};
use crate::abap::{Condition, ReadOptions};
use crate::decode::{ColumnSpec, Stored};
use crate::source::batches::Constants;
use crate::source::{Error, Tally, spawn};

const MOST_PAGE_ROWS: usize = 20_480;
/// The size of a page that is read to learn from, before anything is known of the columns or the keys.
const FIRST_PAGE_ROWS: usize = 1_000;
/// A page that SAP can't serve at this size is not failing for its size.
const FEWEST_PAGE_ROWS: usize = 8;

/// The batches of each page of a read.
pub type Pages = BoxStream<'static, Result<Vec<RecordBatch>, Error>>;
type Delivery = (Entry, Vec<RecordBatch>);

/// A read of some columns of a table.
#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Arc<Table>,
    /// Places in the table's fields.
    pub columns: Vec<usize>,
    /// Date and time fields that also come as SAP stores them, after the other columns.
    pub stored: Vec<usize>,
    pub options: ReadOptions,
    /// The rows that pass one of these are read. No row may pass two.
    pub conditions: Vec<Condition>,
    /// The read may stop after this many rows.
    pub limit: Option<usize>,
    pub tally: Arc<Tally>,
    /// Whether the rows count as the session's progress.
    pub reports: bool,
}

impl Scan {
    pub fn new(table: Arc<Table>, columns: Vec<usize>, options: ReadOptions) -> Self {
        Self {
            table,
            columns,
            stored: Vec::new(),
            options,
            conditions: vec![Condition::TRUE],
            limit: None,
            tally: Arc::default(),
            reports: true,
        }
    }

    /// A read of the values by which `columns` identify a row. Those that come as stored are last.
    pub fn of_keys(table: Arc<Table>, columns: &[usize], options: ReadOptions) -> Self {
        let (stored, columns) = columns.iter().partition(|&&column| table.fields()[column].needs_stored(&options));
        Self { stored, reports: false, ..Self::new(table, columns, options) }
    }

    pub fn schema(&self) -> SchemaRef {
        let schema = self.table.schema(self.columns.iter().copied(), &self.options);
        let stored = self.stored.iter().map(|&column| self.table.fields()[column].stored_field().into());
        Arc::new(Schema::new(schema.fields().iter().cloned().chain(stored).collect::<Vec<_>>()))
    }

    /// The rows of a full page. SAP holds a page at the table's full width, whichever columns are asked for.
    pub fn page_rows(&self) -> usize {
        (self.options.package_size / self.table.row_bytes()).clamp(1, MOST_PAGE_ROWS)
    }

    /// How many pages are read at a time.
    pub fn parallelism(&self) -> usize {
        if self.limit.is_some_and(|limit| limit <= self.page_rows()) { 1 } else { self.table.system.max_connections() }
    }

    /// Starts to read. Each page goes to whichever stream has room, in no fixed order. A stream ends without an error
    /// only if the whole read succeeded, and dropping every stream cancels the read.
    pub fn start(self, streams: usize) -> Vec<BoxStream<'static, Result<RecordBatch, Error>>> {
        let batches = |pages: Pages| pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten().boxed();
        self.start_pages(streams).0.into_iter().map(batches).collect()
    }

    /// Starts to read page by page. Between two pages, the ledger tells what is left.
    pub fn pages(self) -> (Pages, Arc<Ledger>) {
        let (mut streams, ledger) = self.start_pages(1);
        (streams.remove(0), ledger)
    }

    fn start_pages(self, streams: usize) -> (Vec<Pages>, Arc<Ledger>) {
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..streams).map(|_| mpsc::channel(1)).unzip();
        let (outcome, ledger) = (Arc::new(OnceLock::new()), Arc::new(Ledger::default()));
        let conditions = self.conditions.iter().rev().filter(|condition| **condition != Condition::FALSE);
        let queue =
            ledger.replace(None, conditions.map(|condition| (Range::new(condition.clone()), condition.clone())));
        let (senders, written, kept): (Arc<[_]>, _, _) = (senders.into(), outcome.clone(), ledger.clone());
        let task = Arc::new(spawn(async move {
            written.set(self.run(queue, &kept, senders.clone()).await).ok();
            drop(senders);
        }));
        let stream = |mut receiver: mpsc::Receiver<Delivery>| {
            let (outcome, task, ledger) = (outcome.clone(), task.clone(), ledger.clone());
            let end = stream::once(async move {
                drop(task);
                outcome.get().cloned().unwrap_or_else(|| Err(Error::Internal("the read stopped early".into())))
            });
            stream::poll_fn(move |context| receiver.poll_recv(context))
                .map(move |(entry, batches)| {
                    ledger.replace(Some(entry), []);
                    Ok(batches)
                })
                .chain(end.filter_map(|outcome| async { outcome.err().map(Err) }))
                .boxed()
        };
        (receivers.into_iter().map(stream).collect(), ledger)
    }

    async fn run(
        self,
        mut queue: Vec<(Entry, Range)>,
        ledger: &Ledger,
        outputs: Arc<[Sender<Delivery>]>,
    ) -> Result<(), Error> {
        if queue.is_empty() || self.limit == Some(0) {
            return Ok(());
        }
        let reader = Arc::new(Reader::new(self).await?);
        let (scan, report) = (&reader.scan, &reader.scan.table.system.report);
        let workers = scan.parallelism();
        let (mut tasks, mut delivered, mut is_first, mut _estimate) = (JoinSet::new(), 0, true, None);
        loop {
            while !queue.is_empty() && tasks.len() < workers {
                let plan = if reader.reads_whole_rows() { reader.plan_whole_rows() } else { reader.plan() }?;
                // Until one page has shown which columns are sparse and how long the strings are, it is the only one.
                let learns = is_first && (plan.is_blind || reader.has_strings());
                if learns && !tasks.is_empty() {
                    break;
                }
                let starts_small = learns || (is_first && reader.access.sorted && tasks.is_empty() && workers > 1);
                let rows = reader.page_rows().min(if starts_small { FIRST_PAGE_ROWS } else { usize::MAX });
                let rows = rows.min(scan.limit.map_or(usize::MAX, |limit| limit - delivered));
                let (entry, range) = queue.pop().expect("the queue is not empty");
                let reader = reader.clone();
                tasks.spawn(async move {
                    match reader.lead(range.clone(), plan, rows).await {
                        Ok(lead) => (entry, Step::Led(lead.into())),
                        Err(error) => (entry, Step::Failed(error, range, rows)),
                    }
                });
            }
            let Some(step) = tasks.join_next().await else { return Ok(()) };
            let (entry, step) = step?;
            match step {
                Step::Led(lead) => {
                    let Lead { page, rest, guesses } = *lead;
                    let is_full_read = scan.limit.is_none() && scan.conditions == [Condition::TRUE];
                    if !rest.is_empty() && _estimate.is_none() && is_full_read && scan.reports && report.is_watched() {
                        _estimate = Some(spawn(expect_rows(scan.table.clone())));
                    }
                    let wanted = &guesses[..guesses.len().saturating_sub(queue.len())];
                    let pieces = rest.into_iter().flat_map(|range| range.pieces(wanted));
                    let pieces = pieces.chain(page.as_ref().map(|page| page.range.clone()));
                    let with_condition = |range: Range| (range.clone(), range.condition(&reader.order));
                    queue.extend(ledger.replace(Some(entry), pieces.map(with_condition)));
                    if let Some(page) = page {
                        let (entry, _) = queue.pop().expect("the page's own range came last");
                        let finished = reader.clone().finish(entry, page, outputs.clone());
                        tasks.spawn(async move { (entry, finished.await) });
                    }
                }
                Step::Delivered(rows) => {
                    (delivered, is_first) = (delivered + rows, false);
                    if scan.limit.is_some_and(|limit| delivered >= limit) || outputs.iter().all(Sender::is_closed) {
                        return Ok(());
                    }
                }
                Step::Again(range) => {
                    scan.tally.add("pages_read_again", 1);
                    queue.push((entry, range));
                }
                Step::Failed(error, range, rows) => {
                    if !error.is_overload() || rows < FEWEST_PAGE_ROWS {
                        return Err(error);
                    }
                    scan.tally.add("pages_halved", 1);
                    reader.most_rows.fetch_min(rows / 2, Relaxed);
                    queue.push((entry, range));
                }
            }
        }
    }
}

async fn expect_rows(table: Arc<Table>) {
    table.system.report.expect_rows(table.estimated_rows().await.unwrap_or(0));
}

/// How a task ended. A failure comes with its range and the number of rows that was asked for.
enum Step {
    Led(Box<Lead>),
    Delivered(usize),
    Again(Range),
    Failed(Error, Range, usize),
}

/// What the pages of one read share.
pub struct Reader {
    pub scan: Scan,
    pub schema: SchemaRef,
    pub access: Access,
    pub order: KeyOrder,
    /// The columns to fetch: those of the scan, and those that lead to their currencies.
    pub columns: Vec<usize>,
    /// The initial value of each of them.
    pub initial: HashMap<usize, Stored>,
    /// For those that SAP can be asked it, the condition that they are not initial.
    pub filled: HashMap<usize, Condition>,
    pub currencies: BTreeMap<usize, Currency>,
    pub constants: Constants,
    /// For each column, the leading digits of the overflowed number that was recovered last.
    pub leading_digits: Mutex<HashMap<usize, i128>>,
    most_rows: AtomicUsize,
    /// The most that a row has taken in Arrow.
    row_bytes: AtomicUsize,
    whole_rows: AtomicBool,
}

impl Reader {
    pub async fn new(scan: Scan) -> Result<Self, Error> {
        let table = &scan.table;
        let currencies = Currency::of_all(table, &scan.columns, &scan.options).await?;
        let mut columns: Vec<_> =
            currencies.values().flat_map(Currency::columns).chain(&scan.columns).copied().collect();
        columns.sort_unstable();
        columns.dedup();
        for &column in columns.iter().filter(|&&column| table.is_rounded(column)) {
            table.system.report.notice(format!(
                "{}.{} is FLTP, which this system rounds to fit its slot, to as few as 10 digits; \
                 SAP Note 2246160 lets it send them all",
                table.name(),
                table.fields()[column].name
            ));
        }
        let mut access = Access::to(table, &columns).await?;
        let order = KeyOrder::new(table, &access.keys);
        // Keys are decoded as they are stored, so these travel with them, but cut no pages.
        access.keys.extend(scan.stored.iter().filter(|column| !access.keys.contains(column)).collect::<Vec<_>>());
        let initial =
            |&column: &usize| (column, ColumnSpec::new(&table.fields()[column], scan.options.dates).initial());
        Ok(Self {
            schema: scan.schema(),
            order,
            access,
            initial: columns.iter().map(initial).collect(),
            filled: columns.iter().filter_map(|&column| Some((column, is_filled(&table.fields()[column])?))).collect(),
            columns,
            currencies,
            constants: Constants::default(),
            leading_digits: Mutex::default(),
            most_rows: scan.page_rows().into(),
            row_bytes: 0.into(),
            whole_rows: false.into(),
            scan,
        })
    }

    /// The rows to ask for in the next page.
    pub fn page_rows(&self) -> usize {
        // Several pages are in memory at a time, so each gets a part of the budget there.
        let by_memory = self.scan.options.package_size / (4 * self.row_bytes.load(Relaxed)).max(1);
        self.most_rows.load(Relaxed).min(by_memory).max(1)
    }

    fn has_strings(&self) -> bool {
        self.columns.iter().any(|&column| self.scan.table.fields()[column].length == 0)
    }

    pub fn expect_row_bytes(&self, per_row: usize) {
        self.row_bytes.fetch_max(per_row, Relaxed);
    }

    /// From now on, each page is one call: the rows have turned out not to be joinable.
    pub fn read_whole_rows(&self) {
        self.whole_rows.store(true, Relaxed);
    }

    pub fn reads_whole_rows(&self) -> bool {
        self.whole_rows.load(Relaxed)
    }

    async fn finish(self: Arc<Self>, entry: Entry, mut page: Page, outputs: Arc<[Sender<Delivery>]>) -> Step {
        let (range, rows) = (page.range.clone(), page.keys.rows);
        let batches = match self.complete(&mut page).await {
            Ok(true) => self.batches(page).await,
            Ok(false) => return Step::Again(page.range),
            Err(error) => Err(error),
        };
        let batches = match batches {
            Ok(batches) => batches,
            Err(error) => return Step::Failed(error, range, rows),
        };
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        self.scan.tally.add("pages", 1);
        if self.scan.reports {
            self.scan.table.system.report.add_rows(rows as u64);
        }
        if let Ok((room, _)) = futures::future::select_ok(outputs.iter().map(|output| Box::pin(output.reserve()))).await
        {
            room.send((entry, batches));
        }
        Step::Delivered(rows)
    }
}
