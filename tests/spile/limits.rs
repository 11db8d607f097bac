//! Input past a limit is refused by a process that has little memory and time.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use flate2::{Compression, write::GzEncoder};
use spile::rfc::frame::{self, Header, function};
use spile::rfc::parsers::Receiver;
use spile::rfc::record::{tag, utf16};

use crate::desk::{Desk, finish};
use crate::sap::assert_mentions;
use crate::scripted::{Gateway, last_frame, success};

/// 512 MiB of data, and 20 CPU seconds in a debug build.
const CAPS: &str = "ulimit -d 524288; ulimit -t 20; export TOKIO_WORKER_THREADS=2";
const THINGS: [&str; 2] = ["sql", "SELECT * FROM sap_odata('erp', 'Z', 'S')"];

#[track_caller]
fn assert_refused(desk: &Desk, arguments: &[&str], message: &str) {
    let outcome = finish(desk.start_after(CAPS, arguments));
    assert!(matches!(outcome.code, Some(1 | 2)), "{outcome:?}");
    assert_mentions(&outcome.stderr, &[message]);
}

/// For a system `erp` that `serve` stands for, on its RFC port and its HTTP port.
fn desk_at(serve: impl Fn(&Gateway) + Send + 'static) -> Desk {
    let gateway = Gateway(TcpListener::bind("127.0.0.1:0").unwrap());
    let port = gateway.0.local_addr().unwrap().port();
    thread::spawn(move || (0..10).for_each(|_| serve(&gateway)));
    let logon = "client = 100\nuser = 'U'\npassword = 'hunter2'\nmax_reply_size = 20_000_000";
    let address = format!("ashost = '127.0.0.1'\nport = {port}\nurl = 'http://127.0.0.1:{port}'");
    Desk::with("spile.toml", &format!("[systems.erp]\n{address}\n{logon}"))
}

/// Answers each HTTP request with `head`, and then with `body` up to `times` times.
fn web(head: &'static str, body: Vec<u8>, times: usize) -> Desk {
    desk_at(move |gateway| {
        let mut stream = gateway.accept().0;
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        write!(stream, "HTTP/1.1 200 OK\r\n{head}connection: close\r\n\r\n").unwrap();
        (0..times).try_for_each(|_| stream.write_all(&body)).ok();
    })
}

#[test]
fn an_rfc_message_or_table_of_gigabytes() {
    let shape = [1 << 16, 1 << 15].map(u32::to_be_bytes).concat();
    // Long enough to hold that much, were it compressed as well as DEFLATE allows.
    let table = [(tag::TABLE_NAME, &utf16("T")[..]), (tag::TABLE_SHAPE, &shape), (tag::CUT_ROW, &vec![1; 3 << 20])];
    let mut inflating = Vec::new();
    frame::write_message(&mut inflating, &[&last_frame(&success(&table))]);
    for (reply, message) in [(vec![0x7f; 100], "impossible length"), (inflating, "past 2 GiB")] {
        let desk = desk_at(move |gateway| {
            let mut peer = gateway.logged_on();
            peer.read();
            peer.0.write_all(&reply).unwrap();
            std::io::copy(&mut peer.0, &mut std::io::sink()).ok();
        });
        assert_refused(&desk, &["sql", "SELECT * FROM sap_call('erp', 'F', 'T')"], message);
    }
}

/// The limit itself is above the cap of the other tests.
#[test]
fn an_rfc_reply_without_an_end() {
    let (mut receiver, mut message) = (Receiver::default(), Vec::new());
    let header = Header { function: function::RECEIVE, ..Header::default() };
    frame::write_message(&mut message, &[&header.to_bytes(), &vec![0; 1 << 20]]);
    let refusal = (0..2048).find_map(|_| {
        receiver.input().extend_from_slice(&message);
        receiver.event().err()
    });
    assert_eq!(refusal, Some("the reply does not end within 2 GiB"));
}

#[test]
fn an_http_reply_that_is_announced_sent_or_inflated_past_its_limit() {
    let (blanks, mut packer) = (vec![b' '; 1 << 20], GzEncoder::new(Vec::new(), Compression::default()));
    packer.write_all(&blanks).unwrap();
    for desk in [
        web("content-length: 99000000000\r\n", Vec::new(), 0),
        web("", blanks, usize::MAX),
        web("content-encoding: gzip\r\n", packer.finish().unwrap(), 4096),
    ] {
        assert_refused(&desk, &THINGS, "larger than max_reply_size");
    }
}

#[test]
fn a_model_that_is_too_deep_or_stands_for_billions_of_properties() {
    let level = |depth| {
        let parts = (0..50).map(|part| format!(r#"<Property Name="P{part}" Type="N.T{}"/>"#, depth + 1));
        format!(r#"<ComplexType Name="T{depth}">{}</ComplexType>"#, String::from_iter(parts))
    };
    let set = r#"<EntityContainer><EntitySet Name="S" EntityType="N.T0"/></EntityContainer>"#;
    for (content, message) in [
        (String::from_iter((0..7).map(level)) + set, "more than 250000 properties"),
        ("<a>".repeat(500_000) + &"</a>".repeat(500_000), "too large"),
        ("<a/>".repeat(4_000_000), "too large"),
    ] {
        let model = format!(r#"<Edmx><DataServices><Schema Namespace="N">{content}</Schema></DataServices></Edmx>"#);
        assert_refused(&web("", model.into(), 1), &THINGS, message);
    }
}

#[test]
fn a_condition_expression_or_query_that_is_too_long_or_deep() {
    let condition = |text: String| format!("table = 'T000'\nwhere = '{text}'");
    let expression = |code: String| condition(format!("MTEXT = #{{ {code} }}#"));
    for (keys, message) in [
        (condition("( ".repeat(5_000)), "nested more than 50 deep"),
        (condition("MTEXT = 1 OR ".repeat(10_000)), "more than 8000 words"),
        (expression("1".repeat(100_000)), "longer than 4096 characters"),
        (expression("(".repeat(4_000)), "more than 64 deep"),
        (expression(format!(r#""a"{}"#, r#".Replace("a", "aaaaaaaaaa")"#.repeat(30))), "grows past 65536 bytes"),
        (format!("sql = 'SELECT {}'", "(".repeat(100_000)), "nested too deeply"),
        (format!("sql = 'SELECT {}1'", "1+".repeat(100_000)), "chains over 1000 operators"),
        (format!("sql = 'SELECT 1{}'", "::INT".repeat(100_000)), "chains over"),
        (format!("sql = 'SELECT 1{}'", " IS NULL".repeat(100_000)), "chains over"),
        (format!("sql = 'SELECT 1{}'", " + CASE WHEN true THEN 1 END".repeat(10_000)), "chains over"),
        (format!("sql = 'SELECT 1, 2{}'", " UNION ALL SELECT 1, 2".repeat(10_000)), "chains over"),
        (format!("sql = 'SELECT {}1{}'", "(".repeat(20), ("+1".repeat(900) + ")").repeat(20)), "chains over"),
    ] {
        let desk = Desk::with("spile.toml", &format!("[defaults]\nsystem = 'demo'\n[jobs.a]\nto = 'a'\n{keys}"));
        assert_refused(&desk, &["run"], message);
    }
}

#[test]
fn long_lists_and_chains_up_to_the_limit_are_parsed() {
    for sql in [
        format!("SELECT * FROM t WHERE t.a = 0{}", " OR t.a = 1 + 1".repeat(1000)),
        format!("SELECT 0{}", ", -1".repeat(5000)),
        format!("SELECT CASE {} END", "WHEN a = 1 AND b THEN -1 ".repeat(5000)),
        "SELECT 1 + 1 UNION SELECT 2;".repeat(2000),
    ] {
        assert!(spile::sql::script::parse(&sql, &[]).is_ok(), "{}", &sql[..40]);
    }
}
