//! Runs that die at seeded points, night after night.

use spile::job::Status;

use super::faulty_store::Death;
use super::nightly::Nightly;

const ROWS: u32 = 30;
const COLUMNS: &str = "SELECT id, erdat, aedat, city, kind, price FROM";

/// Changes a few rows on the day that it moves SAP's clock to.
pub fn work_for_a_day(nightly: &Nightly, random: &mut fastrand::Rng, night: u64) {
    let day = chrono::NaiveDate::from_ymd_opt(2024, 3, 10).unwrap() + chrono::Days::new(night);
    for _ in 0..4 {
        let (id, kind) = (random.u32(1..ROWS + 10), random.alphabetic());
        match random.u8(..4) {
            0 => nightly.delete("ZDOC", &format!("ID={id:06}")),
            _ => {
                let values = format!("AEDAT={} CITY=N{night} KIND={kind} PRICE={night}.{id:02}", day.format("%Y%m%d"));
                nightly.upsert("ZDOC", &format!("ID={id:06} {values}"))
            }
        }
    }
    nightly.set_clock(&format!("{day}T23:00:00+01:00"));
}

/// Kills `kills` runs. After each, a Delta reader sees the old table or the new; after the next run, the new.
async fn survive(seed: u64, kills: usize, settings: &str, current: &str) {
    let job = format!("[jobs.docs]\ntable = 'ZDOC'\nto = 'docs'\npackage_size = 1500\nmax_file_size = 1\n{settings}");
    let (mut random, mut killed) = (fastrand::Rng::with_seed(seed), 0);
    let (is_delta, query) = (!settings.contains("parquet"), format!("{COLUMNS} lake.docs {current}"));
    while killed < kills {
        let (nightly, mut old, mut writes) = (Nightly::with_docs(ROWS as usize, &job), None, 14);
        for night in 0..5 {
            work_for_a_day(&nightly, &mut random, night);
            let new = nightly.sap.sorted(&format!("{COLUMNS} sim.zdoc")).await;
            for _ in 0..2 {
                let death = Death::random(&mut random, writes);
                let outcome = nightly.try_run("docs", &[], Some(death)).await;
                killed += usize::from(nightly.store.has_failed());
                assert!(nightly.store.has_failed() || outcome.status == Status::Ok, "{outcome:?}");
                let seen = nightly.try_rows(&query).await.ok();
                let is_new = seen.as_ref() == Some(&new);
                assert!(is_new || outcome.status != Status::Ok, "{death:?} on night {night} reported success");
                assert!(is_new || seen == old || !is_delta, "{death:?} on night {night} left {seen:?}");
            }
            nightly.run("docs", &[]).await;
            writes = writes.max(nightly.store.writes());
            assert_eq!(nightly.rows(&query).await, new, "night {night}");
            old = Some(new);
        }
    }
}

#[tokio::test]
async fn a_plain_folder_is_whole_after_the_next_run() {
    survive(1, 40, "format = 'parquet'", "").await;
}

#[tokio::test]
async fn a_replaced_delta_table_is_old_or_new() {
    survive(2, 40, "format = 'delta'", "").await;
}

#[tokio::test]
async fn a_full_merge_is_old_or_new() {
    survive(3, 40, "write = 'merge'\ndeletes = true", "").await;
}

#[tokio::test]
async fn an_incremental_merge_loses_no_change() {
    survive(4, 40, "incremental = { changed = 'AEDAT', overlap = '1h' }\ndeletes = true", "").await;
}

#[tokio::test]
async fn a_history_has_one_current_version_of_each_row() {
    survive(5, 40, "write = 'history'\nincremental.changed = 'AEDAT'\ndeletes = true", "WHERE is_current").await;
}
