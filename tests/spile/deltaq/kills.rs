//! Runs that die at seeded points. The delta is additive, so a change that is lost or applied twice shows in the sums.

use std::process::Child;
use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use spile::sim::{DeltaqOptions, Step};

use super::jobs::{ITEM_COLUMNS, JOBS, nightly};
use super::packets_of;
use crate::desk::{Desk, finish};
use crate::jobs::faulty_store::Death;
use crate::jobs::nightly::Nightly;
use crate::sap::{assert_mentions, sorted};

fn change_items(nightly: &Nightly, random: &mut fastrand::Rng) {
    for item in 1..=3 {
        nightly.upsert("VBAP", &format!("VBELN=A POSNR={item} NETWR={} KWMENG=1", random.u32(1..1_000_000)));
    }
}

#[tokio::test]
async fn a_run_that_dies_at_any_write_to_its_target_loses_and_doubles_nothing() {
    for quiet_repeats in [false, true] {
        let (nightly, mut random) =
            (nightly(DeltaqOptions { quiet_repeats, ..packets_of(20) }), fastrand::Rng::with_seed(6));
        nightly.run("items", &["update_mode=C"]).await;
        let mut writes = nightly.store.writes();
        for _ in 0..6 {
            for _ in 0..2 {
                change_items(&nightly, &mut random);
                nightly.try_run("items", &[], Some(Death::random(&mut random, writes))).await;
            }
            nightly.run("items", &[]).await;
            writes = writes.max(nightly.store.writes());
            nightly.assert_has_items().await;
        }
        assert_mentions(&nightly.modes(), &["DR", "RR"]);
    }
}

#[tokio::test]
async fn a_process_that_is_killed_at_any_step_of_its_request_loses_and_doubles_nothing() {
    let (nightly, mut random) = (nightly(packets_of(2)), fastrand::Rng::with_seed(7));
    let desk = Desk::with("spile.toml", &(nightly.sap.sim.config_toml() + &JOBS.replace("'1s'", "60")));
    let victim = Arc::new(Mutex::new(None::<(Step, Child)>));
    let (hooked, (died, deaths)) = (victim.clone(), mpsc::channel());
    nightly.sap.sim.on_deltaq(move |step| {
        let Some((_, mut child)) = hooked.lock().unwrap().take_if(|(fatal, _)| *fatal == step) else { return };
        child.kill().unwrap();
        died.send(finish(child).code).unwrap();
        // SAP goes on with the request only after the next run has started.
        std::thread::sleep(Duration::from_millis(if matches!(step, Step::Process | Step::Extract) { 1500 } else { 0 }));
    });
    let kill_at = |step, arguments: &[&str]| {
        let mut guard = victim.lock().unwrap();
        *guard = Some((step, desk.start(arguments)));
        drop(guard);
        assert_eq!(deaths.recv_timeout(Duration::from_secs(60)), Ok(None), "{step:?}");
    };

    let init = ["run", "items", "--set", "update_mode=C"];
    kill_at(Step::Packet(3), &init);
    desk.stdout(&init);
    let mut steps =
        [Step::Process, Step::Extract, Step::Info(1), Step::Packet(1), Step::Packet(2), Step::Info(4), Step::Info(5)];
    random.shuffle(&mut steps);
    for (round, step) in steps.into_iter().enumerate() {
        change_items(&nightly, &mut random);
        kill_at(step, &["run", "items"]);
        if round % 3 == 0 && step != Step::Process {
            kill_at(Step::Packet(2), &["run", "items"]);
        }
        change_items(&nightly, &mut random);
        desk.stdout(&["run", "items"]);
        let landed = desk.stdout(&["sql", "--format", "csv", &format!("{ITEM_COLUMNS} lake.items")]);
        let expected = nightly.sap.sorted(&format!("{ITEM_COLUMNS} sim.vbap")).await;
        assert_eq!(sorted(landed.lines().skip(1).map(String::from).collect()), expected, "{step:?}");
    }
    desk.stdout(&["verify", "items"]);
    assert_mentions(&desk.stdout(&["subscriptions", "list", "sim"]), &["ZSALES_ITEM_ADD", "SPILE01, init REQU_"]);
    assert_mentions(&desk.stdout(&["sources", "sim", "*VAHDR"]), &["datasource", "2LIS_11_VAHDR"]);
    assert_mentions(&desk.run(&["activate", "orders"]).stderr, &["2LIS_11_VAHDR is activated for SPILE01 by tRFC"]);
}
