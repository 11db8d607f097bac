//! A simulated SAP system on real sockets.
//!
//! It formats values and evaluates conditions with code of its own. A mistake shared with the client would cancel out.

mod business;
mod company;
mod condition;
mod csv_tables;
mod decimal;
mod deltaq;
mod demo;
mod dictionary;
mod extractor;
mod format;
mod front;
mod functions;
mod gateway;
mod http;
mod interface;
mod layout;
mod listener;
mod ni;
mod odata;
mod open_sql;
mod options;
mod queue;
mod read_table;
mod reply;
mod request;
mod rows;
mod select;
mod session;
mod snc;
mod system;
mod table;
mod turn;
mod value;
mod watch;

use std::io;
use std::ops::Deref;
use std::sync::Arc;

pub use deltaq::{DeltaqOptions, LOGICAL_SYSTEM, Step};
pub use http::{Certificates, OAUTH_CLIENT, OAUTH_PATH, OAUTH_SECRET, SECOND_PASSWORD, SECOND_USER};
use listener::Listener;
pub use odata::{DeltaLink, ODataFault, ODataOptions, ODataRequest};
pub use options::{Notation, Options};
pub use read_table::Read;
pub use system::{Fault, Stats, System};

use crate::rfc::gss::Library;

/// The logon that every protocol accepts.
pub const CLIENT: &str = "100";
pub const USER: &str = "DEMO";
pub const PASSWORD: &str = "demo";
/// A second password of that user. Unlike the first, it can be searched for in a program's output.
pub const LONG_PASSWORD: &str = "logon-secret";
const SYSTEM_ID: &str = "SIM";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the simulator can't listen on port {port}: {cause}; choose another port, or 0 for a free one")]
    Listen { port: u16, cause: io::Error },
    #[error("the simulator can't set up TLS: {0}")]
    Tls(String),
    #[error("the simulator can't set up SNC: {0}")]
    Snc(String),
    /// A definition or a row that is not valid.
    #[error("{place}: {cause}")]
    Data { place: String, cause: String },
    #[error("the simulator has no table {0}")]
    UnknownTable(String),
}

impl Error {
    fn data(file: &str, line: Option<u64>, cause: impl Into<String>) -> Self {
        Self::Data { place: line.map_or(file.into(), |line| format!("{file}, line {line}")), cause: cause.into() }
    }
}

/// A [`System`] that listens on loopback until it is dropped.
pub struct Simulator {
    system: Arc<System>,
    rfc: Listener,
    http: Listener,
}

impl Simulator {
    /// Returns once both ports accept connections.
    pub fn start(options: Options) -> Result<Self, Error> {
        options.snc_lib.as_deref().map(Library::load).transpose().map_err(Error::Snc)?;
        let system = Arc::new(System::new(options)?);
        system.start_deltaq()?;
        let rfc = Listener::start(system.options.port, &system, gateway::serve)?;
        let http = Listener::start(system.options.http_port, &system, http::serve)?;
        Ok(Self { system, rfc, http })
    }

    pub fn port(&self) -> u16 {
        self.rfc.port
    }

    pub fn http_port(&self) -> u16 {
        self.http.port
    }

    /// The HTTP port's scheme, host and port.
    pub fn url(&self) -> String {
        format!("{}://127.0.0.1:{}", self.scheme(), self.http_port())
    }

    /// A `spile.toml` that names this simulator as the system `sim`.
    pub fn config_toml(&self) -> String {
        let (port, url) = (self.port(), self.url());
        format!(
            "[systems.sim]\nashost = \"127.0.0.1\"\nport = {port}\nclient = \"{CLIENT}\"\nuser = \"{USER}\"\n\
             password = \"{LONG_PASSWORD}\"\nurl = \"{url}\"\nlogical_system = \"{LOGICAL_SYSTEM}\"\n"
        )
    }
}

impl Deref for Simulator {
    type Target = System;

    fn deref(&self) -> &System {
        &self.system
    }
}
