//! `$metadata`, in V2 and V4.

use quick_xml::escape::escape;

use super::feed::METADATA_NAMESPACE;
use super::model::{Edm, Property, Set};
use super::subscriptions::history_set;

const READ_ONLY: &str = r#"sap:creatable="false" sap:updatable="false" sap:deletable="false""#;
const RESULT_TYPES: &str = r#"<ComplexType Name="ChangeTrackingDetails"><Property Name="SubscribedFlag" Type="Edm.Boolean" Nullable="false"/></ComplexType><ComplexType Name="SubscriptionTerminationDetails"><Property Name="ResultFlag" Type="Edm.Boolean" Nullable="false"/></ComplexType>"#;

pub fn v2(service: &str, sets: &[Set]) -> String {
    let [mut types, mut associations, mut container, mut links] = [const { String::new() }; 4];
    for set in sets {
        let (name, label) = (&set.name, escape(&set.table.text));
        types += &entity_type(set, false, "");
        let tracking = if set.tracks_changes() { r#" sap:change-tracking="true""# } else { "" };
        let paging = if set.extractor.is_some() { r#" sap:maxpagesize="2000000000""# } else { "" };
        container += &format!(
            r#"<EntitySet Name="{name}" EntityType="{service}.{name}" sap:label="{label}" {READ_ONLY}{tracking}{paging}/>"#
        );
        if !set.tracks_changes() {
            continue;
        }
        let (history, link) = (history_set(set, &[]), format!("e{}", &name[1..]));
        let navigation = format!(
            r#"<NavigationProperty Name="ChangesAfter" Relationship="{service}.{link}" FromRole="FromRole_{link}" ToRole="ToRole_{link}"/>"#
        );
        types += &entity_type(&history, false, &navigation);
        let (history, terminator) = (history.name, set.terminator());
        associations += &format!(
            r#"<Association Name="{link}"><End Type="{service}.{history}" Multiplicity="1" Role="FromRole_{link}"/><End Type="{service}.{name}" Multiplicity="*" Role="ToRole_{link}"/></Association>"#
        );
        container += &format!(r#"<EntitySet Name="{history}" EntityType="{service}.{history}"/>"#);
        links += &format!(
            r#"<AssociationSet Name="{link}_AssocSet" Association="{service}.{link}" {READ_ONLY}><End EntitySet="{history}" Role="FromRole_{link}"/><End EntitySet="{name}" Role="ToRole_{link}"/></AssociationSet>"#
        );
        for (function, result) in
            [(format!("SubscribedTo{name}"), "ChangeTrackingDetails"), (terminator, "SubscriptionTerminationDetails")]
        {
            links +=
                &format!(r#"<FunctionImport Name="{function}" ReturnType="{service}.{result}" m:HttpMethod="GET"/>"#);
        }
    }
    let results = if links.is_empty() { "" } else { RESULT_TYPES };
    format!(
        r#"<?xml version="1.0" encoding="utf-8"?><edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx" xmlns:m="{METADATA_NAMESPACE}" xmlns:sap="http://www.sap.com/Protocols/SAPData"><edmx:DataServices m:DataServiceVersion="2.0"><Schema Namespace="{service}" xml:lang="en" sap:schema-version="1" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">{types}{results}{associations}<EntityContainer Name="{service}_Entities" m:IsDefaultEntityContainer="true" sap:supported-formats="atom json">{container}{links}</EntityContainer></Schema></edmx:DataServices></edmx:Edmx>"#
    )
}

pub fn v4(service: &str, sets: &[Set]) -> String {
    let types: String = sets.iter().map(|set| entity_type(set, true, "")).collect();
    let entry = |set: &Set| format!(r#"<EntitySet Name="{0}" EntityType="{service}.{0}"/>"#, set.name);
    let container: String = sets.iter().map(entry).collect();
    format!(
        r#"<?xml version="1.0" encoding="utf-8"?><edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" xmlns="http://docs.oasis-open.org/odata/ns/edm"><edmx:DataServices><Schema Namespace="{service}">{types}<EntityContainer Name="Container">{container}</EntityContainer></Schema></edmx:DataServices></edmx:Edmx>"#
    )
}

fn entity_type(set: &Set, v4: bool, navigation: &str) -> String {
    let keys = set.properties.iter().filter(|property| property.key);
    let keys: String = keys.map(|key| format!(r#"<PropertyRef Name="{}"/>"#, key.name)).collect();
    let properties: String = set.properties.iter().map(|it| property(it, v4)).collect();
    format!(r#"<EntityType Name="{}"><Key>{keys}</Key>{properties}{navigation}</EntityType>"#, set.name)
}

fn property(property: &Property, v4: bool) -> String {
    let edm = match property.edm {
        Edm::Date if !v4 => "DateTime".into(),
        Edm::Time if v4 => "TimeOfDay".into(),
        Edm::Integer(name) => name.into(),
        edm => format!("{edm:?}"),
    };
    let mut xml = format!(r#"<Property Name="{}" Type="Edm.{edm}""#, property.name);
    if property.key && property.edm != Edm::Date {
        xml += r#" Nullable="false""#;
    }
    for (name, value) in &property.attributes {
        match *name {
            "sap:variable-scale" if v4 => xml += r#" Scale="variable""#,
            _ if v4 && (name.starts_with("sap:") || property.edm == Edm::Date) => {}
            _ => xml += &format!(r#" {name}="{}""#, escape(value)),
        }
    }
    xml + if property.filterable || v4 { "/>" } else { r#" sap:filterable="false"/>"# }
}
