//! SAP as DataFusion tables.

mod amount;
mod catalog;
pub mod copy;
mod estimates;
mod padding;
mod provider;
mod scan;
mod session;
mod settings;
mod translate;

pub use session::Spile;
pub mod csv;
pub mod decimal;
pub mod functions;
