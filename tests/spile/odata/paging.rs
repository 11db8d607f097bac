//! Each row comes once, however the service pages.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use spile::abap::ReadOptions;
use spile::source::{Error, Read};

use super::*;
use crate::sap::assert_mentions;

async fn read(sap: &Sap, service: &str, set: &str, page_rows: usize) -> Read {
    let entities = sap.spile.system("sim").unwrap().service(service).await.unwrap().entities(set).unwrap();
    Read { page_rows, ..Read::all(entities, ReadOptions::default()) }
}

async fn things(sap: &Sap, page_rows: usize) -> Result<Vec<String>, Error> {
    Ok(column(&read(sap, "ZTEST", "Things", page_rows).await.collect().await?, "id"))
}

fn number(request: &ODataRequest, option: &str) -> Option<usize> {
    request.option(option).map(|number| number.parse().unwrap())
}

/// A service without next links, whose rows `now` gives for each request. It never sends more than `most`.
fn windowed(most: usize, mut now: impl FnMut() -> Vec<usize> + Send + 'static) -> Sap {
    scripted(model(2, "", &[]), move |request| {
        assert_eq!(request.option("$orderby"), Some("Id"));
        let (skip, top) = (number(request, "$skip").unwrap_or(0), number(request, "$top").unwrap());
        reply(200, page(now().into_iter().skip(skip).take(top.min(most)), ""))
    })
}

#[tokio::test]
async fn ten_rows_at_four_a_page_take_three_requests() {
    let linked = scripted(model(2, "", &[]), |request| {
        let start = number(request, "$skiptoken").unwrap_or(0);
        let link = if start < 8 { format!(r#","__next":"Things?$skiptoken={}""#, start + 4) } else { String::new() };
        reply(200, page((start..10).take(4), &link))
    });
    for (sap, page_rows) in [(linked, 1_000), (windowed(1_000, || (0..10).collect()), 4)] {
        assert_eq!(things(&sap, page_rows).await.unwrap(), ids(0..10));
        let requests = requests(&sap);
        assert_eq!(requests.len(), 3);
        assert!(
            requests.iter().all(|it| it.option("sap-client") == Some("100") && it.option("$format") == Some("json"))
        );
    }
}

#[tokio::test]
async fn every_way_of_paging_gives_each_order_once() {
    let ways: [fn(&mut ODataOptions); 5] = [
        |_| {},
        |switches| switches.page_rows = Some(3),
        |switches| (switches.ignore_page_size, switches.unstable_order) = (true, true),
        |switches| (switches.ignore_page_size, switches.ignore_top) = (true, true),
        |switches| (switches.ignore_top, switches.page_rows) = (true, Some(7)),
    ];
    for (way, switches) in ways.into_iter().enumerate() {
        let sap = simulated(switches);
        let expected = sap.sorted("SELECT vbeln FROM sim.vbak").await;
        for (service, page_rows) in
            [("ZTABLES_SRV", 1), ("ZTABLES_SRV", 20), (V4_TABLES, 45), (V4_TABLES, 60), (V4_TABLES, 99)]
        {
            let read = Read { columns: vec![0], ..read(&sap, service, "VBAK", page_rows).await };
            assert_eq!(column(&read.collect().await.unwrap(), "vbeln"), expected, "way {way}, {page_rows} rows");
        }
    }
}

#[tokio::test]
async fn a_limit_of_the_services_own_loses_no_rows() {
    assert_eq!(things(&windowed(100, || (0..250).collect()), 5_000).await.unwrap(), ids(0..250));
}

#[tokio::test]
async fn rows_that_shift_between_requests_are_neither_lost_nor_repeated() {
    for later in [(12..300).collect::<Vec<_>>(), (3..300).collect()] {
        let mut states = [(10..300).collect()].into_iter();
        let sap = windowed(1_000, move || states.next().unwrap_or(later.clone()));
        assert_eq!(things(&sap, 100).await.unwrap(), ids(10..300));
    }
    let mut states = [(0..300).collect()].into_iter();
    let sap = windowed(1_000, move || states.next().unwrap_or((50..300).collect()));
    assert_mentions(&things(&sap, 100).await.unwrap_err().to_string(), &["do not join up"]);
}

#[tokio::test]
async fn a_service_that_takes_top_and_ignores_skip_is_an_error() {
    let sap =
        scripted(model(2, "", &[]), |request| reply(200, page((0..50).take(number(request, "$top").unwrap()), "")));
    assert_mentions(&things(&sap, 10).await.unwrap_err().to_string(), &["ignores $skip", "package_size"]);
}

#[tokio::test]
async fn a_service_that_refuses_its_own_options_is_read_without_them() {
    for (refused, calls, notice) in [("$orderby", 2, "without $select, $orderby"), ("$filter", 3, "without pushdown")] {
        let sap = scripted(model(2, "", &[]), move |request| match request.option(refused) {
            Some(_) => Some(ODataFault::Error(400, "/IWBEP/CM_MGW_RT/020".into())),
            None => reply(200, page(0..5, "")),
        });
        assert_eq!(sap.rows(&format!("SELECT * FROM {THINGS} WHERE id = '002'")).await, ["002"]);
        assert_mentions(&sap.spile.report().take_notices().concat(), &[notice, "/IWBEP/CM_MGW_RT/020"]);
        assert_eq!(requests(&sap).len(), calls);
    }
}

#[tokio::test]
async fn rows_that_come_twice_are_counted_once() {
    let sap = simulated(|_| {});
    let read = read(&sap, "ZTABLES_SRV", "VBAK", 7).await;
    let tally = read.tally.clone();
    read.collect().await.unwrap();
    assert_eq!((tally.counts()["replaced_min_dates.gwldt"], sap.spile.report().rows()), (60, 60));
}

#[tokio::test]
async fn an_empty_page_with_a_link_is_not_the_end() {
    let sap = scripted(model(4, "", &[]), |request| match request.option("$skiptoken") {
        None => reply(200, r#"{"@odata.nextLink":"?$skiptoken=a%2Bb","value":[]}"#),
        Some(token) => reply(200, format!(r#"{{"value":[{{"Id":"{token}"}}]}}"#)),
    });
    assert_eq!(things(&sap, 10).await.unwrap(), ["a+b"]);
}

#[tokio::test]
async fn an_odp_is_paged_by_sap_alone_and_a_query_does_not_subscribe() {
    let sap = simulated(|switches| (switches.accepted, switches.busy_fetches) = (true, 1));
    sap.set("package_size", 50_000).await;
    let query = "SELECT count(DISTINCT vbeln), count(*) FROM sap_odata('sim', 'ZSALES_SRV', 'EntityOf2LIS_11_VAHDR')";
    assert_eq!(sap.rows(query).await, ["60,60"]);
    assert!(requests(&sap).len() > 3);
    for request in requests(&sap) {
        assert_eq!(["$top", "$skip", "$orderby"].map(|name| request.option(name)), [None; 3]);
        assert!(matches!(&request.preferences[..], [size] if size.starts_with("odata.maxpagesize=")));
    }
}

#[tokio::test]
async fn an_initial_load_and_a_delta_of_three_pages_each_keep_every_page() {
    let sap = scripted(model(2, "", &[]), |request| {
        let first = if request.option("!deltatoken").is_some() { 100 } else { 0 };
        let start = number(request, "$skiptoken").unwrap_or(first);
        let link = match start % 100 {
            4 => format!(r#","__delta":"Things?!deltatoken='D{start}'""#),
            _ => format!(r#","__next":"Things?!deltatoken='D0'&$skiptoken={}""#, start + 2),
        };
        reply(200, page(start..start + 2, &link))
    });
    let mut link = None;
    for first in [0, 100] {
        let read = Read { track_changes: true, link, ..read(&sap, "ZTEST", "Things", 2).await };
        let pages: Vec<_> = read.pages().try_collect().await.unwrap();
        assert_eq!(pages.iter().flat_map(|page| column(&page.batch, "id")).collect::<Vec<_>>(), ids(first..first + 6));
        assert_eq!(pages.iter().map(|page| page.delta_link.is_some()).collect::<Vec<_>>(), [false, false, true]);
        link = pages[2].delta_link.as_ref().map(ToString::to_string);
    }
    assert_eq!(requests(&sap)[3].option("!deltatoken"), Some("'D4'"));
}

#[tokio::test]
async fn pages_are_fetched_ahead_but_only_a_few() {
    let sap = simulated(|switches| switches.page_rows = Some(2));
    let mut pages = read(&sap, "ZTABLES_SRV", "VBAK", 1_000).await.pages();
    pages.next().await.unwrap().unwrap();
    while requests(&sap).len() < 4 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert_eq!(requests(&sap).len(), 4);
}

#[tokio::test]
async fn a_small_limit_is_one_request_unless_a_filter_comes_first() {
    let sap = simulated(|_| {});
    assert_eq!(sap.rows(&format!("SELECT erdat FROM {ORDERS} LIMIT 3")).await.len(), 3);
    let [request] = &requests(&sap)[..] else { panic!() };
    assert_eq!((request.option("$top"), request.option("$select")), (Some("3"), Some("VBELN,ERDAT")));
    let last = sap.rows("SELECT max(vbeln) FROM sim.vbak").await;
    assert_eq!(sap.rows(&format!("SELECT vbeln FROM {ORDERS} WHERE vbeln >= '{}' LIMIT 1", last[0])).await, last);
}

#[tokio::test]
async fn the_catalog_lists_services_that_can_be_opened() {
    let sap = simulated(|switches| switches.page_rows = Some(1));
    let system = sap.spile.system("sim").unwrap();
    let services = system.services().await.unwrap();
    assert!(services.iter().any(|it| it.name == "ZSALES_SRV") && services.iter().any(|it| it.path == V4_TABLES));
    for entry in services {
        assert_eq!(system.service(&entry.path).await.unwrap().metadata().version, entry.version);
    }
}
