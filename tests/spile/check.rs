//! `spile check`

use spile::sim::{Options, Simulator};

use crate::desk::{Desk, Outcome};
use crate::sap::{assert_mentions, generation};

fn check(options: Options, edit: (&str, &str), arguments: &[&str]) -> (Simulator, Desk, Outcome) {
    let sim = Simulator::start(options).unwrap();
    let desk = Desk::with("spile.toml", &sim.config_toml().replace(edit.0, edit.1));
    let outcome = desk.run(&[&["check", "sim"], arguments].concat());
    assert_eq!(sim.stats().short_dumps, 0, "{outcome:?}");
    (sim, desk, outcome)
}

#[track_caller]
fn line<'a>(outcome: &'a Outcome, step: &str) -> &'a str {
    outcome.stdout.lines().find(|line| line[9..].starts_with(step)).unwrap_or_else(|| panic!("{outcome:?}"))
}

#[test]
fn a_sound_system_passes_each_step_on_every_generation() {
    for number in 1..=3 {
        let (_, _, outcome) = check(generation(number), ("", ""), &["--table", "vbak"]);
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        for step in ["network", "logon", "release", "authorisation", "read functions", "table VBAK", "OData catalog"] {
            assert!(line(&outcome, step).starts_with("ok"), "{outcome:?}");
        }
        assert_mentions(line(&outcome, "generation"), &[&format!("{number} of RFC_READ_TABLE")]);
        assert_mentions(line(&outcome, "self-test"), &["ok", "60 rows and 129 fields of VBAK"]);
        assert_mentions(line(&outcome, "encryption"), &["warning", "SNC"]);
    }
}

#[test]
fn missing_authorisations_are_named_with_their_values() {
    let options = Options { denied_functions: vec!["RFC_READ_TABLE".into()], ..generation(3) };
    let (_, _, outcome) = check(options, ("", ""), &[]);
    assert_eq!(outcome.code, Some(1));
    assert_mentions(line(&outcome, "authorisation"), &["FAILED", "S_RFC", "ACTVT 16", "RFC_NAME SDTX"]);

    let options = Options { denied_tables: vec!["VBAK".into(), "TCURX".into()], ..generation(3) };
    let (_, _, outcome) = check(options, ("", ""), &["--table", "VBAK"]);
    assert_mentions(line(&outcome, "table VBAK"), &["FAILED", "S_TABU_NAM", "ACTVT 03"]);
    assert_mentions(line(&outcome, "table TCURX"), &["warning", "adjust_currency_decimals"]);
}

#[test]
fn a_wrong_password_is_tried_once_and_stays_out_of_the_report() {
    let (sim, desk, outcome) = check(generation(3), (spile::sim::LONG_PASSWORD, "s3cr3t"), &["--save", "report.json"]);
    assert_eq!((outcome.code, sim.stats().logons), (Some(1), 1));
    assert_mentions(line(&outcome, "logon"), &["FAILED", "SU01"]);
    let report = std::fs::read_to_string(desk.0.path().join("report.json")).unwrap();
    assert!(report.contains("\"failed\"") && !(report + &outcome.stdout).contains("s3cr3t"));
}
