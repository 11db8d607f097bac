//! Random loads give what a list of rows in memory gives.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use futures::stream;
use object_store::memory::InMemory;
use spile::lake::table::{Keys, Op, Rows};

use super::*;

const COLUMNS: &str = "doc Utf8; item Int32; city Utf8; name Utf8; seen Int32; net Int64";

type Key = (u8, u8);

#[derive(Clone, Copy, PartialEq)]
struct Values {
    city: &'static str,
    name: &'static str,
    seen: u8,
    net: i64,
}

fn text((doc, item): Key, Values { city, name, seen, net }: Values) -> String {
    format!("{doc},{item},{city},{name},{seen},{net}")
}

/// Each version has the step in which it began, and each past one the step in which it ended.
#[derive(Clone, Default)]
struct Model {
    current: BTreeMap<Key, (Values, u64)>,
    past: Vec<(Key, Values, u64, u64)>,
}

impl Model {
    fn apply(
        &mut self,
        changes: &[(Key, Values, Op)],
        is_gone: impl Fn(Key) -> bool,
        history: bool,
        step: u64,
    ) -> Counts {
        let mut wanted = BTreeMap::new();
        for &(key, values, op) in changes {
            let row: &mut Option<Values> = wanted.entry(key).or_insert(self.current.get(&key).map(|row| row.0));
            *row = match (op, *row) {
                (Op::Delete, _) => None,
                (Op::Add, Some(old)) => Some(Values { net: old.net + values.net, ..values }),
                _ => Some(values),
            };
        }
        for key in self.current.keys().filter(|key| is_gone(**key)) {
            wanted.entry(*key).or_insert(None);
        }
        let mut counts = Counts::default();
        for (key, new) in wanted {
            let (old, mut since) = (self.current.remove(&key), step);
            match (old, new) {
                (None, None) => {}
                (None, Some(_)) => counts.inserted += 1,
                (Some(_), None) => counts.deleted += 1,
                (Some((old, from)), Some(new))
                    if old == Values { seen: if history { old.seen } else { new.seen }, ..new } =>
                {
                    counts.unchanged += 1;
                    self.current.insert(key, (old, from));
                    continue;
                }
                (Some(_), Some(_)) => counts.updated += 1,
            }
            match old {
                Some((old, from)) if new.is_some_and(|new| new.city == old.city) => since = from,
                Some((old, from)) if history => self.past.push((key, old, from, step)),
                _ => {}
            }
            self.current.extend(new.map(|new| (key, (new, since))));
        }
        counts
    }

    /// With history, each row ends in the rank of its two times among all times.
    fn rows(&self, history: bool) -> Vec<String> {
        let starts = self.current.values().map(|row| row.1);
        let times: BTreeSet<_> = starts.chain(self.past.iter().flat_map(|row| [row.2, row.3])).collect();
        let rank = |time| times.range(..time).count();
        let current = self.current.iter().map(|(key, (values, from))| match history {
            true => format!("{},{},NULL,true", text(*key, *values), rank(*from)),
            false => text(*key, *values),
        });
        let past = self.past.iter().map(|row| format!("{},{},{},false", text(row.0, row.1), rank(row.2), rank(row.3)));
        sorted(current.chain(past).collect())
    }
}

/// The table's rows in the form of [`Model::rows`].
async fn rows(table: &Table) -> Vec<String> {
    let rows = query(table, "SELECT * FROM t").await;
    let times: BTreeSet<_> = rows.iter().flat_map(|row| row.split(',')).filter_map(time).collect();
    let cell = |cell: &str| time(cell).map_or(cell.into(), |time| times.range(..time).count().to_string());
    sorted(rows.iter().map(|row| row.split(',').map(cell).collect::<Vec<_>>().join(",")).collect())
}

fn time(cell: &str) -> Option<chrono::DateTime<chrono::Utc>> {
    cell.parse().ok()
}

/// Now and then stages about half of all keys, or of all documents.
async fn some_keys(random: &mut Rng, load: &Load, with_items: bool) -> (Option<Keys>, Option<Vec<Key>>) {
    if random.u8(..4) > 0 {
        return (None, None);
    }
    let all = (0..8).flat_map(|doc| (0..if with_items { 3 } else { 1 }).map(move |item| (doc, item)));
    let keys: Vec<_> = all.filter(|_| random.bool()).collect();
    let (columns, types) = if with_items { ("item doc", "item Int32; doc Utf8") } else { ("doc", "doc Utf8") };
    let text = |(doc, item): &Key| if with_items { format!("{item},{doc}") } else { doc.to_string() };
    let batch = batch(types, &keys.iter().map(text).collect::<Vec<_>>());
    (Some(load.keys(&names(columns), stream::iter([Ok(batch)])).await.unwrap()), Some(keys))
}

async fn run(seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let (place, is_history) = (Place::Store(Arc::new(InMemory::new()), "lake/t".into()), seed % 2 == 1);
    let base = match is_history {
        true => history(History { historical: names("city"), ignored: names("seen"), ..Default::default() }),
        false => merge(),
    };
    let partition_by = names(["", "city", "item city"][seed as usize % 3]);
    let max_file_size = [None, Some(1), Some(5000)][random.usize(..3)];
    let base = Spec { key: names("doc item"), partition_by, max_file_size, ..base };
    let (mut model, mut before) = (Model::default(), Model::default());
    for step in 0..12 {
        let table = Table::open(place.clone()).await.unwrap();
        let kind =
            [Rows::Unique, Rows::Checked, Rows::Changes { sums: names("net") }][random.usize(..4).min(2)].clone();
        let is_ordered = matches!(kind, Rows::Changes { .. });
        let spec = Spec { rows: kind, redo: random.u8(..6) == 0, ..base.clone() };
        let (mut changes, mut used) = (Vec::new(), BTreeSet::new());
        for _ in 0..random.usize(..24) {
            let (key, city) = ((random.u8(..8), random.u8(..3)), ["Ulm", "a/b", "", "NULL"][random.usize(..4)]);
            let fresh =
                Values { city, name: ["", "NULL"][random.usize(..2)], seen: random.u8(..2), net: random.i64(-1..2) };
            let known = model.current.get(&key).filter(|_| random.bool());
            let values = known.map_or(fresh, |(old, _)| Values { seen: fresh.seen, ..*old });
            if is_ordered || used.insert(key) {
                changes.push((
                    key,
                    values,
                    [Op::Upsert, Op::Add, Op::Delete][if is_ordered { random.usize(..3) } else { 0 }],
                ));
            }
        }
        let load = table.begin(&spec, &batch(COLUMNS, &[""; 0]).schema(), Value::Null).await.unwrap();
        let columns = if is_ordered { &format!("{COLUMNS}; op UInt8") } else { COLUMNS };
        for (number, part) in changes.chunks(8).enumerate().rev() {
            let part: Vec<_> =
                part.iter().map(|(key, values, op)| format!("{},{}", text(*key, *values), *op as u8)).collect();
            add_part(&load, number as u64, &batch(columns, &part)).await.unwrap();
        }
        let all = random.u8(..10) == 0;
        let (live, live_keys) = some_keys(random, &load, true).await;
        let (parents, parent_keys) = some_keys(random, &load, false).await;
        let (spared, spared_keys) = some_keys(random, &load, true).await;
        let has = |keys: &Option<Vec<Key>>, key| keys.as_ref().map(|keys| keys.contains(&key));
        let is_gone = |key: Key| {
            let is_orphan = has(&parent_keys, (key.0, 0)) == Some(true) && has(&spared_keys, key) != Some(true);
            all || has(&live_keys, key) == Some(false) || is_orphan
        };
        if spec.redo {
            model = before;
        }
        before = model.clone();
        let counts = load.commit(Absent { all, live, parents, spared }, step.into()).await.unwrap();
        assert_eq!(counts, model.apply(&changes, is_gone, is_history, step), "seed {seed}, step {step}");
        if random.u8(..4) == 0 {
            table.compact().await.unwrap();
        }
        assert_eq!(rows(&table).await, model.rows(is_history), "seed {seed}, step {step}");
    }
}

#[tokio::test]
async fn random_merges_and_histories_equal_the_model() {
    for seed in 0..12 {
        run(seed).await;
    }
}
