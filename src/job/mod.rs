//! Jobs: one run from a source to a target in the lake.

mod expression;
pub mod settings;

pub use settings::{Job, Overrides};
