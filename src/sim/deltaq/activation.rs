//! DataSources in the dictionary, and the transfer structures that are generated from them: their fields as characters.

use std::sync::Arc;

use super::connection;
use crate::abap::{DataType, Field};
use crate::sim::dictionary::flag;
use crate::sim::extractor::Extractor;
use crate::sim::layout;
use crate::sim::reply::Failure;
use crate::sim::request::Request;
use crate::sim::system::System;
use crate::sim::table::Table;

/// The characters that one IDoc segment, or one row of a packet, holds.
pub const RECORD: usize = 1000;
/// The bits of SELOPTS for all ten options.
const ALL_OPTIONS: &str = "1023";
const HIDDEN: &str = "A";

impl System {
    /// Describes the extractors that are new or changed in the dictionary, with a new timestamp.
    pub(in crate::sim) fn publish_datasources(&self) {
        for extractor in self.extractors() {
            let structure = &extractor.structure;
            let key = [("OLTPSOURCE", extractor.name.as_str()), ("OBJVERS", "A")];
            let known = self.records("ROOSOURCE", &[key[0], ("DELTA", &extractor.delta)]);
            if !known.is_empty() && self.definition(&structure.name).is_some_and(|old| old.fields == structure.fields) {
                continue;
            }
            self.tables
                .lock()
                .entry(structure.name.clone())
                .and_modify(|old| {
                    if old.class == structure.class {
                        *old = Arc::new(structure.clone());
                    }
                })
                .or_insert_with(|| Arc::new(structure.clone()));
            let now = self.now().format("%Y%m%d%H%M%S").to_string();
            let values = [
                ("TYPE", extractor.kind.as_str()),
                ("DELTA", &extractor.delta),
                ("EXSTRUCT", &structure.name),
                ("TSTPDAT", &now[..8]),
                ("TSTPTIM", &now[8..]),
                ("INVFIELD", extractor.record_mode.map_or("", |column| &structure.fields[column].name)),
            ];
            self.put("ROOSOURCE", &key, &values);
            self.put(
                "ROOSOURCET",
                &key,
                &[("LANGU", "E"), ("TXTLG", &String::from_iter(extractor.text.chars().take(60)))],
            );
            self.remove("ROOSFIELD", &key);
            for (column, field) in structure.fields.iter().enumerate() {
                let values = [
                    ("FIELD", field.name.as_str()),
                    ("SELECTION", &flag(extractor.selectable.contains(&column))),
                    ("STORNO", &flag(extractor.key_figures.contains(&column))),
                    ("KEYFLAG_DS", &flag(structure.keys.contains(&column))),
                    ("SELOPTS", ALL_OPTIONS),
                ];
                self.put("ROOSFIELD", &key, &values);
            }
        }
    }

    /// The fields of a transfer structure as an activation would generate them now.
    pub(super) fn character_fields(&self, extractor: &Extractor) -> Option<Vec<Field>> {
        let hidden = self.records("ROOSFIELD", &[("OLTPSOURCE", &extractor.name), ("SELECTION", HIDDEN)]);
        let is_sent = |field: &&Field| match extractor.kind.as_str() {
            // The header names the hierarchy.
            "HIER" => field.name != "HIENM" || extractor.name.ends_with(".HEADERS"),
            _ => hidden.iter().all(|row| row["FIELD"] != field.name),
        };
        let as_characters = |field: &Field| {
            let width = match field.data_type {
                DataType::String | DataType::RawString => return None,
                DataType::Packed | DataType::Amount => (field.length | 1).max(usize::from(field.decimals) + 1) + 2,
                DataType::Raw | DataType::LongRaw => 2 * field.length,
                DataType::Float => 24,
                DataType::DecFloat | DataType::ScaledDecFloat => field.length + 12,
                kind => field.length + usize::from(kind.is_integer()),
            };
            layout::field(&field.name, "CHAR", width, 0).ok()
        };
        extractor.structure.fields.iter().filter(is_sent).map(as_characters).collect()
    }

    /// The segments that were generated under the name `structure`.
    pub(super) fn transfer_segments(&self, structure: &str) -> Vec<Arc<Table>> {
        (1..).map_while(|number| self.definition(&segment_name(structure, number))).collect()
    }

    pub(super) fn activate(&self, request: &Request) -> Result<(), Failure> {
        let [datasource, source, receiver, structure, method] =
            ["I_OLTPSOURCE", "I_SLOGSYS", "I_RLOGSYS", "I_TFSTRUC", "I_TFMETHOD"].map(|name| request.text(name));
        let _update = self.deltaq.update.lock();
        let entry = self.records("ROOSOURCE", &[("OLTPSOURCE", &datasource)]).pop();
        let entry = entry.ok_or(Failure::raise("ISOURCE_NOT_EXIST"))?;
        let key = connection(&datasource, &receiver);
        let is_connected = !self.records("RSBASIDOC", &[("SLOGSYS", &source), key[2], ("OBJSTAT", "ACT")]).is_empty();
        let is_taken =
            self.records("ROOSGEN", &[("TFSTRUC", &structure)]).iter().any(|row| row["OLTPSOURCE"] != datasource);
        let fits = |fields: &Vec<Field>| method == "T" || fields.iter().map(|it| it.length).sum::<usize>() <= RECORD;
        let segments =
            self.segment_extractors(&datasource).into_iter().map(|it| self.character_fields(&it).filter(fits));
        let segments: Vec<_> = segments
            .collect::<Option<_>>()
            .filter(|_| is_connected && !is_taken && structure.starts_with("/BIC/"))
            .ok_or(Failure::raise("GENERATION_ERROR"))?;

        self.remove("ROOSGENTFSTR", &key);
        let is_listed = segments.len() > 1 || !self.switches().no_segment_rows;
        for (fields, number) in segments.into_iter().zip(1..) {
            for (field, position) in fields.iter().zip(1..).filter(|_| is_listed) {
                let numbers = [number, position, field.length].map(|number| number.to_string());
                let [number, position, length] = numbers.each_ref().map(String::as_str);
                let values = [("SEGID", number), ("POSIT", position), ("FIELDNM", &field.name), ("CHARLEN", length)];
                self.put("ROOSGENTFSTR", &key, &values);
            }
            let name = segment_name(&structure, number);
            self.tables
                .lock()
                .insert(name.clone(), Table::new(&name, "INTTAB", "Transfer structure", fields, false).into());
        }
        let stamp = [entry["TSTPDAT"].as_str(), &entry["TSTPTIM"]].concat();
        self.put("ROOSGEN", &key, &[("TFSTRUC", &structure), ("TFMETHOD", &method), ("TIMESTMP", &stamp)]);
        Ok(())
    }
}

fn segment_name(structure: &str, number: usize) -> String {
    if number == 1 { structure.into() } else { format!("{:.25}_{number}", structure) }
}
