//! Replace and append, the life of a load, and upkeep.

use std::fs;
use std::time::Duration;

use serde_json::json;
use spile::lake::Error;

use super::*;
use crate::sap::assert_mentions;

const FORMATS: [Format; 2] = [Format::Parquet, Format::Delta];
const COLUMNS: &str = "id Int32; name Utf8";

fn row(text: &str) -> RecordBatch {
    batch(COLUMNS, &[text])
}

#[tokio::test]
async fn replace_and_append_commit_rows_and_state_together() {
    for format in FORMATS {
        let target = Target::new();
        let table = target.open().await;
        assert!(table.format().is_none() && table.provider().await.is_err());
        table.commit_state(format, json!(0)).await.unwrap();
        assert_eq!((target.open().await.state(), table.schema()), (Some(json!(0)), None));
        for (state, write, text) in [(1, Write::Replace, "1,a"), (2, Write::Replace, "2,b"), (3, Write::Append, "2,b")]
        {
            let load = stage(&table, &Spec::new(format, write), &row(text)).await.unwrap();
            assert_eq!(target.open().await.state(), Some(json!(state - 1)));
            load.commit(Absent::default(), json!(state)).await.unwrap();
        }
        table.commit_state(format, json!(4)).await.unwrap();
        let table = target.open().await;
        assert_eq!((table.format(), table.state(), table.rows()), (Some(format), Some(json!(4)), 2));
        assert_eq!(target.select("*").await, ["2,b", "2,b"]);
        let runs: Vec<_> = table.runs(2).await.unwrap().into_iter().map(|run| (run.state, run.counts)).collect();
        assert_eq!(runs, [(json!(3), counts(1, 0, 0, 0)), (json!(2), counts(1, 0, 1, 0))]);
        assert!(!target.files().iter().any(|path| path.starts_with("_spile/loads")));
    }
}

#[tokio::test]
async fn an_empty_plain_folder_has_one_file_until_rows_come() {
    let (target, spec) =
        (Target::new(), Spec { partition_by: names("name"), ..Spec::new(Format::Parquet, Write::Append) });
    for _ in 0..2 {
        target.load(&spec, COLUMNS, &[]).await;
        assert_eq!((target.data_files().len(), target.select("*").await.len()), (1, 0));
    }
    target.load(&spec, COLUMNS, &["1,a/b", "2,", "3,NULL"]).await;
    let folders: Vec<_> = target.data_files().iter().map(|path| path.split('/').next().unwrap().to_owned()).collect();
    assert_eq!(folders, ["name=", "name=__HIVE_DEFAULT_PARTITION__", "name=a%2Fb"]);
    assert_eq!(target.select("name, id").await, [",2", "NULL,3", "a/b,1"]);
}

#[tokio::test]
async fn files_of_others_are_never_removed_or_mixed_in() {
    for format in FORMATS {
        let (target, spec) = (Target::new(), Spec::new(format, Write::Replace));
        fs::write(target.path().join("notes.txt"), "").unwrap();
        fs::write(target.path().join("theirs.parquet"), "").unwrap();
        assert_mentions(&target.refusal(&spec, COLUMNS, &["1,a"]).await, &["did not write", "theirs.parquet"]);
        fs::remove_file(target.path().join("theirs.parquet")).unwrap();
        target.load(&spec, COLUMNS, &["1,a"]).await;
        let ours = target.data_files().remove(0);
        fs::create_dir(target.path().join("backup")).unwrap();
        fs::copy(target.path().join(&ours), target.path().join("backup").join(&ours)).unwrap();
        target.load(&spec, COLUMNS, &["2,b"]).await;
        target.open().await.clean(Duration::ZERO).await.unwrap();
        let files = target.files();
        assert!(files.contains(&"notes.txt".into()) && files.contains(&format!("backup/{ours}")), "{files:?}");
        assert!(!files.contains(&ours));
    }
}

#[tokio::test]
async fn columns_are_added_and_widened_but_never_lost() {
    for spec in [Spec::new(Format::Parquet, Write::Append), Spec::new(Format::Delta, Write::Append), merge()] {
        let target = Target::new();
        target.load(&spec, "id Int16; net Decimal128(5, 2)", &["1,1.25"]).await;
        target.load(&spec, "id Int16; new Utf8; net Decimal128(3, 1)", &["2,x,2.5"]).await;
        target.load(&spec, "id Int64; new Utf8; net Decimal128(23, 3)", &["9000000000,y,0.125"]).await;
        let expected = ["1,1.250,NULL", "2,2.500,x", "9000000000,0.125,y"];
        assert_eq!(target.select("*").await, expected);
        for (spec, columns, cause) in [
            (spec.clone(), "id Int64; new Utf8", "column net and this load does not"),
            (spec.clone(), "id Int64; new Utf8; net Float64", "net is Decimal128(23, 3) in the target and Float64 now"),
            (Spec { partition_by: names("new"), ..spec.clone() }, "id Int64; new Utf8; net Int16", "partitioned by ()"),
            (history(History::default()), "id Int64; new Utf8; net Int16", "start again"),
        ] {
            assert_mentions(&target.refusal(&spec, columns, &[]).await, &[cause]);
        }
        assert_eq!(target.select("*").await, expected);
    }
}

#[tokio::test]
async fn values_that_a_target_would_cut_are_refused() {
    let (target, spec) = (Target::new(), Spec::new(Format::Delta, Write::Replace));
    let refusal = target.refusal(&spec, "at Timestamp(ns)", &["2024-01-01T00:00:00.000000001"]).await;
    assert_mentions(&refusal, &["column at has nanoseconds"]);
    assert_mentions(&target.refusal(&spec, "span Interval(DayTime)", &[]).await, &["column span", "cast it"]);
}

#[tokio::test]
async fn a_load_continues_from_its_finished_parts() {
    for format in FORMATS {
        let (target, spec, schema) = (Target::new(), Spec::new(format, Write::Append), row("0,").schema());
        let first = stage(&target.open().await, &spec, &row("1,a")).await.unwrap();
        first.part(1).write(&row("2,dropped")).await.unwrap();
        let table = target.open().await;
        let unfinished = table.unfinished().await.unwrap().unwrap();
        assert!(table.resume(&unfinished, &Spec::new(format, Write::Replace), &schema).await.unwrap().is_none());
        let second = table.resume(&unfinished, &spec, &schema).await.unwrap().unwrap();
        assert!(matches!(table.resume(&unfinished, &spec, &schema).await, Err(Error::Conflict)));
        add_part(&second, 2, &row("2,b")).await.unwrap();
        add_part(&first, 3, &row("2,still running")).await.unwrap();

        let unfinished = table.unfinished().await.unwrap().unwrap();
        let parts: Vec<_> = unfinished.parts.iter().map(|part| (part.number, part.note.clone(), part.rows)).collect();
        assert_eq!((&unfinished.plan, parts), (&json!("plan"), vec![(0, json!(0), 1), (2, json!(2), 1)]));
        let third = table.resume(&unfinished, &spec, &schema).await.unwrap().unwrap();
        third.commit(Absent::default(), json!(1)).await.unwrap();
        for overtaken in [first, second] {
            assert!(matches!(overtaken.commit(Absent::default(), json!(2)).await, Err(Error::Conflict)));
            overtaken.discard().await.unwrap();
        }
        assert_eq!(target.select("*").await, ["1,a", "2,b"]);
        assert_eq!(target.data_files().len(), 2);
        assert!(target.open().await.unfinished().await.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_discarded_load_leaves_nothing_and_cannot_commit() {
    for spec in [Spec::new(Format::Parquet, Write::Append), merge()] {
        let target = Target::new();
        let running = stage(&target.open().await, &spec, &row("1,a")).await.unwrap();
        let table = target.open().await;
        table.discard(table.unfinished().await.unwrap().unwrap()).await.unwrap();
        assert_eq!(target.path().read_dir().unwrap().count(), 0);
        assert!(matches!(running.commit(Absent::default(), json!(1)).await, Err(Error::Conflict)));
        target.load(&spec, COLUMNS, &["2,b"]).await;
        assert_eq!(target.select("*").await, ["2,b"]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn of_racing_runs_exactly_one_commits() {
    for format in FORMATS {
        let (target, mut expected) = (Target::new(), Vec::new());
        for round in 0..8 {
            let mut runs = Vec::new();
            for table in [target.open().await, target.open().await, target.open().await] {
                let text = format!("{round},{}", runs.len());
                runs.push(async move {
                    let load = stage(&table, &Spec::new(format, Write::Append), &row(&text)).await?;
                    let committed = load.commit(Absent::default(), json!(text)).await;
                    load.discard().await.ok();
                    committed.map(|_| text)
                });
            }
            for result in futures::future::try_join_all(runs.into_iter().map(tokio::spawn)).await.unwrap() {
                match result {
                    Ok(text) => expected.push(text),
                    Err(error) => assert!(matches!(error, Error::Conflict), "{error}"),
                }
            }
            assert_eq!((expected.len(), &target.select("*").await), (round + 1, &expected));
            assert_eq!(target.open().await.state(), Some(json!(expected[round])));
        }
    }
}

#[tokio::test]
async fn compaction_joins_small_files_and_a_redo_sees_past_it() {
    for format in FORMATS {
        let (target, spec) = (Target::new(), Spec::new(format, Write::Append));
        let redo = Spec { redo: true, ..spec.clone() };
        for text in ["1,a", "2,b", "3,c"] {
            target.load(&spec, COLUMNS, &[text]).await;
        }
        let table = target.open().await;
        let compacted = table.compact().await.unwrap();
        assert_eq!((compacted.removed, compacted.added, table.compact().await.unwrap().removed), (3, 1, 0));
        assert_eq!(target.select("*").await, ["1,a", "2,b", "3,c"]);
        assert_eq!(table.clean(Duration::from_secs(3600)).await.unwrap().files, 0);
        for text in ["4,d", "5,e"] {
            target.load(&redo, COLUMNS, &[text]).await;
            assert_eq!(target.select("*").await, ["1,a", "2,b", text]);
        }
        let table = target.open().await;
        table.compact().await.unwrap();
        assert!(table.clean(Duration::ZERO).await.unwrap().files >= 2);
        assert_eq!((target.data_files().len(), target.select("*").await.len()), (1, 3));
        assert_mentions(&target.refusal(&redo, COLUMNS, &[]).await, &["cannot be repeated"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_state_outlives_the_log_entry_that_committed_it() {
    let target = Target::new();
    target.load(&merge(), COLUMNS, &["1,a"]).await;
    let table = target.open().await;
    for state in 1..=10 {
        table.commit_state(Format::Delta, json!(state)).await.unwrap();
    }
    for version in 0..10 {
        fs::remove_file(target.path().join(format!("_delta_log/{version:020}.json"))).unwrap();
    }
    assert_eq!(target.open().await.state(), Some(json!(10)));
    assert_eq!(target.load(&merge(), COLUMNS, &["1,b"]).await, counts(0, 1, 0, 0));
    fs::remove_dir_all(target.path().join("_delta_log")).unwrap();
    assert_mentions(&target.refusal(&merge(), COLUMNS, &[]).await, &["has lost its _delta_log"]);
}

#[tokio::test]
async fn a_later_format_version_is_refused() {
    for format in FORMATS {
        let (target, spec) = (Target::new(), Spec::new(format, Write::Append));
        target.load(&spec, COLUMNS, &["1,a"]).await;
        let record = target.path().join("_spile/commits/00000000000001000000.json");
        let text = fs::read_to_string(&record).unwrap();
        fs::write(&record, text.replace(r#""format_version":1"#, r#""format_version":2"#)).unwrap();
        assert_mentions(&target.refusal(&spec, COLUMNS, &[]).await, &["format version 2", "upgrade"]);
    }
}
