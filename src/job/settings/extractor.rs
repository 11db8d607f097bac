//! The settings that all jobs on an extractor share, whichever way it is read.

use std::str::FromStr;

use super::Keys;
use crate::abap::Selection;
use crate::config::ConfigError;
use crate::source::hierarchy::{Levels, Shape};
use crate::source::images::DeltaType;

type Result<T> = std::result::Result<T, ConfigError>;

#[derive(Clone, Debug)]
pub struct Extracting {
    /// With the values as typed.
    pub selections: Vec<Selection>,
    /// Whether a parameter or an expression stands in them.
    pub has_dynamic_selections: bool,
    pub delta_type: Option<DeltaType>,
    /// The fields that an additive delta adds up. Empty to go by the source.
    pub key_figures: Vec<String>,
    pub hierarchies: Option<Hierarchies>,
}

#[derive(Clone, Debug)]
pub struct Hierarchies {
    /// One or more.
    pub names: Vec<String>,
    pub shape: Shape,
    /// SAP's one-letter key.
    pub language: Option<char>,
}

impl Extracting {
    pub(super) fn read(keys: &Keys) -> Result<Self> {
        Ok(Self {
            selections: selections(keys)?,
            has_dynamic_selections: keys.is_dynamic("selections"),
            delta_type: worded(keys, "delta_type")?,
            key_figures: keys.columns("key_figures")?,
            hierarchies: hierarchies(keys)?,
        })
    }
}

/// A value whose type words its own refusal.
fn worded<T: FromStr<Err = String>>(keys: &Keys, key: &str) -> Result<Option<T>> {
    let refused = |problem: String| match problem.strip_prefix(key) {
        Some(rest) => keys.error(key, rest.trim_start()),
        None => keys.error(key, format!("is not valid: {problem}")),
    };
    keys.text(key)?.map(|text| text.parse().map_err(refused)).transpose()
}

pub(super) fn selections(job: &Keys) -> Result<Vec<Selection>> {
    let mut all = Vec::new();
    for keys in job.sections("selections", &["field", "sign", "option", "low", "high"])? {
        let (field, sign, option) = (keys.required("field")?, keys.text("sign")?, keys.text("option")?);
        let low = keys.section.get("low").ok_or_else(|| keys.error("low", "is missing; \"\" selects a blank field"))?;
        // A comma is part of a value, unless a list is asked for.
        let is_list = option.as_ref().is_some_and(|option| option.eq_ignore_ascii_case("in"));
        let lows = if is_list { keys.list("low")? } else { keys.scope.value(low)?.among_others() };
        let high = keys.text("high")?;
        let rows = Selection::rows(&field, sign.as_deref(), option.as_deref(), &lows, high.as_deref());
        all.extend(rows.map_err(|problem| job.error("selections", format!("is not valid: {problem}")))?);
    }
    Ok(all)
}

fn hierarchies(keys: &Keys) -> Result<Option<Hierarchies>> {
    let names = keys.columns("hierarchy_name")?;
    if names.is_empty() {
        if keys.is_dynamic("hierarchy_name") {
            return Err(keys.error("hierarchy_name", "is empty; name one hierarchy or more"));
        }
        return keys.refuse(&["hierarchy_shape", "hierarchy_levels"], "needs hierarchy_name").map(|()| None);
    }
    let levels = keys.section("hierarchy_levels", &["count", "leaves_only", "texts", "fill"])?;
    let shape = match (worded(keys, "hierarchy_shape")?, levels) {
        (None | Some(Shape::Levels(_)), Some(keys)) => Shape::Levels(Levels {
            count: keys.number("count", 1..=99)?.unwrap_or(Levels::default().count),
            leaves_only: keys.flag("leaves_only")?.unwrap_or(false),
            texts: keys.flag("texts")?.unwrap_or(false),
            fill: keys.flag("fill")?.unwrap_or(false),
        }),
        (shape, _) => shape.unwrap_or_default(),
    };
    let form = "a two-letter code such as \"EN\", or SAP's one-letter key";
    let language = keys.parsed("hierarchy_language", form, |text| crate::config::language(text).ok())?;
    Ok(Some(Hierarchies { names, shape, language }))
}
