//! Sorts a read's columns into the groups that the calls of one page ask for.

use parking_lot::Mutex;

use super::access::{Route, length_field_width};
use super::fetch::Group;
use super::scan::Reader;
use crate::abap::{Comparison, Condition, DataType, Field};
use crate::source::Error;

/// Sparse columns are grouped with others that are filled about as rarely: never, or up to these shares of the rows.
const TIERS: [f32; 3] = [0.0, 0.02, 0.2];
/// What a row of a reply, and a call's pass over a row of the page, are taken to cost SAP, in cells.
const ROW_COST: f32 = 8.0;
const PASS_COST: f32 = 4.0;

/// For each field of a table, the share of recent rows in which it was not initial.
#[derive(Debug)]
pub struct Sparsity(Mutex<Vec<Option<f32>>>);

impl Sparsity {
    pub fn new(fields: usize) -> Self {
        Self(Mutex::new(vec![None; fields]))
    }

    /// A column that fills is noticed at once; one that empties, over several pages.
    pub fn learn(&self, shares: impl IntoIterator<Item = (usize, f32)>) {
        let mut known = self.0.lock();
        for (column, share) in shares {
            known[column] = Some(share.max(known[column].unwrap_or(0.0) * 0.75));
        }
    }
}

/// The calls of one page. They say nothing of the values: a wrong guess about a column costs time, never exactness.
#[derive(Debug)]
pub struct Plan {
    /// The first call, which decides the page's rows.
    pub lead: Group,
    /// Further groups that are read for every row.
    pub dense: Vec<Group>,
    /// Groups that are read only where one of their fields is not initial.
    pub sparse: Vec<Group>,
    /// Sparse groups that have had no rows so far. One call asks whether any of them has now.
    pub silent: Vec<Group>,
    /// The last call, if there are sparse groups. It shows that a row which they lack was there, and so is initial.
    pub closing: Option<Group>,
    /// Whether knowing the columns' sparsity could give a cheaper plan.
    pub is_blind: bool,
}

impl Plan {
    fn single(lead: Group) -> Self {
        Self { lead, dense: Vec::new(), sparse: Vec::new(), silent: Vec::new(), closing: None, is_blind: false }
    }

    /// The calls that a page usually takes.
    pub fn calls(&self) -> usize {
        1 + self.dense.len() + self.sparse.len() + self.silent.len().min(1) + usize::from(self.closing.is_some())
    }
}

/// The condition that a field holds something, if SAP can be asked that. A NULL fails it, and reads as initial.
pub fn is_filled(field: &Field) -> Option<Condition> {
    let initial = field.initial_text();
    let can_ask = field.is_comparable() && field.takes_literal(&initial);
    can_ask.then(|| Condition::compare(&field.name, Comparison::NotEqual, initial))
}

impl Reader {
    /// The plan for rows that can't be joined, because their key is not unique or does not come whole in DATA.
    pub fn plan_whole_rows(&self) -> Result<Plan, Error> {
        let route = if self.access.has_lines() { Route::Lines } else { self.access.usual };
        if self.width(route, &self.columns) > route.capacity() {
            return Err(self.scan.table.unreadable(format!(
                "it has no unique key to join groups of columns on, and this system returns {} characters a row; \
                 select fewer columns, or ask for SAP Note 2246160",
                route.capacity()
            )));
        }
        Ok(Plan::single(Group { route, columns: self.columns.clone() }))
    }

    pub fn plan(&self) -> Result<Plan, Error> {
        let (fields, usual) = (self.scan.table.fields(), self.access.usual);
        let key_width = self.width(usual, &[]);
        let route = |column: usize| self.access.route(&fields[column], key_width);
        if self.access.keys.iter().any(|&key| self.access.route(&fields[key], 0) != usual)
            || key_width > usual.capacity()
        {
            return self.plan_whole_rows();
        }
        let shares = self.scan.table.description.sparsity.0.lock().clone();
        let (keys, others): (Vec<_>, Vec<_>) =
            self.columns.iter().partition(|column| self.access.keys.contains(column));

        // A slot that may hold half of a RAW value can still prove that there is none.
        let is_halved = |&column: &usize| {
            fields[column].data_type == DataType::Raw
                && route(column) != Route::Lines
                && self.filled.contains_key(&column)
        };
        let (halved, mut dense): (Vec<usize>, Vec<usize>) = others.into_iter().partition(is_halved);
        let mut silent: Vec<_> =
            halved.iter().map(|&column| Group { route: route(column), columns: vec![column] }).collect();
        let mut sparse = Vec::new();

        // One call gives each row as of one moment, which is worth more than its cells.
        let takes_several_calls = self.pack(&dense, &route)?.len() > 1;
        let is_blind = takes_several_calls && dense.iter().any(|&column| shares[column].is_none());
        for tier in TIERS.into_iter().filter(|_| takes_several_calls) {
            let share = |column: usize| shares[column].unwrap_or(1.0);
            let is_rare = |&column: &usize| share(column) <= tier && self.filled.contains_key(&column);
            let rare: Vec<_> = dense.iter().copied().filter(is_rare).collect();
            for group in self.pack(&rare, &route)? {
                let cells = group.columns.len() as f32;
                let rows = group.columns.iter().map(|&column| share(column)).sum::<f32>();
                let saves = rows * (cells + self.access.keys.len() as f32 + ROW_COST) + PASS_COST < cells;
                if saves || (rows == 0.0 && !silent.is_empty()) || (rows == 0.0 && group.route != usual) {
                    dense.retain(|column| !group.columns.contains(column));
                    if rows == 0.0 { &mut silent } else { &mut sparse }.push(group);
                }
            }
        }

        let mut dense = self.pack(&dense, &route)?;
        let keys_only = Group { route: usual, columns: Vec::new() };
        let can_lead = dense.iter().position(|group| group.route == usual || group.route == Route::Lines);
        // An unsorted answer that is too long is thrown away, so it should be no wider than the key.
        let can_lead = can_lead.filter(|_| self.access.sorted || !takes_several_calls);
        let mut lead = can_lead.map_or_else(|| keys_only.clone(), |place| dense.remove(place));
        lead.columns.extend(keys);
        let closing = (sparse.len() + silent.len() > 0).then(|| dense.pop().unwrap_or(keys_only));
        Ok(Plan { lead, dense, sparse, silent, closing, is_blind })
    }

    /// The characters that `columns` and the keys take in a row.
    fn width(&self, route: Route, columns: &[usize]) -> usize {
        let others = columns.iter().filter(|column| !self.access.keys.contains(column));
        others.chain(&self.access.keys).map(|&column| self.column_width(route, column)).sum()
    }

    fn column_width(&self, route: Route, column: usize) -> usize {
        let field = &self.scan.table.fields()[column];
        route.width_of(field) + length_field_width(field)
    }

    /// Packs columns into few groups, widest first. Groups on the usual route come first.
    fn pack(&self, columns: &[usize], route_of: &impl Fn(usize) -> Route) -> Result<Vec<Group>, Error> {
        let mut columns: Vec<_> = columns.iter().map(|&column| (column, route_of(column))).collect();
        columns.sort_by_key(|&(column, route)| {
            (route != self.access.usual, usize::MAX - self.column_width(route, column))
        });
        let mut groups: Vec<(Group, usize)> = Vec::new();
        for (column, route) in columns {
            let width = self.column_width(route, column);
            match groups.iter_mut().find(|(group, used)| group.route == route && used + width <= route.group_width()) {
                Some((group, used)) => {
                    group.columns.push(column);
                    *used += width;
                }
                None => {
                    let used = self.width(route, &[column]);
                    if used > route.capacity() {
                        let name = &self.scan.table.fields()[column].name;
                        return Err(self.scan.table.unreadable(format!(
                            "{name} and the key take {used} characters, and this system returns {} a row; \
                             leave the column out, or ask for SAP Note 2246160",
                            route.capacity()
                        )));
                    }
                    groups.push((Group { route, columns: vec![column] }, used));
                }
            }
        }
        Ok(groups.into_iter().map(|(group, _)| group).collect())
    }
}
