//! Cells to Arrow, from fixed slots and from delimited lines.
//!
//! An input is a byte of options, a byte that picks the first of three neighbouring fields, and lines of three cells.

use arrow::array::AsArray;
use arrow::datatypes::{DataType as ArrowType, Decimal128Type};
use spile::abap::{DataType, Field, ReadOptions};
use spile::decode::{ColumnSpec, FixedDecoder, LineDecoder, Slot, Stored, present};

use super::{assert_valid, fields, options, padded};

const COLUMNS: usize = 3;
const AS_KEY: u8 = 0x10;
/// Puts each value at the end of its slot, as SAP does with numbers.
const TO_THE_RIGHT: u8 = 0x20;
/// Makes each slot as narrow as the first line's cell.
const NARROW: u8 = 0x40;

pub fn seeds() -> Vec<Vec<u8>> {
    let fields = fields();
    let seed = |(three, first): (&[(Field, &str)], u8)| {
        let values = Vec::from_iter(three.iter().map(|(_, value)| *value)).join("|");
        let initial = Vec::from_iter(three.iter().map(|(field, _)| field.initial_text())).join("|");
        [&[(NARROW | TO_THE_RIGHT) * (first % 2), first], [&*values, &values, &initial, &values].join("\n").as_bytes()]
            .concat()
    };
    fields.windows(COLUMNS).zip(0..).map(seed).collect()
}

pub fn body(input: &[u8]) -> bool {
    let &[choice, first, ref text @ ..] = input else { return false };
    let (all, options) = (fields(), options(choice));
    let fields = Vec::from_iter(all.iter().cycle().skip(first.into()).take(COLUMNS).map(|(field, _)| field));
    let spec = |&field| ColumnSpec { as_key: choice & AS_KEY != 0, ..ColumnSpec::new(field, options.dates) };
    let lines = Vec::from_iter(text.split(|&byte| byte == b'\n').take(100));
    let cell = |row: usize, place| lines[row].split(|&byte| byte == b'|').nth(place).unwrap_or_default();
    let widths = (0..COLUMNS).map(|place| if choice & NARROW != 0 { cell(0, place).len().clamp(1, 200) } else { 40 });
    let slots = widths.scan(0, |end, width| Some(Slot { start: std::mem::replace(end, *end + width), width }));
    let (slots, rows, mut block) = (Vec::from_iter(slots), lines.len(), Vec::new());
    for row in 0..rows {
        for (place, slot) in slots.iter().enumerate() {
            let blanks = if choice & TO_THE_RIGHT != 0 { slot.width.saturating_sub(cell(row, place).len()) } else { 0 };
            block.extend(padded(&[&b" ".repeat(blanks), cell(row, place)].concat(), slot.width));
        }
    }

    let row_bytes = block.len() / rows;
    let [whole, singly] = [rows, 1].map(|at_once| {
        let mut decoder = FixedDecoder::new(row_bytes, rows, slots.iter().copied().zip(fields.iter().map(spec)));
        block.chunks(at_once * row_bytes).for_each(|block| decoder.push(block));
        decoder.finish()
    });
    for (whole, singly) in whole.iter().zip(&singly) {
        assert_eq!(whole.faults, singly.faults, "the size of a block changes the faults");
        assert_eq!(&whole.expanded(rows).unwrap(), &singly.expanded(rows).unwrap(), "or the values");
    }
    // Whole blocks are read in vector lanes, and single cells by the parsers.
    let units = Vec::from_iter(block.chunks(2).map(|unit| u16::from_le_bytes([unit[0], unit[1]])));
    if let Some(text) = String::from_utf16(&units).ok().filter(|text| text.is_ascii()) {
        let is_padded = |((_, field), _): &((_, &&Field), _)| field.data_type != DataType::String;
        for ((slot, field), whole) in slots.iter().zip(&fields).zip(&whole).filter(is_padded) {
            let cells = (0..rows).map(|row| &text[row * row_bytes / 2 + slot.start..][..slot.width]);
            let parsed = spec(field).column(rows, cells);
            assert_eq!((&whole.faults, &whole.expanded(rows).unwrap()), (&parsed.faults, &parsed.array));
        }
    }
    let mut decoder = LineDecoder::new('|', COLUMNS, fields.iter().map(spec).enumerate());
    lines.iter().for_each(|line| decoder.push(&String::from_utf8_lossy(line)));
    for columns in [&whole].into_iter().chain(&decoder.finish()) {
        for (field, column) in fields.iter().zip(columns) {
            check(field, column, rows, Some(&options).filter(|_| choice & AS_KEY == 0));
        }
    }
    whole.iter().all(|column| column.faults.is_empty())
}

/// A key's column is never presented, and so comes without `options`.
fn check(field: &Field, column: &Stored, rows: usize, options: Option<&ReadOptions>) {
    assert!(column.faults.iter().all(|fault| fault.row < rows));
    let array = column.expanded(rows).unwrap();
    if let &ArrowType::Decimal128(precision, _) = array.data_type() {
        array.as_primitive::<Decimal128Type>().validate_decimal_precision(precision).unwrap();
    }
    match options {
        Some(options) => {
            assert_valid(&present(field, &array, &options.dates, |_, _| ()), &field.arrow_type(options), rows)
        }
        None => assert_valid(&array, array.data_type(), rows),
    }
}
