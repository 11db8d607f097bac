//! A destination in `sapnwrfc.ini`, the file in which SAP's own clients keep theirs.

use std::path::PathBuf;

use super::keys::Keys;
use super::{Settings, system, way};

pub(super) const KEYS: [&str; 2] = ["dest", "ini_file"];
const FILE: &str = "sapnwrfc.ini";
/// Keys that mean the same here, beside those of the ways in. All others tune SAP's library, and are passed over.
const SAME: [&str; 6] = ["client", "user", "lang", "gwhost", "gwserv", "program_id"];

/// A system's own keys, laid over those of the destination that it names.
pub(super) fn complete(own: &Keys) -> Result<Settings, String> {
    let Some(name) = own.text("dest") else {
        return own.text("ini_file").map_or(Ok(own.settings.clone()), |_| Err("ini_file needs dest".into()));
    };
    let place = own.path("ini_file").or_else(|| std::env::var_os("RFC_INI").map(PathBuf::from));
    let place = place.unwrap_or(own.folder.join(FILE));
    let file = if place.is_dir() { place.join(FILE) } else { place };
    let shown = file.display();
    let bytes = std::fs::read(&file).map_err(|error| format!("cannot read {shown}: {error}; name it as ini_file"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut settings = destination(&text, name).map_err(|problem| format!("{shown} {problem}"))?;
    // These files often name a library for all destinations, of which only some use it.
    let asks_for_snc = |key: &str| key == "snc_partnername" || key == "snc_mode";
    if !settings.keys().chain(own.settings.keys()).any(|key| asks_for_snc(key)) {
        settings.retain(|key, _| !key.starts_with("snc_"));
    }
    let mut overlay = own.settings.clone();
    overlay.remove("dest");
    system::overlay(&mut settings, overlay);
    match settings.iter().find(|(_, value)| value.contains(char::REPLACEMENT_CHARACTER)) {
        Some((key, _)) => Err(format!("the {key} of {name} in {shown} is not UTF-8; save the file as UTF-8")),
        None => Ok(settings),
    }
}

/// An entry starts at `DEST=name`, or at `DEFAULT` for the keys that all share.
fn destination(text: &str, name: &str) -> Result<Settings, String> {
    let (mut entries, ways) = (vec![("DEFAULT", Settings::new())], way::keys());
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
        let key = match key.as_str() {
            "dest" | "default" => {
                entries.push((if key == "dest" { value } else { "DEFAULT" }, Settings::new()));
                continue;
            }
            "passwd" => "password",
            "r3name" => "sysid",
            key if SAME.contains(&key) || ways.contains(&key) => key,
            _ => continue,
        };
        let (_, entry) = entries.last_mut().expect("there is a first entry");
        // A host may have its route before it.
        match value.to_ascii_uppercase().rfind("/H/").filter(|_| matches!(key, "ashost" | "mshost")) {
            Some(at) => {
                entry.insert(key.into(), value[at + 3..].into());
                entry.extend((at > 0).then(|| ("saprouter".into(), value[..at].into())));
            }
            None => entry.extend((!value.is_empty()).then(|| (key.into(), value.into()))),
        }
    }
    let named = |wanted| entries.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(wanted));
    let mut settings = Settings::new();
    named("DEFAULT").chain(named(name)).for_each(|(_, entry)| system::overlay(&mut settings, entry.clone()));
    match named(name).count() {
        1 => Ok(settings),
        0 => {
            let names: Vec<_> = entries.iter().map(|(name, _)| *name).filter(|&name| name != "DEFAULT").collect();
            Err(format!("has no DEST={name}; its destinations are [{}]", names.join(", ")))
        }
        _ => Err(format!("has DEST={name} more than once")),
    }
}
