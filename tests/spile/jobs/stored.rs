//! Targets as earlier releases left them. The files under `tests/stored` are never made again.

#![cfg(unix)]

use std::process::Command;

use spile::sim::{Options, Simulator};

use crate::desk::Desk;
use crate::sap::assert_mentions;

/// A copy of a folder of targets and their jobs, and a system for them.
fn restored(folder: &str, options: impl FnOnce(&Desk) -> Options) -> (Desk, Simulator) {
    let desk = Desk::new();
    let copied = Command::new("cp").args(["-R", &format!("tests/stored/{folder}/.")]).arg(desk.0.path()).status();
    assert!(copied.unwrap().success());
    let sim = Simulator::start(options(&desk)).unwrap();
    let jobs = std::fs::read_to_string(desk.0.path().join("jobs.toml")).unwrap();
    std::fs::write(desk.0.path().join("spile.toml"), sim.config_toml() + &jobs).unwrap();
    (desk, sim)
}

#[test]
fn targets_of_format_1_open_whole_and_go_on_from_their_position() {
    let (desk, sim) =
        restored("format-1", |desk| Options { data: Some(desk.0.path().join("sap")), ..Options::default() });
    for job in ["merged", "appended"] {
        let rows = desk.stdout(&["sql", &format!("SELECT * FROM lake.{job} ORDER BY id"), "--format", "csv"]);
        assert_eq!(rows, "id,aedat,price\n01,2024-01-01,1.50\n02,1970-01-01,2.50\n");
    }
    sim.change("ZDOC", &[&[("ID", "03"), ("AEDAT", "20900101"), ("PRICE", "3.50")]], &[]).unwrap();
    assert_mentions(&desk.stdout(&["run"]), &["merged: 1 read, 1 inserted", "the changes since 2027-01-03"]);
    assert_mentions(&desk.stdout(&["status"]), &["merged: 3 rows", "appended: 5 rows"]);
}

fn extractors() -> (Desk, Simulator) {
    restored("format-1-extractors", |_| Options { scale: 5, ..Options::default() })
}

/// The rows of a target, without the header.
fn rows(desk: &Desk, job: &str) -> Vec<String> {
    let csv = desk.stdout(&["sql", &format!("SELECT * FROM lake.{job} ORDER BY 1"), "--format", "csv"]);
    csv.lines().skip(1).map(Into::into).collect()
}

#[test]
fn odp_positions_of_format_1_are_followed_and_recovered() {
    let (desk, sim) = extractors();
    let set_amount = |amount| {
        sim.change("VBAP", &[&[("VBELN", "0000099999"), ("POSNR", "000010"), ("NETWR", amount)]], &[]).unwrap()
    };
    // The same runs at the same moments, into another target, leave SAP with the tokens that it had then.
    for (moment, amount) in [("2027-01-04T16:01:31Z", "10.00"), ("2027-01-04T16:01:32Z", "12.50")] {
        sim.set_clock(moment.parse().unwrap());
        set_amount(amount);
        desk.stdout(&["run", "sums", "--set", "to=replay"]);
    }
    assert_mentions(&desk.stdout(&["status"]), &["position: D20270104160132_000000200", "position: initialising"]);
    let recovery = desk.stdout(&["run", "sums", "--set", "update_mode=R"]);
    assert_mentions(&recovery, &["1 read", "after D20270104160131_000000100, again"]);
    assert_eq!(rows(&desk, "sums"), ["0000099999,000010,12.50"]);
    set_amount("20.00");
    assert_mentions(&desk.stdout(&["run", "sums"]), &["after D20270104160132_000000200"]);
    assert_eq!(rows(&desk, "sums"), ["0000099999,000010,20.00"]);
    assert_mentions(&desk.stdout(&["run", "subscribing"]), &["the initial load"]);
}

#[test]
fn deltaq_positions_of_format_1_are_followed_and_a_delta_in_flight_is_repeated() {
    let (desk, sim) = extractors();
    // The same requests, into another target, leave SAP as it was then.
    let replay = |job: &str, number: u8, table, row: &[(&str, &str)]| {
        let run = |mode, id| {
            let sets =
                [format!("to=replay{number}"), format!("update_mode={mode}"), format!("request_id={id}_{number}")];
            desk.stdout(&["run", job, "--set", &sets[0], "--set", &sets[1], "--set", &sets[2]]);
        };
        run("S", "INIT");
        sim.change(table, &[row], &[]).unwrap();
        run("D", "DELTA");
    };
    replay("materials", 1, "MARA", &[("MATNR", "NEW"), ("MATKL", "A")]);
    replay("in_flight", 2, "VBAK", &[("VBELN", "0000099999"), ("NETWR", "7.00")]);

    assert_mentions(&desk.stdout(&["run", "materials", "--set", "update_mode=R"]), &["1 read", "mode R"]);
    sim.change("MARA", &[&[("MATNR", "NEWER"), ("MATKL", "B")]], &[]).unwrap();
    assert_mentions(&desk.stdout(&["run", "materials"]), &["1 read", "mode D"]);
    assert_eq!(rows(&desk, "materials"), ["NEW,A", "NEWER,B"]);
    assert_mentions(&desk.stdout(&["run", "in_flight"]), &["mode R", "request DELTA_2 was not landed"]);
    assert_eq!(rows(&desk, "in_flight"), ["0000099999,7.00"]);
}
