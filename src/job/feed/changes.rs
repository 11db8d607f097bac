//! An extractor's rows on their way into a target: applied by their meaning, or kept as a log.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{BooleanArray, Int64Array, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::row::{RowConverter, SortField};
use serde_json::Value;

use crate::config::guess;
use crate::job::landing::{Landing, Rows};
use crate::job::settings::{Extracting, Job, Write};
use crate::job::shape::{Offer, Shape};
use crate::job::{Error, Result, Run};
use crate::lake::table;
use crate::source::images::{CHANGE_MODE, DeltaType, ENTITY_COUNTER, Effect, Images};
use crate::source::sieve::Sieve;

/// The column that numbers the rows of a change log, since files keep no order.
const SEQUENCE: &str = "_sequence";

/// What is known of an extractor. All names are those of columns.
pub(super) struct Extractor<'a> {
    pub name: &'a str,
    /// As in [`Offer`].
    pub schema: &'a Schema,
    pub key: Vec<String>,
    /// The fields that it declares to be key figures.
    pub measures: Vec<String>,
    /// The numbers that have a currency or unit.
    pub with_unit: Vec<String>,
    pub record_mode: Option<&'a str>,
    pub delta_type: Option<DeltaType>,
    /// Whether the job reads deltas, and not only full loads.
    pub has_changes: bool,
}

pub(super) struct Changes {
    pub shape: Shape,
    pub images: Images,
    sieve: Sieve,
    /// Whether rows are applied by their marks.
    applies: bool,
    is_numbered: bool,
    /// Whether a change can move a record out of the selections.
    pub can_leave: bool,
}

impl Changes {
    /// Works out the columns, and refuses a merge that could be done in two ways.
    pub async fn plan(run: &mut Run, extractor: Extractor<'_>, settings: &Extracting, sieve: Sieve) -> Result<Self> {
        let (job, all) = (run.job.clone(), extractor.schema);
        let images = Images::new(extractor.name, all, extractor.delta_type, extractor.record_mode);
        let applies = job.write.needs_key() && (extractor.has_changes || extractor.delta_type.is_some());
        if applies {
            images.check_unambiguous(&extractor.measures)?;
        }
        let marks: Vec<String> =
            images.marks().into_iter().filter(|it| all.index_of(it).is_ok()).map(Into::into).collect();
        let mut key = if job.key.is_empty() { extractor.key.clone() } else { lower(&job.key) };
        // A cube's key is all its fields. Only its dimensions identify a sum.
        if job.key.is_empty() && key.iter().any(|name| [CHANGE_MODE, ENTITY_COUNTER].contains(&name.as_str())) {
            key.retain(|name| images.is_additive() && !marks.contains(name) && !extractor.measures.contains(name));
        }
        let rows = match (applies, images.is_additive()) {
            (true, true) => table::Rows::Changes { sums: sums(&job, &extractor, settings, &key)? },
            (true, false) => table::Rows::Changes { sums: Vec::new() },
            (false, _) => table::Rows::Checked,
        };
        if let table::Rows::Changes { sums } = &rows {
            let effect =
                if images.is_additive() { format!("adds up {}", sums.join(", ")) } else { "overwrites".into() };
            run.identify(run.identity().clone().with("delta_type", effect))?;
        }

        // A state has no use for the marks, but where only after images come, the record mode can mark a cancellation.
        let is_data = |name: &String| extractor.delta_type == Some(DeltaType::After) && !name.starts_with("odq_");
        let is_dropped = |name| marks.contains(name) && !is_data(name) && !lower(&job.columns).contains(name);
        let mut fields: Vec<_> =
            all.fields().iter().filter(|it| !(job.write.needs_key() && is_dropped(it.name()))).cloned().collect();
        let is_numbered = job.write == Write::Append && extractor.has_changes;
        let mut needed = Vec::new();
        if is_numbered {
            fields.push(sequence_field());
            needed = [&marks[..], &[SEQUENCE.into()]].concat();
        }
        let offer = Offer { name: extractor.name, schema: &Schema::new(fields), key: &key, needed: &needed, rows };
        let can_leave = sieve.ranges().any(|(name, ..)| !key.iter().any(|key| key == name));
        Ok(Self { shape: run.shape(offer).await?, images, sieve, applies, is_numbered, can_leave })
    }

    /// Whether rows that land twice do harm.
    pub fn accumulates(&self) -> bool {
        !self.applies || self.images.is_additive()
    }

    /// Whether a batch must have this column.
    pub fn needs(&self, column: &str) -> bool {
        let is_mark = (self.applies || self.is_numbered) && self.images.marks().contains(&column);
        is_mark || self.shape.source.index_of(column).is_ok() || self.sieve.ranges().any(|(name, ..)| name == column)
    }

    /// `numbered` is the number of rows in the log so far. A snapshot is a full or initial load.
    pub fn writer<'a>(&'a self, landing: &'a Landing<'_>, is_snapshot: bool, numbered: u64) -> Writer<'a> {
        let resets = (is_snapshot && self.applies && self.images.is_additive()).then(|| landing.part());
        Writer {
            changes: self,
            resets,
            part: landing.part(),
            is_snapshot,
            numbered,
            has_selected: false,
            unpaired: HashSet::new(),
        }
    }
}

fn lower(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.to_lowercase()).collect()
}

fn sequence_field() -> Arc<Field> {
    Arc::new(Field::new(SEQUENCE, DataType::Int64, true))
}

/// The columns that an additive delta adds up.
fn sums(job: &Job, extractor: &Extractor, settings: &Extracting, key: &[String]) -> Result<Vec<String>> {
    let fields = extractor.schema.fields().iter().filter(|field| field.data_type().is_numeric());
    let numbers: Vec<_> =
        fields.map(|it| it.name().clone()).filter(|it| it != ENTITY_COUNTER && !key.contains(it)).collect();
    let named = lower(&settings.key_figures);
    if let Some(name) = named.iter().find(|name| !numbers.contains(name)) {
        let hint = guess(name, numbers.iter().map(String::as_str));
        return Err(job.error("key_figures", format!("names {name}, which is no number outside the key{hint}")).into());
    }
    if let Some(known) = [&named, &extractor.measures].into_iter().find(|names| !names.is_empty()) {
        return Ok(numbers.into_iter().filter(|name| known.contains(name)).collect());
    }
    match numbers.iter().find(|name| !extractor.with_unit.contains(name)) {
        Some(name) => {
            let problem = format!("is missing; list the fields to add up, since {name} may be one or not");
            Err(job.error("key_figures", problem).into())
        }
        None => Ok(numbers),
    }
}

pub(super) struct Writer<'a> {
    changes: &'a Changes,
    /// A snapshot's sums start from zero, so its keys are first deleted here.
    resets: Option<Rows<'a>>,
    part: Rows<'a>,
    is_snapshot: bool,
    numbered: u64,
    has_selected: bool,
    /// The keys of before images that no other image has followed.
    unpaired: HashSet<Box<[u8]>>,
}

impl Writer<'_> {
    /// `tombstones` are rows that the protocol itself marks as deleted.
    pub async fn write(&mut self, batch: &RecordBatch, tombstones: &[usize]) -> Result<()> {
        let Changes { images, sieve, applies, can_leave, .. } = self.changes;
        if !applies {
            if !tombstones.is_empty() {
                return Err(Error::Failed(
                    "the service marks deletions in a way that only write = \"merge\" or \"history\" can keep".into(),
                ));
            }
            let is_log = !self.is_snapshot && !sieve.is_empty();
            let deletions = is_log.then(|| images.deletions(batch)).transpose()?.map(BooleanArray::from);
            let batch = self.with_numbers(filter_record_batch(batch, &sieve.passes(batch, deletions.as_ref())?)?)?;
            self.has_selected |= batch.num_rows() > 0;
            return self.part.write(&batch).await;
        }
        let (mut effects, passes) = (images.effects(batch)?, sieve.passes(batch, None)?);
        tombstones.iter().for_each(|&row| effects[row] = Effect::Delete);
        self.has_selected |= passes.true_count() > 0;
        let leaves = *can_leave && !self.is_snapshot;
        for (effect, passes) in effects.iter_mut().zip(passes.values()) {
            *effect = match (*effect, passes) {
                // Of a record that leaves its selections, SAP sends only the before image.
                (Effect::Skip, _) | (Effect::Upsert, false) if leaves => Effect::Delete,
                (Effect::Upsert | Effect::Add, false) => Effect::Skip,
                (effect, _) => effect,
            };
        }
        self.pair(batch, &effects, &passes)?;
        if let Some(resets) = &mut self.resets {
            resets.delete(&filter_record_batch(batch, &passes)?).await?;
        }
        self.part.write_changes(batch, &effects).await
    }

    fn with_numbers(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        if !self.changes.is_numbered {
            return Ok(batch);
        }
        let first = self.numbered as i64 + 1;
        self.numbered += batch.num_rows() as u64;
        let (schema, mut columns, _) = batch.into_parts();
        columns.push(Arc::new(Int64Array::from_iter_values(first..self.numbered as i64 + 1)));
        let fields: Vec<_> = schema.fields().iter().cloned().chain([sequence_field()]).collect();
        Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
    }

    fn pair(&mut self, batch: &RecordBatch, effects: &[Effect], passes: &BooleanArray) -> Result<()> {
        if self.is_snapshot || self.unpaired.is_empty() && !effects.contains(&Effect::Skip) {
            return Ok(());
        }
        let (shape, columns) = (&self.changes.shape, self.changes.shape.pick(batch)?);
        let key: Vec<_> = shape.key.iter().map(|&place| columns[place].clone()).collect();
        let converter = RowConverter::new(key.iter().map(|it| SortField::new(it.data_type().clone())).collect())?;
        for ((row, effect), passes) in converter.convert_columns(&key)?.iter().zip(effects).zip(passes.values()) {
            match effect {
                Effect::Skip => passes && self.unpaired.insert(row.data().into()),
                _ => self.unpaired.remove(row.data()),
            };
        }
        Ok(())
    }

    /// Returns the number of rows in the log.
    pub async fn finish(self, run: &Run) -> Result<u64> {
        if self.is_snapshot && !self.has_selected && !self.changes.sieve.is_empty() {
            let selections = self.changes.sieve.fingerprint();
            run.warn(format!("no row passes the selections {selections}; values need SAP's case and leading zeros"));
        }
        if !self.unpaired.is_empty() {
            run.warn(format!(
                "{} of the keys had a before image and no after image; their rows stay as they were",
                self.unpaired.len()
            ));
        }
        for part in self.resets.into_iter().chain([self.part]) {
            part.finish(Value::Null).await?;
        }
        Ok(self.numbered)
    }
}
