//! Every integration test, in one binary.

mod captured;
mod copy;
mod parquet;
mod rfc;
mod scripted;
