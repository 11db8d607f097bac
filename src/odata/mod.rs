//! The OData protocol, V2 and V4, as SAP Gateway speaks it: catalogs, `$metadata`, requests, links and errors.

mod annotations;
mod catalog;
mod error;
mod gateway;
mod links;
mod literal;
mod metadata;
mod types;
mod xml;

pub use catalog::{CatalogPage, ServiceEntry};
pub use error::{ODataError, Refusal};
pub use gateway::{Gateway, function_result};
pub use links::{Trail, delta_token, is_delta_link, resolve, with_option};
pub use metadata::{EntitySet, Function, Metadata};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V2,
    V4,
}
