//! NI, the layer below RFC: each message has its length in front.

use std::io::{self, ErrorKind, Read};
use std::net::TcpStream;

use super::request::MAX_REQUEST;
use crate::rfc::frame;

pub fn read(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = Some(u32::from_be_bytes(length) as usize).filter(|&length| length <= MAX_REQUEST);
    let mut message = vec![0; length.ok_or(ErrorKind::InvalidData)?];
    stream.read_exact(&mut message).map(|()| message)
}

/// The bytes of the message that consists of `parts`.
pub fn message(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame::write_message(&mut bytes, parts);
    bytes
}
