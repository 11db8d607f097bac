//! OData pages: V2 in JSON and Atom, and V4 in JSON.
//!
//! A scanner notes where the cells of a block of rows lie, and each column's builder then takes its cells in one loop.

mod atom;
mod block;
mod columns;
mod entity_id;
mod json;
mod scanner;
mod values;

use arrow::array::ArrayRef;

pub use self::atom::xml_text;
use self::columns::Columns;
pub use self::json::peek_next_link;
use super::{Replaced, present};
use crate::abap::{DateRules, Field, Property, ReadOptions};

/// What to read from each entity of a page.
#[derive(Clone, Copy, Debug)]
pub struct PageSpec<'a> {
    pub properties: &'a [Property],
    /// Places in `properties`.
    pub columns: &'a [usize],
    /// Dates and times that also come as SAP stores them, after the other columns.
    pub stored: &'a [usize],
    pub options: &'a ReadOptions,
}

/// The links of a page, as it spells them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    /// What relative links start from, if that is not the page's own address.
    pub base: Option<String>,
    pub next: Option<String>,
    pub delta: Option<String>,
}

#[derive(Debug, Default)]
pub struct DecodedPage {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
    /// The rows that stand for deleted entities. They have their keys, and may have nothing else.
    pub deleted: Vec<usize>,
    pub links: Links,
    /// The properties that some entity lacked. They read as null there.
    pub absent: Vec<String>,
    /// The dates, times and timestamps before the rules.
    temporal: Vec<(Field, ArrayRef)>,
    /// The property and row of each half of a UTF-16 pair.
    lone_surrogates: Vec<(String, usize)>,
}

impl DecodedPage {
    /// Tells `count` how many values of a property were replaced from the row `first` on, and how.
    pub fn count_replaced(&self, first: usize, rules: &DateRules, mut count: impl FnMut(&str, Replaced, u64)) {
        for (field, stored) in &self.temporal {
            present(field, &stored.slice(first, self.rows - first), rules, |kind, rows| count(&field.name, kind, rows));
        }
        for (property, _) in self.lone_surrogates.iter().filter(|(_, row)| *row >= first) {
            count(property, Replaced::LoneSurrogate, 1);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PageError {
    CutOff,
    Malformed(String),
    /// `key` names the row by its key, if that was read, and else by its number in the page.
    Value {
        property: String,
        key: String,
        problem: String,
    },
}

/// Decodes a whole page, in whichever format it is. `body` serves as room to undo escapes in.
pub fn decode_page(body: &mut [u8], spec: PageSpec<'_>) -> Result<DecodedPage, PageError> {
    let start = if body.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let mut columns = Columns::new(spec);
    let links = match body[start..].trim_ascii_start().first() {
        Some(b'<') => atom::read(&body[start..], &mut columns)?,
        _ => json::read(body, start, &mut columns)?,
    };
    Ok(DecodedPage { links, ..columns.finish()? })
}
