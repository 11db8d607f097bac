//! The third-party client saprfclib gets through the simulator's ways in.

use std::net::TcpListener;

use serde_json::{Value, json};
use spile::sim::{Options, Simulator};

use super::{DIRECT, LOGON, kerberos, options, reached, snc};
use crate::peers::python;

#[tokio::test]
#[ignore = "needs Python with saprfclib, and MIT Kerberos"]
async fn saprfclib_reads_the_same_orders_by_every_way_that_it_has() {
    if !kerberos::is_ready() {
        return;
    }
    // It takes from a message server only the ports that SAP uses.
    let is_free = |&port: &u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let sap = reached(Options { port: (3350..3399).find(is_free).unwrap(), ..options(3) }, &[DIRECT, LOGON]);
    let orders = sap.sorted("SELECT vbeln FROM sim.vbak").await;
    let expected = Value::from_iter(orders.iter().map(|order| json!({ "VBELN": order })));
    let read = |sim: &Simulator, keys: Value| {
        let (port, ca) = (sim.port().to_string(), sim.certificates().unwrap().ca.display().to_string());
        let way = ["--way", &keys.to_string(), "--ca-file", &ca];
        let printed = python(&[&["tests/peers/read_table.py", "saprfclib", &port, "VBAK", "VBELN"], &way[..]].concat());
        assert_eq!(serde_json::from_slice::<Value>(&printed).unwrap(), expected, "{keys}");
        sim.stats()
    };
    let (sim, port) = (&sap.sim, sap.sim.port());
    assert_eq!(read(sim, json!({ "saprouter": format!("/H/127.0.0.1/S/{port}/P/first-secret") })).router_hops, 1);
    let group =
        json!({ "mshost": "127.0.0.1", "msserv": port, "ms_use_http": false, "sysid": "SIM", "group": "PUBLIC" });
    assert!(read(sim, group).group_lookups > 0);
    assert_eq!(read(sim, json!({ "wshost": "127.0.0.1", "wsport": sim.http_port() })).http_connections, 1);
    read(&snc::simulator(3), json!({ "snc_lib": snc::LIBRARY, "snc_partnername": "p:CN=SAPServiceSIM@SPILE.TEST" }));
}
