//! The registered server and tRFC on their own, and the simulator's gateway with other people's programs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use spile::Config;
use spile::rfc::record::{self, tag, utf16};
use spile::rfc::{Call, Destination, Handler, Pool, Request, RfcError, Server, TransactionId};
use spile::sim::{DeltaqOptions, LOGICAL_SYSTEM, Options, Simulator};

use crate::peers::python;

#[derive(Default)]
struct Recorder(Mutex<Vec<String>>);

#[async_trait]
impl Handler for Recorder {
    async fn call(&self, call: Call) -> Result<(), String> {
        self.0.lock().unwrap().push(call.function);
        Ok(())
    }

    fn failed(&self, error: RfcError) {
        self.0.lock().unwrap().push(error.to_string());
    }
}

/// A request that the simulator refuses with a single info IDoc.
fn request_idoc() -> Request {
    let control = format!("{:35}2{:3}{:60}{:59}LS  {:111}LS  SIMCLNT100", "", "", "RSREQUST", "RSRQST", LOGICAL_SYSTEM);
    let request = Request::new("IDOC_INBOUND_ASYNCHRONOUS").text_table("IDOC_CONTROL_REC_40", 524, [control]);
    request.text_table("IDOC_DATA_REC_40", 1063, [format!("{:63}REQU_1", "E1SIMRQ")])
}

#[tokio::test]
async fn a_repeated_transaction_id_runs_once_in_both_directions() {
    let deltaq = DeltaqOptions { duplicate_packets: true, ..DeltaqOptions::default() };
    let sim = Simulator::start(Options { scale: 1, deltaq, ..Options::default() }).unwrap();
    let config = Config::parse(&sim.config_toml(), None).unwrap().systems.remove("sim").unwrap();
    let (pool, calls) = (Pool::new(Destination::of(&config).unwrap()), Arc::new(Recorder::default()));
    let _server = Server::register(&config.registration().unwrap(), 2, calls.clone()).await.unwrap();

    let id = TransactionId::random();
    for _ in 0..3 {
        pool.submit(&id, &request_idoc()).await.unwrap();
    }
    assert_eq!(sim.deltaq_requests().len(), 1);
    let system = spile::Spile::new(&Config::parse(&sim.config_toml(), None).unwrap()).system("sim").unwrap();
    let partner = spile::source::deltaq::Partner::of(&system).await.unwrap();
    while !partner.has_logged("REQU_1").await.unwrap() || partner.is_working_on("REQU_1").await.unwrap() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    // The answer came three times, under two ids.
    assert_eq!(*calls.0.lock().unwrap(), ["IDOC_INBOUND_ASYNCHRONOUS"; 2]);

    pool.confirm(&id).await.unwrap();
    pool.submit(&id, &request_idoc()).await.unwrap();
    assert_eq!(sim.deltaq_requests().len(), 2, "a confirmed id is free again");
}

#[test]
fn an_encrypted_system_does_not_register_in_clear_text() {
    let settings = "[systems.erp]\nwshost = 'sap'\nwsport = 443\nclient = '100'\nuser = 'U'\nlogical_system = 'BW'";
    let problem = Config::parse(settings, None).unwrap().systems["erp"].registration().unwrap_err();
    crate::sap::assert_mentions(&problem, &["clear text", "ODP"]);
}

#[test]
#[ignore = "needs Python with saprfclib"]
fn a_third_party_server_registers_at_the_gateway_and_answers_a_call() {
    // It takes only the ports of SAP's gateways.
    let start = |port| Simulator::start(Options { port, scale: 1, ..Options::default() }).ok();
    let sim = (3350..3400).find_map(start).expect("a free port");
    let (port, mut parameters, mut answer) = (sim.port().to_string(), Vec::new(), None);
    record::write_text(&mut parameters, tag::WANTED, "ECHOTEXT");
    record::write_text(&mut parameters, tag::PARAMETER_NAME, "REQUTEXT");
    record::write_text(&mut parameters, tag::PARAMETER_VALUE, &format!("{:255}", "Grüße aus ABAP"));
    let peer = std::thread::spawn(move || python(&["tests/peers/registered.py", "serve", &port]));
    while answer.is_none() && !peer.is_finished() {
        std::thread::sleep(Duration::from_millis(20));
        answer = sim.call_program("PEER", "STFC_CONNECTION", &parameters);
    }
    peer.join().unwrap();
    assert!(memchr::memmem::find(&answer.unwrap(), &utf16("Echo: Grüße aus ABAP")).is_some());
}

#[tokio::test]
#[ignore = "needs Python with erpl-pyrfc"]
async fn the_simulator_takes_a_third_partys_transaction() {
    let sap = super::sap(DeltaqOptions::default());
    python(&["tests/peers/registered.py", "send", &sap.sim.port().to_string()]);
    assert_eq!(sap.rows("SELECT oltpsource, tfstruc FROM sim.roosgen").await, ["0MATERIAL_ATTR,/BIC/PEER"]);
}
