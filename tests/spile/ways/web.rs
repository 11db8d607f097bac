//! WebSocket RFC and SOAP.

use std::time::Duration;

use futures::future::join_all;
use spile::rfc::{Request, RfcError, Value};
use spile::sim::{Fault, Options, Simulator};

use super::{DIRECT, LOGON, SOAP, WEBSOCKET, options, ping, pool, reached};
use crate::sap::assert_mentions;

const ORDERS: &str = "SELECT vbeln, netwr FROM sim.vbak";

#[tokio::test]
async fn no_password_goes_to_a_server_that_is_untrusted_or_without_tls() {
    let (private, plain) = (options(3), Options { tls: false, ..options(3) });
    for (options, keys, expected) in [
        (&private, WEBSOCKET.replace("{ca}", ""), "ca_file"),
        (&private, SOAP.replace("{ca}", ""), "ca_file"),
        (&private, format!("{WEBSOCKET}tls_server_name = 'other.example'\n"), "tls_server_name"),
        (&plain, WEBSOCKET.into(), "plain HTTP"),
        (&plain, SOAP.replace("{url}", "https://127.0.0.1:{http_port}"), "plain HTTP"),
    ] {
        let sim = Simulator::start(options.clone()).unwrap();
        assert_mentions(&ping(&pool(&sim, &[&keys, LOGON])).await.unwrap_err().to_string(), &["no secure", expected]);
        assert_eq!(sim.stats().logons, 0);
    }
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_and_a_certificate_needs_none() {
    for way in [WEBSOCKET, SOAP] {
        let sim = Simulator::start(options(3)).unwrap();
        let wrong = pool(&sim, &[way, &LOGON.replace("logon-secret", "hunter2")]);
        for result in join_all((0..8).map(|_| ping(&wrong))).await.into_iter().chain([ping(&wrong).await]) {
            assert!(matches!(result, Err(RfcError::Logon { .. })), "{result:?}");
        }
        assert_eq!(sim.stats().logons, 1);
        let files = sim.certificates().unwrap();
        let keys = format!("client = 100\nclient_cert = {:?}\nclient_key = {:?}\n", files.client, files.client_key);
        let certified = pool(&sim, &[way, &keys]);
        ping(&certified).await.unwrap();
        assert!(certified.destination().is_encrypted());
    }
}

#[tokio::test]
async fn a_service_that_is_switched_off_is_named() {
    let sim = Simulator::start(Options { no_web_rfc: true, ..options(3) }).unwrap();
    for (way, path) in [(WEBSOCKET, "/sap/bc/rfc"), (SOAP, "/sap/bc/soap/rfc")] {
        assert_mentions(&ping(&pool(&sim, &[way, LOGON])).await.unwrap_err().to_string(), &[path, "403", "SICF"]);
    }
}

#[tokio::test]
async fn reads_outlast_drops_and_dumps_and_refusals_keep_their_meaning() {
    let expected = reached(options(3), &[DIRECT, LOGON]).sorted(ORDERS).await;
    for way in [WEBSOCKET, SOAP] {
        let sap = reached(Options { denied_tables: vec!["KNA1".into()], ..options(3) }, &[way, LOGON]);
        let mut faults = vec![Fault::Dump("TIME_OUT".into()), Fault::CutOff, Fault::Drop];
        sap.sim.on_read(move |_, read| if read.no_data { None } else { faults.pop() });
        assert_eq!(sap.sorted(ORDERS).await, expected);
        assert_eq!(sap.sim.stats().short_dumps, 1);
        assert_mentions(&sap.error("SELECT * FROM sim.kna1").await, &["S_TABU_NAM"]);
        assert_mentions(&sap.error("SELECT * FROM sim.nothing").await, &["has no table or view NOTHING"]);
        sap.sim.on_read(|_, _| Some(Fault::Corrupt));
        assert_mentions(&sap.error(ORDERS).await, &["corrupt"]);
        let denied = reached(Options { denied_functions: vec!["RFC_READ_TABLE".into()], ..options(3) }, &[way, LOGON]);
        assert_mentions(&denied.error(ORDERS).await, &["may not call RFC_READ_TABLE", "S_RFC"]);
    }
}

#[tokio::test]
async fn a_timeout_ends_the_websockets_session() {
    let sim = Simulator::start(options(3)).unwrap();
    sim.on_read(|_, _| Some(Fault::Hang));
    let pool = pool(&sim, &[WEBSOCKET, LOGON, "timeout = 2\n"]);
    let result = pool.call(&Request::new("RFC_READ_TABLE").text("QUERY_TABLE", "T001", 30)).await;
    assert!(matches!(result, Err(RfcError::Timeout { limit, .. }) if limit == Duration::from_secs(2)), "{result:?}");
    pool.close().await;
    assert_eq!(sim.stats().cancels, 1);
}

#[tokio::test]
async fn soap_carries_each_type_as_classic_rfc_does_and_logs_on_once() {
    let fields = [
        ("RFCFLOAT", Value::Float(-1.25e-7)),
        ("RFCINT2", Value::Int(-300)),
        ("RFCINT1", Value::Int(200)),
        ("RFCCHAR4", " <&ü".into()),
        ("RFCHEX3", Value::Bytes(vec![0, 0xff, 0x10])),
        ("RFCTIME", "235901".into()),
        ("RFCDATE", "20240229".into()),
    ];
    let row = Value::Structure(fields.map(|(name, value)| (name.into(), value)).into());
    let inputs = [("IMPORTSTRUCT", row.clone()), ("RFCTABLE", Value::Table(vec![row, Value::Structure(vec![])]))];
    let mut results = Vec::new();
    for (way, code_page) in [(DIRECT, 4103), (SOAP, 4103), (SOAP, 1100)] {
        let sim = Simulator::start(Options { code_page, ..options(3) }).unwrap();
        sim.set_clock("2024-01-31T12:00:00+01:00".parse().unwrap());
        let pool = pool(&sim, &[way, LOGON]);
        results.push(pool.invoke("STFC_STRUCTURE", &inputs, &["ECHOSTRUCT", "RFCTABLE", "RESPTEXT"]).await.unwrap());
        assert_eq!(sim.stats().logons, 1);
    }
    assert_eq!(results[0].get("ECHOSTRUCT").unwrap().get("RFCCHAR4"), Some(&" <&ü".into()));
    assert_eq!([&results[1], &results[2]], [&results[0]; 2]);
}
