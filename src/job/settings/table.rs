//! The settings of a `table` job.

use std::time::Duration;

use super::{Delivery, Keys, Kind, Source, Where};
use crate::config::ConfigError;

pub(super) const KIND: Kind =
    Kind { key: "table", keys: &["where", "incremental"], label: "Table", object: &["table"], read };

const INCREMENTAL_KEYS: [&str; 8] =
    ["created", "changed", "timestamp", "change_documents", "object_id", "parent", "on", "overlap"];

/// All of SAP's names here are in upper case.
#[derive(Clone, Debug)]
pub struct TableSource {
    pub name: String,
    /// The key `where`.
    pub filter: Option<Where>,
    pub incremental: Option<Incremental>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incremental {
    /// Of the parent if there is one, else of the table itself.
    pub changes: Changes,
    pub parent: Option<Parent>,
    /// How far a run reaches back before the last one's mark.
    pub overlap: Option<Duration>,
}

/// How a table tells which of its rows are new or changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Changes {
    /// DATS fields, at least one.
    Dates {
        created: Option<String>,
        changed: Vec<String>,
    },
    Timestamp(String),
    /// CDHDR's entries of one OBJECTCLAS. `object_id` is empty where the job leaves it to the table's key.
    Documents {
        class: String,
        object_id: Vec<String>,
        created: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parent {
    pub table: String,
    /// The fields that both tables share. Empty for the parent's key.
    pub on: Vec<String>,
}

impl TableSource {
    pub(super) fn delivery(&self) -> Delivery {
        match (&self.incremental, &self.filter) {
            (Some(_), _) => Delivery::Incremental,
            (None, Some(filter)) if filter.is_dynamic() => Delivery::Window,
            _ => Delivery::All,
        }
    }
}

fn read(keys: &Keys) -> Result<Source, ConfigError> {
    let name = keys.required("table")?.to_uppercase();
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_/$".contains(c)) {
        return Err(keys.error("table", format!("takes the bare name of a table or view, such as VBAK, not {name:?}")));
    }
    Ok(Source::Table(TableSource { name, filter: Where::read(keys)?, incremental: incremental(keys)? }))
}

fn incremental(job: &Keys) -> Result<Option<Incremental>, ConfigError> {
    if matches!(job.flag("incremental"), Ok(Some(false))) {
        return Ok(None);
    }
    let Some(keys) = job.section("incremental", &INCREMENTAL_KEYS)? else { return Ok(None) };
    let (created, changed) = (keys.field("created")?, keys.fields("changed")?);
    let changes = match (keys.field("timestamp")?, keys.field("change_documents")?) {
        (Some(field), _) => {
            keys.refuse(&["created", "changed", "change_documents"], "does not go with timestamp; give one of them")?;
            Changes::Timestamp(field)
        }
        (None, Some(class)) => {
            keys.refuse(&["changed"], "does not go with change_documents; give one of them")?;
            Changes::Documents { class, object_id: keys.fields("object_id")?, created }
        }
        _ if created.is_some() || !changed.is_empty() => Changes::Dates { created, changed },
        // An overlap in [defaults] is for the jobs that are incremental.
        _ if !job.is_own("incremental") && !keys.has("parent") => return Ok(None),
        _ => {
            let whose = if keys.has("parent") { "the parent's " } else { "" };
            return Err(
                job.error("incremental", format!("needs {whose}created, changed, timestamp or change_documents"))
            );
        }
    };
    if !matches!(changes, Changes::Documents { .. }) {
        keys.refuse(&["object_id"], "needs change_documents")?;
    }
    let on = keys.fields("on")?;
    let parent = keys.field("parent")?.map(|table| Parent { table, on });
    if parent.is_none() {
        keys.refuse(&["on"], "needs parent")?;
    }
    Ok(Some(Incremental { changes, parent, overlap: keys.duration("overlap")? }))
}
