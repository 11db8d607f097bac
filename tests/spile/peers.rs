//! Third-party RFC clients and Parquet readers, run as black boxes, agree with Spile.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::process::Command;

use serde_json::Value;

use crate::sap::{Sap, generation, sorted};

pub fn python_path() -> String {
    std::env::var("SPILE_PYTHON").unwrap_or(".venv/bin/python".into())
}

/// What Python prints for `arguments`.
pub fn python(arguments: &[impl AsRef<OsStr> + Debug]) -> Vec<u8> {
    let output = Command::new(python_path()).args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The rows that a third-party client reads of VBAK, with their cells joined by commas.
fn orders_by(library: &str, sap: &Sap, fields: &[&str]) -> Vec<String> {
    let port = sap.sim.port().to_string();
    let printed = python(&[&["tests/peers/read_table.py", library, &port, "VBAK"], fields].concat());
    let rows: Vec<Value> = serde_json::from_slice(&printed).unwrap();
    sorted(
        rows.iter()
            .map(|row| fields.iter().map(|name| row[name].as_str().unwrap()).collect::<Vec<_>>().join(","))
            .collect(),
    )
}

#[tokio::test]
#[ignore = "needs Python with saprfclib and erpl-pyrfc"]
async fn third_party_clients_read_the_same_orders() {
    const FIELDS: [&str; 8] = ["VBELN", "ERDAT", "AEDAT", "ERNAM", "NETWR", "WAERK", "KUNNR", "BSTNK"];
    for number in 1..=3 {
        let sap = Sap::new(generation(number));
        sap.set("converts_dates", false).await;
        let ours = sap.sorted(&format!("SELECT {} FROM sim.vbak", FIELDS.join(", "))).await;
        assert_eq!(ours.len(), 60);
        for library in ["saprfclib", "erpl-pyrfc"] {
            assert_eq!(orders_by(library, &sap, &FIELDS), ours, "{library}, generation {number}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Python with erpl-pyrfc, numpy, pyarrow and DuckDB"]
async fn our_parquet_equals_that_of_a_script_on_another_client() {
    const COMPARE: &str = "import sys, duckdb, pyarrow.parquet as pq
ours, theirs = (pq.read_table(path) for path in sys.argv[1:])
keys = [(name, 'ascending') for name in ours.column_names[:5]]
assert ours.num_rows > 2000 and ours.sort_by(keys).equals(theirs.sort_by(keys))
rows = [duckdb.read_parquet(path).order('ALL') for path in sys.argv[1:]]
assert rows[0].types == rows[1].types and rows[0].fetchall() == rows[1].fetchall()
print(*{field.type for field in ours.schema if field.metadata[b'sap.type'] == b'DATS'})";
    let sap = Sap::new(spile::sim::Options { scale: 2_500, ..generation(3) });
    let folder = tempfile::tempdir().unwrap();
    let [ours, theirs] =
        ["ours", "theirs"].map(|name| folder.path().join(format!("{name}.parquet")).display().to_string());
    for table in ["VBAK", "BSEG"] {
        sap.rows(&format!("COPY (SELECT * FROM sim.{table}) TO '{ours}'")).await;
        python(&["benches/rfc_script.py", &sap.sim.port().to_string(), "DEMO", "demo", table, &theirs]);
        assert_eq!(python(&["-c", COMPARE, &ours, &theirs]).trim_ascii(), b"date32[day]");
    }
}
