//! Logons, the forms of a reply, and faults.

use std::net::TcpStream;

use spile::sim::Fault;

use super::*;

#[tokio::test]
async fn every_form_of_a_reply_carries_the_same_rows() {
    let plain = || Options { scale: 12, ..options(2) };
    let mut forms = vec![plain(), Options { frame_bytes: 7, pings: true, ..plain() }];
    forms.push(Options { frame_bytes: 999, send_continuation: true, cut_rows: true, delta_edits: true, ..plain() });
    forms.extend((0..4).map(|filler_bits| Options { filler_bits, no_compression: false, ..plain() }));
    // Generation 2 drops the unknown field, and the long condition makes a request of several frames.
    let request = read("VBAK", "NETWR NOPE VBELN", &["AUART <> 'NONE'"; 300].join(" AND\n"));
    let mut answers = Vec::new();
    for options in forms {
        let sap = Sap::start(options);
        let reply = sap.pool.call(&request).await.unwrap();
        answers.push((lines(&reply, "DATA"), lines(&reply, "FIELDS"), sap.pool.describe("CDHDR").await.unwrap()));
    }
    answers.dedup();
    assert_eq!((answers.len(), answers[0].0.len(), answers[0].1.len()), (1, 12, 2));
}

#[tokio::test]
async fn refusals_are_counted_and_a_dropped_simulator_closes_its_port() {
    let Sap { sim, pool } = Sap::start(Options { denied_functions: vec!["RFC_READ_TABLE".into()], ..options(3) });
    let ping = Request::new("RFCPING");
    assert!(matches!(connect(&sim, "wrong").call(&ping).await, Err(RfcError::Logon { .. })));
    assert!(matches!(pool.call(&read("T000", "", "")).await, Err(RfcError::NotAuthorized { .. })));
    assert_eq!((sim.stats().logons, sim.stats().calls, sim.stats().peak_connections), (2, 1, 1));
    let mut open = TcpStream::connect(("127.0.0.1", sim.port())).unwrap();
    drop(sim);
    assert_eq!(std::io::Read::read(&mut open, &mut [0]).unwrap_or(0), 0);
}

#[tokio::test]
async fn a_hook_changes_tables_and_injects_faults() {
    let sap = Sap::start(options(3));
    let mut faults = [Fault::Drop, Fault::CutOff, Fault::Corrupt, Fault::Dump("TIME_OUT".into())].into_iter();
    sap.sim.on_read(move |system, read| {
        system.change(&read.table, &[], &[&[("MANDT", "200")]]).unwrap();
        faults.next()
    });
    let request = read("T000", "MANDT", "MANDT >\n'000'").int("ROWCOUNT", 5);
    assert!(matches!(sap.pool.call(&request).await, Err(RfcError::Dropped { .. })));
    assert!(matches!(sap.pool.call(&request).await, Err(RfcError::Dropped { .. })));
    assert!(matches!(sap.pool.call(&request).await, Err(RfcError::Corrupt { .. })));
    assert_eq!(sap.outcome(request.clone()).await, "TIME_OUT");
    assert_eq!(sap.rows(request).await, ["100"]);
    let reads = sap.sim.reads();
    assert_eq!((reads.len(), reads[0].condition.as_str(), reads[0].rowcount), (5, "MANDT > '000'", 5));
    assert_eq!(sap.sim.stats().short_dumps, 1);
}

#[tokio::test]
async fn a_cancel_ends_a_call_that_hangs_or_waits() {
    for (latency_ms, fault) in [(0, Some(Fault::Hang)), (3_600_000, None)] {
        let sap = Sap::start(Options { latency_ms, ..options(3) });
        let (started, mut running) = tokio::sync::mpsc::unbounded_channel();
        sap.sim.on_read(move |_, _| started.send(()).ok().and(fault.clone()));
        let request = read("T000", "", "");
        tokio::select! {
            _ = sap.pool.call(&request) => panic!("the call ended"),
            _ = running.recv() => sap.pool.close().await,
        }
        assert_eq!((sap.sim.stats().cancels, sap.sim.stats().rows_read), (1, 0));
    }
}

#[tokio::test]
async fn the_small_functions_answer() {
    let sap = Sap::start(Options { drop_every: Some(4), ..options(3) });
    let echo = Request::new("STFC_CONNECTION").text("REQUTEXT", "Grüße", 255).want("ECHOTEXT");
    assert_eq!(sap.pool.call(&echo).await.unwrap().text("ECHOTEXT").unwrap(), "Grüße");
    let info = sap.pool.call(&Request::new("RFC_SYSTEM_INFO").want("RFCSI_EXPORT")).await.unwrap();
    assert_eq!(info.bytes("RFCSI_EXPORT").unwrap().len(), 490);
    let counts = Request::new("EM_GET_NUMBER_OF_ENTRIES").text_table("IT_TABLES", 32, ["VBAP"]);
    let counts = sap.pool.call(&counts).await.unwrap().table("IT_TABLES").unwrap().to_vec().unwrap();
    assert_eq!(counts[60..], 300i32.to_le_bytes());
    assert!(matches!(sap.pool.call(&echo).await, Err(RfcError::Dropped { .. })));
}
