//! Transactional RFC in both directions.

use std::collections::BTreeMap;

use super::programs::{call_records, succeeded};
use crate::rfc::record::{self, tag};
use crate::sim::USER;
use crate::sim::functions::Call;
use crate::sim::layout::{Layout, pack};
use crate::sim::reply::{Failure, Outputs, write_value};
use crate::sim::request::Request;
use crate::sim::rows::Rows;
use crate::sim::system::System;

/// The bytes of the key in both tables, of the transaction id at its start, and of a call in one row of DATA.
const KEY: usize = 128;
const ID: usize = 48;
const PIECE: usize = 1785;

/// One call to a destination.
#[derive(Clone)]
pub struct Transaction {
    pub id: String,
    destination: String,
    function: &'static str,
    records: Vec<u8>,
}

impl Transaction {
    pub fn new(destination: &str, function: &'static str, parameters: &[u8]) -> Self {
        let records = call_records(function, parameters);
        Self { id: Self::new_id(), destination: destination.into(), function, records }
    }

    pub fn new_id() -> String {
        format!("{:024X}", fastrand::u128(..1 << 96))
    }
}

impl System {
    /// Sends a transaction, and waits until the program has taken it. If there is none, it is kept for the next one.
    pub(super) fn send(&self, transaction: Transaction) {
        // A connection that breaks during the call is no reason to wait while the program has others.
        if (0..3).all(|_| self.ship(&transaction).is_none()) {
            self.deltaq.waiting.lock().push(transaction);
        }
    }

    pub(super) fn send_waiting(&self) {
        let waiting = std::mem::take(&mut *self.deltaq.waiting.lock());
        waiting.into_iter().for_each(|transaction| self.send(transaction));
    }

    fn ship(&self, transaction: &Transaction) -> Option<()> {
        let Transaction { id, destination, function, records } = transaction;
        let entry = self.records("RFCDES", &[("RFCDEST", destination)]).pop()?;
        let program_id = entry.get("RFCOPTIONS")?.split(',').find_map(|option| option.strip_prefix("N="))?;
        let values = [
            ("ARFCIPID", &id[..8]),
            ("ARFCPID", &id[8..12]),
            ("ARFCTIME", &id[12..20]),
            ("ARFCTIDCNT", &id[20..]),
            ("ARFCDEST", destination),
            ("ARFCLUWCNT", "1"),
            ("ARFCSTATE", "SENDED"),
            ("ARFCFNAM", function),
            ("ARFCUSER", USER),
        ];
        let state = pack(&self.structure("ARFCRSTATE").fields, &values);
        let pieces =
            records.chunks(PIECE).zip(1u32..).map(|(piece, at)| [&state[..KEY], &at.to_be_bytes(), piece].concat());
        let mut parameters = Vec::new();
        self.write_table(&mut parameters, "STATE", "ARFCRSTATE", |rows| rows.push(&state));
        self.write_table(&mut parameters, "DATA", "ARFCRDATA", |rows| pieces.for_each(|piece| rows.push(&piece)));
        let failed = !succeeded(&self.call_program(program_id, "ARFC_DEST_SHIP", &parameters)?);

        parameters.clear();
        write_value(&mut parameters, "CALLID", &state[..KEY]);
        write_value(&mut parameters, "ERRORSTATUS", &i32::from(failed).to_le_bytes());
        self.call_program(program_id, "ARFC_DEST_CONFIRM", &parameters);
        Some(())
    }

    /// Writes a TABLES parameter with the rows that `fill` adds.
    pub(super) fn write_table(&self, out: &mut Vec<u8>, name: &str, structure: &str, fill: impl FnOnce(&mut Rows)) {
        let mut rows = Rows::of(&Layout::of(&self.structure(structure).fields), !self.options.no_compression);
        fill(&mut rows);
        record::write_text(out, tag::TABLE_NAME, name);
        rows.write(out, &self.options);
    }
}

impl Call<'_> {
    /// Runs the calls that a client has shipped, unless their transaction has run before.
    pub(super) fn run_transaction(&mut self) -> Result<(), Failure> {
        let broken = || Failure::dump("CALL_FUNCTION_TRFC_ERROR", "The transaction's data cannot be read.");
        let id = self.request.rows("STATE").next().and_then(|row| row.get(..ID)).ok_or_else(broken)?;
        let mut calls = BTreeMap::<_, BTreeMap<_, _>>::new();
        for row in self.request.rows("DATA") {
            let (key, rest) = row.get(..KEY + 4 + PIECE).ok_or_else(broken)?.split_at(KEY);
            calls.entry(key).or_default().insert(&rest[..4], &rest[4..]);
        }
        let calls = calls.into_values().map(|pieces| Request::parse(&Vec::from_iter(pieces.into_values()).concat()));
        let calls: Vec<_> = calls.collect::<Option<_>>().ok_or_else(broken)?;
        if self.system.deltaq.executed.lock().insert(record::text(id)) {
            for request in &calls {
                Call { system: self.system, request, compress: false, outputs: Outputs::default() }.run()?;
            }
        }
        for (name, structure) in [("STATE", "ARFCRSTATE"), ("DATA", "ARFCRDATA")] {
            self.outputs.table(name, Rows::of(&Layout::of(&self.system.structure(structure).fields), false));
        }
        Ok(())
    }
}
