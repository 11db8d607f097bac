//! ABAP's dictionary types, date rules and Open SQL.

mod dates;
mod field;
mod options;

pub use dates::{DateRules, Replacement};
pub use field::{DataType, Field};
pub use options::ReadOptions;
