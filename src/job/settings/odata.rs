//! The settings of an `odata` job.

use super::{Delivery, Keys, Kind, Source, extractor};
use crate::abap::Selection;
use crate::config::ConfigError;

pub(super) const KIND: Kind =
    Kind { key: "odata", keys: &["selections", "update_mode"], label: "OData", object: &["odata", "entity_set"], read };

#[derive(Clone, Debug)]
pub struct ODataSource {
    pub service: String,
    pub entity_set: String,
    /// Whether the service's delta links are followed.
    pub is_delta: bool,
    /// With the values as typed.
    pub selections: Vec<Selection>,
    /// Whether a parameter or an expression stands in them.
    pub has_dynamic_selections: bool,
}

impl ODataSource {
    pub(super) fn delivery(&self) -> Delivery {
        match (self.is_delta, self.has_dynamic_selections) {
            (true, _) => Delivery::Delta,
            (false, true) => Delivery::Window,
            (false, false) => Delivery::All,
        }
    }
}

fn read(keys: &Keys) -> Result<Source, ConfigError> {
    let odata = keys.section("odata", &["service", "entity_set"])?.ok_or_else(|| keys.error("odata", "is missing"))?;
    let modes = [("full", false), ("delta", true), ("F", false), ("D", true)];
    // A mode in [defaults] is meant for extractors, and few plain services have a delta.
    let is_delta = keys.is_own("update_mode") && keys.choice("update_mode", &modes)?.unwrap_or(false);
    Ok(Source::OData(ODataSource {
        service: odata.required("service")?,
        entity_set: odata.required("entity_set")?,
        is_delta,
        selections: extractor::selections(keys)?,
        has_dynamic_selections: keys.is_dynamic("selections"),
    }))
}
