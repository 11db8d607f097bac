//! Change images: what each row of a delta means for a table that holds the current state.
//!
//! An extractor marks its rows by BW's record mode (`ROCANCEL`), by the delta queue's change mode and counter, or both.
//! What a mark means depends on the extractor's delta type.

use std::str::FromStr;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Schema};

use super::Error;

pub const CHANGE_MODE: &str = "odq_changemode";
pub const ENTITY_COUNTER: &str = "odq_entitycntr";
const RECORD_MODES: [&str; 2] = ["rocancel", "recordmode"];

/// What a row does to the row with its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Upsert,
    /// Only the key can be trusted.
    Delete,
    /// Key figures are added with their signs, and other fields overwritten.
    Add,
    /// A before image: the after image that follows says it all.
    Skip,
}

/// The images that an extractor sends. `ROOSOURCE-DELTA` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeltaType {
    /// New, before, after and reverse images.
    BeforeAndAfter,
    /// New or after images, and perhaps deletions.
    After,
    /// Differences of key figures.
    Additive,
    AdditiveAndDelete,
}

const DELTA_TYPES: [(DeltaType, &[&str]); 4] = [
    (DeltaType::BeforeAndAfter, &["ABR", "ABR1", "ODS"]),
    (DeltaType::After, &["AIE", "AIED", "AIM", "AIMD", "NEWE", "NEWD"]),
    (DeltaType::Additive, &["ADD", "CUBE"]),
    (DeltaType::AdditiveAndDelete, &["ADDD"]),
];

impl DeltaType {
    /// Whether rows are summed, so that a delta must never be applied twice.
    pub fn is_additive(self) -> bool {
        matches!(self, Self::Additive | Self::AdditiveAndDelete)
    }
}

impl FromStr for DeltaType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = DELTA_TYPES.iter().find(|(_, codes)| codes.contains(&text.trim().to_uppercase().as_str()));
        found.map(|(delta_type, _)| *delta_type).ok_or_else(|| {
            let codes = DELTA_TYPES.map(|(_, codes)| codes).concat().join(", ");
            format!("delta_type takes one of {codes}, not {text:?}")
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Image {
    After,
    Before,
    /// Record mode `X` with no counter to confirm it: a before image or, in some extractors, a cancelled document.
    Cancelled,
    Additive,
    Delete,
    Reverse,
    /// Change mode `D` alone, which stands for both of the above.
    Gone,
}

impl Image {
    fn of(record_mode: &str, change_mode: &str, count: f64) -> Option<Self> {
        Some(match (record_mode, change_mode) {
            (_, mode) if !matches!(mode, "" | "C" | "U" | "D") => return None,
            ("D", _) => Self::Delete,
            ("R", _) => Self::Reverse,
            ("" | "X", "D") => Self::Gone,
            ("" | "X", "U") if count < 0.0 => Self::Before,
            ("X", _) => Self::Cancelled,
            ("A", _) => Self::Additive,
            ("", "U") if count == 0.0 => Self::Additive,
            ("" | "N", _) => Self::After,
            _ => return None,
        })
    }
}

/// Reads the marks on a source's rows.
#[derive(Clone, Debug)]
pub struct Images {
    source: String,
    delta_type: Option<DeltaType>,
    record_mode: Option<String>,
}

impl Images {
    /// For the rows of `source`, which have `schema`. `record_mode` names the field that holds the record mode, where
    /// the source says so itself; else it is `ROCANCEL` or `RECORDMODE`, if there is one.
    pub fn new(source: &str, schema: &Schema, delta_type: Option<DeltaType>, record_mode: Option<&str>) -> Self {
        let usual = || RECORD_MODES.into_iter().find(|name| schema.index_of(name).is_ok());
        let record_mode = record_mode.filter(|name| !name.is_empty()).or_else(usual).map(str::to_lowercase);
        Self { source: source.into(), delta_type, record_mode }
    }

    /// The columns that [`effects`](Self::effects) reads, if the source has them.
    pub fn marks(&self) -> Vec<&str> {
        self.record_mode.as_deref().into_iter().chain([CHANGE_MODE, ENTITY_COUNTER]).collect()
    }

    pub fn is_additive(&self) -> bool {
        self.delta_type.is_some_and(DeltaType::is_additive)
    }

    /// Refuses to merge rows that could be read in two ways. Call it before SAP is asked for any.
    pub fn check_unambiguous(&self, key_figures: &[String]) -> Result<(), Error> {
        let doubt = match (&self.record_mode, key_figures.first()) {
            _ if self.delta_type.is_some() => return Ok(()),
            (Some(field), _) => format!("the record mode {}", field.to_uppercase()),
            (None, Some(figure)) => format!("key figures such as {}", figure.to_uppercase()),
            (None, None) => return Ok(()),
        };
        Err(Error::Config(format!(
            "{} has {doubt}, so its rows may replace values or add to them; {DELTA_TYPE_REMEDY}",
            self.source
        )))
    }

    /// The effect of each row. A mark that is unknown, or that the delta type rules out, is an error.
    pub fn effects(&self, batch: &RecordBatch) -> Result<Vec<Effect>, Error> {
        self.each(batch, |image| self.effect(image))
    }

    /// For each row, whether it marks a deletion, whose fields may be blank but for the key.
    pub fn deletions(&self, batch: &RecordBatch) -> Result<Vec<bool>, Error> {
        self.each(batch, |image| Ok(matches!(image, Some(Image::Delete | Image::Reverse | Image::Gone))))
    }

    fn each<T>(
        &self,
        batch: &RecordBatch,
        read: impl Fn(Option<Image>) -> Result<T, &'static str>,
    ) -> Result<Vec<T>, Error> {
        let column = |name: Option<&str>, data_type: DataType| match name.and_then(|name| batch.column_by_name(name)) {
            Some(column) => cast(column, &data_type),
            None => Ok(arrow::array::new_null_array(&data_type, batch.num_rows())),
        };
        let record_modes = column(self.record_mode.as_deref(), DataType::Utf8)?;
        let change_modes = column(Some(CHANGE_MODE), DataType::Utf8)?;
        let counts = column(Some(ENTITY_COUNTER), DataType::Float64)?;
        let (record_modes, change_modes) = (record_modes.as_string::<i32>(), change_modes.as_string::<i32>());
        let counts = counts.as_primitive::<Float64Type>();
        let row = |row| {
            let (record_mode, change_mode) = (record_modes.value(row).trim(), change_modes.value(row).trim());
            let count = if counts.is_null(row) { 1.0 } else { counts.value(row) };
            read(Image::of(record_mode, change_mode, count)).map_err(|problem| Error::Unreadable {
                table: self.source.clone(),
                reason: format!(
                    "a row with record mode '{record_mode}', change mode '{change_mode}' and counter {count} \
                     {problem}; {DELTA_TYPE_REMEDY}"
                ),
            })
        };
        (0..batch.num_rows()).map(row).collect()
    }

    fn effect(&self, image: Option<Image>) -> Result<Effect, &'static str> {
        use DeltaType::{Additive, AdditiveAndDelete, After, BeforeAndAfter};
        Ok(match (image.ok_or("is no known change image")?, self.delta_type) {
            (Image::Delete, _) | (Image::Gone, Some(AdditiveAndDelete)) => Effect::Delete,
            (_, Some(Additive | AdditiveAndDelete)) => Effect::Add,
            (Image::Reverse | Image::Gone, _) => Effect::Delete,
            (Image::After, _) | (Image::Cancelled, Some(After)) => Effect::Upsert,
            (Image::Before, None | Some(BeforeAndAfter)) | (Image::Cancelled, Some(BeforeAndAfter)) => Effect::Skip,
            (Image::Before, Some(After)) => return Err("is a before image, which this delta_type does not have"),
            (Image::Cancelled, None) => return Err("is a before image or a cancelled document"),
            (Image::Additive, _) => return Err("is an additive image, which needs the delta_type ADD or ADDD"),
        })
    }
}

const DELTA_TYPE_REMEDY: &str = "set delta_type to the DataSource's delta process (field DELTA of table ROOSOURCE; \
    AIMD for a CDS view, CUBE for an InfoCube), or keep the raw changes with write = \"append\"";
