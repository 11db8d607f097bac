//! Reads SAP ABAP systems straight into Arrow, SQL and Parquet.

pub mod abap;
pub mod cli;
pub mod config;
pub mod lake;
pub mod rfc;
pub mod sim;
pub mod sql;
