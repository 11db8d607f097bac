//! Systems from environment variables and from `sapnwrfc.ini`, and proxies.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use secrecy::ExposeSecret;
use spile::Config;
use spile::sim::Simulator;

use super::options;
use crate::sap::assert_mentions;

const INI: &str = "# Zugänge\r\nDEFAULT\r\nCLIENT=100\r\nSNC_LIB=libsapcrypto.so\r\nTRACE=1\r\n\r\n\
    DEST=ERP\r\nTYPE=3\r\nASHOST=/H/gate/W/word/H/app\r\nSYSNR=07\r\nuser = EXTRACT\r\nPASSWD=a=b#c\r\n\r\n\
    DEST=Secure\r\nMSHOST=central\r\nR3NAME=prd\r\nGROUP=BATCH\r\nSNC_PARTNERNAME=p:CN=PRD, O=Example\r\nCLIENT=200\r\n\
    DEST=OFF\r\nWSHOST=web\r\nUSER=U\r\nSNC_MODE=0\r\n";

#[test]
fn a_destination_gives_the_keys_that_the_system_leaves_out() {
    let folder = tempfile::tempdir().unwrap();
    let load = |keys: &str, env| {
        std::fs::write(folder.path().join("spile.toml"), format!("[systems.erp]\n{keys}")).unwrap();
        Config::load(Some(&folder.path().join("spile.toml")), env).map(|config| config.systems["erp"].clone())
    };
    assert_mentions(&load("dest = 'ERP'", None).unwrap_err().to_string(), &["sapnwrfc.ini", "ini_file"]);
    let utf16 = format!("\u{feff}{INI}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [INI.into(), INI.chars().map(|letter| letter as u8).collect::<Vec<_>>(), utf16] {
        std::fs::write(folder.path().join("sapnwrfc.ini"), bytes).unwrap();
        let erp = load("dest = 'erp'", None).unwrap();
        assert_eq!(erp.way.to_string(), "classic RFC to app:3307 through SAProuter /H/gate/S/3299");
        assert_eq!([&erp.client, &erp.user, erp.password().unwrap().expose_secret()], ["100", "EXTRACT", "a=b#c"]);
    }
    for (keys, env, expected) in [
        ("dest = 'secure'", None, "classic RFC to logon group BATCH of central with SNC level 3"),
        ("dest = 'off'", None, "WebSocket RFC to web:443"),
        (
            "dest = 'off'\nashost = 'h'\nsysnr = 1\nsnc_partnername = 'p:X'",
            None,
            "classic RFC to h:4801 with SNC level 3",
        ),
        ("ashost = 'h'\nsysnr = 1\n[env.qa]\nsystems.erp.dest = 'off'", Some("qa"), "WebSocket RFC to web:443"),
    ] {
        assert_eq!(load(keys, env).unwrap().way.to_string(), expected);
    }
    assert_mentions(&load("dest = 'QA'", None).unwrap_err().to_string(), &["no DEST=QA", "ERP, Secure, OFF"]);
    std::fs::write(folder.path().join("sapnwrfc.ini"), b"DEST=ERP\nASHOST=h\nSYSNR=1\nUSER=U\nCLIENT=100\nPASSWD=\xb3")
        .unwrap();
    assert_mentions(&load("dest = 'erp'", None).unwrap_err().to_string(), &["password", "not UTF-8"]);
    assert_eq!(load("dest = 'erp'\npassword = 'ł'", None).unwrap().password().unwrap().expose_secret(), "ł");
}

/// What `spile sql` prints for the number of orders, given nothing but these variables.
fn count_orders(keys: &[(&str, String)], others: &[(&str, String)]) -> String {
    let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new(env!("CARGO_BIN_EXE_spile")));
    let logon = [("CLIENT", "100".into()), ("USER", "DEMO".into()), ("PASSWORD", "demo\n".into())];
    let keys = logon.iter().chain(keys).map(|(key, value)| (format!("SPILE_SYSTEMS_MY_ERP_{key}"), value));
    command.env_clear().envs(keys).envs(others.iter().cloned()).current_dir(&folder);
    let output = command.args(["sql", "--format=csv", "SELECT count(vbeln) n FROM my_erp.vbak"]).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn variables_alone_make_a_system_and_a_misspelt_one_is_refused() {
    let sim = Simulator::start(options(3)).unwrap();
    let direct = [("ASHOST", "127.0.0.1".into()), ("PORT", sim.port().to_string()), ("SAPROUTER", String::new())];
    assert_mentions(
        &count_orders(&[&direct[..], &[("SNC_PARTNER", "p:X".into())]].concat(), &[]),
        &["_SNC_PARTNER: unknown key"],
    );
    assert_mentions(&count_orders(&direct[..1], &[]), &["SPILE_SYSTEMS_MY_ERP_*", "sysnr is missing"]);
    assert_eq!(sim.stats().logons, 0);
    assert_eq!(count_orders(&direct, &[]), "n\n20\n");
}

#[test]
fn websocket_rfc_and_soap_go_through_the_proxy_that_the_environment_names() {
    let sim = Simulator::start(options(3)).unwrap();
    let (proxy, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), sim.http_port());
    let variables = [("HTTPS_PROXY", format!("http://{}", proxy.local_addr().unwrap()))];
    // Only this proxy knows the name, and it leads nowhere but to the simulator.
    std::thread::spawn(move || {
        for client in proxy.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert_eq!(head[0], "CONNECT sap.localhost:1 HTTP/1.1");
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    let trust =
        [("CA_FILE", sim.certificates().unwrap().ca.display().to_string()), ("TLS_SERVER_NAME", "localhost".into())];
    let websocket = [("WSHOST", "sap.localhost".into()), ("WSPORT", "1".into())];
    for way in [&websocket[..], &[("URL", "https://sap.localhost:1".into())]] {
        assert_eq!(count_orders(&[way, &trust].concat(), &variables), "n\n20\n");
    }
}
