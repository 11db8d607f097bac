//! The columns of a table after a load, and whether the load fits the table.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, TimestampMicrosecondArray, new_null_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use chrono::{DateTime, Utc};

use super::head::{Content, Head};
use super::{Format, Inferred, Spec, Write, refuse, types};
use crate::lake::{Error, Layout, Result};

pub const VALID_FROM: &str = "valid_from";
pub const VALID_TO: &str = "valid_to";
pub const IS_CURRENT: &str = "is_current";
const START_AGAIN: &str = "load into another folder, or delete this one to start again";

pub struct Shape {
    /// As stored, and by partition.
    pub layout: Layout,
    /// For each stored column, its position in the load's batches.
    sources: Vec<Option<usize>>,
    /// The columns from this one on are new to the table.
    pub first_added: usize,
    /// Whether the table's files must be written again, for readers to see one schema.
    pub outdates_files: bool,
}

impl Shape {
    pub fn new(head: &Head, spec: &Spec, given: &Schema) -> Result<Self> {
        check_mode(head, spec)?;
        let given = Layout::new(given, Vec::new(), false)?.schema;
        let mut wanted = Vec::new();
        for field in given.fields() {
            wanted.push(Field::clone(field).with_data_type(types::stored(field, spec.format)?).with_nullable(true));
        }
        wanted.extend(history_fields(spec, &given)?);
        let before = head.content.as_ref().filter(|_| spec.write != Write::Replace);
        let fields = match before {
            Some(before) => evolve(before, wanted, &given)?,
            None => wanted,
        };
        let schema = Schema::new(fields);
        let sources = schema.fields().iter().map(|field| given.index_of(field.name()).ok()).collect();
        let layout = Layout::new(&schema, positions(&schema, &spec.partition_by, "partition")?, false)?;
        let mut shape = Self { layout, sources, first_added: schema.fields().len(), outdates_files: false };
        if let Some(before) = before {
            if before.partition_by != spec.partition_by {
                let (old, new) = (before.partition_by.join(", "), spec.partition_by.join(", "));
                refuse!("the target is partitioned by ({old}), not by ({new}); {START_AGAIN}");
            }
            shape.first_added = before.schema.fields().len();
            let mut pairs = before.schema.fields().iter().zip(schema.fields());
            shape.outdates_files = pairs.any(|(old, new)| old.data_type() != new.data_type())
                // Readers take a plain folder's columns from one of its files.
                || (spec.format == Format::Parquet && shape.first_added < schema.fields().len());
        }
        shape.check_columns(spec, &given)?;
        Ok(shape)
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.layout.schema
    }

    pub fn is_loaded(&self, column: usize) -> bool {
        self.sources[column].is_some()
    }

    /// A batch of the load as rows of the table, which are current since `time`.
    pub fn conform(&self, batch: &RecordBatch, time: DateTime<Utc>) -> Result<Vec<ArrayRef>> {
        let rows = batch.num_rows();
        let column = |(field, source): (&Arc<Field>, &Option<usize>)| match source {
            Some(source) => types::convert(batch.column(*source), field),
            None => Ok(match field.name().as_str() {
                VALID_FROM => timestamps(time, rows),
                VALID_TO => new_null_array(field.data_type(), rows),
                name => Arc::new(BooleanArray::from(vec![name == IS_CURRENT; rows])),
            }),
        };
        self.schema().fields().iter().zip(&self.sources).map(column).collect()
    }

    fn check_columns(&self, spec: &Spec, given: &Schema) -> Result<()> {
        let fields =
            |names, role| Ok::<_, Error>(self.schema().project(&positions(self.schema(), names, role)?)?.fields);
        for field in &fields(&spec.partition_by, "partition")? {
            let (name, kind) = (field.name(), field.data_type());
            if kind.is_nested() || kind.is_floating() || matches!(kind, DataType::Binary | DataType::FixedSizeBinary(_))
            {
                refuse!("column {name} is {kind}, which cannot name a partition's folder; partition by another");
            }
        }
        if !spec.is_keyed() {
            return Ok(());
        }
        positions(given, &spec.key, "key")?;
        for field in &fields(spec.sums().unwrap_or_default(), "summed")? {
            if !field.data_type().is_numeric() || spec.key.contains(field.name()) {
                refuse!("column {} cannot be summed: it is no number, or is part of the key", field.name());
            }
        }
        let Some(history) = spec.history() else { return Ok(()) };
        positions(given, &history.historical, "historical")?;
        positions(given, &history.fixed, "fixed")?;
        positions(given, &history.ignored, "ignored")?;
        if let Some(Inferred::Flag(name)) = &history.inferred
            && self.schema().field_with_name(name)?.data_type() != &DataType::Boolean
        {
            refuse!("column {name} marks inferred members, so it must be Boolean");
        }
        Ok(())
    }
}

pub fn timestamps(time: DateTime<Utc>, rows: usize) -> ArrayRef {
    Arc::new(TimestampMicrosecondArray::from_value(time.timestamp_micros(), rows).with_timezone("UTC"))
}

pub fn positions(schema: &Schema, names: &[String], role: &str) -> Result<Vec<usize>> {
    let missing = |name| Error::Refused(format!("the {role} column {name} is not among the columns that are loaded"));
    names.iter().map(|name| schema.index_of(name).map_err(|_| missing(name))).collect()
}

fn check_mode(head: &Head, spec: &Spec) -> Result<()> {
    if spec.write != Write::Replace {
        head.check_in_step()?;
    }
    if spec.is_keyed() && spec.format == Format::Parquet {
        refuse!("merge and history need the format delta");
    }
    if spec.is_keyed() && spec.key.is_empty() {
        refuse!("merge and history need a key; name its columns");
    }
    let Some((record, last)) = head.record.as_ref().and_then(|record| Some((record, record.last_load.as_ref()?)))
    else {
        return Ok(());
    };
    match (record.format, last.is_history, spec.history().is_some()) {
        (Format::Delta, ..) if spec.format != Format::Delta => refuse!("the target is a Delta table; {START_AGAIN}"),
        (Format::Parquet, ..) if spec.format == Format::Delta => refuse!("the target is a plain folder; {START_AGAIN}"),
        (_, true, false) => refuse!("the target keeps history, which this load would lose; {START_AGAIN}"),
        (_, false, true) => refuse!("the target was loaded without history; {START_AGAIN}"),
        _ => Ok(()),
    }
}

/// The columns that history adds.
fn history_fields(spec: &Spec, given: &Schema) -> Result<Vec<Field>> {
    let Some(history) = spec.history() else { return Ok(Vec::new()) };
    let time = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let mut own = vec![(VALID_FROM, time.clone()), (VALID_TO, time), (IS_CURRENT, DataType::Boolean)];
    if let Some(Inferred::Flag(name)) = &history.inferred
        && given.index_of(name).is_err()
    {
        own.push((name, DataType::Boolean));
    }
    let mut fields = Vec::<Field>::new();
    for (name, data_type) in own {
        let mut others = given.fields().iter().map(|field| field.name()).chain(fields.iter().map(Field::name));
        if others.any(|other| other.eq_ignore_ascii_case(name)) {
            refuse!("history needs the column name {name} for itself; rename that column, or leave it out");
        }
        fields.push(Field::new(name, data_type, true));
    }
    Ok(fields)
}

/// The table's columns, widened where they must be, and then the new ones.
fn evolve(before: &Content, mut wanted: Vec<Field>, given: &Schema) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    for old in before.schema.fields() {
        let name = old.name();
        let Some(at) = wanted.iter().position(|field| field.name() == name) else {
            refuse!("the target has the column {name} and this load does not, which would lose data; {START_AGAIN}")
        };
        let new = wanted.remove(at);
        let is_untyped = given.field_with_name(name).is_ok_and(|field| field.data_type().is_null());
        let (was, is) = (old.data_type(), new.data_type());
        fields.push(match types::common(was, if is_untyped { was } else { is }) {
            Some(common) if common == *was => Field::clone(old),
            Some(common) => new.with_data_type(common),
            None => refuse!("column {name} is {was} in the target and {is} now, which would lose data; {START_AGAIN}"),
        });
    }
    fields.extend(wanted);
    Ok(fields)
}
