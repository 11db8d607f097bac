//! Calls function modules over classic RFC.
