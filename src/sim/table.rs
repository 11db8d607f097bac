//! A table: rows computed from their number, and stored rows laid over them. Both are in key order.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::CLIENT;
use super::value::{self, Order};
use crate::abap::{DataType, Field};

/// Stands for a database NULL where values are given as text.
pub const NULL: &str = "\\N";

/// The cells of a stored row; `None` is a database NULL.
pub type Row = Arc<[Option<String>]>;

/// Appends the value that a column has in the row of this number.
pub type Formula = Arc<dyn Fn(usize, &mut String) + Send + Sync>;

/// A column of the generated rows.
#[derive(Clone)]
pub enum Column {
    Constant(String),
    Computed(Formula),
}

#[derive(Clone, Copy, Debug)]
pub enum RowId {
    Generated(usize),
    Stored(usize),
}

/// A table, view or structure. A call reads a clone, which later changes don't touch.
#[derive(Clone)]
pub struct Table {
    pub name: String,
    /// TRANSP, VIEW, CLUSTER, POOL, or INTTAB for a structure.
    pub class: String,
    pub text: String,
    pub fields: Vec<Field>,
    pub initials: Vec<String>,
    pub orders: Vec<Order>,
    pub client: Option<usize>,
    /// The key without the client.
    pub keys: Vec<usize>,
    pub generated: usize,
    pub columns: Vec<Column>,
    /// Generated rows that were deleted or replaced.
    pub hidden: BTreeSet<usize>,
    /// Only rows of the logon client: no call can see the others.
    pub stored: Vec<Row>,
}

impl Table {
    pub fn new(name: &str, class: &str, text: &str, fields: Vec<Field>, linguistic: bool) -> Self {
        // T000 lists the clients, so its client column is an ordinary key.
        let has_client = name != "T000" && fields.first().is_some_and(|field| field.data_type == DataType::Client);
        let client = has_client.then_some(0);
        let initial = |(index, field)| if client == Some(index) { CLIENT.into() } else { value::initial(field) };
        let initials: Vec<String> = fields.iter().enumerate().map(initial).collect();
        Self {
            name: name.into(),
            class: class.into(),
            text: text.into(),
            orders: fields.iter().map(|field| Order::of(field, linguistic)).collect(),
            keys: (usize::from(has_client)..fields.len()).filter(|&index| fields[index].key).collect(),
            columns: initials.iter().cloned().map(Column::Constant).collect(),
            fields,
            initials,
            client,
            generated: 0,
            hidden: BTreeSet::new(),
            stored: Vec::new(),
        }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name.eq_ignore_ascii_case(name))
    }

    /// The same, or a message for the user.
    pub fn require(&self, name: &str) -> Result<usize, String> {
        self.position(name).ok_or_else(|| format!("{} has no field {name:?}", self.name))
    }

    pub fn has_unique_key(&self) -> bool {
        self.class != "VIEW" && !self.keys.is_empty()
    }

    pub fn row_count(&self) -> usize {
        self.generated - self.hidden.len() + self.stored.len()
    }

    /// A cell, or `None` for a database NULL. A computed one is written to `buffer`.
    pub fn cell<'a>(&'a self, row: RowId, column: usize, buffer: &'a mut String) -> Option<&'a str> {
        match (row, &self.columns[column]) {
            (RowId::Stored(index), _) => self.stored[index][column].as_deref(),
            (RowId::Generated(_), Column::Constant(value)) => Some(value),
            (RowId::Generated(number), Column::Computed(formula)) => {
                buffer.clear();
                formula(number, buffer);
                Some(buffer)
            }
        }
    }

    /// The same as ABAP reads it, to which a NULL is the initial value.
    pub fn value<'a>(&'a self, row: RowId, column: usize, buffer: &'a mut String) -> &'a str {
        self.cell(row, column, buffer).unwrap_or(&self.initials[column])
    }

    /// A row with these values by column and initial ones elsewhere, or `None` if it belongs to another client.
    pub fn row<'a>(&self, values: impl IntoIterator<Item = (usize, &'a str)>) -> Result<Option<Row>, String> {
        let mut cells: Vec<_> = self.initials.iter().cloned().map(Some).collect();
        for (column, text) in values.into_iter().filter(|(_, text)| !text.is_empty()) {
            let field = &self.fields[column];
            cells[column] = match text {
                NULL if field.key => return Err(format!("the key field {} can't be NULL", field.name)),
                NULL => None,
                _ => Some(value::stored(field, text)?),
            };
        }
        Ok(self.client.is_none_or(|column| cells[column].as_deref() == Some(CLIENT)).then(|| cells.into()))
    }

    /// The same from values by field name.
    pub fn named_row(&self, values: &[(&str, &str)]) -> Result<Option<Row>, String> {
        let values = values.iter().map(|&(name, text)| Ok((self.require(name)?, text)));
        self.row(values.collect::<Result<Vec<_>, String>>()?)
    }

    pub fn compare_keys(&self, a: &Row, b: &Row) -> Ordering {
        self.compare_with(b, |column, order, other| order.compare(a[column].as_deref().unwrap_or(""), other))
    }

    fn compare_with(&self, row: &Row, mut compare: impl FnMut(usize, Order, &str) -> Ordering) -> Ordering {
        let mut orders = self.keys.iter().map(|&key| compare(key, self.orders[key], row[key].as_deref().unwrap_or("")));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// Where the key of `row` is among the generated rows, or would be.
    pub fn find_generated(&self, row: &Row) -> Result<usize, usize> {
        let (mut low, mut high, mut buffer) = (0, self.generated, String::new());
        while low < high {
            let middle = low.midpoint(high);
            let order = self.compare_with(row, |column, order, other| {
                order.compare(self.cell(RowId::Generated(middle), column, &mut buffer).unwrap_or(""), other)
            });
            match order {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Ok(middle),
                Ordering::Greater => high = middle,
            }
        }
        Err(low)
    }

    /// The row that has the key of `row`. Without a key, all of `row` must match.
    pub fn find(&self, row: &Row) -> Option<Row> {
        if self.keys.is_empty() {
            return self.stored.contains(row).then(|| row.clone());
        }
        if let Ok(index) = self.stored.binary_search_by(|other| self.compare_keys(other, row)) {
            return Some(self.stored[index].clone());
        }
        let id = RowId::Generated(self.find_generated(row).ok().filter(|number| !self.hidden.contains(number))?);
        Some((0..self.fields.len()).map(|column| self.cell(id, column, &mut String::new()).map(String::from)).collect())
    }

    /// Replaces the stored rows.
    pub fn store(&mut self, mut rows: Vec<Row>) {
        rows.sort_by(|a, b| self.compare_keys(a, b));
        self.stored = rows;
    }

    /// Removes the rows that have the key of `row`, and returns their place. Without a key, all of `row` must match.
    pub fn delete(&mut self, row: &Row) -> usize {
        if self.keys.is_empty() {
            self.stored.retain(|other| other != row);
            return self.stored.len();
        }
        self.hidden.extend(self.find_generated(row));
        let start = self.stored.partition_point(|other| self.compare_keys(other, row).is_lt());
        let end = self.stored.partition_point(|other| self.compare_keys(other, row).is_le());
        self.stored.drain(start..end);
        start
    }

    pub fn upsert(&mut self, row: Row) {
        if self.has_unique_key()
            && let Ok(place) = self.stored.binary_search_by(|other| self.compare_keys(other, &row))
        {
            self.stored[place] = row;
            return;
        }
        let place = self.delete(&row);
        self.stored.insert(place, row);
    }
}
