//! Text that looks like syntax stays text, whether it comes from SAP or from a parameter.

use serde_json::{Value, json};
use spile::sim::{Fault, Options, Simulator};

use crate::desk::{Desk, SPILE, files};
use crate::peers::python;
use crate::sap::generation;

const TEXTS: [&str; 14] = [
    "' OR '1' = '1",
    "x') OR (ID <> '",
    "`a` \"b\" \\",
    "a' or Id ne '",
    "&$top=0#%27+",
    "SELECT * FROM T000",
    "{a|b}",
    "../../out",
    "/etc/x",
    "C:\\a*?.",
    "k=v/_delta_log",
    "@P #{ 1 }#",
    "a\nb",
    "\x1b[2J\x07\u{9b}1m",
];

/// With a table ZTEXT that has each text in its key and beside it, and is read a few rows at a time.
fn desk(options: Options, jobs: &str) -> (Simulator, Desk) {
    let sim = Simulator::start(options).unwrap();
    sim.add_table("ZTEXT", "field,key,ddic_type,length,decimals\nID,X,CHAR,30,0\nNOTE,,CHAR,30,0\n", "ID,NOTE\n")
        .unwrap();
    TEXTS.into_iter().for_each(|text| sim.change("ZTEXT", &[&[("ID", text), ("NOTE", text)]], &[]).unwrap());
    let desk = Desk::with("spile.toml", &format!("{}package_size = 4000\n{jobs}", sim.config_toml()));
    (sim, desk)
}

fn all_rows() -> Value {
    let mut texts = TEXTS;
    texts.sort_unstable();
    texts.into_iter().map(|text| json!({ "id": text, "note": text })).collect()
}

#[test]
fn in_open_sql_and_odata_filters() {
    let odata = "sap_odata('sim', 'ZTABLES_SRV', 'ZTEXT')";
    let parameters = Vec::from_iter(TEXTS.iter().enumerate().map(|(place, text)| format!("--param=p{place}={text}")));
    for (number, source) in [(1, "sim.ztext"), (2, "sim.ztext"), (3, "sim.ztext"), (3, odata)] {
        let (sim, desk) = desk(generation(number), "");
        let each = (0..TEXTS.len()).map(|place| format!("SELECT id, note FROM {source} WHERE note = @p{place}"));
        let by_parameter = Vec::from_iter(each).join(" UNION ALL ") + " ORDER BY id";
        let arguments = ["sql", &by_parameter].into_iter().chain(parameters.iter().map(String::as_str));
        assert_eq!(desk.json(&Vec::from_iter(arguments)), all_rows(), "{source}, generation {number}");
        let by_join = format!("SELECT b.id, b.note FROM sim.ztext a JOIN {source} b ON b.id = a.note ORDER BY 1");
        assert_eq!(desk.json(&["sql", &by_join]), all_rows(), "{source}, generation {number}");

        let filters = sim.odata_requests().into_iter().filter_map(|it| it.option("$filter").map(String::from));
        let sent = if source == odata { String::from_iter(filters) } else { format!("{:?}", sim.reads()) };
        assert!(sent.contains("''1'' = ''1"), "{sent}");
        assert_eq!(sim.stats().short_dumps, 0);
    }
}

#[test]
fn in_the_names_of_partitions() {
    for keys in ["format = 'parquet'", "format = 'delta'", "write = 'merge'"] {
        let job = format!("[jobs.t]\ntable = 'ZTEXT'\nto = 'lake/a/t'\npartition_by = 'note'\n{keys}");
        let (_sim, desk) = desk(generation(3), &job);
        for _ in 0..2 {
            desk.stdout(&["run"]);
        }
        assert_eq!(desk.json(&["sql", "SELECT id, note FROM lake.t ORDER BY id"]), all_rows(), "{keys}");
        let (target, mut data) = (desk.0.path().join("lake/a/t"), files(desk.0.path()));
        data.retain(|file| file.extension().is_some_and(|it| it == "parquet"));
        assert!(
            data.len() >= TEXTS.len() && data.iter().all(|file| file.ancestors().nth(2) == Some(&*target)),
            "{data:?}"
        );
    }
}

#[test]
fn in_messages() {
    let (sim, desk) = desk(generation(3), "[jobs.t]\ntable = 'ZTEXT'\nto = 't'");
    sim.on_read(|_, _| Some(Fault::Dump("A\x1b[2JB".into())));
    for arguments in [&["run"][..], &["sql", "SELECT * FROM sim.ztext"], &["check", "sim"]] {
        let outcome = desk.run(arguments);
        let shown = outcome.stdout + &outcome.stderr;
        assert!(shown.contains("A\\u{1b}[2JB") && !shown.contains('\x1b'), "{shown}");
    }
}

#[test]
#[ignore = "needs Python"]
fn on_a_terminal_in_every_format_while_a_pipe_gets_the_data() {
    const ON_A_TERMINAL: &str = "import os, pty, sys; os.chdir(sys.argv[1]); pty.spawn(sys.argv[2:])";
    let ((_sim, desk), query) = (desk(generation(3), ""), "SELECT note FROM sim.ztext");
    for format in ["table", "csv", "json"] {
        let command = [SPILE, "sql", query, "--format", format];
        let shown = python(&[&["-c", ON_A_TERMINAL, desk.0.path().to_str().unwrap()][..], &command].concat());
        let shown = String::from_utf8(shown).unwrap();
        assert!(shown.contains("\\u{9b}1m") && !shown.contains(['\x07', '\u{9b}']), "{shown:?}");
    }
    assert!(desk.stdout(&["sql", query, "--format", "csv"]).contains(TEXTS[13]));
}
