//! Calls function modules over classic RFC.
//!
//! A [`Pool`] sends a [`Request`] and returns a [`Reply`]. Only `connection` and `pool` do I/O; the layers below them,
//! from frames to records to tables and values, work on bytes.

mod connection;
mod conversation;
mod decimal;
mod dial;
mod error;
pub mod frame;
mod handshake;
mod invoke;
mod lzh;
mod metadata;
mod outcome;
pub mod password;
mod pool;
pub mod record;
mod reply;
mod request;
mod scalar;
mod table;
#[cfg(test)]
mod tests;
mod value;
mod xml;

pub use decimal::Decimal;
pub use dial::dial;
pub use error::{Message, RfcError};
pub use handshake::Destination;
pub use metadata::{Direction, Interface, Parameter, Slot, TypeInfo};
pub use pool::Pool;
pub use reply::Reply;
pub use request::Request;
pub use scalar::Scalar;
pub use table::Table;
pub use value::{Component, Type, Value};
pub use xml::for_each_line;
