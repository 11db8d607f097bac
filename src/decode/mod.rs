//! Packets to Arrow arrays, with no I/O and no object per row.
//!
//! Decoding has two steps. The first turns cells into [`Stored`] columns, which still tell an initial date from an
//! invalid one, and which list the cells that did not come whole. A source joins and repairs those. The second step,
//! [`present`], applies the date rules and counts what it replaces.

mod builder;
mod bytes;
mod cells;
mod digits;
mod fixed;
mod lines;
mod odata;
mod present;
mod primitive;
mod stored;
mod temporal;
mod text;
mod usual;

pub use builder::ColumnSpec;
pub use fixed::{FixedDecoder, Slot};
pub use lines::LineDecoder;
pub use odata::{DecodedPage, Links, PageError, PageSpec, decode_page, peek_next_link, xml_text};
pub use present::{Replaced, present};
pub use stored::{Fault, Stored, repeated};
