//! `deltaq` jobs: the update modes, and what they do with inits that are or are not their own.

use spile::job::Jobs;
use spile::sim::{DeltaqOptions, Options};

use super::packets_of;
use crate::jobs::nightly::Nightly;
use crate::sap::assert_mentions;

pub const JOBS: &str = "
[jobs.orders]
deltaq = { datasource = '2LIS_11_VAHDR' }
update_mode = '@Mode'
params = { Mode = 'D' }
timeout = 1
to = 'orders'
[jobs.items]
deltaq = { datasource = 'ZSALES_ITEM_ADD', transfer = 'idoc' }
update_mode = 'delta'
timeout = '1s'
to = 'items'
[jobs.other]
deltaq = { datasource = '2LIS_11_VAHDR' }
update_mode = 'D'
to = 'other'
";
const INIT: &str = "update_mode=C";
pub const ORDER_COLUMNS: &str = "SELECT vbeln, erdat, netwr, vkorg FROM";
pub const ITEM_COLUMNS: &str = "SELECT vbeln, posnr, netwr, kwmeng FROM";

pub fn nightly(deltaq: DeltaqOptions) -> Nightly {
    Nightly::new(Options { scale: 10, deltaq, ..Options::default() }, JOBS)
}

impl Nightly {
    pub fn modes(&self) -> String {
        self.sap.sim.deltaq_requests().into_iter().map(|(_, mode)| mode).collect()
    }

    async fn assert_has_orders(&self, job: &str, filter: &str) {
        let expected = self.sap.sorted(&format!("{ORDER_COLUMNS} sim.vbak {filter}")).await;
        assert_eq!(self.rows(&format!("{ORDER_COLUMNS} lake.{job}")).await, expected);
    }

    pub async fn assert_has_items(&self) {
        let expected = self.sap.sorted(&format!("{ITEM_COLUMNS} sim.vbap")).await;
        assert_eq!(self.rows(&format!("{ITEM_COLUMNS} lake.items")).await, expected, "after {}", self.modes());
    }

    async fn with_job<T>(
        &self,
        name: &str,
        work: impl AsyncFnOnce(&Jobs, &spile::job::Job) -> spile::job::Result<T>,
    ) -> Result<T, String> {
        let jobs = self.process(&[], None);
        work(&jobs, &jobs.select(&[name.into()]).unwrap()[0]).await.map_err(|error| error.to_string())
    }

    async fn states(&self, name: &str) -> Vec<&'static str> {
        let all = self.with_job(name, async |jobs, job| jobs.subscriptions(job).await).await.unwrap();
        all.iter().map(|it| it.state).collect()
    }
}

#[tokio::test]
async fn changes_apply_in_packet_order_whatever_order_they_come_in() {
    let nightly = nightly(DeltaqOptions { shuffle_packets: Some(5), duplicate_packets: true, ..packets_of(1) });
    assert_mentions(&nightly.error("orders", &[]).await, &["no position", "update_mode=C", "adopt"]);
    assert_eq!(nightly.counts("orders", &["@Mode=Delta Init"]).await, [10, 0, 0, 0]);
    assert_mentions(&nightly.error("orders", &["@Mode=R"]).await, &["none to repeat"]);
    assert_mentions(&nightly.error("orders", &["@Mode=C"]).await, &["already", "subscriptions delete"]);
    for price in 1..=4 {
        nightly.upsert("VBAK", &format!("VBELN=A NETWR={price}"));
        nightly.upsert("VBAK", &format!("VBELN=B{price} NETWR=-1.5"));
    }
    nightly.delete("VBAK", "VBELN=B2");
    nightly.delete("VBAK", &format!("VBELN={}", nightly.sap.sorted("SELECT vbeln FROM sim.vbak").await[0]));
    assert_eq!(nightly.counts("orders", &[]).await, [4, 0, 1, 0]);
    nightly.assert_has_orders("orders", "").await;
    assert_eq!(nightly.counts("orders", &[]).await, [0; 4]);
    assert_eq!(nightly.counts("orders", &["@Mode=F"]).await, [0, 0, 0, 13]);
    assert_eq!(nightly.counts("orders", &["@Mode=I"]).await, [0, 0, 0, 13]);
    assert_eq!(nightly.modes(), "CDDFI");
}

#[tokio::test]
async fn a_failed_delta_is_repeated_and_a_repeat_adds_nothing_twice() {
    for quiet_repeats in [false, true] {
        let sound = DeltaqOptions { quiet_repeats, ..packets_of(2) };
        let nightly = nightly(sound.clone());
        let change = |price: u32| {
            (1..=3).for_each(|item| nightly.upsert("VBAP", &format!("VBELN=A POSNR={item} NETWR={price}")))
        };
        nightly.run("items", &[INIT]).await;
        change(10);
        for fault in [
            DeltaqOptions { lose_packet: Some(2), ..sound.clone() },
            DeltaqOptions { fail_at_packet: Some(2), ..sound.clone() },
        ] {
            nightly.sap.sim.set_deltaq(fault);
            nightly.error("items", &[]).await;
        }
        nightly.sap.sim.set_deltaq(sound);
        for (price, mode) in [(25, "D"), (7, "R"), (8, "repeat"), (9, "D")] {
            change(price);
            nightly.run("items", &[&format!("update_mode={mode}")]).await;
            nightly.assert_has_items().await;
        }
        nightly.run("items", &[]).await;
        // Where SAP does not note an empty delta, it would repeat the one before.
        assert_eq!(nightly.try_run("items", &["update_mode=R"], None).await.error.is_some(), quiet_repeats);
        nightly.assert_has_items().await;
        assert!(nightly.modes().starts_with("CDRRRRDD"), "{}", nightly.modes());
        assert_mentions(&nightly.error("items", &["update_mode=F", "write=merge"]).await, &["sums of a delta"]);
    }
}

#[tokio::test]
async fn a_delta_that_sap_refused_is_requested_anew_and_not_repeated() {
    let nightly = nightly(packets_of(50));
    nightly.run("items", &[INIT]).await;
    nightly.upsert("VBAP", "VBELN=A POSNR=1 NETWR=1");
    nightly.run("items", &[]).await;
    nightly.upsert("VBAP", "VBELN=A POSNR=1 NETWR=5");
    nightly.upsert(
        "ROOSOURCE",
        "OLTPSOURCE=ZSALES_ITEM_ADD OBJVERS=A TYPE=TRAN DELTA=ADD EXSTRUCT=ZOXSIM0001 TSTPDAT=20200101",
    );
    assert_mentions(&nightly.error("items", &["automatic_synchronization=false"]).await, &["R3 016"]);
    assert_mentions(
        &nightly.with_job("items", async |jobs, job| jobs.activate(job).await).await.unwrap(),
        &["by IDoc"],
    );
    nightly.run("items", &["automatic_synchronization=false"]).await;
    nightly.assert_has_items().await;
    assert_eq!(nightly.modes(), "CDDD");
}

#[tokio::test]
async fn an_init_that_was_not_landed_is_deleted_by_the_next() {
    let nightly = nightly(DeltaqOptions { fail_at_packet: Some(2), ..packets_of(4) });
    nightly.error("orders", &[INIT]).await;
    assert_eq!(nightly.states("orders").await, ["initialising"]);
    assert_mentions(&nightly.error("orders", &[]).await, &["no position"]);
    nightly.sap.sim.set_deltaq(packets_of(4));
    nightly.run("orders", &[INIT]).await;
    nightly.assert_has_orders("orders", "").await;
    assert_eq!(nightly.states("orders").await, ["current"]);
}

#[tokio::test]
async fn selections_bind_the_deltas_and_a_further_init_widens_them() {
    let nightly = nightly(packets_of(50));
    let only = |value| format!("selections=[{{ field = 'vkorg', low = '{value}' }}]");
    assert_mentions(
        &nightly.error("orders", &[INIT, "selections={ field = 'NETWR', low = '1' }"]).await,
        &["no selection on NETWR"],
    );
    nightly.upsert("VBAK", "VBELN=A VKORG=1000");
    nightly.run("orders", &[INIT, &only("1000")]).await;
    nightly.upsert("VBAK", "VBELN=A VKORG=2000");
    nightly.upsert("VBAK", "VBELN=B VKORG=1000");
    assert_mentions(&nightly.error("orders", &[&only("2000")]).await, &["differ from those of the init"]);
    nightly.run("orders", &[&only("1000")]).await;
    nightly.assert_has_orders("orders", "WHERE vkorg = '1000'").await;

    nightly.run("orders", &[INIT, &only("2000")]).await;
    nightly.upsert("VBAK", "VBELN=B VKORG=2000 NETWR=3");
    nightly.run("orders", &[]).await;
    nightly.assert_has_orders("orders", "WHERE vkorg IN ('1000', '2000')").await;

    let second = nightly.sap.sim.deltaq_requests().remove(2).0;
    nightly.with_job("orders", async |jobs, job| jobs.unsubscribe(job, Some(&second), false).await).await.unwrap();
    assert_eq!(nightly.states("orders").await, ["current"]);
    nightly.upsert("VBAK", "VBELN=C VKORG=2000");
    assert_eq!(nightly.counts("orders", &[]).await, [0; 4]);
}

#[tokio::test]
async fn another_readers_init_is_left_alone_until_it_is_adopted() {
    let nightly = nightly(packets_of(50));
    assert_eq!(nightly.counts("other", &["update_mode=S"]).await, [0; 4]);
    nightly.upsert("VBAK", "VBELN=A");
    nightly.run("other", &[]).await;
    assert_eq!(nightly.states("orders").await, ["foreign"]);
    assert_mentions(&nightly.error("orders", &[INIT]).await, &["not orders's", "adopt"]);
    let delete =
        async |force| nightly.with_job("orders", async |jobs, job| jobs.unsubscribe(job, None, force).await).await;
    assert_mentions(&delete(false).await.unwrap_err(), &["--force"]);

    nightly.with_job("orders", async |jobs, job| jobs.adopt(job, None).await).await.unwrap();
    nightly.upsert("VBAK", "VBELN=B");
    nightly.run("orders", &[]).await;
    nightly.assert_has_orders("orders", "WHERE vbeln IN ('A', 'B')").await;
    assert_mentions(&nightly.error("other", &[]).await, &["did not request", "nothing was sent"]);
    assert_eq!((nightly.states("other").await, nightly.modes()), (vec!["lost"], "SDR".into()));

    delete(false).await.unwrap();
    assert_eq!(nightly.states("orders").await, ["none"]);
    assert_mentions(&nightly.error("other", &[]).await, &["no longer has the init"]);
    nightly.run("orders", &[INIT]).await;
    nightly.assert_has_orders("orders", "").await;
}

#[tokio::test]
async fn a_log_keeps_every_image_with_its_request_packet_and_row() {
    let nightly = nightly(packets_of(2));
    let run = async |mode: &str| {
        nightly
            .run(
                "orders",
                &[mode, "write=append", "serialization_info=true", "columns=VBELN,NETWR", "request_id=nightly"],
            )
            .await
    };
    run("@Mode=S").await;
    nightly.upsert("VBAK", "VBELN=A NETWR=1");
    nightly.upsert("VBAK", "VBELN=A NETWR=2");
    run("@Mode=D").await;
    run("@Mode=R").await;
    let rows = nightly.rows("SELECT _sequence, datapackageid, rowcounter, rocancel, netwr FROM lake.orders").await;
    assert_eq!(rows, ["1,1,1,N,1.00", "2,1,2,X,-1.00", "3,2,1,,2.00"]);

    let ids = Vec::from_iter(nightly.sap.sim.deltaq_requests().into_iter().map(|(id, _)| id));
    assert!(ids[0] == "NIGHTLY" && ids[1].starts_with("NIGHTLY_") && ids[1] != ids[2], "{ids:?}");
    assert_eq!(nightly.rows("SELECT DISTINCT requestid FROM lake.orders").await, ids[2..]);
    assert_eq!(nightly.rows("SELECT min(jobname) FROM sim.tbtco").await, ["BINIGHTLY"]);
}

#[tokio::test]
async fn a_date_in_the_key_is_kept_as_stored() {
    let mut nightly = nightly(packets_of(50));
    nightly.sap = nightly.sap.table("ZRATE", &["DAY,X,DATS,8,0", "RATE,,DEC,5,2"], &["99991231,1", "99990101,2"]);
    nightly.sap.sim.add_extractors("= ZRATES ATTR AIMD ZRATE ZOXRATE Rates\nDAY RATE ROCANCEL").unwrap();
    nightly.jobs = "[jobs.rates]\ndeltaq = { datasource = 'zrates' }\nupdate_mode = 'D'\nto = 'rates'".into();
    nightly.run("rates", &[INIT]).await;
    nightly.delete("ZRATE", "DAY=99990101");
    assert_eq!(nightly.counts("rates", &[]).await, [0, 0, 1, 0]);
    assert_eq!(nightly.rows("SELECT day, day_stored, rate FROM lake.rates").await, ["2099-12-31,99991231,1.00"]);
}

#[tokio::test]
async fn hierarchies_land_flattened_in_the_language_asked_for() {
    let mut nightly = nightly(packets_of(5));
    nightly.jobs = "[jobs.centers]\ndeltaq = { datasource = '0COSTCENTER_0101_HIER' }\nto = 'centers'
        hierarchy_name = ['FUNCTIONS', 'REGIONS']\nhierarchy_class = 101\nhierarchy_language = 'DE'
        hierarchy_levels = { count = 4, leaves_only = true, texts = true }"
        .into();
    assert_eq!(nightly.run("centers", &[]).await.rows_read, 7);
    let rows =
        nightly.rows("SELECT level1, leveltext1, level2 FROM lake.centers WHERE hierarchy_name = 'REGIONS'").await;
    assert_eq!(
        rows,
        ["AMERICAS,Nord- und Südamerika,0000005000-0000005999", "EUROPE,Europa mit Großbritannien,0000001000"]
    );
    nightly.jobs = nightly.jobs.replace("'REGIONS'", "'  REGIONS'");
    assert_mentions(&nightly.error("centers", &[]).await, &["Hierarchy   REGIONS was not found"]);
}

#[tokio::test]
async fn deletes_spare_the_hierarchies_of_other_runs() {
    let mut nightly = nightly(packets_of(5));
    nightly.jobs = "[jobs.centers]\ndeltaq = { datasource = '0COSTCENTER_0101_HIER' }\nto = 'centers'
        hierarchy_name = '@Name'\nwrite = 'merge'\ndeletes = true"
        .into();
    nightly.run("centers", &["@Name=FUNCTIONS"]).await;
    assert_eq!(nightly.run("centers", &["@Name=REGIONS"]).await.counts.deleted, 0);
    assert_eq!(nightly.rows("SELECT DISTINCT hierarchy_name FROM lake.centers").await, ["FUNCTIONS", "REGIONS"]);
}
