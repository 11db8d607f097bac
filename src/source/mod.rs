//! What can be read from a system: describe it, then read it as Arrow batches.

mod batches;
pub mod check;
mod clock;
pub mod deltaq;
mod error;
pub mod filter;
mod function;
pub mod hierarchy;
pub mod images;
mod look_ups;
mod odata;
pub mod odp;
mod relation;
mod report;
mod runtime;
pub mod sieve;
mod system;
mod table;

pub use clock::Clock;
pub use error::Error;
pub use function::Call;
pub use look_ups::{Currencies, TableEntry};
pub use odata::{Entities, Page, Read, Service};
pub use relation::{BATCH_ROWS, Batches, Query, Relation};
pub use report::{Report, Tally};
pub(crate) use runtime::{block_on, spawn};
pub use system::System;
pub use table::{Changed, KeyList, Ledger, Pages, Scan, Table, TableRelation, adjust_amounts};
