//! A limit on the size of a process's files makes its writes fail as they do on a full disk.

use spile::sim::{Options, Simulator};

use crate::desk::{Desk, finish};
use crate::sap::{assert_mentions, generation};

#[test]
fn a_full_disk_leaves_the_old_table_whole() {
    let sim = Simulator::start(Options { scale: 1_500, ..generation(3) }).unwrap();
    let query = ["sql", "SELECT * FROM lake.o ORDER BY vbeln", "--format", "csv"];
    for (round, keys) in ["format = 'parquet'", "format = 'delta'", "write = 'merge'"].into_iter().enumerate() {
        let job = format!("[jobs.o]\ntable = 'VBAK'\ncolumns = 'VBELN,ERDAT,NETWR,KUNNR'\nto = 'o'\n{keys}");
        let desk = Desk::with("spile.toml", &(sim.config_toml() + &job));
        desk.stdout(&["run"]);
        let (old, first) = (desk.stdout(&query), desk.json(&["sql", "SELECT min(vbeln) AS it FROM lake.o"]));
        let row = [("VBELN", first[0]["it"].as_str().unwrap()), ("NETWR", &round.to_string())];
        sim.change("VBAK", &[&row], &[]).unwrap();
        // In blocks of 512 bytes: room for nothing, and for all but the table's data.
        for blocks in [0, 16] {
            let outcome = finish(desk.start_after(&format!("trap '' XFSZ; ulimit -f {blocks}"), &["run"]));
            assert_eq!(outcome.code, Some(1), "{keys}, {blocks}: {outcome:?}");
            assert_mentions(&outcome.stderr, &["File too large"]);
            assert!(desk.stdout(&query) == old, "{keys}, {blocks}");
        }
        desk.stdout(&["run"]);
        assert_mentions(&desk.stdout(&["verify"]), &["equal, in 1,500 rows"]);
    }
}
