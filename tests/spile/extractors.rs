//! What ODP and DeltaQ share: selection ranges, change images and hierarchies.

mod hierarchies;
mod images;
mod selections;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};

/// A batch of text columns, from a header line and rows with commas.
fn batch(lines: &[&str]) -> RecordBatch {
    let column = |place| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(lines[1..].iter().map(|line| line.split(',').nth(place).unwrap())))
    };
    RecordBatch::try_from_iter(lines[0].split(',').enumerate().map(|(place, name)| (name, column(place)))).unwrap()
}
