//! `spile sources` and `spile subscriptions`, and the example jobs.

use serde_json::{Value, json};
use spile::sim::Simulator;

use crate::desk::Desk;
use crate::sap::{assert_mentions, generation};

const EXAMPLES: &str = include_str!("../../../data/jobs/odp.toml");

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn sources_lists_services_and_their_odps() {
    let desk = Desk::new();
    let found = desk.json(&["sources", "demo", "zmaster"]);
    assert_eq!(column(&found, "name"), json!(["ZMASTER_SRV", "EntityOf0CUSTOMER_ATTR", "EntityOf0MATERIAL_ATTR"]));
    assert_eq!(column(&found, "delta"), json!([null, false, true]));
    assert_mentions(&desk.stdout(&["sources", "demo"]), &["EntityOf2LIS_11_VAHDR", "Sales document header", "odata4"]);
}

#[test]
fn the_examples_run() {
    let lines = Desk::with("spile.toml", EXAMPLES).stdout(&["run", "--format", "json"]);
    let outcomes = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(outcomes.filter(|it| it["status"] == "ok" && it["inserted"] != 0).count(), 4);
}

#[test]
fn a_job_takes_over_from_another_reader_without_a_gap() {
    let sim = Simulator::start(generation(3)).unwrap();
    let desk = Desk::with("spile.toml", &(sim.config_toml() + &EXAMPLES.replace("\"demo\"", "\"sim\"")));
    let state = || column(&desk.json(&["subscriptions", "list", "materials"]), "state");
    let add = |number| sim.change("MARA", &[&[("MATNR", number)]], &[]).unwrap();
    let theirs = ["run", "materials", "--set", "to=theirs"];
    assert_eq!(state(), json!(["none"]));
    desk.stdout(&theirs);
    add("NOT_STORED");
    desk.stdout(&theirs);
    add("UNREAD");
    assert_eq!(state(), json!(["foreign"]));
    let in_sap = desk.json(&["subscriptions", "list", "sim"]);
    assert_eq!(column(&in_sap, "source"), json!(["ZMASTER_SRV/EntityOf0MATERIAL_ATTR"]));

    let tokens = desk.json(&["subscriptions", "list", "materials", "--tokens"]);
    assert_eq!(column(&tokens, "initial"), json!([true, false]));
    desk.fails(&["subscriptions", "adopt", "materials", "--token", "D1"], 1, &["no token D1"]);
    desk.stdout(&["subscriptions", "adopt", "materials", "--token", tokens[0]["token"].as_str().unwrap()]);
    desk.fails(&["subscriptions", "adopt", "materials"], 2, &["would skip changes"]);
    assert_eq!(state(), json!(["behind"]));
    desk.stdout(&["run", "materials"]);
    let landed = desk.json(&["sql", "SELECT matnr FROM lake.materials ORDER BY 1"]);
    assert_eq!((column(&landed, "matnr"), state()), (json!(["NOT_STORED", "UNREAD"]), json!(["current"])));

    desk.fails(&["subscriptions", "delete"], 2, &["name one job"]);
    desk.fails(&["subscriptions", "delete", "*"], 2, &["name one job"]);
    desk.stdout(&["subscriptions", "delete", "materials"]);
    assert!(sim.odp_subscriptions().is_empty() && state() == json!(["none"]));
}
