//! Tests the customizing that DeltaQ needs.

use std::sync::Arc;
use std::time::Duration;

use super::inbox::Inbox;
use super::request::{HEAD, HIERARCHY, REQUEST_TYPE, SELECTION};
use super::{Partner, Transfer};
use crate::config::Name::{self, *};
use crate::source::check::{Finding, Verdict};
use crate::source::{Error, System, spawn};

/// How long another process may hold the program id.
const PATIENCE: Duration = Duration::from_secs(2);

/// What was found, or else what is missing and how to add it.
type Checked = Result<Result<String, String>, Error>;

impl System {
    /// Tests each step on its own, and changes nothing. Without a `logical_system` there are none.
    pub async fn check_deltaq(self: &Arc<Self>) -> Vec<Finding> {
        let Some(receiver) = self.config.deltaq.logical_system.clone() else { return Vec::new() };
        let system = self.clone();
        spawn(async move {
            let mut destination = receiver.clone();
            let port = system.check_port(&receiver, &mut destination).await;
            let partner = Partner::of(&system).await;
            let mut steps = vec![
                ("receiver", system.check_logical_system(&receiver).await),
                (
                    "connection",
                    partner
                        .clone()
                        .map(|it| Ok(format!("{} sends to {receiver} as IDoc type {}", it.source, it.idoc_type))),
                ),
                ("destination", system.check_destination(&destination).await),
                ("port", port),
                ("partner", system.check_profile(&receiver).await),
                ("RSINFO", system.check_outbound(&receiver, "RSINFO").await),
                ("RSSEND", system.check_outbound(&receiver, "RSSEND").await),
                ("RSRQST", system.check_inbound(&receiver).await),
                ("scheduler", system.check_scheduler(&destination).await),
                (
                    "registration",
                    Inbox::of(&system, PATIENCE).await.map(|_| Ok("the gateway takes the program id".into())),
                ),
            ];
            if let Ok(partner) = partner {
                steps.extend([
                    ("layouts", partner.check_layouts().await),
                    ("maintenance", partner.check_maintenance().await),
                ]);
            }
            let finding = |(step, checked): (_, Checked)| {
                let outcome = checked.and_then(|found| found.map_err(Error::DeltaQ));
                Finding::of(format!("DeltaQ {step}"), outcome, Verdict::Failed)
            };
            steps.into_iter().map(finding).collect()
        })
        .await
    }

    async fn check_logical_system(self: &Arc<Self>, receiver: &str) -> Checked {
        let rows = self.rows("TBDLS", [], &[("LOGSYS", receiver)]).await?;
        Ok(rows
            .first()
            .map(|_| receiver.into())
            .ok_or(format!("{receiver} is not defined; run RSAP_BIW_CONNECT_40 in SE37")))
    }

    /// Also finds the destination, whose name may differ from the logical system's.
    async fn check_port(self: &Arc<Self>, receiver: &str, destination: &mut String) -> Checked {
        let used = self.rows("EDP13", ["RCVPOR"], &[("RCVPRN", receiver), ("MESTYP", "RSINFO")]).await?.pop();
        let key = used.as_ref().map_or(("LOGDES", receiver), |[port]| ("PORT", port));
        let Some([port, name]) = self.rows("EDIPOA", ["PORT", "LOGDES"], &[key]).await?.pop() else {
            return Ok(Err(format!("no tRFC port leads to {receiver}; create one in WE21")));
        };
        *destination = name;
        Ok(Ok(format!("{port} leads to the destination {destination}")))
    }

    async fn check_destination(self: &Arc<Self>, name: &str) -> Checked {
        let program_id = &self.config.registration().map_err(Error::Config)?.program_id;
        let remedy = format!("in SM59 it must be of type T, Unicode, with the registered server program {program_id}");
        Ok(match self.rows("RFCDES", ["RFCTYPE", "RFCOPTIONS"], &[("RFCDEST", name)]).await?.pop() {
            None => Err(format!("there is no destination {name}; {remedy}")),
            Some([kind, _]) if kind != "T" => Err(format!("{name} is of type {kind}; {remedy}")),
            Some([_, options]) => match options.split(',').find_map(|option| option.strip_prefix("N=")) {
                Some(its) if its == program_id => Ok(format!("{name} calls {program_id}")),
                its => Err(format!("{name} calls {}; {remedy}", its.unwrap_or("no program"))),
            },
        })
    }

    async fn check_profile(self: &Arc<Self>, receiver: &str) -> Checked {
        Ok(match self.rows("EDPP1", ["MATLVL"], &[("PARNUM", receiver), ("PARTYP", "LS")]).await?.pop() {
            Some([status]) if status == "A" => Ok(format!("{receiver} is active")),
            Some(_) => Err(format!("{receiver} is not active; set its partner status to A in WE20")),
            None => Err(format!("{receiver} has none; create one of type LS in WE20")),
        })
    }

    async fn check_outbound(self: &Arc<Self>, receiver: &str, message: &str) -> Checked {
        Ok(match self.rows("EDP13", ["OUTMOD"], &[("RCVPRN", receiver), ("MESTYP", message)]).await?.pop() {
            Some([mode]) if mode == "1" || mode == "2" => Ok("IDocs go out at once".into()),
            Some(_) => Err(format!("{message} IDocs are collected; have them passed on immediately in WE20")),
            None => Err(format!("{receiver} has no outbound parameter for {message}; add it in WE20")),
        })
    }

    async fn check_inbound(self: &Arc<Self>, receiver: &str) -> Checked {
        let rows = self.rows("EDP21", [], &[("SNDPRN", receiver), ("MESTYP", "RSRQST")]).await?;
        let missing = format!("{receiver} has no inbound parameter for RSRQST; add it in WE20");
        Ok(rows.first().map(|_| "requests are taken".into()).ok_or(missing))
    }

    async fn check_scheduler(self: &Arc<Self>, destination: &str) -> Checked {
        let limit = self.rows("QSENDDEST", ["MAXCONN"], &[("DEST", destination)]).await?.pop();
        Ok(match limit.and_then(|[limit]| limit.parse::<u32>().ok()) {
            Some(limit @ 2..) => Ok(format!("up to {limit} connections")),
            _ => Err(format!("{destination} needs at least 2 connections; register it in SMQS with 10")),
        })
    }
}

impl Partner {
    async fn check_layouts(&self) -> Checked {
        let (segments, place) = (self.segments(REQUEST_TYPE).await?, format!("the IDoc type {REQUEST_TYPE}"));
        self.matched(&place, &segments, HEAD)?;
        self.matched(&place, &segments, SELECTION)?;
        self.matched(&place, &segments, HIERARCHY)?;
        self.protocol(Transfer::Trfc).await?;
        self.protocol(Transfer::Idoc).await?;
        Ok(Ok("requests, info IDocs and packets have the profile's fields".into()))
    }

    async fn check_maintenance(&self) -> Checked {
        let with = |more: &[Name]| [&[DataSourceParameter, SourceParameter, ReceiverParameter], more].concat();
        self.parameters(ActivateFunction, with(&[StructureParameter, TransferParameter])).await?;
        self.parameters(DeleteInitFunction, with(&[InitParameter])).await?;
        let columns = [ActivatedStructure, ActivatedTransfer, ActivatedTimestamp];
        let activated = self.assumed_rows("ROOSGEN", columns, &[("RLOGSYS", &self.receiver)]).await?.len();
        self.has_logged("NONE").await?;
        self.is_working_on("NONE").await?;
        Ok(Ok(format!("activated DataSources: {activated}, inits: {}", self.inits(None).await?.len())))
    }
}
