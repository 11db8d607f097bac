//! Plain entity sets: each request selects from the table as it is then.

use std::cmp::Ordering;

use super::feed::Feed;
use super::model::{Origin, Set};
use super::values::Format;
use super::{Call, Outcome, Refusal};
use crate::sim::http;
use crate::sim::select::{Sequence, select};
use crate::sim::table::{RowId, Table};

pub fn count(call: &Call, set: &Set, table: &Table) -> Outcome {
    let rows = select(table, &call.condition(set, call.option("$filter"))?, Sequence::ByKey, usize::MAX, 0);
    Ok(http::response(200, "text/plain; charset=utf-8", rows.len().to_string()))
}

pub fn read(call: &Call, set: &Set, table: &Table) -> Outcome {
    let (skip, top) = call.window()?;
    let served = call.number("$skiptoken")?.unwrap_or(0);
    let page_rows = call.page_rows(!call.options().ignore_page_size);
    let (start, last) = (skip.saturating_add(served), skip.saturating_add(top));
    let end = start.saturating_add(page_rows).min(last).max(start);

    let order = sort_order(call, set)?;
    let is_by_key =
        order.len() <= table.keys.len() && order.iter().zip(&table.keys).all(|(it, key)| *it == (*key, false));
    let is_counted = call.option("$inlinecount") == Some("allpages") || call.option("$count") == Some("true");
    let is_unstable = call.options().unstable_order && order.is_empty() && (skip, top) != (0, usize::MAX);
    let sequence = if is_unstable { Sequence::Scattered } else { Sequence::ByKey };
    let limit = if is_by_key && !is_counted { end.saturating_add(1) } else { usize::MAX };
    let condition = call.condition(set, call.option("$filter"))?;
    let mut rows = select(table, &condition, sequence, limit, call.system.stats().calls);
    if !is_by_key {
        rows.sort_by(|a, b| compare(table, &order, *a, *b));
    }
    let page = &rows[start.min(rows.len())..end.min(rows.len())];
    call.system.count(|stats| stats.rows_read += page.len() as u64);
    let next = (end < rows.len().min(last)).then(|| call.link(set, "$skiptoken", &(end - skip).to_string()));
    let mut reply =
        Feed { next, count: is_counted.then_some(rows.len()), ..Feed::new(set, table, page) }.reply(call)?;
    if call.format == Format::V4 && call.preferred_rows().is_some() && !call.options().ignore_page_size {
        http::add_header(&mut reply, "preference-applied", &format!("odata.maxpagesize={page_rows}"));
    }
    Ok(reply)
}

/// The columns of `$orderby`, each with whether it descends.
fn sort_order(call: &Call, set: &Set) -> Result<Vec<(usize, bool)>, Refusal> {
    let terms = call.option("$orderby").into_iter().flat_map(|list| list.split(','));
    let term = |term: &str| {
        let (name, direction) = term.trim().split_once(' ').unwrap_or((term.trim(), "asc"));
        match (set.property(name)?.origin, direction) {
            (Origin::Column(column), "asc" | "desc") => Ok((column, direction == "desc")),
            _ => Err(format!("Invalid token {direction} in $orderby").into()),
        }
    };
    terms.map(term).collect()
}

fn compare(table: &Table, order: &[(usize, bool)], a: RowId, b: RowId) -> Ordering {
    let (mut left, mut right) = (String::new(), String::new());
    let mut orders = order.iter().map(|&(column, descends)| {
        let (a, b) = (table.cell(a, column, &mut left).unwrap_or(""), table.cell(b, column, &mut right).unwrap_or(""));
        if descends { table.orders[column].compare(b, a) } else { table.orders[column].compare(a, b) }
    });
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}
