//! The settings of an `odp` job.

use super::{Delivery, Extracting, Keys, Kind, Source};
use crate::config::ConfigError;

pub(super) const KIND: Kind = Kind {
    key: "odp",
    keys: &[
        "update_mode",
        "extract_data_on_delta_init",
        "subscription_suffix",
        "subscribers",
        "selections",
        "send_selections",
        "delta_type",
        "key_figures",
        "hierarchy_name",
        "hierarchy_property",
        "hierarchy_shape",
        "hierarchy_levels",
        "hierarchy_language",
        "hierarchy_texts",
        "hierarchy_intervals",
    ],
    label: "ODP",
    object: &["odp", "entity_set"],
    read,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OdpMode {
    Full,
    Delta,
    Recovery,
}

const MODES: [(&str, OdpMode); 7] = [
    ("full", OdpMode::Full),
    ("delta", OdpMode::Delta),
    ("recovery", OdpMode::Recovery),
    ("repeat", OdpMode::Recovery),
    ("F", OdpMode::Full),
    ("D", OdpMode::Delta),
    ("R", OdpMode::Recovery),
];

#[derive(Clone, Debug)]
pub struct OdpSource {
    /// The suffix's own, if it has one.
    pub service: String,
    pub entity_set: String,
    /// In upper case; empty if there is none.
    pub suffix: String,
    pub mode: OdpMode,
    /// Whether `write` and `format` are left to their defaults.
    pub writes_by_default: bool,
    pub lands_initial_load: bool,
    /// Whether selections go to SAP. By default, those do that lose no change by it.
    pub sends_selections: Option<bool>,
    pub extracting: Extracting,
    /// The property that names a row's hierarchy.
    pub hierarchy_property: Option<String>,
    /// The entity sets of a hierarchy's further segments.
    pub hierarchy_texts: Option<String>,
    pub hierarchy_intervals: Option<String>,
}

impl OdpSource {
    pub(super) fn delivery(&self) -> Delivery {
        if self.mode == OdpMode::Full { Delivery::All } else { Delivery::Delta }
    }
}

fn suffix(keys: &Keys) -> Result<String, ConfigError> {
    Ok(keys.text("subscription_suffix")?.unwrap_or_default().to_uppercase())
}

/// The suffix's entry in `subscribers`, with its own `service` or `system`.
pub(super) fn subscriber<'a>(keys: &Keys<'a>) -> Result<Option<Keys<'a>>, ConfigError> {
    let (suffix, all) = (suffix(keys)?, keys.named_sections("subscribers", &["service", "system"])?);
    Ok(all.into_iter().find(|(name, _)| name.to_uppercase() == suffix).map(|(_, subscriber)| subscriber))
}

fn read(keys: &Keys) -> Result<Source, ConfigError> {
    let odp = keys.section("odp", &["service", "entity_set"])?.ok_or_else(|| keys.error("odp", "is missing"))?;
    let own_service = subscriber(keys)?.map(|keys| keys.text("service")).transpose()?.flatten();
    let (mode, extracting) = (keys.choice("update_mode", &MODES)?.unwrap_or(OdpMode::Full), Extracting::read(keys)?);
    if extracting.hierarchies.is_none() {
        keys.refuse(&["hierarchy_property", "hierarchy_texts", "hierarchy_intervals"], "needs hierarchy_name")?;
    } else if mode != OdpMode::Full {
        return Err(keys.error("update_mode", "must be \"full\" for a hierarchy, which has no delta"));
    }
    Ok(Source::Odp(OdpSource {
        service: own_service.map_or_else(|| odp.required("service"), Ok)?,
        entity_set: odp.required("entity_set")?,
        suffix: suffix(keys)?,
        mode,
        writes_by_default: !keys.has("write") && !keys.has("format"),
        lands_initial_load: keys.flag("extract_data_on_delta_init")?.unwrap_or(true),
        sends_selections: keys.flag("send_selections")?,
        extracting,
        hierarchy_property: keys.text("hierarchy_property")?,
        hierarchy_texts: keys.text("hierarchy_texts")?,
        hierarchy_intervals: keys.text("hierarchy_intervals")?,
    }))
}
