//! The records of a call that SAP makes, and of its answer. No I/O.

use crate::rfc::outcome::malformed;
use crate::rfc::record::{self, LOGON_PREFIX, Reader, tag};
use crate::rfc::{Reply, RfcError};

const PLACE: &str = "a call to the registered program";

/// A function that SAP calls, and its inputs.
#[derive(Debug)]
pub struct Call {
    pub function: String,
    pub parameters: Reply,
}

impl Call {
    /// Reads a call, which the caller's logon records may precede.
    #[doc(hidden)]
    pub fn parse(payload: &[u8]) -> Result<Self, RfcError> {
        let (mut reader, mut single_byte) = (Reader::new(records(payload)), false);
        while let Some((tag, value)) = reader.read().map_err(|problem| malformed(PLACE, problem))? {
            match tag {
                tag::ENCODING => single_byte = value.get(3) == Some(&1),
                tag::FUNCTION if single_byte => {
                    return Err(RfcError::Unsupported {
                        place: PLACE.into(),
                        feature: "text that is not Unicode".into(),
                        remedy: "set the destination to Unicode in transaction SM59",
                    });
                }
                tag::FUNCTION => {
                    let function = record::text(value);
                    return Ok(Self { parameters: Reply::of_call(&function, reader, payload.len())?, function });
                }
                _ => {}
            }
        }
        Err(RfcError::corrupt(PLACE, "it names no function"))
    }
}

/// A call without what may stand before its first record.
pub(super) fn records(payload: &[u8]) -> &[u8] {
    payload.strip_prefix(&LOGON_PREFIX).unwrap_or(payload)
}

/// Success with these tables empty, or a failure. There is no session id: a wrong one would make the caller dump.
pub(super) fn answer(outcome: Result<&[(&str, usize)], String>) -> Vec<u8> {
    const LONGEST_TEXT: usize = 255;
    let mut out = Vec::new();
    record::write(&mut out, tag::REPLY, &[]);
    match outcome {
        Ok(tables) => {
            record::write(&mut out, tag::SUCCESS, &[]);
            record::write_numbers(&mut out, tag::STATUS, &[0]);
            record::write(&mut out, tag::PARAMETERS, &[]);
            for (name, width) in tables.iter().copied() {
                record::write_text(&mut out, tag::TABLE_NAME, name);
                record::write_numbers(&mut out, tag::TABLE_SHAPE, &[width as u32, 0]);
            }
        }
        Err(text) => record::write_text(&mut out, tag::ERROR_TEXT, &String::from_iter(text.chars().take(LONGEST_TEXT))),
    }
    record::write(&mut out, tag::END, &[]);
    out
}
