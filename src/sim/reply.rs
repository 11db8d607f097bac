//! What a function returns or raises, and the records that carry it.

use std::collections::HashMap;

use super::rows::Rows;
use crate::rfc::record::{self, tag};

#[derive(Debug)]
pub enum Failure {
    /// A declared exception, perhaps with the class, number and text of a message.
    Exception { key: &'static str, message: Option<(&'static str, &'static str, String)> },
    /// A runtime error, which ends the connection.
    Dump { id: String, text: String },
}

impl Failure {
    pub fn raise(key: &'static str) -> Self {
        Self::Exception { key, message: None }
    }

    pub fn message(key: &'static str, class: &'static str, number: &'static str, text: &str) -> Self {
        Self::Exception { key, message: Some((class, number, text.into())) }
    }

    /// How the rewrite of RFC_READ_TABLE reports any error of its SELECT.
    pub fn database(detail: &str) -> Self {
        Self::message("OPTION_NOT_VALID", "SAIS", "000", &format!("DB_Error{detail}"))
    }

    pub fn dump(id: &str, text: impl Into<String>) -> Self {
        Self::Dump { id: id.into(), text: text.into() }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let message = |out: &mut Vec<u8>, class, kind, number, text: &str| {
            record::write_text(out, tag::MESSAGE_CLASS, class);
            record::write_text(out, tag::MESSAGE_TYPE, kind);
            record::write_text(out, tag::MESSAGE_NUMBER, number);
            for (tag, part) in tag::MESSAGE_VARIABLES.into_iter().zip(text.chars().collect::<Vec<_>>().chunks(50)) {
                record::write_text(out, tag, &String::from_iter(part));
            }
        };
        match self {
            Self::Exception { key, message: details } => {
                match details {
                    Some((class, number, text)) => message(out, class, "E", number, text),
                    None => record::write_text(out, tag::MESSAGE_NUMBER, "000"),
                }
                record::write_text(out, tag::EXCEPTION, key);
            }
            Self::Dump { id, text } => {
                message(out, "00", "X", "341", id);
                record::write_text(out, tag::DUMP, id);
                record::write_text(out, tag::ERROR_TEXT, text);
            }
        }
    }
}

/// The outputs that a function has set. The others keep their initial value, or what the caller sent.
#[derive(Default)]
pub struct Outputs {
    pub values: HashMap<&'static str, Vec<u8>>,
    pub tables: HashMap<String, Rows>,
    /// A table-typed export and its items.
    pub xml: Option<(&'static str, String)>,
}

impl Outputs {
    pub fn text(&mut self, name: &'static str, text: &str) {
        self.values.insert(name, record::utf16(text));
    }

    pub fn table(&mut self, name: &str, rows: Rows) {
        self.tables.insert(name.into(), rows);
    }
}

pub fn write_value(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    record::write_text(out, tag::PARAMETER_NAME, name);
    record::write(out, tag::PARAMETER_VALUE, value);
}

/// The records in which the system says how it writes: text in UTF-16, or else in single bytes.
pub fn write_dialect(out: &mut Vec<u8>, is_utf16: bool) {
    record::write(out, tag::ENCODING, if is_utf16 { &[1, 1, 1, 5, 4, 1, 0, 3] } else { &[1, 1, 1, 1, 1, 1, 0, 0] });
    record::write(out, tag::CAPABILITIES, &[0, 0, 0x0e, 0x0b]);
    record::write(out, tag::CODE_PAGES, &[4, 1, 0, 3, 0, 3, 2, 0, 0, 0, 0x23]);
}
