//! Frames, the records of replies and calls, compressed tables, and the XML of deep parameters and SOAP.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use spile::Config;
use spile::rfc::parsers::{Element, Event, Receiver, read_soap, unpack};
use spile::rfc::record::{self, tag};
use spile::rfc::{Call, Component, Destination, Pool, Reply, Request, Scalar, Type, for_each_line};
use spile::sim::{Options, Simulator};

/// Each scalar type with its bytes, and a value in XML.
const SCALARS: [(char, usize, &str); 18] = [
    ('C', 20, "a&#38;b"),
    ('N', 8, "0042"),
    ('D', 16, "2024-02-29"),
    ('T', 12, "23:59:59"),
    ('X', 4, "3q2+7w=="),
    ('P', 16, "-12.50"),
    ('b', 1, "255"),
    ('s', 2, "-2"),
    ('I', 4, "7"),
    ('8', 8, "-9223372036854775808"),
    ('F', 8, "1.5E3"),
    ('a', 8, "1.25E-3"),
    ('e', 16, "9.999E6144"),
    ('p', 8, "2000-02-29T23:59:59.9999999"),
    ('n', 8, "1"),
    ('w', 8, "1"),
    ('d', 4, "1"),
    ('t', 4, "1"),
];

fn request(table: &str) -> Request {
    let request = Request::new("RFC_READ_TABLE").text("QUERY_TABLE", table, 30).text("DELIMITER", "|", 1);
    request.text_table("FIELDS", 103, ["MANDT"]).want("FIELDS").want("DATA").want("ET_DATA")
}

/// A flat structure with a field of each type.
fn structure() -> Type {
    let component = |(place, (code, length, _)): (usize, (char, usize, &str))| Component {
        name: format!("F{place}"),
        offset: 20 * place,
        data_type: Type::Scalar(Scalar { code, length, decimals: if code == 'P' { 2 } else { 0 } }),
    };
    Type::Structure { components: SCALARS.into_iter().enumerate().map(component).collect(), length: 0 }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let quirks = Options { cut_rows: true, delta_edits: true, pings: true, frame_bytes: 300, ..Options::default() };
    let mut seeds = Vec::new();
    for options in [Options::default(), quirks] {
        let wire = recorded(Options { scale: 10, ..options });
        let replies = payloads(&wire).into_iter();
        seeds.extend(replies.filter(|payload| Reply::parse(payload, &request("")).is_ok()));
        seeds.push(wire);
    }
    let fields = SCALARS[..14].iter().enumerate().map(|(place, (.., value))| format!("<F{place}>{value}</F{place}>"));
    seeds.push(format!("<S>{}</S>", String::from_iter(fields)).into());
    seeds.push(b"<?xml version=\"1.0\"?><n0:S a=\"b\"><F0/><_-NS_-A><item>&lt;</item></_-NS_-A></n0:S>".into());
    seeds.push(transaction());
    seeds
}

/// All that the simulator sends for a logon and a few calls.
fn recorded(options: Options) -> Vec<u8> {
    let (sim, relay) = (Simulator::start(options).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let [own, relayed] = [sim.port(), relay.local_addr().unwrap().port()].map(|port| format!("port = {port}"));
    let config = Config::parse(&sim.config_toml().replace(&own, &relayed), None).unwrap();
    let (mut server, (sender, pieces)) = (TcpStream::connect(("127.0.0.1", sim.port())).unwrap(), mpsc::channel());
    thread::spawn(move || {
        let mut client = relay.accept().unwrap().0;
        let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Both)));
        let mut piece = [0; 4096];
        while let Ok(length @ 1..) = server.read(&mut piece) {
            sender.send(piece[..length].to_vec()).ok();
            client.write_all(&piece[..length]).ok();
        }
    });
    super::block_on(async {
        let pool = Pool::new(Destination::of(&config.systems["sim"]).unwrap());
        for call in [request("T000"), request("VBAP"), request("T001").text("USE_ET_DATA_4_RETURN", "X", 1)] {
            pool.call(&call).await.unwrap();
        }
        pool.call(&request("MISSING")).await.unwrap_err();
    });
    pieces.try_iter().flatten().collect()
}

/// A call by tRFC, within the call that ships it.
fn transaction() -> Vec<u8> {
    let call = |function, tables: &[(&str, u32, &[u8])]| {
        let mut out = Vec::new();
        record::write_text(&mut out, tag::FUNCTION, function);
        for &(name, width, row) in tables {
            record::write_text(&mut out, tag::TABLE_NAME, name);
            record::write_numbers(&mut out, tag::TABLE_SHAPE, &[width, 1]);
            record::write(&mut out, tag::ROW, row);
        }
        record::write(&mut out, tag::END, &[]);
        out
    };
    let piece = [&[0; 131][..], &[1], &call("F", &[("DATA", 2, b"ab")])].concat();
    call("ARFC_DEST_SHIP", &[("STATE", 972, &[]), ("DATA", 1918, &piece)])
}

/// What the frames in `wire` carry, up to the first that is damaged.
fn payloads(wire: &[u8]) -> Vec<Vec<u8>> {
    let (mut receiver, mut payloads) = (Receiver::default(), Vec::new());
    for read in wire.chunks(1000) {
        receiver.input().extend_from_slice(read);
        while let Ok(Some(event)) = receiver.event() {
            if event != Event::Ping {
                payloads.push(receiver.payload().into());
                receiver.clear();
            }
        }
    }
    payloads
}

pub fn body(input: &[u8]) -> bool {
    let replies = payloads(input).iter().filter(|payload| records(payload)).count();
    (replies > 0) | records(input) | document(input)
}

fn records(payload: &[u8]) -> bool {
    let reply = Reply::parse(payload, &request("")).map_err(|error| error.to_string());
    let calls = Call::parse(payload).and_then(|call| unpack(call.parameters));
    reply.iter().chain(calls.iter().flat_map(|(_, calls)| calls).map(|call| &call.parameters)).for_each(outputs);
    reply.is_ok() || calls.is_ok()
}

fn outputs(reply: &Reply) {
    for table in ["FIELDS", "DATA"].into_iter().filter_map(|name| reply.table(name)) {
        let mut bytes = 0;
        let read = table.for_each_block(|block| {
            assert!(block.len().is_multiple_of(table.width()), "a block ends inside a row");
            bytes += block.len();
        });
        assert!(read.is_err() || bytes == table.width() * table.rows());
    }
    reply.xml("ET_DATA").map(document);
}

fn document(xml: &[u8]) -> bool {
    let structure = structure();
    for field in structure.components() {
        field.data_type.decode(xml).ok();
    }
    let soap = str::from_utf8(xml).ok().and_then(Element::first).and_then(|root| read_soap(&structure, root).ok());
    soap.map(|bytes| structure.decode(&bytes)).is_some()
        | structure.read_xml(xml).is_ok()
        | for_each_line(xml, |_| ()).is_ok()
}
