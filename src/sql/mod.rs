//! SAP as DataFusion tables.

mod amount;
mod catalog;
mod comparisons;
pub mod copy;
pub mod csv;
pub mod decimal;
mod estimates;
pub mod functions;
mod moments;
mod padding;
mod provider;
mod scan;
mod session;
pub(crate) mod settings;
mod translate;
mod using;

pub use session::Spile;
