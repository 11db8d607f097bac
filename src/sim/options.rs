//! What can be set: ports, size, and the switches for faults and quirks.

use std::path::PathBuf;

use clap::{Args, Command, FromArgMatches, ValueEnum, value_parser};

use super::ODataOptions;

/// Beyond this, document numbers no longer fit their ten digits.
pub(super) const MAX_SCALE: u64 = 100_000_000;

/// How the logon user has numbers written. Only ET_DATA follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Notation {
    /// 1.234.567,89
    Comma,
    /// 1,234,567.89
    Point,
    /// 1 234 567,89
    Space,
}

/// The settings of a simulated system.
#[derive(Args, Clone, Debug)]
#[group(id = "simulator")]
pub struct Options {
    /// The RFC port; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub port: u16,
    /// The HTTP port; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub http_port: u16,
    /// The number of sales orders; other tables grow with it
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = value_parser!(u64).range(..=MAX_SCALE))]
    pub scale: u64,
    /// Which implementation of RFC_READ_TABLE to run: 1, 2 or 3
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(1..=3))]
    pub generation: u8,
    /// A folder of further tables: TABLE.fields.csv and TABLE.csv
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,

    /// Serve HTTPS, with a certificate from a private CA
    #[arg(long, help_heading = "HTTP")]
    pub tls: bool,
    /// Serve HTTPS, and only to callers who show a client certificate
    #[arg(long, help_heading = "HTTP")]
    pub require_certificate: bool,
    /// Let a session cookie or an OAuth token expire after this many requests
    #[arg(long, value_name = "N", help_heading = "HTTP")]
    pub logon_lifetime: Option<u64>,
    /// Offer only Negotiate in a 401, though Basic still works
    #[arg(long, help_heading = "HTTP")]
    pub negotiate: bool,

    /// The password that a route's first SAProuter asks for; again for the next
    #[arg(long = "router-password", value_name = "TEXT", help_heading = "Ways in")]
    pub router_passwords: Vec<String>,
    /// Demand SNC on the RFC port, through this GSS-API library and its default key
    #[arg(long, value_name = "FILE", help_heading = "Ways in")]
    pub snc_lib: Option<PathBuf>,
    /// The lowest level of SNC to accept: 1 authentication, 2 integrity, 3 encryption
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=3), help_heading = "Ways in")]
    pub snc_qop: u8,
    /// Switch off WebSocket RFC and SOAP
    #[arg(long, help_heading = "Ways in")]
    pub no_web_rfc: bool,
    /// Send each reply as one WebSocket message, not in pieces of --frame-bytes
    #[arg(long, help_heading = "Ways in")]
    pub whole_messages: bool,
    /// Keep the blanks at the end of text in SOAP
    #[arg(long, help_heading = "Ways in")]
    pub soap_padding: bool,
    /// The code page to name; one that is not 41NN also makes the dictionary count a byte for a character
    #[arg(long, value_name = "N", default_value_t = 4103, value_parser = value_parser!(u16).range(1000..10_000), help_heading = "Ways in")]
    pub code_page: u16,

    #[command(flatten)]
    pub odata: ODataOptions,

    /// Number documents in ranges of very different size and density
    #[arg(long, help_heading = "Database")]
    pub skewed_keys: bool,
    /// Sort and compare text like a dictionary (a, B, c), not by character code
    #[arg(long, help_heading = "Database")]
    pub linguistic_collation: bool,
    /// Let an unsorted read with ROWCOUNT return neighbouring rows, not scattered ones
    #[arg(long, help_heading = "Database")]
    pub clustered_subsets: bool,
    /// Dump on an IN list with more values
    #[arg(long, value_name = "N", default_value_t = 1000, help_heading = "Database")]
    pub max_in_list: usize,
    /// Cut a literal that is longer than its field, instead of dumping
    #[arg(long, help_heading = "Database")]
    pub cut_literals: bool,

    /// Remove BBP_RFC_READ_TABLE
    #[arg(long, help_heading = "Functions")]
    pub no_bbp: bool,
    /// Remove EM_GET_NUMBER_OF_ENTRIES
    #[arg(long, help_heading = "Functions")]
    pub no_row_counts: bool,
    /// Add /SAPDS/RFC_READ_TABLE2
    #[arg(long, help_heading = "Functions")]
    pub sapds: bool,
    /// Add /BODS/RFC_READ_TABLE2
    #[arg(long, help_heading = "Functions")]
    pub bods: bool,
    /// Give those two functions slots of a field's output length
    #[arg(long, help_heading = "Functions")]
    pub output_length_slots: bool,
    /// Let generation 2 refuse the conditions that it otherwise only logs
    #[arg(long, help_heading = "Functions")]
    pub allow_list: bool,
    /// The user's way of writing numbers, which ET_DATA follows
    #[arg(long, value_enum, default_value_t = Notation::Comma, help_heading = "Functions")]
    pub decimal_notation: Notation,
    /// Write dates and times in ET_DATA as 31.01.2024 and 12:00:00
    #[arg(long, help_heading = "Functions")]
    pub formatted_dates: bool,
    /// Write UTCLONG as 20240131120000,1234567
    #[arg(long, help_heading = "Functions")]
    pub compact_utclong: bool,

    /// Milliseconds added to each call
    #[arg(long, value_name = "MS", default_value_t = 0, help_heading = "Faults")]
    pub latency_ms: u64,
    /// Run out of memory when a call holds more rows
    #[arg(long, value_name = "ROWS", help_heading = "Faults")]
    pub memory_limit_rows: Option<usize>,
    /// Time out when a call reads more rows
    #[arg(long, value_name = "ROWS", help_heading = "Faults")]
    pub time_limit_rows: Option<usize>,
    /// A table that the user may not read
    #[arg(long = "deny-table", value_name = "TABLE", help_heading = "Faults")]
    pub denied_tables: Vec<String>,
    /// A function that the user may not call
    #[arg(long = "deny-function", value_name = "FUNCTION", help_heading = "Faults")]
    pub denied_functions: Vec<String>,
    /// Drop the connection at every Nth call
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = "Faults")]
    pub drop_every: Option<u64>,

    /// Filler bits before compressed data: 0 to 3
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u8).range(..=3), help_heading = "Wire")]
    pub filler_bits: u8,
    /// Payload bytes in a frame; small values cut replies inside tags
    #[arg(long, value_name = "N", default_value_t = 28_000, value_parser = value_parser!(u16).range(1..), help_heading = "Wire")]
    pub frame_bytes: u16,
    /// Continue replies in SAP_SEND frames, as kernel 753 does
    #[arg(long, help_heading = "Wire")]
    pub send_continuation: bool,
    /// Send big tables row by row
    #[arg(long, help_heading = "Wire")]
    pub no_compression: bool,
    /// Leave out the repeated bytes at the end of a row
    #[arg(long, help_heading = "Wire")]
    pub cut_rows: bool,
    /// Return the caller's tables as row edits, not as a whole
    #[arg(long, help_heading = "Wire")]
    pub delta_edits: bool,
    /// Send a keep-alive before each frame of a reply
    #[arg(long, help_heading = "Wire")]
    pub pings: bool,

    #[command(flatten)]
    pub deltaq: super::DeltaqOptions,
}

impl Options {
    pub(super) fn is_unicode(&self) -> bool {
        self.code_page / 100 == 41
    }
}

impl Default for Options {
    /// The defaults of the command line.
    fn default() -> Self {
        let matches = Self::augment_args(Command::new("sim")).get_matches_from(["sim"]);
        Self::from_arg_matches(&matches).expect("every option has a default")
    }
}
