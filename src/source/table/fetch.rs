//! One call for some columns of some rows.

use super::Table;
use super::access::{Route, length_field_width};
use super::scan::Reader;
use crate::abap::{Condition, DataType, Field, Generation, LINE_WIDTH};
use crate::decode::{ColumnSpec, FixedDecoder, LineDecoder, Slot, Stored};
use crate::rfc::{self, Reply, Request, RfcError};
use crate::source::Error;

/// Delimiters for `ET_DATA`, which escapes nothing. If a value holds one, the next is tried.
const DELIMITERS: [char; 4] = ['¦', '\u{e000}', '\u{e5a7}', '\u{f3c1}'];
const WIDE_TABLES: [&str; 5] = ["TBLOUT128", "TBLOUT512", "TBLOUT2048", "TBLOUT8192", "TBLOUT30000"];
/// Characters in a row of FIELDS: name 30, offset 6, length 6, type 1, text 60.
const FIELDS_WIDTH: usize = 103;

/// Columns that one call reads beside the keys.
#[derive(Clone, Debug)]
pub struct Group {
    pub route: Route,
    pub columns: Vec<usize>,
}

/// The answer to one call.
pub struct Rows {
    pub count: usize,
    /// The keys as SAP stores them.
    pub keys: Vec<Stored>,
    /// In the order of the group's columns.
    pub values: Vec<Stored>,
}

/// A field's place in the rows of a reply.
pub struct Placed {
    pub name: String,
    offset: usize,
    length: usize,
}

/// A request that has only the parameters common to every read function.
pub fn request(table: &Table, route: Route, names: &[&str], condition: &Condition) -> Request {
    let mut request = Request::new(route.function())
        .text("QUERY_TABLE", table.name(), 30)
        .text_table("FIELDS", FIELDS_WIDTH, names.iter().map(|name| format!("{name:30}000000000000")))
        .want("FIELDS");
    if *condition != Condition::TRUE {
        request = request.text_table("OPTIONS", LINE_WIDTH, condition.lines());
    }
    match route {
        Route::Narrow(_) => request.want("DATA"),
        Route::Wide(_) => WIDE_TABLES.iter().fold(request.want("OUT_TABLE"), |request, name| request.want(name)),
        Route::Lines => request.text("USE_ET_DATA_4_RETURN", "X", 1).want("ET_DATA"),
    }
}

/// The fields of a reply in the order of its rows, which need not be the order asked for.
pub fn layout(table: &Table, reply: &Reply) -> Result<Vec<Placed>, Error> {
    let fields = reply.table("FIELDS").filter(|fields| fields.width() >= 2 * FIELDS_WIDTH);
    let fields = fields.ok_or_else(|| table.malformed("FIELDS is missing"))?;
    let bytes = fields.to_vec().map_err(|error| table.failed(error, &Condition::TRUE))?;
    let place = |row: &[u8]| {
        let text = |from: usize, to: usize| encoding_rs::UTF_16LE.decode_without_bom_handling(&row[2 * from..2 * to]).0;
        Some(Placed {
            name: text(0, 30).trim_end().into(),
            offset: text(30, 36).parse().ok()?,
            length: text(36, 42).parse().ok()?,
        })
    };
    let layout = bytes.chunks_exact(fields.width()).map(place).collect::<Option<_>>();
    layout.ok_or_else(|| table.malformed("FIELDS has no offsets"))
}

impl Reader {
    /// Reads the keys and `group` of the rows that pass `condition`: at most `limit` of them, unless that is zero.
    pub async fn fetch(&self, group: &Group, condition: &Condition, limit: usize, sorted: bool) -> Result<Rows, Error> {
        let (table, fields) = (&self.scan.table, self.scan.table.fields());
        let is_long = |column: &&usize| length_field_width(&fields[**column]) > 0 && **column > 0;
        let lengths: Vec<_> = group.columns.iter().filter(is_long).map(|column| column - 1).collect();
        let columns = self.access.keys.iter().chain(&group.columns).chain(&lengths);
        let mut specs: Vec<_> = columns.clone().map(|&column| self.spec(column)).collect();
        specs[..self.access.keys.len()].iter_mut().for_each(|spec| spec.as_key = true);

        // In dictionary order, a length field stands right before its field. No names at all would mean every field.
        let mut asked: Vec<_> = columns.copied().collect();
        asked.sort_unstable();
        asked.dedup();
        let names: Vec<_> = asked.iter().map(|&column| fields[column].name.as_str()).collect();
        let names = if names.is_empty() { vec![fields[0].name.as_str()] } else { names };

        for delimiter in DELIMITERS {
            let mut request = request(table, group.route, &names, condition).int("ROWCOUNT", limit as i32);
            if sorted && !matches!(group.route, Route::Wide(_)) {
                request = request.text("GET_SORTED", "X", 1);
            }
            if group.route == Route::Lines {
                request = request.text("DELIMITER", &delimiter.to_string(), 1);
            }
            self.scan.tally.add("calls", 1);
            let reply = table.system.call(&request).await.map_err(|error| table.failed(error, condition))?;
            let layout = layout(table, &reply)?;
            let decoded = match group.route {
                Route::Lines => self.decode_lines(&reply, &layout, &specs, delimiter)?,
                _ => Some(self.decode_fixed(&reply, &layout, &specs, group.route)?),
            };
            let Some((count, mut keys)) = decoded else { continue };
            self.scan.tally.add("cells", (count * names.len()) as u64);
            let mut values = keys.split_off(self.access.keys.len());
            let lengths = values.split_off(group.columns.len());
            let long = group.columns.iter().zip(&mut values).filter(|(column, _)| is_long(column));
            for ((&column, value), lengths) in long.zip(lengths) {
                if fields[column].data_type == DataType::LongRaw {
                    value.cut_to(&lengths, count)?;
                }
            }
            return Ok(Rows { count, keys, values });
        }
        Err(table.unreadable("its values hold every delimiter that ET_DATA was asked to use; select fewer columns"))
    }

    pub fn spec(&self, column: usize) -> ColumnSpec<'_> {
        ColumnSpec::new(&self.scan.table.fields()[column], self.scan.options.dates)
    }

    fn place_of(&self, layout: &[Placed], field: &Field) -> Result<usize, Error> {
        let place = layout.iter().position(|placed| placed.name == field.name);
        place.ok_or_else(|| self.scan.table.malformed(&format!("the field {} is missing", field.name)))
    }

    fn decode_fixed(
        &self,
        reply: &Reply,
        layout: &[Placed],
        specs: &[ColumnSpec],
        route: Route,
    ) -> Result<(usize, Vec<Stored>), Error> {
        let table = &self.scan.table;
        let data = match route {
            Route::Wide(_) => WIDE_TABLES.iter().filter_map(|name| reply.table(name)).max_by_key(|data| data.rows()),
            _ => reply.table("DATA"),
        };
        let data = data.ok_or_else(|| table.malformed("the rows are missing"))?;
        let short_by_one = self.access.generation == Generation::Second && matches!(route, Route::Narrow(_));
        let mut columns = Vec::new();
        for &(mut spec) in specs {
            let place = self.place_of(layout, spec.field)?;
            let Placed { offset, length, .. } = layout[place];
            // LENGTH is not always the slot, so a slot ends where the next one starts.
            let is_packed = spec.field.data_type.is_packed();
            let last_end = offset + length + if is_packed { 2 } else { 0 };
            let end = layout.get(place + 1).map_or(last_end.min(data.width() / 2), |next| next.offset);
            if data.rows() > 0 && (end < offset + length || end > data.width() / 2) {
                return Err(table.malformed(&format!("the field {} lies outside its row", spec.field.name)));
            }
            spec.doubtful_from = match spec.field.data_type {
                // The second generation cuts the minus off a number that fills its slot.
                _ if is_packed && short_by_one && (spec.field.decimals > 0 || spec.field.length % 2 == 0) => {
                    spec.field.length + 1
                }
                // A decimal float is rounded to fit.
                DataType::DecFloat | DataType::ScaledDecFloat => length.saturating_sub(1).max(2),
                _ => usize::MAX,
            };
            columns.push((Slot { start: offset, width: end.saturating_sub(offset) }, spec));
        }
        let mut decoder = FixedDecoder::new(data.width(), data.rows(), columns);
        data.for_each_block(|block| decoder.push(block)).map_err(|error| table.failed(error, &Condition::TRUE))?;
        Ok((data.rows(), decoder.finish()))
    }

    fn decode_lines(
        &self,
        reply: &Reply,
        layout: &[Placed],
        specs: &[ColumnSpec],
        delimiter: char,
    ) -> Result<Option<(usize, Vec<Stored>)>, Error> {
        let table = &self.scan.table;
        let xml = reply.xml("ET_DATA").ok_or_else(|| table.malformed("ET_DATA is missing"))?;
        let columns = specs.iter().map(|spec| Ok((self.place_of(layout, spec.field)?, *spec)));
        let mut decoder = LineDecoder::new(delimiter, layout.len(), columns.collect::<Result<Vec<_>, Error>>()?);
        let mut count = 0;
        let each = |line: &str| {
            decoder.push(line);
            count += 1;
        };
        rfc::for_each_line(xml, each).map_err(|error| table.failed(error, &Condition::TRUE))?;
        Ok(decoder.finish().map(|columns| (count, columns)))
    }
}

impl Table {
    /// Explains a failed call of a read function.
    pub(super) fn failed(&self, error: RfcError, condition: &Condition) -> Error {
        let (system, table) = (self.system.name().to_string(), self.name().to_string());
        let key = if let RfcError::Exception { key, .. } = &error { key.as_str() } else { "" };
        match key {
            "NOT_AUTHORIZED" => Error::NotAuthorized { user: self.system.pool.destination().user.clone(), table },
            "TABLE_NOT_AVAILABLE" => self.unreadable(
                "SAP's read function does not know it; a CDS view must be read by the name of its SQL view",
            ),
            "OPTION_NOT_VALID" => {
                let clause: String = condition.to_string().chars().take(500).collect();
                Error::Rfc { place: format!("{system}: reading {table} where {clause}"), error: error.into() }
            }
            _ => Error::Rfc { place: format!("{system}: reading {table}"), error: error.into() },
        }
    }

    fn malformed(&self, what: &str) -> Error {
        self.unreadable(format!("in SAP's reply, {what}; if the table was changed a moment ago, start again"))
    }
}
