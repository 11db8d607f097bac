//! Full loads in each way of writing, and what a target refuses.

use spile::job::Status;
use spile::sim::Fault;

use super::nightly::{DOCS, Nightly, outcomes};
use crate::sap::{Sap, assert_mentions, generation};

const MERGE: &str = "[jobs.docs]\ntable = 'zdoc'\nto = 'docs'\nwrite = 'merge'\n";

fn examples() -> String {
    include_str!("../../../data/jobs/tables.toml").replace("[defaults]\nsystem = \"demo\"", "")
}

#[tokio::test]
async fn the_example_window_takes_its_day_in_both_spellings() {
    for day in ["@LastDate=20240101", "@LastDate=2024-01-01"] {
        let nightly = Nightly::new(generation(3), &examples());
        nightly.upsert("VBAK", "VBELN=OLD ERDAT=20231231");
        nightly.upsert("VBAK", "VBELN=CHANGED ERDAT=20200101 AEDAT=20240101");
        nightly.upsert("VBAK", "VBELN=NEW ERDAT=20240101");
        let outcome = nightly.run("orders_since", &[day]).await;
        let wanted = "SELECT vbeln FROM sim.vbak
            WHERE (erdat >= DATE '2024-01-01' AND aedat = DATE '1970-01-01') OR aedat >= DATE '2024-01-01'";
        let landed = nightly.rows("SELECT vbeln FROM lake.orders_since").await;
        assert_eq!(landed, nightly.sap.sorted(wanted).await);
        assert_eq!(["OLD", "CHANGED", "NEW"].map(|key| landed.contains(&key.into())), [false, true, true]);
        let unchanged = nightly.rows("SELECT count(*) FROM lake.orders_since WHERE aedat = DATE '1970-01-01'").await;
        assert_eq!([outcome.replaced_dates["aedat"].to_string()], unchanged[..]);
    }
}

#[tokio::test]
async fn the_example_expression_reads_since_yesterday_in_the_jobs_time_zone() {
    let nightly = Nightly::new(generation(3), &examples());
    for row in ["VBELN=A ERDAT=20900227", "VBELN=B ERDAT=20900228", "VBELN=C ERDAT=20200101 AEDAT=20900301"] {
        nightly.upsert("VBAK", row);
    }
    // In Tokyo it is March already.
    let jobs = nightly.process(&["timezone=Asia/Tokyo"], None).at("2090-02-28T20:00:00Z".parse().unwrap());
    assert_eq!(outcomes(&jobs, "orders_yesterday").await[0].status, Status::Ok);
    assert_eq!(nightly.rows("SELECT vbeln FROM lake.orders_yesterday").await, ["B", "C"]);
}

#[tokio::test]
async fn the_example_merge_reports_one_changed_and_one_new_customer() {
    let nightly = Nightly::new(generation(3), &examples());
    assert_eq!(nightly.counts("customers", &[]).await, [20, 0, 0, 0]);
    let first = nightly.rows("SELECT min(kunnr) FROM sim.kna1").await.remove(0);
    nightly.upsert("KNA1", &format!("KUNNR={first} NAME1=Renamed"));
    nightly.upsert("KNA1", "KUNNR=0000099999 NAME1=New");
    assert_eq!(nightly.counts("customers", &[]).await, [1, 1, 0, 19]);
    let columns = "SELECT kunnr, name1, ort01, erdat FROM";
    assert_eq!(
        nightly.rows(&format!("{columns} lake.customers")).await,
        nightly.rows(&format!("{columns} sim.kna1")).await
    );
}

#[tokio::test]
async fn replace_and_append_in_both_formats() {
    for format in ["format=parquet", "format=delta"] {
        let nightly = Nightly::with_docs(5, "[jobs.docs]\ntable = 'ZDOC'\nto = 'docs'\npartition_by = 'KIND'");
        nightly.run("docs", &[format]).await;
        nightly.delete("ZDOC", "ID=000001");
        nightly.run("docs", &[format]).await;
        assert_eq!(nightly.rows("SELECT id FROM lake.docs WHERE kind = 'B'").await, ["000003", "000005"]);
        nightly.run("docs", &[format, "write=append"]).await;
        assert_eq!(nightly.rows("SELECT count(*), count(DISTINCT id) FROM lake.docs").await, ["8,4"]);
    }
}

#[tokio::test]
async fn absent_rows_leave_only_with_deletes_and_never_for_a_filter_or_a_failure() {
    let nightly = Nightly::with_docs(6, MERGE);
    nightly.run("docs", &[]).await;
    nightly.delete("ZDOC", "ID=000001");
    assert_eq!(nightly.counts("docs", &[]).await, [0, 0, 0, 5]);
    assert_eq!(nightly.counts("docs", &["deletes=true", "where=KIND = 'A'"]).await, [0, 0, 1, 3]);
    nightly.assert_equal("docs", "zdoc").await;

    nightly.sap.sim.on_read(|_, read| (!read.no_data).then(|| Fault::Dump("DBIF_RSQL_SQL_ERROR".into())));
    assert_mentions(&nightly.error("docs", &["deletes=true"]).await, &["DBIF_RSQL_SQL_ERROR"]);
    assert_eq!(nightly.rows("SELECT count(*) FROM lake.docs").await, ["5"]);
}

#[tokio::test]
async fn history_versions_overwrites_and_guards_by_the_kind_of_column() {
    let job = "[jobs.docs]\ntable = 'ZDOC'\nto = 'docs'\nwrite = 'history'\ndeletes = true
        history = { historical = ['CITY'], fixed = ['KIND'], ignored = ['AEDAT'] }";
    let nightly = Nightly::with_docs(4, job);
    nightly.run("docs", &[]).await;
    nightly.upsert("ZDOC", "ID=000001 ERDAT=20240101 CITY=Bonn KIND=B PRICE=1.50");
    nightly
        .sap
        .sim
        .change("ZDOC", &[&[("ID", "000002"), ("ERDAT", "20240101"), ("CITY", "City 2"), ("KIND", "A")]], &[])
        .unwrap();
    nightly.delete("ZDOC", "ID=000003");
    assert_eq!(nightly.counts("docs", &[]).await, [0, 2, 1, 1]);
    assert_eq!(
        nightly.rows("SELECT id, city, price, is_current, valid_to IS NULL FROM lake.docs").await,
        [
            "000001,Bonn,1.50,true,true",
            "000001,City 1,1.50,false,false",
            "000002,City 2,0.00,true,true",
            "000003,City 3,3.50,false,false",
            "000004,City 4,4.50,true,true"
        ]
    );
    nightly.upsert("ZDOC", "ID=000001 ERDAT=20240101 CITY=Bonn KIND=X PRICE=1.50");
    assert_mentions(&nightly.error("docs", &[]).await, &["kind", "000001"]);
}

#[tokio::test]
async fn keys_that_replacement_makes_equal_stay_apart() {
    let fields = ["ID,X,CHAR,2,0", "DAY,X,DATS,8,0", "AT,X,TIMS,6,0", "N,,INT4,10,0"];
    let rows = ["A,99991231,235959,1", "A,99990101,235959,2", "A,20991231,235959,3", "A,20991231,240000,4"];
    let nightly = Nightly::on(Sap::new(generation(3)).table("ZDOC", &fields, &rows), &format!("{MERGE}columns = 'N'"));
    assert_eq!(nightly.counts("docs", &[]).await, [4, 0, 0, 0]);
    nightly.upsert("ZDOC", "ID=A DAY=99990101 AT=235959 N=20");
    nightly.delete("ZDOC", "ID=A DAY=20991231 AT=240000");
    assert_eq!(nightly.counts("docs", &["deletes=true", "where=ID = 'A'"]).await, [0, 1, 1, 2]);
    assert_eq!(
        nightly.rows("SELECT n, day, day_stored FROM lake.docs").await,
        ["1,2099-12-31,99991231", "20,2099-12-31,99990101", "3,2099-12-31,20991231"]
    );
}

#[tokio::test]
async fn a_key_that_is_not_unique_fails_the_run() {
    let nightly = Nightly::with_docs(4, MERGE);
    assert_mentions(&nightly.error("docs", &["key=KIND"]).await, &["kind"]);
    assert_mentions(&nightly.error("docs", &["key=KINT"]).await, &["did you mean KIND"]);
    assert_mentions(&nightly.error("docs", &["columns=ID,CITI"]).await, &["CITI", "did you mean city"]);
    assert_eq!(nightly.counts("docs", &[]).await, [4, 0, 0, 0]);
}

#[tokio::test]
async fn a_target_refuses_another_origin_key_rule_or_condition() {
    let mut nightly = Nightly::with_docs(4, &format!("{MERGE}incremental.created = 'ERDAT'\nwhere = 'KIND = @Kind'"));
    nightly.run("docs", &["@Kind=A"]).await;
    for (change, wanted) in [
        ("table=VBAK", "holds table ZDOC"),
        ("key=CITY", "key = \"id\""),
        ("min_date_replacement=null", "min_date_replacement"),
        ("where=KIND <> @Kind", "where = \"KIND = @Kind\""),
    ] {
        assert_mentions(&nightly.error("docs", &["@Kind=A", change]).await, &[wanted, "to start again"]);
    }
    let other = Sap::new(generation(3)).table("ZDOC", &DOCS, &["100,000009,20240101,00000000,Elsewhere,A,1.00"]);
    nightly.jobs += &format!("\n{}", other.sim.config_toml().replace("systems.sim", "systems.qa"));
    assert_mentions(&nightly.error("docs", &["@Kind=A", "system=qa"]).await, &["system sim", "reads qa"]);
    assert_eq!(nightly.rows("SELECT id FROM lake.docs").await, ["000002", "000004"]);
}

#[tokio::test]
async fn columns_are_named_in_each_style() {
    let nightly = Nightly::new(generation(3), "[jobs.k]\ntable = 'KNA1'\ncolumns = 'NAME1'\nwrite = 'merge'\nto = 'k'");
    for (style, wanted) in [
        ("code", ["name1", "kunnr"]),
        ("prefixed_code", ["kna1~name1", "kna1~kunnr"]),
        ("code_and_text", ["name1_Name", "kunnr_Customer"]),
        ("text_and_code", ["Name_name1", "Customer_kunnr"]),
        ("text", ["Name", "Customer"]),
    ] {
        let arguments = [format!("column_names={style}"), format!("to={style}")];
        let arguments = [arguments[0].as_str(), &arguments[1]];
        nightly.run("k", &arguments).await;
        assert_eq!(nightly.counts("k", &arguments).await, [0, 0, 0, 20]);
        let schema = nightly.process(&arguments, None).target("k").await.unwrap().1.schema().unwrap();
        assert_eq!(Vec::from_iter(schema.fields().iter().map(|field| field.name())), wanted);
    }
}

#[tokio::test]
async fn queries_run_after_what_they_read_and_a_failure_stops_only_its_readers() {
    let jobs = format!(
        "[jobs.total]\nsql = 'SELECT kind, sum(price) AS price FROM lake.docs GROUP BY 1'\nto = 'total'
         [jobs.orphan]\nsql = 'SELECT * FROM lake.broken'\nto = 'orphan'
         [jobs.broken]\ntable = 'NO_SUCH'\nto = 'broken'\n{MERGE}"
    );
    let mut nightly = Nightly::with_docs(4, &jobs);
    let mut ended = outcomes(&nightly.process(&[], None), "*").await;
    ended.sort_by_key(|outcome| outcome.job.clone());
    let statuses = Vec::from_iter(ended.iter().map(|outcome| outcome.status));
    assert_eq!(statuses, [Status::Failed, Status::Ok, Status::Skipped, Status::Ok], "{ended:?}");
    assert_eq!(nightly.rows("SELECT * FROM lake.total").await, ["A,7.00", "B,5.00"]);

    nightly.jobs = "[jobs.a]\nsql = 'SELECT * FROM lake.b'\nto = 'a'\n[jobs.b]\nsql = 'FROM lake.a'\nto = 'b'".into();
    let circle = nightly.process(&[], None).run(&[], false, |_| {}).await.unwrap_err();
    assert_mentions(&circle.to_string(), &["each other's targets: a, b"]);
}

#[tokio::test]
async fn a_query_can_stamp_its_rows_with_the_runs_clock() {
    let nightly = Nightly::with_docs(1, "[jobs.q]\nsql = 'SELECT id, now() AS loaded FROM sim.zdoc'\nto = 'q'");
    let jobs = nightly.process(&[], None).at("2024-03-10T01:02:03.123456789Z".parse().unwrap());
    assert_eq!(outcomes(&jobs, "q").await[0].status, Status::Ok);
    assert!(nightly.rows("SELECT * FROM lake.q").await[0].starts_with("000001,2024-03-10T01:02:03.123456"));
}

#[tokio::test]
async fn verify_finds_missing_extra_and_changed_rows() {
    let nightly = Nightly::with_docs(6, MERGE);
    let verify = async |arguments| {
        let jobs = nightly.process(arguments, None);
        jobs.verify(jobs.select(&[]).unwrap().remove(0)).await.unwrap()
    };
    nightly.run("docs", &[]).await;
    assert!(verify(&[]).await.is_equal());
    assert!(verify(&["where=KIND = @Kind", "@Kind=A"]).await.is_equal());
    nightly.delete("ZDOC", "ID=000001");
    nightly.upsert("ZDOC", "ID=000007 PRICE=100.00");
    let found = verify(&[]).await;
    assert_eq!((found.source_rows, found.target_rows), (6, 6));
    assert_eq!([found.only_in_source.examples, found.only_in_target.examples], [["000007"], ["000001"]]);
    let sums = &found.differing_sums[0];
    assert_eq!([&sums.column, &sums.source, &sums.target], ["price", "122.50", "24.00"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_two_runs_at_once_one_fails_and_no_row_lands_twice() {
    for format in ["format=parquet", "format=delta"] {
        let options = spile::sim::Options { latency_ms: 30, ..generation(3) };
        let nightly = Nightly::new(options, "[jobs.k]\ntable = 'KNA1'\ncolumns = 'KUNNR'\nto = 'k'\nwrite = 'append'");
        let jobs = nightly.process(&[format], None);
        let (one, other) = tokio::join!(outcomes(&jobs, "k"), outcomes(&jobs, "k"));
        let errors = Vec::from_iter([&one[0], &other[0]].into_iter().filter_map(|outcome| outcome.error.as_ref()));
        assert_eq!(errors.len(), 1, "{one:?} {other:?}");
        assert_mentions(&errors[0].to_string(), &["another run"]);
        assert_eq!(nightly.rows("SELECT count(*) FROM lake.k").await, ["20"]);
    }
}
