//! Merge and history, case by case.

use std::fs;

use spile::lake::table::{Inferred, Rows};

use super::*;
use crate::sap::assert_mentions;

const CUSTOMER: &str = "id Int32; city Utf8; name Utf8; kind Utf8; seen Utf8";

fn dimension(inferred: Option<Inferred>) -> Spec {
    history(History { historical: names("city"), fixed: names("kind"), ignored: names("seen"), inferred })
}

#[tokio::test]
async fn a_merge_touches_only_the_files_of_its_keys() {
    const COLUMNS: &str = "id Utf8; name Utf8";
    let target = Target::new();
    for rows in [["a,1", "c,1"], ["d,1", "f,1"], ["g,1", "i,1"], ["j,1", "l,1"]] {
        target.load(&merge(), COLUMNS, &rows).await;
    }
    let before = target.data_files();
    // Its statistics must rule this file out, although it lies between the keys.
    let (path, bytes) = (target.path().join(&before[1]), fs::read(target.path().join(&before[1])).unwrap());
    fs::write(&path, "unreadable").unwrap();
    assert_eq!(target.load(&merge(), COLUMNS, &["a,1", "h,1", "l,2"]).await, counts(1, 1, 0, 1));
    fs::write(&path, bytes).unwrap();
    target.open().await.clean(std::time::Duration::ZERO).await.unwrap();
    let after = target.data_files();
    assert!(after.len() == 4 && after[..3] == before[..3] && after[3] != before[3], "{after:?}");
    assert_eq!(target.load(&merge(), COLUMNS, &["a,1", "l,2"]).await, counts(0, 0, 0, 2));
    assert_eq!(target.data_files(), after);
}

#[tokio::test]
async fn a_full_read_in_any_order_is_merged_across_many_batches_and_files() {
    const ROWS: u64 = 110_000;
    let target = Target::new();
    let spec =
        Spec { max_file_size: Some(200_000), ..history(History { historical: names("a"), ..Default::default() }) };
    let rows: Vec<_> = (0..ROWS).map(|id| format!("{id},0,0")).collect();
    target
        .try_load(&Spec { rows: Rows::Unique, ..spec.clone() }, &batch("id Int64; a Int8; b Int8", &rows))
        .await
        .unwrap();
    assert!(target.data_files().len() > 2);
    let mut rows: Vec<_> =
        (10..ROWS + 10).map(|id| format!("{id},{},{}", u8::from(id % 1000 == 1), u8::from(id % 10 == 2))).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    let load = stage(&target.open().await, &spec, &batch("id Int64; a Int8; b Int8", &rows)).await.unwrap();
    let counted = load.commit(Absent { all: true, ..Default::default() }, Value::Null).await.unwrap();
    assert_eq!(counted, counts(10, 109 + 10_999, 10, ROWS - 10 - 109 - 10_999));
    let sql = "SELECT is_current, valid_from > (SELECT min(valid_from) FROM t), count(*), sum(a), sum(b), min(id) FROM t GROUP BY 1, 2";
    let expected = ["false,false,119,0,0,0", "true,false,109881,0,10999,10", "true,true,119,110,1,1001"];
    assert_eq!(query(&target.open().await, sql).await, expected);
}

#[tokio::test]
async fn rows_with_one_key_must_be_equal() {
    let (target, columns) = (Target::new(), "id Int32; name Utf8");
    assert_eq!(target.load(&merge(), columns, &["1,a", "1,a", "NULL,b"]).await, counts(2, 0, 0, 0));
    assert_mentions(&target.refusal(&merge(), columns, &["3,", "3,NULL"]).await, &["two different rows", "id = '3'"]);
    assert_eq!(target.load(&merge(), columns, &["NULL,c"]).await, counts(0, 1, 0, 0));
    target.load(&Spec::new(Format::Delta, Write::Append), columns, &["1,b"]).await;
    assert_mentions(&target.refusal(&merge(), columns, &["1,c"]).await, &["target has two rows", "id = '1'"]);
}

#[tokio::test]
async fn sums_are_exact_or_an_error() {
    const COLUMNS: &str = "id Int32; net Decimal128(4, 2); count Int16; weight Float64";
    let (target, spec) = (Target::new(), Spec { rows: Rows::Changes { sums: names("net count weight") }, ..merge() });
    let add = async |rows: &[&str]| {
        let load = target.open().await.begin(&spec, &batch(COLUMNS, rows).schema(), Value::Null).await?;
        add_part(&load, 0, &batch(&format!("{COLUMNS}; op UInt8"), rows)).await?;
        load.commit(Absent::default(), Value::Null).await
    };
    add(&["1,10.25,1,0.5,2", "1,NULL,2,0.25,2"]).await.unwrap();
    assert_eq!(add(&["1,-0.50,-4,1,2"]).await.unwrap(), counts(0, 1, 0, 0));
    assert_eq!(add(&["1,1,1,1,2", "1,-1,-1,-1,2"]).await.unwrap(), counts(0, 0, 0, 1));
    assert_mentions(&add(&["1,99,0,0,2"]).await.unwrap_err().to_string(), &["column net", "cannot hold"]);
    assert_mentions(&add(&["1,0,-32768,0,2"]).await.unwrap_err().to_string(), &["column count", "cannot hold"]);
    assert_eq!(target.select("*").await, ["1,9.75,-1,1.75"]);
}

#[tokio::test]
async fn each_kind_of_column_has_its_effect() {
    let (target, spec) = (Target::new(), dimension(None));
    target.load(&spec, CUSTOMER, &["1,Ulm,A,x,0", "2,Ulm,B,x,0", "3,Ulm,C,x,0"]).await;
    let changes = ["1,Kiel,A2,x,1", "2,Ulm,B2,x,1", "3,Ulm,C,x,1"];
    assert_eq!(target.load(&spec, CUSTOMER, &changes).await, counts(0, 2, 0, 1));
    let refusal = target.refusal(&spec, CUSTOMER, &["3,Ulm,C2,x,1", "2,Kiel,B2,y,1"]).await;
    assert_mentions(&refusal, &["fixed column kind", "id = '2'"]);
    let columns =
        "id, city, name, seen, is_current, valid_from = min(valid_from) OVER (), valid_to = max(valid_from) OVER ()";
    let expected = [
        "1,Kiel,A2,1,true,false,NULL",
        "1,Ulm,A,0,false,true,true",
        "2,Ulm,B2,1,true,true,NULL",
        "3,Ulm,C,0,true,true,NULL",
    ];
    assert_eq!(target.select(columns).await, expected);
    assert_mentions(&target.refusal(&merge(), CUSTOMER, &[]).await, &["keeps history"]);
    assert_mentions(&target.refusal(&spec, "id Int32; Valid_From Date32", &[]).await, &["name valid_from"]);
}

#[tokio::test]
async fn the_first_values_of_a_new_column_add_no_version() {
    let target = Target::new();
    target.load(&history(History::default()), "id Int32; name Utf8", &["1,A"]).await;
    assert_eq!(target.load(&dimension(None), CUSTOMER, &["1,Ulm,A,x,0"]).await, counts(0, 1, 0, 0));
    assert_eq!(target.select("city, kind, is_current").await, ["Ulm,x,true"]);
}

#[tokio::test]
async fn an_inferred_member_is_filled_in_place_once() {
    let flagged = format!("{CUSTOMER}; guess Boolean");
    for (inferred, columns, placeholder) in [
        (Inferred::AllNull, CUSTOMER, "1,NULL,NULL,NULL,0"),
        (Inferred::Flag("guess".into()), &flagged, "1,?,?,?,0,true"),
    ] {
        let (target, spec) = (Target::new(), dimension(Some(inferred)));
        target.load(&spec, columns, &[placeholder]).await;
        assert_eq!(target.load(&spec, CUSTOMER, &["1,Ulm,A,x,0"]).await, counts(0, 1, 0, 0));
        assert_eq!(target.select("city, is_current").await, ["Ulm,true"]);
        target.load(&spec, CUSTOMER, &["1,Kiel,A,x,0"]).await;
        assert_eq!(target.select("city, is_current").await, ["Kiel,true", "Ulm,false"]);
    }
}

#[tokio::test]
async fn columns_that_are_constant_in_a_file_or_only_in_its_row_groups_survive_a_rewrite() {
    const COLUMNS: &str = "id Int32; same Utf8; by_group Int32; with_null Utf8; zero Float64";
    let (target, mut spec) = (Target::new(), merge());
    spec.parquet.row_group_rows = 2;
    target.load(&spec, COLUMNS, &["1,x,7,y,0", "2,x,7,y,0", "3,x,8,y,-0", "4,x,8,NULL,0"]).await;
    assert_eq!(target.load(&spec, COLUMNS, &["1,x,7,y,0", "2,z,7,y,0", "4,x,8,NULL,0"]).await, counts(0, 1, 0, 2));
    assert_eq!(target.select("*").await, ["1,x,7,y,0.0", "2,z,7,y,0.0", "3,x,8,y,-0.0", "4,x,8,NULL,0.0"]);
    // No column of this load needs to be read, and only one of its rows is kept.
    assert_eq!(target.load(&spec, COLUMNS, &["5,x,9,y,NULL"; 3]).await, counts(1, 0, 0, 0));
    assert_eq!(target.select("count(*), sum(by_group)").await, ["5,39"]);
}

#[tokio::test]
async fn changes_keep_their_order_when_the_first_delete_comes_in_the_middle_of_a_part() {
    const COLUMNS: &str = "id Int32; name Utf8";
    let (target, spec) = (Target::new(), Spec { rows: Rows::Changes { sums: Vec::new() }, ..merge() });
    let load = target.open().await.begin(&spec, &batch(COLUMNS, &["1,a"]).schema(), Value::Null).await.unwrap();
    let mut part = load.part(0);
    for rows in [["1,a,0", "2,a,0"], ["3,a,0", "1,a,1"], ["2,b,0", "4,a,0"]] {
        part.write(&batch(&format!("{COLUMNS}; op UInt8"), &rows)).await.unwrap();
    }
    part.finish(Value::Null).await.unwrap();
    add_part(&load, 1, &batch(COLUMNS, &["3,b"])).await.unwrap();
    assert_eq!(load.commit(Absent::default(), Value::Null).await.unwrap(), counts(3, 0, 0, 0));
    assert_eq!(target.select("*").await, ["2,b", "3,b", "4,a"]);
}
