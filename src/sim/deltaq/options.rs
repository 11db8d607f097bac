//! DeltaQ's switches.

use std::num::NonZeroUsize;

use clap::Args;

/// How the simulator sends packets, and what goes wrong on the way.
#[derive(Args, Clone, Debug, Default)]
#[group(id = "deltaq")]
pub struct DeltaqOptions {
    /// Rows in a packet [default: what fits 10 MB, up to 100,000]
    #[arg(long, value_name = "N", help_heading = "DeltaQ")]
    pub packet_rows: Option<NonZeroUsize>,
    /// Packets that one info IDoc announces [default: 1]
    #[arg(long, value_name = "N", help_heading = "DeltaQ")]
    pub packets_per_info: Option<NonZeroUsize>,
    /// Send a request's packets and info IDocs in a random order
    #[arg(long, value_name = "SEED", help_heading = "DeltaQ")]
    pub shuffle_packets: Option<u64>,
    /// Send everything three times: twice under one transaction id, then under another
    #[arg(long, help_heading = "DeltaQ")]
    pub duplicate_packets: bool,
    /// Also send everything under the id of an older request
    #[arg(long, help_heading = "DeltaQ")]
    pub stale_packets: bool,
    /// Announce this packet, and never send it
    #[arg(long, value_name = "N", help_heading = "DeltaQ")]
    pub lose_packet: Option<usize>,
    /// Never send this info IDoc
    #[arg(long, value_name = "N", help_heading = "DeltaQ")]
    pub lose_info: Option<usize>,
    /// Send this packet without its last row
    #[arg(long, value_name = "N", help_heading = "DeltaQ")]
    pub short_packet: Option<usize>,
    /// Leave this packet number unused, as when a customer exit filters a whole packet
    #[arg(long, value_name = "N", help_heading = "DeltaQ")]
    pub skip_packet: Option<usize>,
    /// End the extraction with an error in place of this packet
    #[arg(long, value_name = "N", help_heading = "DeltaQ")]
    pub fail_at_packet: Option<usize>,
    /// Refuse to register any program, as the gateway's reginfo may
    #[arg(long, help_heading = "DeltaQ")]
    pub deny_registration: bool,
    /// Reverse the fields of the invented IDoc segments, and send segments under their versioned names
    #[arg(long, help_heading = "DeltaQ")]
    pub other_layouts: bool,
    /// Give a field of the invented IDoc segments another name
    #[arg(long, value_name = "OLD=NEW", help_heading = "DeltaQ")]
    pub rename_idoc_field: Option<String>,
    /// Write numbers in packets from the left, with the sign in front
    #[arg(long, help_heading = "DeltaQ")]
    pub leading_sign: bool,
    /// Fill ROOSGENTFSTR for hierarchies only
    #[arg(long, help_heading = "DeltaQ")]
    pub no_segment_rows: bool,
    /// Note neither a repeat nor an empty delta as the last delta request in ROOSPRMSC
    #[arg(long, help_heading = "DeltaQ")]
    pub quiet_repeats: bool,
}
