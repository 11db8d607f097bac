//! BW DataSources by DeltaQ: Spile acts as a BW system. It registers at the gateway ([`inbox`]) and sends a request
//! IDoc ([`request`]). A background job in SAP then pushes data packets ([`packet`]), and info IDocs that say what it
//! has sent ([`progress`]).
//!
//! SAP does not publish the layouts of these messages. They are read from the system ([`layout`]) and matched with the
//! names of the profile before any request goes out.

mod activation;
mod check;
mod columns;
mod datasource;
mod export;
mod extraction;
mod hierarchy;
mod inbox;
mod inits;
mod layout;
mod packet;
mod partner;
mod progress;
mod read;
mod relation;
mod request;
mod waiting;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::columns::SERIALIZATION;
pub use self::datasource::{DataSource, DataSourceEntry};
pub use self::extraction::{Extraction, Prepared, Settings};
pub use self::hierarchy::HierarchyChoice;
pub use self::inits::Init;
pub use self::partner::Partner;
pub use self::relation::FullRead;
pub use self::request::Ticket;

/// For the fuzzers.
#[doc(hidden)]
pub mod parsers {
    pub use super::packet::{Message, Reader};
    pub use super::progress::Progress;

    pub fn reader_of(prepared: super::Prepared) -> std::sync::Arc<Reader> {
        prepared.reader
    }
}

/// What a request asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    #[default]
    Full,
    /// A full load that also starts the recording of changes.
    Init,
    /// The changes since the last delta, which SAP forgets at this request.
    Delta,
    InitNoData,
    /// The opening balance of a stock DataSource.
    InitNoncumulative,
    /// The last delta again, with what has accrued since.
    Repeat,
}

/// Each mode with SAP's letter, and its names.
const MODES: [(Mode, &[&str]); 6] = [
    (Mode::Full, &["F", "full"]),
    (Mode::Init, &["C", "init", "deltainit"]),
    (Mode::Delta, &["D", "delta", "deltaupdate"]),
    (Mode::InitNoData, &["S", "initnodata", "initwithoutdata", "deltainitwithoutdata"]),
    (Mode::InitNoncumulative, &["I", "initnoncumulative", "noncumulativeinit"]),
    (Mode::Repeat, &["R", "repeat", "recovery"]),
];

impl Mode {
    pub fn letter(self) -> &'static str {
        MODES[self as usize].1[0]
    }

    pub fn is_init(self) -> bool {
        matches!(self, Self::Init | Self::InitNoData)
    }

    pub fn is_delta(self) -> bool {
        matches!(self, Self::Delta | Self::Repeat)
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word: String = text.chars().filter(char::is_ascii_alphanumeric).collect();
        let found = MODES.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(&word)));
        found.map(|(mode, _)| *mode).ok_or_else(|| {
            let hint = if word.eq_ignore_ascii_case("A") { "; `spile activate` activates a DataSource" } else { "" };
            format!(
                "takes F (full), C (init), S (init_no_data), D (delta), R (repeat) or I (init_noncumulative), not \
                 {text:?}{hint}"
            )
        })
    }
}

/// How packets travel. Info IDocs are IDocs either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transfer {
    #[default]
    Trfc,
    Idoc,
}

impl Transfer {
    fn letter(self) -> &'static str {
        if self == Self::Idoc { "I" } else { "T" }
    }
}

impl FromStr for Transfer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "trfc" => Ok(Self::Trfc),
            "idoc" => Ok(Self::Idoc),
            _ => Err(format!("takes trfc or idoc, not {text:?}")),
        }
    }
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Idoc { "IDoc" } else { "tRFC" })
    }
}
