//! The `spile` binary, as users and their scripts run it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::{Value, json};
use spile::sim::{Fault, Options, Simulator};

use crate::desk::{Desk, finish};

fn wait_until(what: &str, done: impl Fn() -> bool) {
    let happened = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        done()
    });
    assert!(happened, "{what} never happened");
}

fn simulator(options: Options) -> (Simulator, Desk) {
    let simulator = Simulator::start(Options { scale: 50, ..options }).unwrap();
    let desk = Desk::with("spile.toml", &simulator.config_toml());
    (simulator, desk)
}

#[cfg(unix)]
fn press_ctrl_c(child: &Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
}

#[test]
fn each_format_prints_exact_values() {
    let desk = Desk::new();
    let sql = "SELECT '東京, \"a\"' city, 12345678901234567890.10 amount, NULL::DATE since";
    let rule = "+-----------+-------------------------+-------+\n";
    let header = "| city      |                  amount | since |\n";
    let row = "| 東京, \"a\" | 12345678901234567890.10 | NULL  |\n";
    assert_eq!(desk.stdout(&["sql", sql]), [rule, header, rule, row, rule].concat());
    let csv = "city,amount,since\n\"東京, \"\"a\"\"\",12345678901234567890.10,\n";
    assert_eq!(desk.stdout(&["sql", sql, "--format", "csv"]), csv);
    let json = "[{\"city\":\"東京, \\\"a\\\"\",\"amount\":12345678901234567890.10,\"since\":null}]\n";
    assert_eq!(desk.stdout(&["sql", sql, "--format", "json"]), json);
}

#[test]
fn empty_results_and_repeated_names_stay_well_formed() {
    let desk = Desk::new();
    assert_eq!(desk.stdout(&["sql", "SELECT 1 a WHERE false", "--format", "csv"]), "a\n");
    assert_eq!(desk.json(&["sql", "SELECT 1 a WHERE false"]), json!([]));
    assert_eq!(desk.json(&["sql", "SELECT * FROM (SELECT 1 k) a, (SELECT 2 k) b"]), json!([{"a.k": 1, "b.k": 2}]));
}

#[test]
fn statements_come_from_a_file_or_stdin() {
    let script = "\u{feff}-- a; comment\r\nCREATE VIEW v AS SELECT ';' a;\r\n\r\nSELECT * FROM v;;\r\nSELECT 2 b\r\n";
    let desk = Desk::with("q.sql", script);
    assert_eq!(desk.stdout(&["sql", "-f", "q.sql", "--format", "csv"]), "a\n;\nb\n2\n");
    assert_eq!(desk.stdout(&["sql", "--format", "csv", "-- a comment\nSELECT 2 b"]), "b\n2\n");
    assert_eq!(desk.run(&["sql", "--verbose"]).code, Some(2));
    let mut piped = desk.start(&["sql", "--format", "csv"]);
    piped.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    assert_eq!(finish(piped).stdout, "a\n;\nb\n2\n");
    desk.fails(&["sql", "SELECT 1;\nSELEC 2"], 1, &["SELEC", "Line: 2"]);
    desk.fails(&["sql", "-f", "missing.sql"], 2, &["missing.sql"]);
}

#[test]
fn a_parameter_is_a_value_and_never_syntax() {
    let desk = Desk::new();
    let sql = "SELECT @Name a, $key b, '@name' c, 100 * @rate d, DATE '2024-01-31' = @day e, count(*) = @n f LIMIT @n";
    let values = ["name=O'Neil'; SELECT 1 --", "key=0012", "rate=-1.5", "day=20240131", "n=1"];
    let arguments: Vec<_> =
        ["sql", sql].into_iter().chain(values.iter().flat_map(|value| ["--param", value])).collect();
    let expected = json!([{"a": "O'Neil'; SELECT 1 --", "b": "0012", "c": "@name", "d": -150.0, "e": true, "f": true}]);
    assert_eq!(desk.json(&arguments), expected);
    desk.fails(&["sql", "SELECT @day"], 2, &["--param day=VALUE"]);
}

#[test]
fn a_query_that_fails_midway_does_not_look_whole() {
    let sql = "SET datafusion.execution.target_partitions = 1; SELECT 1 / (20000 - value) x FROM range(30000)";
    let [table, csv, json] = ["table", "csv", "json"].map(|format| {
        let outcome = Desk::new().run(&["sql", sql, "--format", format]);
        assert!(outcome.code == Some(1) && outcome.stdout.len() > 16_000, "{}", outcome.stderr);
        outcome.stdout
    });
    assert!(table.ends_with("|\n"));
    assert!(csv.lines().last().unwrap().starts_with("\"spile: the query failed"));
    assert!(serde_json::from_str::<Value>(&json).is_err());
}

#[test]
fn a_closed_pipe_ends_the_query_quietly() {
    let desk = Desk::new();
    let mut child = desk.start(&["sql", "SELECT * FROM range(9000000000)", "--format", "csv"]);
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "value");
    let outcome = finish(child);
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
}

#[test]
fn the_demo_needs_no_setup() {
    let desk = Desk::new();
    let tables = desk.json(&["tables", "demo", "vba*"]);
    assert_eq!([&tables[0]["name"], &tables[1]["name"]], ["vbak", "vbap"]);
    let fields = desk.json(&["describe", "DEMO.VBAK"]);
    let netwr = fields.as_array().unwrap().iter().find(|field| field["name"] == "netwr").unwrap();
    assert_eq!([&netwr["sap_type"], &netwr["type"], &netwr["reference"]], ["CURR", "Decimal128(15, 2)", "vbak.waerk"]);
    let copied = desk.json(&["sql", "COPY (SELECT vbeln FROM demo.vbak LIMIT 3) TO 'orders'"]);
    assert_eq!(copied, json!([{"count": 3}]));
    assert_eq!(desk.json(&["sql", "SELECT count(*) n FROM 'orders/'"]), json!([{"n": 3}]));
}

#[cfg(unix)]
#[test]
fn sim_writes_a_configuration_that_reaches_it() {
    let desk = Desk::new();
    let server = desk.start(&["sim", "--scale", "7", "--write-config", "sim.toml"]);
    wait_until("the configuration", || desk.0.path().join("sim.toml").exists());
    let counted = desk.run(&["sql", "SELECT count(*) n FROM sim.vbak", "--config", "sim.toml", "--format", "csv"]);
    press_ctrl_c(&server);
    assert_eq!(finish(server).code, Some(0));
    assert_eq!(counted.stdout, "n\n7\n", "{counted:?}");
}

#[test]
fn sim_does_not_overwrite_what_a_user_wrote() {
    let real = "[systems.erp]\nashost = '127.0.0.1'\nsysnr = 0\nclient = 100\nuser = 'U'";
    for text in [real, "[systems.erp]\nashots = 'a'", "[jobs.a]\nsystem = 'demo'\ntable = 'T000'", "[systems.erp"] {
        let desk = Desk::with("spile.toml", text);
        desk.fails(&["sim", "--write-config", "spile.toml"], 2, &["other systems"]);
        assert_eq!(std::fs::read_to_string(desk.0.path().join("spile.toml")).unwrap(), text);
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_the_call_in_sap_and_leaves_no_file() {
    let (simulator, desk) = simulator(Options::default());
    let (reached, hanging) = std::sync::mpsc::channel();
    simulator.on_read(move |_, read| (read.table == "VBAK" && reached.send(()).is_ok()).then_some(Fault::Hang));
    let child = desk.start(&["sql", "COPY (SELECT vbeln FROM sim.vbak) TO 'orders.parquet'"]);
    hanging.recv_timeout(Duration::from_secs(120)).unwrap();
    press_ctrl_c(&child);
    let outcome = finish(child);
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(1), "error: cancelled\n"));
    wait_until("the cancel", || simulator.stats().cancels > 0);
    assert_eq!(std::fs::read_dir(&desk.0).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_a_join_that_never_waits() {
    let equal = "SELECT count(*) FROM t a JOIN t b ON a.k = b.k JOIN t c ON b.k = c.k";
    let fruitless = "SELECT a.v FROM t a JOIN t b ON a.v + b.v < 0";
    for (join, partitions) in [(equal, 1), (equal, 64), (fruitless, 1)] {
        let desk = Desk::new();
        let sql = format!(
            "SET datafusion.execution.target_partitions = {partitions};
             CREATE TABLE t AS SELECT value v, value % 64 k FROM range(500000); COPY ({join}) TO 'x.parquet'"
        );
        let child = desk.start(&["sql", &sql]);
        let files = || std::fs::read_dir(&desk.0).unwrap().count();
        wait_until("the staging folder", || files() > 0);
        std::thread::sleep(Duration::from_millis(500));
        press_ctrl_c(&child);
        let outcome = finish(child);
        assert_eq!((outcome.code, outcome.stderr.as_str(), files()), (Some(1), "error: cancelled\n", 0));
    }
}

#[cfg(unix)]
#[test]
fn copy_knows_the_home_folder_and_names_in_any_case() {
    let desk = Desk::new();
    desk.stdout(&["sql", r#"COPY (SELECT 1 a, 2 vkorg, 3 "Big") TO '~/v1.0/' PARTITIONED BY (VKORG, "Big")"#]);
    assert!(desk.0.path().join("home/v1.0/vkorg=2/Big=3").is_dir());
    assert!(!desk.0.path().join("~").exists());
}

#[test]
fn settings_take_null_and_dates_and_can_be_reset() {
    let key = "spile.min_date_replacement";
    let read = "SELECT min(gueen) d FROM sim.vbak";
    let (simulator, _) = simulator(Options::default());
    let desk = Desk::with("spile.toml", &format!("{}\nmin_date_replacement = '1800-01-01'", simulator.config_toml()));
    let sql = format!(
        "SET {key} = DATE '1900-01-01'; {read}; SET {key} = 1901-02-03; {read};
         SET {key} = NULL; SELECT count(gueen) < count(*) d FROM sim.vbak; RESET {key}; {read}; SHOW {key}"
    );
    let printed = desk.stdout(&["sql", &sql, "--format", "csv"]);
    let expected = format!("d\n1900-01-01\nd\n1901-02-03\nd\ntrue\nd\n1800-01-01\nname,value\n{key},not set");
    assert!(printed.starts_with(&expected), "{printed}");
    desk.fails(&["sql", "RESET spile.pushup"], 1, &["unknown setting pushup"]);
}

#[test]
fn what_works_elsewhere_gets_a_remedy() {
    let desk = Desk::new();
    desk.fails(&["sql", "COPY (SELECT 1) TO 'ftp://b/x.parquet'"], 1, &["cannot use ftp://b", "s3://bucket"]);
    for name in ["a.txt", "a.xlsx", "a.csv.gz"] {
        desk.fails(&["sql", &format!("COPY (SELECT 1) TO '{name}'")], 1, &[".parquet, .csv or .json", "STORED AS"]);
    }
    desk.fails(&["sql", "SELECT YEAR(erdat) FROM demo.vbak"], 1, &["extract(year FROM"]);
    desk.fails(&["sql", "SELECT TOP 3 * FROM demo.vbak"], 1, &["LIMIT"]);
    desk.fails(&["sql", "SELECT gjahr + 1 FROM demo.bkpf"], 1, &["CAST("]);
}

#[test]
fn customer_lines_and_no_others_name_a_customer() {
    let (_simulator, desk) = simulator(Options::default());
    for table in ["bseg", "acdoca"] {
        let sql = format!(
            "SELECT DISTINCT koart = 'D' debtor, k.kunnr IS NOT NULL known
             FROM sim.{table} p LEFT JOIN sim.kna1 k ON p.kunnr = k.kunnr ORDER BY 1"
        );
        assert_eq!(desk.stdout(&["sql", &sql, "--format", "csv"]), "debtor,known\nfalse,false\ntrue,true\n");
    }
}

#[test]
fn a_wrong_password_is_tried_once_and_shown_nowhere() {
    let (simulator, _) = simulator(Options::default());
    let desk = Desk::with("spile.toml", &simulator.config_toml().replace(spile::sim::LONG_PASSWORD, "Tr0ub4dor"));
    let message =
        desk.fails(&["sql", "SELECT * FROM sim.vbak JOIN sim.kna1 USING (kunnr), sim.mara"], 1, &["password"]);
    assert!(!message.to_lowercase().contains("tr0ub4dor"), "{message}");
    assert_eq!(simulator.stats().logons, 1);
}

#[test]
fn unknown_names_get_one_line_with_the_remedy() {
    let (_simulator, desk) = simulator(Options::default());
    desk.fails(&["sql", "SELECT * FROM sim.vbax"], 1, &["VBAX", "spile tables"]);
    desk.fails(&["describe", "sim.vbax"], 1, &["VBAX", "spile tables"]);
    desk.fails(&["sql", "SELECT * FROM vbak"], 1, &["demo.vbak"]);
    desk.fails(&["sql", "SELECT * FROM 'missing.csv'"], 1, &["missing.csv", "no such file"]);
    desk.fails(&["tables", "erp"], 2, &["erp"]);
    let message =
        desk.fails(&["sql", "SELECT netwrt FROM sim.vbak"], 1, &["did you mean netwr?", "spile describe sim.vbak"]);
    assert!(message.len() < 200, "{message}");
}

#[test]
fn a_missing_authorisation_names_what_to_ask_for() {
    let (_simulator, desk) = simulator(Options { denied_tables: vec!["KNA1".into()], ..Options::default() });
    desk.fails(&["sql", "SELECT * FROM sim.kna1"], 1, &["KNA1", "S_TABU"]);
    let (_simulator, desk) =
        simulator(Options { denied_functions: vec!["DDIF_FIELDINFO_GET".into()], ..Options::default() });
    desk.fails(&["sql", "SELECT * FROM sim.kna1"], 1, &["DDIF_FIELDINFO_GET", "S_RFC"]);
}

#[test]
fn a_refused_connection_names_the_address() {
    // A connected socket holds its port without listening on it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let port = holder.local_addr().unwrap().port();
    let config =
        format!("[systems.erp]\nashost = '127.0.0.1'\nport = {port}\nclient = 100\nuser = 'U'\npassword = 'hunter2'");
    Desk::with("spile.toml", &config).fails(&["sql", "SELECT * FROM erp.vbak"], 1, &[&format!("127.0.0.1:{port}")]);
}

#[test]
fn bad_usage_and_configuration_exit_with_2() {
    let (simulator, desk) = simulator(Options::default());
    assert_eq!(desk.run(&["describe", "vbak"]).code, Some(2));
    desk.fails(&["sql", "SELECT 1", "--config", "missing.toml"], 2, &["missing.toml"]);
    desk.fails(&["--env", "qa", "sql", "SELECT 1"], 2, &["[env.qa]"]);
    let unset =
        simulator.config_toml().replace("password = \"logon-secret\"", "password_env = \"UNSET_FOR_THIS_TEST\"");
    let desk = Desk::with("spile.toml", &unset);
    assert_eq!(desk.json(&["sql", "SELECT 1 a"]), json!([{"a": 1}]));
    desk.fails(&["sql", "SELECT * FROM sim.vbak"], 2, &["UNSET_FOR_THIS_TEST"]);
    assert_eq!(simulator.stats().logons, 0);
}
