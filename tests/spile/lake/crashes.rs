//! A store that dies at each of a run's writes in turn.

use futures::TryStreamExt;
use object_store::ObjectStore;

use super::*;
use crate::jobs::faulty_store::{Death, FaultyStore};

async fn open(store: &FaultyStore, death: Option<Death>) -> Result<Table> {
    Table::open(Place::Store(store.for_run(death), "t".into())).await
}

/// Brings the table to its step 3: two loads of two parts, and then compaction.
async fn run(store: &FaultyStore, death: Option<Death>, spec: &Spec) -> Result<()> {
    let table = open(store, death).await?;
    for step in table.state().map_or(1, |state| state.as_u64().unwrap() + 1)..=2 {
        let parts = [0, 1].map(|part| batch("id Int32; step Int32", &[format!("{},{step}", step + part)]));
        let (load, done) = match table.unfinished().await? {
            Some(found) => (table.resume(&found, spec, &parts[0].schema()).await?.unwrap(), found.parts.len()),
            None => (table.begin(spec, &parts[0].schema(), Value::Null).await?, 0),
        };
        for (number, part) in parts.iter().enumerate().skip(done) {
            add_part(&load, number as u64, part).await?;
        }
        load.commit(Absent::default(), step.into()).await?;
    }
    table.compact().await?;
    table.clean(std::time::Duration::ZERO).await.map(drop)
}

#[tokio::test]
async fn after_any_death_rows_match_the_state_and_the_next_run_finishes() {
    let first = ["1,1", "2,1"];
    for (spec, second) in [
        (Spec::new(Format::Parquet, Write::Replace), &["2,2", "3,2"][..]),
        (Spec::new(Format::Parquet, Write::Append), &["1,1", "2,1", "2,2", "3,2"]),
        (merge(), &["1,1", "2,2", "3,2"]),
    ] {
        let whole = FaultyStore::default();
        run(&whole, None, &spec).await.unwrap();
        for write in 1..=whole.writes() {
            let (store, death) = (FaultyStore::default(), Death { write, takes_effect: true, recovers: false });
            run(&store, Some(death), &spec).await.unwrap_err();
            let table = open(&store, None).await.unwrap();
            if let Some(state) = table.state() {
                let expected = if state == 1 { &first } else { second };
                assert_eq!(query(&table, "SELECT * FROM t").await, expected, "{spec:?}, {death:?}");
            }
            run(&store, None, &spec).await.unwrap();
            assert_eq!(query(&open(&store, None).await.unwrap(), "SELECT * FROM t").await, second, "{death:?}");
            let files: Vec<_> =
                store.files.list(None).map_ok(|file| file.location.to_string()).try_collect().await.unwrap();
            let is_data = |path: &&String| !path.starts_with("t/_spile/commits") && !path.starts_with("t/_delta_log");
            assert_eq!(files.iter().filter(is_data).count(), 1, "{death:?}: {files:?}");
        }
    }
}
