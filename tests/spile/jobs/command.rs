//! `spile run`, `status`, `verify` and `compact`, on local folders.

use std::sync::mpsc;

use serde_json::{Value, json};
use spile::sim::{Fault, Simulator};

use crate::desk::Desk;
use crate::peers::python;
use crate::sap::{assert_mentions, generation};

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn with_examples() -> Desk {
    Desk::with("spile.toml", include_str!("../../../data/jobs/tables.toml"))
}

#[test]
fn a_job_is_tried_run_shown_verified_and_queried() {
    let desk = with_examples();
    assert_mentions(&desk.stdout(&["run", "customers", "--dry-run"]), &["customers: would read all of KNA1 into"]);
    assert!(!desk.0.path().join("lake").exists());
    assert_mentions(&desk.stdout(&["status", "customers"]), &["not loaded"]);
    assert_mentions(&desk.stdout(&["run", "customers"]), &["200 read, 200 inserted"]);

    let line = lines(&desk.stdout(&["run", "CUSTOMERS", "--format", "json"])).remove(0);
    let fields = ["job", "status", "rows_read", "inserted", "updated", "deleted", "unchanged", "position"];
    assert_eq!(json!(fields.map(|field| &line[field])), json!(["customers", "ok", 200, 0, 0, 0, 200, null]));
    assert!(line["seconds"].is_number() && line["replaced_dates"].is_object());

    let status = lines(&desk.stdout(&["status", "customers", "--format", "json"])).remove(0);
    assert_eq!([&status["rows"], &status["runs"][0]["unchanged"], &status["runs"][1]["inserted"]], [200, 200, 200]);
    assert_mentions(&desk.stdout(&["verify", "customers"]), &["equal, in 200 rows"]);
    assert_mentions(&desk.stdout(&["compact", "customers"]), &["0 old files"]);
    assert_eq!(desk.json(&["sql", "SELECT count(*) AS n FROM lake.customers"]), json!([{ "n": 200 }]));
}

#[test]
fn wrong_settings_exit_with_2_before_sap_is_called_and_a_failed_run_with_1() {
    let sim = Simulator::start(generation(3)).unwrap();
    let jobs = "[jobs.a]\ntable = 'T000'\nto = 'a'\n[jobs.b]\ntable = 'NO_SUCH'\nto = 'b'\nwhere = 'X = @Day'";
    let desk = Desk::with("spile.toml", &(sim.config_toml() + jobs));
    desk.fails(&["run"], 2, &["Day", "--param"]);
    desk.fails(&["run", "a", "--set", "wirte=merge"], 2, &["did you mean write"]);
    desk.fails(&["run", "c"], 2, &["no job c"]);
    assert_eq!(sim.stats().logons, 0);

    let outcome = desk.run(&["run", "--param", "Day=1", "--format", "json"]);
    let mut ended = lines(&outcome.stdout);
    ended.sort_by_key(|line| line["job"].to_string());
    assert_eq!((outcome.code, &ended[0]["status"], &ended[1]["status"]), (Some(1), &json!("ok"), &json!("failed")));
    assert_mentions(&outcome.stderr, &["b: sim has no table or view NO_SUCH", "1 of 2 jobs failed"]);
}

#[test]
fn a_query_lands_in_the_types_that_its_rows_have() {
    let sql = "SELECT 0 AS a, CASE WHEN false THEN 1 ELSE 0.5 END AS b UNION ALL SELECT 2.5, 1e3";
    let desk = Desk::with("spile.toml", &format!("[jobs.q]\nto = 'q'\nsql = '{sql}'"));
    desk.stdout(&["run"]);
    assert_eq!(
        desk.stdout(&["sql", "SELECT * FROM lake.q ORDER BY a", "--format", "csv"]),
        "a,b\n0.0,0.5\n2.5,1000.0\n"
    );
}

#[test]
fn a_delta_table_that_is_named_by_its_folder_has_only_its_current_rows() {
    let desk = Desk::with("spile.toml", "[jobs.q]\nto = 'q'\nsql = 'SELECT 1 k, @V v'\nkey = 'k'\nwrite = 'merge'");
    desk.stdout(&["run", "--param", "V=old"]);
    desk.stdout(&["run", "--param", "V=new"]);
    for folder in ["'q'", "'./q/'"] {
        assert_eq!(desk.json(&["sql", &format!("SELECT v FROM {folder}")]), json!([{ "v": "new" }]));
    }
}

#[test]
fn a_query_knows_its_system_whichever_jobs_run_beside_it() {
    let sim = Simulator::start(generation(3)).unwrap();
    let jobs = "[jobs.t]\ntable = 'T000'\nto = 't'\n[jobs.q]\nto = 'q'\n\
                sql = \"SELECT vbeln FROM sap_odata('sim', 'ZTABLES_SRV', 'VBAK') WHERE EXISTS (SELECT 1 FROM lake.t)\"";
    let desk = Desk::with("spile.toml", &(sim.config_toml() + jobs));
    desk.stdout(&["run"]);
    assert_mentions(&desk.stdout(&["run", "q"]), &["60 inserted"]);
}

#[test]
fn a_killed_process_leaves_a_load_that_the_next_run_finishes() {
    for (write, calls) in [("replace", 9), ("merge", 14)] {
        let sim = Simulator::start(spile::sim::Options { scale: 300, ..generation(3) }).unwrap();
        let job =
            "[jobs.o]\ntable = 'VBAK'\ncolumns = 'VBELN,NETWR'\nto = 'o'\npackage_size = 30000\nmax_file_size = 1";
        let desk = Desk::with("spile.toml", &format!("{}{job}\nwrite = '{write}'", sim.config_toml()));
        let ((sender, reached), mut seen) = (mpsc::channel(), 0);
        sim.on_read(move |_, _| {
            seen += 1;
            (seen > calls).then(|| sender.send(()).map_or(Fault::Hang, |()| Fault::Hang))
        });
        let mut child = desk.start(&["run"]);
        reached.recv().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        sim.on_read(|_, _| None);
        assert_mentions(&desk.stdout(&["run"]), &["300 inserted"]);
        assert_mentions(&desk.stdout(&["verify"]), &["equal, in 300 rows and 1 sums"]);
    }
}

#[test]
#[ignore = "needs Python with deltalake and pyarrow"]
fn python_reads_the_target_of_every_example() {
    const COUNT: &str = "import sys, os, deltalake, pyarrow.dataset as ds
is_delta = os.path.isdir(sys.argv[1] + '/_delta_log')
print((deltalake.DeltaTable(sys.argv[1]).to_pyarrow_table() if is_delta else ds.dataset(sys.argv[1]).to_table()).num_rows)
sys.stdout.flush(); os._exit(0)";
    let desk = with_examples();
    let ended = lines(&desk.stdout(&["run", "--param", "LastDate=20240101", "--format", "json"]));
    assert_eq!(ended.len(), 7);
    for line in ended {
        let rows = python(&["-c", COUNT, line["target"].as_str().unwrap()]);
        assert_eq!(String::from_utf8(rows).unwrap().trim(), line["rows_read"].to_string(), "{line}");
    }
}
