//! Payloads from real SAP systems.

use std::collections::BTreeSet;

use spile::abap::{DataType, Edm, Restriction};
use spile::odata::{CatalogPage, Metadata, Refusal, Version, function_result};

use super::*;
use crate::sap::assert_mentions;

pub fn file(name: &str) -> String {
    let path = format!("{}/../shared/samples/odata/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn metadata(name: &str) -> Metadata {
    Metadata::parse(file(&format!("{name}.metadata.xml")).as_bytes()).unwrap()
}

/// The rows that `query` gives of `set`, named `t`, when the service sends the sample `page`.
async fn replay(model: String, set: &str, page: &str, query: &str) -> Vec<String> {
    let body = file(page);
    let sap = scripted(model, move |_| reply(200, &body));
    sap.rows(&format!("WITH t AS (SELECT * FROM sap_odata('sim', 'ZTEST', '{set}')) {query}")).await
}

/// The samples of ODP pages come without their models.
fn model_with_key(key: &str, properties: &[&str]) -> String {
    model(2, r#"sap:pageable="false""#, properties).replace("\"Id\"", &format!("\"{key}\""))
}

#[test]
#[ignore = "needs the OData samples"]
fn an_odps_model_has_its_history_functions_and_wide_decimals() {
    let model = metadata("odp/bw_facts");
    let [facts, history] = &model.sets[..] else { panic!("{model:?}") };
    assert_eq!([&facts.name, &history.name], ["FactsOf0D_NW_C01", "DeltaLinksOfFactsOf0D_NW_C01"]);
    assert!(facts.is_odp() && facts.tracks_changes && !history.is_odp());
    assert_eq!((facts.properties.len(), facts.key().len(), facts.max_page_size), (26, 26, Some(2_000_000_000)));
    let decimals = facts.properties.iter().filter(|property| property.edm == Edm::Decimal);
    assert_eq!(
        decimals.map(|it| (it.field.length, it.is_measure)).collect::<BTreeSet<_>>(),
        [(33, true), (37, false)].into()
    );
    let results: Vec<_> = model.functions.iter().map(|function| &function.return_type).collect();
    assert_eq!(results, ["ChangeTrackingDetails", "SubscriptionTerminationDetails"]);
}

#[test]
#[ignore = "needs the OData samples"]
fn gateways_models_give_their_sets_and_annotations() {
    let models =
        ["v2/gwsample_basic", "v2/returns_initiation", "v2/payment_card_data", "v4/travel", "catalog/v4_catalog"]
            .map(metadata);
    assert_eq!(models.each_ref().map(|model| model.sets.len())[..4], [16, 10, 17, 13]);
    assert_eq!(models.each_ref().map(|model| model.version == Version::V4), [false, false, false, true, true]);
    assert!(models.iter().flat_map(|model| &model.sets).all(|set| !set.key().is_empty()));
    let [basic, returns, cards, travel, catalog] = &models;
    let has = |model: &Metadata, test: &dyn Fn(&spile::abap::Property) -> bool| {
        model.sets.iter().flat_map(|set| &set.properties).any(test)
    };
    assert!(has(basic, &|it| matches!(&it.edm, Edm::Complex(parts) if parts.len() == 6)));
    assert!(has(basic, &|it| it.field.text == "Maßangaben"));
    for model in [returns, cards] {
        for edm in [Edm::Date, Edm::Time] {
            assert!(has(model, &|it| it.edm == edm), "{edm:?}");
        }
        assert!(has(model, &|it| it.field.data_type == DataType::Numc) && has(model, &|it| it.is_upper_case));
        assert!(has(model, &|it| it.restriction != Restriction::None));
    }
    assert!(returns.sets.iter().any(|set| !set.required.is_empty()) && has(cards, &|it| it.edm == Edm::Guid));
    assert!(has(returns, &|it| it.field.type_code == "Edm.DateTimeOffset" && it.edm == Edm::Timestamp));
    assert!(has(travel, &|it| it.field.name == "__EntityControl" && !it.filterable && !it.sortable));
    assert!(
        has(travel, &|it| it.field.name == "DraftEntityCreationDateTime" && it.restriction == Restriction::Interval)
    );
    assert!(has(travel, &|it| it.field.name == "TotalPrice" && it.unit == "CurrencyCode"));
    assert!(catalog.sets.iter().any(|set| set.name == "ServiceGroups"));
}

#[tokio::test]
#[ignore = "needs the OData samples"]
async fn plain_pages_are_read_with_their_models() {
    let query = "SELECT count(*), count(dateofbirth), first_value(address['city']), first_value(lastname) FROM t";
    let rows =
        replay(file("v2/gwsample_basic.metadata.xml"), "ContactSet", "v2/gwsample_contacts.page.json", query).await;
    assert_eq!(rows, ["10,0,Walldorf,Adams"]);
    let query =
        "SELECT travelid, begindate, totalprice = 12003.5, lastchangedattravel, __entitycontrol, sap__messages FROM t";
    let rows = replay(file("v4/travel.metadata.xml"), "Travel", "v4/travel.page.json", query).await;
    assert_eq!(rows, ["245,2026-11-20,true,2026-01-15T10:14:14.582336Z,{deletable: true, updatable: true},[]"]);
}

#[tokio::test]
#[ignore = "needs the OData samples"]
async fn odp_pages_are_read_in_json_and_atom() {
    let marks = ["ODQ_CHANGEMODE String", r#"ODQ_ENTITYCNTR Decimal Precision="37""#];
    let own = [
        r#"GROSSAMOUNTINTRANSACCURRENCY Decimal Precision="29" Scale="2""#,
        r#"CREATIONDATETIME Decimal Precision="41" Scale="7""#,
        "CUSTOMERUUID String",
    ];
    let query = "SELECT count(*), sum(grossamountintransaccurrency), max(odq_changemode), max(odq_entitycntr), \
                 first_value(creationdatetime), first_value(customeruuid) FROM t";
    let rows = replay(
        model_with_key("SALESORDER", &[&marks[..], &own].concat()),
        "Things",
        "odp/cds_attr_top5.page.json",
        query,
    )
    .await;
    assert_eq!(rows, ["5,295.89,,0,20141231230000.0000000,0A71E5D7E6551EEAA8AD416995DABE5E"]);

    let own = [
        r#"CREATIONDATE DateTime sap:display-format="Date""#,
        "CREATIONTIME Time",
        r#"LASTCHANGEDATETIME Decimal Precision="41" Scale="7""#,
        "SALESGROUP String",
    ];
    let model = model_with_key("SALESDOCUMENT", &[&marks[..], &own].concat());
    let rows = replay(model, "Things", "odp/salesdoc.delta_first_entry.atom.xml", "SELECT * FROM t").await;
    assert_eq!(rows, ["0000000002,U,1,2017-10-06,22:52:32,20200826160717.7307930,"]);

    let (model, history) = (file("odp/bw_facts.metadata.xml"), "DeltaLinksOfFactsOf0D_NW_C01");
    let rows = replay(model, history, "odp/salesdoc.delta_links.atom.xml", "SELECT * FROM t").await;
    assert_eq!(rows[0], "D20200826154617_000019000,2020-08-26T15:46:17Z,true");
    assert!(rows.len() == 2 && rows[1].ends_with("false"), "{rows:?}");
    assert_eq!(function_result(file("odp/salesdoc.subscribed.xml").as_bytes()).unwrap()["SubscribedFlag"], "true");
}

#[tokio::test]
#[ignore = "needs the OData samples"]
async fn real_reply_headers_are_taken_and_a_service_document_is_no_page() {
    // The simulator packs and measures the body itself.
    let answer = |headers: &str, body: &str| {
        let lines = file(headers).leak().lines().filter_map(|line| line.split_once(": "));
        let own = lines.filter(|(name, _)| !["content-length", "content-encoding"].contains(name));
        ODataFault::Reply {
            status: 200,
            headers: own.map(|(name, value)| (name, value.trim().into())).collect(),
            body: file(body),
        }
    };
    let model = answer("odp/bw_facts.metadata.headers.txt", "odp/bw_facts.metadata.xml");
    let query = "SELECT count(odq_entitycntr) FROM sap_odata('sim', 'ZTEST', 'FactsOf0D_NW_C01')";
    for body in
        ["odp/cds_attr_top5.page.json", "odp/cds_attr.service_document.json", "catalog/v2_service_document.json"]
    {
        let (sap, model, page) = (simulated(|_| {}), model.clone(), answer("odp/cds_attr_top5.headers.txt", body));
        sap.sim
            .on_odata(move |_, request| Some(if request.path.ends_with("$metadata") { &model } else { &page }.clone()));
        match body.contains("page") {
            true => assert_eq!(sap.rows(query).await, ["5"]),
            false => assert_mentions(&sap.error(query).await, &["no list of entities"]),
        }
    }
    let sets = function_result(file("odp/cds_attr.service_document.json").as_bytes()).unwrap();
    assert_eq!(sets["EntitySets"].matches("AttrOf").count(), 2);
}

#[test]
#[ignore = "needs the OData samples"]
fn catalogs_give_paths_without_hosts() {
    let page = |name, version| CatalogPage::parse(file(&format!("catalog/{name}.json")).as_bytes(), version).unwrap();
    let (v2, first, last) = (
        page("v2_services", Version::V2),
        page("v4_groups_first_page", Version::V4),
        page("v4_groups_last_page", Version::V4),
    );
    assert_eq!((v2.services.len(), &v2.services[0].name[..]), (21, "EPM_VP_L_BT_30_60_SRV"));
    assert!(v2.services.iter().any(|service| service.path.contains(";v=0002")));
    assert!(first.next.unwrap().ends_with("$skiptoken=5") && last.next.is_none());
    for (name, services) in [("first", &first.services), ("last", &last.services)] {
        assert_eq!(
            services.len(),
            file(&format!("catalog/v4_groups_{name}_page.json")).matches("\"ServiceUrl\"").count()
        );
    }
    let all = [v2.services, first.services, last.services].concat();
    assert!(all.iter().all(|service| service.path.starts_with('/') && !service.path.contains('?')), "{all:?}");
}

#[test]
#[ignore = "needs the OData samples"]
fn error_bodies_give_code_text_details_and_transaction() {
    let [business, mandatory] = ["v2_400_business", "v2_mandatory_field"]
        .map(|name| Refusal::new(400, file(&format!("errors/{name}.json")).as_bytes()));
    assert_eq!((&mandatory.code[..], mandatory.details.len()), ("SEPM_BO_COMMON/010", 2));
    let parts =
        ["Mandatory field 'PRODUCT_GUID' is empty", "/IWBEP/CX_MGW_BUSI_EXCEPTION", "B5D8524E18950210E005ED6EDB56062B"];
    assert_mentions(&mandatory.to_string(), &parts);
    let body: serde_json::Value = serde_json::from_str(&file("errors/v2_400_business.json")).unwrap();
    let expected =
        ["/code", "/message/value", "/innererror/transactionid"].map(|at| body["error"].pointer(at).unwrap());
    assert_eq!(
        expected,
        [&business.code, &business.message, &business.transaction].map(|text| text.as_str().into()).each_ref()
            as [&serde_json::Value; 3]
    );
}
