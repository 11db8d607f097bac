//! SAP as DataFusion tables.

mod amount;
mod catalog;
mod comparisons;
pub mod copy;
pub mod csv;
pub mod decimal;
pub mod diagnosis;
pub mod dictionary;
mod estimates;
pub mod functions;
pub mod joins;
mod memory;
mod moments;
mod padding;
mod provider;
mod scan;
pub mod script;
mod session;
pub(crate) mod settings;
pub mod sources;
mod stores;
mod table_functions;
pub(crate) mod translate;
mod using;

pub(crate) use provider::systems_of;
pub use session::Spile;
