//! Targets as earlier releases left them. The files under `tests/stored` are never made again.

use std::process::Command;

use spile::sim::{Options, Simulator};

use crate::desk::Desk;
use crate::sap::assert_mentions;

#[test]
#[cfg(unix)]
fn targets_of_format_1_open_whole_and_go_on_from_their_position() {
    let desk = Desk::new();
    let copied = Command::new("cp").args(["-R", "tests/stored/format-1/."]).arg(desk.0.path()).status().unwrap();
    assert!(copied.success());
    let sim = Simulator::start(Options { data: Some(desk.0.path().join("sap")), ..Options::default() }).unwrap();
    let jobs = std::fs::read_to_string(desk.0.path().join("jobs.toml")).unwrap();
    std::fs::write(desk.0.path().join("spile.toml"), sim.config_toml() + &jobs).unwrap();
    for job in ["merged", "appended"] {
        let rows = desk.stdout(&["sql", &format!("SELECT * FROM lake.{job} ORDER BY id"), "--format", "csv"]);
        assert_eq!(rows, "id,aedat,price\n01,2024-01-01,1.50\n02,1970-01-01,2.50\n");
    }
    sim.change("ZDOC", &[&[("ID", "03"), ("AEDAT", "20900101"), ("PRICE", "3.50")]], &[]).unwrap();
    assert_mentions(&desk.stdout(&["run"]), &["merged: 1 read, 1 inserted", "the changes since 2027-01-03"]);
    assert_mentions(&desk.stdout(&["status"]), &["merged: 3 rows", "appended: 5 rows"]);
}
