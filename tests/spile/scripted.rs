//! A gateway on loopback that does exactly what a test tells it to.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use spile::rfc::frame::{self, Header, function};
use spile::rfc::record::{self, tag};
use spile::rfc::{Destination, Pool, Reply};
use spile::sim;
use tokio::task::JoinHandle;

pub fn destination(port: u16) -> Destination {
    Destination {
        way: spile::config::Way::direct("127.0.0.1", port),
        client: sim::CLIENT.into(),
        user: sim::USER.into(),
        password: sim::LONG_PASSWORD.into(),
        language: 'E',
        timeout: Duration::from_secs(60),
        max_connections: 1,
        web: None,
    }
}

/// Runs `script` as the server of the pool returned. Await the handle for its result and its assertions.
pub fn serve<T: Send + 'static>(script: impl FnOnce(Gateway) -> T + Send + 'static) -> (Pool, JoinHandle<T>) {
    let (port, server) = listen(script);
    (Pool::new(destination(port)), server)
}

/// The same, with the port in place of a pool.
pub fn listen<T: Send + 'static>(script: impl FnOnce(Gateway) -> T + Send + 'static) -> (u16, JoinHandle<T>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (listener.local_addr().unwrap().port(), tokio::task::spawn_blocking(move || script(Gateway(listener))))
}

/// The rows of a reply's table, as text.
pub fn lines(reply: &Reply, name: &str) -> Vec<String> {
    let table = reply.table(name).unwrap();
    table.to_vec().unwrap().chunks(table.width()).map(record::text).collect()
}

pub struct Gateway(pub TcpListener);

impl Gateway {
    pub fn accept(&self) -> Peer {
        let (stream, _) = self.0.accept().unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Peer(stream)
    }

    /// A connection that is about to send its logon.
    pub fn greeted(&self, code_page: &[u8; 4]) -> Peer {
        let mut peer = self.accept();
        let hello = peer.read();
        peer.send(&hello);
        let initialize = peer.read();
        peer.send(&initialize[..80]);
        peer.read();
        let mut allocate = peer.read();
        allocate[69..73].copy_from_slice(code_page);
        peer.send(&allocate);
        peer
    }

    pub fn logged_on(&self) -> Peer {
        let mut peer = self.greeted(b"4103");
        peer.answer(&last_frame(&success(&[])));
        peer
    }
}

pub struct Peer(pub TcpStream);

impl Peer {
    /// The next NI message, without its length.
    pub fn read(&mut self) -> Vec<u8> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length).unwrap();
        let mut message = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut message).unwrap();
        message
    }

    pub fn send(&mut self, message: &[u8]) {
        let mut bytes = Vec::new();
        frame::write_message(&mut bytes, &[message]);
        self.0.write_all(&bytes).unwrap();
    }

    /// Replies to the next message, and returns that.
    pub fn answer(&mut self, reply: &[u8]) -> Vec<u8> {
        let request = self.read();
        self.send(reply);
        request
    }
}

pub fn last_frame(records: &[u8]) -> Vec<u8> {
    [&Header { function: function::SAP_SEND, vector: 0x0c, ..Header::default() }.to_bytes(), records].concat()
}

pub fn success(outputs: &[(u16, &[u8])]) -> Vec<u8> {
    let mut out = Vec::new();
    let records = [&[(tag::REPLY, &[][..]), (tag::STATUS, &[0; 4])], outputs, &[(tag::END, &[])]].concat();
    records.into_iter().for_each(|(tag, value)| record::write(&mut out, tag, value));
    out
}

/// A reply with one table of plain rows, whose fields are texts at their offsets.
pub fn table_reply(name: &str, width: usize, rows: &[Vec<(usize, Vec<u8>)>], more: &[(u16, &[u8])]) -> Vec<u8> {
    let fill = |fields: &Vec<(usize, Vec<u8>)>| {
        let mut row = record::BLANK.repeat(width / 2);
        fields.iter().for_each(|(offset, bytes)| row[*offset..][..bytes.len()].copy_from_slice(bytes));
        row
    };
    let rows: Vec<_> = rows.iter().map(fill).collect();
    let (name, shape) = (record::utf16(name), [width as u32, rows.len() as u32].map(u32::to_be_bytes).concat());
    let mut outputs = [more, &[(tag::TABLE_NAME, &name), (tag::TABLE_SHAPE, &shape)]].concat();
    outputs.extend(rows.iter().map(|row| (tag::ROW, &row[..])));
    last_frame(&success(&outputs))
}

/// The reply of `RFC_GET_FUNCTION_INTERFACE`, from each parameter's class, name, type, type code and length.
pub fn interface_reply(parameters: &[(&str, &str, &str, &str, u32)]) -> Vec<u8> {
    let row = |&(class, name, type_name, code, length): &(_, _, _, _, u32)| {
        let texts = [(0, class), (2, name), (62, type_name), (182, code)].map(|(at, text)| (at, record::utf16(text)));
        [&texts[..], &[(192, u64::from(length).to_le_bytes().into())]].concat()
    };
    table_reply("PARAMS", 404, &parameters.iter().map(row).collect::<Vec<_>>(), &[])
}

/// The reply of `DDIF_FIELDINFO_GET`, from each field's name, DATATYPE, INTTYPE, offset and length.
pub fn describe_reply(kind: &str, fields: &[(&str, &str, &str, u32, u32)]) -> Vec<u8> {
    let row = |&(name, data_type, code, offset, length): &(_, _, _, u32, u32)| {
        let (offset, length) = (format!("{offset:06}"), format!("{length:06}"));
        let texts = [(60, name), (370, data_type), (378, code), (130, &*offset), (334, &*length)];
        texts.map(|(at, text)| (at, record::utf16(text))).into()
    };
    let kind = [(tag::PARAMETER_NAME, &record::utf16("DDOBJTYPE")[..]), (tag::PARAMETER_VALUE, &record::utf16(kind))];
    table_reply("DFIES_TAB", 1350, &fields.iter().map(row).collect::<Vec<_>>(), &kind)
}
