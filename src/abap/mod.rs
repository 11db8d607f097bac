//! ABAP's dictionary types, date rules and Open SQL.

mod arrow_type;
mod condition;
mod dates;
mod field;
mod literal;
mod number;
mod options;
mod parse;
mod property;
mod selection;

pub use arrow_type::{MOST_CURRENCY_DECIMALS, STORED_SUFFIX, adjusted_amount_type, metadata};
pub use condition::{Comparison, Condition, LINE_WIDTH, LONGEST_LIST};
pub use dates::{DateRules, Replacement};
pub use field::{DataType, Field};
pub use literal::{Generation, date_digits, day_of, digits_of_day, is_digits, is_sendable, padded_length};
pub use number::parse_units;
pub use options::ReadOptions;
pub use parse::parse_condition;
pub use property::{Edm, Property, Restriction};
pub use selection::{RangeOption, Selection};
