//! The lists of services.

use std::sync::Arc;

use serde_json::json;

use super::model::{Edm, Origin, Property, SERVICES, Set, TABLES, V2_ROOT, V4_ROOT};
use super::{Call, Outcome, Refusal, metadata, plain};
use crate::abap::Field;
use crate::sim::table::Table;
use crate::sim::{CLIENT, http, layout};

pub const V2: &str = "/sap/opu/odata/IWFND/CATALOGSERVICE;v=2";
pub const V4: &str = "/sap/opu/odata4/iwfnd/config/default/iwfnd/catalog/0002";

/// An entity set that stands for no table. Its first property is the key.
pub fn list(name: &str, properties: &[&str], rows: Vec<Vec<String>>) -> Set {
    let field = |(index, name): (usize, &&str)| Field {
        key: index == 0,
        ..layout::field(name, "STRING", 0, 0).expect("a dictionary type")
    };
    let mut table = Table::new(name, "VIEW", "", properties.iter().enumerate().map(field).collect(), false);
    table.store(rows.into_iter().map(|row| row.into_iter().map(Some).collect()).collect());
    let property = |(column, name): (usize, &&str)| Property {
        name: name.to_string(),
        edm: Edm::String,
        origin: Origin::Column(column),
        key: column == 0,
        filterable: true,
        attributes: Vec::new(),
    };
    let properties = properties.iter().enumerate().map(property).collect();
    Set { name: name.into(), table: Arc::new(table), properties, extractor: None }
}

pub fn answer(call: &Call, resource: &str) -> Outcome {
    if call.options().no_catalog {
        return Err(Refusal::no_service("CATALOGSERVICE"));
    }
    match resource {
        "ServiceGroups" => Ok(groups()),
        "ServiceCollection" => {
            let set = services(call);
            plain::read(call, &set, &set.table)
        }
        "$metadata" => Ok(http::response(200, "application/xml", metadata::v2(call.service, &[services(call)]))),
        _ => Err(Refusal::no_resource(resource)),
    }
}

fn services(call: &Call) -> Set {
    let names = "ID Description Title TechnicalServiceVersion MetadataUrl TechnicalServiceName ServiceUrl IsSapService";
    let rows = SERVICES.iter().map(|service| {
        let (name, url) = (service.name, format!("{}{V2_ROOT}{}", call.origin, service.name));
        let (id, metadata) = (format!("{name}_0001"), format!("{url}/$metadata"));
        [&id, service.text, name, "1", &metadata, name, &url, ""].map(String::from).into()
    });
    list("ServiceCollection", &Vec::from_iter(names.split(' ')), rows.collect())
        .retyped(&[("TechnicalServiceVersion", Edm::Integer("Int16")), ("IsSapService", Edm::Boolean)])
}

fn groups() -> http::Response {
    let service = json!({
        "RepositoryId": "DEFAULT",
        "ServiceId": "ZTABLES",
        "ServiceVersion": "0001",
        "Description": TABLES.text,
        "ServiceUrl": format!("{V4_ROOT}/?sap-client={CLIENT}"),
    });
    let group = json!({ "GroupId": "ZTABLES", "DefaultSystem": { "SystemAlias": "LOCAL", "Services": [service] } });
    http::json(
        200,
        &json!({ "@odata.context": "$metadata#ServiceGroups(DefaultSystem(Services()))", "value": [group] }),
    )
}
