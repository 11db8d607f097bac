//! ODP jobs, on an extractor `ZDOCS` over a small table.

mod command;
mod hierarchies;
mod images;
mod kills;
mod modes;
mod quirks;
mod selections;

use spile::sim::{ODataOptions, ODataRequest, Options};

use crate::jobs::nightly::{DOCS, Nightly};
use crate::sap::{Sap, generation};

const COLUMNS: &str = "SELECT id, erdat, aedat, city, kind, price FROM";
const SUBSCRIPTION: &str = "ZSALES_SRV/EntityOfZDOCS/DEMO";

/// Ten rows, an extractor with the delta process `process`, and the delta job `docs`, which reads four rows a page.
fn docs_with(process: &str, settings: &str, switches: impl FnOnce(&mut ODataOptions)) -> Nightly {
    let mut options = Options { scale: 5, ..generation(3) };
    options.odata.page_rows = Some(4);
    switches(&mut options.odata);
    let row = |id: usize| format!("100,{id:06},202401{id:02},00000000,City {id},{},{id}.50", ["A", "B"][id % 2]);
    let sap = Sap::new(options).table("ZDOC", &DOCS, &Vec::from_iter((1..=10).map(row)));
    let fields = "ROCANCEL ID? ERDAT? AEDAT CITY? KIND? PRICE+";
    sap.sim.add_extractors(&format!("= ZDOCS TRAN {process} ZDOC ZOXDOCS Documents\n{fields}")).unwrap();
    let job = format!(
        "[jobs.docs]\nodp = {{ service = 'ZSALES_SRV', entity_set = 'EntityOfZDOCS' }}\nupdate_mode = 'D'\n\
         delta_type = '{process}'\nkey_figures = 'PRICE'\nto = 'docs'\n{settings}"
    );
    Nightly::on(sap, &job)
}

fn docs(process: &str, settings: &str) -> Nightly {
    docs_with(process, settings, |_| {})
}

/// An update, an insert and a deletion, different for each `night`.
fn change(nightly: &Nightly, night: u32) {
    nightly.upsert("ZDOC", &format!("ID=1 ERDAT=20240101 CITY=N{night} KIND=B PRICE={night}00"));
    nightly.upsert("ZDOC", &format!("ID={} CITY=New KIND=A PRICE=-7.25", 20 + night));
    nightly.delete("ZDOC", &format!("ID={}", 1 + night));
}

async fn assert_current(nightly: &Nightly) {
    let source = nightly.sap.sorted(&format!("{COLUMNS} sim.zdoc")).await;
    assert_eq!(nightly.rows(&format!("{COLUMNS} lake.docs")).await, source);
}

/// A change log adds up to the table, and is numbered without gaps.
async fn assert_log_adds_up(nightly: &Nightly) {
    let sums =
        "SELECT id, CAST(sum(price) AS DECIMAL(9, 2)) FROM lake.docs GROUP BY id HAVING sum(odq_entitycntr) <> 0";
    assert_eq!(nightly.rows(sums).await, nightly.sap.sorted("SELECT id, price FROM sim.zdoc").await);
    let numbers = "SELECT count(*) = max(_sequence), count(*) = count(DISTINCT _sequence) FROM lake.docs";
    assert_eq!(nightly.rows(numbers).await, ["true,true"]);
}

/// The requests for rows of the ODP.
fn reads(nightly: &Nightly) -> Vec<ODataRequest> {
    nightly.sap.sim.odata_requests().into_iter().filter(is_read).collect()
}

fn is_read(request: &ODataRequest) -> bool {
    request.path.ends_with("/EntityOfZDOCS")
}

fn initialisations(nightly: &Nightly) -> usize {
    let is_first = |it: &&ODataRequest| it.option("!deltatoken").or(it.option("$skiptoken")).is_none();
    let is_tracked = |it: &&ODataRequest| it.preferences.iter().any(|it| it == "odata.track-changes");
    reads(nightly).iter().filter(is_first).filter(is_tracked).count()
}

fn tokens(nightly: &Nightly) -> Vec<String> {
    nightly.sap.sim.odp_subscriptions().remove(SUBSCRIPTION).unwrap_or_default()
}

async fn unsubscribe(nightly: &Nightly, arguments: &[&str], force: bool) -> spile::job::Result<String> {
    let jobs = nightly.process(arguments, None);
    jobs.unsubscribe(&jobs.select(&["docs".into()])?[0], None, force).await
}
