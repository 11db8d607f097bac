//! What a request asks for in each update mode, and what that does to the inits and the delta queue.
//!
//! In ROOSPRMSC, GETTID and GOTTID are the places in the queue at which the last delta starts and ends.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::selection::{IN_INIT, IN_REQUEST, condition};
use super::{Record, connection, pairs};
use crate::sim::condition::Condition;
use crate::sim::extractor::Extractor;
use crate::sim::queue::Extraction;
use crate::sim::reply::Failure;
use crate::sim::request::Request;
use crate::sim::system::System;
use crate::sim::table::{RowId, Table};

/// The segments of a request IDoc.
pub struct DataRequest {
    pub receiver: String,
    pub head: Record,
    pub selections: Vec<Record>,
    pub hierarchy: Option<Record>,
}

/// The final state of a request that fails, and the class, number and text of its message.
pub struct Refusal {
    pub state: &'static str,
    pub message: [String; 3],
}

impl From<String> for Refusal {
    fn from(text: String) -> Self {
        Self { state: "5", message: ["RSM".into(), "340".into(), text] }
    }
}

/// What is sent: for each segment its transfer structure and its rows.
pub struct Delivery {
    pub by_idoc: bool,
    pub segments: Vec<(Arc<Table>, Extraction)>,
}

impl DataRequest {
    pub fn id(&self) -> &str {
        &self.head["REQUEST"]
    }

    fn connection(&self) -> [(&str, &str); 3] {
        connection(&self.head["ISOURCE"], &self.receiver)
    }
}

impl System {
    pub(super) fn deliver(&self, request: &DataRequest) -> Result<Delivery, Refusal> {
        let _update = self.deltaq.update.lock();
        let (name, key) = (&request.head["ISOURCE"], request.connection());
        let entry = self.records("ROOSOURCE", &key[..1]).pop().zip(self.records("ROOSGEN", &key).pop());
        let (entry, activated) = entry.ok_or_else(|| format!("DataSource {name} is not active"))?;
        let (extractors, structures) = (self.segment_extractors(name), self.transfer_segments(&activated["TFSTRUC"]));
        let refusal = |state, number: &str, text| Err(Refusal { state, message: ["R3".into(), number.into(), text] });
        let generated = structures.iter().map(|structure| Some(structure.fields.clone()));
        if !extractors.iter().map(|extractor| self.character_fields(extractor)).eq(generated) {
            return refusal("6", "013", format!("The transfer structure of {name} is obsolete"));
        }
        if request.head["TIMESTMP"] != [entry["TSTPDAT"].as_str(), &entry["TSTPTIM"]].concat() {
            return refusal("5", "016", format!("DataSource {name} has another timestamp in the source system"));
        }
        let extractions = match (extractors[0].kind.as_str(), request.head["UPDMODE"].as_str()) {
            ("HIER", "F") => self.hierarchy(&extractors, request.hierarchy.as_ref())?,
            (_, "F" | "I") => {
                vec![self.extract(&extractors[0], &condition(&extractors[0], &request.selections, IN_REQUEST)?)]
            }
            _ if extractors[0].delta.is_empty() => return Err(format!("DataSource {name} has no delta").into()),
            (_, "C" | "S") => vec![self.initialise(&extractors[0], request)?],
            (_, "D" | "R") => vec![self.delta(&extractors[0], request)?],
            (_, mode) => return Err(format!("Update mode {mode} is not valid").into()),
        };
        Ok(Delivery {
            by_idoc: activated["TFMETHOD"] == "I",
            segments: structures.into_iter().zip(extractions).collect(),
        })
    }

    fn hierarchy(&self, extractors: &[Arc<Extractor>], wanted: Option<&Record>) -> Result<Vec<Extraction>, String> {
        let wanted = wanted.ok_or("No hierarchy is selected")?;
        let extract = |extractor: &Arc<Extractor>| {
            let applies =
                |(name, value): &(&String, &String)| !value.is_empty() && extractor.structure.position(name).is_some();
            let row = |(name, value): (&String, &String)| {
                IN_REQUEST.map(String::from).into_iter().zip([name, "I", "EQ", value, ""].map(String::from)).collect()
            };
            let rows: Vec<Record> = wanted.iter().filter(applies).map(row).collect();
            Ok(self.extract(extractor, &condition(extractor, &rows, IN_REQUEST)?))
        };
        let segments: Vec<_> = extractors.iter().map(extract).collect::<Result<_, String>>()?;
        match segments.iter().take(2).any(|segment| segment.rows.is_empty()) {
            true => Err(format!("Hierarchy {} was not found", wanted["HIENM"])),
            false => Ok(segments),
        }
    }

    /// What any of `inits` selects.
    fn selected_by<'a>(
        &self,
        extractor: &Extractor,
        inits: impl IntoIterator<Item = &'a Record>,
    ) -> Result<Condition, String> {
        let of = |init: &Record| {
            let key = ["OLTPSOURCE", "RLOGSYS", "INITRNR"].map(|name| (name, init[name].as_str()));
            condition(extractor, &self.records("ROOSPRMSF", &key), IN_INIT)
        };
        inits.into_iter().map(of).collect::<Result<_, _>>().map(Condition::Any)
    }

    fn initialise(&self, extractor: &Extractor, request: &DataRequest) -> Result<Extraction, String> {
        let selection = condition(extractor, &request.selections, IN_REQUEST)?;
        let overlap = Condition::All(vec![
            self.selected_by(extractor, &self.records("ROOSPRMSC", &request.connection()))?,
            selection.clone(),
        ]);
        if !self.extract(extractor, &overlap).rows.is_empty() {
            return Err("The selections overlap with those of an earlier init".into());
        }
        let wanted = if request.head["UPDMODE"] == "S" { Condition::Always(false) } else { selection };
        let extraction = self.extract(extractor, &wanted);
        let key = [&request.connection()[..], &[("INITRNR", request.id())]].concat();
        let (end, now) = (extraction.end.to_string(), self.now().to_utc().format("%Y%m%d%H%M%S").to_string());
        self.put("ROOSPRMSC", &key, &[("TIMESTAMP", &now), ("INITSTATE", "X"), ("GETTID", &end), ("GOTTID", &end)]);
        for (row, position) in request.selections.iter().zip(1..) {
            let (position, values) = (format!("{position}"), IN_REQUEST.map(|name| row[name].as_str()));
            self.put(
                "ROOSPRMSF",
                &key,
                &Vec::from_iter(IN_INIT.into_iter().zip(values).chain([("POSIT", &*position)])),
            );
        }
        Ok(extraction)
    }

    /// D gives up the last delta for good. R sends it again, with what has accrued since.
    fn delta(&self, extractor: &Extractor, request: &DataRequest) -> Result<Extraction, String> {
        let (inits, repeats) = (self.records("ROOSPRMSC", &request.connection()), request.head["UPDMODE"] == "R");
        let start = |init: &Record| init[if repeats { "GETTID" } else { "GOTTID" }].parse().unwrap_or(0);
        if inits.is_empty() {
            return Err("There is no delta initialisation".into());
        } else if repeats && inits.iter().all(|init| init["DELTARNR"].is_empty()) {
            return Err("There is no delta to repeat".into());
        }
        // An init has no share in the changes that are older than itself.
        let bounds = Vec::from_iter(inits.iter().map(start).chain([usize::MAX]).collect::<BTreeSet<_>>());
        let mut extraction = self.extract_delta(extractor, &Condition::Always(false), 0..0);
        for span in bounds.windows(2) {
            let selection = self.selected_by(extractor, inits.iter().filter(|init| start(init) <= span[0]))?;
            let part = self.extract_delta(extractor, &selection, span[0]..span[1]);
            extraction.table.stored.extend(part.table.stored);
            extraction.end = part.end;
        }
        extraction.rows = (0..extraction.table.stored.len()).map(RowId::Stored).collect();
        let is_quiet = self.switches().quiet_repeats;
        if is_quiet && !repeats && extraction.rows.is_empty() {
            return Ok(extraction);
        }
        for mut init in inits {
            init.extend([("GETTID".into(), start(&init).to_string()), ("GOTTID".into(), extraction.end.to_string())]);
            init.extend((!is_quiet || !repeats).then(|| ("DELTARNR".into(), request.id().into())));
            self.put("ROOSPRMSC", &pairs(&init), &[]);
        }
        Ok(extraction)
    }

    pub(super) fn delete_init(&self, request: &Request) -> Result<(), Failure> {
        let [datasource, receiver, init] = ["I_OLTPSOURCE", "I_RLOGSYS", "I_INITRNR"].map(|name| request.text(name));
        let key = [&connection(&datasource, &receiver)[..], &[("INITRNR", &init)]].concat();
        let _update = self.deltaq.update.lock();
        self.remove("ROOSPRMSF", &key);
        if self.remove("ROOSPRMSC", &key) == 0 { Err(Failure::raise("NOT_FOUND")) } else { Ok(()) }
    }
}
