//! The background job of one request: its info IDocs and packets, and what the switches do to them.

use std::num::NonZeroUsize;
use std::ops::Range;

use super::activation::RECORD;
use super::idoc::PACKET_HEADER;
use super::request::{DataRequest, Delivery, Refusal};
use super::trfc::Transaction;
use super::{DeltaqOptions, Step};
use crate::rfc::record::{self, BLANK};
use crate::sim::format::{self, Format};
use crate::sim::layout::{Layout, pack};
use crate::sim::reply::write_value;
use crate::sim::system::System;
use crate::sim::value;

const PACKET_BYTES: usize = 10_000_000;
const MOST_PACKET_ROWS: usize = 100_000;

enum Message {
    Info(Info),
    /// Its number, and its rows, counted through all segments.
    Packet(usize, Range<usize>),
}

#[derive(Default)]
struct Info {
    number: usize,
    state: &'static str,
    rows_so_far: usize,
    /// The number and rows of each packet that it announces.
    packets: Vec<(usize, usize)>,
    message: Option<[String; 3]>,
}

/// The messages of a request, in the order in which SAP makes them.
fn plan(delivery: &Result<Delivery, Refusal>, options: &DeltaqOptions) -> Vec<Message> {
    let (mut messages, mut number) = (Vec::new(), 0);
    let mut info = |state, rows_so_far, packets, message| {
        number += 1;
        Message::Info(Info { number, state, rows_so_far, packets, message })
    };
    let segments = match delivery {
        Ok(delivery) => &delivery.segments,
        Err(refusal) => return vec![info(refusal.state, 0, Vec::new(), Some(refusal.message.clone()))],
    };
    messages.extend(["0", "1"].map(|state| info(state, 0, Vec::new(), None)));
    let total: usize = segments.iter().map(|(_, extraction)| extraction.rows.len()).sum();
    let fitting = (PACKET_BYTES / Layout::of(&segments[0].0.fields).width.max(1)).clamp(1, MOST_PACKET_ROWS);
    let (size, mut unannounced) = (options.packet_rows.map_or(fitting, NonZeroUsize::get), Vec::new());
    for (start, packet) in (0..total).step_by(size).zip((1..).filter(|&packet| Some(packet) != options.skip_packet)) {
        if Some(packet) == options.fail_at_packet {
            let Refusal { state, message } = String::from("Error in the data selection").into();
            messages.push(info(state, start, unannounced, Some(message)));
            return messages;
        }
        let end = total.min(start + size);
        messages.push(Message::Packet(packet, start..end - usize::from(Some(packet) == options.short_packet)));
        unannounced.push((packet, end - start));
        if end == total || unannounced.len() == options.packets_per_info.map_or(1, NonZeroUsize::get) {
            messages.push(info("2", end, std::mem::take(&mut unannounced), None));
        }
    }
    messages.push(info(if total == 0 { "8" } else { "9" }, total, Vec::new(), None));
    messages
}

impl System {
    pub(super) fn start_job(&self, request: DataRequest) {
        self.deltaq.requests.lock().push((request.id().into(), request.head["UPDMODE"].clone()));
        let options = self.switches();
        self.in_background(move |system| system.run_job(&request, &options));
    }

    fn run_job(&self, request: &DataRequest, options: &DeltaqOptions) {
        self.reach(Step::Process);
        let (name, count) = (format!("BI{}", request.id()), format!("{:08}", fastrand::u32(..100_000_000)));
        let set_status = |status| self.put("TBTCO", &[("JOBNAME", &name), ("JOBCOUNT", &count)], &[("STATUS", status)]);
        set_status("R");
        let logged = [("OLTPSOURCE", request.head["ISOURCE"].as_str()), ("UPDMODE", &request.head["UPDMODE"])];
        self.put("RORQSTPRMS", &[("RNR", request.id())], &logged);
        self.reach(Step::Extract);
        let delivery = self.deliver(request);
        let mut messages = plan(&delivery, options);
        options.shuffle_packets.inspect(|&seed| fastrand::Rng::with_seed(seed).shuffle(&mut messages));
        for message in &messages {
            let (step, is_lost) = match *message {
                Message::Info(Info { number, .. }) => (Step::Info(number), options.lose_info == Some(number)),
                Message::Packet(number, _) => (Step::Packet(number), options.lose_packet == Some(number)),
            };
            self.reach(step);
            let write = |id: &str| match (message, &delivery) {
                (Message::Info(info), _) => self.info(request, id, info),
                (Message::Packet(number, rows), Ok(delivery)) => self.packet(request, id, delivery, *number, rows),
                (Message::Packet(..), Err(_)) => unreachable!("a refused request has no packets"),
            };
            if options.stale_packets {
                self.send(write("REQU_OF_AN_EARLIER_RUN"));
            }
            let transaction = write(request.id());
            if options.duplicate_packets && !is_lost {
                self.send(transaction.clone());
                self.send(write(request.id()));
            }
            if !is_lost {
                self.send(transaction);
            }
        }
        set_status("F");
    }

    fn info(&self, request: &DataRequest, id: &str, info: &Info) -> Transaction {
        self.idoc(&request.receiver, ["RSINFO"; 2], |idoc| {
            let mut add = |name, values: &[(&str, &str)]| idoc.add(name, &pack(&self.segment_fields(name), values));
            let (number, rows) = (info.number.to_string(), info.rows_so_far.to_string());
            add("E1SIMIN", &[("REQUEST", id), ("INFOIDOCNR", &number), ("RQSTATE", info.state), ("RQRECORD", &rows)]);
            for (packet, rows) in &info.packets {
                add("E1SIMPK", &[("DATAPAKID", &packet.to_string()), ("RQDRECORD", &rows.to_string())]);
            }
            if let Some([class, number, text]) = &info.message {
                add("E1SIMMSG", &[("MSGID", class), ("MSGNO", number), ("MSGTEXT", text)]);
            }
        })
    }

    fn packet(
        &self,
        request: &DataRequest,
        id: &str,
        delivery: &Delivery,
        number: usize,
        rows: &Range<usize>,
    ) -> Transaction {
        let number = number.to_string();
        let header = [("REQUEST", id), ("DATAPAKID", &number), ("ISOURCE", &request.head["ISOURCE"])];
        if delivery.by_idoc {
            let link = self.records("RSBASIDOC", &[("RLOGSYS", &request.receiver)]).pop();
            return self.idoc(
                &request.receiver,
                [link.as_ref().map_or("", |link| &link["BIDOCTYP"]), "RSSEND"],
                |idoc| {
                    idoc.add(PACKET_HEADER, &pack(&self.segment_fields(PACKET_HEADER), &header));
                    self.for_each_record(delivery, rows, |segment, record| {
                        idoc.add(&delivery.segments[segment].0.name, record)
                    });
                },
            );
        }
        let mut out = Vec::new();
        write_value(&mut out, "I_S_HEADER", &pack(&self.structure(PACKET_HEADER).fields, &header));
        let heads =
            delivery.segments.iter().zip(1..).map(|((it, _), id)| record::utf16(&format!("{id:04}{:30}", it.name)));
        let (heads, blanks): (Vec<_>, _) = (heads.collect(), BLANK.repeat(RECORD));
        self.write_table(&mut out, "I_T_DATA", "RSARDATATRFC", |table| {
            // A longer record goes on in the next row.
            self.for_each_record(delivery, rows, |segment, record| {
                record
                    .chunks(2 * RECORD)
                    .for_each(|piece| table.push(&[&heads[segment], piece, &blanks[piece.len()..]].concat()));
            });
        });
        Transaction::new(&request.receiver, "RSAR_TRFC_DATA_RECEIVED", &out)
    }

    /// Passes on each of `rows` as characters, with the index of its segment.
    fn for_each_record(&self, delivery: &Delivery, rows: &Range<usize>, mut each: impl FnMut(usize, &[u8])) {
        let (format, leading_sign) = (Format { generation: 3, options: &self.options }, self.switches().leading_sign);
        let (mut before, mut buffer) = (0, String::new());
        for (segment, (structure, extraction)) in delivery.segments.iter().enumerate() {
            let (table, layout) = (&extraction.table, Layout::of(&structure.fields));
            let columns: Vec<_> = structure.fields.iter().filter_map(|field| table.position(&field.name)).collect();
            let (blank, mut record) = (layout.initial(), layout.initial());
            for &row in
                extraction.rows.iter().take(rows.end.saturating_sub(before)).skip(rows.start.saturating_sub(before))
            {
                record.copy_from_slice(&blank);
                for ((&column, at), slot) in columns.iter().zip(&layout.offsets).zip(&structure.fields) {
                    let (field, slot) = (&table.fields[column], &mut record[*at..][..2 * slot.length]);
                    let text = table.value(row, column, &mut buffer);
                    match leading_sign && value::is_number(field) {
                        true => format::put(slot, 0, text),
                        false => format.fill_slot(field, text, slot),
                    }
                }
                self.count(|stats| stats.cells_sent += columns.len() as u64);
                each(segment, &record);
            }
            before += extraction.rows.len();
        }
    }
}
