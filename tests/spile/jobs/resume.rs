//! Full loads that were interrupted.

use spile::sim::Fault;

use super::nightly::Nightly;

const ROWS: usize = 400;
/// Pages of 20 rows, and a part for each.
const JOB: &str = "[jobs.docs]\ntable = 'ZDOC'\nto = 'docs'\npackage_size = 2200\nmax_file_size = 1\n";

/// Has SAP fail from the tenth call of this run on.
async fn interrupt(nightly: &Nightly, arguments: &[&str]) {
    let mut calls = 0;
    nightly.sap.sim.on_read(move |_, _| {
        calls += 1;
        (calls >= 20).then(|| Fault::Dump("SYSTEM_CANCELED".into()))
    });
    nightly.error("docs", arguments).await;
    nightly.sap.sim.on_read(|_, _| None);
}

#[tokio::test]
async fn a_load_goes_on_from_its_finished_ranges() {
    for arguments in [&["format=parquet"][..], &["format=delta"], &["write=merge"], &["write=append"]] {
        let nightly = Nightly::with_docs(ROWS, JOB);
        interrupt(&nightly, arguments).await;
        assert!(nightly.try_rows("SELECT * FROM lake.docs").await.is_err());
        let outcome = nightly.run("docs", arguments).await;
        assert!(outcome.rows_read < ROWS as u64 && outcome.counts.inserted == ROWS as u64, "{outcome:?}");
        nightly.assert_equal("docs", "zdoc").await;
    }
}

#[tokio::test]
async fn it_keeps_its_first_mark_and_catches_up_from_there() {
    let nightly = Nightly::with_docs(ROWS, &format!("{JOB}incremental.changed = 'AEDAT'"));
    interrupt(&nightly, &[]).await;
    for id in (1..=ROWS).step_by(10) {
        nightly.upsert("ZDOC", &format!("ID={id:06} AEDAT=20240311 CITY=Changed"));
    }
    nightly.set_clock("2024-03-20T02:00:00+01:00");
    let outcome = nightly.run("docs", &[]).await;
    assert!(outcome.steps[0].contains("interrupted") && outcome.steps[1].contains("since 2024-03-09"), "{outcome:?}");
    nightly.assert_equal("docs", "zdoc").await;
}

#[tokio::test]
async fn other_parameters_never_mix_with_those_of_the_first_attempt() {
    for (write, wanted) in [("write=replace", vec!["X,1"]), ("write=merge", vec!["A,200", "B,200", "X,1"])] {
        let nightly = Nightly::with_docs(ROWS, &format!("{JOB}where = 'KIND BETWEEN @From AND @To'"));
        nightly.upsert("ZDOC", "ID=999999 KIND=X");
        interrupt(&nightly, &[write, "@From=A", "@To=B"]).await;
        nightly.run("docs", &[write, "@From=X", "@To=X"]).await;
        assert_eq!(nightly.rows("SELECT kind, count(*) FROM lake.docs GROUP BY 1").await, wanted);
    }
}
