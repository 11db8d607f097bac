//! Values of any parameter, and the types that turn them into bytes or XML and back.

use super::xml::{self, Cursor, MISPLACED};
use super::{Decimal, Scalar};

/// Far deeper than any real type, and shallow enough for the stack.
pub(super) const MAX_DEPTH: usize = 32;

/// The value of a parameter. It suits small calls: bulk data is read from a [`Table`](super::Table)'s blocks.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Also NUMC, a date (`YYYYMMDD`), a time (`HHMMSS`) and a UTCLONG (`2000-02-29T23:59:59.9999999`, or empty).
    Text(String),
    Bytes(Vec<u8>),
    Int(i64),
    Float(f64),
    Decimal(Decimal),
    /// A field that an input leaves out is initial.
    Structure(Vec<(String, Value)>),
    Table(Vec<Value>),
}

impl Value {
    /// A field of a structure.
    pub fn get(&self, name: &str) -> Option<&Self> {
        let Self::Structure(fields) = self else { return None };
        fields.iter().find(|(field, _)| field == name).map(|(_, value)| value)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// The type of a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Scalar(Scalar),
    Structure {
        components: Vec<Component>,
        length: usize,
    },
    Table(Box<Type>),
    /// Something nested that SAP does not describe. Its values are read as the text, items or fields that arrive.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    pub name: String,
    /// In bytes, from the start of its structure.
    pub offset: usize,
    pub data_type: Type,
}

impl Type {
    /// The fields of a structure. Any other type has none.
    pub fn components(&self) -> &[Component] {
        if let Self::Structure { components, .. } = self { components } else { &[] }
    }

    /// The bytes that a value takes, unless it is or holds a string or a table.
    pub(super) fn flat_length(&self) -> Option<usize> {
        match self {
            Self::Scalar(scalar) => (!matches!(scalar.code, 'g' | 'y')).then_some(scalar.length),
            Self::Structure { components, length } => components
                .iter()
                .try_fold(*length, |end, part| Some(end.max(part.offset + part.data_type.flat_length()?))),
            Self::Table(_) | Self::Unknown => None,
        }
    }

    /// The bytes of a scalar or a flat structure; without a value, of the initial one.
    pub(super) fn encode(&self, value: Option<&Value>) -> Result<Vec<u8>, String> {
        match self {
            Self::Scalar(scalar) => scalar.encode(value.unwrap_or(&scalar.initial())).ok_or_else(|| misfit(*scalar)),
            Self::Structure { components, .. } => {
                value.map(|value| check_fields(components, value)).transpose()?;
                let mut bytes = vec![0; self.flat_length().ok_or(NOT_FLAT)?];
                for Component { name, offset, data_type } in components {
                    let field = data_type.encode(value.and_then(|value| value.get(name))).map_err(within(name))?;
                    bytes[*offset..].iter_mut().zip(field).for_each(|(slot, byte)| *slot = byte);
                }
                Ok(bytes)
            }
            Self::Table(_) | Self::Unknown => Err(NOT_FLAT.into()),
        }
    }

    /// The value of a scalar or a flat structure. A row may be longer than its type.
    pub fn decode(&self, bytes: &[u8]) -> Result<Value, String> {
        match self {
            Self::Scalar(scalar) => {
                let bytes = bytes.get(..self.flat_length().unwrap_or(bytes.len()));
                bytes.and_then(|bytes| scalar.decode(bytes)).ok_or_else(|| misfit(*scalar))
            }
            Self::Structure { components, .. } if self.flat_length().is_some() => {
                let fields = components.iter().map(|Component { name, offset, data_type }| {
                    let value = data_type.decode(bytes.get(*offset..).unwrap_or_default()).map_err(within(name))?;
                    Ok((name.clone(), value))
                });
                fields.collect::<Result<_, _>>().map(Value::Structure)
            }
            _ => Err(NOT_FLAT.into()),
        }
    }

    /// Appends an element of this name.
    pub(super) fn write_xml(&self, out: &mut String, name: &str, value: &Value) -> Result<(), String> {
        let element = xml::element_name(name);
        out.extend(["<", &element, ">"]);
        match (self, value) {
            (Self::Scalar(scalar), _) => xml::escape(out, &scalar.to_xml(value).ok_or_else(|| misfit(*scalar))?),
            (Self::Structure { components, .. }, _) => {
                check_fields(components, value)?;
                for Component { name, data_type, .. } in components {
                    if let Some(field) = value.get(name) {
                        data_type.write_xml(out, name, field).map_err(within(name))?;
                    }
                }
            }
            (Self::Table(row), Value::Table(rows)) => {
                rows.iter().try_for_each(|each| row.write_xml(out, "item", each))?
            }
            (Self::Table(_), _) => return Err(NOT_A_TABLE.into()),
            (Self::Unknown, _) => return Err("SAP does not describe its type; leave it out".into()),
        }
        out.extend(["</", &element, ">"]);
        Ok(())
    }

    /// The value of a whole document.
    pub fn read_xml(&self, document: &[u8]) -> Result<Value, String> {
        let mut cursor = Cursor::new(document)?;
        let root = cursor.open().ok_or(MISPLACED)?;
        let value = self.read_element(&mut cursor, root, 0)?;
        cursor.finish()?;
        Ok(value)
    }

    /// Reads the element that the cursor has just entered.
    fn read_element(&self, cursor: &mut Cursor, element: &str, depth: usize) -> Result<Value, String> {
        let text = cursor.text(&mut String::new())?.to_owned();
        let mut children = Vec::new();
        while let Some(child) = cursor.open() {
            let name = xml::abap_name(child);
            let data_type = match self {
                Self::Table(row) => row,
                Self::Structure { components, .. } => {
                    components.iter().find(|part| part.name == name).map_or(&Self::Unknown, |part| &part.data_type)
                }
                Self::Unknown if depth < MAX_DEPTH => self,
                _ => return Err(MISPLACED.into()),
            };
            let value = data_type.read_element(cursor, child, depth + 1).map_err(within(&name))?;
            children.push((name, value));
        }
        cursor.close(element)?;
        Ok(match self {
            Self::Scalar(scalar) => scalar.parse_xml(&text).ok_or_else(|| misfit(*scalar))?,
            Self::Unknown if children.is_empty() => Value::Text(text),
            _ if !text.trim().is_empty() => return Err(MISPLACED.into()),
            Self::Structure { .. } => Value::Structure(children),
            Self::Unknown if children[0].0 != "item" => Value::Structure(children),
            Self::Table(_) | Self::Unknown => Value::Table(children.into_iter().map(|(_, row)| row).collect()),
        })
    }
}

pub(super) const NOT_A_TABLE: &str = "the value must be a table";
const NOT_FLAT: &str = "its type is not flat";

fn check_fields(components: &[Component], value: &Value) -> Result<(), String> {
    let Value::Structure(fields) = value else { return Err("the value must be a structure".into()) };
    match fields.iter().find(|(name, _)| components.iter().all(|part| part.name != *name)) {
        Some((name, _)) => Err(format!("there is no field {name}")),
        None => Ok(()),
    }
}

fn misfit(Scalar { code, length, decimals }: Scalar) -> String {
    match code {
        'C' | 'N' => format!("the value does not fit ABAP type {code} of {} characters", length / 2),
        'P' => format!("the value does not fit ABAP type P of {length} bytes and {decimals} decimals"),
        'X' => format!("the value does not fit ABAP type X of {length} bytes"),
        _ => format!("the value does not fit ABAP type {code}"),
    }
}

fn within(name: &str) -> impl Fn(String) -> String {
    move |problem| format!("in {name}, {problem}")
}
