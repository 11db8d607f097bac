//! RFC_READ_TABLE in its three generations, and the functions that were copied from the first.

use std::ops::Range;

use super::format::{self, Format};
use super::layout::{self, Layout};
use super::reply::{Failure, Outputs};
use super::request::Request;
use super::rows::Rows;
use super::select::{self, Sequence};
use super::system::System;
use super::table::{Column, RowId, Table};
use super::{Options, open_sql};
use crate::abap::{DataType, Field};
use crate::rfc::record::{self, BLANK};

/// The row widths of the tables that the Data Services functions choose from.
const WIDE_ROWS: [usize; 5] = [128, 512, 2048, 8192, 30_000];

/// A call of one of the read functions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    pub function: String,
    pub table: String,
    /// As requested; empty means all.
    pub fields: Vec<String>,
    /// The lines of OPTIONS, joined by blanks.
    pub condition: String,
    pub rowcount: i32,
    pub rowskips: i32,
    pub sorted: bool,
    /// Whether the rows were wanted in ET_DATA.
    pub et_data: bool,
    /// Whether only the layout was wanted.
    pub no_data: bool,
    /// The lines of OPTIONS.
    pub lines: Vec<String>,
    delimiter: String,
    generation: u8,
}

impl Read {
    /// What `request` asks for, if it calls a read function.
    pub(super) fn of(request: &Request, options: &Options) -> Option<Self> {
        if !request.function.contains("RFC_READ_TABLE") {
            return None;
        }
        let generation = if request.function == "RFC_READ_TABLE" { options.generation } else { 1 };
        let is_set = |name| generation > 1 && request.text(name) == "X";
        let texts =
            |name, chars: usize| request.rows(name).map(move |row| record::text(&row[..row.len().min(2 * chars)]));
        let lines: Vec<String> = texts("OPTIONS", 72).collect();
        Some(Self {
            function: request.function.clone(),
            table: request.text("QUERY_TABLE"),
            fields: texts("FIELDS", 30).collect(),
            condition: lines.join(" "),
            rowcount: request.integer("ROWCOUNT"),
            rowskips: request.integer("ROWSKIPS"),
            sorted: is_set("GET_SORTED"),
            et_data: is_set("USE_ET_DATA_4_RETURN"),
            no_data: is_set("NO_DATA") || generation == 1 && !request.text("NO_DATA").is_empty(),
            delimiter: request.text("DELIMITER").chars().take(1).collect(),
            lines,
            generation,
        })
    }

    fn is_wide(&self) -> bool {
        self.function.ends_with('2')
    }

    /// An exception, which only the rewrite gives a message.
    fn raise(&self, key: &'static str, class: &'static str, number: &'static str) -> Failure {
        if self.generation == 1 { Failure::raise(key) } else { Failure::message(key, class, number, &self.table) }
    }
}

/// A column and its characters in a row.
struct Slot {
    column: usize,
    place: Range<usize>,
}

pub fn run(system: &System, read: &Read, compress: bool) -> Result<Outputs, Failure> {
    let options = &system.options;
    if options.denied_tables.iter().any(|name| name.eq_ignore_ascii_case(&read.table)) {
        let (class, number) = if read.generation == 2 { ("TB", "105") } else { ("SAIS", "099") };
        return Err(read.raise("NOT_AUTHORIZED", class, number));
    }
    let table = system.table(&read.table).ok_or_else(|| read.raise("TABLE_NOT_AVAILABLE", "DA", "131"))?;
    let slots = slots(&table, read, options)?;
    let width = slots.iter().map(|slot| slot.place.end).max().unwrap_or(0);
    let row_chars = if read.is_wide() { WIDE_ROWS.into_iter().find(|&chars| chars >= width).unwrap_or(0) } else { 512 };
    let too_wide = || read.raise("DATA_BUFFER_EXCEEDED", "AD", "559");
    let mut outputs = Outputs::default();
    outputs.table("FIELDS", describe(system, &table, &slots, read, compress));
    if read.no_data {
        return Ok(outputs);
    }
    if read.generation == 1 && width > row_chars {
        return Err(too_wide());
    }
    check_types(&table, &slots, read)?;
    let rows = fetch(system, &table, read)?;
    let format = Format { generation: read.generation, options };
    if read.et_data {
        outputs.xml = Some(("ET_DATA", delimited(&table, &slots, &rows, &read.delimiter, format)));
    } else if width > row_chars && !rows.is_empty() {
        return Err(too_wide());
    } else if !rows.is_empty() || read.is_wide() {
        let name = if read.is_wide() { format!("TBLOUT{row_chars}") } else { "DATA".into() };
        let mut data = Rows::new(2 * row_chars, 2 * row_chars, compress);
        fixed(&table, &slots, &rows, &read.delimiter, format, &mut data);
        outputs.text("OUT_TABLE", &name);
        outputs.table(&name, data);
    }
    system.count(|stats| stats.cells_sent += (rows.len() * slots.len()) as u64);
    Ok(outputs)
}

fn is_string(field: &Field) -> bool {
    matches!(field.data_type, DataType::String | DataType::RawString)
}

fn slots(table: &Table, read: &Read, options: &Options) -> Result<Vec<Slot>, Failure> {
    let without_data = || read.raise("TABLE_WITHOUT_DATA", "AD", "718");
    if table.class == "INTTAB" {
        return Err(without_data());
    }
    let mut columns = Vec::new();
    for name in &read.fields {
        match (table.fields.iter().position(|field| field.name == *name), read.generation) {
            (Some(column), _) => columns.push(column),
            (None, 1) => return Err(Failure::raise("FIELD_NOT_VALID")),
            (None, 2) => {}
            (None, _) => return Err(without_data()),
        }
    }
    if read.fields.is_empty() {
        columns.extend(0..table.fields.len());
    }
    if read.generation == 2 {
        columns.sort_unstable();
        columns.dedup();
    }
    let (mut slots, mut at) = (Vec::new(), 0);
    for column in columns {
        let field = &table.fields[column];
        if read.generation == 1 || !is_string(field) {
            let by_output = read.is_wide() && options.output_length_slots;
            let width = if by_output { field.output_length } else { format::slot_width(field, read.generation) };
            slots.push(Slot { column, place: at..at + width });
            at += width + read.delimiter.chars().count();
        } else if read.et_data {
            slots.push(Slot { column, place: 0..0 });
        }
    }
    if slots.is_empty() { Err(without_data()) } else { Ok(slots) }
}

fn describe(system: &System, table: &Table, slots: &[Slot], read: &Read, compress: bool) -> Rows {
    let structure = system.structure("RFC_DB_FLD");
    let layout = Layout::of(&structure.fields);
    let (mut rows, mut row) = (Rows::of(&layout, compress), layout.initial());
    for Slot { column, place } in slots {
        let field = &table.fields[*column];
        // Generation 2 reports one character less than a packed number takes.
        let length = place.len() - usize::from(read.generation == 2 && field.data_type.is_packed());
        layout.set(
            &mut row,
            &[("FIELDNAME", &field.name), ("TYPE", layout::abap_type(field).0), ("FIELDTEXT", &field.text)],
        );
        layout.set(&mut row, &[("OFFSET", &place.start.to_string()), ("LENGTH", &length.to_string())]);
        rows.push(&row);
    }
    rows
}

fn check_types(table: &Table, slots: &[Slot], read: &Read) -> Result<(), Failure> {
    const IN_ASSIGN: &str = "Error in ASSIGN assignment in program SAPLSDTX";
    if read.generation > 1 {
        let is_long =
            |slot: &Slot| matches!(table.fields[slot.column].data_type, DataType::LongChar | DataType::LongRaw);
        let lacks_length = |slot: &Slot| is_long(slot) && !slots.iter().any(|other| other.column + 1 == slot.column);
        if slots.iter().any(lacks_length) {
            return Err(Failure::database(" A long field needs its length field"));
        }
    // Generation 1 casts a character buffer to the whole row, whichever fields are asked for.
    } else if table.fields.iter().any(is_string) {
        return Err(Failure::dump("ASSIGN_CASTING_ILLEGAL_CAST", IN_ASSIGN));
    } else if read.function == "RFC_READ_TABLE" && table.fields.iter().any(|field| field.data_type == DataType::Float) {
        return Err(Failure::dump("ASSIGN_BASE_WRONG_ALIGNMENT", IN_ASSIGN));
    }
    Ok(())
}

/// Runs the SELECT and drops the skipped rows.
fn fetch(system: &System, table: &Table, read: &Read) -> Result<Vec<RowId>, Failure> {
    let options = &system.options;
    let condition = open_sql::parse(table, &read.lines, read.generation, options)?;
    let skips = usize::try_from(read.rowskips).unwrap_or(0);
    if skips > 0 && read.generation > 1 && !read.sorted {
        return Err(Failure::database(" ROWSKIPS requires GET_SORTED"));
    }
    let wanted =
        usize::try_from(read.rowcount).ok().filter(|&count| count > 0).map_or(usize::MAX, |count| skips + count);
    // Only generation 1 lets go of the skipped rows.
    let released = if read.generation == 1 { skips } else { 0 };
    let memory = options.memory_limit_rows.unwrap_or(usize::MAX).saturating_add(released);
    let allowed = memory.min(options.time_limit_rows.unwrap_or(usize::MAX));
    let sequence = match (read.sorted, options.clustered_subsets) {
        (true, _) => Sequence::ByKey,
        (false, true) => Sequence::Clustered,
        (false, false) => Sequence::Scattered,
    };
    let mut rows =
        select::select(table, &condition, sequence, wanted.min(allowed.saturating_add(1)), system.stats().calls);
    system.count(|stats| stats.rows_read += rows.len() as u64);
    if rows.len() > memory {
        return Err(Failure::dump(
            "TSV_TNEW_PAGE_ALLOC_FAILED",
            "No more memory available to add rows to an internal table.",
        ));
    } else if rows.len() > allowed {
        return Err(Failure::dump("TIME_OUT", "Time limit exceeded."));
    }
    rows.drain(..skips.min(rows.len()));
    Ok(rows)
}

/// Rows of DATA. A generated row starts from a template that holds the constant columns.
fn fixed(table: &Table, slots: &[Slot], rows: &[RowId], delimiter: &str, format: Format, data: &mut Rows) {
    let mut buffer = String::new();
    let mut fill = |line: &mut [u8], row, slots: &[&Slot]| {
        for Slot { column, place } in slots {
            let value = table.value(row, *column, &mut buffer);
            if !value.is_empty() {
                format.fill_slot(&table.fields[*column], value, &mut line[2 * place.start..2 * place.end]);
            }
        }
    };
    let mut empty = BLANK.repeat(data.width / 2);
    slots[1..].iter().for_each(|slot| format::put(&mut empty, slot.place.start.saturating_sub(1), delimiter));
    let all: Vec<&Slot> = slots.iter().collect();
    let (constant, computed): (Vec<&Slot>, Vec<&Slot>) =
        slots.iter().partition(|slot| matches!(table.columns[slot.column], Column::Constant(_)));
    let (mut template, mut line) = (empty.clone(), empty.clone());
    fill(&mut template, RowId::Generated(0), &constant);
    for &row in rows {
        let (start, slots) = if let RowId::Generated(_) = row { (&template, &computed) } else { (&empty, &all) };
        line.copy_from_slice(start);
        fill(&mut line, row, slots);
        data.push(&line);
    }
}

/// The items of ET_DATA, as XML.
fn delimited(table: &Table, slots: &[Slot], rows: &[RowId], delimiter: &str, format: Format) -> String {
    let (mut xml, mut line, mut buffer) = (String::new(), String::new(), String::new());
    for &row in rows {
        line.clear();
        for &Slot { column, .. } in slots {
            let value = table.value(row, column, &mut buffer);
            format.append(&table.fields[column], value, &mut line);
            line.push_str(delimiter);
        }
        // The closing delimiter stays where it is the whole line.
        let text = line.strip_suffix(delimiter).filter(|text| !text.is_empty()).unwrap_or(&line);
        xml.push_str("<item><LINE>");
        format::append_xml(&mut xml, text);
        xml.push_str("</LINE></item>");
    }
    xml
}
