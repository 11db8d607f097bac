//! SAP as DataFusion tables.

pub mod copy;
