//! Whether a reply says that the call worked, and if not, why.

use super::record::{self, Malformed, Reader, tag};
use super::{Message, RfcError};

const NO_AUTHORITY: &str = "RFC_NO_AUTHORITY";

/// The status and error records of one reply.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    /// The reply has the status record that error replies lack.
    pub succeeded: bool,
    /// Only a refused logon has single-byte text.
    single_byte: bool,
    exception: Option<String>,
    dump: Option<String>,
    message: Option<Message>,
}

impl Outcome {
    pub fn of_logon(payload: &[u8]) -> Result<Self, RfcError> {
        let (mut outcome, mut reader) = (Self::default(), Reader::new(payload));
        while let Some((tag, value)) = reader.read().map_err(|problem| malformed("the logon", problem))? {
            match tag {
                tag::ENCODING => outcome.single_byte = value.get(3) == Some(&1),
                _ => outcome.note(tag, value),
            }
        }
        Ok(outcome)
    }

    /// Takes in a record, if it is one that matters here.
    pub fn note(&mut self, tag: u16, value: &[u8]) {
        let single_byte = self.single_byte;
        let text = || match single_byte {
            true => value.trim_ascii_end().iter().copied().map(char::from).collect(),
            false => record::text(value),
        };
        match tag {
            tag::STATUS => self.succeeded = value.iter().all(|&byte| byte == 0),
            tag::EXCEPTION => self.exception = Some(text()),
            tag::DUMP => self.dump = Some(text()),
            tag::ERROR_TEXT | tag::MESSAGE_TEXT => self.message().text = text(),
            tag::MESSAGE_CLASS => self.message().class = text(),
            tag::MESSAGE_TYPE => self.message().kind = text(),
            tag::MESSAGE_NUMBER => self.message().number = text(),
            tag::CLASS_EXCEPTION if self.message.is_none() => self.message().text = "a class-based exception".into(),
            _ => {
                if let Some(index) = tag::MESSAGE_VARIABLES.iter().position(|&variable| variable == tag) {
                    self.message().variables[index] = text();
                }
            }
        }
    }

    fn message(&mut self) -> &mut Message {
        self.message.get_or_insert_default()
    }

    pub fn into_result(self, function: &str) -> Result<(), RfcError> {
        let aborted = self.message.as_ref().is_some_and(|message| !message.to_string().is_empty());
        let (function, message) = (function.to_owned(), Box::new(self.message.unwrap_or_default()));
        Err(match (self.exception, self.dump) {
            (Some(id), _) | (_, Some(id)) if id == NO_AUTHORITY => {
                RfcError::NotAuthorized { function, text: message.text }
            }
            (Some(key), _) => RfcError::Exception { function, key, message },
            (_, Some(id)) => RfcError::Dump { function, id, text: message.text },
            _ if aborted => RfcError::Aborted { function, message },
            _ if self.succeeded => return Ok(()),
            _ => RfcError::corrupt(&function, "it reports neither success nor an error"),
        })
    }
}

pub(super) fn malformed(place: &str, problem: Malformed) -> RfcError {
    match problem {
        Malformed::CutOff => RfcError::corrupt(place, "it is cut off"),
        Malformed::Unclosed(tag) => RfcError::corrupt(place, format!("record {tag:04x} does not end where it should")),
    }
}
