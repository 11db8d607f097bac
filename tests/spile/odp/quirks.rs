//! What has been reported of real systems, what is unknown of them, and replies that go wrong.

use spile::sim::{DeltaLink, ODataFault};

use super::*;
use crate::jobs::faulty_store::Death;
use crate::odata::samples::file;
use crate::sap::assert_mentions;

type Switch = fn(&mut ODataOptions);

#[tokio::test]
async fn no_quirk_loses_or_repeats_a_change() {
    let switches: [Switch; 8] = [
        |it| it.delta_link = DeltaLink::Missing,
        |it| (it.delta_link, it.idle_token_stays) = (DeltaLink::Missing, true),
        |it| it.delta_link = DeltaLink::InNext,
        |it| (it.late_echo, it.idle_token_stays, it.no_gzip) = (true, true, true),
        |it| (it.atom_only, it.first_page_ms) = (true, 20),
        |it| (it.atom_only, it.delta_link) = (true, DeltaLink::InNext),
        |it| it.busy_fetches = 1,
        |it| it.accepted = true,
    ];
    for switch in switches {
        let nightly = docs_with("ADDD", "", switch);
        nightly.run("docs", &[]).await;
        assert_eq!(nightly.counts("docs", &[]).await, [0; 4]);
        change(&nightly, 1);
        change(&nightly, 2);
        assert_eq!(nightly.counts("docs", &[]).await, [2, 1, 2, 0]);
        let last = nightly.run("docs", &[]).await;
        assert_eq!((last.rows_read, last.position.as_ref()), (0, tokens(&nightly).last()));
        assert_current(&nightly).await;
        assert_eq!(initialisations(&nightly), 1);
    }
}

#[tokio::test]
async fn links_that_name_another_host_are_followed_on_the_configured_one() {
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    other.set_nonblocking(true).unwrap();
    let nightly = docs_with("ABR", "", |it| it.link_origin = Some(format!("http://{}", other.local_addr().unwrap())));
    nightly.run("docs", &[]).await;
    change(&nightly, 1);
    nightly.run("docs", &[]).await;
    assert_current(&nightly).await;
    assert!(other.accept().is_err());
}

#[tokio::test]
async fn a_busy_extractor_fails_an_initialisation_and_is_waited_for_in_a_delta() {
    let nightly = docs_with("ABR", "", |it| it.busy_opens = 1);
    assert_mentions(&nightly.error("docs", &[]).await, &["RSODP_ODATA/013", "again later"]);
    nightly.run("docs", &[]).await;
    change(&nightly, 1);
    assert_eq!(nightly.counts("docs", &[]).await, [1, 1, 1, 0]);
}

#[tokio::test]
async fn an_expired_token_stops_the_job_until_it_is_told_to_start_again() {
    for (status, is_listed) in [(410, false), (410, true), (404, true), (400, true)] {
        let nightly =
            docs_with("ABR", "deletes = true", |it| (it.bad_token_status, it.late_history) = (status, is_listed));
        nightly.run("docs", &[]).await;
        nightly.sap.sim.expire_delta_tokens();
        change(&nightly, 1);
        for _ in 0..2 {
            assert_mentions(&nightly.error("docs", &[]).await, &["expired", "`spile subscriptions delete docs`"]);
        }
        assert_eq!(initialisations(&nightly), 1);
        unsubscribe(&nightly, &[], false).await.unwrap();
        nightly.run("docs", &[]).await;
        change(&nightly, 2);
        nightly.run("docs", &[]).await;
        assert_current(&nightly).await;
    }
}

#[tokio::test]
async fn a_subscription_that_someone_else_has_initialised_again_is_left_to_them() {
    for late_history in [false, true] {
        let nightly = docs_with("ABR", "", |it| it.late_history = late_history);
        nightly.run("docs", &[]).await;
        unsubscribe(&nightly, &["to=theirs"], true).await.unwrap();
        assert_mentions(&nightly.error("docs", &[]).await, &["has ended"]);
        nightly.run("docs", &["to=theirs"]).await;
        assert_mentions(&nightly.error("docs", &[]).await, &["someone else's", "--force"]);
        assert!(unsubscribe(&nightly, &[], false).await.is_err());
        change(&nightly, 1);
        assert_eq!(nightly.counts("docs", &["to=theirs"]).await, [1, 1, 1, 0]);
    }
}

/// Has every request for a later page go wrong.
fn spoil_later_pages(nightly: &Nightly, fault: Option<ODataFault>) {
    nightly.sap.sim.on_odata(move |_, request| {
        fault.clone().filter(|_| is_read(request) && request.option("$skiptoken").is_some())
    });
}

#[tokio::test]
async fn a_failed_initialisation_is_made_again_unless_a_stranger_has_come_since() {
    for joins in [false, true] {
        let nightly = docs_with("ABR", "", |it| it.second_init_joins = joins);
        spoil_later_pages(&nightly, Some(ODataFault::Error(500, "DUMP".into())));
        nightly.error("docs", &[]).await;
        assert_mentions(&nightly.error("docs", &["to=late"]).await, &["someone else's"]);
        spoil_later_pages(&nightly, None);
        nightly.run("docs", &[]).await;
        change(&nightly, 1);
        nightly.run("docs", &[]).await;
        assert_current(&nightly).await;
    }
    let nightly = docs("ABR", "");
    spoil_later_pages(&nightly, Some(ODataFault::Error(500, "DUMP".into())));
    nightly.error("docs", &[]).await;
    spoil_later_pages(&nightly, None);
    unsubscribe(&nightly, &["to=theirs"], true).await.unwrap();
    nightly.run("docs", &["to=theirs"]).await;
    assert_mentions(&nightly.error("docs", &[]).await, &["someone else's"]);
}

#[tokio::test]
async fn a_run_that_died_before_its_first_token_takes_no_later_subscription_for_its_own() {
    let died = async || {
        let nightly = docs("ABR", "");
        // It dies at the first write after SAP has subscribed it.
        for write in 1.. {
            nightly.try_run("docs", &[], Some(Death { write, takes_effect: false, recovers: false })).await;
            if !tokens(&nightly).is_empty() {
                break;
            }
        }
        nightly
    };
    let (alone, nightly) = (died().await, died().await);
    alone.run("docs", &[]).await;
    assert_current(&alone).await;

    nightly.sap.sim.set_clock((chrono::Utc::now() + chrono::TimeDelta::minutes(5)).into());
    unsubscribe(&nightly, &["to=theirs"], true).await.unwrap();
    nightly.run("docs", &["to=theirs"]).await;
    change(&nightly, 1);
    assert_mentions(&nightly.error("docs", &[]).await, &["someone else's"]);
    assert!(unsubscribe(&nightly, &[], false).await.is_err());
    assert_eq!(nightly.counts("docs", &["to=theirs"]).await, [1, 1, 1, 0]);
}

#[tokio::test]
async fn a_bad_page_leaves_the_position_and_the_next_run_catches_up() {
    let reply = |body: &str| ODataFault::Reply { status: 200, headers: Vec::new(), body: body.into() };
    let nightly = docs("ADDD", "");
    nightly.run("docs", &[]).await;
    for (night, (fault, words)) in (1..).step_by(3).zip([
        (ODataFault::LogonPage, "HTML"),
        (reply(r#"{"d":{"results":[{"ID":"000001","PRI"#), "cut off"),
        (reply(r#"{"d":{"results":[{"ID":"000001","PRICE":"much"}]}}"#), "PRICE"),
    ]) {
        let before = nightly.rows("SELECT * FROM lake.docs").await;
        change(&nightly, night);
        change(&nightly, night + 1);
        spoil_later_pages(&nightly, Some(fault));
        assert_mentions(&nightly.error("docs", &[]).await, &[words]);
        assert_eq!(nightly.rows("SELECT * FROM lake.docs").await, before);
        spoil_later_pages(&nightly, None);
        change(&nightly, night + 2);
        nightly.run("docs", &[]).await;
        assert_current(&nightly).await;
    }
}

#[tokio::test]
async fn a_request_whose_reply_is_lost_is_sent_again() {
    for (delta_link, brings_newer) in
        [(DeltaLink::Present, false), (DeltaLink::Missing, false), (DeltaLink::Missing, true)]
    {
        let nightly = docs_with("ADDD", "", |it| (it.delta_link, it.repeat_brings_newer) = (delta_link, brings_newer));
        for (night, fault) in [(1, Some(ODataFault::Drop)), (2, Some(ODataFault::CutOff)), (3, None)] {
            let mut fault = fault;
            nightly.sap.sim.on_odata(move |_, request| fault.take_if(|_| is_read(request)));
            change(&nightly, night);
            nightly.run("docs", &[]).await;
            assert_current(&nightly).await;
        }
    }
}

#[tokio::test]
async fn an_initial_load_with_no_token_anywhere_lands_nothing() {
    let nightly = docs_with("ABR", "", |it| it.delta_link = DeltaLink::Missing);
    let empty = ODataFault::Reply { status: 200, headers: Vec::new(), body: r#"{"d":{"results":[]}}"#.into() };
    nightly.sap.sim.on_odata(move |_, request| request.path.contains("DeltaLinksOf").then(|| empty.clone()));
    assert_mentions(&nightly.error("docs", &[]).await, &["no delta token"]);
    assert!(nightly.try_rows("SELECT * FROM lake.docs").await.is_err());
}

#[tokio::test]
async fn without_links_a_run_that_caught_up_can_be_recovered() {
    let nightly = docs_with("ADDD", "", |it| it.delta_link = DeltaLink::Missing);
    nightly.run("docs", &[]).await;
    for (night, mode) in [(1, "update_mode=D"), (4, "update_mode=R")] {
        change(&nightly, night);
        change(&nightly, night + 1);
        spoil_later_pages(&nightly, Some(ODataFault::Error(500, "DUMP".into())));
        nightly.error("docs", &[]).await;
        spoil_later_pages(&nightly, None);
        change(&nightly, night + 2);
        nightly.run("docs", &[mode]).await;
    }
    assert_eq!(nightly.run("docs", &["update_mode=R"]).await.position.as_ref(), tokens(&nightly).last());
    nightly.run("docs", &[]).await;
    assert_current(&nightly).await;
}

fn first_row(record_mode: &str, count: i32, price: &str) -> String {
    let marks = format!(r#""ROCANCEL":"{record_mode}","ODQ_CHANGEMODE":"U","ODQ_ENTITYCNTR":"{count}""#);
    format!(r#"{{"ID":"000001","ERDAT":null,"AEDAT":null,"CITY":"","KIND":"","PRICE":"{price}",{marks}}}"#)
}

/// The next read gets these rows and no link, and SAP issues no token.
fn script(nightly: &Nightly, rows: &str) {
    let mut reply = Some(ODataFault::Reply {
        status: 200,
        headers: Vec::new(),
        body: format!(r#"{{"d":{{"results":[{rows}]}}}}"#),
    });
    nightly.sap.sim.on_odata(move |_, request| reply.take_if(|_| is_read(request)));
}

#[tokio::test]
async fn a_delta_that_ends_without_any_token_is_replaced_by_the_next_run() {
    let nightly = docs("ADD", "");
    let position = nightly.run("docs", &[]).await.position;
    nightly.upsert("ZDOC", "ID=1 PRICE=11.50");
    script(&nightly, &first_row("A", 0, "10.00"));
    assert_eq!(nightly.run("docs", &[]).await.position, position);
    assert_eq!(nightly.rows("SELECT price FROM lake.docs WHERE id = '000001'").await, ["11.50"]);
    assert_ne!(nightly.run("docs", &[]).await.position, position);
    assert_current(&nightly).await;
}

#[tokio::test]
async fn a_tombstone_deletes_and_a_lone_before_image_only_warns() {
    let nightly = docs("ABR", "");
    nightly.run("docs", &[]).await;
    let before = first_row("X", -1, "-1.50");
    script(&nightly, &format!(r#"{before},{{"__metadata":{{"deleted":true}},"ID":"000002"}}"#));
    let jobs = nightly.process(&[], None);
    assert_eq!(crate::jobs::nightly::outcomes(&jobs, "docs").await[0].counts.deleted, 1);
    assert_mentions(&jobs.spile().report().take_notices().concat(), &["docs: 1 of the keys had a before image"]);
    assert_eq!(nightly.rows("SELECT id, price FROM lake.docs WHERE id < '000003'").await, ["000001,1.50"]);
}

#[tokio::test]
async fn an_impossible_date_is_null_or_text_or_fails_the_page() {
    let with_date = |switch: Switch| {
        let nightly = docs_with("ABR", "", |it| (it.no_catalog = true, switch(it)).1);
        nightly.upsert("ZDOC", "ID=1 ERDAT=20190132");
        nightly
    };
    let cases: [(Switch, _); 2] = [(|_| {}, "1970-01-01"), (|it| it.dates_as_text = true, "20190132")];
    for (switch, expected) in cases {
        let nightly = with_date(switch);
        nightly.run("docs", &[]).await;
        assert_eq!(nightly.rows("SELECT erdat FROM lake.docs WHERE id = '000001'").await, [expected]);
    }
    assert_mentions(&with_date(|it| it.fail_on_invalid_dates = true).error("docs", &[]).await, &["ERDAT", "20190132"]);
}

#[tokio::test]
#[ignore = "needs the OData samples"]
async fn a_real_systems_subscription_is_recognised_and_adopted() {
    let nightly = docs("ADD", "");
    nightly.sap.sim.on_odata(|_, request| {
        let name = match request.path.rsplit('/').next() {
            Some("$metadata") => "bw_facts.metadata.xml",
            Some("SubscribedToFactsOf0D_NW_C01") => "salesdoc.subscribed.xml",
            Some("DeltaLinksOfFactsOf0D_NW_C01") => "salesdoc.delta_links.atom.xml",
            _ => return None,
        };
        let (headers, body) = (vec![("content-type", "application/xml".into())], file(&format!("odp/{name}")));
        Some(ODataFault::Reply { status: 200, headers, body })
    });
    let cube = ["odp.entity_set=FactsOf0D_NW_C01", "delta_type=CUBE", "key_figures="];
    assert_mentions(&nightly.error("docs", &cube).await, &["someone else's"]);
    assert_mentions(&nightly.error("docs", &[cube[0], "delta_type="]).await, &["key figures such as D_NW_COSTV"]);
    let jobs = nightly.process(&cube, None);
    let job = jobs.select(&[]).unwrap().remove(0);
    assert_mentions(&jobs.adopt(&job, None).await.unwrap(), &["D20200826161002_000029000"]);
    let subscription = jobs.subscriptions(&job).await.unwrap().remove(0);
    let tokens = Vec::from_iter(subscription.tokens.iter().map(|token| (&token.created[..19], token.is_initial)));
    assert_eq!(
        (subscription.state, tokens),
        ("current", vec![("2020-08-26T15:46:17", true), ("2020-08-26T16:10:02", false)])
    );
}
