//! The client against mock-sap, a third party's OData server.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use futures::TryStreamExt;
use serde_json::Value;
use spile::abap::ReadOptions;
use spile::http::{Client, Reply, Request};
use spile::source::{Page, Read};
use spile::{Config, Spile};

use super::*;

pub const V2: (&str, &str) = ("/sap/opu/odata/sap/API_SALES_ORDER_SRV/", "A_SalesOrder");
pub const V4: (&str, &str) = ("/sap/opu/odata4/sap/api_salesorder/srvd_a2x/sap/api_salesorder/0001/", "SalesOrder");
const BASIC: (&str, &str) = ("--auth=ME:hunter2", "user = 'ME'\npassword = 'hunter2'");
const OAUTH: (&str, &str) = ("--oauth=ME:hunter2", "oauth_client_id = 'ME'\noauth_client_secret = 'hunter2'");

pub struct Mock {
    server: Child,
    /// The section of the system `mock`.
    pub settings: String,
    sap: Sap,
}

impl Mock {
    pub fn start() -> Self {
        Self::with_logon(BASIC)
    }

    fn with_logon((option, logon): (&str, &str)) -> Self {
        let mut command = Command::new(crate::peers::python_path());
        command.args(["-u", "-m", "mocksap", "--port=0", "--no-csrf", "--quiet", option]).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = regex::Regex::new(r"http://127\.0\.0\.1:\d+").unwrap();
        let url = lines.find_map(|line| Some(address.find(&line)?.as_str().to_owned())).expect("mock-sap starts");
        let settings = format!("[systems.mock]\nurl = '{url}'\nclient = '100'\n{logon}\n");
        let spile = Spile::new(&Config::parse(&settings, None).unwrap());
        Self { server, settings, sap: Sap { context: spile.context().unwrap(), spile, ..simulated(|_| {}) } }
    }

    async fn send(&self, method: &str, path: &str, body: &'static str) -> Reply {
        let http = Client::new(&Config::parse(&self.settings, None).unwrap().systems["mock"]).unwrap();
        let request = Request { method: method.parse().unwrap(), ..Request::post(http.url(path), body) };
        let reply = http.send(&request.header("content-type", "application/json")).await.unwrap();
        assert!(reply.status < 300, "{}", String::from_utf8_lossy(&reply.body));
        reply
    }

    /// Gives one order the purchase order `changed`, and deletes another.
    pub async fn change(&self, changed: &str, deleted: &str) {
        let order = |number| format!("{}{}('{number}')", V2.0, V2.1);
        self.send("PATCH", &order(changed), r#"{"PurchaseOrderByCustomer":"changed"}"#).await;
        self.send("DELETE", &order(deleted), "").await;
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Python with mock-sap"]
async fn v2_and_v4_give_the_orders_that_the_server_holds() {
    for mock in [BASIC, OAUTH].map(Mock::with_logon) {
        let raw: Value = serde_json::from_slice(&mock.send("GET", &[V4.0, V4.1].concat(), "").await.body).unwrap();
        let row = |order: &Value| {
            let cents = (order["TotalNetAmount"].to_string().trim_matches('"').parse::<f64>().unwrap() * 100.0).round();
            format!(
                "{},{},{cents}",
                order["SalesOrder"].as_str().unwrap(),
                &order["CreationDate"].as_str().unwrap()[..10]
            )
        };
        let expected = crate::sap::sorted(raw["value"].as_array().unwrap().iter().map(row).collect());
        assert_eq!(expected.len(), 25);
        mock.sap.set("package_size", 10_000).await;
        for (service, set) in [V2, V4] {
            let columns = "salesorder, creationdate::DATE, (totalnetamount * 100)::BIGINT";
            let query = format!("SELECT {columns} FROM sap_odata('mock', '{service}', '{set}')");
            assert_eq!(mock.sap.sorted(&query).await, expected);
            let [number, day, _] = expected[3].split(',').collect::<Vec<_>>()[..] else { panic!() };
            let filter = format!("salesorder IN ('{number}', '1') AND creationdate >= '{day}'");
            assert_eq!(mock.sap.rows(&format!("{query} WHERE {filter}")).await, [expected[3].clone()]);
        }
        assert_eq!(mock.sap.spile.report().take_notices(), [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs Python with mock-sap"]
async fn every_set_in_the_catalog_is_read_whole() {
    let mock = Mock::start();
    let (system, mut sets) = (mock.sap.spile.system("mock").unwrap(), 0);
    for entry in system.services().await.unwrap() {
        let service = system.service(&entry.path).await.unwrap();
        for set in &service.metadata().sets {
            let read =
                Read { page_rows: 40, ..Read::all(service.entities(&set.name).unwrap(), ReadOptions::default()) };
            let count = mock.send("GET", &format!("{}{}/$count", service.root().path(), set.name), "").await.body;
            assert_eq!(read.collect().await.unwrap().num_rows().to_string().as_bytes(), count, "{}", set.name);
            sets += 1;
        }
    }
    assert!(sets >= 30, "{sets}");
    assert_eq!(mock.sap.spile.report().take_notices(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs Python with mock-sap"]
async fn a_delta_brings_the_change_and_the_key_of_the_deletion() {
    for (service, set) in [V2, V4] {
        let mock = Mock::start();
        let entities = mock.sap.spile.system("mock").unwrap().service(service).await.unwrap().entities(set).unwrap();
        let read = async |link| -> Page {
            let read = Read { track_changes: true, link, ..Read::all(entities.clone(), ReadOptions::default()) };
            read.pages().try_collect::<Vec<_>>().await.unwrap().pop().unwrap()
        };
        let first = read(None).await;
        let orders = column(&first.batch, "salesorder");
        assert!(first.tracked && orders.len() == 25);
        mock.change(&orders[0], &orders[1]).await;
        let delta = read(first.delta_link.map(Into::into)).await;
        assert_eq!((column(&delta.batch, "salesorder"), delta.deleted), (orders[..2].into(), vec![1]));
        assert_eq!(column(&delta.batch, "purchaseorderbycustomer")[0], "changed");
        assert!(delta.delta_link.is_some());
    }
}
