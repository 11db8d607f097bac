//! What SAP remembers of a receiver's requests: its inits, its last delta, its log and its jobs.

use std::sync::Arc;

use super::{DataSource, Partner};
use crate::abap::Selection;
use crate::config::Name;
use crate::source::{Error, spawn};

/// Values of TBTCO-STATUS for a job that has yet to end: released, ready, active, suspended.
const UNFINISHED: [&str; 4] = ["S", "Y", "R", "Z"];

/// A request that started the recording of changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Init {
    pub datasource: String,
    pub request: String,
    /// The last delta request, or empty.
    pub last_delta: String,
    /// In UTC, as `YYYYMMDDhhmmss`.
    pub timestamp: String,
    /// False while it runs, and after it has failed.
    pub is_complete: bool,
    pub selections: Vec<Selection>,
}

impl Partner {
    /// The inits of one DataSource or of all, for Spile's logical system.
    pub async fn inits(&self, datasource: Option<&str>) -> Result<Vec<Init>, Error> {
        let mut key = vec![("SLOGSYS", self.source.as_str()), ("RLOGSYS", &self.receiver)];
        key.extend(datasource.map(|name| ("OLTPSOURCE", name)));
        let columns = ["OLTPSOURCE", "INITRNR", "FIELDNM", "RSSIGN", "RSOPTION", "RSLOW", "RSHIGH"];
        let ranges = self.system.rows("ROOSPRMSF", columns, &key).await?;
        let init = |[datasource, request, last_delta, timestamp, state]: [String; 5]| {
            let own = ranges.iter().filter(|row| row[0] == datasource && row[1] == request).cloned();
            let selections = own.filter_map(|[_, _, field, sign, option, low, high]| {
                Some(Selection { field, excludes: sign == "E", option: option.parse().ok()?, low, high })
            });
            Init {
                selections: selections.collect(),
                datasource,
                request,
                last_delta,
                timestamp,
                is_complete: !state.is_empty(),
            }
        };
        let columns = ["OLTPSOURCE", "INITRNR", "DELTARNR", "TIMESTAMP", "INITSTATE"];
        Ok(self.system.rows("ROOSPRMSC", columns, &key).await?.into_iter().map(init).collect())
    }

    /// Whether SAP's log has a request of this id.
    pub async fn has_logged(&self, request: &str) -> Result<bool, Error> {
        let key = [(self.name(Name::LogRequest), request)];
        Ok(!self.assumed_rows("RORQSTPRMS", [Name::LogRequest], &key).await?.is_empty())
    }

    /// Whether the background job of a request has yet to end.
    pub async fn is_working_on(&self, request: &str) -> Result<bool, Error> {
        let jobs = self.system.rows("TBTCO", ["STATUS"], &[("JOBNAME", &format!("BI{request}"))]).await?;
        Ok(jobs.iter().any(|[status]| UNFINISHED.contains(&status.as_str())))
    }
}

impl DataSource {
    pub async fn inits(&self) -> Result<Vec<Init>, Error> {
        self.partner.inits(Some(&self.name)).await
    }

    /// Ends the recording of changes that `request` started. Those that were not fetched are lost.
    pub async fn delete_init(self: &Arc<Self>, request: &str) -> Result<(), Error> {
        let (this, request) = (self.clone(), request.to_owned());
        spawn(async move { this.call(Name::DeleteInitFunction, &[(Name::InitParameter, &request)]).await }).await
    }
}
