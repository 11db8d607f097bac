//! A read gives all rows once and in order, or fails, whatever happens to the messages.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int32Type;
use futures::{StreamExt, TryStreamExt};
use spile::sim::{DeltaqOptions, Options, Step};
use spile::source::deltaq::{Settings, Transfer};

use super::{ORDERS, extraction, impatient, packets_of, read, sap};
use crate::sap::{Sap, assert_mentions};

#[tokio::test]
async fn any_order_repeats_and_older_requests_leave_the_rows_as_they_are() {
    // Frames that are small cut every call inside its records.
    let sap = Sap::new(Options { scale: 60, frame_bytes: 333, ..Options::default() });
    let expected = read(&sap, ORDERS, Settings::default()).await.unwrap();
    assert_eq!(expected.num_rows(), 60);
    for seed in 0..8 {
        sap.sim.set_deltaq(DeltaqOptions {
            shuffle_packets: Some(seed),
            duplicate_packets: seed % 2 == 0,
            stale_packets: seed % 3 == 0,
            packets_per_info: NonZeroUsize::new(seed as usize),
            ..packets_of(5)
        });
        let transfer = Some(if seed < 4 { Transfer::Trfc } else { Transfer::Idoc });
        assert_eq!(read(&sap, ORDERS, Settings { transfer, ..Settings::default() }).await.unwrap(), expected, "{seed}");
    }
}

#[tokio::test]
async fn whatever_is_missing_fails_the_read_and_is_named() {
    let sap = sap(packets_of(20));
    let faults = [
        (DeltaqOptions { lose_packet: Some(3), ..packets_of(20) }, "packet 3 is missing after a timeout"),
        (DeltaqOptions { lose_info: Some(2), ..packets_of(20) }, "info IDoc 2 is missing"),
        (DeltaqOptions { lose_info: Some(6), ..packets_of(20) }, "the final info IDoc is missing"),
        (DeltaqOptions { short_packet: Some(2), ..packets_of(20) }, "packet 2 has 19 rows, and SAP announced 20"),
        (DeltaqOptions { fail_at_packet: Some(2), ..packets_of(20) }, "Error in the data selection"),
    ];
    for (options, problem) in faults {
        sap.sim.set_deltaq(options);
        // Gaps are unused numbers. They excuse no loss.
        let error = read(&sap, ORDERS, Settings { accept_gaps: true, ..impatient() }).await.unwrap_err();
        assert_mentions(&error, &[ORDERS, "request REQU_", problem]);
    }
    sap.sim.change("RFCDES", &[&[("RFCDEST", "SPILE01"), ("RFCTYPE", "T"), ("RFCOPTIONS", "N=OTHER,")]], &[]).unwrap();
    assert_mentions(&read(&sap, ORDERS, impatient()).await.unwrap_err(), &["nothing has come", "SM58"]);
}

#[tokio::test]
async fn an_unused_packet_number_needs_accept_gaps() {
    let sap = sap(DeltaqOptions { skip_packet: Some(2), shuffle_packets: Some(3), ..packets_of(25) });
    assert_mentions(&read(&sap, ORDERS, Settings::default()).await.unwrap_err(), &["packet 2", "accept_gaps"]);
    let settings = Settings { accept_gaps: true, serialization_info: true, ..Settings::default() };
    let rows = read(&sap, ORDERS, settings).await.unwrap();
    let numbers = |name: &str| rows[name].as_primitive::<Int32Type>().values().to_vec();
    assert_eq!(numbers("datapackageid"), [[1; 25].as_slice(), &[3; 25], &[4; 10]].concat());
    assert_eq!(numbers("rowcounter"), Vec::from_iter((1..=25).chain(1..=25).chain(1..=10)));
    assert_eq!(rows["requestid"].as_string::<i32>().value(59), sap.sim.deltaq_requests()[1].0);
}

#[tokio::test]
async fn the_timeout_does_not_run_while_the_job_does() {
    let sap = sap(packets_of(20));
    sap.sim.on_deltaq(|step| std::thread::sleep(Duration::from_millis(if step == Step::Packet(2) { 1000 } else { 0 })));
    assert_eq!(read(&sap, ORDERS, impatient()).await.unwrap().num_rows(), 60);
}

#[tokio::test]
async fn a_reader_that_pauses_holds_sap_back() {
    let (sap, sent) = (sap(packets_of(1)), Arc::new(AtomicUsize::new(0)));
    let counter = sent.clone();
    sap.sim.on_deltaq(move |step| _ = counter.fetch_add(usize::from(matches!(step, Step::Packet(_))), Relaxed));
    let mut batches = extraction(&sap, ORDERS, impatient()).await.read_in_full(None);
    batches.next().await.unwrap().unwrap();
    tokio::time::sleep(Duration::from_millis(700)).await;
    assert!(sent.load(Relaxed) <= 6, "{sent:?} packets were sent");
    assert_eq!(batches.try_collect::<Vec<_>>().await.unwrap().len(), 59);
}

#[tokio::test]
async fn a_second_segment_in_a_flat_transfer_structure_is_refused() {
    let sap = sap(packets_of(20));
    read(&sap, ORDERS, Settings::default()).await.unwrap();
    let systems = sap.rows("SELECT slogsys, rlogsys FROM sim.rsbasidoc").await.remove(0);
    let (source, receiver) = systems.split_once(',').unwrap();
    let key = [("OLTPSOURCE", ORDERS), ("SLOGSYS", source), ("RLOGSYS", receiver), ("SEGID", "2"), ("POSIT", "1")];
    let row = [&key[..], &[("FIELDNM", "VBELN"), ("CHARLEN", "10")]].concat();
    sap.sim.change("ROOSGENTFSTR", &[&row], &[]).unwrap();
    assert_mentions(&read(&sap, ORDERS, Settings::default()).await.unwrap_err(), &["a segment", "spile activate"]);
}
