//! The layers that do no I/O, on replies built here.

use std::io::Write;

use flate2::{Compression, write::DeflateEncoder};

use super::conversation::{Conversation, Event, Receiver, gateway_text};
use super::frame::{self, Header, function};
use super::record::{self, delta, tag, utf16};
use super::*;

type Record = (u16, Vec<u8>);

fn numbers(tag: u16, numbers: &[u32]) -> Record {
    (tag, numbers.iter().flat_map(|number| number.to_be_bytes()).collect())
}

fn records(records: &[Record]) -> Vec<u8> {
    let mut out = Vec::new();
    records.iter().for_each(|(tag, value)| record::write(&mut out, *tag, value));
    record::write(&mut out, tag::END, &[]);
    out
}

fn success(outputs: &[Record]) -> Vec<u8> {
    records(&[&[(tag::REPLY, vec![]), numbers(tag::STATUS, &[0])], outputs].concat())
}

fn table(width: u32, rows: u32, data: &[Record]) -> Vec<Record> {
    [&[(tag::TABLE_NAME, utf16("T")), numbers(tag::TABLE_SHAPE, &[width, rows])], data].concat()
}

/// A call that sends three rows of two bytes as the table `T`.
fn parse(payload: &[u8]) -> Result<Reply, RfcError> {
    Reply::parse(payload, &Request::new("F").table("T", 2, b"aabbcc".into()))
}

fn rows_of(outputs: &[Record]) -> Result<Vec<u8>, RfcError> {
    parse(&success(outputs))?.table("T").unwrap().to_vec()
}

#[track_caller]
fn assert_corrupt<T: std::fmt::Debug>(result: Result<T, RfcError>, expected: &str) {
    assert!(matches!(&result, Err(RfcError::Corrupt { problem, .. }) if problem.contains(expected)), "{result:?}");
}

fn sample_rows(bytes: usize) -> Vec<u8> {
    (0..bytes).map(|index| if index % 97 < 9 { (index / 7) as u8 } else { b' ' }).collect()
}

/// The records of `rows` compressed, with a header that claims `declared` bytes.
fn compressed(rows: &[u8], declared: u32, filler: u8) -> Vec<Record> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(rows).unwrap();
    let (mut bits, mut carry) = (Vec::new(), u16::from(filler));
    for byte in encoder.finish().unwrap().into_iter().chain([0]) {
        carry |= u16::from(byte) << (2 + filler);
        bits.push(carry as u8);
        carry >>= 8;
    }
    let lengths = [(bits.len() as u32 + 8).to_be_bytes(), declared.to_le_bytes()].concat();
    let mut stream = [&[0x7b, 2, 0, 0xea][..], &lengths, &[0x12, 0x1f, 0x9d, 2], &bits].concat();
    stream.resize(stream.len().next_multiple_of(250), 0);
    stream.chunks(250).map(|chunk| (tag::COMPRESSED, chunk.into())).chain([(tag::COMPRESSED_END, vec![])]).collect()
}

fn edit(operation: u32, row: u32, bytes: &[u8]) -> Vec<Record> {
    vec![numbers(tag::DELTA_EDIT, &[operation, 1, row]), (tag::DELTA_ROW, bytes.into())]
}

#[test]
fn plain_rows_are_filled_with_zeros_and_cut_rows_with_their_last_byte() {
    let rows = [(tag::ROW, b"abc".into()), (tag::CUT_ROW, b"de".into()), (tag::CUT_ROW, b"fghi".into())];
    assert_eq!(rows_of(&table(4, 3, &rows)).unwrap(), b"abc\0deeefghi");
    assert_eq!(rows_of(&table(4, 0, &[])).unwrap(), b"");
    assert_corrupt(rows_of(&table(4, 4, &rows)), "3 of its 4 rows");
    assert_corrupt(rows_of(&table(4, 2, &rows)), "out of place");
    assert_corrupt(rows_of(&table(3, 3, &rows)), "wider");
}

#[test]
fn compressed_rows_come_in_blocks_of_whole_rows_whatever_the_filler() {
    for (filler, width, count) in [(0, 1350, 200), (1, 1024, 256), (2, 140_000, 2), (3, 7, 1)] {
        let rows = sample_rows((width * count) as usize);
        let reply = parse(&success(&table(width, count, &compressed(&rows, width * count, filler)))).unwrap();
        let mut blocks = Vec::new();
        reply.table("T").unwrap().for_each_block(|block| blocks.push(block.to_vec())).unwrap();
        assert!(blocks.iter().all(|block| block.len() % width as usize == 0 && block.len() <= 140_000));
        assert!(blocks.concat() == rows, "filler {filler}");
    }
}

#[test]
fn a_compressed_table_must_have_exactly_its_declared_size() {
    let rows = sample_rows(1000);
    assert_corrupt(rows_of(&table(10, 99, &compressed(&rows, 1000, 0))), "table's size");
    assert_corrupt(rows_of(&table(10, 99, &compressed(&rows, 990, 0))), "does not end with the last row");
    assert_corrupt(rows_of(&table(10, 101, &compressed(&rows, 1010, 0))), "ends before the last row");
}

#[test]
fn false_sizes_are_refused_before_memory_is_taken() {
    assert_corrupt(rows_of(&table(u32::MAX, 1, &[(tag::CUT_ROW, vec![1])])), "too short");
    assert_corrupt(rows_of(&table(0, u32::MAX, &[])), "too short");
    assert_corrupt(rows_of(&table(1 << 16, 1 << 15, &compressed(b"x", 1 << 31, 0))), "too short");
}

#[test]
fn edits_apply_in_order_to_the_table_that_was_sent() {
    let delete = |row| vec![numbers(tag::DELTA_DELETE, &[delta::DELETE, 1, row])];
    let replace = |rows, data: &[Record]| {
        [&[numbers(tag::DELTA_REPLACE, &[delta::REPLACE, 1, rows])], &table(2, rows, data)[1..]].concat()
    };
    let cases: [(Vec<Record>, &[u8]); 8] = [
        (vec![], b"aabbcc"),
        (edit(delta::APPEND, 4, b"dd"), b"aabbccdd"),
        (edit(delta::INSERT, 2, b"x"), b"aax\0bbcc"),
        (edit(delta::OVERWRITE, 3, b"zz"), b"aabbzz"),
        ([delete(1), edit(delta::OVERWRITE, 1, b"yy"), delete(2)].concat(), b"yy"),
        (replace(0, &[]), b""),
        (replace(1, &[(tag::CUT_ROW, b"q".into())]), b"qq"),
        ([replace(2, &compressed(b"kkll", 4, 1)), delete(1)].concat(), b"ll"),
    ];
    for (edits, expected) in cases {
        let outputs = [vec![numbers(tag::DELTA_BEGIN, &[1])], edits, vec![numbers(tag::DELTA_END, &[1])]].concat();
        let reply = parse(&success(&outputs)).unwrap();
        let table = reply.table("T").unwrap();
        assert_eq!((&table.to_vec().unwrap()[..], table.rows()), (expected, expected.len() / 2));
    }
    assert_corrupt(rows_of(&delete(0)), "row 0 of 3");
    assert_corrupt(rows_of(&delete(4)), "row 4 of 3");
    assert_corrupt(rows_of(&edit(delta::INSERT, 5, b"xx")), "row 5 of 3");
    assert_corrupt(rows_of(&edit(9, 1, b"xx")), "unknown operation 9");
    assert_corrupt(rows_of(&[numbers(tag::DELTA_DELETE, &[delta::DELETE, 2, 1])]), "not sent");
}

#[test]
fn each_kind_of_failure_has_its_error() {
    let error = |texts: &[(u16, &str)]| {
        let texts: Vec<Record> = texts.iter().map(|(tag, text)| (*tag, utf16(text))).collect();
        parse(&records(&texts)).unwrap_err()
    };
    let raised =
        error(&[(tag::MESSAGE_CLASS, "DA"), (tag::MESSAGE_NUMBER, "131"), (0x0411, "X1"), (tag::EXCEPTION, "NO")]);
    assert!(raised.is_exception("NO") && raised.to_string().starts_with("F raised NO (message DA 131, X1)"));
    assert!(matches!(error(&[(tag::DUMP, "TIME_OUT")]), RfcError::Dump { id, .. } if id == "TIME_OUT"));
    assert!(matches!(error(&[(tag::DUMP, "RFC_NO_AUTHORITY")]), RfcError::NotAuthorized { .. }));
    assert!(
        matches!(error(&[(tag::ERROR_TEXT, "Locked")]), RfcError::Aborted { message, .. } if message.text == "Locked")
    );
    assert!(matches!(error(&[(tag::CALL, "")]), RfcError::Unsupported { .. }));
    assert!(matches!(error(&[(0x5001, "")]), RfcError::Unsupported { .. }));
    assert!(matches!(error(&[(tag::REPLY, "")]), RfcError::Corrupt { .. }));
    assert_eq!(gateway_text(b"*ERR*\x001\0partner not reached\0-10\0*ERR*\0"), "partner not reached, -10");
}

#[test]
fn a_value_that_is_too_long_fails_the_request() {
    let error = Request::new("F").text_table("OPTIONS", 3, ["abc", "abcd"]).encode().unwrap_err();
    assert_eq!(error.to_string(), "cannot send OPTIONS to F: a value has 4 characters; shorten it to 3");
    assert!(Request::new("F").text("P", "ab", 1).encode().is_err());
    assert!(Request::new("F").table("T", 2, vec![0; 3]).encode().is_err());
    assert!(Request::new("F").table("T", 0, vec![0; 3]).encode().is_err());
}

fn reply_of_every_form() -> Vec<u8> {
    let bracket = (tag::XML_BRACKET, vec![]);
    let lines = (tag::XML_CHUNK, b"<X><item><LINE>a&#38;b</LINE></item></X>".into());
    let scalars =
        vec![(tag::PARAMETER_NAME, utf16("P")), (tag::PARAMETER_VALUE, utf16("v ")), bracket.clone(), lines, bracket];
    let plain = table(4, 2, &[(tag::ROW, b"abc".into()), (tag::CUT_ROW, b"d".into())]);
    let packed = table(100, 30, &compressed(&sample_rows(3000), 3000, 2));
    success(&[scalars, edit(delta::INSERT, 1, b"zz"), plain, packed].concat())
}

/// Frames of `size` bytes, with both kinds of keep-alive before each.
fn frames(payload: &[u8], size: usize) -> Vec<u8> {
    let mut out = Vec::new();
    for (index, piece) in payload.chunks(size).enumerate() {
        let function = [function::SAP_SEND, function::RECEIVE][index % 2];
        let vector = if (index + 1) * size >= payload.len() { 0x0c } else { 0x08 };
        frame::write_message(&mut out, &[frame::NI_PING]);
        frame::write_message(&mut out, &[&Header { function: function::SAP_PING, ..Header::default() }.to_bytes()]);
        frame::write_message(&mut out, &[&Header { function, vector, ..Header::default() }.to_bytes(), piece]);
    }
    out
}

/// The joined payload, if the bytes hold a whole reply.
fn receive(wire: &[u8], read_size: usize) -> Option<Vec<u8>> {
    let mut receiver = Receiver::default();
    for read in wire.chunks(read_size) {
        receiver.input().extend_from_slice(read);
        while let Some(event) = receiver.event().ok()? {
            if event != Event::Ping {
                return Some(receiver.payload().into());
            }
        }
    }
    None
}

#[test]
fn frames_and_reads_may_be_cut_at_any_byte() {
    let payload = reply_of_every_form();
    for size in 1..=payload.len() {
        assert_eq!(receive(&frames(&payload, size), usize::MAX).unwrap(), payload, "frames of {size}");
        assert_eq!(receive(&frames(&payload, 300), size).unwrap(), payload, "reads of {size}");
    }
}

#[test]
fn a_truncated_reply_is_never_taken_for_whole() {
    let payload = reply_of_every_form();
    assert_eq!(parse(&payload).unwrap().text("P").unwrap(), "v");
    for length in 0..payload.len() {
        assert!(parse(&payload[..length]).is_err(), "{length} bytes");
    }
    let wire = frames(&payload, 300);
    assert!((0..wire.len()).all(|length| receive(&wire[..length], usize::MAX).is_none()));
}

#[test]
fn a_damaged_reply_gives_an_error_or_a_table_of_its_declared_size() {
    let (whole, mut random, mut refused) = (frames(&reply_of_every_form(), 400), fastrand::Rng::with_seed(7), 0);
    for _ in 0..4000 {
        let mut wire = whole.clone();
        for _ in 0..random.usize(1..4) {
            wire[random.usize(..whole.len())] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        let Some(Ok(reply)) = receive(&wire, usize::MAX).map(|payload| parse(&payload)) else {
            refused += 1;
            continue;
        };
        let table = reply.table("T").unwrap();
        assert!(table.to_vec().ok().is_none_or(|rows| rows.len() == table.width() * table.rows()));
        let _ = for_each_line(reply.xml("X").unwrap_or_default(), |line| assert!(line.len() < 40));
    }
    assert!((400..3600).contains(&refused), "{refused}");
}

#[test]
fn a_long_request_goes_in_pieces_with_every_21st_acknowledged() {
    let payload = sample_rows(22 * 28_000 + 5);
    let (mut seen, mut joined) = (Vec::new(), Vec::new());
    for burst in Conversation::default().request_of(&payload.chunks(28_000).collect::<Vec<_>>(), 0) {
        let (mut rest, mut functions) = (&burst[..], Vec::new());
        while let Some((length, tail)) = rest.split_first_chunk() {
            let message;
            (message, rest) = tail.split_at(u32::from_be_bytes(*length) as usize);
            let size = if message[1] == 0x09 { 28_000 } else { message.len() as u32 - 80 };
            assert_eq!(message[48..52], size.to_be_bytes());
            functions.push(message[1]);
            joined.extend_from_slice(&message[80..]);
        }
        seen.push(functions);
    }
    assert_eq!(seen, [[&[0x08; 21][..], &[0x07]].concat(), vec![0x08, 0x09]]);
    assert!(joined == payload);
}

fn lines(xml: &str) -> Result<Vec<String>, RfcError> {
    let mut lines = Vec::new();
    for_each_line(xml.as_bytes(), |line| lines.push(line.to_owned())).map(|()| lines)
}

#[test]
fn lines_are_unescaped_and_not_trimmed() {
    let xml = "<ET_DATA><item><LINE> a|ü </LINE></item><item><LINE>&#60;&amp;&#x41;&#0;z</LINE></item>\n\
               <item> <LINE/> </item><item><LINE></LINE></item></ET_DATA>";
    assert_eq!(lines(xml).unwrap(), [" a|ü ", "<&A\0z", "", ""]);
    assert!(lines("<ET_DATA></ET_DATA>").unwrap().is_empty() && lines("<ET_DATA/>").unwrap().is_empty());
    for length in (0..xml.len()).filter(|&length| xml.is_char_boundary(length)) {
        assert!(lines(&xml[..length]).is_err(), "{length} bytes");
    }
    assert_corrupt(lines("<E><item><OTHER>1</OTHER></item></E>"), "out of place");
    assert_corrupt(lines("<E><item><LINE>&what;</LINE></item></E>"), "unknown escape");
}

fn scalar(code: char, length: usize) -> Scalar {
    Scalar { code, length, decimals: 0 }
}

#[test]
fn a_deep_value_is_written_as_sap_writes_it_and_read_back() {
    let part = |name: &str, data_type| Component { name: name.into(), offset: 0, data_type };
    let components = vec![
        part("/NS/DAY", Type::Scalar(scalar('D', 16))),
        part("N%", Type::Scalar(scalar('N', 8))),
        part("RAW", Type::Scalar(scalar('y', 8))),
        part("TEXTS", Type::Table(Box::new(Type::Scalar(scalar('g', 8))))),
    ];
    let deep = Type::Structure { components, length: 0 };
    let value = Value::Structure(vec![
        ("/NS/DAY".into(), "20240229".into()),
        ("N%".into(), "0042".into()),
        ("RAW".into(), Value::Bytes(vec![0xde, 0xad, 0xbe, 0xef])),
        ("TEXTS".into(), Value::Table(vec!["a<b ".into(), "".into()])),
    ]);
    let mut xml = String::new();
    deep.write_xml(&mut xml, "P", &value).unwrap();
    assert_eq!(
        xml,
        "<P><_-NS_-DAY>2024-02-29</_-NS_-DAY><N_--25>0042</N_--25><RAW>3q2+7w==</RAW>\
         <TEXTS><item>a&#60;b </item><item></item></TEXTS></P>"
    );
    assert_eq!(deep.read_xml(xml.as_bytes()).unwrap(), value);
    assert_eq!(Type::Unknown.read_xml(xml.as_bytes()).unwrap().get("TEXTS"), value.get("TEXTS"));
    assert!(Type::Unknown.read_xml("<a>".repeat(100_000).as_bytes()).is_err());
}

#[test]
fn scalars_take_only_what_fits() {
    assert_eq!(scalar('b', 1).encode(&Value::Int(255)), Some(vec![255]));
    assert_eq!(scalar('s', 2).encode(&"-2".into()), Some(vec![0xfe, 0xff]));
    assert_eq!(scalar('N', 6).encode(&Value::Int(7)), Some(utf16("007")));
    assert_eq!(scalar('D', 16).encode(&"2024-01-31".into()), Some(utf16("20240131")));
    assert_eq!(scalar('X', 3).encode(&Value::Bytes(vec![1])), Some(vec![1, 0, 0]));
    let misfits = [
        ('b', 1, "256"),
        ('b', 1, "-1"),
        ('s', 2, "32768"),
        ('I', 4, "1.5"),
        ('N', 6, "-1"),
        ('N', 6, "1000"),
        ('D', 16, "2024013"),
        ('C', 2, "ab"),
        ('p', 8, "1582-10-10T00:00:00"),
        ('p', 8, "1900-02-29T00:00:00"),
        ('p', 8, "2000-01-01T00:00:00.00000001"),
    ];
    for (code, length, text) in misfits {
        assert_eq!(scalar(code, length).encode(&text.into()), None, "{text} as {code}");
    }
    // 1500 is a leap year only in the Julian calendar.
    let leap_day = Value::from("1500-02-29T00:00:00.0000000");
    assert_eq!(scalar('p', 8).decode(&scalar('p', 8).encode(&leap_day).unwrap()), Some(leap_day));
}

#[test]
fn no_bytes_make_a_scalar_panic() {
    let mut random = fastrand::Rng::with_seed(3);
    for code in "CNDTXPbsI8FaegypnwdictQ".chars() {
        for length in (0..400).map(|round| round % 24) {
            let bytes: Vec<u8> = (0..length).map(|_| [0x99, 0x7f, random.u8(..)][random.usize(..3)]).collect();
            let scalar = scalar(code, length);
            if let Some(value @ (Value::Int(_) | Value::Decimal(_))) = scalar.decode(&bytes) {
                let again = scalar.encode(&value).and_then(|bytes| scalar.decode(&bytes));
                assert!(again == Some(value) || length > 16, "{code} {bytes:02x?}");
            }
        }
    }
}

/// Compiles only if calls can move between threads.
const _: fn(&Pool, &Request) = |pool, request| {
    let _: &dyn Send = &(pool.call(request), pool.invoke("F", &[], &[]), pool.close());
};
