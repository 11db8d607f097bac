//! Finds the rows that match a condition, without looking at those that its key bounds rule out.

use std::ops::Range;

use super::condition::{Bounds, Condition};
use super::table::{Column, RowId, Table};

/// Fewer rows are tested one by one.
const SMALLEST_SPLIT: usize = 8;
/// How often a range is halved for a condition on later key fields only, while that fixes none of them.
const PATIENCE: u8 = 5;

#[derive(Clone, Copy)]
pub enum Sequence {
    ByKey,
    /// From all over the matches.
    Scattered,
    /// Neighbours, from a random start.
    Clustered,
}

/// Neighbouring rows, and what is left to test in them.
struct Piece {
    id: fn(usize) -> RowId,
    rows: Range<usize>,
    condition: Condition,
}

impl Piece {
    fn get(&self, table: &Table, number: usize, buffer: &mut String) -> Option<RowId> {
        let row = (self.id)(number);
        let hidden = matches!(row, RowId::Generated(_)) && !table.hidden.is_empty() && table.hidden.contains(&number);
        (!hidden && self.condition.matches(table, row, buffer)).then_some(row)
    }
}

/// The first `limit` matches. Unless they are sorted, which ones those are changes with `seed`.
pub fn select(table: &Table, condition: &Condition, sequence: Sequence, limit: usize, seed: u64) -> Vec<RowId> {
    let constants = table.columns.iter().map(|column| match column {
        Column::Constant(value) => Some((value.as_str(), value.as_str())),
        Column::Computed(_) => None,
    });
    let folded = condition.narrow(table, &constants.collect::<Vec<_>>());
    let (mut generated, mut stored) = (Vec::new(), Vec::new());
    seek(table, Piece { id: RowId::Generated, rows: 0..table.generated, condition: folded }, PATIENCE, &mut generated);
    let all_stored = Piece { id: RowId::Stored, rows: 0..table.stored.len(), condition: condition.clone() };
    seek(table, all_stored, PATIENCE, &mut stored);
    if let Sequence::ByKey = sequence {
        return merge(table, in_order(table, &generated), in_order(table, &stored)).take(limit).collect();
    }
    generated.append(&mut stored);
    unsorted(table, &generated, sequence, seed).take(limit).collect()
}

/// Every row, in key order.
pub fn all(table: &Table) -> Vec<RowId> {
    select(table, &Condition::Always(true), Sequence::ByKey, usize::MAX, 0)
}

/// Halves `piece` for as long as the keys of its first and last row help to decide the condition.
fn seek(table: &Table, piece: Piece, patience: u8, found: &mut Vec<Piece>) {
    let Piece { id, rows, condition } = piece;
    if rows.is_empty() {
        return;
    }
    let key = |number| -> Vec<String> {
        let cell = |&column| table.cell(id(number), column, &mut String::new()).unwrap_or("").to_owned();
        table.keys.iter().map(cell).collect()
    };
    let shared = |a: &[String], b: &[String]| a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let (first, last) = (key(rows.start), key(rows.end - 1));
    let fixed = shared(&first, &last);
    let mut bounds: Vec<Bounds> = vec![None; table.fields.len()];
    for (place, &column) in table.keys.iter().enumerate().take(fixed + 1) {
        bounds[column] = Some((&first[place], &last[place]));
    }
    let condition = condition.narrow(table, &bounds);
    if let Condition::Always(false) = condition {
        return;
    }
    let middle = rows.start.midpoint(rows.end);
    let patience = match table.keys[fixed..].iter().position(|&column| condition.mentions(column)) {
        Some(0) => Some(PATIENCE),
        Some(_) if shared(&first, &key(middle)).max(shared(&key(middle), &last)) > fixed => Some(patience),
        Some(_) => patience.checked_sub(1),
        None => None,
    };
    match patience {
        Some(patience) if rows.len() >= SMALLEST_SPLIT => {
            seek(table, Piece { id, rows: rows.start..middle, condition: condition.clone() }, patience, found);
            seek(table, Piece { id, rows: middle..rows.end, condition }, patience, found);
        }
        _ => found.push(Piece { id, rows, condition }),
    }
}

fn in_order<'a>(table: &'a Table, pieces: &'a [Piece]) -> impl Iterator<Item = RowId> + 'a {
    pieces.iter().flat_map(move |piece| {
        let mut buffer = String::new();
        piece.rows.clone().filter_map(move |number| piece.get(table, number, &mut buffer))
    })
}

fn merge(
    table: &Table,
    generated: impl Iterator<Item = RowId>,
    stored: impl Iterator<Item = RowId>,
) -> impl Iterator<Item = RowId> {
    let place = |row| match row {
        RowId::Generated(number) => number,
        RowId::Stored(index) => table.find_generated(&table.stored[index]).unwrap_or_else(|place| place),
    };
    let mut generated = generated.peekable();
    let mut stored = stored.map(move |row| (place(row), row)).peekable();
    std::iter::from_fn(move || {
        let next = generated.peek().map_or(usize::MAX, |&row| place(row));
        stored.next_if(|&(place, _)| place <= next).map(|(_, row)| row).or_else(|| generated.next())
    })
}

/// Visits every row of `pieces` once, by stepping through them as a ring.
fn unsorted<'a>(
    table: &'a Table,
    pieces: &'a [Piece],
    sequence: Sequence,
    seed: u64,
) -> impl Iterator<Item = RowId> + 'a {
    let mut total = 0;
    let ends: Vec<usize> = pieces.iter().map(|piece| (total += piece.rows.len(), total).1).collect();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut at = random.usize(..total.max(1));
    let mut step = match sequence {
        Sequence::Scattered => total * random.usize(300..700) / 1000,
        _ => [1, total.saturating_sub(1)][random.usize(..2)],
    };
    while total > 0 && common_divisor(step, total) != 1 {
        step += 1;
    }
    let mut buffer = String::new();
    (0..total).filter_map(move |_| {
        at = (at + step) % total;
        let index = ends.partition_point(|&end| end <= at);
        pieces[index].get(table, pieces[index].rows.end - (ends[index] - at), &mut buffer)
    })
}

fn common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
