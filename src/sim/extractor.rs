//! Extractors (DataSources): some fields of a table, and the way in which its changes are told.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::decimal::Decimal;
use super::table::{Column, Row, Table};
use super::{dictionary, layout, value};
use crate::abap::Field;

pub const BUILT_IN: &str = include_str!("../../data/extractors.txt");
const RECORD_MODE: &str = "ROCANCEL";
const PROCESSES: [&str; 11] = ["", "ABR", "ABR1", "AIE", "AIM", "AIED", "AIMD", "ADD", "ADDD", "NEWE", "NEWD"];

/// What a row of a delta says about a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    New,
    /// The old row, with its key figures negated.
    Before,
    After,
    /// The differences of the key figures.
    Additive,
    /// Only the key.
    Delete,
    /// Like `Before`, and the record is gone.
    Reverse,
}

impl Image {
    fn record_mode(self) -> &'static str {
        match self {
            Self::New => "N",
            Self::Before => "X",
            Self::After => "",
            Self::Additive => "A",
            Self::Delete => "D",
            Self::Reverse => "R",
        }
    }
}

pub struct Extractor {
    /// A further segment of a hierarchy is `<hierarchy>.HEADERS`, `.TEXTS` or `.INTERVALS`.
    pub name: String,
    pub text: String,
    /// ROOSOURCE-TYPE: TRAN, ATTR, TEXT or HIER.
    pub kind: String,
    /// ROOSOURCE-DELTA, such as ABR. Empty where there are only full loads.
    pub delta: String,
    /// The name of the table that it reads.
    pub source: String,
    /// The extract structure, without rows. It has the table's key, but no client.
    pub structure: Table,
    /// The fields that take selections.
    pub selectable: Vec<usize>,
    pub key_figures: Vec<usize>,
    /// The field ROCANCEL.
    pub record_mode: Option<usize>,
    /// Each field's column in the table.
    origins: Vec<Option<usize>>,
}

/// The extractors in a file like `data/extractors.txt`. With `lenient`, fields that a table lacks are left out.
pub fn parse<'a>(
    file: &'a str,
    tables: &'a BTreeMap<String, Arc<Table>>,
    lenient: bool,
) -> impl Iterator<Item = Result<Extractor, String>> + 'a {
    dictionary::sections(file).map(move |(head, lines)| {
        let [name, kind, delta, source, structure, text] = head.splitn(6, ' ').collect::<Vec<_>>()[..] else {
            return Err(format!("{head:?} is not: name, type, delta process, table, structure, text"));
        };
        let delta = delta.trim_matches('-');
        if !PROCESSES.contains(&delta) {
            return Err(format!("{name}: the delta process {delta} is not one of -{}", PROCESSES.join(", ")));
        }
        let table = tables.get(source).ok_or_else(|| format!("{name}: there is no table {source}"))?;
        let (mut origins, mut selectable, mut key_figures) = (Vec::new(), Vec::new(), Vec::new());
        for word in lines.flat_map(str::split_ascii_whitespace) {
            let field = word.trim_end_matches(['?', '+']);
            let origin = match table.require(field) {
                _ if field == RECORD_MODE => None,
                Err(_) if lenient => continue,
                column => Some(column?),
            };
            selectable.extend(word.contains('?').then_some(origins.len()));
            let is_number = origin.is_some_and(|column| value::is_number(&table.fields[column]));
            key_figures.extend((word.contains('+') && is_number).then_some(origins.len()));
            origins.push(origin);
        }
        let unnamed: Vec<_> = table.keys.iter().copied().map(Some).filter(|key| !origins.contains(key)).collect();
        origins.extend(unnamed);
        Ok(Extractor {
            name: name.into(),
            text: text.into(),
            kind: kind.into(),
            delta: delta.into(),
            source: source.into(),
            structure: extract_structure(structure, text, table, &origins)?,
            selectable,
            key_figures,
            record_mode: origins.iter().position(Option::is_none),
            origins,
        })
    })
}

/// The definition of an extractor that has the name and all fields of `table`. A delta needs a key that is unique.
pub fn whole(table: &Table, number: usize) -> String {
    let (name, delta) = (&table.name, if table.has_unique_key() { "AIMD" } else { "-" });
    let fields = table.fields[usize::from(table.client.is_some())..].iter().filter(|field| field.name != RECORD_MODE);
    let fields: String =
        fields.map(|field| [field.name.as_str(), if field.key { "? " } else { " " }].concat()).collect();
    format!("= {name} TRAN {delta} {name} ZOXDATA{number:04} Rows of {name}\n{fields}{RECORD_MODE}\n")
}

fn extract_structure(name: &str, text: &str, table: &Table, origins: &[Option<usize>]) -> Result<Table, String> {
    let record_mode = Field { text: "Record mode".into(), ..layout::field(RECORD_MODE, "CHAR", 1, 0)? };
    let field = |origin: &Option<usize>| {
        let mut field = origin.map_or(&record_mode, |column| &table.fields[column]).clone();
        let is_included = |unit: &str| table.position(unit).is_some_and(|column| origins.contains(&Some(column)));
        field.reference = field.reference.filter(|(_, unit)| is_included(unit)).map(|(_, unit)| (name.into(), unit));
        field
    };
    let mut structure = Table::new(name, "INTTAB", text, origins.iter().map(field).collect(), false);
    // Rows keep the table's order, however the fields are arranged.
    structure.keys = table.keys.iter().filter_map(|&key| origins.iter().position(|&at| at == Some(key))).collect();
    for (order, origin) in structure.orders.iter_mut().zip(origins) {
        *order = origin.map_or(*order, |column| table.orders[column]);
    }
    Ok(structure)
}

impl Extractor {
    /// A row of the table as a row of the extract structure. ABAP has no NULL.
    pub fn project(&self, row: &Row) -> Row {
        let cell = |(origin, initial): (&Option<usize>, &String)| {
            origin.and_then(|column| row[column].clone()).or_else(|| Some(initial.clone()))
        };
        self.origins.iter().zip(&self.structure.initials).map(cell).collect()
    }

    /// All of `table` in the extract structure.
    pub fn view(&self, table: &Table) -> Table {
        let column = |at: &Option<usize>| at.map_or(Column::Constant(String::new()), |at| table.columns[at].clone());
        Table {
            generated: table.generated,
            columns: self.origins.iter().map(column).collect(),
            hidden: table.hidden.clone(),
            stored: table.stored.iter().map(|row| self.project(row)).collect(),
            ..self.structure.clone()
        }
    }

    /// The images that tell one change, each with the state of the record that selections are tested on.
    pub fn images<'a>(&self, old: Option<&'a Row>, new: Option<&'a Row>) -> Vec<(Image, &'a Row)> {
        match (self.delta.as_str(), old, new) {
            ("ABR" | "ABR1" | "NEWE" | "NEWD", None, Some(new)) => vec![(Image::New, new)],
            ("ABR" | "ABR1", Some(old), Some(new)) => vec![(Image::Before, old), (Image::After, new)],
            ("ABR" | "ABR1", Some(old), None) => vec![(Image::Reverse, old)],
            ("AIE" | "AIM" | "AIED" | "AIMD", _, Some(new)) => vec![(Image::After, new)],
            ("AIED" | "AIMD" | "ADDD" | "NEWD", Some(old), None) => vec![(Image::Delete, old)],
            ("ADD" | "ADDD", _, Some(row)) | ("ADD", Some(row), None) => vec![(Image::Additive, row)],
            _ => Vec::new(),
        }
    }

    /// The row that is sent for an image of `state`, in the change from `old` to `new`.
    pub fn row_of(&self, image: Image, state: &Row, old: Option<&Row>, new: Option<&Row>) -> Row {
        let mut cells = state.to_vec();
        let (plus, minus) = match image {
            Image::Additive => (new, old),
            Image::Before | Image::Reverse => (None, old),
            Image::New | Image::After | Image::Delete => (new, None),
        };
        for &column in self.key_figures.iter().filter(|_| minus.is_some()) {
            let number = |row: Option<&Row>| Decimal::parse(row.and_then(|row| row[column].as_deref()).unwrap_or("0"));
            let difference = number(plus).zip(number(minus)).and_then(|(plus, minus)| plus.minus(minus));
            let text = difference.expect("key figures of up to 38 digits").text();
            cells[column] = Some(value::stored(&self.structure.fields[column], &text).unwrap_or(text));
        }
        if image == Image::Delete {
            let others = (0..cells.len()).filter(|column| !self.structure.keys.contains(column));
            others.for_each(|column| cells[column] = Some(self.structure.initials[column].clone()));
        }
        if let Some(column) = self.record_mode {
            cells[column] = Some(image.record_mode().into());
        }
        cells.into()
    }
}
