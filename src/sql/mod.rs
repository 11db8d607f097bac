//! SAP as DataFusion tables.

mod amount;
mod arithmetic;
pub mod cancel;
mod catalog;
mod comparisons;
pub mod copy;
mod csv;
pub(crate) mod diagnosis;
pub mod dictionary;
mod estimates;
mod functions;
mod memory;
mod moments;
mod padding;
mod provider;
mod result;
mod scan;
pub mod script;
mod session;
mod settings;
pub mod sources;
mod stores;
mod table_functions;
pub(crate) mod translate;
mod using;

pub(crate) use provider::{Protocol, systems_of};
pub(crate) use result::result_schema;
pub use session::Spile;
