//! Decides, key by key, which rows go and which come.

use arrow::array::BooleanBufferBuilder;
use arrow::datatypes::Schema;

use super::super::{Counts, Op};
use super::join::Entry;
use super::sorter::{BUCKETS, Sorter};
use super::summary::{self, Kind, Summaries};
use crate::lake::Error;

/// Why a load cannot go on, with the positions of the rows at fault.
pub enum Fault {
    StagedTwice(usize),
    InTableTwice { staged: usize },
    FixedChanged { table: usize, staged: usize },
    SumTooLarge(usize),
    Other(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// A bit for each row of the table, or for each staged row.
pub fn bits(rows: usize) -> BooleanBufferBuilder {
    let mut bits = BooleanBufferBuilder::new(rows);
    bits.append_n(rows, false);
    bits
}

pub struct Decisions {
    /// The table's rows whose key the load has.
    pub brought: BooleanBufferBuilder,
    /// The table's rows that go.
    pub dropped: BooleanBufferBuilder,
    /// The table's rows that stay as past versions. Empty without history.
    pub closed: BooleanBufferBuilder,
    /// The staged rows that join the table.
    pub kept: BooleanBufferBuilder,
    /// Those of them that get other carried numbers.
    pub patched: BooleanBufferBuilder,
    /// For each of those its position and its numbers, in buckets that rise with the position.
    pub patches: Sorter,
    pub counts: Counts,
    is_history: bool,
    /// The carried numbers of the row in the making.
    numbers: Vec<Option<i128>>,
}

pub struct Rules<'a> {
    pub summaries: &'a Summaries,
    pub schema: &'a Schema,
    /// Whether a key may have several changes.
    pub is_ordered: bool,
}

impl Decisions {
    pub fn new(table_rows: usize, staged_rows: usize, is_history: bool) -> Self {
        Self {
            brought: bits(table_rows),
            dropped: bits(table_rows),
            closed: bits(if is_history { table_rows } else { 0 }),
            kept: bits(staged_rows),
            patched: bits(staged_rows),
            patches: Sorter::new(),
            counts: Counts::default(),
            is_history,
            numbers: Vec::new(),
        }
    }

    pub fn insert_all(&mut self) {
        let rows = self.kept.len();
        self.kept.truncate(0);
        self.kept.append_n(rows, true);
        self.counts.inserted = rows as u64;
    }

    pub fn delete(&mut self, row: usize) {
        if self.is_history { &mut self.closed } else { &mut self.dropped }.set_bit(row, true);
        self.counts.deleted += 1;
    }

    /// For one key: `table` has its current row, if any, and `staged` its changes in order.
    pub fn decide(&mut self, rules: &Rules, table: &[Entry], staged: &[Entry]) -> Result<(), Fault> {
        let (summaries, old, new) = (rules.summaries, table.first(), staged[staged.len() - 1]);
        if table.len() > 1 {
            return Err(Fault::InTableTwice { staged: new.position });
        }
        if !rules.is_ordered && staged.iter().any(|other| other.payload != new.payload) {
            return Err(Fault::StagedTwice(new.position));
        }
        let exists = self.reduce(rules, old, staged)?;
        let Some(old) = old else {
            self.counts.inserted += u64::from(exists);
            return if exists { self.keep(summaries, new) } else { Ok(()) };
        };
        self.brought.set_bit(old.position, true);
        if !exists {
            self.delete(old.position);
            return Ok(());
        }
        let is_inferred = old.payload[0] == 1;
        match summaries
            .difference(old.payload, new.payload, &self.numbers)
            .map(|kind| if is_inferred { Kind::Changing } else { kind })
        {
            None | Some(Kind::Ignored) => {
                self.counts.unchanged += 1;
                return Ok(());
            }
            Some(Kind::Fixed) => return Err(Fault::FixedChanged { table: old.position, staged: new.position }),
            Some(Kind::Historical) => self.closed.set_bit(old.position, true),
            Some(Kind::Changing) => {
                self.dropped.set_bit(old.position, true);
                if let Some(valid_from) = self.numbers.last_mut().filter(|_| self.is_history) {
                    *valid_from = summaries.numbers(old.payload).last().flatten().or(*valid_from);
                }
            }
        }
        self.counts.updated += 1;
        self.keep(summaries, new)
    }

    /// Applies the changes to `numbers`, and tells whether a row is left.
    fn reduce(&mut self, rules: &Rules, old: Option<&Entry>, staged: &[Entry]) -> Result<bool, Fault> {
        let (summaries, mut exists) = (rules.summaries, old.is_some());
        self.numbers.clear();
        self.numbers.extend(old.into_iter().flat_map(|old| summaries.numbers(old.payload)));
        self.numbers.resize(summaries.carried.len(), None);
        for change in staged {
            let adds = exists && change.payload[0] == Op::Add as u8;
            for ((number, new), (kind, column)) in
                self.numbers.iter_mut().zip(summaries.numbers(change.payload)).zip(&summaries.carried)
            {
                *number = match adds && kind.is_some() {
                    true => summary::add(*number, new, rules.schema.field(*column).data_type())
                        .ok_or(Fault::SumTooLarge(change.position))?,
                    false => new,
                };
            }
            exists = change.payload[0] != Op::Delete as u8;
        }
        Ok(exists)
    }

    fn keep(&mut self, summaries: &Summaries, row: Entry) -> Result<(), Fault> {
        self.kept.set_bit(row.position, true);
        if summaries.numbers(row.payload).ne(self.numbers.iter().copied()) {
            self.patched.set_bit(row.position, true);
            let numbers: Vec<_> = self.numbers.iter().flat_map(|number| summary::encode(*number)).collect();
            let position = (row.position as u64).to_be_bytes();
            self.patches.push(row.position * BUCKETS / self.kept.len(), &position, &numbers)?;
        }
        Ok(())
    }
}
