//! Every integration test, in one binary.

mod copy;
mod parquet;
