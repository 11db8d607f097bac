//! One target for each parser. libFuzzer and the ordinary tests run the same bodies.

pub mod expression;
pub mod idoc;
pub mod odata;
pub mod open_sql;
pub mod rfc;
pub mod rows;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType as ArrowType;
use spile::abap::{DataType, Field, ReadOptions};

pub struct Target {
    pub name: &'static str,
    /// Inputs that the parser accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if the parser breaks a promise. Tells whether it accepted the input.
    pub body: fn(&[u8]) -> bool,
}

pub const ALL: [Target; 6] = [
    Target { name: "rfc", seeds: rfc::seeds, body: rfc::body },
    Target { name: "rows", seeds: rows::seeds, body: rows::body },
    Target { name: "odata", seeds: odata::seeds, body: odata::body },
    Target { name: "idoc", seeds: idoc::seeds, body: idoc::body },
    Target { name: "open_sql", seeds: open_sql::seeds, body: open_sql::body },
    Target { name: "expression", seeds: expression::seeds, body: expression::body },
];

/// A field of each dictionary type, named after it, with a value of that type.
pub fn fields() -> Vec<(Field, &'static str)> {
    let field = |(code, length, decimals, value): (&str, usize, u8, &'static str)| {
        (Field { decimals, ..Field::new(code, DataType::from_code(code).unwrap(), code, length) }, value)
    };
    let all = [
        ("CHAR", 40, 0, "it's text"),
        ("LANG", 1, 0, "E"),
        ("NUMC", 6, 0, "000010"),
        ("ACCP", 6, 0, "202402"),
        ("DATS", 8, 0, "20240229"),
        ("TIMS", 6, 0, "240000"),
        ("DEC", 31, 14, "12345678901234567.12345678901234-"),
        ("CURR", 13, 2, "2949.00"),
        ("QUAN", 4, 0, "12345"),
        ("INT1", 3, 0, "255"),
        ("INT2", 5, 0, "32768-"),
        ("INT4", 10, 0, "2147483647"),
        ("INT8", 19, 0, "-9223372036854775808"),
        ("FLTP", 16, 16, "1.2345678901234567E+03"),
        ("D34D", 31, 4, "12.5000"),
        ("D16N", 16, 0, "-1.25E-3"),
        ("UTCL", 27, 0, "2024-02-29 23:59:59.9999999"),
        ("RAW", 4, 0, "DEADBEEF"),
        ("LRAW", 16, 0, "00FF"),
        ("SSTR", 30, 0, "a string "),
    ];
    all.map(field).into()
}

/// Date rules that the bits of `choice` pick.
fn options(choice: u8) -> ReadOptions {
    let settings = [
        ("converts_dates", "false"),
        ("min_date_replacement", "null"),
        ("max_date_replacement", "keep"),
        ("invalid_date_replacement", "error"),
    ];
    let mut options = ReadOptions::default();
    let chosen = settings.into_iter().enumerate().filter(|(bit, _)| choice >> bit & 1 == 1);
    chosen.for_each(|(_, (key, value))| options.set(key, value).unwrap());
    options
}

/// Each byte as one UTF-16 unit. Those beyond ASCII become units at which decoders change their course.
fn widened(bytes: &[u8]) -> impl Iterator<Item = u8> {
    const ODD: [u16; 8] = [0xe4, 0xff, 0x100, 0x120, 0x4e30, 0xd83d, 0xde00, 0xffff];
    bytes.iter().flat_map(|&byte| if byte.is_ascii() { byte.into() } else { ODD[usize::from(byte % 8)] }.to_le_bytes())
}

/// [`widened`], and cut or filled with blanks to `width` units.
fn padded(bytes: &[u8], width: usize) -> Vec<u8> {
    let mut units = Vec::from_iter(widened(&bytes[..bytes.len().min(width)]));
    units.extend(b" \0".repeat(width - units.len() / 2));
    units
}

#[track_caller]
fn assert_valid(array: &ArrayRef, data_type: &ArrowType, rows: usize) {
    array.to_data().validate_full().unwrap();
    assert_eq!((array.data_type(), array.len()), (data_type, rows));
}

/// Runs `work` to its end on a runtime of its own.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
