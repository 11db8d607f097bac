//! A system's services and extractors, as rows to show.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use regex::RegexBuilder;

use super::Spile;
use super::dictionary::texts;
use crate::source::{Error, System, odp};

struct Entry {
    kind: &'static str,
    service: String,
    name: String,
    has_delta: Option<bool>,
    text: String,
}

/// Those whose service, name or text fits `pattern`, in any case. `*` stands for any text; a pattern without one is
/// looked for anywhere.
pub async fn sources(spile: &Spile, system: &str, pattern: Option<&str>) -> Result<RecordBatch, Error> {
    let parts = Vec::from_iter(pattern.unwrap_or_default().split('*').map(regex::escape));
    let pattern = if parts.len() > 1 { format!("^{}$", parts.join(".*")) } else { parts.concat() };
    let pattern = RegexBuilder::new(&pattern).case_insensitive(true).build();
    let pattern = pattern.map_err(|_| Error::Config("the pattern is too long".into()))?;

    let system = spile.system(system)?;
    let datasources = if system.has_deltaq() { system.datasources().await? } else { Vec::new() };
    let mut entries = over_odata(&system).await.or_else(|error| system.without_odata(error))?;
    entries.extend(datasources.into_iter().map(|it| Entry {
        kind: "datasource",
        service: String::new(),
        name: it.name,
        has_delta: Some(!it.delta.is_empty()),
        text: it.text,
    }));
    entries.retain(|entry| [&entry.service, &entry.name, &entry.text].iter().any(|text| pattern.is_match(text)));
    let columns = [
        ("kind", texts(&entries, |entry| entry.kind.into())),
        ("service", texts(&entries, |entry| entry.service.clone())),
        ("name", texts(&entries, |entry| entry.name.clone())),
        ("delta", Arc::new(BooleanArray::from_iter(entries.iter().map(|entry| entry.has_delta)))),
        ("text", texts(&entries, |entry| entry.text.clone())),
    ];
    Ok(RecordBatch::try_from_iter(columns)?)
}

async fn over_odata(system: &Arc<System>) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    for (listed, odps) in odp::find(system).await? {
        let service = odp::address(&listed);
        let entry = |kind, name: &str, has_delta, text: &str| Entry {
            kind,
            service: service.clone(),
            name: name.into(),
            has_delta,
            text: text.into(),
        };
        entries.push(entry("service", &listed.name, None, &listed.description));
        entries
            .extend(odps.iter().map(|odp| entry("odp", odp.name(), Some(odp.has_delta()), &odp.entities.set().label)));
    }
    Ok(entries)
}
