//! Writes Parquet.
