//! The HTTP client: logon, certificates, cookies and retries.

use std::time::{Duration, Instant};

use spile::Config;
use spile::sim::{OAUTH_CLIENT, OAUTH_SECRET, Simulator};

use super::*;
use crate::sap::assert_mentions;

const BASIC: &str = "user = 'DEMO'\npassword = 'logon-secret'\n";

fn count() -> String {
    format!("SELECT count(*) FROM {ORDERS}")
}

/// A system that has only a `url` and the given settings, and six pages of orders.
fn web(options: Options, settings: impl FnOnce(&Simulator) -> String) -> Sap {
    let odata = ODataOptions { page_rows: Some(10), ..options.odata.clone() };
    let sim = Simulator::start(Options { scale: 60, odata, ..options }).unwrap();
    let toml = format!("[systems.sim]\nurl = '{}'\nclient = '100'\n{}", sim.url(), settings(&sim));
    Sap::on(sim, &Config::parse(&toml, None).unwrap())
}

fn trust(sim: &Simulator) -> String {
    format!("ca_file = '{}'\n", sim.certificates().unwrap().ca.display())
}

#[tokio::test]
async fn a_read_logs_on_once_keeps_its_connection_and_takes_gzip() {
    let (sap, plain) =
        (web(Options { negotiate: true, ..Options::default() }, |_| BASIC.into()), simulated(|it| it.no_gzip = true));
    let query = format!("SELECT * FROM {ORDERS}");
    assert_eq!(sap.rows(&query).await, plain.rows(&query).await);
    let stats = sap.sim.stats();
    assert_eq!((stats.calls, stats.logons), (7, 1));
    assert!(stats.http_connections <= 2 && stats.bytes_sent * 3 < plain.sim.stats().bytes_sent);
}

#[tokio::test]
async fn a_wrong_secret_is_tried_once_and_never_shown() {
    let oauth = format!("oauth_client_id = '{OAUTH_CLIENT}'\noauth_client_secret = 'hunter2'");
    for settings in ["user = 'DEMO'\npassword = 'hunter2'".into(), oauth] {
        let sap = web(Options::default(), |_| settings);
        let system = sap.spile.system("sim").unwrap();
        for outcome in
            futures::future::join_all(["ZTABLES_SRV", "ZSALES_SRV", "ZMASTER_SRV"].map(|it| system.service(it))).await
        {
            let error = outcome.unwrap_err();
            assert_mentions(&error.to_string(), &["refused the logon", "lock the user"]);
            assert!(!format!("{error:?} {system:?}").contains("hunter2"));
        }
        assert_eq!(sap.sim.stats().logons, 1);
    }
}

#[tokio::test]
async fn sessions_and_tokens_that_expire_during_a_read_are_renewed() {
    let oauth = format!("oauth_client_id = '{OAUTH_CLIENT}'\noauth_client_secret = '{OAUTH_SECRET}'\n");
    for settings in [BASIC.into(), oauth.clone(), format!("{oauth}oauth_refresh_token = '{OAUTH_SECRET}'")] {
        let sap = web(Options { logon_lifetime: Some(2), ..Options::default() }, |_| settings);
        assert_eq!(sap.rows(&count()).await, ["60"]);
        assert!((3..=4).contains(&sap.sim.stats().logons));
    }
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_when_it_is_named() {
    let tls = || Options { tls: true, ..Options::default() };
    assert_eq!(web(tls(), |sim| trust(sim) + BASIC).rows(&count()).await, ["60"]);
    let other = web(tls(), |_| BASIC.into());
    let misled = web(tls(), |_| trust(&other.sim) + BASIC);
    let misnamed = web(tls(), |sim| trust(sim) + BASIC + "tls_server_name = 'sap.example.com'");
    for (sap, remedy) in [(&other, "ca_file"), (&misled, "ca_file"), (&misnamed, "tls_server_name")] {
        assert_mentions(&sap.error(&count()).await, &["no secure connection", remedy]);
        assert_eq!(sap.sim.stats().logons, 0);
    }
}

#[tokio::test]
async fn a_client_certificate_stands_in_for_the_password() {
    let strict = || Options { require_certificate: true, ..Options::default() };
    let sap = web(strict(), |sim| {
        let files = sim.certificates().unwrap();
        format!(
            "{}client_cert = '{}'\nclient_key = '{}'",
            trust(sim),
            files.client.display(),
            files.client_key.display()
        )
    });
    assert_eq!(sap.rows(&count()).await, ["60"]);
    assert_mentions(&web(strict(), |sim| trust(sim) + BASIC).error(&count()).await, &["client_cert"]);
}

#[tokio::test]
async fn busy_replies_and_dropped_connections_are_tried_again() {
    let sap = web(Options::default(), |_| BASIC.into());
    let wait = ODataFault::Reply { status: 429, headers: vec![("retry-after", "1".into())], body: "".into() };
    let mut faults = [wait, ODataFault::Error(503, "".into()), ODataFault::Drop, ODataFault::CutOff].into_iter();
    let mut calls = 0;
    sap.sim.on_odata(move |_, _| {
        calls += 1;
        (calls % 2 == 0).then(|| faults.next()).flatten()
    });
    let start = Instant::now();
    assert_eq!(sap.rows(&format!("SELECT count(DISTINCT vbeln), count(*) FROM {ORDERS}")).await, ["60,60"]);
    assert_eq!(sap.sim.stats().calls, 7 + 4);
    assert!(start.elapsed() >= Duration::from_secs(1), "Retry-After was not heeded");
}

#[tokio::test]
async fn waiting_and_sizes_have_limits() {
    let later = |status, seconds: &str| ODataFault::Reply {
        status,
        headers: vec![("retry-after", seconds.into())],
        body: "".into(),
    };
    for (fault, calls, message) in
        [(later(503, "0"), 5, "busy or down"), (later(503, "3600"), 1, "503"), (later(202, "3600"), 1, "202")]
    {
        let sap = web(Options::default(), |_| BASIC.into());
        sap.sim.on_odata(move |_, _| Some(fault.clone()));
        assert_mentions(&sap.error(&count()).await, &[message]);
        assert_eq!(sap.sim.stats().calls, calls);
    }
    let sap = web(Options::default(), |_| format!("{BASIC}max_reply_size = 50000"));
    assert_mentions(&sap.error(&count()).await, &["max_reply_size"]);
    let sap = web(Options { latency_ms: 1_500, ..Options::default() }, |_| format!("{BASIC}timeout = 1"));
    assert_mentions(&sap.error(&count()).await, &["did not answer within 1s"]);
}
