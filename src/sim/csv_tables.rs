//! Tables from CSV: `TABLE.fields.csv` defines one, and `TABLE.csv` holds its rows.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::table::Table;
use super::{Error, layout};
use crate::abap::Field;

const CLASSES: [&str; 4] = ["TRANSP", "VIEW", "CLUSTER", "POOL"];

/// The tables in a folder. In file names, `#` stands for the `/` of a namespace.
pub fn load(folder: &Path, linguistic: bool) -> Result<Vec<Table>, Error> {
    let failed = |path: &Path, cause: &dyn ToString| Error::data(&path.display().to_string(), None, cause.to_string());
    let mut tables = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| failed(folder, &error))? {
        let path = entry.map_err(|error| failed(folder, &error))?.path();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = file_name.strip_suffix(".fields.csv") else {
            if file_name.ends_with(".csv") && !path.with_extension("fields.csv").exists() {
                return Err(failed(&path, &"there is no .fields.csv file of this name to define the table"));
            }
            continue;
        };
        let fields = File::open(&path).map_err(|error| failed(&path, &error))?;
        let mut table = define(&name.replace('#', "/"), &path.display().to_string(), fields, linguistic)?;
        let path = folder.join(format!("{name}.csv"));
        match File::open(&path) {
            Ok(rows) => fill(&mut table, &path.display().to_string(), rows)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(failed(&path, &error)),
        }
        tables.push(table);
    }
    Ok(tables)
}

/// Calls `each` with the header, every record and its line, and puts the file and line before any error.
fn read(
    file: &str,
    bytes: impl Read,
    mut each: impl FnMut(&StringRecord, &StringRecord, u64) -> Result<(), String>,
) -> Result<(), Error> {
    let (mut decoder, mut text) =
        (DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes), Vec::new());
    decoder.read_to_end(&mut text).map_err(|error| Error::data(file, None, error.to_string()))?;
    // A record's position lies before the line breaks that precede it, such as the second half of a CRLF.
    let line_of = |position: &csv::Position| {
        let breaks = text[position.byte() as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
        position.line() + breaks.filter(|&&byte| byte == b'\n').count() as u64
    };
    let failed = |error: csv::Error| {
        let cause = match error.kind() {
            csv::ErrorKind::UnequalLengths { expected_len, len, .. } => {
                format!("there are {len} values, but the header has {expected_len}")
            }
            csv::ErrorKind::Utf8 { .. } => "the text is not UTF-8; save the file as UTF-8".into(),
            _ => error.to_string(),
        };
        Error::data(file, error.position().map(line_of), cause)
    };
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::Headers).from_reader(&text[..]);
    let header = reader.headers().map_err(failed)?.clone();
    for record in reader.records() {
        let record = record.map_err(failed)?;
        let line = record.position().map_or(0, line_of);
        each(&header, &record, line).map_err(|cause| Error::data(file, Some(line), cause))?;
    }
    Ok(())
}

/// An empty table with the fields in `bytes`.
pub fn define(name: &str, file: &str, bytes: impl Read, linguistic: bool) -> Result<Table, Error> {
    let (mut fields, mut class) = (Vec::<Field>::new(), CLASSES[0]);
    read(file, bytes, |header, record, _| {
        let cell =
            |column: &str| Some(record[header.iter().position(|name| name.eq_ignore_ascii_case(column))?].trim());
        let field = field(cell)?;
        if fields.iter().any(|other| other.name == field.name) {
            return Err(format!("the field {} is defined twice", field.name));
        }
        fields.push(field);
        if let Some(given) = cell("table_class").filter(|given| !given.is_empty()) {
            let known = CLASSES.into_iter().find(|known| known.eq_ignore_ascii_case(given));
            class = known.ok_or_else(|| format!("table_class is {given:?}, not one of {}", CLASSES.join(", ")))?;
        }
        Ok(())
    })?;
    if fields.is_empty() {
        return Err(Error::data(file, None, "no field is defined"));
    }
    check_name(name).map_err(|cause| Error::data(file, None, cause))?;
    Ok(Table::new(&name.to_uppercase(), class, "", fields, linguistic))
}

fn check_name(name: &str) -> Result<(), String> {
    let is_valid = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_/".contains(&byte));
    match is_valid && (1..=30).contains(&name.len()) {
        true => Ok(()),
        false => Err(format!("{name:?} is not a name of 1 to 30 letters, digits, _ and /")),
    }
}

fn field<'a>(cell: impl Fn(&str) -> Option<&'a str>) -> Result<Field, String> {
    let required = |column| cell(column).map(str::to_uppercase).ok_or(format!("the header has no column {column:?}"));
    let optional = |column| cell(column).unwrap_or("").to_uppercase();
    let number = |column| match optional(column).as_str() {
        "" => Ok(0),
        text => text.parse::<u16>().map_err(|_| format!("{column} is {text:?}, not a number up to 32000")),
    };
    let name = required("field")?;
    check_name(&name)?;
    let decimals = u8::try_from(number("decimals")?).unwrap_or(u8::MAX);
    let field = layout::field(&name, &required("ddic_type")?, number("length")?.into(), decimals)?;
    let key = match required("key")?.as_str() {
        "X" | "1" | "TRUE" | "YES" | "Y" => true,
        "" | "0" | "FALSE" | "NO" | "N" => false,
        other => return Err(format!("key is {other:?}; write X or leave it empty")),
    };
    Ok(Field {
        key,
        text: cell("text").unwrap_or("").into(),
        data_element: optional("data_element"),
        conversion_exit: optional("conversion_exit"),
        reference: Some((optional("ref_table"), optional("ref_field"))).filter(|(_, field)| !field.is_empty()),
        ..field
    })
}

/// Gives `table` the rows in `bytes`.
pub fn fill(table: &mut Table, file: &str, bytes: impl Read) -> Result<(), Error> {
    let (mut rows, mut columns) = (Vec::new(), Vec::new());
    read(file, bytes, |header, record, line| {
        if columns.is_empty() {
            columns = header.iter().map(|name| table.require(name)).collect::<Result<_, _>>()?;
        }
        rows.extend(table.row(columns.iter().copied().zip(record))?.map(|row| (line, row)));
        Ok(())
    })?;
    rows.sort_by(|(_, a), (_, b)| table.compare_keys(a, b));
    let is_unique = table.has_unique_key();
    if let Some(pair) = rows.windows(2).find(|pair| is_unique && table.compare_keys(&pair[0].1, &pair[1].1).is_eq()) {
        let cause = format!("the key is that of line {}; only a table_class VIEW may repeat keys", pair[0].0);
        return Err(Error::data(file, Some(pair[1].0), cause));
    }
    table.stored = rows.into_iter().map(|(_, row)| row).collect();
    Ok(())
}
