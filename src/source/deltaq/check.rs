//! Tests the customizing that DeltaQ needs, and gathers what SAP does not publish.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::inbox::Inbox;
use super::layout::Layout;
use super::packet::INFO_TYPE;
use super::request::{HEAD, HIERARCHY, REQUEST_TYPE, SELECTION};
use super::{Partner, Transfer};
use crate::config::Name::{self, *};
use crate::source::check::{Finding, Verdict};
use crate::source::{Error, System, spawn};

/// How long another process may hold the program id.
const PATIENCE: Duration = Duration::from_secs(2);
const STRUCTURES: [&str; 4] = ["RSSDHEADER", "RSARDATATRFC", "ROOSGEN", "RORQSTPRMS"];
const GROUPS: [&str; 3] = ["RSAG", "RSAK", "RSC1"];
const FUNCTIONS: [&str; 3] =
    ["RSA1_OLTPSOURCE_GET_ALL", "RSA1_OLTPSOURCE_GET_SELECTIONS", "RSAP_REMOTE_HIERARCHY_CATALOG"];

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

    /// The layouts and interfaces that the profile assumes, as this system has them. It holds no business data. What
    /// cannot be read is there as its error.
    pub async fn deltaq_metadata(self: &Arc<Self>) -> Result<Value, Error> {
        let partner = Partner::of(self).await?;
        spawn(async move { Ok(partner.metadata().await) }).await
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

    async fn metadata(&self) -> Value {
        let (system, or_error) = (&self.system, |result: Result<Value, Error>| {
            result.unwrap_or_else(|error| json!({"error": error.to_string()}))
        });
        let [mut idoc_types, mut structures, mut groups, mut functions] = [const { Vec::new() }; 4];
        for name in [REQUEST_TYPE, INFO_TYPE, &self.idoc_type] {
            let segment = |Layout { name, definition, parent, fields }| {
                let fields = fields
                    .into_iter()
                    .map(|(name, slot)| json!({"name": name, "start": slot.start, "length": slot.width}));
                json!({"segment": name, "definition": definition, "parent": parent, "fields": Value::from_iter(fields)})
            };
            idoc_types.push((
                name.to_owned(),
                or_error(self.segments(name).await.map(|all| all.into_iter().map(segment).collect())),
            ));
        }
        for name in STRUCTURES {
            let slots = system.pool.describe(name).await.map_err(|error| system.failed(error)).map(|found| {
                let slots = found.into_iter().flat_map(|found| found.slots);
                slots
                    .map(|it| json!({"name": it.name, "type": it.code, "offset": it.offset, "bytes": it.length}))
                    .collect()
            });
            structures.push((name.to_owned(), or_error(slots)));
        }
        let mut names: Vec<String> =
            FUNCTIONS.into_iter().chain([self.name(PacketFunction)]).map(String::from).collect();
        for group in GROUPS {
            let members = system.rows("ENLFDIR", ["FUNCNAME"], &[("AREA", group)]).await.map(|rows| rows.concat());
            names.extend(members.iter().flatten().cloned());
            groups.push((group.to_owned(), or_error(members.map(Value::from))));
        }
        for name in names {
            let interface = system.pool.interface(&name).await.map_err(|error| system.failed(error)).map(|found| {
                found.map_or(Value::Null, |found| {
                    let parameters = found.parameters.iter().map(|it| {
                        let (direction, type_name) = (format!("{:?}", it.direction), [&*it.type_name, &it.field_name].join("-"));
                        json!({"name": it.name, "direction": direction, "type": type_name.trim_matches('-'), "bytes": it.length, "optional": it.optional})
                    });
                    json!({"parameters": Value::from_iter(parameters), "exceptions": found.exceptions})
                })
            });
            functions.push((name, or_error(interface)));
        }
        let profile =
            system.config.deltaq.profile.all().map(|(name, value)| (name.key().to_owned(), value.into())).collect();
        let sections = ["profile", "idoc_types", "structures", "function_groups", "functions"].into_iter();
        sections.zip([profile, idoc_types, structures, groups, functions].map(Map::from_iter)).collect()
    }
}
