//! Calls function modules over classic RFC.

pub mod frame;
pub mod password;
pub mod record;
