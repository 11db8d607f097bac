//! The OData client. Scripted replies are invented; real ones are in `samples`.

mod bad_input;
mod filters;
mod jobs;
mod logon;
mod mock_sap;
mod paging;
pub mod samples;
mod values;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::array_value_to_string;
use spile::sim::{ODataFault, ODataOptions, ODataRequest, Options};

use crate::sap::Sap;

const V4_TABLES: &str = "/sap/opu/odata4/sap/ztables/default/sap/ztables/0001/";
const ORDERS: &str = "sap_odata('sim', 'ZTABLES_SRV', 'VBAK')";
/// The set of a scripted service.
const THINGS: &str = "sap_odata('sim', 'ZTEST', 'Things')";

fn simulated(switches: impl FnOnce(&mut ODataOptions)) -> Sap {
    let mut options = Options { scale: 60, ..Options::default() };
    switches(&mut options.odata);
    Sap::new(options)
}

fn reply(status: u16, body: impl Into<String>) -> Option<ODataFault> {
    Some(ODataFault::Reply { status, headers: Vec::new(), body: body.into() })
}

/// The model of a set `Things` with the key `Id`, and with properties given as `Name Type [attributes]`.
fn model(version: u8, set_attributes: &str, properties: &[&str]) -> String {
    let property = |text: &&str| {
        let [name, kind, attributes @ ..] = &text.split(' ').collect::<Vec<_>>()[..] else { panic!("{text}") };
        let kind = if kind.contains('.') { kind.to_string() } else { format!("Edm.{kind}") };
        format!(r#"<Property Name="{name}" Type="{kind}" {}/>"#, attributes.join(" "))
    };
    format!(
        r#"<edmx:Edmx Version="{}.0"><edmx:DataServices><Schema Namespace="Z">
        <ComplexType Name="Place"><Property Name="City" Type="Edm.String"/><Property Name="Floor" Type="Edm.Int32"/></ComplexType>
        <EntityType Name="Thing"><Key><PropertyRef Name="Id"/></Key><Property Name="Id" Type="Edm.String"/>{}</EntityType>
        <EntityContainer Name="All"><EntitySet Name="Things" EntityType="Z.Thing" {set_attributes}/></EntityContainer>
        </Schema></edmx:DataServices></edmx:Edmx>"#,
        if version == 2 { 1 } else { 4 },
        properties.iter().map(property).collect::<String>()
    )
}

fn scripted(model: String, mut answer: impl FnMut(&ODataRequest) -> Option<ODataFault> + Send + 'static) -> Sap {
    let sap = simulated(|_| {});
    sap.sim.on_odata(
        move |_, request| if request.path.ends_with("$metadata") { reply(200, &model) } else { answer(request) },
    );
    sap
}

/// A V2 service that pages by itself, and gives one body.
fn serving(properties: &[&str], body: impl Into<String>) -> Sap {
    let body = body.into();
    scripted(model(2, r#"sap:pageable="false""#, properties), move |_| reply(200, &body))
}

/// A V2 page of things that have only their keys. `more` is added to the members of `d`.
fn page(ids: impl IntoIterator<Item = usize>, more: &str) -> String {
    let rows: Vec<_> = ids.into_iter().map(|id| format!(r#"{{"Id":"{id:03}"}}"#)).collect();
    format!(r#"{{"d":{{"results":[{}]{more}}}}}"#, rows.join(","))
}

fn ids(ids: impl IntoIterator<Item = usize>) -> Vec<String> {
    ids.into_iter().map(|id| format!("{id:03}")).collect()
}

/// The requests for rows so far.
fn requests(sap: &Sap) -> Vec<ODataRequest> {
    sap.sim.odata_requests().into_iter().filter(|request| !request.path.ends_with("$metadata")).collect()
}

fn column(batch: &RecordBatch, name: &str) -> Vec<String> {
    (0..batch.num_rows()).map(|row| array_value_to_string(&batch[name], row).unwrap()).collect()
}
