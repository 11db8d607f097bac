//! IDocs: their types, and their control and data records.

use super::request::DataRequest;
use super::trfc::Transaction;
use super::{OWN_SYSTEM, Record, unpack};
use crate::abap::Field;
use crate::sim::functions::Call;
use crate::sim::layout::pack;
use crate::sim::reply::Failure;
use crate::sim::request::Request;
use crate::sim::rows::Rows;
use crate::sim::system::System;
use crate::sim::{CLIENT, format};

/// The characters of a data record before its segment.
const ADMINISTRATION: usize = 63;
/// A data IDoc starts with the same header as a packet by tRFC.
pub const PACKET_HEADER: &str = "RSSDHEADER";

/// An IDoc that is being written. Its first segment is the parent of the others.
pub struct Writer<'a> {
    rows: &'a mut Rows,
    record: Vec<u8>,
    count: usize,
    versioned: bool,
}

impl Writer<'_> {
    pub fn add(&mut self, segment: &str, data: &[u8]) {
        self.count += 1;
        let name = if self.versioned { definition(segment) } else { segment.into() };
        let (parent, level) = if self.count == 1 { (0, 1) } else { (1, 2) };
        format::put(&mut self.record, 0, &format!("{name:30}"));
        format::put(&mut self.record, 49, &format!("{:06}{parent:06}{level:02}", self.count));
        self.rows.push(
            &[&self.record[..2 * ADMINISTRATION], data, &self.record[2 * ADMINISTRATION + data.len()..]].concat(),
        );
    }
}

fn definition(segment: &str) -> String {
    format!("{}000", segment.replacen("E1", "E2", 1))
}

impl System {
    /// The fields of a segment, in their order in the record.
    pub(super) fn segment_fields(&self, segment: &str) -> Vec<Field> {
        let mut fields = self.definition(segment).map(|table| table.fields.clone()).unwrap_or_default();
        if self.switches().other_layouts && (segment.starts_with("E1SIM") || segment == PACKET_HEADER) {
            fields.reverse();
        }
        fields
    }

    /// The call that brings `receiver` one IDoc.
    pub(super) fn idoc(&self, receiver: &str, kind: [&str; 2], fill: impl FnOnce(&mut Writer)) -> Transaction {
        let number = format!("{:016}", fastrand::u32(..));
        let own = [("MANDT", CLIENT), ("DOCNUM", &number)];
        let envelope = [
            ("TABNAM", "EDI_DC40"),
            ("DIRECT", "1"),
            ("IDOCTYP", kind[0]),
            ("MESTYP", kind[1]),
            ("SNDPRT", "LS"),
            ("SNDPRN", OWN_SYSTEM),
            ("RCVPRT", "LS"),
            ("RCVPRN", receiver),
        ];
        let control = pack(&self.structure("EDI_DC40").fields, &[&own[..], &envelope].concat());
        let (record, versioned) = (pack(&self.structure("EDI_DD40").fields, &own), self.switches().other_layouts);
        let mut out = Vec::new();
        self.write_table(&mut out, "IDOC_CONTROL_REC_40", "EDI_DC40", |rows| rows.push(&control));
        let fill = |rows: &mut Rows| fill(&mut Writer { rows, record, count: 0, versioned });
        self.write_table(&mut out, "IDOC_DATA_REC_40", "EDI_DD40", fill);
        Transaction::new(receiver, "IDOC_INBOUND_ASYNCHRONOUS", &out)
    }

    /// Starts a job for each request. As in SAP, an IDoc that no partner profile takes draws no answer.
    pub(super) fn receive_idocs(&self, request: &Request) {
        for control in request.rows("IDOC_CONTROL_REC_40").map(|row| unpack(&self.structure("EDI_DC40").fields, row)) {
            let expected = [("DIRECT", "2"), ("IDOCTYP", "RSREQUST"), ("MESTYP", "RSRQST"), ("RCVPRN", OWN_SYSTEM)];
            let profile = ["SNDPRN", "SNDPRT", "MESTYP"].map(|name| (name, control[name].as_str()));
            if expected.iter().any(|(name, value)| control[*name] != *value)
                || self.records("EDP21", &profile).is_empty()
            {
                continue;
            }
            let segments = |segment: &str| -> Vec<Record> {
                let own = request.rows("IDOC_DATA_REC_40").filter(|row| {
                    let record = unpack(&self.structure("EDI_DD40").fields, row);
                    record["DOCNUM"] == control["DOCNUM"]
                        && [segment, &definition(segment)].contains(&&*record["SEGNAM"])
                });
                own.map(|row| unpack(&self.segment_fields(segment), &row[2 * ADMINISTRATION..])).collect()
            };
            if let Some(head) = segments("E1SIMRQ").pop() {
                let (selections, hierarchy) = (segments("E1SIMSEL"), segments("E1SIMHIE").pop());
                self.start_job(DataRequest { receiver: control["SNDPRN"].clone(), head, selections, hierarchy });
            }
        }
    }

    fn segments_of(&self, idoc_type: &str) -> Option<Vec<String>> {
        Some(match idoc_type {
            "RSREQUST" => ["E1SIMRQ", "E1SIMSEL", "E1SIMHIE"].map(String::from).into(),
            "RSINFO" => ["E1SIMIN", "E1SIMPK", "E1SIMMSG"].map(String::from).into(),
            _ => {
                let receiver = &self.records("RSBASIDOC", &[("BIDOCTYP", idoc_type)]).pop()?["RLOGSYS"];
                let activated = self.records("ROOSGEN", &[("RLOGSYS", receiver), ("TFMETHOD", "I")]);
                let segments = activated.iter().flat_map(|row| self.transfer_segments(&row["TFSTRUC"]));
                [PACKET_HEADER.into()].into_iter().chain(segments.map(|segment| segment.name.clone())).collect()
            }
        })
    }
}

impl Call<'_> {
    pub(super) fn idoc_type(&mut self) -> Result<(), Failure> {
        let system = self.system;
        let segments = system.segments_of(&self.request.text("PI_IDOCTYP")).ok_or(Failure::raise("OBJECT_UNKNOWN"))?;
        let rows = segments.iter().enumerate().map(|(index, segment)| {
            [
                ("NR", (index + 1).to_string()),
                ("SEGMENTTYP", segment.clone()),
                ("SEGMENTDEF", definition(segment)),
                ("PARSEG", if index == 0 { String::new() } else { segments[0].clone() }),
                ("HLEVEL", (index.min(1) + 1).to_string()),
            ]
        });
        self.set_table("PT_SEGMENTS", "EDI_IAPI11", rows);
        let (renamed, mut rows) = (system.switches().rename_idoc_field.unwrap_or_default(), Vec::new());
        for segment in &segments {
            let mut end = ADMINISTRATION;
            for (field, position) in system.segment_fields(segment).into_iter().zip(1..) {
                let name =
                    renamed.split_once('=').filter(|(old, _)| *old == field.name).map_or(&*field.name, |it| it.1);
                end += field.length;
                rows.push([
                    ("SEGMENTTYP", segment.clone()),
                    ("FIELDNAME", name.into()),
                    ("EXTLEN", field.length.to_string()),
                    ("FIELD_POS", format!("{position}")),
                    ("BYTE_FIRST", (end - field.length + 1).to_string()),
                    ("BYTE_LAST", end.to_string()),
                ]);
            }
        }
        self.set_table("PT_FIELDS", "EDI_IAPI12", rows.into_iter());
        Ok(())
    }
}
