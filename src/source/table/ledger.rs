//! The key ranges of a read that have not been handed over yet.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::range::Range;
use crate::abap::Condition;

pub(super) type Entry = u64;

/// What is left of a read. Each row that has not been handed over passes exactly one of its conditions.
#[derive(Debug, Default)]
pub struct Ledger(Mutex<(Entry, BTreeMap<Entry, Condition>)>);

impl Ledger {
    /// The conditions with which another read finishes this one.
    pub fn remaining(&self) -> Vec<Condition> {
        self.0.lock().1.values().cloned().collect()
    }

    /// Puts `pieces` in the place of an entry, in one step.
    pub(super) fn replace(
        &self,
        entry: Option<Entry>,
        pieces: impl IntoIterator<Item = (Range, Condition)>,
    ) -> Vec<(Entry, Range)> {
        let (last, open) = &mut *self.0.lock();
        entry.and_then(|entry| open.remove(&entry));
        let enter = |(range, condition)| {
            *last += 1;
            open.insert(*last, condition);
            (*last, range)
        };
        pieces.into_iter().map(enter).collect()
    }
}
