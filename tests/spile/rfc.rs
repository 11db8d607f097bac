//! The RFC client on sockets: against the simulator, and against gateways that misbehave.

use std::io::Write;
use std::time::Duration;

use futures::future::join_all;
use spile::abap::DataType;
use spile::rfc::frame::{self, Header, function};
use spile::rfc::record::{self, tag};
use spile::rfc::{Destination, Pool, Reply, Request, RfcError, Value, for_each_line};
use spile::sim::{Fault, Options, Simulator};

use crate::scripted::{describe_reply, destination, interface_reply, last_frame, serve, success};

const ROWS: usize = 40;

/// A simulator with a table that is big enough to be compressed.
fn simulator(change: impl FnOnce(&mut Options)) -> Simulator {
    let mut options = Options { scale: 10, ..Options::default() };
    change(&mut options);
    let simulator = Simulator::start(options).unwrap();
    let rows: String = (0..ROWS).map(|id| format!("{id:04},<€&{id}>\n")).collect();
    let fields = "field,key,ddic_type,length,decimals\nID,X,NUMC,4,0\nNAME,,CHAR,10,0\n";
    simulator.add_table("ZROWS", fields, &format!("ID,NAME\n{rows}")).unwrap();
    simulator
}

fn pool(simulator: &Simulator, max_connections: usize) -> Pool {
    Pool::new(Destination { max_connections, ..destination(simulator.port()) })
}

fn read() -> Request {
    let request = Request::new("RFC_READ_TABLE").text("QUERY_TABLE", "ZROWS", 30).text("GET_SORTED", "X", 1);
    request.text("DELIMITER", "|", 1).text_table("FIELDS", 103, ["ID", "NAME"]).want("DATA").want("ET_DATA")
}

fn expected_rows() -> Vec<String> {
    (0..ROWS).map(|id| format!("{id:04}|<€&{id}>")).collect()
}

fn rows(reply: &Reply, name: &str) -> Result<Vec<String>, RfcError> {
    let table = reply.table(name).unwrap();
    Ok(table.to_vec()?.chunks(table.width()).map(record::text).collect())
}

async fn read_rows(pool: &Pool) -> Result<Vec<String>, RfcError> {
    rows(&pool.call(&read()).await?, "DATA")
}

async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

#[tokio::test]
async fn every_form_of_reply_gives_the_same_rows() {
    let variations: [fn(&mut Options); 7] = [
        |_| {},
        |options| (options.filler_bits, options.frame_bytes) = (1, 3),
        |options| (options.filler_bits, options.frame_bytes, options.send_continuation) = (2, 101, true),
        |options| (options.filler_bits, options.frame_bytes, options.pings) = (3, 50, true),
        |options| options.no_compression = true,
        |options| (options.no_compression, options.cut_rows) = (true, true),
        |options| options.delta_edits = true,
    ];
    for (index, variation) in variations.into_iter().enumerate() {
        let simulator = simulator(variation);
        let pool = pool(&simulator, 1);
        let reply = pool.call(&read()).await.unwrap();
        assert_eq!(rows(&reply, "DATA").unwrap(), expected_rows(), "variation {index}");
        assert!(rows(&reply, "FIELDS").unwrap()[1].starts_with(&format!("{:30}000005000010C", "NAME")));

        let reply = pool.call(&read().text("USE_ET_DATA_4_RETURN", "X", 1)).await.unwrap();
        let mut lines = Vec::new();
        for_each_line(reply.xml("ET_DATA").unwrap(), |line| lines.push(line.to_owned())).unwrap();
        assert_eq!((lines, simulator.stats().logons), (expected_rows(), 1), "variation {index}");
    }
}

#[tokio::test]
async fn metadata_is_found_and_interfaces_are_asked_for_once() {
    let simulator = simulator(|_| {});
    let pool = pool(&simulator, 4);
    for interface in join_all((0..3).map(|_| pool.interface("RFC_READ_TABLE"))).await {
        assert_eq!(interface.unwrap().unwrap().parameter("DATA").unwrap().length, 1024);
        assert_eq!(pool.interface("Z_NONE").await, Ok(None));
    }
    assert_eq!(simulator.stats().calls, 2);
    assert_eq!(pool.describe("ZNONE").await, Ok(None));
    assert_eq!(pool.describe(&"Z".repeat(31)).await, Ok(None));
    let vbak = pool.describe("VBAK").await.unwrap().unwrap();
    let field = |name| vbak.fields.iter().find(|field| field.name == name).unwrap();
    assert_eq!((&*vbak.kind, field("VBELN").key, &*field("VBELN").conversion_exit), ("TRANSP", true, "ALPHA"));
    let amount = field("NETWR");
    assert_eq!((amount.data_type, amount.length, amount.decimals), (DataType::Amount, 15, 2));
    assert_eq!(amount.reference, Some(("VBAK".into(), "WAERK".into())));
}

#[tokio::test]
async fn a_function_is_called_by_its_metadata_however_long_the_request() {
    let simulator = simulator(|options| options.cut_rows = true);
    let pool = pool(&simulator, 1);
    let row = |number| Value::Structure(vec![("RFCINT4".into(), Value::Int(number))]);
    // One frame, several, and enough for the gateway to acknowledge some.
    for count in [0, 200, 2400] {
        let inputs = [("IMPORTSTRUCT", row(count - 1)), ("RFCTABLE", Value::Table((0..count).map(row).collect()))];
        let outputs = pool.invoke("STFC_STRUCTURE", &inputs, &["ECHOSTRUCT", "RFCTABLE"]).await.unwrap();
        assert_eq!(outputs.get("ECHOSTRUCT").unwrap().get("RFCDATE"), Some(&"00000000".into()));
        let Some(Value::Table(rows)) = outputs.get("RFCTABLE") else { panic!("no table") };
        assert!(rows.iter().map(|row| row.get("RFCINT4").unwrap().clone()).eq((0..=count).map(Value::Int)));
    }
    let inputs = [("QUERY_TABLE", "ZROWS".into()), ("USE_ET_DATA_4_RETURN", "X".into()), ("DELIMITER", "|".into())];
    let outputs = pool.invoke("RFC_READ_TABLE", &inputs, &["ET_DATA"]).await.unwrap();
    assert!(matches!(outputs.get("ET_DATA"), Some(Value::Table(rows)) if rows.len() == ROWS));

    for (function, name, value, expected) in [
        ("Z_NONE", "P", row(1), "no such function"),
        ("STFC_CONNECTION", "TEXT", row(1), "TEXT is not among its inputs (REQUTEXT)"),
        ("STFC_STRUCTURE", "IMPORTSTRUCT", row(1 << 31), "in RFCINT4, the value does not fit"),
        ("RFC_READ_TABLE", "FIELDS", Value::Table(vec![row(1)]), "there is no field RFCINT4"),
    ] {
        let error = pool.invoke(function, &[(name, value)], &[]).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn substructures_nest_and_unknown_types_fall_back_on_the_internal_one() {
    let (pool, server) = serve(|gateway| {
        let mut peer = gateway.logged_on();
        let fields =
            [("A", "NEW", "C", 0, 2), ("SUB", "STRU", "", 4, 4), ("B", "INT2", "X", 4, 2), ("C", "INT1", "X", 8, 1)];
        peer.answer(&describe_reply("INTTAB", &fields));
        peer.answer(&interface_reply(&[("E", "P", "S", "u", 10)]));
        peer.answer(&describe_reply("INTTAB", &fields));
        let value = [b'x', 0, 0, 0, 7, 0, 0, 0, 9, 0];
        peer.answer(&last_frame(&success(&[(tag::PARAMETER_NAME, b"P\0"), (tag::PARAMETER_VALUE, &value)])));
    });
    let types: Vec<_> = pool.describe("S").await.unwrap().unwrap().fields.iter().map(|field| field.data_type).collect();
    assert_eq!(types, [DataType::Char, DataType::Int2, DataType::Int1]);
    let inner = Value::Structure(vec![("B".into(), Value::Int(7))]);
    let expected = Value::Structure(vec![("A".into(), "x".into()), ("SUB".into(), inner), ("C".into(), Value::Int(9))]);
    assert_eq!(pool.invoke("F", &[], &["P"]).await.unwrap().get("P"), Some(&expected));
    server.await.unwrap();
}

#[tokio::test]
async fn a_refused_password_is_tried_once_and_never_shown() {
    let simulator = simulator(|_| {});
    let pool =
        Pool::new(Destination { password: "hunter2".into(), max_connections: 8, ..destination(simulator.port()) });
    // Even the refusal of a call that nobody waits for is remembered.
    assert!(futures::poll!(Box::pin(read_rows(&pool))).is_pending());
    let mut results = join_all((0..20).map(|_| read_rows(&pool))).await;
    results.push(read_rows(&pool).await);
    for error in results.into_iter().map(Result::unwrap_err) {
        assert!(
            matches!(&error, RfcError::Logon { reason, .. } if reason.contains("password is incorrect")),
            "{error}"
        );
        assert!(!format!("{error} {error:?} {pool:?}").contains("hunter2"));
    }
    let impossible = Pool::new(Destination { password: "x".repeat(41).into(), ..destination(simulator.port()) });
    assert!(matches!(read_rows(&impossible).await, Err(RfcError::Invalid { .. })));
    assert_eq!(simulator.stats().logons, 1);
}

#[tokio::test]
async fn the_pool_stays_within_its_bound_and_logs_off_when_closed() {
    let simulator = simulator(|options| options.latency_ms = 5);
    let pool = pool(&simulator, 3);
    assert!(join_all((0..24).map(|_| read_rows(&pool))).await.into_iter().all(|rows| rows == Ok(expected_rows())));
    assert!((2..=3).contains(&simulator.stats().logons), "{:?}", simulator.stats());
    pool.close().await;
    until(|| simulator.stats().open_connections == 0).await;
}

#[tokio::test]
async fn calls_are_served_in_the_order_they_came() {
    let simulator = simulator(|_| {});
    let pool = pool(&simulator, 1);
    let requests: Vec<_> = (1..=8).map(|count| read().int("ROWCOUNT", count)).collect();
    join_all(requests.iter().map(|request| pool.call(request))).await;
    assert!(simulator.reads().iter().map(|read| read.rowcount).eq(1..=8));
}

#[tokio::test]
async fn a_dropped_call_is_cancelled_before_its_place_is_taken() {
    let simulator = simulator(|_| {});
    let pool = pool(&simulator, 1);
    let mut fault = Some(Fault::Hang);
    simulator.on_read(move |_, _| fault.take());
    tokio::select! {
        rows = read_rows(&pool) => panic!("{rows:?}"),
        () = until(|| simulator.reads().len() == 1) => {}
    }
    assert_eq!(read_rows(&pool).await.unwrap(), expected_rows());
    let stats = simulator.stats();
    assert_eq!((stats.cancels, stats.logons, stats.peak_connections), (1, 2, 1));
}

#[tokio::test]
async fn a_call_that_times_out_is_cancelled() {
    let simulator = simulator(|_| {});
    simulator.on_read(|_, _| Some(Fault::Hang));
    let pool = Pool::new(Destination { timeout: Duration::from_secs(2), ..destination(simulator.port()) });
    let error = read_rows(&pool).await.unwrap_err();
    assert!(matches!(&error, RfcError::Timeout { function, .. } if function == "RFC_READ_TABLE"), "{error}");
    pool.close().await;
    assert_eq!((simulator.stats().cancels, simulator.stats().open_connections), (1, 0));
}

#[tokio::test]
async fn a_fault_fails_its_own_call_and_no_other() {
    let simulator = simulator(|_| {});
    let pool = pool(&simulator, 1);
    for fault in [Fault::Drop, Fault::CutOff, Fault::Corrupt, Fault::Dump("TIME_OUT".into())] {
        let mut next = Some(fault.clone());
        simulator.on_read(move |_, _| next.take());
        match (fault, read_rows(&pool).await.unwrap_err()) {
            (Fault::Drop | Fault::CutOff, RfcError::Dropped { .. }) | (Fault::Corrupt, RfcError::Corrupt { .. }) => {}
            (Fault::Dump(expected), RfcError::Dump { id, .. }) => assert_eq!(id, expected),
            other => panic!("{other:?}"),
        }
        assert_eq!(read_rows(&pool).await.unwrap(), expected_rows());
    }
    assert_eq!(simulator.reads().len(), 8, "nothing is retried");
}

#[tokio::test]
async fn exceptions_and_a_forbidden_ping_leave_the_connection_usable() {
    let simulator = simulator(|options| options.denied_functions = vec!["RFCPING".into(), "STFC_CONNECTION".into()]);
    let pool = pool(&simulator, 1);
    let error = pool.call(&Request::new("RFC_READ_TABLE").text("QUERY_TABLE", "ZNONE", 30)).await.unwrap_err();
    assert!(error.is_exception("TABLE_NOT_AVAILABLE"), "{error}");
    let error = pool.call(&Request::new("STFC_CONNECTION")).await.unwrap_err();
    assert!(matches!(error, RfcError::NotAuthorized { .. }) && error.to_string().contains("S_RFC"), "{error}");
    assert_eq!(simulator.stats().logons, 1);
}

#[tokio::test]
async fn an_idle_connection_answers_pings_and_is_replaced_when_dead() {
    let (dead, is_dead) = tokio::sync::oneshot::channel();
    let (pool, server) = serve(|gateway| {
        let mut peer = gateway.logged_on();
        peer.answer(&last_frame(&success(&[])));
        peer.send(frame::NI_PING);
        assert_eq!(peer.read(), frame::NI_PONG);
        peer.0.shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(peer.0.peek(&mut [0]).unwrap(), 0, "the client hangs up too");
        dead.send(()).unwrap();
        let mut peer = gateway.logged_on();
        peer.answer(&last_frame(&success(&[])));
        assert_eq!(peer.read()[1], function::DEALLOCATE);
    });
    pool.call(&Request::new("RFCPING")).await.unwrap();
    is_dead.await.unwrap();
    pool.call(&Request::new("RFCPING")).await.unwrap();
    pool.close().await;
    server.await.unwrap();
}

#[tokio::test]
async fn a_port_that_is_not_sap_fails_all_waiting_calls_at_once() {
    let (pool, server) = serve(|gateway| {
        let mut peer = gateway.accept();
        peer.read();
        peer.0.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        gateway
    });
    for error in join_all((0..5).map(|_| read_rows(&pool))).await.into_iter().map(Result::unwrap_err) {
        assert!(matches!(&error, RfcError::Connect { reason, .. } if reason.contains("not an SAP gateway")), "{error}");
    }
    // The port is still open, but silent.
    let _gateway = server.await.unwrap();
    let impatient = Pool::new(Destination { timeout: Duration::from_millis(50), ..pool.destination().clone() });
    assert!(
        matches!(read_rows(&impatient).await, Err(RfcError::Connect { reason, .. }) if reason.contains("no answer"))
    );
}

#[tokio::test]
async fn another_code_page_is_refused_before_the_password_is_sent() {
    let (pool, server) = serve(|gateway| gateway.greeted(b"4102").0.peek(&mut [0]).unwrap());
    assert!(
        matches!(read_rows(&pool).await, Err(RfcError::Unsupported { feature, .. }) if feature == "code page 4102")
    );
    assert_eq!(server.await.unwrap(), 0);
}

#[tokio::test]
async fn a_gateway_error_is_quoted() {
    let header = Header { function: function::SAP_SEND, return_code: 17, sap_return_code: 223, ..Header::default() };
    let failure = [&header.to_bytes()[..], b"*ERR*\x001\0connection to partner broken\0*ERR*\0"].concat();
    let (pool, server) = serve(move |gateway| gateway.logged_on().answer(&failure));
    let Err(RfcError::Dropped { reason, .. }) = read_rows(&pool).await else { panic!("not dropped") };
    assert_eq!(reason, "connection to partner broken (return codes 17 and 223)");
    server.await.unwrap();
}
