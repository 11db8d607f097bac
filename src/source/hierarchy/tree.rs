//! The nodes as a tree, and the tree as a column for each level.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, StringArray, UInt32Array};
use arrow::compute::{filter, take};

use super::{Columns, Error, Hierarchy, NODE_ID, NODE_NAME};

/// The long, medium and short text, in the order of preference.
const TEXTS: [&str; 3] = ["txtlg", "txtmd", "txtsh"];

/// How a hierarchy is flattened into the columns `level0`, `level1` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Levels {
    /// A deeper tree is an error.
    pub count: usize,
    /// Leaves out the rows of nodes that have children.
    pub leaves_only: bool,
    /// Adds `leveltext0` and so on.
    pub texts: bool,
    /// Repeats a node in the levels below its own, which are otherwise null.
    pub fill: bool,
}

impl Default for Levels {
    fn default() -> Self {
        Self { count: 10, leaves_only: false, texts: false, fill: false }
    }
}

/// For each row of the nodes, the row of its parent and its distance from the root.
pub(super) struct Tree {
    pub parents: Vec<Option<u32>>,
    depths: Vec<usize>,
}

impl Tree {
    /// The node on the path to `row` that lies at `depth`, or `row` itself if it lies higher.
    fn ancestor(&self, row: usize, depth: usize) -> Option<u32> {
        (depth..self.depths[row]).try_fold(row as u32, |row, _| self.parents[row as usize])
    }
}

impl Hierarchy {
    pub(super) fn tree(&self) -> Result<Tree, Error> {
        /// SAP's NUMC 2 for a node's level holds no more.
        const DEEPEST: usize = 99;
        let (ids, parent_ids) = (self.text(&self.nodes, NODE_ID)?, self.text(&self.nodes, "parentid")?);
        let (rows, mut by_id) = (0..self.nodes.num_rows(), HashMap::new());
        if let Some(row) = rows.clone().find(|&row| by_id.insert(ids.value(row), row as u32).is_some()) {
            let id = ids.value(row);
            return Err(self.fault(format!("node {id} comes twice; select one version and period of the hierarchy")));
        }
        let parent = |row| match (parent_ids.value(row), ids.value(row)) {
            (none, _) if none.trim_matches(['0', ' ']).is_empty() => Ok(None),
            (parent, id) => match by_id.get(parent) {
                None => Err(self.fault(format!("node {id} has the parent {parent}, which was not sent"))),
                found => Ok(found.copied()),
            },
        };
        let parents = rows.clone().map(parent).collect::<Result<Vec<_>, _>>()?;
        let depth = |row: usize| {
            let depth = std::iter::successors(parents[row], |&row| parents[row as usize]).take(DEEPEST).count();
            let circle = || self.fault(format!("the parents of node {} lead to no root", ids.value(row)));
            if depth < DEEPEST { Ok(depth) } else { Err(circle()) }
        };
        Ok(Tree { depths: rows.map(depth).collect::<Result<_, _>>()?, parents })
    }

    pub(super) fn flattened(&self, levels: Levels) -> Result<Columns, Error> {
        let (tree, rows) = (self.tree()?, self.nodes.num_rows());
        if let Some(deepest) = tree.depths.iter().max().filter(|&&deepest| deepest >= levels.count) {
            let (needed, count) = (deepest + 1, levels.count);
            return Err(self.fault(format!("it has {needed} levels, and there are columns for {count}; ask for more")));
        }
        let merged = self.merged(&tree)?;
        let mut sources: Vec<(_, ArrayRef)> = vec![("level", Arc::new(self.text(&self.nodes, NODE_NAME)?))];
        sources.extend(levels.texts.then(|| ("leveltext", node_texts(&merged, rows))));
        let mut columns = Columns(Vec::new());
        for level in 0..levels.count {
            let pick = |row| tree.ancestor(row, level).filter(|_| levels.fill || level <= tree.depths[row]);
            let picks: UInt32Array = (0..rows).map(pick).collect();
            for (name, values) in &sources {
                columns.add(&format!("{name}{level}"), take(values, &picks, None)?);
            }
        }
        columns.0.extend(merged.0);
        if levels.leaves_only {
            let mut is_leaf = vec![true; rows];
            tree.parents.iter().flatten().for_each(|&parent| is_leaf[parent as usize] = false);
            let is_leaf = BooleanArray::from(is_leaf);
            for (_, column) in &mut columns.0 {
                *column = filter(column, &is_leaf)?;
            }
        }
        Ok(columns)
    }
}

/// The longest text that each node has.
fn node_texts(merged: &Columns, rows: usize) -> ArrayRef {
    use arrow::array::{Array, AsArray};
    let columns: Vec<_> = TEXTS.iter().filter_map(|name| merged.get(name)?.as_string_opt::<i32>()).collect();
    let text = |row| {
        columns.iter().filter(|texts| texts.is_valid(row)).map(|texts| texts.value(row)).find(|text| !text.is_empty())
    };
    Arc::new((0..rows).map(text).collect::<StringArray>())
}
