//! Which of a source's columns land, under which names, and which of them identify a row.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema, SchemaRef};

use super::settings::{self, ColumnNames, Job};
use super::{Error, Result};
use crate::abap::{STORED_SUFFIX, metadata};
use crate::config::guess;
use crate::lake::table::{self, Inferred, Rows, Spec};

/// What a source has to offer.
pub struct Offer<'a> {
    /// Such as `VBAK`.
    pub name: &'a str,
    /// With a column `<field>_stored` for each date or time in the key, be it the source's or the job's.
    pub schema: &'a Schema,
    /// The source's own key. The job's goes before it.
    pub key: &'a [String],
    /// Further columns that land even if the job's `columns` leaves them out.
    pub needed: &'a [String],
    /// The columns of `sums` have their names in the source.
    pub rows: Rows,
}

pub struct Shape {
    /// The columns that land, as the source names them.
    pub source: SchemaRef,
    /// The same, as the target names them.
    pub target: SchemaRef,
    /// Places in both. A date or time is there as SAP stores it.
    pub key: Vec<usize>,
    pub spec: Spec,
}

impl Shape {
    pub(super) fn new(job: &Job, offer: Offer) -> Result<Self> {
        let all = offer.schema;
        let places = |setting: &str, names: &[String]| -> Result<Vec<usize>> {
            names.iter().map(|name| find(all, name).ok_or_else(|| unknown(job, setting, name, all))).collect()
        };
        let key = places("key", if job.key.is_empty() { offer.key } else { &job.key })?;
        if key.is_empty() && job.write.needs_key() {
            return Err(job.error("key", format!("is missing, and {} has none of its own", offer.name)).into());
        }
        let mut landing = places("columns", &job.columns)?;
        if landing.is_empty() {
            landing.extend(0..all.fields().len());
        }
        let stored = |&place: &usize| find(all, &format!("{}{STORED_SUFFIX}", all.field(place).name()));
        let mut more = places("columns", offer.needed)?;
        more.extend(key.iter().filter(|_| job.write.needs_key()));
        more.extend(landing.iter().chain(&more).filter_map(stored).collect::<Vec<_>>());
        for place in more {
            if !landing.contains(&place) {
                landing.push(place);
            }
        }
        let key = key.iter().map(|place| stored(place).unwrap_or(*place));
        let key: Option<Vec<_>> = key.map(|place| landing.iter().position(|&lands| lands == place)).collect();

        let source = Arc::new(all.project(&landing)?);
        let target = Arc::new(named(&source, job.column_names, offer.name));
        let mut shape = Self { source, target, key: key.unwrap_or_default(), spec: spec(job) };
        shape.name_columns_in_spec(job, offer.rows)?;
        Ok(shape)
    }

    fn name_columns_in_spec(&mut self, job: &Job, rows: Rows) -> Result<()> {
        let name = |setting: &str, name: &String| {
            let place = find(&self.source, name).or_else(|| find(&self.target, name));
            let place = place.ok_or_else(|| unknown(job, setting, name, &self.source))?;
            Ok(self.target.field(place).name().clone())
        };
        let names =
            |setting: &str, all: &[String]| all.iter().map(|one| name(setting, one)).collect::<Result<Vec<_>>>();
        self.spec.key = self.key.iter().map(|&place| self.target.field(place).name().clone()).collect();
        self.spec.partition_by = names("partition_by", &job.partition_by)?;
        self.spec.rows = match rows {
            Rows::Changes { sums } => {
                Rows::Changes { sums: sums.iter().filter_map(|sum| name("", sum).ok()).collect() }
            }
            Rows::Unique if !job.key.is_empty() => Rows::Checked,
            rows => rows,
        };
        if let table::Write::History(history) = &mut self.spec.write {
            let kinds = &job.history;
            let changing = names("history.changing", &kinds.changing)?;
            history.historical = names("history.historical", &kinds.historical)?;
            history.fixed = names("history.fixed", &kinds.fixed)?;
            history.ignored = names("history.ignored", &kinds.ignored)?;
            // A history that tracks nothing would be a merge. Unless told otherwise, it tracks all there is.
            if history.historical.is_empty() {
                let taken = [&self.spec.key[..], &history.fixed, &history.ignored, &changing].concat();
                let columns = self.target.fields().iter().map(|field| field.name().clone());
                history.historical = columns.filter(|column| !taken.contains(column)).collect();
            }
            history.inferred = kinds.inferred.as_ref().map(|inferred| match inferred {
                Inferred::AllNull => Inferred::AllNull,
                Inferred::Flag(marker) => Inferred::Flag(name("", marker).unwrap_or_else(|_| marker.clone())),
            });
        }
        Ok(())
    }

    /// The target's name for each column of a source's `schema`, all of which land.
    pub fn target_names(&self, schema: &Schema) -> Result<Vec<String>> {
        let name = |field: &Arc<Field>| Ok(self.target.field(self.source.index_of(field.name())?).name().clone());
        schema.fields().iter().map(name).collect()
    }

    /// The columns that land, out of a batch that may have more, or have them in another order.
    pub(super) fn pick(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let schema = batch.schema_ref();
        let column = |(place, field): (usize, &Arc<Field>)| {
            let is_there = schema.fields().get(place).is_some_and(|other| other.name() == field.name());
            Ok(batch.column(if is_there { place } else { schema.index_of(field.name())? }).clone())
        };
        self.source.fields().iter().enumerate().map(column).collect()
    }
}

/// All of the spec that names no column.
fn spec(job: &Job) -> Spec {
    let write = match job.write {
        settings::Write::Replace => table::Write::Replace,
        settings::Write::Append => table::Write::Append,
        settings::Write::Merge => table::Write::Merge,
        settings::Write::History => table::Write::History(table::History::default()),
    };
    let mut spec = Spec::new(job.format, write);
    spec.max_file_size = job.max_file_size;
    spec.parquet.compression = job.compression.unwrap_or(spec.parquet.compression);
    spec
}

fn find(schema: &Schema, name: &str) -> Option<usize> {
    let alike = || schema.fields().iter().position(|field| field.name().to_lowercase() == name.to_lowercase());
    schema.index_of(name).ok().or_else(alike)
}

fn unknown(job: &Job, setting: &str, name: &str, schema: &Schema) -> Error {
    let known = schema.fields().iter().map(|field| field.name().as_str());
    job.error(setting, format!("names {name}, which is not among the job's columns{}", guess(name, known))).into()
}

fn named(schema: &Schema, style: ColumnNames, table: &str) -> Schema {
    // Spark takes no blank, comma or bracket in the name of a Delta column.
    let text = |field: &Field| {
        let text = field.metadata().get(metadata::TEXT).map_or("", String::as_str);
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
    };
    let is_unique = |own: &str| {
        let alike = |field: &&Arc<Field>| [text(field), field.name().clone()].map(|name| name.to_lowercase());
        schema.fields().iter().filter(|field| alike(field).contains(&own.to_lowercase())).count() == 1
    };
    let renamed = |field: &Arc<Field>| {
        let (code, text) = (field.name(), text(field));
        Field::clone(field).with_nullable(true).with_name(match style {
            ColumnNames::PrefixedCode => format!("{}~{code}", table.to_lowercase()),
            ColumnNames::Code => code.clone(),
            _ if text.is_empty() => code.clone(),
            ColumnNames::CodeAndText => format!("{code}_{text}"),
            ColumnNames::Text if is_unique(&text) => text,
            ColumnNames::Text | ColumnNames::TextAndCode => format!("{text}_{code}"),
        })
    };
    Schema::new(schema.fields().iter().map(renamed).collect::<Vec<_>>())
}
