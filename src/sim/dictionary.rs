//! The built-in definitions, and the tables in which the dictionary describes itself.

use super::layout;
use super::table::Table;
use crate::abap::Field;

/// The type of ET_DATA, and the only table type here.
pub const TABLE_TYPE: &str = "SDTI_RESULT_TAB";
pub const ROW_TYPE: &str = "SDTI_RESULT";
/// The tables whose rows follow from the other tables.
pub const DERIVED: [&str; 5] = ["DD02L", "DD02T", "DD02V", "DD03L", "DD40L"];

const DEFINITIONS: &[&str] = &[
    include_str!("../../data/structures.txt"),
    include_str!("../../data/tables/acdoca.txt"),
    include_str!("../../data/tables/bkpf.txt"),
    include_str!("../../data/tables/bseg.txt"),
    include_str!("../../data/tables/bw.txt"),
    include_str!("../../data/tables/cdhdr.txt"),
    include_str!("../../data/tables/customizing.txt"),
    include_str!("../../data/tables/dictionary.txt"),
    include_str!("../../data/tables/hierarchies.txt"),
    include_str!("../../data/tables/kna1.txt"),
    include_str!("../../data/tables/mara.txt"),
    include_str!("../../data/tables/vbak.txt"),
    include_str!("../../data/tables/vbap.txt"),
];

/// A field's name and its stored value.
pub type Named = (&'static str, String);

/// The sections of a file in `data/`: what follows `= `, and the lines below it that are not comments.
pub fn sections(file: &str) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
    file.split("\n= ").enumerate().filter_map(|(index, section)| {
        let mut lines = if index == 0 { section.strip_prefix("= ")? } else { section }.lines();
        Some((lines.next()?, lines.filter(|line| !line.is_empty() && !line.starts_with('#'))))
    })
}

/// The built-in tables and structures, without rows.
pub fn built_in(linguistic: bool) -> impl Iterator<Item = Table> {
    let table = move |(head, lines): (&str, _)| {
        let (name, (class, text)) =
            head.split_once(' ').and_then(|(name, rest)| Some((name, rest.split_once(' ')?)))?;
        Some(Table::new(name, class, text, Iterator::map(lines, field).collect::<Option<_>>()?, linguistic))
    };
    DEFINITIONS.iter().copied().flat_map(sections).map(move |section| table(section).expect("a well-formed definition"))
}

/// Reads `*NAME TYPE LENGTH.DECIMALS ELEMENT ~EXIT >TABLE-FIELD | Text`, where `*` marks a key.
fn field(line: &str) -> Option<Field> {
    let (line, text) = line.split_once('|').unwrap_or((line, ""));
    let mut words = line.split_ascii_whitespace();
    let (name, code, size) = (words.next()?, words.next()?, words.next()?);
    let (length, decimals) = size.split_once('.').unwrap_or((size, "0"));
    let mut field =
        layout::field(name.trim_start_matches('*'), code, length.parse().ok()?, decimals.parse().ok()?).ok()?;
    (field.key, field.text) = (name.starts_with('*'), text.trim_start().into());
    for word in words {
        match word.split_at(1) {
            ("~", exit) => field.conversion_exit = exit.into(),
            (">", target) => field.reference = target.split_once('-').map(|(table, name)| (table.into(), name.into())),
            _ => field.data_element = word.into(),
        }
    }
    Some(field)
}

pub fn flag(set: bool) -> String {
    if set { "X" } else { "" }.into()
}

/// What DD03L and DDIF_FIELDINFO_GET both say about a field.
pub fn describe(table: &Table, index: usize) -> Vec<Named> {
    let field = &table.fields[index];
    let (reference_table, reference_field) = field.reference.clone().unwrap_or_default();
    vec![
        ("TABNAME", table.name.clone()),
        ("FIELDNAME", field.name.clone()),
        ("POSITION", (index + 1).to_string()),
        ("KEYFLAG", flag(field.key)),
        ("ROLLNAME", field.data_element.clone()),
        ("DATATYPE", field.type_code.clone()),
        ("LENG", field.length.to_string()),
        ("DECIMALS", field.decimals.to_string()),
        ("INTLEN", layout::abap_type(field).1.to_string()),
        ("REFTABLE", reference_table),
        ("REFFIELD", reference_field),
        ("COMPTYPE", "E".into()),
    ]
}

/// `target`, one of [`DERIVED`], with rows that describe `tables`.
pub fn derive<'a>(target: &Table, tables: impl Iterator<Item = &'a Table>) -> Table {
    let field_row = |table: &Table, index: usize| {
        let field = &table.fields[index];
        let code = if field.data_type.is_integer() { "X" } else { layout::abap_type(field).0 };
        [describe(table, index), vec![("INTTYPE", code.into())]].concat()
    };
    let table_row = |table: &Table| {
        vec![
            ("TABNAME", table.name.clone()),
            ("TABCLASS", table.class.clone()),
            ("CLIDEP", flag(table.client.is_some())),
            ("VIEWCLASS", if table.class == "VIEW" { "D" } else { "" }.into()),
            ("DDLANGUAGE", "E".into()),
            ("DDTEXT", table.text.clone()),
        ]
    };
    let rows: Vec<Vec<Named>> = match target.name.as_str() {
        "DD03L" => tables.flat_map(|table| (0..table.fields.len()).map(|index| field_row(table, index))).collect(),
        "DD40L" => {
            let row = [("TYPENAME", TABLE_TYPE), ("ROWTYPE", ROW_TYPE), ("ROWKIND", "S"), ("DATATYPE", "STRU")];
            vec![row.map(|(name, value)| (name, value.into())).into()]
        }
        _ => tables.map(table_row).collect(),
    };
    let rows = rows.iter().filter_map(|row| {
        let values = row.iter().map(|(name, value)| (*name, value.as_str())).chain([("AS4LOCAL", "A")]);
        target.row(values.filter_map(|(name, value)| Some((target.position(name)?, value)))).ok()?
    });
    let mut table = target.clone();
    table.store(rows.collect());
    table
}
