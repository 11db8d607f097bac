//! Tests each step of access to a system, and says what to ask its administrator for. It only reads.

mod authority;
mod self_test;

use std::sync::Arc;

use serde::Serialize;

use super::table::read_functions;
use super::{Error, Scan, System, spawn};
use crate::rfc::{Request, RfcError};

/// What Spile itself reads, and what for. A system is of use without them.
const HELPING_TABLES: [(&str, &str); 3] = [
    ("DD02V", "`spile tables`"),
    ("TCURX", "adjust_currency_decimals"),
    ("CDHDR", "incremental loads by change documents"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// Some uses are affected.
    Warning,
    Failed,
}

/// One step. It holds no password, and nothing from a table's rows.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub step: String,
    pub verdict: Verdict,
    pub text: String,
}

impl Finding {
    pub fn new(step: impl Into<String>, verdict: Verdict, text: impl Into<String>) -> Self {
        Self { step: step.into(), verdict, text: text.into() }
    }

    /// Good news, or else the error at the given verdict.
    pub fn of(step: impl Into<String>, outcome: Result<String, Error>, otherwise: Verdict) -> Self {
        match outcome {
            Ok(text) => Self::new(step, Verdict::Ok, text),
            Err(error) => Self::new(step, otherwise, without_values(&error)),
        }
    }
}

/// Errors may quote a key or a value.
fn without_values(error: &Error) -> String {
    match (error, error.rfc()) {
        (Error::Value { table, field, .. }, _) => format!("{table}.{field} holds a value that cannot be read exactly"),
        (_, Some(RfcError::Dump { function, id, .. })) => {
            RfcError::Dump { function: function.clone(), id: id.clone(), text: String::new() }.to_string()
        }
        (_, Some(RfcError::Exception { function, key, .. })) => format!("{function} raised {key}"),
        (_, Some(error)) => error.to_string(),
        _ => error.to_string(),
    }
}

impl System {
    /// Hands each finding to `each` as it is made. `tables` are those that the user means to read.
    pub async fn check(self: &Arc<Self>, tables: &[String], mut each: impl FnMut(Finding) + Send) {
        let may_go_on = self.check_rfc(tables, &mut each).await;
        if may_go_on {
            each(self.check_odata().await);
        }
        each(self.check_encryption());
    }

    /// False after a refused logon, since each further try brings the user closer to being locked.
    async fn check_rfc(self: &Arc<Self>, tables: &[String], each: &mut (impl FnMut(Finding) + Send)) -> bool {
        let (system, destination) = (self.clone(), self.pool.destination());
        let ping = spawn(async move { system.pool.call(&Request::new("RFCPING")).await }).await;
        let reached = Finding::new("network", Verdict::Ok, destination.way.to_string());
        match ping {
            Ok(_) | Err(RfcError::NotAuthorized { .. }) => each(reached),
            Err(error @ RfcError::Logon { .. }) => {
                let ask = "ask the SAP administrator for an unlocked user of the type System (transaction SU01)";
                each(reached);
                each(Finding::new("logon", Verdict::Failed, format!("{error}; if they are right, {ask}")));
                return false;
            }
            // A system that is meant for OData alone has no need of RFC over SOAP.
            Err(error) => {
                let verdict =
                    if matches!(error, RfcError::Service { .. }) { Verdict::Warning } else { Verdict::Failed };
                each(Finding::new("network", verdict, error.to_string()));
                return true;
            }
        }
        let user = if destination.user.is_empty() { "single sign-on" } else { &destination.user };
        each(Finding::new("logon", Verdict::Ok, format!("{user} in client {}", destination.client)));
        each(Finding::of("release", self.release().await, Verdict::Failed));
        let authority = spawn(authority::functions(self.clone())).await;
        let is_denied = authority.verdict == Verdict::Failed;
        each(authority);
        if is_denied {
            return true;
        }
        let functions = Finding::of("read functions", spawn(read_functions(self.clone())).await, Verdict::Failed);
        let can_read = functions.verdict == Verdict::Ok;
        each(functions);
        if can_read {
            self.check_tables(tables, each).await;
            self.check_deltaq().await.into_iter().for_each(each);
        }
        true
    }

    async fn check_tables(self: &Arc<Self>, tables: &[String], each: &mut (impl FnMut(Finding) + Send)) {
        let wanted = tables.iter().map(|table| (table.to_uppercase(), None));
        let helping = HELPING_TABLES.map(|(table, purpose)| (table.to_string(), Some(purpose)));
        let mut readable = Vec::new();
        for (name, purpose) in wanted.chain(helping) {
            let outcome = self.read_one_row(&name).await;
            // Without the function, every table would fail in the same way.
            if let Err(error) = &outcome
                && matches!(error.rfc(), Some(RfcError::NotAuthorized { .. }))
            {
                return each(Finding::new("authorisation", Verdict::Failed, without_values(error)));
            }
            readable.extend(outcome.is_ok().then(|| name.clone()));
            let mut finding = Finding::of(format!("table {name}"), outcome, Verdict::Failed);
            if let (Some(purpose), Verdict::Failed) = (purpose, finding.verdict) {
                finding = Finding::new(finding.step, Verdict::Warning, format!("for {purpose}: {}", finding.text));
            }
            each(finding);
        }
        let clock = self.clock().await.map(|clock| format!("{}, which is {} UTC", clock.local, clock.utc));
        each(Finding::of("clock", clock, Verdict::Warning));
        if let Some(name) = readable.first() {
            each(Finding::of("generation", self_test::generation(self, name).await, Verdict::Failed));
            each(Finding::of("self-test", self_test::run(self, name).await, Verdict::Failed));
        }
    }

    async fn read_one_row(self: &Arc<Self>, name: &str) -> Result<String, Error> {
        let scan =
            Scan { limit: Some(1), reports: false, ..Scan::new(self.table(name).await?, vec![0], self.options()) };
        futures::StreamExt::next(&mut scan.start(1).remove(0)).await.transpose()?;
        Ok("may be read".into())
    }

    async fn check_odata(self: &Arc<Self>) -> Finding {
        if self.http().is_err_and(|error| error.is_config()) {
            return Finding::new("OData catalog", Verdict::Ok, "not tested, since the system has no url");
        }
        let services = self.services().await.map(|services| format!("{} services", services.len()));
        let mut finding = Finding::of("OData catalog", services, Verdict::Warning);
        if finding.verdict != Verdict::Ok {
            finding.text += "; to list services, ask the SAP administrator to activate \
                /sap/opu/odata/IWFND/CATALOGSERVICE;v=2 (transaction SICF), and for S_SERVICE on \
                /IWFND/SG_MED_CATALOG_0002 (TADIR R3TR IWSG)";
        }
        finding
    }

    fn check_encryption(&self) -> Finding {
        let is_plain_http = self.http().is_ok_and(|http| http.url("/").scheme() != "https");
        let (verdict, text) = match (self.is_encrypted(), is_plain_http) {
            (true, false) => (Verdict::Ok, "the link is encrypted"),
            (_, true) if self.is_encrypted() || self.pool.destination().web.is_some() => (
                Verdict::Warning,
                "url is plain HTTP, so the password and the data can be read on their way; ask the SAP administrator \
                 for the HTTPS port (transaction SMICM)",
            ),
            _ => (
                Verdict::Warning,
                "RFC is not encrypted, so the password and the data can be read on their way; ask the SAP \
                 administrator for SNC (snc_partnername) or WebSocket RFC (wshost)",
            ),
        };
        Finding::new("encryption", verdict, text)
    }
}
