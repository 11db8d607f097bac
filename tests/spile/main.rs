//! Every integration test, in one binary.

mod call;
mod captured;
mod check;
mod cli;
mod cloud;
mod comparisons;
mod config;
mod copy;
mod csv;
mod currency;
mod desk;
mod extractors;
mod functions;
mod jobs;
mod paging;
mod parquet;
mod peers;
mod pushdown;
mod pushdown_property;
mod rfc;
mod sap;
mod scripted;
mod settings;
mod simulator;
mod values;
mod ways;
