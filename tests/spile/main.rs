//! Every integration test, in one binary.

mod captured;
mod copy;
mod currency;
mod paging;
mod parquet;
mod peers;
mod pushdown;
mod pushdown_property;
mod rfc;
mod sap;
mod scripted;
mod simulator;
mod values;
