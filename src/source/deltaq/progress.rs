//! Which messages of a request have arrived, and whether that is all. No I/O.
//!
//! Info IDocs come in any order, packets may follow the final state, and anything may come twice.

use std::collections::BTreeMap;

/// States of an info IDoc.
const FAILED: &str = "5";
pub const OBSOLETE: &str = "6";
const FINAL: [&str; 2] = ["8", "9"];

/// An info IDoc.
#[derive(Clone, Debug, Default)]
pub struct Info {
    /// Counts from 1 in each request.
    pub number: u64,
    pub state: String,
    /// The rows of all packets so far.
    pub rows: u64,
    /// The number and rows of each packet that it announces.
    pub packets: Vec<(u64, u64)>,
    /// The class, number and text of each.
    pub messages: Vec<[String; 3]>,
}

impl Info {
    pub fn is_failure(&self) -> bool {
        self.state == FAILED || self.state == OBSOLETE
    }
}

#[derive(Debug, Default)]
pub struct Progress {
    accepts_gaps: bool,
    /// The info IDocs up to this one have all come.
    infos: u64,
    /// Those that came before a lower one.
    early: BTreeMap<u64, Info>,
    /// Whether `infos` reaches the final state.
    has_ended: bool,
    total: u64,
    /// Rows by packet.
    announced: BTreeMap<u64, u64>,
    arrived: BTreeMap<u64, u64>,
    /// The packets up to this one have been passed on, or are known to be empty.
    released: u64,
}

impl Progress {
    pub fn new(accepts_gaps: bool) -> Self {
        Self { accepts_gaps, ..Self::default() }
    }

    pub fn add_info(&mut self, info: Info) {
        if info.number > self.infos {
            self.early.insert(info.number, info);
        }
        while let Some(info) = self.early.remove(&(self.infos + 1)) {
            self.infos += 1;
            self.has_ended |= FINAL.contains(&info.state.as_str());
            self.total = self.total.max(info.rows);
            self.announced.extend(info.packets);
        }
    }

    /// Notes a packet, and says whether it is new.
    pub fn add_packet(&mut self, number: u64, rows: u64) -> Result<bool, String> {
        match self.arrived.insert(number, rows) {
            Some(before) if before != rows => Err(format!("packet {number} came twice, with {before} and {rows} rows")),
            None if number <= self.released && rows > 0 => Err(format!("packet {number} came, but was not announced")),
            before => Ok(before.is_none() && number > self.released),
        }
    }

    /// The next packet in order, if it is there.
    pub fn release(&mut self) -> Result<Option<u64>, String> {
        loop {
            let next = self.released + 1;
            match self.announced.range(next..).next() {
                _ if self.arrived.contains_key(&next) => {
                    self.released = next;
                    return Ok(Some(next));
                }
                Some((&number, 0)) if number == next => self.released = next,
                // Packets are announced in order, so this number will stay unused.
                Some((&number, _)) if number > next && self.accepts_gaps => self.released = next,
                Some((&number, _)) if number > next => {
                    return Err(format!(
                        "SAP announced packet {number} without a packet {next}; if a customer exit filters whole \
                         packets, set accept_gaps = true"
                    ));
                }
                _ => return Ok(None),
            }
        }
    }

    /// Whether the final state and all that it covers have come. Counts that disagree are an error.
    pub fn is_complete(&self) -> Result<bool, String> {
        if !self.has_ended || self.awaited().next().is_some() {
            return Ok(false);
        }
        for (number, &rows) in &self.arrived {
            let announced = self.announced.get(number).copied().unwrap_or(0);
            if announced != rows {
                return Err(format!("packet {number} has {rows} rows, and SAP announced {announced}"));
            }
        }
        // The running total may count the rows of a packet that an exit dropped.
        let rows: u64 = self.arrived.values().sum();
        if rows < self.total && !self.accepts_gaps {
            return Err(format!("{rows} rows came, and SAP counted {}", self.total));
        }
        Ok(true)
    }

    fn awaited(&self) -> impl Iterator<Item = &u64> {
        let awaited = self.announced.iter().filter(|(number, rows)| **rows > 0 && !self.arrived.contains_key(number));
        awaited.map(|(number, _)| number)
    }

    /// What has not come, in words.
    pub fn missing(&self) -> String {
        match self.awaited().next() {
            Some(number) => format!("packet {number} is missing"),
            None if !self.early.is_empty() => format!("info IDoc {} is missing", self.infos + 1),
            None if self.infos > 0 => "the final info IDoc is missing".into(),
            None if self.arrived.is_empty() => "nothing has come at all".into(),
            None => "packets came, but no info IDoc".into(),
        }
    }
}
