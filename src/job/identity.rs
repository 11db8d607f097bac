//! What a target records of where its rows come from, and the refusal of rows from elsewhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::abap::{ReadOptions, Replacement, digits_of_day};
use crate::source::{self, System};

/// The SAP system and client behind a target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The name in `spile.toml`.
    pub name: String,
    pub address: String,
    /// SAP's three letters. Empty for a source that is not read over RFC.
    pub id: String,
    pub client: String,
}

impl Origin {
    /// Asks the system for its id, over RFC.
    pub async fn of(system: &Arc<System>) -> Result<Self, source::Error> {
        let (name, client) = (system.name().into(), system.client().into());
        Ok(Self { name, address: system.address(), id: system.id().await?, client })
    }

    /// OData tells no id, so the server stands for the system. A simulator or tunnel gets a new port at each start.
    pub fn of_odata(system: &System) -> Result<Self, source::Error> {
        let (name, url) = (system.name().to_string(), system.http()?.url("/"));
        let address = match url.host_str().unwrap_or_default() {
            "localhost" | "127.0.0.1" | "[::1]" => format!("{name} on loopback"),
            _ => url.authority().into(),
        };
        Ok(Self { name, address, id: String::new(), client: system.client().into() })
    }

    /// A system with an id may be renamed or move. If it did both, only its id would tell it from a copy of itself.
    fn is_same_system(&self, other: &Self) -> bool {
        self.id == other.id && (self.address == other.address || (!self.id.is_empty() && self.name == other.name))
    }

    fn describe(&self) -> String {
        format!("{} ({})", self.name, format!("{} at {}", self.id, self.address).trim_start())
    }
}

/// All that must stay the same from one run into a target to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// None for a SQL query.
    pub origin: Option<Origin>,
    /// Such as `table VBAK`.
    pub source: String,
    /// The settings that the stored rows and the position depend on, by their key in `spile.toml`.
    pub settings: BTreeMap<String, String>,
}

impl Identity {
    pub fn new(origin: Option<Origin>, source: String) -> Self {
        Self { origin, source, settings: BTreeMap::new() }
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.insert(key.into(), value.to_string());
        self
    }

    /// Adds the options that change what a stored value reads as.
    pub fn with_rules(self, options: &ReadOptions) -> Self {
        self.with_rules_of("", options)
    }

    /// The same for one of several systems, whose keys start with `prefix`.
    pub(super) fn with_rules_of(self, prefix: &str, options: &ReadOptions) -> Self {
        let text = |replacement| match replacement {
            Replacement::Date(day) => digits_of_day(day).unwrap_or_default(),
            other => format!("{other:?}").to_lowercase(),
        };
        let rules = [
            ("converts_dates", options.dates.converts.to_string()),
            ("min_date_replacement", text(options.dates.min)),
            ("max_date_replacement", text(options.dates.max)),
            ("invalid_date_replacement", text(options.dates.invalid)),
            ("adjust_currency_decimals", options.adjust_currency_decimals.to_string()),
        ];
        rules.into_iter().fold(self, |identity, (key, value)| identity.with(&format!("{prefix}{key}"), value))
    }

    /// How this run differs from the one that wrote `stored`. A setting counts if both runs record it.
    pub(super) fn conflict(&self, stored: &Self) -> Option<String> {
        let (now, then) = (self.origin.clone().unwrap_or_default(), stored.origin.clone().unwrap_or_default());
        if self.source != stored.source {
            return Some(format!("holds {}, and this job reads {}", stored.source, self.source));
        }
        if !now.is_same_system(&then) {
            return Some(format!(
                "holds rows of the system {}, and this job reads {}",
                then.describe(),
                now.describe()
            ));
        }
        if now.client != then.client {
            return Some(format!("holds rows of client {}, and this job reads client {}", then.client, now.client));
        }
        stored.settings.iter().find_map(|(key, then)| {
            // A stored query may know its system by the client alone.
            let agrees = |now: &str| now == then || (then.starts_with("client ") && now.ends_with(then));
            let now = self.settings.get(key).filter(|now| !agrees(now))?;
            Some(format!("was loaded with {key} = {then:?}, and this job has {now:?}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, Spile};

    /// No request is made.
    fn over_odata(name: &str, url: &str) -> Identity {
        let text = format!("[systems.{name}]\nurl = '{url}'\nclient = 100\nuser = 'U'\npassword = 'p'");
        let system = Spile::new(&Config::parse(&text, None).unwrap()).system(name).unwrap();
        Identity::new(Some(Origin::of_odata(&system).unwrap()), "a set".into())
    }

    #[test]
    fn a_query_that_recorded_only_its_client_goes_on_with_that_client() {
        let query = |system| Identity::new(None, "a query".into()).with("systems.erp", system);
        let conflicts = |now, then| query(now).conflict(&query(then)).is_some();
        assert!(!conflicts("PRD client 100", "client 100"));
        assert!(conflicts("PRD client 200", "client 100") && conflicts("QAS client 100", "PRD client 100"));
    }

    #[test]
    fn another_odata_server_is_another_system_whatever_its_name() {
        let stored = over_odata("erp", "https://prod.example.com:44300");
        assert_eq!(over_odata("prod", "https://prod.example.com:44300").conflict(&stored), None);
        assert!(
            over_odata("erp", "https://qa.example.com:44300").conflict(&stored).unwrap().contains("qa.example.com")
        );
    }
}
