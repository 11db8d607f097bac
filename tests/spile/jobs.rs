//! Jobs, from SAP to their targets.

mod command;
pub mod faulty_store;
mod full_disk;
mod incremental;
mod kills;
mod loads;
pub mod nightly;
mod resume;
mod soak;
mod stored;
