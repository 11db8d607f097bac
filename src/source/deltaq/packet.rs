//! Takes one request's info IDocs and data packets out of the calls that SAP makes.

use super::columns::Columns;
use super::layout::{IDOC_DATA, IDOC_FUNCTION, IDOC_NUMBER, Layout, Matched, SEGMENT, SEGMENT_NAME, cut};
use super::progress::Info;
use super::{Partner, Transfer};
use crate::config::Name;
use crate::decode::{FixedDecoder, Slot, Stored};
use crate::rfc::{Call, RfcError, Table, record};
use crate::source::Error;

pub const INFO_TYPE: &str = "RSINFO";
const PACKET_HEAD: [Name; 2] = [Name::Request, Name::Packet];
/// Records are gathered up to this many bytes, which stay in the core's cache until they are decoded.
const BLOCK_SIZE: usize = 64 << 10;

pub enum Message {
    Info(Info),
    /// Its number, and for each segment its rows and their columns.
    Packet(u64, Vec<(usize, Vec<Stored>)>),
}

/// How info IDocs and packets are laid out.
pub struct Protocol {
    info: Matched<4>,
    announcement: Matched<2>,
    /// Messages only explain a failure, so a request can do without them.
    message: Option<Matched<3>>,
    head: Matched<2>,
    carrier: Carrier,
}

enum Carrier {
    /// The function, its header and its table, and in a row of that the characters and the segment.
    Trfc { names: [String; 3], data: Slot, segment: Option<Slot> },
    /// The segments of the data IDoc type.
    Idoc(Vec<Layout>),
}

impl Partner {
    pub(super) async fn protocol(&self, transfer: Transfer) -> Result<Protocol, Error> {
        use Name::*;
        let (infos, place) = (self.segments(INFO_TYPE).await?, format!("the IDoc type {INFO_TYPE}"));
        let (head, carrier) = if transfer == Transfer::Idoc {
            let segments = self.segments(&self.idoc_type).await?;
            (
                self.matched(&format!("the IDoc type {}", self.idoc_type), &segments, PACKET_HEAD)?,
                Carrier::Idoc(segments),
            )
        } else {
            let types = self.parameters(PacketFunction, [PacketHeader, PacketTable]).await?;
            let row = self.matched(&types[1], &[self.structure(&types[1]).await?], [PacketData])?;
            let names = [PacketFunction, PacketHeader, PacketTable].map(|name| self.name(name).into());
            let carrier =
                Carrier::Trfc { names, data: row.slots[0], segment: row.layout.slot(self.name(PacketSegment)) };
            (self.matched(&types[0], &[self.structure(&types[0]).await?], PACKET_HEAD)?, carrier)
        };
        Ok(Protocol {
            info: self.matched(&place, &infos, [Request, InfoNumber, InfoState, InfoRows])?,
            announcement: self.matched(&place, &infos, [Packet, PacketRows])?,
            message: self.matched(&place, &infos, [MessageClass, MessageNumber, MessageText]).ok(),
            head,
            carrier,
        })
    }
}

pub struct Reader {
    protocol: Protocol,
    /// Each with its SEGID.
    pub segments: Vec<(usize, Columns)>,
}

/// The records of one packet so far.
struct Open<'a> {
    number: u64,
    segments: Vec<Records<'a>>,
}

struct Records<'a> {
    columns: &'a Columns,
    decoder: FixedDecoder,
    /// The bytes of a record, and of all so far.
    width: usize,
    length: usize,
    pending: Vec<u8>,
}

impl Records<'_> {
    /// Adds a record, or the next piece of one that is wider than a row.
    fn add(&mut self, piece: &[u8]) {
        let piece = &piece[..piece.len().min(self.width - self.length % self.width)];
        self.pending.extend_from_slice(piece);
        self.length += piece.len();
        if self.pending.len() >= BLOCK_SIZE && self.length.is_multiple_of(self.width) {
            self.decoder.push(&self.pending);
            self.pending.clear();
        }
    }
}

impl Open<'_> {
    fn finish(self) -> Result<Message, String> {
        let finish = |mut records: Records| {
            records.decoder.push(&records.pending);
            match records.length % records.width {
                0 => Ok((records.length / records.width, records.decoder.finish())),
                _ => Err(format!("packet {} ends inside a record of {}", self.number, records.columns.layout.name)),
            }
        };
        Ok(Message::Packet(self.number, self.segments.into_iter().map(finish).collect::<Result<_, _>>()?))
    }
}

impl Reader {
    /// Fails if the protocol has no way to bring one of `segments`.
    pub fn new(partner: &Partner, protocol: Protocol, segments: Vec<(usize, Columns)>) -> Result<Self, Error> {
        let reader = Self { protocol, segments };
        match &reader.protocol.carrier {
            Carrier::Trfc { segment: None, .. } if reader.segments.len() > 1 => {
                Err(partner.mismatch(Name::PacketSegment, "a packet's row"))
            }
            Carrier::Idoc(known)
                if (0..reader.segments.len()).any(|at| known.iter().all(|it| reader.place_of(it) != Some(at))) =>
            {
                Err(Error::DeltaQ(format!(
                    "the IDoc type {} has no segment with the fields of the transfer structure, so nothing was \
                     requested; run `spile activate`, or use transfer = \"trfc\"",
                    partner.idoc_type
                )))
            }
            _ => Ok(reader),
        }
    }

    /// Which of the DataSource's segments has the same fields as `layout`.
    fn place_of(&self, layout: &Layout) -> Option<usize> {
        self.segments.iter().position(|(_, columns)| columns.layout.fields == layout.fields)
    }

    /// The messages in `call` that belong to `request`, or `None` if its function is none of DeltaQ's.
    pub fn read(&self, call: &Call, request: &str) -> Option<Result<Vec<Message>, String>> {
        let table = |name: &str| {
            call.parameters.table(name).ok_or_else(|| format!("SAP called {} without {name}", call.function))
        };
        match &self.protocol.carrier {
            _ if call.function == IDOC_FUNCTION => Some(table(IDOC_DATA).and_then(|rows| self.idocs(rows, request))),
            Carrier::Trfc { names: [function, header, rows], data, segment } if call.function == *function => {
                let [id, number] = self.protocol.head.read(call.parameters.bytes(header).unwrap_or_default());
                Some(if id == request {
                    table(rows).and_then(|rows| self.packet(&number, rows, *data, *segment))
                } else {
                    Ok(Vec::new())
                })
            }
            _ => None,
        }
    }

    fn open(&self, packet: &str, rows: usize) -> Result<Open<'_>, String> {
        let segments = self.segments.iter().map(|(_, columns)| Records {
            columns,
            decoder: columns.decoder(rows),
            width: 2 * columns.layout.width(),
            length: 0,
            pending: Vec::new(),
        });
        Ok(Open { number: number(packet)?, segments: segments.collect() })
    }

    fn packet(&self, packet: &str, table: &Table, data: Slot, segment: Option<Slot>) -> Result<Vec<Message>, String> {
        let (mut open, segment) = (self.open(packet, table.rows())?, segment.filter(|_| self.segments.len() > 1));
        for_each_row(table, data, |row| {
            let id = segment.map(|slot| number(&record::text(cut(row, slot)))).transpose()?;
            let place = self.segments.iter().position(|(own, _)| id.is_none_or(|id| id == *own as u64));
            open.segments[place.ok_or("a packet has a row of an unknown segment")?].add(cut(row, data));
            Ok(())
        })?;
        Ok(vec![open.finish()?])
    }

    /// One call may bring several IDocs, of any requests. Each starts with the segment that names its own.
    fn idocs(&self, table: &Table, request: &str) -> Result<Vec<Message>, String> {
        let Protocol { info, announcement, message, head, carrier } = &self.protocol;
        let data_segments = if let Carrier::Idoc(segments) = carrier { &segments[..] } else { &[] };
        let (mut infos, mut packets) = (Vec::<Info>::new(), Vec::<Open>::new());
        let (mut idoc, mut in_info, mut in_packet) = (Vec::new(), false, false);
        // The name of the last data segment, and its place.
        let mut last: Option<(Vec<u8>, usize)> = None;
        for_each_row(table, SEGMENT, |row| {
            let (name, data) = (cut(row, SEGMENT_NAME), cut(row, SEGMENT));
            if cut(row, IDOC_NUMBER) != idoc {
                (idoc, in_info, in_packet) = (cut(row, IDOC_NUMBER).into(), false, false);
            }
            if let (Some(open), Some((same, place))) = (packets.last_mut().filter(|_| in_packet), &last)
                && same == name
            {
                open.segments[*place].add(data);
                return Ok(());
            }
            let text = record::text(name);
            if info.layout.is_named(&text) {
                let [id, info_number, state, rows] = info.read(data);
                in_info = id == request;
                if in_info {
                    infos.push(Info { number: number(&info_number)?, state, rows: number(&rows)?, ..Info::default() });
                }
            }
            if let Some(info) = infos.last_mut().filter(|_| in_info) {
                if announcement.layout.is_named(&text) {
                    let [packet, rows] = announcement.read(data);
                    info.packets.push((number(&packet)?, number(&rows)?));
                }
                info.messages.extend(message.iter().filter(|it| it.layout.is_named(&text)).map(|it| it.read(data)));
            } else if head.layout.is_named(&text) {
                let [id, packet] = head.read(data);
                in_packet = id == request;
                packets.extend(in_packet.then(|| self.open(&packet, table.rows())).transpose()?);
            } else if let Some(open) = packets.last_mut().filter(|_| in_packet) {
                // A segment that holds no record is left out. Were that wrong, the packet's count would show it.
                if let Some(place) = data_segments.iter().find(|it| it.is_named(&text)).and_then(|it| self.place_of(it))
                {
                    open.segments[place].add(data);
                    last = Some((name.into(), place));
                }
            }
            Ok(())
        })?;
        infos.into_iter().map(|info| Ok(Message::Info(info))).chain(packets.into_iter().map(Open::finish)).collect()
    }
}

/// The rows of `table`, which must reach to the end of `data`.
fn for_each_row(table: &Table, data: Slot, mut each: impl FnMut(&[u8]) -> Result<(), String>) -> Result<(), String> {
    if table.rows() > 0 && table.width() < 2 * (data.start + data.width) {
        return Err(format!("SAP sent rows of {} bytes, which is less than their layout says", table.width()));
    }
    let mut result = Ok(());
    let block =
        |block: &[u8]| result = result.clone().and_then(|()| block.chunks_exact(table.width()).try_for_each(&mut each));
    table.for_each_block(block).map_err(|error: RfcError| error.to_string())?;
    result
}

fn number(text: &str) -> Result<u64, String> {
    let digits = Some(text.trim()).filter(|digits| !digits.is_empty()).unwrap_or("0");
    digits.parse().map_err(|_| format!("SAP sent {text:?} where its layout has a number"))
}
