//! The simulator's cost center hierarchies, whose rows are in `data/rows/`.

use crate::jobs::nightly::Nightly;
use crate::sap::{assert_mentions, generation};

const JOB: &str = "[jobs.tree]\nodp = { service = 'ZHIERARCHY_SRV', entity_set = 'EntityOf0COSTCENTER_0101_HIER' }
hierarchy_name = '@Names'\nparams.Names = 'REGIONS'\nto = 'tree'";

#[tokio::test]
async fn a_list_of_hierarchies_lands_merged_with_each_name_in_its_rows() {
    for is_ignored in [false, true] {
        let mut options = generation(3);
        options.odata.ignore_filter = is_ignored;
        let nightly = Nightly::new(options, JOB);
        nightly.run("tree", &["@Names=FUNCTIONS,REGIONS", "hierarchy_language=DE"]).await;
        assert_eq!(
            nightly.rows("SELECT hierarchy_name, count(*) FROM lake.tree GROUP BY 1").await,
            ["FUNCTIONS,9", "REGIONS,5"]
        );
        let rows =
            "SELECT nodename, txtsh, leafto FROM lake.tree WHERE hierarchy_name = 'REGIONS' AND nodeid < '00000004'";
        let expected = ["0000005000-0000005999,NULL,0000005999", "AMERICAS,Amerika,NULL", "WORLD,Welt,NULL"];
        assert_eq!(nightly.rows(rows).await, expected);
    }
}

#[tokio::test]
async fn the_segments_land_apart_or_flattened() {
    let nightly = Nightly::new(generation(3), JOB);
    for (shape, rows) in [("nodes", 5), ("texts", 6), ("intervals", 1)] {
        assert_eq!(
            nightly.run("tree", &[&format!("hierarchy_shape={shape}"), "hierarchy_property=hienm"]).await.rows_read,
            rows
        );
    }
    assert_eq!(nightly.rows("SELECT * FROM lake.tree").await, ["REGIONS,00000003,0000005000,0000005999"]);
    nightly.run("tree", &["hierarchy_levels.leaves_only=true", "write=merge", "to=levels"]).await;
    nightly.run("tree", &["hierarchy_levels.leaves_only=true"]).await;
    let paths = nightly.rows("SELECT level0, level1, level2 FROM lake.tree").await;
    assert_eq!(paths, ["WORLD,AMERICAS,0000005000-0000005999", "WORLD,EUROPE,0000001000"]);
}

#[tokio::test]
async fn an_unknown_name_or_property_is_an_error_and_no_empty_table() {
    let nightly = Nightly::new(generation(3), JOB);
    assert_mentions(&nightly.error("tree", &["@Names=REGIONS,NOWHERE"]).await, &["no hierarchy NOWHERE"]);
    assert_mentions(&nightly.error("tree", &["hierarchy_property=NAME"]).await, &["hierarchy_property", "HIENM"]);
    assert!(nightly.try_rows("SELECT * FROM lake.tree").await.is_err());
}

#[tokio::test]
async fn a_merge_deletes_nodes_only_from_the_hierarchies_that_it_reads() {
    let nightly = Nightly::new(generation(3), &format!("{JOB}\nwrite = 'merge'\ndeletes = true"));
    nightly.run("tree", &["@Names=FUNCTIONS,REGIONS"]).await;
    nightly.delete("ZHIER_NODES", "HIENM=REGIONS NODEID=5");
    assert_eq!(nightly.counts("tree", &[]).await, [0, 0, 1, 4]);
}
