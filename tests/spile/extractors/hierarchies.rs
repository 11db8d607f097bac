use arrow::array::AsArray;
use spile::source::hierarchy::{Hierarchy, Levels, Shape};

use super::batch;

const NODE_FIELDS: &str = "nodeid,iobjnm,nodename,link,parentid";

/// A child comes before its parent, and node 5 is a link to node 3.
fn cost_centres() -> Hierarchy {
    let nodes = [
        NODE_FIELDS,
        "03,0COSTCENTER,4100,,02",
        "01,0HIER_NODE,ALL,,00",
        "02,0HIER_NODE,PLANT,,01",
        "04,0COSTCENTER,RANGE,,02",
        "05,0COSTCENTER,4100,X,01",
    ];
    let texts =
        ["langu,iobjnm,nodename,txtsh", "D,0HIER_NODE,ALL,Alle", "E,0HIER_NODE,ALL,All", "E,0HIER_NODE,PLANT,Plant"];
    Hierarchy {
        name: "STD".into(),
        language: 'E',
        nodes: batch(&nodes),
        texts: Some(batch(&texts)),
        intervals: Some(batch(&["nodeid,iobjnm,leaffrom,leafto", "04,0COSTCENTER,4200,4299"])),
    }
}

/// The rows of these columns, with `-` for null.
fn rows(shape: Shape, columns: &str) -> Vec<String> {
    let shaped = cost_centres().shaped(shape).unwrap();
    let column = |name| shaped[name].as_string::<i32>().iter().map(|cell| cell.unwrap_or("-")).collect::<Vec<_>>();
    let columns: Vec<_> = columns.split(',').map(column).collect();
    (0..shaped.num_rows()).map(|row| columns.iter().map(|cells| cells[row]).collect::<Vec<_>>().join(",")).collect()
}

#[test]
fn merged_rows_have_their_parent_text_interval_and_original() {
    assert_eq!(
        rows(Shape::Merged, "hierarchy_name,nodeid,parentname,txtsh,leaffrom,leafto,interval_iobjnm,linkid"),
        [
            "STD,03,PLANT,-,-,-,-,-",
            "STD,01,-,All,-,-,-,-",
            "STD,02,ALL,Plant,-,-,-,-",
            "STD,04,PLANT,-,4200,4299,0COSTCENTER,-",
            "STD,05,ALL,-,-,-,-,03",
        ]
    );
}

#[test]
fn segments_apart_keep_all_their_rows_and_have_a_key() {
    assert_eq!(rows(Shape::Texts, "hierarchy_name,txtsh"), ["STD,Alle", "STD,All", "STD,Plant"]);
    assert_eq!(rows(Shape::Intervals, "nodeid,leafto"), ["04,4299"]);
    let key = |shape| Hierarchy::key(shape, &cost_centres().shaped(shape).unwrap().schema());
    assert_eq!(key(Shape::Texts), ["hierarchy_name", "iobjnm", "nodename", "langu"]);
    assert_eq!(key(Shape::Nodes), ["hierarchy_name", "nodeid"]);
}

#[test]
fn levels_name_the_path_to_each_node() {
    let three = Levels { count: 3, ..Levels::default() };
    assert_eq!(
        rows(Shape::Levels(three), "level0,level1,level2"),
        ["ALL,PLANT,4100", "ALL,-,-", "ALL,PLANT,-", "ALL,PLANT,RANGE", "ALL,4100,-"]
    );
    let filled_leaves = Levels { leaves_only: true, texts: true, fill: true, ..three };
    assert_eq!(
        rows(Shape::Levels(filled_leaves), "leveltext0,level1,leveltext1,level2"),
        ["All,PLANT,Plant,4100", "All,PLANT,Plant,RANGE", "All,4100,-,4100"]
    );
    let error = cost_centres().shaped(Shape::Levels(Levels { count: 2, ..three })).unwrap_err();
    assert!(error.to_string().contains("it has 3 levels"), "{error}");
}

#[test]
fn a_broken_tree_is_refused() {
    for (second, problem) in [("01,,B,,00", "comes twice"), ("02,,B,,07", "was not sent"), ("02,,B,,02", "no root")] {
        let broken = Hierarchy { nodes: batch(&[NODE_FIELDS, "01,,A,,00", second]), ..cost_centres() };
        let error = broken.shaped(Shape::Merged).unwrap_err().to_string();
        assert!(error.contains("hierarchy STD") && error.contains(problem), "{error}");
    }
}
