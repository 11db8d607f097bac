//! Loads of what changed since a mark.

use super::nightly::{DOCS, Nightly};
use crate::sap::{Sap, generation};

const BY_DATES: &str =
    "[jobs.docs]\ntable = 'ZDOC'\nto = 'docs'\nincremental = { created = 'ERDAT', changed = 'AEDAT' }\n";

#[tokio::test]
async fn same_day_changes_and_skipped_nights_lose_nothing() {
    let nightly = Nightly::with_docs(50, BY_DATES);
    assert_eq!(nightly.run("docs", &[]).await.position.unwrap(), "2024-03-10 12:00:00");
    nightly.upsert("ZDOC", "ID=000001 ERDAT=20240101 AEDAT=20240310 CITY=SameDay");
    nightly.upsert("ZDOC", "ID=000051 ERDAT=20240309 CITY=CommittedLate");
    nightly.upsert("ZDOC", "ID=000052 ERDAT=20240314 CITY=Skipped");
    nightly.set_clock("2024-03-20T02:00:00+01:00");
    let outcome = nightly.run("docs", &[]).await;
    assert_eq!((outcome.rows_read, outcome.counts.inserted, outcome.counts.updated), (3, 2, 1));
    nightly.assert_equal("docs", "zdoc").await;

    nightly.set_clock("2024-03-21T02:00:00+01:00");
    let idle = nightly.run("docs", &[]).await;
    assert_eq!((idle.rows_read, idle.position.unwrap().as_str()), (0, "2024-03-21 02:00:00"));
}

#[tokio::test]
async fn deletes_are_found_by_a_scan_of_keys_alone() {
    let nightly = Nightly::with_docs(50, &format!("{BY_DATES}deletes = true"));
    nightly.run("docs", &[]).await;
    nightly.delete("ZDOC", "ID=000007");
    let before = nightly.sap.reads("ZDOC").len();
    assert_eq!(nightly.counts("docs", &[]).await, [0, 0, 1, 0]);
    let reads = nightly.sap.reads("ZDOC").split_off(before);
    assert!(
        reads.iter().all(|read| read.fields == ["ID"] || read.condition.contains("AEDAT >= '20240309'")),
        "{reads:?}"
    );
    nightly.assert_equal("docs", "zdoc").await;
}

#[tokio::test]
async fn a_timestamp_is_compared_in_utc() {
    let fields = ["ID,X,CHAR,2,0", "STAMP,,DEC,15,0"];
    let sap = Sap::new(generation(3)).table("ZDOC", &fields, &["A,20240310000000"]);
    let job = "[jobs.docs]\ntable = 'ZDOC'\nto = 'docs'\nincremental = { timestamp = 'STAMP', overlap = '10m' }";
    let nightly = Nightly::on(sap, job);
    nightly.set_clock("2024-03-10T12:00:00+09:00");
    nightly.run("docs", &[]).await;
    nightly.upsert("ZDOC", "ID=B STAMP=20240310025500");
    assert_eq!(nightly.counts("docs", &[]).await, [1, 0, 0, 0]);
}

#[tokio::test]
async fn change_documents_show_what_the_table_does_not() {
    let job = "[jobs.k]\ntable = 'KNA1'\ncolumns = 'NAME1'\nto = 'k'\nincremental.change_documents = 'DEBI'";
    let nightly = Nightly::new(generation(3), job);
    nightly.set_clock("2090-03-10T12:00:00+01:00");
    nightly.upsert("KNA1", "KUNNR=0000000007 NAME1=Before");
    nightly.run("k", &[]).await;
    nightly.upsert("KNA1", "KUNNR=0000000007 NAME1=After");
    nightly.upsert("CDHDR", "OBJECTCLAS=DEBI OBJECTID=0000000007 CHANGENR=9000000001 UDATE=20900310");
    assert_eq!(nightly.counts("k", &[]).await, [0, 1, 0, 0]);
    assert_eq!(nightly.rows("SELECT name1 FROM lake.k WHERE kunnr = '0000000007'").await, ["After"]);
}

#[tokio::test]
async fn the_items_of_a_changed_parent_are_replaced() {
    let items = ["MANDT,X,CLNT,3,0", "ID,X,NUMC,6,0", "LINE,X,NUMC,2,0", "KIND,,CHAR,1,0"];
    let job = "[jobs.items]\ntable = 'ZITEM'\nto = 'items'\nincremental = { parent = 'ZDOC', changed = 'AEDAT' }";
    for (filter, left) in [("where=", "000001,01,C"), ("where=KIND <> 'C'", "000001,01,A")] {
        let mut nightly = Nightly::with_docs(2, job);
        let rows = ["100,000001,01,A", "100,000001,02,A", "100,000002,01,A", "100,000002,02,A"];
        nightly.sap = nightly.sap.table("ZITEM", &items, &rows);
        nightly.run("items", &[filter]).await;
        nightly.upsert("ZDOC", "ID=000001 AEDAT=20240310");
        nightly.upsert("ZITEM", "ID=000001 LINE=01 KIND=C");
        nightly.upsert("ZITEM", "ID=000001 LINE=03 KIND=B");
        nightly.delete("ZITEM", "ID=000001 LINE=02");
        nightly.delete("ZITEM", "ID=000002 LINE=02");
        nightly.run("items", &[filter]).await;
        let landed = nightly.rows("SELECT id, line, kind FROM lake.items").await;
        assert_eq!(landed, [left, "000001,03,B", "000002,01,A", "000002,02,A"]);
    }
}

#[tokio::test]
async fn a_new_parameter_value_brings_its_older_rows_too() {
    let nightly = Nightly::with_docs(6, &format!("{BY_DATES}where = 'PRICE >= @Least'"));
    assert_eq!(nightly.counts("docs", &["@Least=5"]).await, [2, 0, 0, 0]);
    assert_eq!(nightly.counts("docs", &["@Least=3"]).await, [2, 0, 0, 0]);
    assert_eq!(nightly.counts("docs", &["@Least=3"]).await, [0, 0, 0, 0]);
}

#[tokio::test]
async fn a_field_added_in_sap_is_filled_in_every_row() {
    let mut nightly = Nightly::with_docs(2, BY_DATES);
    nightly.run("docs", &[]).await;
    let rows = ["100,000001,20240101,00000000,City 1,B,1.50,x", "100,000002,20240101,00000000,City 2,A,2.50,"];
    nightly.sap = nightly.sap.table("ZDOC", &[&DOCS[..], &["NOTE,,CHAR,5,0"]].concat(), &rows);
    nightly.run("docs", &[]).await;
    nightly.assert_equal("docs", "zdoc").await;
    assert_eq!(nightly.run("docs", &[]).await.rows_read, 0);
}
