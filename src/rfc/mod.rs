//! Calls function modules over classic RFC, WebSocket RFC or SOAP.
//!
//! A [`Pool`] sends a [`Request`] and returns a [`Reply`]. `gateway`, `websocket` and `soap` carry them; the
//! other layers, from frames to records to tables and values, work on bytes.

mod connection;
mod conversation;
mod decimal;
mod destination;
mod dial;
mod error;
pub mod frame;
mod gateway;
pub mod gss;
mod handshake;
mod invoke;
mod logon_group;
mod lzh;
mod metadata;
mod outcome;
pub mod password;
mod pool;
pub mod record;
mod reply;
mod request;
mod scalar;
mod server;
pub mod snc;
mod soap;
mod table;
#[cfg(test)]
mod tests;
mod trfc;
mod utclong;
mod value;
mod websocket;
mod xml;

pub use decimal::Decimal;
pub use destination::Destination;
pub use dial::dial;
pub use error::{Message, RfcError};
pub use invoke::Invocation;
pub use metadata::{Direction, Interface, Parameter, Slot, TypeInfo};
pub use pool::Pool;
pub use reply::Reply;
pub use request::Request;
pub use scalar::Scalar;
pub use server::{Call, Handler, Server};
pub use table::Table;
pub use trfc::TransactionId;
pub use value::{Component, Type, Value};
pub use xml::for_each_line;

/// For the fuzzers.
#[doc(hidden)]
pub mod parsers {
    pub use super::conversation::{Event, Receiver};
    pub use super::soap::element::Element;
    pub use super::soap::flat::read as read_soap;
    pub use super::trfc::unpack;
}
