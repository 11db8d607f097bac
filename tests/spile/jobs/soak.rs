//! A hundred nights of changes and faults for each kind of delta. A failed run is left to the next night.

use std::num::NonZeroUsize;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;
use spile::job::Status;
use spile::sim::{DeltaqOptions, Fault, ODataFault};
use tokio::sync::oneshot;

use super::faulty_store::Death;
use super::kills::work_for_a_day;
use super::nightly::Nightly;

const NIGHTS: u64 = 100;
const COLUMNS: &str = "SELECT id, aedat, city, kind, price FROM";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    None,
    /// The run stops where it stands, and none of its later writes reaches the store.
    Kill,
    /// Or for DeltaQ, whose packets SAP sends again, an extraction that fails half-way.
    DroppedConnection,
    Store,
}

/// What is to happen at one of SAP's next steps, counted from 1.
#[derive(Default)]
struct Fuse(Mutex<(u32, Option<oneshot::Sender<()>>)>);

impl Fuse {
    /// Whether the connection drops at this step.
    fn step(&self) -> bool {
        let (left, kill) = &mut *self.0.lock();
        let is_due = *left == 1;
        *left = left.saturating_sub(1);
        if let Some(kill) = kill.take_if(|_| is_due) {
            kill.send(()).ok();
        }
        is_due
    }
}

async fn soak(seed: u64, source: &str, first_run: &[&str]) {
    let nightly = Nightly::with_docs(30, &format!("[jobs.docs]\nto = 'docs'\n{source}"));
    let (sim, fuse, mut random) = (&nightly.sap.sim, Arc::new(Fuse::default()), Rng::with_seed(seed));
    // Its changes are differences, so one that is lost or applied twice shows in PRICE for good.
    sim.add_extractors("= ZDOCS TRAN ADDD ZDOC ZOXDOCS Documents\nROCANCEL ID AEDAT CITY KIND PRICE+").unwrap();
    let [rfc, web, deltaq] = [(); 3].map(|()| fuse.clone());
    sim.on_read(move |_, _| rfc.step().then(|| if fastrand::bool() { Fault::Drop } else { Fault::CutOff }));
    sim.on_odata(move |_, _| web.step().then(|| if fastrand::bool() { ODataFault::Drop } else { ODataFault::CutOff }));
    sim.on_deltaq(move |_| _ = deltaq.step());
    nightly.run("docs", first_run).await;

    let (mut struck, mut steps) = (Vec::new(), 1);
    for night in 0..NIGHTS {
        work_for_a_day(&nightly, &mut random, night);
        let is_checked = night % 10 == 9;
        let troubles = [Trouble::None, Trouble::Kill, Trouble::DroppedConnection, Trouble::Store];
        let trouble = if is_checked || night == 0 { Trouble::None } else { troubles[random.usize(..4)] };
        let ((kill, killed), is_dropped) = (oneshot::channel(), trouble == Trouble::DroppedConnection);
        let start = if is_dropped || trouble == Trouble::Kill { random.u32(1..=steps) } else { u32::MAX };
        *fuse.0.lock() = (start, Some(kill).filter(|_| trouble == Trouble::Kill));
        sim.set_deltaq(DeltaqOptions {
            packet_rows: NonZeroUsize::new(2),
            shuffle_packets: Some(night),
            duplicate_packets: random.u8(..4) == 0,
            fail_at_packet: Some(2).filter(|_| is_dropped && random.bool()),
            ..DeltaqOptions::default()
        });
        let death = Some(Death::random(&mut random, 4)).filter(|_| trouble == Trouble::Store);
        let outcome = tokio::select! {
            outcome = nightly.try_run("docs", &[], death) => Some(outcome),
            Ok(()) = killed => None,
        };
        let (left, _) = std::mem::take(&mut *fuse.0.lock());
        struck.extend(Some(trouble).filter(|_| left == 0 || nightly.store.has_failed()));
        nightly.store.for_run(None);
        if trouble == Trouble::None {
            assert_eq!(outcome.as_ref().unwrap().status, Status::Ok, "night {night}: {outcome:?}");
            steps = start - left;
        }
        if is_checked || (trouble != Trouble::None && outcome.is_some_and(|it| it.status == Status::Ok)) {
            let source = nightly.sap.sorted(&format!("{COLUMNS} sim.zdoc")).await;
            assert_eq!(nightly.rows(&format!("{COLUMNS} lake.docs")).await, source, "night {night}, {trouble:?}");
        }
    }
    for trouble in [Trouble::Kill, Trouble::DroppedConnection, Trouble::Store] {
        assert!(struck.iter().filter(|&&it| it == trouble).count() >= 5, "{struck:?}");
    }
}

#[tokio::test]
async fn an_incremental_table() {
    soak(1, "table = 'ZDOC'\nincremental = { changed = 'AEDAT', overlap = '1h' }\ndeletes = true", &[]).await;
}

#[tokio::test]
async fn an_odp() {
    let odp = "odp = { service = 'ZSALES_SRV', entity_set = 'EntityOfZDOCS' }";
    soak(2, &format!("{odp}\nupdate_mode = 'D'\ndelta_type = 'ADDD'\nkey_figures = 'PRICE'"), &[]).await;
}

#[tokio::test]
async fn a_deltaq_datasource() {
    soak(3, "deltaq = { datasource = 'ZDOCS' }\nupdate_mode = 'D'\ntimeout = 5", &["update_mode=C"]).await;
}
