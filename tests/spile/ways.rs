//! The ways into a system: SAProuter, logon groups, WebSocket RFC, SOAP and SNC.

mod captured;
mod kerberos;
mod peer;
mod settings;
mod snc;
mod web;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use spile::Config;
use spile::config::SystemConfig;
use spile::rfc::{Destination, Pool, Request, RfcError};
use spile::sim::{Options, Simulator};

use crate::sap::{Sap, assert_mentions, generation};

const LOGON: &str = "client = '100'\nuser = 'DEMO'\npassword = 'logon-secret'\n";
const DIRECT: &str = "ashost = '127.0.0.1'\nport = {port}\n";
const GROUP: &str = "mshost = '127.0.0.1'\nmsserv = {port}\n";
const ROUTERS: &str = "saprouter = '/H/127.0.0.1/S/{port}/W/first-secret/H/127.0.0.1/S/{port}/W/second-secret/H/'\n";
const WEBSOCKET: &str = "wshost = '127.0.0.1'\nwsport = {http_port}\nca_file = '{ca}'\n";
const SOAP: &str = "url = '{url}'\nca_file = '{ca}'\n";

/// A small system with TLS, behind routers that want passwords.
fn options(number: u8) -> Options {
    let router_passwords = vec!["first-secret".into(), "second-secret".into()];
    Options { tls: true, scale: 20, router_passwords, ..generation(number) }
}

/// The system `sim`, with the simulator's ports and files in place of their names in braces.
fn config(sim: &Simulator, keys: &[&str]) -> Config {
    let ca = sim.certificates().map(|files| files.ca.display().to_string()).unwrap_or_default();
    let ports = [("{port}", sim.port().to_string()), ("{http_port}", sim.http_port().to_string())];
    let values = ports.into_iter().chain([("{url}", sim.url()), ("{ca}", ca)]);
    let keys = values.fold(keys.concat(), |keys, (name, value)| keys.replace(name, &value));
    Config::parse(&format!("[systems.sim]\n{keys}"), None).unwrap()
}

fn pool_of(system: &SystemConfig) -> Pool {
    Pool::new(Destination::of(system).unwrap())
}

fn pool(sim: &Simulator, keys: &[&str]) -> Pool {
    pool_of(&config(sim, keys).systems["sim"])
}

async fn ping(pool: &Pool) -> Result<(), RfcError> {
    pool.call(&Request::new("RFCPING")).await.map(drop)
}

fn reached(options: Options, keys: &[&str]) -> Sap {
    let sim = Simulator::start(options).unwrap();
    let config = config(&sim, keys);
    Sap::on(sim, &config)
}

/// Demo tables, a BAPI, and values that XML or padding could change, read in several pages.
async fn tables(options: Options, keys: &[&str]) -> Vec<RecordBatch> {
    let is_rewrite = options.generation > 1;
    let fields = ["ID,X,CHAR,6,0", "DATA,,CHAR,24,0", "/BIC/AMOUNT,,DEC,13,2", "DAY,,DATS,8,0", "LAST,,CHAR,8,0"];
    let rows = [
        ",\"<item>&amp;\"\"'</item>\",-12.50,20240131,",
        "  B,  Größe 日本語,0.01,00000000,  x",
        "C&<,\"a\tb\u{1}\r\nc]]>\",99999.99,20230229,12345678",
    ];
    let deep = ["ID,X,NUMC,4,0", "TEXT,,STRG,0,0", "BYTES,,RAW,4,0", "REAL,,FLTP,16,16"];
    let sap = reached(options, &[keys, &["package_size = 100000\n"]].concat())
        .table("/ODD/TEXT", &fields, &rows)
        .table("ZDEEP", &deep, &["0001,\" <a> & ü \",00FF10AB,1.5", "0002,,00000000,-0.25"]);
    let queries = [
        "SELECT * FROM sim.vbak ORDER BY vbeln",
        "SELECT bukrs, belnr, buzei, dmbtr, sgtxt FROM sim.bseg WHERE dmbtr > 100 ORDER BY 1, 2, 3",
        "SELECT * FROM sim.\"/odd/text\" ORDER BY id",
        "SELECT * FROM sim.\"/odd/text\" WHERE id = 'C&<'",
        r#"SELECT * FROM sap_call('sim', 'BAPI_SALESORDER_GETLIST', 'SALES_ORDERS', '{"CUSTOMER_NUMBER": ""}')"#,
        "SELECT * FROM sim.zdeep ORDER BY id",
    ];
    let mut all = Vec::new();
    for query in &queries[..queries.len() - usize::from(!is_rewrite)] {
        let batches = sap.context.sql(query).await.unwrap().collect().await.unwrap();
        all.push(concat_batches(&batches[0].schema(), &batches).unwrap());
    }
    assert_eq!([0, 2, 3].map(|query| all[query].num_rows()), [20, 3, 1]);
    sap.assert_no_dump();
    all
}

#[tokio::test]
#[ignore = "needs Python and MIT Kerberos"]
async fn every_way_in_gives_the_same_batches() {
    if !kerberos::is_ready() {
        return;
    }
    // The first generation with a wide function, whose name has slashes, and the last.
    for usual in [Options { sapds: true, ..options(1) }, options(3)] {
        let expected = tables(usual.clone(), &[DIRECT, LOGON]).await;
        let with_snc = Options { snc_lib: Some(snc::LIBRARY.into()), ..usual.clone() };
        for (options, keys) in [
            (usual.clone(), &[DIRECT, ROUTERS][..]),
            (usual.clone(), &[GROUP]),
            (Options { pings: true, frame_bytes: 999, ..usual.clone() }, &[WEBSOCKET]),
            (Options { whole_messages: true, ..usual.clone() }, &[WEBSOCKET]),
            (usual.clone(), &[SOAP]),
            (Options { soap_padding: true, no_compression: true, ..usual.clone() }, &[SOAP]),
            (Options { code_page: 1100, ..usual.clone() }, &[SOAP]),
            (with_snc.clone(), &[DIRECT, snc::KEYS]),
            (Options { frame_bytes: 999, ..with_snc }, &[GROUP, ROUTERS, snc::KEYS, "snc_qop = 2\n"]),
        ] {
            assert_eq!(tables(options, &[keys, &[LOGON]].concat()).await, expected, "{keys:?}");
        }
    }
}

#[tokio::test]
async fn both_the_message_server_and_the_gateway_are_reached_through_every_router() {
    for group in ["", "group = 'SPACE'\n"] {
        let sim = Simulator::start(options(3)).unwrap();
        ping(&pool(&sim, &[GROUP, group, ROUTERS, LOGON])).await.unwrap();
        let stats = sim.stats();
        assert_eq!((stats.router_hops, stats.group_lookups, stats.logons), (4, 1, 1));
    }
}

#[tokio::test]
async fn a_refused_route_or_an_unknown_group_is_named_without_passwords() {
    let sim = Simulator::start(options(3)).unwrap();
    let wrong = pool(&sim, &[DIRECT, &ROUTERS.replace("second", "wrong"), LOGON]);
    let error = ping(&wrong).await.unwrap_err().to_string();
    assert_mentions(&error, &["route permission denied", "-94", "saprouttab"]);
    assert!(!format!("{error} {wrong:?}").contains("-secret"), "{error} {wrong:?}");
    let error = ping(&pool(&sim, &[GROUP, "group = 'NIGHT'\n", LOGON])).await.unwrap_err().to_string();
    assert_mentions(&error, &["logon group NIGHT", "SMLG"]);
    assert_eq!(sim.stats().logons, 0);
}

#[tokio::test]
async fn a_system_without_unicode_is_referred_to_soap_unless_its_characters_differ_in_size() {
    let sap = reached(Options { code_page: 1100, ..options(1) }, &[DIRECT, LOGON]);
    assert_mentions(&sap.error("SELECT * FROM sim.t001").await, &["code page 1100", "SOAP", "url"]);
    assert_eq!(sap.sim.stats().logons, 0);
    let sap = reached(Options { code_page: 8000, ..options(1) }, &[SOAP, LOGON]);
    assert_mentions(&sap.error("SELECT * FROM sim.t001").await, &["multi-byte code page 8000"]);
}
