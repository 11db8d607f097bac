//! Delta runs and recoveries that die at seeded points, night after night.

use spile::job::Status;
use spile::sim::DeltaLink;

use super::*;
use crate::jobs::faulty_store::Death;

/// After each death, a reader sees a table that SAP has had; after the next run, SAP's of now.
async fn survive(seed: u64, process: &str, settings: &str) {
    let (mut random, mut killed, is_log) = (fastrand::Rng::with_seed(seed), 0, settings.contains("append"));
    let query = format!("{COLUMNS} lake.docs");
    for round in 0.. {
        let nightly = docs_with(process, settings, |it| {
            it.delta_link = [DeltaLink::Present, DeltaLink::Missing][round % 2];
            (it.repeat_brings_newer, it.idle_token_stays) = (round / 2 % 2 == 0, random.bool());
        });
        let (mut states, mut writes) = (vec![None], 8);
        for night in 0..3 {
            for attempt in 1..=2 {
                change(&nightly, 2 * night + attempt);
                states.push(Some(nightly.sap.sorted(&format!("{COLUMNS} sim.zdoc")).await));
                let (death, mode) =
                    (Death::random(&mut random, writes), if night == 2 && random.bool() { "R" } else { "D" });
                let outcome = nightly.try_run("docs", &[&format!("update_mode={mode}")], Some(death)).await;
                killed += usize::from(nightly.store.has_failed());
                assert!(nightly.store.has_failed() || outcome.status == Status::Ok, "{outcome:?}");
                assert!(is_log || states.contains(&nightly.try_rows(&query).await.ok()), "{death:?} on night {night}");
            }
            nightly.run("docs", &[]).await;
            writes = nightly.store.writes().max(4);
            if is_log {
                assert_log_adds_up(&nightly).await
            } else {
                assert_current(&nightly).await
            }
            states.drain(..states.len() - 1);
        }
        if killed >= 25 && round >= 3 {
            break;
        }
    }
}

#[tokio::test]
async fn a_merge_loses_no_change() {
    survive(1, "ABR", "").await;
}

#[tokio::test]
async fn sums_count_no_change_twice() {
    survive(2, "ADDD", "").await;
}

#[tokio::test]
async fn a_log_has_each_change_once() {
    survive(3, "ABR", "write = 'append'").await;
}
