//! Systems in environment variables: `SPILE_SYSTEMS_ERP_ASHOST` is `ashost` of `[systems.erp]`.

use std::collections::BTreeMap;

use super::{ConfigError, Settings, system};

const PREFIX: &str = "SPILE_SYSTEMS_";

/// The keys that this process's variables set, by system. An empty variable sets nothing.
pub(super) fn systems() -> Result<BTreeMap<String, Settings>, String> {
    let mut systems = BTreeMap::<_, Settings>::new();
    for (variable, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let variable = variable.to_string_lossy();
        let Some(rest) = variable.strip_prefix(PREFIX).map(str::to_lowercase) else { continue };
        // Names and keys may both hold underscores. The longest key wins.
        let mut cuts = rest.match_indices('_').filter(|&(at, _)| at > 0).map(|(at, _)| (&rest[..at], &rest[at + 1..]));
        let Some((name, key)) = cuts.clone().find(|(_, key)| system::is_key(key)) else {
            let problem = cuts.next().and_then(|(_, key)| system::check_key(key).err());
            return Err(format!("{variable}: {}", problem.unwrap_or(format!("write {PREFIX}<NAME>_<KEY>"))));
        };
        let value = value.to_str().ok_or_else(|| format!("{variable} is not UTF-8"))?;
        systems.entry(name.into()).or_default().insert(key.into(), value.trim_end_matches(['\r', '\n']).into());
    }
    Ok(systems)
}

/// A problem of a system that has keys from variables.
pub(super) fn blame(system: &str, problem: &str) -> ConfigError {
    ConfigError(format!("[systems.{system}], with the variables {PREFIX}{}_*: {problem}", system.to_uppercase()))
}
