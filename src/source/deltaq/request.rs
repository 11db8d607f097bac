//! The request IDoc, and the ids under which it goes out.

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::layout::{IDOC_DATA, IDOC_FUNCTION, Layout, SEGMENT};
use super::{Extraction, Mode, Partner};
use crate::config::Name;
use crate::rfc::{Request, TransactionId};
use crate::source::Error;

pub const REQUEST_TYPE: &str = "RSREQUST";
pub const HEAD: [Name; 4] = [Name::Request, Name::DataSource, Name::UpdateMode, Name::Timestamp];
pub const SELECTION: [Name; 5] =
    [Name::SelectionField, Name::SelectionSign, Name::SelectionOption, Name::SelectionLow, Name::SelectionHigh];
pub const HIERARCHY: [Name; 3] = [Name::HierarchyName, Name::HierarchyClass, Name::HierarchyLanguage];
/// The characters of a control record, EDI_DC40.
const CONTROL_WIDTH: usize = 524;
/// SAP replaces it with a number of its own.
const IDOC_NUMBER: &str = "0000000000000001";

/// The request ids that this process has given out. SAP's log has them only later.
static ISSUED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Names one request. SAP takes a ticket once, however often it is sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub request: String,
    pub(super) transaction: TransactionId,
}

impl Partner {
    /// A ticket whose request id no earlier request has, since that id alone tells their packets apart. It is `wanted`,
    /// which gets an ending if it has been used, or else `REQU_<process id>_<yyyyMMddHHmmss>`. The ids in `known`
    /// count as used even if SAP's log has been cleared.
    pub async fn ticket(&self, wanted: Option<&str>, known: &[&str]) -> Result<Ticket, Error> {
        let now = Utc::now();
        let mut attempt = 0;
        loop {
            let request = match wanted {
                Some(wanted) if attempt == 0 => wanted.into(),
                Some(wanted) => format!("{wanted:.21}_{:08X}", fastrand::u32(..)),
                None => format!(
                    "REQU_{:08X}_{}",
                    std::process::id(),
                    (now + TimeDelta::seconds(attempt)).format("%Y%m%d%H%M%S")
                ),
            };
            if !known.contains(&request.as_str())
                && ISSUED.lock().insert(format!("{} {request}", self.system.address()))
                && !self.has_logged(&request).await?
            {
                return Ok(Ticket { request, transaction: TransactionId::random() });
            }
            attempt += 1;
        }
    }
}

impl Extraction {
    /// The call that hands SAP the request. `segments` are those of [`REQUEST_TYPE`].
    pub(super) fn request(&self, segments: &[Layout], id: &str, mode: Mode, timestamp: &str) -> Result<Request, Error> {
        let (partner, now) = (&self.datasource.partner, Utc::now().format("%Y%m%d%H%M%S").to_string());
        let (logon, place) = (partner.system.pool.destination(), format!("the IDoc type {REQUEST_TYPE}"));
        let mut records = Vec::new();
        let mut add = |layout: Layout, names: &[Name], values: &[&str]| {
            let values: Vec<_> = names.iter().map(|&name| partner.name(name)).zip(values.iter().copied()).collect();
            layout.write(&values).map(|data| records.push((layout, data)))
        };
        let names = [&HEAD[..], &[Name::RequestDate, Name::RequestTime, Name::RequestUser]].concat();
        let values = [id, &self.datasource.name, mode.letter(), timestamp, &now[..8], &now[8..], &logon.user];
        add(partner.matched(&place, segments, HEAD)?.layout, &names, &values)?;
        // A delta has the selections of its inits.
        for row in self.selections.iter().filter(|_| !mode.is_delta()) {
            let values = [&row.field, row.sign(), row.option.code(), &row.low, &row.high];
            add(partner.matched(&place, segments, SELECTION)?.layout, &SELECTION, &values)?;
        }
        if let Some(choice) = &self.settings.hierarchy {
            let values = [&choice.name, &choice.class, &choice.language.unwrap_or(logon.language).to_string()];
            add(partner.matched(&place, segments, HIERARCHY)?.layout, &HIERARCHY, &values.map(String::as_str))?;
        }
        records.sort_by_key(|(layout, _)| segments.iter().position(|segment| segment.name == layout.name));

        let client = &logon.client;
        let data = records.iter().zip(1..).map(|((layout, data), number)| {
            let parent = records.iter().position(|(other, _)| other.name == layout.parent).map_or(0, |at| at + 1);
            format!("{:30}{client}{IDOC_NUMBER}{number:06}{parent:06}{:02}{data}", layout.name, parent.min(1) + 1)
        });
        // Direction 2 is inbound. Each partner is a port, the type LS, a function and a logical system.
        let mut control = format!("EDI_DC40  {client}{IDOC_NUMBER}{:6}2{:3}{REQUEST_TYPE:60}{:49}", "", "", "RSRQST");
        control.extend([&partner.receiver, &partner.source].map(|system| format!("{:10}LS  {system:101}", "")));
        let request = Request::new(IDOC_FUNCTION).text_table("IDOC_CONTROL_REC_40", CONTROL_WIDTH, [control + &now]);
        Ok(request.text_table(IDOC_DATA, SEGMENT.start + SEGMENT.width, data))
    }
}
