//! Keeps decimal arithmetic exact. Left alone, DataFusion reads `1.19` as a float, rounds `'100.555'` to the scale of
//! the column it is compared with, squeezes floats into 15 decimal places, and lets sums wrap around.

mod operands;
mod sums;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};

/// The precision of the 256-bit decimals that results pass through. It leaves room for the ten digits a sum adds.
const WIDE_DIGITS: u8 = 66;

/// Puts one rule before DataFusion's type coercion, and one after.
pub fn register(state: &mut SessionState) -> Result<()> {
    state.config_mut().options_mut().sql_parser.parse_float_as_decimal = true;
    let mut rules = state.analyzer().rules.clone();
    rules.insert(0, Arc::new(operands::ExactOperands));
    rules.push(Arc::new(sums::WideSums));
    // Replacing the rules also clears the function rewrites.
    let rewrites = state.analyzer().function_rewrites().to_vec();
    let builder = SessionStateBuilder::new_from_existing(state.clone()).with_session_id(state.session_id().into());
    *state = builder.with_analyzer_rules(rules).build();
    rewrites.into_iter().try_for_each(|rewrite| state.register_function_rewrite(rewrite))
}
