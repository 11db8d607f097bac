//! The connection between a source system and the BW system that Spile stands for.

use std::sync::Arc;

use crate::config::Name;
use crate::source::{Error, System};

/// A row of RSBASIDOC, which `RSAP_BIW_CONNECT_40` writes.
#[derive(Debug)]
pub struct Partner {
    pub(super) system: Arc<System>,
    /// The logical system of the logon client.
    pub(super) source: String,
    /// Spile's logical system.
    pub receiver: String,
    /// The type of data IDocs.
    pub(super) idoc_type: String,
    /// Starts the names of transfer structures.
    pub(super) prefix: String,
}

impl Partner {
    pub async fn of(system: &Arc<System>) -> Result<Arc<Self>, Error> {
        let (name, client) = (system.name(), system.client());
        let receiver = system.config.deltaq.logical_system.clone().ok_or_else(|| {
            Error::Config(format!(
                "[systems.{name}]: logical_system is missing; DeltaQ needs the name under which SAP knows Spile as a \
                 BW system"
            ))
        })?;
        let missing = |problem| Error::DeltaQ(format!("{name}: {problem}; `spile check {name}` tests every step"));
        let source = system.rows("T000", ["LOGSYS"], &[("MANDT", client)]).await?.pop().filter(|[it]| !it.is_empty());
        let [source] =
            source.ok_or_else(|| missing(format!("client {client} has no logical system; assign one in SCC4")))?;
        let key = [("SLOGSYS", source.as_str()), ("RLOGSYS", &receiver)];
        match system.rows("RSBASIDOC", ["OBJSTAT", "BIDOCTYP", "TSPREFIX"], &key).await?.pop() {
            Some([state, idoc_type, prefix]) if state == "ACT" => {
                Ok(Arc::new(Self { system: system.clone(), source, receiver, idoc_type, prefix }))
            }
            Some(_) => {
                Err(missing(format!("the BW system {receiver} is not active; run RSAS_RBWBCRL_STORE for it in SE37")))
            }
            None => Err(missing(format!("{receiver} is not connected to {source}; run RSAP_BIW_CONNECT_40 in SE37"))),
        }
    }

    /// What the profile calls something.
    pub(super) fn name(&self, name: Name) -> &str {
        self.system.config.deltaq.profile.get(name)
    }

    /// The error for a name of the profile that `place` does not have.
    pub(super) fn mismatch(&self, name: Name, place: &str) -> Error {
        let system = self.system.name();
        Error::DeltaQ(format!(
            "{system}: {place} has no {}, so nothing was requested. SAP does not publish this name: find the right \
             one with `spile check {system} --save-metadata FILE`, and set it as {} in [systems.{system}]",
            self.name(name),
            name.key()
        ))
    }

    /// Like [`System::rows`], for a table whose columns the profile names.
    pub(super) async fn assumed_rows<const N: usize>(
        &self,
        table: &str,
        columns: [Name; N],
        having: &[(&str, &str)],
    ) -> Result<Vec<[String; N]>, Error> {
        let known = self.system.table(table).await?;
        match columns.into_iter().find(|&name| known.column(self.name(name)).is_err()) {
            Some(name) => Err(self.mismatch(name, &format!("the table {table}"))),
            None => self.system.rows(table, columns.map(|name| self.name(name)), having).await,
        }
    }
}

impl System {
    pub fn has_deltaq(&self) -> bool {
        self.config.deltaq.logical_system.is_some()
    }

    /// What a list goes on with when its part over OData fails: nothing, if it has a part by DeltaQ.
    pub fn without_odata<T: Default>(&self, error: Error) -> Result<T, Error> {
        if !self.has_deltaq() {
            return Err(error);
        } else if !error.is_config() {
            self.report.notice(format!("nothing is listed over OData: {error}"));
        }
        Ok(T::default())
    }
}
