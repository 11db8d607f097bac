//! What SAP says about its functions and dictionary types.
//!
//! The layouts of these calls are fixed here, since they are needed before any other can be looked up. Newer releases
//! append fields to them.

use super::{Pool, Reply, Request, RfcError, record, soap};
use crate::abap::{DataType, Field};
use crate::config::Way;

/// The length of every dictionary and function name.
const NAME: usize = 30;
/// The dictionary gives lengths and offsets in six digits.
const MAX_LENGTH: usize = 1_000_000;

/// A function's parameters and exceptions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub parameters: Vec<Parameter>,
    pub exceptions: Vec<String>,
}

impl Interface {
    pub fn has(&self, parameter: &str) -> bool {
        self.parameter(parameter).is_some()
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }
}

/// Which way a parameter goes, as the function sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Import,
    Export,
    Changing,
    Tables,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub direction: Direction,
    /// Its dictionary type; for a TABLES parameter, that of a row.
    pub type_name: String,
    /// Set if it is typed like this field of `type_name`.
    pub field_name: String,
    /// ABAP's one-letter type, such as `C`, `P`, `u` for a flat structure or `h` for a table.
    pub code: char,
    /// In bytes.
    pub length: usize,
    pub decimals: u8,
    pub optional: bool,
    pub text: String,
}

/// A dictionary object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeInfo {
    /// `TRANSP`, `VIEW`, `INTTAB` for a structure, `TTYP` for a table type, `DTEL`, and so on.
    pub kind: String,
    /// The elementary fields.
    pub fields: Vec<Field>,
    /// Where each field lies in memory. Substructures, each before its own fields, and tables are here too.
    pub slots: Vec<Slot>,
    /// The bytes of the whole, with the padding at its end.
    pub length: usize,
}

/// The place of one component in a structure's bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub name: String,
    /// ABAP's one-letter type.
    pub code: char,
    pub offset: usize,
    pub length: usize,
    pub decimals: u8,
    /// Its data element, structure or table type, where SAP names it.
    pub type_name: String,
}

/// Turns the sizes that a system states into those of the bytes that callers see, which are always UTF-16.
///
/// Without Unicode all offsets are doubled. That leaves gaps after numbers, but only SOAP's translation meets them.
#[derive(Clone, Copy)]
struct Scale(usize);

impl Scale {
    async fn of(pool: &Pool) -> Result<Self, RfcError> {
        let ask = || async {
            let own = stated_interface(pool, "RFC_GET_FUNCTION_INTERFACE").await?;
            let is_narrow = own.is_some_and(|own| own.parameter("FUNCNAME").is_some_and(|name| name.length == NAME));
            if is_narrow {
                soap::check_code_page(pool).await?;
            }
            Ok(is_narrow)
        };
        let is_soap = matches!(pool.destination().way, Way::Soap);
        Ok(Self(if is_soap && *pool.is_narrow.get_or_try_init(ask).await? { 2 } else { 1 }))
    }

    fn length(self, code: char, stated: usize) -> usize {
        if matches!(code, 'C' | 'N' | 'D' | 'T' | 'u' | 'v') { stated * self.0 } else { stated }
    }

    fn slot(self, slot: Slot) -> Slot {
        Slot { offset: slot.offset * self.0, length: self.length(slot.code, slot.length), ..slot }
    }
}

pub(super) async fn interface(pool: &Pool, function: &str) -> Result<Option<Interface>, RfcError> {
    let (scale, mut interface) = (Scale::of(pool).await?, stated_interface(pool, function).await?);
    for parameter in interface.iter_mut().flat_map(|interface| &mut interface.parameters) {
        parameter.length = scale.length(parameter.code, parameter.length);
    }
    Ok(interface)
}

async fn stated_interface(pool: &Pool, function: &str) -> Result<Option<Interface>, RfcError> {
    let request = Request::new("RFC_GET_FUNCTION_INTERFACE").want("PARAMS");
    let Some(reply) = look_up(pool, request, "FUNCNAME", function, "FU_NOT_FOUND").await? else { return Ok(None) };
    let mut interface = Interface { parameters: Vec::new(), exceptions: Vec::new() };
    for row in rows(&reply, "PARAMS", 402)? {
        let name = row.text(2, NAME);
        let direction = match row.letter(0) {
            'I' => Direction::Import,
            'E' => Direction::Export,
            'C' => Direction::Changing,
            'T' => Direction::Tables,
            _ => {
                interface.exceptions.push(name);
                continue;
            }
        };
        interface.parameters.push(Parameter {
            name,
            direction,
            type_name: row.text(62, NAME),
            field_name: row.text(122, NAME),
            code: row.letter(182),
            length: row.int(192)?,
            decimals: row.int(196)?,
            optional: row.letter(400) == 'X',
            text: row.text(242, 79),
        });
    }
    Ok(Some(interface))
}

pub(super) async fn describe(pool: &Pool, name: &str) -> Result<Option<TypeInfo>, RfcError> {
    let request = Request::new("DDIF_FIELDINFO_GET").text("ALL_TYPES", "X", 1);
    let request = request.want("DDOBJTYPE").want("X030L_WA").want("DFIES_TAB");
    let Some(reply) = look_up(pool, request, "TABNAME", name, "NOT_FOUND").await? else { return Ok(None) };
    let (scale, mut fields, mut slots) = (Scale::of(pool).await?, Vec::new(), Vec::new());
    for row in rows(&reply, "DFIES_TAB", 1074)? {
        let (field_name, type_code) = (row.text(60, NAME), row.text(370, 4));
        if field_name.starts_with('.') {
            continue; // Marks an include, whose fields follow.
        }
        let slot = Slot {
            name: field_name,
            code: wire_code(&type_code, row.letter(378)),
            offset: row.digits(130)?,
            length: row.digits(334)?,
            decimals: row.digits(358)?,
            type_name: row.text(202, NAME),
        };
        // Structures, tables and references are not fields.
        if !matches!(slot.code, 'u' | 'v' | 'h' | 'l' | 'r') {
            fields.push(field(name, &row, &slot, type_code)?);
        }
        slots.push(scale.slot(slot));
    }
    let declared = reply.bytes("X030L_WA").and_then(|header| record::numbers(header.get(164..168)?));
    let used = slots.iter().map(|slot| slot.offset + slot.length).max().unwrap_or(0);
    let declared = declared.map(|[length]| length as usize).filter(|&length| length < MAX_LENGTH).unwrap_or(0);
    let length = scale.length('u', declared).max(used);
    Ok(Some(TypeInfo { kind: reply.text("DDOBJTYPE").unwrap_or_default(), fields, slots, length }))
}

/// The fields and length of a table type's row, which [`describe`] does not give.
pub(super) async fn row_of_table_type(pool: &Pool, name: &str) -> Result<(Vec<Slot>, usize), RfcError> {
    let request = Request::new("RFC_GET_STRUCTURE_DEFINITION").want("TABLENGTH").want("FIELDS");
    let Some(reply) = look_up(pool, request, "TABNAME", name, "TABLE_NOT_ACTIVE").await? else {
        return Ok((Vec::new(), 0));
    };
    let slot = |row: &Row| {
        let (offset, length, decimals) = (row.int(124)?, row.int(128)?, row.int(132)?);
        Ok(Slot { name: row.text(60, NAME), code: row.letter(136), offset, length, decimals, type_name: String::new() })
    };
    let slots: Vec<_> = rows(&reply, "FIELDS", 138)?.iter().map(slot).collect::<Result<_, _>>()?;
    let length = Row { table: "TABLENGTH", bytes: reply.bytes("TABLENGTH").unwrap_or_default().to_vec() }.int(0)?;
    let scale = Scale::of(pool).await?;
    Ok((slots.into_iter().map(|slot| scale.slot(slot)).collect(), scale.length('u', length)))
}

fn field(table: &str, row: &Row, slot: &Slot, type_code: String) -> Result<Field, RfcError> {
    let data_type = DataType::from_code(&type_code).or(data_type(slot.code)).ok_or_else(|| RfcError::Unsupported {
        place: format!("{table}.{}", slot.name),
        feature: format!("type {type_code} ({})", slot.code),
        remedy: "read a view that leaves this field out",
    })?;
    let reference = (row.text(380, NAME), row.text(440, NAME));
    Ok(Field {
        name: slot.name.clone(),
        data_type,
        type_code,
        length: row.digits(322)?,
        decimals: slot.decimals,
        output_length: row.digits(346)?,
        key: row.letter(1052) == 'X',
        text: row.text(682, 60),
        data_element: slot.type_name.clone(),
        conversion_exit: row.text(656, 5),
        reference: (!reference.1.is_empty()).then_some(reference),
    })
}

/// ABAP's one-letter type. The dictionary's own (INTTYPE) can be `X` for integers, and blank for what is no field.
fn wire_code(type_code: &str, internal: char) -> char {
    match type_code {
        "INT1" => 'b',
        "INT2" | "PREC" => 's',
        "INT4" => 'I',
        "INT8" => '8',
        "STRU" => 'u',
        "TTYP" => 'h',
        "REF" => 'l',
        _ => internal,
    }
}

/// The type of a field whose dictionary type is newer than this code.
pub(super) fn data_type(code: char) -> Option<DataType> {
    Some(match code {
        'C' => DataType::Char,
        'N' => DataType::Numc,
        'D' => DataType::Date,
        'T' => DataType::Time,
        'P' => DataType::Packed,
        'X' => DataType::Raw,
        'F' => DataType::Float,
        'b' => DataType::Int1,
        's' | 'i' | 'c' => DataType::Int2,
        'I' | 'd' | '7' | 'x' | 't' => DataType::Int4,
        '8' | 'n' | 'w' => DataType::Int8,
        'a' | 'e' => DataType::DecFloat,
        'p' => DataType::UtcLong,
        'g' => DataType::String,
        'y' => DataType::RawString,
        _ => return None,
    })
}

/// Calls a function that looks up `name`, and raises `absent` if there is no such thing.
async fn look_up(
    pool: &Pool,
    request: Request,
    parameter: &str,
    name: &str,
    absent: &str,
) -> Result<Option<Reply>, RfcError> {
    if name.encode_utf16().count() > NAME {
        return Ok(None);
    }
    let request = request.text(parameter, name, NAME);
    let reply = match pool.destination().way {
        Way::Soap => soap::look_up(pool, &request).await,
        _ => pool.call(&request).await,
    };
    match reply {
        Err(error) if error.is_exception(absent) => Ok(None),
        reply => reply.map(Some),
    }
}

/// The rows of a table, which must be at least `width` bytes wide.
fn rows(reply: &Reply, name: &'static str, width: usize) -> Result<Vec<Row>, RfcError> {
    let table = reply.table(name).ok_or_else(|| RfcError::corrupt(name, "the table is missing"))?;
    if table.width() < width && table.rows() > 0 {
        return Err(table.corrupt(&format!("its rows have {} bytes, not {width}", table.width())));
    }
    Ok(table.to_vec()?.chunks(table.width().max(1)).map(|bytes| Row { table: name, bytes: bytes.to_vec() }).collect())
}

/// One row of metadata. Offsets are in bytes.
struct Row {
    table: &'static str,
    bytes: Vec<u8>,
}

impl Row {
    fn text(&self, offset: usize, chars: usize) -> String {
        record::text(&self.bytes[offset..][..2 * chars])
    }

    fn letter(&self, offset: usize) -> char {
        char::from(self.bytes[offset])
    }

    /// A NUMC field of six digits.
    fn digits<T: TryFrom<u32>>(&self, offset: usize) -> Result<T, RfcError> {
        let text = self.text(offset, 6);
        self.fit(if text.is_empty() { Some(0) } else { text.parse().ok() })
    }

    /// An INT4 field that holds a size.
    fn int<T: TryFrom<u32>>(&self, offset: usize) -> Result<T, RfcError> {
        self.fit(self.bytes[offset..].first_chunk().map(|bytes| u32::from_le_bytes(*bytes)))
    }

    fn fit<T: TryFrom<u32>>(&self, number: Option<u32>) -> Result<T, RfcError> {
        let number = number.filter(|&number| (number as usize) < MAX_LENGTH).and_then(|number| number.try_into().ok());
        number.ok_or_else(|| RfcError::corrupt(self.table, "a length or offset is impossible"))
    }
}
