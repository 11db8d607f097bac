//! Hierarchies: the segments that SAP sends, as one table.
//!
//! Columns have SAP's names in lower case: `nodeid`, `parentid`, `nodename` and so on. A hierarchy is shaped whole,
//! since a node's text or parent may come in any packet.

mod join;
mod tree;

use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema};

use super::Error;
pub use tree::Levels;

/// The column that names each row's hierarchy.
pub const HIERARCHY_NAME: &str = "hierarchy_name";
const NODE_ID: &str = "nodeid";
const NODE_NAME: &str = "nodename";
const INFO_OBJECT: &str = "iobjnm";
const LANGUAGE: &str = "langu";

/// The table that a hierarchy becomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    Nodes,
    Texts,
    Intervals,
    /// Parent-child rows: each node with its text and interval, its parent's name, and the node that a link stands for.
    #[default]
    Merged,
    /// The merged rows, each with the names of the nodes on its path.
    Levels(Levels),
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.to_lowercase().replace([' ', '_', '-'], "").as_str() {
            "nodes" | "elements" => Self::Nodes,
            "texts" => Self::Texts,
            "intervals" => Self::Intervals,
            "merged" | "parentchild" => Self::Merged,
            "levels" | "natural" => Self::Levels(Levels::default()),
            _ => return Err(format!("a hierarchy comes as merged, levels, nodes, texts or intervals, not {text:?}")),
        })
    }
}

/// All rows of one hierarchy. Segments without rows give the schema of a shape.
#[derive(Clone, Debug)]
pub struct Hierarchy {
    pub name: String,
    /// SAP's one-letter key of the language whose texts are merged, where they come in several.
    pub language: char,
    pub nodes: RecordBatch,
    pub texts: Option<RecordBatch>,
    pub intervals: Option<RecordBatch>,
}

impl Hierarchy {
    /// The rows in `shape`, with [`HIERARCHY_NAME`] as the first column.
    pub fn shaped(&self, shape: Shape) -> Result<RecordBatch, Error> {
        let apart = |segment: &Option<RecordBatch>, name| {
            segment.as_ref().map(Columns::of).ok_or_else(|| self.fault(format!("it has no segment of {name}")))
        };
        let mut columns = match shape {
            Shape::Nodes => Columns::of(&self.nodes),
            Shape::Texts => apart(&self.texts, "texts")?,
            Shape::Intervals => apart(&self.intervals, "intervals")?,
            Shape::Merged => self.merged(&self.tree()?)?,
            Shape::Levels(levels) => self.flattened(levels)?,
        };
        let rows = columns.0.first().map_or(0, |(_, column)| column.len());
        columns.0.retain(|(field, _)| field.name() != HIERARCHY_NAME);
        columns.add(HIERARCHY_NAME, Arc::new(StringArray::new_repeated(&self.name, rows)));
        columns.0.rotate_right(1);
        let (fields, arrays): (Vec<_>, _) = columns.0.into_iter().unzip();
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
    }

    /// The columns that identify a row of `shape`, whose columns are `schema`.
    pub fn key(shape: Shape, schema: &Schema) -> Vec<String> {
        let has = |name: &&str| schema.index_of(name).is_ok();
        let node: &[&str] = if has(&NODE_ID) { &[NODE_ID] } else { &[INFO_OBJECT, NODE_NAME] };
        let language = (shape == Shape::Texts).then_some(LANGUAGE);
        [HIERARCHY_NAME].into_iter().chain(node.iter().copied()).chain(language).filter(has).map(Into::into).collect()
    }

    /// A column that `segment` must have, as text.
    fn text(&self, segment: &RecordBatch, name: &str) -> Result<StringArray, Error> {
        text(segment, name)?.ok_or_else(|| self.fault(format!("a segment lacks the field {}", name.to_uppercase())))
    }

    fn fault(&self, reason: String) -> Error {
        Error::Unreadable { table: format!("hierarchy {}", self.name), reason }
    }
}

fn text(segment: &RecordBatch, name: &str) -> Result<Option<StringArray>, Error> {
    let column = segment.column_by_name(name).map(|column| cast(column, &DataType::Utf8)).transpose()?;
    Ok(column.map(|column| column.as_string().clone()))
}

/// A table under construction.
struct Columns(Vec<(FieldRef, ArrayRef)>);

impl Columns {
    fn of(batch: &RecordBatch) -> Self {
        Self(batch.schema().fields().iter().cloned().zip(batch.columns().iter().cloned()).collect())
    }

    fn get(&self, name: &str) -> Option<&ArrayRef> {
        self.0.iter().find(|(field, _)| field.name() == name).map(|(_, column)| column)
    }

    fn add(&mut self, name: &str, column: ArrayRef) {
        self.0.push((Arc::new(Field::new(name, column.data_type().clone(), true)), column));
    }
}
