//! Reads one page: a first call that settles its rows, then the calls for its other columns.

use std::collections::BTreeMap;

use arrow::array::UInt32Array;
use futures::future::try_join_all;

use super::Kind;
use super::access::Route;
use super::fetch::{Group, Rows};
use super::join::Keys;
use super::plan::Plan;
use super::range::{Cut, Range};
use super::scan::Reader;
use super::stride;
use crate::abap::Condition;
use crate::decode::Stored;
use crate::source::Error;

/// How often a page is read again because rows came or went between its calls. After that it keeps the rows that every
/// call saw, so that a busy table can't hold a read up.
const MOST_REREADS: u8 = 2;
/// Fields in one condition that asks whether any of them is filled.
const MOST_TESTS: usize = 400;

/// Rows that are being put together.
pub struct Page {
    pub range: Range,
    pub plan: Plan,
    pub keys: Keys,
    /// By the field's place in the table.
    pub columns: BTreeMap<usize, Stored>,
    /// False for a row that one of the calls did not see.
    pub present: Vec<bool>,
    /// Whether a later call had other rows than the first.
    pub changed: bool,
}

/// What the first call for a range led to.
#[derive(Default)]
pub struct Lead {
    pub page: Option<Page>,
    /// The parts of the range that are still to be read; the last is best read first.
    pub rest: Vec<Range>,
    /// Where the pages after this one may end, enough for every connection to have one.
    pub guesses: Vec<Cut>,
}

impl Reader {
    /// Asks for a page of `range`, and for one row more to learn whether that is all.
    pub async fn lead(&self, range: Range, plan: Plan, mut rows: usize) -> Result<Lead, Error> {
        let (condition, wanted) = (range.condition(&self.order), rows);
        loop {
            let mut answer = match self.fetch(&plan.lead, &condition, rows + 1, self.access.sorted).await {
                Err(error) if error.is_overload() && rows > wanted => {
                    return Err(self.scan.table.unreadable(format!(
                        "more rows than SAP can send at once share the part of the key that a condition can name; \
         filter them on another field. {error}"
                    )));
                }
                answer => answer?,
            };
            let Some(keys) = self.keys_of(&answer, plan.lead.route)? else {
                return Ok(Lead { rest: vec![range], ..Lead::default() });
            };
            let key_at = |row| self.order.key_at(&keys.arrays, row);
            let mut guesses = Vec::new();
            let (count, range, rest) = if answer.count == 0 {
                return Ok(Lead::default());
            } else if answer.count <= rows {
                // Later calls need not see what is appended meanwhile.
                let last =
                    Some(key_at(answer.count - 1)).filter(|last| self.access.sorted && self.order.can_send(last));
                (answer.count, last.map_or(range.clone(), |last| range.split_at_key(last).0), Vec::new())
            } else if let Some(last) = self.last_of_sorted_page(&keys) {
                let (low, high) = range.split_at_key(key_at(last));
                let earlier = last - last / 4;
                // A guess falls a little short, since a page that overshoots costs a call of its own.
                let times = 0.95 * self.page_rows() as f64 / (last - earlier) as f64;
                // A page of several calls lets the next one start after its first, which alone keeps connections busy.
                let ahead = 1..self.scan.parallelism().div_ceil(plan.calls());
                let guess = |page| stride::beyond(&self.order, &key_at(earlier), &key_at(last), times * page as f64);
                guesses.extend(ahead.map_while(guess));
                (last + 1, low, vec![high])
            } else if let Some(rest) = self.split_by_sample(&range, &keys) {
                return Ok(Lead { rest, ..Lead::default() });
            } else {
                // These rows share all of the key that a condition can name.
                rows = rows.saturating_mul(2).min(i32::MAX as usize - 1);
                continue;
            };
            answer.values.iter_mut().for_each(|values| values.truncate(count));
            let keys = keys.first(count);
            let columns = plan.lead.columns.iter().copied().zip(answer.values).collect();
            let page = Page { range, plan, keys, columns, present: vec![true; count], changed: false };
            return Ok(Lead { page: Some(page), rest, guesses });
        }
    }

    /// The keys of an answer, or `None` if they did not come whole and the read has turned to a route where they do.
    pub fn keys_of(&self, answer: &Rows, route: Route) -> Result<Option<Keys>, Error> {
        let keys = Keys::new(&answer.keys, answer.count)?;
        match self.access.keys.iter().zip(&answer.keys).find_map(|(&key, stored)| Some((key, stored.faults.first()?))) {
            None => Ok(Some(keys)),
            Some(_) if self.access.has_lines() && route != Route::Lines => {
                self.read_whole_rows();
                Ok(None)
            }
            Some((key, fault)) => Err(self.key_not_whole(key, fault)),
        }
    }

    /// In a sorted answer, the last row whose key can end a page: it can be sent, and the next row has another.
    fn last_of_sorted_page(&self, keys: &Keys) -> Option<usize> {
        let key_at = |row| self.order.key_at(&keys.arrays, row);
        let can_end = |&row: &usize| self.order.can_send(&key_at(row)) && key_at(row) != key_at(row + 1);
        self.access.sorted.then(|| (0..keys.rows - 1).rev().find(can_end))?
    }

    /// An unsorted answer that is full holds any of the range's rows, so it serves only to cut the range: at its middle
    /// key, which halves a range that was sampled evenly, and at its highest, which moves on if it was not.
    fn split_by_sample(&self, range: &Range, keys: &Keys) -> Option<Vec<Range>> {
        const SAMPLE: usize = 500;
        let rows = (0..keys.rows).step_by(keys.rows.div_ceil(SAMPLE));
        let cut = |key: Cut| Some((self.order.sendable_near(key.clone())?, key));
        let mut cuts: Vec<_> = rows.filter_map(|row| cut(self.order.key_at(&keys.arrays, row))).collect();
        cuts.retain(|(cut, _)| range.may_hold(cut));
        cuts.sort();
        let (middle, key) = cuts.get(cuts.len().saturating_sub(1) / 2)?;
        let (low, high) = if middle == key { range.split_at_key(key.clone()) } else { range.split(middle) };
        Some(match cuts.last().filter(|(highest, _)| high.may_hold(highest)) {
            Some((highest, _)) => {
                let (between, top) = high.split(highest);
                vec![top, between, low]
            }
            None => vec![high, low],
        })
    }

    /// Adds the page's other columns. `false` means that its range must be read again.
    pub async fn complete(&self, page: &mut Page) -> Result<bool, Error> {
        if page.plan.calls() > 1 && !self.can_join(page)? {
            self.read_whole_rows();
            return Ok(false);
        }
        let within = page.range.condition(&self.order);
        let Plan { dense, sparse, silent, closing, .. } = &page.plan;
        let (dense, sparse, silent, closing) = (dense.clone(), sparse.clone(), silent.clone(), closing.clone());
        let (dense, sparse, silent) = futures::try_join!(
            try_join_all(dense.into_iter().map(|group| self.read_dense(group, &within))),
            try_join_all(sparse.into_iter().map(|group| self.read_sparse(group, &within))),
            self.read_silent(silent, &within),
        )?;
        let closing = try_join_all(closing.map(|group| self.read_dense(group, &within))).await?;

        let dense = dense.into_iter().chain(closing).map(|answer| (answer, true));
        for ((group, answer), is_dense) in dense.chain(sparse.into_iter().chain(silent).map(|answer| (answer, false))) {
            if !self.join(page, &group, answer, is_dense)? {
                return Ok(false);
            }
        }
        if !self.recover(page, &within).await? {
            return Ok(false);
        }
        page.range.rereads += u8::from(page.changed);
        if page.range.rereads > MOST_REREADS && page.keys.rows > 1 && !page.present.contains(&true) {
            return Err(self.scan.table.unreadable("two calls for the same rows keep returning different keys"));
        }
        Ok(!page.changed || page.range.rereads > MOST_REREADS)
    }

    /// Whether each row has a key of its own. A table's has, unless a key holds units that we could not read.
    pub fn can_join(&self, page: &Page) -> Result<bool, Error> {
        let table = &self.scan.table;
        let is_key = self.access.keys.first().is_some_and(|&key| table.fields()[key].key);
        let is_unique = is_key && table.description.kind != Kind::View && !page.keys.are_lossy;
        Ok(is_unique || page.keys.are_unique()?)
    }

    async fn read_dense(&self, group: Group, within: &Condition) -> Result<(Group, Option<Rows>), Error> {
        let answer = self.fetch(&group, within, 0, self.access.sorted).await?;
        Ok((group, Some(answer)))
    }

    async fn read_sparse(&self, group: Group, within: &Condition) -> Result<(Group, Option<Rows>), Error> {
        let answer = self.fetch(&group, &self.where_filled(&group.columns, within), 0, false).await?;
        Ok((group, Some(answer)))
    }

    /// Reads groups that are most likely empty, after asking for a single row that has any of their fields filled.
    async fn read_silent(&self, groups: Vec<Group>, within: &Condition) -> Result<Vec<(Group, Option<Rows>)>, Error> {
        let columns: Vec<_> = groups.iter().flat_map(|group| group.columns.iter().copied()).collect();
        let keys_only = Group { route: self.access.usual, columns: Vec::new() };
        let mut any_filled = groups.len() == 1;
        for columns in columns.chunks(MOST_TESTS) {
            any_filled =
                any_filled || self.fetch(&keys_only, &self.where_filled(columns, within), 1, false).await?.count > 0;
        }
        if any_filled {
            try_join_all(groups.into_iter().map(|group| self.read_sparse(group, within))).await
        } else {
            Ok(groups.into_iter().map(|group| (group, None)).collect())
        }
    }

    fn where_filled(&self, columns: &[usize], within: &Condition) -> Condition {
        let filled = columns.iter().map(|column| self.filled[column].clone());
        Condition::all([within.clone(), Condition::any(filled)])
    }

    /// Puts a group's values beside the page's keys. A row that a sparse group lacks is initial there; one that a dense
    /// group lacks is gone. `false` means that the page must be read again by another route.
    pub fn join(&self, page: &mut Page, group: &Group, answer: Option<Rows>, is_dense: bool) -> Result<bool, Error> {
        let Some(answer) = answer else {
            page.columns.extend(group.columns.iter().map(|&column| (column, self.initial[&column].clone())));
            return Ok(true);
        };
        let Some(keys) = self.keys_of(&answer, group.route)? else { return Ok(false) };
        if page.keys.equals(&keys) {
            page.columns.extend(group.columns.iter().copied().zip(answer.values));
            return Ok(true);
        }
        let places = page.keys.places_in(&keys)?;
        if is_dense {
            page.changed |= keys.rows != page.keys.rows;
            for row in (0..places.len()).filter(|&row| places[row] as usize == keys.rows) {
                (page.present[row], page.changed) = (false, true);
            }
        }
        let places = UInt32Array::from(places);
        for (&column, values) in group.columns.iter().zip(answer.values) {
            page.columns.insert(column, values.pick(keys.rows, &places, &self.initial[&column].array)?);
        }
        Ok(true)
    }
}
