//! Gathers from a system what SAP does not publish, so that the profile can be set to match it.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::Partner;
use super::layout::Layout;
use super::packet::INFO_TYPE;
use super::request::REQUEST_TYPE;
use crate::config::Name::PacketFunction;
use crate::source::{Error, System, spawn};

const STRUCTURES: [&str; 4] = ["RSSDHEADER", "RSARDATATRFC", "ROOSGEN", "RORQSTPRMS"];
const GROUPS: [&str; 3] = ["RSAG", "RSAK", "RSC1"];
const FUNCTIONS: [&str; 3] =
    ["RSA1_OLTPSOURCE_GET_ALL", "RSA1_OLTPSOURCE_GET_SELECTIONS", "RSAP_REMOTE_HIERARCHY_CATALOG"];

impl System {
    /// The layouts and interfaces that the profile assumes, as this system has them. It holds no business data. What
    /// cannot be read is there as its error.
    pub async fn deltaq_metadata(self: &Arc<Self>) -> Result<Value, Error> {
        let partner = Partner::of(self).await?;
        spawn(async move { Ok(partner.metadata().await) }).await
    }
}

impl Partner {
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
            let slots = system.describe(name).await.map(|found| {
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
            let interface = system.interface(&name).await.map(|found| {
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
