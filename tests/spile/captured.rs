//! The client against bytes recorded from real SAP systems and from SAP's own client library.

use datafusion::arrow::array::AsArray;
use datafusion::prelude::{SessionContext, lit, sha256 as digest};
use spile::abap::DataType;
use spile::rfc::record::{Reader, tag, utf16};
use spile::rfc::{Destination, Direction, Pool, Reply, Request, RfcError, Scalar, Value, for_each_line, password};

use crate::scripted::{describe_reply, interface_reply, last_frame, lines, serve, success, table_reply};

pub fn file(name: &str) -> Vec<u8> {
    let path = format!("{}/../shared/samples/rfc-wire/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// A sample as one NI message. Some files have its length in front, and some lack the header.
fn sample(name: &str) -> Vec<u8> {
    let bytes = file(&format!("{name}.bin"));
    match bytes[0] {
        0 => bytes[4..].into(),
        6 => bytes,
        _ => last_frame(&bytes),
    }
}

/// Runs a client against one reply for each of its calls. Returns its result and its last request.
async fn replay<T>(replies: Vec<Vec<u8>>, client: impl AsyncFnOnce(&Pool) -> T) -> (T, Vec<u8>) {
    let (pool, server) = serve(move |gateway| {
        let mut peer = gateway.logged_on();
        replies.iter().map(|reply| peer.answer(reply)).collect::<Vec<_>>().pop().unwrap()
    });
    let result = client(&pool).await;
    drop(pool);
    (result, server.await.unwrap())
}

async fn call(request: Request, reply: &str) -> (Result<Reply, RfcError>, Vec<u8>) {
    replay(vec![sample(reply)], async |pool| pool.call(&request).await).await
}

/// Compares with a captured request, except in the given ranges, which hold names and ids.
#[track_caller]
fn assert_matches(ours: &[u8], name: &str, own: &[(usize, usize)]) {
    let (mut ours, mut theirs) = (ours.to_vec(), sample(name));
    for &(start, end) in own {
        ours[start..end].fill(0);
        theirs[start..end].fill(0);
    }
    assert_eq!(hex::encode(ours), hex::encode(theirs), "{name}");
}

/// The conversation and the connection index.
const IDS: &[(usize, usize)] = &[(40, 48), (78, 80)];

async fn sha256(bytes: &[u8]) -> String {
    let query = SessionContext::new().read_empty().unwrap().select([digest(lit(bytes)).alias("hash")]).unwrap();
    hex::encode(query.collect().await.unwrap()[0].column(0).as_binary::<i32>().value(0))
}

fn structure<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Structure(fields.map(|(name, value)| (name.into(), value)).into())
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn the_handshake_and_logon_match_those_of_saps_library() {
    let (pool, server) = serve(|gateway| {
        let mut peer = gateway.accept();
        [
            peer.answer(&sample("handshake/02_hello_reply")),
            peer.answer(&sample("handshake/04_initialize_reply")),
            peer.read(),
            peer.answer(&sample("handshake/07_allocate_reply")),
            peer.answer(&sample("websocket/wrfc_logon_accepted")),
            peer.answer(&sample("calls/rfcping_response")),
        ]
    });
    let pool = Pool::new(Destination { client: "001".into(), user: "Developer".into(), ..pool.destination().clone() });
    pool.call(&Request::new("RFCPING")).await.unwrap();
    let [hello, initialize, partner, allocate, logon, ping] = server.await.unwrap();

    assert_matches(&hello, "handshake/01_hello_request", &[(2, 6), (10, 17), (30, 35), (38, 45)]);
    assert_matches(&initialize, "handshake/03_initialize_request", &[(56, 64), (122, 154), (185, 197), (329, 341)]);
    assert_eq!((&initialize[56..64], &initialize[185..197]), (&b"127.0.0."[..], &b"127.0.0.1\0\0\0"[..]));
    assert_matches(&partner, "handshake/05_set_partner", &[(40, 56), (59, 60), (78, 92)]);
    assert_eq!((partner[59], &partner[78..92]), (9, &b"\0\x01127.0.0.1   "[..]));
    assert_matches(&allocate, "handshake/06_allocate_request", &[]);
    assert_matches(&ping, "calls/rfcping_request", IDS);

    let captured = sample("handshake/08_logon_request");
    assert_eq!(logon[..92], captured[..92]);
    assert_eq!(logon[logon.len() - 8..], [(logon.len() as u32 - 88).to_be_bytes(), [0, 0, 0x85, 0]].concat());
    let (mut ours, mut theirs) = (Reader::new(&logon[92..]), Reader::new(&captured[92..]));
    while let Some((tag, value)) = theirs.read().unwrap() {
        let (our_tag, our_value) = ours.read().unwrap().unwrap();
        let is_own = [tag::SESSION, tag::PASSWORD, tag::ADDRESS, tag::HOST, tag::PROGRAM].contains(&tag);
        assert!(our_tag == tag && (is_own || our_value == value), "record {tag:04x}");
    }
    assert_eq!(ours.read(), Ok(None));
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn refused_logons_give_saps_reason() {
    for (name, expected) in [
        ("errors/logon_wrong_password", "to client 100: Name or password is incorrect (repeat logon);"),
        ("errors/cpic_logon_error_response", "to client 100: error during logon"),
        (
            "websocket/wrfc_logon_receive_error",
            "short dump CALL_FUNCTION_RECEIVE_ERROR (Error when receiving data for an RFC.)",
        ),
    ] {
        let (pool, server) = serve(|gateway| gateway.greeted(b"4103").answer(&sample(name)));
        let error = pool.call(&Request::new("RFCPING")).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        server.await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn scalars_go_and_come_as_captured() {
    let request = Request::new("STFC_CONNECTION").text("REQUTEXT", "saprfc_capture_test", 255);
    let (reply, sent) = call(request.want("ECHOTEXT").want("RESPTEXT"), "calls/stfc_connection_response").await;
    assert_matches(&sent, "calls/stfc_connection_request", IDS);
    let reply = reply.unwrap();
    assert_eq!(reply.text("ECHOTEXT").unwrap(), "saprfc_capture_test");
    let greeting = reply.text("RESPTEXT").unwrap();
    assert!(greeting.starts_with("SAP R/3 Rel. 758") && greeting.ends_with("001/DEVELOPER/E"));

    let (reply, sent) = call(Request::new("SYSTEM_RESET_RFC_SERVER"), "calls/reset_reply").await;
    reply.unwrap();
    assert_matches(&sent, "calls/reset_request", &[(22, 26), (40, 48), (78, 80)]);
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn flat_structures_go_and_come_as_captured() {
    let rfctest = describe_reply(
        "INTTAB",
        &[
            ("RFCFLOAT", "FLTP", "F", 0, 8),
            ("RFCCHAR1", "CHAR", "C", 8, 2),
            ("RFCINT2", "INT2", "X", 10, 2),
            ("RFCINT1", "INT1", "X", 12, 1),
            ("RFCCHAR4", "CHAR", "C", 14, 8),
            ("RFCINT4", "INT4", "X", 24, 4),
            ("RFCHEX3", "RAW", "X", 28, 3),
            ("RFCCHAR2", "CHAR", "C", 32, 4),
            ("RFCTIME", "TIMS", "T", 36, 12),
            ("RFCDATE", "DATS", "D", 48, 16),
            ("RFCDATA1", "CHAR", "C", 64, 100),
            ("RFCDATA2", "CHAR", "C", 164, 100),
        ],
    );
    let interface = interface_reply(&[
        ("I", "IMPORTSTRUCT", "RFCTEST", "u", 264),
        ("E", "ECHOSTRUCT", "RFCTEST", "u", 264),
        ("E", "RESPTEXT", "", "C", 510),
        ("T", "RFCTABLE", "RFCTEST", "u", 264),
    ]);
    let row = |step: i64, hex: [u8; 3], [char1, char4, char2, time, date]: [&str; 5]| {
        structure([
            ("RFCFLOAT", Value::Float(1.5 + step as f64)),
            ("RFCCHAR1", char1.into()),
            ("RFCINT2", Value::Int(2 + step)),
            ("RFCINT1", Value::Int(1 + step)),
            ("RFCCHAR4", char4.into()),
            ("RFCINT4", Value::Int(4 + step)),
            ("RFCHEX3", Value::Bytes(hex.into())),
            ("RFCCHAR2", char2.into()),
            ("RFCTIME", time.into()),
            ("RFCDATE", date.into()),
            ("RFCDATA1", "data1".into()),
            ("RFCDATA2", "data2".into()),
        ])
    };
    let input = [("IMPORTSTRUCT", row(0, [0; 3], ["A", "ABCD", "", "000000", "00000000"]))];
    let (outputs, sent) = replay(vec![interface, rfctest, sample("calls/stfc_structure_response")], async |pool| {
        pool.invoke("STFC_STRUCTURE", &input, &["ECHOSTRUCT", "RESPTEXT", "RFCTABLE"]).await.unwrap()
    })
    .await;
    assert_matches(&sent, "calls/stfc_structure_request", IDS);
    assert_eq!(outputs.get("ECHOSTRUCT"), Some(&input[0].1));
    let appended = row(1, [0xf1, 0xf2, 0xf3], ["X", "A4H", "YZ", "152316", "20260628"]);
    assert_eq!(outputs.get("RFCTABLE"), Some(&Value::Table(vec![appended])));
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn deep_tables_go_and_come_as_captured() {
    let interface = interface_reply(&[
        ("I", "IMPORT_TAB", "ROWS", "h", 8),
        ("E", "EXPORT_TAB", "ROWS", "h", 8),
        ("E", "RESPTEXT", "", "C", 510),
    ]);
    let fields = [("I", "I", 0, 4), ("C", "C", 4, 20), ("STR", "g", 24, 8), ("XSTR", "y", 32, 8)];
    let fields = fields.map(|(name, code, offset, length)| {
        vec![(60, utf16(name)), (124, [offset, length, 0].map(u32::to_le_bytes).concat()), (136, utf16(code))]
    });
    let length = [(tag::PARAMETER_NAME, &utf16("TABLENGTH")[..]), (tag::PARAMETER_VALUE, &[40, 0, 0, 0])];
    let definition = table_reply("FIELDS", 140, &fields, &length);
    let row = |number, name: &str, text: &str, bytes: &[u8]| {
        structure([
            ("I", Value::Int(number)),
            ("C", name.into()),
            ("STR", text.into()),
            ("XSTR", Value::Bytes(bytes.into())),
        ])
    };
    let mut rows: Vec<_> = (1..=3).map(|n| row(n, &format!("ROW0{n}"), &format!("string{n}"), &[])).collect();
    let replies = vec![interface, describe_reply("TTYP", &[]), definition, sample("calls/stfc_deep_table_response")];
    let input = [("IMPORT_TAB", Value::Table(rows.clone()))];
    let (outputs, sent) =
        replay(replies, async |pool| pool.invoke("STFC_DEEP_TABLE", &input, &["EXPORT_TAB", "RESPTEXT"]).await).await;
    assert_matches(&sent, "calls/stfc_deep_table_request", IDS);
    rows.push(row(10, "Appended", "20260628", &[0xde, 0xad, 0xbe, 0xef]));
    assert_eq!(outputs.unwrap().get("EXPORT_TAB"), Some(&Value::Table(rows)));
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn decimal_floats_keep_their_digits() {
    let reply = call(Request::new("F"), "calls/decfloat_response").await.0.unwrap();
    for (name, expected) in [
        ("EV_TWELVE_16", "12"),
        ("EV_TWELVE_34", "12"),
        ("EV_FORTY_TWO_DOT_ZERO", "42.0"),
        ("EV_MINUS_ONE", "-1"),
        ("EV_ZERO", "0"),
        ("EV_ECHO_16", "0"),
        ("EV_ECHO_34", "0"),
        ("EV_WIDE_16", "1234567890123456"),
        ("EV_WIDE_34", "1234567890123456789012345678901234"),
    ] {
        let bytes = reply.bytes(name).unwrap_or_else(|| panic!("{name} is not in {reply:?}"));
        let scalar = Scalar { code: if bytes.len() == 8 { 'a' } else { 'e' }, length: bytes.len(), decimals: 0 };
        assert_eq!(scalar.decode(bytes), Some(Value::Decimal(expected.parse().unwrap())), "{name}");
        assert_eq!(scalar.encode(&expected.into()).unwrap(), bytes, "{name}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn single_values_read_as_saps_library_reads_them() {
    let text = String::from_utf8(file("values.tsv")).unwrap();
    assert_eq!(text.lines().count(), 23);
    for line in text.lines().skip(1) {
        let [_, kind, wire, expected] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let wire = hex::decode(wire).unwrap();
        let (code, value) = match kind {
            "P(12 bytes, 2 decimals)" => ('P', Value::Decimal(expected.parse().unwrap())),
            "INT8" => ('8', Value::Int(expected.parse().unwrap())),
            "UTCLONG" => ('p', expected.trim_start_matches("(initial)").into()),
            "STRING" => ('g', expected.trim_start_matches("(empty)").into()),
            "XSTRING" => ('y', Value::Bytes(hex::decode(expected["bytes".len()..].replace(' ', "")).unwrap())),
            "NUMC(10)" => ('N', expected.into()),
            _ => {
                assert_eq!(
                    password::scramble(u32::from_le_bytes(*wire.first_chunk().unwrap()), expected.as_bytes()),
                    wire
                );
                continue;
            }
        };
        let scalar = Scalar { code, length: wire.len(), decimals: 2 };
        assert_eq!(scalar.decode(&wire).as_ref(), Some(&value), "{line}");
        // Like ABAP, we write only the signs C and D.
        if code != 'P' || matches!(wire[11] & 15, 0xc | 0xd) {
            assert_eq!(scalar.encode(&value).unwrap(), wire, "{line}");
        }
    }
}

fn read_t000() -> Request {
    let request = Request::new("RFC_READ_TABLE").want("ET_DATA").want("DATA").want("FIELDS").want("OPTIONS");
    let request = request.text("DELIMITER", "|", 1).text("QUERY_TABLE", "T000", 30).int("ROWCOUNT", 10);
    let fields = ["MANDT", "MTEXT", "ORT01", "MWAER"].map(|name| format!("{name:30}000000000000"));
    request.text_table("FIELDS", 103, fields)
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_table_that_was_sent_comes_back_by_its_number() {
    let (reply, sent) = call(read_t000(), "tables/rfc_read_table_delta_response").await;
    assert_matches(&sent, "tables/rfc_read_table_delta_request", IDS);
    let reply = reply.unwrap();
    let cells = |row: &String| row.split('|').map(str::trim).collect::<Vec<_>>().join("|");
    let rows: Vec<_> = lines(&reply, "DATA").iter().map(cells).collect();
    assert_eq!(rows, ["000|SAP SE|Walldorf|EUR", "001|SAP SE|Walldorf|EUR"]);
    let fields = lines(&reply, "FIELDS");
    assert_eq!((fields.len(), &fields[1][..42]), (4, &*format!("{:30}000004000025", "MTEXT")));
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn et_data_has_its_line() {
    let reply = call(read_t000(), "tables/basxml_et_data_response").await.0.unwrap();
    let mut values = Vec::new();
    for_each_line(reply.xml("ET_DATA").unwrap(), |line| values.push(line.split('|').count())).unwrap();
    assert_eq!((values, reply.table("DATA").unwrap().rows()), (vec![5], 0));
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_compressed_table_in_two_frames_inflates_to_the_known_bytes() {
    let (pool, server) = serve(|gateway| {
        let mut peer = gateway.logged_on();
        peer.answer(&sample("tables/multiframe_read_table_part1"));
        peer.send(&sample("tables/multiframe_read_table_part2"));
    });
    let reply = pool.call(&Request::new("RFC_READ_TABLE")).await.unwrap();
    server.await.unwrap();
    let data = reply.table("DATA").unwrap();
    assert_eq!((data.width(), data.rows()), (1024, 2000));
    assert_eq!(
        sha256(&data.to_vec().unwrap()).await,
        "556e38b98b9522195ac98dfa6a066b88b67624d48d64361f81059369a8c324e6"
    );
    assert_eq!((reply.table("FIELDS").unwrap().rows(), reply.table("OPTIONS").unwrap().rows()), (31, 0));
    for_each_line(reply.xml("ET_DATA").unwrap(), |line| panic!("{line}")).unwrap();

    for (name, is_last, length) in [("middle", false, 28_000), ("final", true, 1577)] {
        let frame = sample(&format!("tables/multiframe_{name}_frame"));
        let header = spile::rfc::frame::Header::read(&frame).unwrap();
        assert_eq!((header.function, header.is_last(), frame.len() - 80), (0x09, is_last, length));
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn interfaces_are_read_from_plain_and_compressed_rows() {
    let read =
        async |name| replay(vec![sample(name)], async |pool| pool.interface("F").await).await.0.unwrap().unwrap();
    let plain = read("metadata/gfi_uncompressed_params_response").await;
    let count = |direction| plain.parameters.iter().filter(|parameter| parameter.direction == direction).count();
    assert_eq!([Direction::Export, Direction::Import, Direction::Tables].map(count), [1, 7, 3]);
    assert_eq!(plain.exceptions.len(), 6);
    let (table, data) = (plain.parameter("QUERY_TABLE").unwrap(), plain.parameter("DATA").unwrap());
    assert_eq!((table.code, table.length, table.optional), ('C', 60, false));
    assert_eq!((&*data.type_name, data.code, data.length, data.optional), ("TAB512", 'u', 1024, true));

    let compressed = read("metadata/gfi_compressed_params_response").await;
    let [first, .., last] = &compressed.parameters[..] else { panic!("{compressed:?}") };
    assert_eq!((&*first.name, &*first.type_name, first.length), ("ADDRESS", "BAPIADDR3", 4256));
    assert_eq!((&*last.name, last.direction, last.length), ("USATTRIBUTE", Direction::Tables, 180));
    let reply = call(Request::new("F"), "metadata/gfi_compressed_params_response").await.0.unwrap();
    let rows = reply.table("PARAMS").unwrap().to_vec().unwrap();
    assert_eq!(sha256(&rows).await, "acde2c65d0959fd1f3fcf47456e55f9e85cd5081b6032972168825b3bb7a50bd");
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_table_of_every_type_is_described() {
    let (stream, name) = (file("metadata/dfies_tab_compressed_stream.bin"), utf16("DFIES_TAB"));
    let shape = [1350, 31].map(u32::to_be_bytes).concat();
    let head = [(tag::TABLE_NAME, &name[..]), (tag::TABLE_SHAPE, &shape)];
    let chunks = stream.chunks(250).map(|chunk| (tag::COMPRESSED, chunk));
    let records: Vec<_> = head.into_iter().chain(chunks).chain([(tag::COMPRESSED_END, &[][..])]).collect();
    let ((info, reply), _) = replay(vec![last_frame(&success(&records)); 2], async |pool| {
        (pool.describe("VERI_TYPES_CV").await.unwrap().unwrap(), pool.call(&Request::new("F")).await.unwrap())
    })
    .await;
    let rows = reply.table("DFIES_TAB").unwrap().to_vec().unwrap();
    assert_eq!(sha256(&rows).await, "b7b49f22ec04b0ffcf47d4b4f9d1213bbab6c48a6a0958f054afb4d1ae884d44");
    assert_eq!(info.fields.len(), 31);
    for (name, offset, length, code, data_type) in [
        ("K_CLNT", 0, 6, 'C', DataType::Client),
        ("K_RAW", 6, 11, 'X', DataType::Raw),
        ("K_CHAR", 18, 20, 'C', DataType::Char),
        ("F_DEC", 76, 6, 'P', DataType::Packed),
        ("F_FLTP", 88, 8, 'F', DataType::Float),
        ("F_INT1", 96, 1, 'b', DataType::Int1),
        ("F_INT2", 98, 2, 's', DataType::Int2),
        ("F_INT4", 100, 4, 'I', DataType::Int4),
        ("F_RAWSTRING", 156, 8, 'y', DataType::RawString),
        ("F_STRING", 172, 8, 'g', DataType::String),
        ("F_D16R", 208, 8, 'a', DataType::DecFloat),
        ("F_D34R", 224, 16, 'e', DataType::DecFloat),
        ("F_DEC2", 278, 5, 'P', DataType::Packed),
        ("F_INT8", 288, 8, '8', DataType::Int8),
    ] {
        let (slot, field) = info.slots.iter().zip(&info.fields).find(|(slot, _)| slot.name == name).unwrap();
        assert_eq!((slot.offset, slot.length, slot.code, field.data_type), (offset, length, code, data_type), "{name}");
        assert_eq!(field.key, name.starts_with("K_"), "{name}");
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn exceptions_carry_their_message() {
    let exception = async |name| match call(Request::new("F"), name).await.0 {
        Err(RfcError::Exception { key, message, .. }) => (key, message),
        other => panic!("{other:?}"),
    };
    let (key, message) = exception("errors/stfc_exception_response").await;
    assert_eq!([key, message.number], ["EXAMPLE", "000"]);
    let (key, message) = exception("errors/exception_msg_variables_response").await;
    assert_eq!([key, message.class, message.kind, message.number], ["FOUR_VARIABLES", "00", "E", "398"]);
    assert_eq!(message.variables, ["ALPHA1", "BRAVO2", "CHARLIE3", "DELTA4"]);
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_dropped_call_sends_the_captured_cancel() {
    let (running, is_running) = tokio::sync::oneshot::channel();
    let (pool, server) = serve(|gateway| {
        let mut peer = gateway.logged_on();
        peer.read();
        running.send(()).unwrap();
        peer.answer(&sample("calls/cancel_reply"))
    });
    let request = Request::new("F");
    tokio::select! {
        reply = pool.call(&request) => panic!("{reply:?}"),
        _ = is_running => {}
    }
    assert_matches(&server.await.unwrap(), "calls/cancel_request", IDS);
}
