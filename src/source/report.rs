//! What reads have done so far, for progress bars, plans and reports.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::decode::Replaced;

/// The progress of all reads of a session, and what their users should be told.
#[derive(Debug, Default)]
pub struct Report {
    watched: AtomicBool,
    rows: AtomicU64,
    expected: AtomicU64,
    notices: Mutex<Vec<String>>,
}

impl Report {
    /// Has full reads ask SAP for their table's size, which costs a call.
    pub fn watch(&self) {
        self.watched.store(true, Relaxed);
    }

    /// Rows read from SAP since the last reset.
    pub fn rows(&self) -> u64 {
        self.rows.load(Relaxed)
    }

    /// An estimate of the rows that will be read, if there is one.
    pub fn expected_rows(&self) -> Option<u64> {
        Some(self.expected.load(Relaxed)).filter(|&expected| expected > 0 && expected >= self.rows())
    }

    /// Remarks on the queries since the last call, such as a filter that cannot match as typed.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock())
    }

    pub fn reset(&self) {
        self.rows.store(0, Relaxed);
        self.expected.store(0, Relaxed);
    }

    pub(crate) fn notice(&self, text: String) {
        // A program that never takes its notices must not grow without end.
        const MOST: usize = 100;
        let mut notices = self.notices.lock();
        if notices.len() < MOST && !notices.contains(&text) {
            notices.push(text);
        }
    }

    pub(super) fn is_watched(&self) -> bool {
        self.watched.load(Relaxed)
    }

    pub(super) fn add_rows(&self, rows: u64) {
        self.rows.fetch_add(rows, Relaxed);
    }

    pub(super) fn expect_rows(&self, rows: u64) {
        self.expected.fetch_add(rows, Relaxed);
    }
}

/// The counts of one read, by name: `calls`, or `replaced_min_dates.aedat`.
#[derive(Debug, Default)]
pub struct Tally(Mutex<BTreeMap<String, u64>>);

impl Tally {
    pub fn counts(&self) -> BTreeMap<String, u64> {
        self.0.lock().clone()
    }

    /// Counts replaced values, and tells the user of those that lost something.
    pub(super) fn replaced(&self, report: &Report, table: &str, field: &str, kind: Replaced, count: u64) {
        self.add(format!("{}.{}", kind.name(), field.to_lowercase()), count);
        // Odd dates and times are replaced by rule. These two lose something that no setting can keep.
        let loss = match kind {
            Replaced::SubMicrosecond => "has timestamps finer than a microsecond; their seventh decimal is dropped",
            Replaced::LoneSurrogate => "holds halves of UTF-16 pairs; each is read as U+FFFD",
            _ => return,
        };
        if count > 0 {
            report.notice(format!("{table}.{field} {loss}"));
        }
    }

    pub(super) fn add(&self, name: impl Into<String>, count: u64) {
        if count > 0 {
            *self.0.lock().entry(name.into()).or_default() += count;
        }
    }
}
