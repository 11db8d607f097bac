//! The settings of a `deltaq` job.

use std::time::Duration;

use super::{Delivery, Extracting, Keys, Kind, Source};
use crate::abap::is_digits;
use crate::config::ConfigError;
use crate::source::deltaq::{Mode, Settings};

pub(super) const KIND: Kind = Kind {
    key: "deltaq",
    keys: &[
        "update_mode",
        "selections",
        "request_id",
        "timeout",
        "accept_gaps",
        "automatic_synchronization",
        "serialization_info",
        "delta_type",
        "key_figures",
        "hierarchy_name",
        "hierarchy_class",
        "hierarchy_language",
        "hierarchy_shape",
        "hierarchy_levels",
    ],
    label: "DeltaQ",
    object: &["deltaq", "datasource"],
    read,
};

const LONGEST_REQUEST_ID: usize = 30;

#[derive(Clone, Debug)]
pub struct DeltaqSource {
    pub datasource: String,
    pub mode: Mode,
    /// In upper case.
    pub request_id: Option<String>,
    /// Without a hierarchy, since the job may name several.
    pub settings: Settings,
    pub extracting: Extracting,
    pub hierarchy_class: String,
    has_dynamic_mode: bool,
}

impl DeltaqSource {
    pub(super) fn delivery(&self) -> Delivery {
        match self.mode {
            Mode::Full if !self.has_dynamic_mode && !self.extracting.has_dynamic_selections => Delivery::All,
            // The next run may be a delta, or bring other rows.
            Mode::Full | Mode::InitNoncumulative => Delivery::Window,
            _ => Delivery::Delta,
        }
    }
}

fn read(keys: &Keys) -> Result<Source, ConfigError> {
    let own = keys.section("deltaq", &["datasource", "transfer"])?.ok_or_else(|| keys.error("deltaq", "is missing"))?;
    let mode = keys.text("update_mode")?.map(|text| text.parse().map_err(|problem| keys.error("update_mode", problem)));
    let (mode, mut extracting) = (mode.transpose()?.unwrap_or_default(), Extracting::read(keys)?);
    let default = Settings::default();
    let settings = Settings {
        transfer: own.text("transfer")?.map(|text| text.parse().map_err(|it| own.error("transfer", it))).transpose()?,
        automatic_synchronization: keys.flag("automatic_synchronization")?.unwrap_or(default.automatic_synchronization),
        timeout: timeout(keys)?.unwrap_or(default.timeout),
        accept_gaps: keys.flag("accept_gaps")?.unwrap_or(default.accept_gaps),
        serialization_info: keys.flag("serialization_info")?.unwrap_or(default.serialization_info),
        hierarchy: None,
    };
    if extracting.hierarchies.is_none() {
        keys.refuse(&["hierarchy_class"], "needs hierarchy_name")?;
    } else if mode != Mode::Full {
        return Err(keys.error("update_mode", "must be F for a hierarchy, which has no delta"));
    } else {
        keys.refuse(&["selections", "serialization_info"], "does not go with a hierarchy, which comes whole")?;
    }
    // A hierarchy's name may start with blanks, which a list of names drops.
    if let Some((hierarchies, entry)) = extracting.hierarchies.as_mut().zip(keys.entry("hierarchy_name")) {
        for typed in keys.scope.value(entry)?.among_others() {
            hierarchies
                .names
                .iter_mut()
                .filter(|name| *name == typed.trim())
                .for_each(|name| *name = typed.trim_end().into());
        }
    }
    let as_class = |text: String| if is_digits(&text) { format!("{text:0>4}") } else { text };
    let is_id = |text: &&str| text.len() <= LONGEST_REQUEST_ID && text.bytes().all(|byte| byte.is_ascii_graphic());
    let form = format!("up to {LONGEST_REQUEST_ID} ASCII characters without blanks");
    Ok(Source::Deltaq(DeltaqSource {
        datasource: own.required("datasource")?.to_uppercase(),
        mode,
        request_id: keys.parsed("request_id", &form, |text| Some(text).filter(is_id).map(str::to_uppercase))?,
        settings: Settings {
            serialization_info: settings.serialization_info && extracting.hierarchies.is_none(),
            ..settings
        },
        extracting,
        hierarchy_class: keys.text("hierarchy_class")?.map(as_class).unwrap_or_default(),
        has_dynamic_mode: keys.is_dynamic("update_mode"),
    }))
}

/// Seconds, as a system's timeout is, or a time with its unit.
fn timeout(keys: &Keys) -> Result<Option<Duration>, ConfigError> {
    let timeout = match keys.text("timeout")?.map(|text| text.parse()) {
        Some(Ok(seconds)) => Some(Duration::from_secs(seconds)),
        _ => keys.duration("timeout")?,
    };
    match timeout {
        Some(timeout) if !(1..=604_800).contains(&timeout.as_secs()) => {
            Err(keys.error("timeout", "takes from a second to a week"))
        }
        timeout => Ok(timeout),
    }
}
