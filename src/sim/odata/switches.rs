//! The quirks of SAP Gateway and of ODP that have been reported, and the behaviour that nobody has published.

use clap::{Args, ValueEnum, value_parser};

/// Where the last page of a tracked read has its token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum DeltaLink {
    /// In a delta link
    Present,
    /// Nowhere: only the history has it
    Missing,
    /// In the next link
    InNext,
}

#[derive(Args, Clone, Debug)]
pub struct ODataOptions {
    /// Cut every reply into pages of at most this many rows
    #[arg(long, value_name = "ROWS", value_parser = value_parser!(u32).range(1..), help_heading = "OData")]
    pub page_rows: Option<u32>,
    /// Let plain entity sets ignore odata.maxpagesize
    #[arg(long, help_heading = "OData")]
    pub ignore_page_size: bool,
    /// Ignore $filter, without an error
    #[arg(long, help_heading = "OData")]
    pub ignore_filter: bool,
    /// Ignore $top and $skip, without an error
    #[arg(long, help_heading = "OData")]
    pub ignore_top: bool,
    /// Without $orderby, serve a plain entity set in a new order each time that $top or $skip is given
    #[arg(long, help_heading = "OData")]
    pub unstable_order: bool,
    /// Answer V2 in Atom, whatever is asked for
    #[arg(long, help_heading = "OData")]
    pub atom_only: bool,
    /// Never compress a reply
    #[arg(long, help_heading = "OData")]
    pub no_gzip: bool,
    /// Refuse to list the services
    #[arg(long, help_heading = "OData")]
    pub no_catalog: bool,
    /// Put this scheme, host and port into links, as a server behind a proxy does
    #[arg(long, value_name = "URL", help_heading = "OData")]
    pub link_origin: Option<String>,
    /// Declare dates as text of eight characters
    #[arg(long, help_heading = "OData")]
    pub dates_as_text: bool,
    /// Fail a page that holds an impossible date, instead of sending null
    #[arg(long, help_heading = "OData")]
    pub fail_on_invalid_dates: bool,

    /// Where the last page of a tracked read has its token
    #[arg(long, value_enum, default_value_t = DeltaLink::Present, help_heading = "ODP")]
    pub delta_link: DeltaLink,
    /// Echo the preferences on the last page only
    #[arg(long, help_heading = "ODP")]
    pub late_echo: bool,
    /// Issue no new token for a delta without changes
    #[arg(long, help_heading = "ODP")]
    pub idle_token_stays: bool,
    /// Let a repeated delta bring newer changes too, and a new token
    #[arg(long, help_heading = "ODP")]
    pub repeat_brings_newer: bool,
    /// The HTTP status for a token that has expired or belongs to someone else
    #[arg(long, value_name = "N", default_value_t = 410, value_parser = value_parser!(u16).range(400..600), help_heading = "ODP")]
    pub bad_token_status: u16,
    /// Keep tokens in the history after they have become invalid
    #[arg(long, help_heading = "ODP")]
    pub late_history: bool,
    /// Let a second initialisation join the subscription, without a delta link, instead of cancelling it
    #[arg(long, help_heading = "ODP")]
    pub second_init_joins: bool,
    /// Refuse to open each extraction this many times, with RSODP_ODATA/013
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "ODP")]
    pub busy_opens: u32,
    /// Refuse the second page of each extraction this many times, with RSODP_ODATA/012
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "ODP")]
    pub busy_fetches: u32,
    /// Milliseconds that the first page of an extraction takes
    #[arg(long, value_name = "MS", default_value_t = 0, help_heading = "ODP")]
    pub first_page_ms: u64,
    /// Answer the first request of an extraction with 202 and a Location
    #[arg(long, help_heading = "ODP")]
    pub accepted: bool,
    /// Describe ODPs like BW cubes: dimensions and measures, all in the key
    #[arg(long, help_heading = "ODP")]
    pub cube_metadata: bool,
    /// Count a deletion as 0 in ODQ_ENTITYCNTR, not as -1
    #[arg(long, help_heading = "ODP")]
    pub uncounted_deletes: bool,
}
