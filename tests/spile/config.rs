//! `spile.toml`, as people type it.

use std::time::Duration;

use secrecy::ExposeSecret;
use spile::abap::Replacement;
use spile::config::{Classic, Config, Server, SystemConfig, Way};

const SECRET: &str = "Tr0ub4dor";
const BASE: &str = "[systems.ERP]\nashost = 'sap.example.com'\nsysnr = '07'\nclient = '100'\nuser = 'EXTRACT'\n";

fn erp(more: &str, env: Option<&str>) -> SystemConfig {
    Config::parse(&format!("{BASE}{more}"), env).unwrap().systems.remove("erp").unwrap()
}

/// Host, port and instance number.
fn gateway(system: &SystemConfig) -> (&str, u16, u8) {
    let Way::Classic(Classic { server: Server::Application(gateway), .. }) = &system.way else { panic!("{system:?}") };
    (&gateway.address.host, gateway.address.port, gateway.sysnr)
}

fn problem(text: &str) -> String {
    Config::parse(text, None).unwrap_err().to_string()
}

#[test]
fn a_minimal_system_gets_the_defaults() {
    let system = erp("[defaults]\nsystem = 'erp'\n[jobs.a]\ntable = 'VBAK'", None);
    assert_eq!(gateway(&system), ("sap.example.com", 3307, 7));
    assert_eq!((system.language, system.timeout, system.max_connections), ('E', Duration::from_secs(900), 4));
}

#[test]
fn numbers_dates_and_switches_need_no_quotes() {
    let text = "[systems.erp]\nashost = 'h'\nsysnr = 0\nclient = 1\nUSER = 'U'\nlang = 'es'\nconverts_dates = false\n\
                min_date_replacement = 1970-01-11\nmax_date_replacement = 19700121\ninvalid_date_replacement = 'NULL'";
    let system = &Config::parse(text, None).unwrap().systems["erp"];
    assert_eq!((gateway(system).1, system.client.as_str(), system.language), (3300, "001", 'S'));
    let dates = system.options.dates;
    assert_eq!(
        (dates.min, dates.max, dates.invalid),
        (Replacement::Date(10), Replacement::Date(20), Replacement::Null)
    );
    assert!(!dates.converts);
}

#[test]
fn an_environment_displaces_other_ways_to_say_the_same() {
    let text = "password_env = 'UNSET_FOR_THIS_TEST'\n[env.qa]\nsystems.erp.port = 3342\nsystems.erp.password = 'qa'";
    let qa = erp(text, Some("qa"));
    assert_eq!(gateway(&qa), ("sap.example.com", 3342, 42));
    assert_eq!(qa.password().unwrap().expose_secret(), "qa");
    assert!(erp(text, None).password().unwrap_err().to_string().contains("UNSET_FOR_THIS_TEST is not set"));
    let unknown = Config::parse(&format!("{BASE}{text}"), Some("prod")).unwrap_err();
    assert_eq!(unknown.to_string(), "there is no [env.prod]; it has qa");
}

#[test]
fn files_saved_on_windows_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let text = format!("\u{feff}{BASE}password_file = 'secret.txt'\n").replace('\n', "\r\n");
    std::fs::write(folder.path().join("secret.txt"), "\u{feff} pass word\r\n").unwrap();
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        std::fs::write(folder.path().join("spile.toml"), bytes).unwrap();
        let config = Config::load(Some(&folder.path().join("spile.toml")), None).unwrap();
        assert_eq!(config.systems["erp"].password().unwrap().expose_secret(), " pass word");
    }
}

#[test]
fn slips_are_named_with_their_remedy() {
    for (line, expected) in [
        ("max_conections = 2", "unknown key max_conections; did you mean max_connections?"),
        ("passwd = 'x'", "did you mean password?"),
        ("max_connections = 0", "max_connections takes a whole number from 1 to 64"),
        ("timeout = '5m'", "timeout takes a whole number of seconds"),
        ("port = 03300", "put the number in quotes"),
        ("password_file = \"C:\\Users\\me\"", "'single quotes'"),
        ("password = 'a'\npassword_env = 'B'", "give only one of"),
        ("min_date_replacement = 'keep'", "min_date_replacement takes a date"),
        ("[system.other]", "did you mean systems?"),
    ] {
        let message = problem(&format!("{BASE}{line}"));
        assert!(message.contains(expected), "{line}: {message}");
    }
    assert!(problem(&BASE.replace(".com", ".com:3300")).contains("port = 3300"));
    assert!(problem(&BASE.replace(".ERP", "")).contains("belongs in a section [systems.NAME]"));
    assert!(problem(&BASE.replace("client", "#")).contains("client is missing"));
}

#[test]
fn an_empty_password_never_reaches_sap() {
    assert!(erp("password = ''", None).password().unwrap_err().to_string().contains("empty"));
    assert!(erp("", None).password().unwrap_err().to_string().contains("password_env"));
}

#[test]
fn the_password_shows_in_no_error_and_no_debug_output() {
    for line in
        ["password = @", "password = \"@", "password = \"@\\q\"", "password = ['@']", "pasword = '@'", "password: @"]
    {
        let message = problem(&format!("{BASE}{}", line.replace('@', SECRET)));
        assert!(!message.contains(SECRET), "{message}");
    }
    for key in ["password", "password_env", "password_file"] {
        let system = erp(&format!("{key} = '{SECRET}'"), None);
        let shown = format!("{system:?} {:?}", system.password());
        assert!(!shown.contains(SECRET), "{shown}");
    }
}
