//! Texts and intervals beside their nodes.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray, UInt32Array};
use arrow::compute::kernels::cmp::eq;
use arrow::compute::{filter_record_batch, take};

use super::tree::Tree;
use super::{Columns, Error, Hierarchy, INFO_OBJECT, LANGUAGE, NODE_ID, NODE_NAME, text};

impl Hierarchy {
    pub(super) fn merged(&self, tree: &Tree) -> Result<Columns, Error> {
        let mut columns = Columns::of(&self.nodes);
        if let Some(names) = self.nodes.column_by_name(NODE_NAME) {
            columns.add("parentname", take(names, &UInt32Array::from(tree.parents.clone()), None)?);
        }
        if let Some(originals) = self.originals()? {
            columns.add("linkid", take(&self.text(&self.nodes, NODE_ID)?, &originals, None)?);
        }
        if let Some(texts) = &self.texts {
            self.join(&mut columns, &self.in_language(texts)?, "text")?;
        }
        if let Some(intervals) = &self.intervals {
            self.join(&mut columns, intervals, "interval")?;
        }
        Ok(columns)
    }

    /// For each link node, the row of the node that it repeats: the one of the same name that is no link.
    fn originals(&self) -> Result<Option<UInt32Array>, Error> {
        let (Some(links), Some(names)) = (text(&self.nodes, "link")?, text(&self.nodes, NODE_NAME)?) else {
            return Ok(None);
        };
        let objects = text(&self.nodes, INFO_OBJECT)?;
        let identity = |row| (objects.as_ref().map(|objects| objects.value(row)), names.value(row));
        let is_link = |row: &usize| matches!(links.value(*row), "X" | "true");
        let rows = 0..self.nodes.num_rows();
        let originals: HashMap<_, _> =
            rows.clone().rev().filter(|row| !is_link(row)).map(|row| (identity(row), row as u32)).collect();
        Ok(Some(rows.map(|row| originals.get(&identity(row)).copied().filter(|_| is_link(&row))).collect()))
    }

    fn in_language(&self, texts: &RecordBatch) -> Result<RecordBatch, Error> {
        match text(texts, LANGUAGE)? {
            Some(languages) if languages.iter().any(|language| language != Some(languages.value(0))) => {
                let wanted = StringArray::new_scalar(self.language.to_string());
                Ok(filter_record_batch(texts, &eq(&languages, &wanted)?)?)
            }
            _ => Ok(texts.clone()),
        }
    }

    /// Adds the columns of `segment`, null for nodes that have no row in it. A name that is taken gets `kind` in front.
    fn join(&self, columns: &mut Columns, segment: &RecordBatch, kind: &str) -> Result<(), Error> {
        let in_both = |name| segment.column_by_name(name).and(self.nodes.column_by_name(name)).is_some();
        // Folder texts name their node and have no id.
        let on: &[&str] = match (in_both(NODE_ID), in_both(INFO_OBJECT)) {
            (true, _) => &[NODE_ID],
            (false, true) => &[NODE_NAME, INFO_OBJECT],
            (false, false) => &[NODE_NAME],
        };
        let keys = |batch| on.iter().map(|name| self.text(batch, name)).collect::<Result<Vec<_>, _>>();
        let (ours, theirs) = (keys(&self.nodes)?, keys(segment)?);
        let mut rows = HashMap::new();
        for row in 0..segment.num_rows() {
            if rows.insert(key(&theirs, row), row as u32).is_some() {
                let node = theirs[0].value(row);
                return Err(self.fault(format!("node {node} has more than one {kind}; read the segments apart")));
            }
        }
        let picks: UInt32Array = (0..self.nodes.num_rows()).map(|row| rows.get(&key(&ours, row)).copied()).collect();
        for (field, column) in Columns::of(segment).0 {
            if !on.contains(&field.name().as_str()) {
                let is_taken = columns.get(field.name()).is_some();
                let name = if is_taken { format!("{kind}_{}", field.name()) } else { field.name().clone() };
                let field = Arc::unwrap_or_clone(field).with_name(name).with_nullable(true);
                columns.0.push((Arc::new(field), take(&column, &picks, None)?));
            }
        }
        Ok(())
    }
}

fn key(columns: &[StringArray], row: usize) -> (&str, Option<&str>) {
    (columns[0].value(row), columns.get(1).map(|column| column.value(row)))
}
