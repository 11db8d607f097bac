//! The types of the calls that look types up. Each field lies where `metadata` reads it in a binary reply.

use super::Typed;
use crate::rfc::{Component, Scalar, Type};

/// A name, an ABAP type, an offset and a length in bytes.
type Field = (&'static str, char, usize, usize);

const SCALARS: [(&str, char, usize); 5] =
    [("FUNCNAME", 'C', 60), ("TABNAME", 'C', 60), ("ALL_TYPES", 'C', 2), ("DDOBJTYPE", 'C', 16), ("TABLENGTH", 'I', 4)];

const STRUCTURES: [(&str, Field); 2] =
    [("X030L_WA", ("TABLEN", 'X', 164, 4)), ("RFCSI_EXPORT", ("RFCCHARTYP", 'C', 0, 8))];

const PARAMS: &[Field] = &[
    ("PARAMCLASS", 'C', 0, 2),
    ("PARAMETER", 'C', 2, 60),
    ("TABNAME", 'C', 62, 60),
    ("FIELDNAME", 'C', 122, 60),
    ("EXID", 'C', 182, 2),
    ("INTLENGTH", 'I', 192, 4),
    ("DECIMALS", 'I', 196, 4),
    ("PARAMTEXT", 'C', 242, 158),
    ("OPTIONAL", 'C', 400, 2),
];

const DFIES_TAB: &[Field] = &[
    ("FIELDNAME", 'C', 60, 60),
    ("OFFSET", 'N', 130, 12),
    ("ROLLNAME", 'C', 202, 60),
    ("LENG", 'N', 322, 12),
    ("INTLEN", 'N', 334, 12),
    ("OUTPUTLEN", 'N', 346, 12),
    ("DECIMALS", 'N', 358, 12),
    ("DATATYPE", 'C', 370, 8),
    ("INTTYPE", 'C', 378, 2),
    ("REFTABLE", 'C', 380, 60),
    ("REFFIELD", 'C', 440, 60),
    ("CONVEXIT", 'C', 656, 10),
    ("FIELDTEXT", 'C', 682, 120),
    ("KEYFLAG", 'C', 1052, 2),
];

const FIELDS: &[Field] = &[
    ("FIELDNAME", 'C', 60, 60),
    ("OFFSET", 'I', 124, 4),
    ("INTLENGTH", 'I', 128, 4),
    ("DECIMALS", 'I', 132, 4),
    ("EXID", 'C', 136, 2),
];

pub(super) fn parameters() -> Vec<Typed<'static>> {
    let typed = |name, is_tables, data_type| Typed { name, is_tables, data_type };
    let scalars = SCALARS.map(|(name, code, length)| typed(name, false, scalar(code, length)));
    let structures = STRUCTURES.map(|(name, field)| typed(name, false, structure(&[field], 0)));
    let tables = [("PARAMS", PARAMS, 404), ("DFIES_TAB", DFIES_TAB, 1350), ("FIELDS", FIELDS, 140)];
    let tables = tables.map(|(name, fields, width)| typed(name, true, Type::Table(structure(fields, width).into())));
    scalars.into_iter().chain(structures).chain(tables).collect()
}

fn scalar(code: char, length: usize) -> Type {
    Type::Scalar(Scalar { code, length, decimals: 0 })
}

fn structure(fields: &[Field], length: usize) -> Type {
    let component = |&(name, code, offset, length): &Field| Component {
        name: name.into(),
        offset,
        data_type: scalar(code, length),
    };
    Type::Structure { components: fields.iter().map(component).collect(), length }
}
