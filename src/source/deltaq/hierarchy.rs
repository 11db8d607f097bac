//! A hierarchy's segments. Their names differ with the DataSource, so each is known by a field that only it has.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;

use super::Extraction;
use super::layout::Layout;
use super::packet::Reader;
use crate::abap::{DataType, Field};
use crate::decode::Slot;
use crate::source::Error;
use crate::source::hierarchy::{Hierarchy, Shape};

/// Which hierarchy of a DataSource is read, and as what table.
#[derive(Clone, Debug, Default)]
pub struct HierarchyChoice {
    /// It may start with blanks.
    pub name: String,
    pub class: String,
    /// SAP's one-letter key. By default that of the logon.
    pub language: Option<char>,
    pub shape: Shape,
}

impl Extraction {
    /// A segment's fields, with the types that the extract structure has for them. The others are text or dates.
    pub(super) fn segment_fields(&self, layout: &Layout) -> Vec<Field> {
        let field = |(name, slot): &(String, Slot)| {
            let known = self.datasource.fields.iter().find(|field| field.name == *name && field.length <= slot.width);
            known.cloned().unwrap_or_else(|| match name.as_str() {
                "DATEFROM" | "DATETO" => Field::new(name, DataType::Date, "DATS", slot.width),
                _ => Field::new(name, DataType::Char, "CHAR", slot.width),
            })
        };
        layout.fields.iter().map(field).collect()
    }

    /// The table that all `batches` make. Each comes with the place of its segment.
    pub(super) fn shaped(
        &self,
        choice: &HierarchyChoice,
        reader: &Reader,
        batches: Vec<(usize, RecordBatch)>,
    ) -> Result<RecordBatch, Error> {
        let segment = |marks: &[&str]| {
            let has_marks = |layout: &Layout| marks.iter().all(|mark| layout.slot(mark).is_some());
            let place = reader.segments.iter().position(|(_, columns)| has_marks(&columns.layout))?;
            let own = batches.iter().filter(|(at, _)| *at == place).map(|(_, batch)| batch);
            Some(concat_batches(&reader.segments[place].1.schema, own))
        };
        let no_nodes = || Error::Unreadable {
            table: self.datasource.name.clone(),
            reason: "none of its segments has the fields NODEID and PARENTID; use ODP".into(),
        };
        let hierarchy = Hierarchy {
            name: choice.name.clone(),
            language: choice.language.unwrap_or(self.datasource.partner.system.pool.destination().language),
            nodes: segment(&["NODEID", "PARENTID"]).ok_or_else(no_nodes)??,
            texts: segment(&["LANGU", "NODENAME"]).or_else(|| segment(&["LANGU", "NODEID"])).transpose()?,
            intervals: segment(&["LEAFFROM"]).transpose()?,
        };
        hierarchy.shaped(choice.shape)
    }
}
