//! One call on any way in, with the faults that may befall it.

use std::time::Duration;

use super::read_table::Read;
use super::request::Request;
use super::session::{Reply, Session};
use super::system::{Fault, System};
use crate::rfc::record::Reader;

pub struct Turn {
    request: Request,
    read: Option<Read>,
    fault: Option<Fault>,
    /// How long to wait before answering.
    pub delay: Duration,
}

impl Turn {
    /// `None` if the connection is to drop instead.
    pub fn begin(system: &System, request: Request) -> Option<Self> {
        let options = &system.options;
        let is_picked = system.count_call();
        let read = Read::of(&request, options);
        let fault = read.as_ref().and_then(|read| system.reads.announce(system, read));
        let drops = fault == Some(Fault::Drop) || is_picked;
        let delay = if fault == Some(Fault::Hang) { Duration::MAX } else { Duration::from_millis(options.latency_ms) };
        (!drops).then_some(Self { request, read, fault, delay })
    }

    /// Whether the connection is to close half-way through the reply.
    pub fn is_cut(&self) -> bool {
        self.fault == Some(Fault::CutOff)
    }

    pub fn reply(&self, session: &Session) -> Reply {
        let mut reply = session.call(&self.request, self.read.as_ref(), self.fault.as_ref());
        if self.fault == Some(Fault::Corrupt) {
            corrupt(&mut reply.records);
        }
        reply
    }
}

/// Damages the closing tag of the record in the middle. There is no checksum, so other damage could go unnoticed.
fn corrupt(records: &mut [u8]) {
    let (mut reader, mut end) = (Reader::new(records), 0);
    while let Some((_, value)) = reader.read().ok().flatten().filter(|_| end <= records.len() / 2) {
        end += value.len() + 6;
    }
    records[end - 1] ^= 0xff;
}
