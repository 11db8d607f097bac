//! Each kind of change image, from the delta queue to the target.

use super::*;
use crate::sap::assert_mentions;

#[tokio::test]
async fn every_delta_type_that_tells_deletions_keeps_the_target_equal() {
    for (process, uncounted) in [("ABR", false), ("AIMD", false), ("AIED", true), ("ADDD", false), ("ADDD", true)] {
        let nightly = docs_with(process, "", |it| it.uncounted_deletes = uncounted);
        for night in 1..=2 {
            nightly.run("docs", &[]).await;
            change(&nightly, night);
            // Within one delta, only SAP's order tells which change came last.
            nightly.upsert("ZDOC", &format!("ID={} CITY=Back PRICE=1", 1 + night));
            nightly.delete("ZDOC", &format!("ID={}", 20 + night));
            nightly.upsert("ZDOC", "ID=1 CITY=Last PRICE=3.33");
        }
        nightly.run("docs", &[]).await;
        assert_current(&nightly).await;
    }
}

#[tokio::test]
async fn an_additive_deletion_leaves_a_sum_of_zero() {
    let nightly = docs("ADD", "");
    nightly.run("docs", &[]).await;
    change(&nightly, 1);
    nightly.run("docs", &[]).await;
    let rows = nightly.rows("SELECT id, price FROM lake.docs WHERE id < '000003' OR id > '000020'").await;
    assert_eq!(rows, ["000001,100.00", "000002,0.00", "000021,-7.25"]);
    assert_mentions(&nightly.error("docs", &["update_mode=F", "write=merge"]).await, &["holds the sums of a delta"]);
    assert_mentions(&nightly.error("docs", &["delta_type=ABR"]).await, &["delta_type", "adds up price"]);
}

#[tokio::test]
async fn a_new_initial_load_replaces_sums_and_does_not_add_to_them() {
    let nightly = docs("ADDD", "deletes = true");
    nightly.run("docs", &[]).await;
    unsubscribe(&nightly, &[], false).await.unwrap();
    change(&nightly, 1);
    assert_eq!(nightly.run("docs", &[]).await.rows_read, 10);
    assert_current(&nightly).await;
}

#[tokio::test]
async fn no_full_load_goes_between_two_deltas_that_add() {
    let nightly = docs("ADDD", "");
    nightly.run("docs", &[]).await;
    change(&nightly, 1);
    for write in ["write=merge", "write=replace"] {
        assert_mentions(&nightly.error("docs", &["update_mode=F", write, "format=delta"]).await, &["holds the sums"]);
    }
    nightly.run("docs", &[]).await;
    assert_current(&nightly).await;
}

#[tokio::test]
async fn append_keeps_every_image_in_order() {
    let nightly = docs("ABR", "write = 'append'\ncolumns = ['ID', 'PRICE']");
    nightly.run("docs", &[]).await;
    for price in [10, 15] {
        nightly.upsert("ZDOC", &format!("ID=50 PRICE={price}"));
    }
    nightly.delete("ZDOC", "ID=50");
    nightly.run("docs", &[]).await;
    let log = "SELECT _sequence, rocancel, odq_changemode, odq_entitycntr, price FROM lake.docs WHERE id = '000050'";
    assert_eq!(nightly.rows(log).await, ["11,N,C,1,10.00", "12,X,U,-1,-10.00", "13,,U,1,15.00", "14,R,D,-1,-15.00"]);
}

#[tokio::test]
async fn a_history_gets_a_version_for_a_change_and_closes_a_deleted_row() {
    let nightly = docs("ABR", "write = 'history'");
    nightly.run("docs", &[]).await;
    change(&nightly, 1);
    nightly.run("docs", &[]).await;
    let versions = nightly.rows("SELECT id, city, is_current FROM lake.docs WHERE id < '000004'").await;
    assert_eq!(versions, ["000001,City 1,false", "000001,N1,true", "000002,City 2,false", "000003,City 3,true"]);
}

#[tokio::test]
async fn a_merge_that_could_be_done_in_two_ways_is_refused_before_subscribing() {
    let nightly = docs("ADD", "");
    assert_mentions(&nightly.error("docs", &["delta_type="]).await, &["ROCANCEL", "delta_type"]);
    assert_mentions(&nightly.error("docs", &["key_figures="]).await, &["key_figures", "price"]);
    assert!(nightly.sap.sim.odp_subscriptions().is_empty());

    let position = nightly.run("docs", &["delta_type=AIE"]).await.position;
    change(&nightly, 1);
    let outcome = nightly.try_run("docs", &["delta_type=AIE"], None).await;
    assert_mentions(&outcome.error.unwrap().to_string(), &["additive image"]);
    assert_eq!(nightly.process(&[], None).status("docs", 1).await.unwrap().position, position);
}

#[tokio::test]
async fn a_cube_is_summed_by_its_dimensions_and_not_merged_by_its_odata_key() {
    let nightly = docs_with("ADD", "", |it| it.cube_metadata = true);
    assert_mentions(&nightly.error("docs", &["delta_type=AIE"]).await, &["key", "is missing"]);
    let cube = ["delta_type=CUBE", "key_figures="];
    nightly.run("docs", &cube).await;
    nightly.upsert("ZDOC", "ID=1 ERDAT=20240101 CITY=Moved KIND=B PRICE=1.50");
    nightly.upsert("ZDOC", "ID=1 ERDAT=20240101 CITY=Moved KIND=B PRICE=4");
    nightly.run("docs", &cube).await;
    assert_eq!(
        nightly.rows("SELECT city, price FROM lake.docs WHERE id = '000001'").await,
        ["City 1,1.50", "Moved,2.50"]
    );
}
