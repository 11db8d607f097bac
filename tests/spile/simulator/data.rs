//! The demo tables, tables from files, and changes over HTTP.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::TcpStream;

use spile::abap::DataType;

use super::*;

fn hundredths(amount: &str) -> i64 {
    amount.replace(['.', '-'], "").parse::<i64>().unwrap() * if amount.ends_with('-') { -1 } else { 1 }
}

fn sums(rows: Vec<Vec<String>>) -> BTreeMap<String, i64> {
    let mut sums = BTreeMap::new();
    rows.iter().for_each(|row| *sums.entry(row[1..].concat()).or_default() += hundredths(&row[0]));
    sums
}

#[tokio::test]
async fn demo_tables_have_real_widths_ordered_keys_and_currencies() {
    for skewed_keys in [false, true] {
        let sap = Sap::start(Options { skewed_keys, scale: 103, ..options(3) });
        for (table, count, width) in [
            ("VBAK", 129, 924),
            ("VBAP", 241, 1673),
            ("KNA1", 182, 1986),
            ("MARA", 216, 1495),
            ("BKPF", 66, 451),
            ("BSEG", 331, 2548),
            ("ACDOCA", 440, 4423),
            ("CDHDR", 14, 192),
        ] {
            let fields = sap.pool.describe(table).await.unwrap().unwrap().fields;
            assert_eq!((fields.len(), fields.iter().map(|field| field.length).sum()), (count, width), "{table}");
            assert!(fields.iter().all(|field| field.data_type != DataType::Amount || field.reference.is_some()));
            let key: Vec<_> = fields.iter().filter(|field| field.key).map(|field| field.name.as_str()).collect();
            let keys = sap.rows(read(table, &key.join(" "), "")).await;
            assert!(keys.len() >= 20 && keys.is_sorted_by(|a, b| a < b), "{table}");
        }
    }
}

#[tokio::test]
async fn demo_keys_join_and_amounts_add_up() {
    let sap = Sap::start(Options { skewed_keys: true, ..options(3) });
    let set = async |table, fields| BTreeSet::from_iter(sap.cells(table, fields, "").await);
    assert!(set("VBAK", "KUNNR").await.is_subset(&set("KNA1", "KUNNR").await));
    assert!(set("VBAP", "MATNR").await.is_subset(&set("MARA", "MATNR").await));
    assert_eq!(set("BKPF", "BUKRS HWAER").await, set("T001", "BUKRS WAERS").await);
    assert_eq!(set("BKPF", "BUKRS BELNR GJAHR").await, set("BSEG", "BUKRS BELNR GJAHR").await);
    assert_eq!(sums(sap.cells("VBAK", "NETWR VBELN", "").await), sums(sap.cells("VBAP", "NETWR VBELN", "").await));
    assert!(sums(sap.cells("ACDOCA", "WSL RBUKRS BELNR", "").await).values().all(|&sum| sum == 0));
    assert!(set("KNA1", "KUNNR").await.contains(&vec!["0000001000".into()]));
    assert!(set("BSEG", "HKONT").await.contains(&vec!["0000400000".into()]));
    assert_eq!(sap.cells("DD02V", "TABNAME TABCLASS", "TABNAME LIKE 'BS%'").await, [["BSEG", "CLUSTER"]]);
    assert_eq!(
        sap.cells("DD03L", "FIELDNAME LENG", "TABNAME = 'TCURX'").await,
        [["CURRDEC", "000003"], ["CURRKEY", "000005"]]
    );
}

#[tokio::test]
async fn nine_in_ten_cells_of_bseg_are_initial() {
    let sap = Sap::start(Options { sapds: true, ..options(3) });
    let request = request("/SAPDS/RFC_READ_TABLE2", "BSEG", "", "").text("DELIMITER", "|", 1).want("TBLOUT8192");
    let rows = lines(&sap.pool.call(&request).await.unwrap(), "TBLOUT8192");
    let filled = rows.iter().flat_map(|row| row.split('|')).filter(|cell| cell.contains(|c| !" 0.".contains(c)));
    assert!((8..=11).contains(&(100 * filled.count() / (331 * rows.len()))));
}

#[tokio::test]
async fn a_data_folder_takes_windows_files_namespaces_and_views() {
    let folder = tempfile::tempdir().unwrap();
    let fields =
        "\u{feff}field,key,ddic_type,length,decimals,table_class\r\nNAME,X,CHAR,4,0,VIEW\r\nAT,,UTCLONG,,,\r\n";
    let rows = "\u{feff}NAME,AT\r\nKöln,2024-01-31T12:00:00.5\r\nKöln,\r\n";
    std::fs::write(folder.path().join("#bic#az.fields.csv"), fields).unwrap();
    std::fs::write(folder.path().join("#bic#az.csv"), record::utf16(rows)).unwrap();
    std::fs::write(folder.path().join("VBAK.fields.csv"), fields).unwrap();
    let sap = Sap::start(Options { data: Some(folder.path().into()), ..options(3) });
    assert_eq!(sap.rows(read("/BIC/AZ", "", "")).await, ["Köln2024-01-31 12:00:00.5000000", "Köln"]);
    assert_eq!(sap.pool.describe("/BIC/AZ").await.unwrap().unwrap().kind, "VIEW");
    assert_eq!(sap.rows(read("VBAK", "", "")).await, [""; 0]);
}

#[tokio::test]
async fn a_table_of_a_data_folder_is_every_kind_of_source() {
    let folder = tempfile::tempdir().unwrap();
    let fields = "field,key,ddic_type,length,decimals\nMANDT,X,CLNT,,\nID,X,NUMC,2,\nNAME,,CHAR,4,\nDAY,,DATS,,\n\
                  SHARE,,DEC,3,3\nBIG,,INT8,,";
    let rows = "ID,NAME,DAY,SHARE,BIG\n1,东京,20240131,-0.125,-5000000000\n2,\\N,20240229,,7";
    std::fs::write(folder.path().join("zown.fields.csv"), fields).unwrap();
    std::fs::write(folder.path().join("zown.csv"), rows).unwrap();
    let sap = crate::sap::Sap::new(Options { data: Some(folder.path().into()), ..options(3) });
    for source in [
        "sap_odata('sim', 'ZSALES_SRV', 'EntityOfZOWN')",
        "sap_deltaq('sim', 'ZOWN')",
        "sap_call('sim', 'Z_GET_ZOWN', 'ROWS')",
    ] {
        let rows = sap.sorted(&format!("SELECT id, name, day, share, big FROM {source}")).await;
        assert_eq!(rows, ["01,东京,2024-01-31,-0.125,-5000000000", "02,,2024-02-29,0.000,7"], "{source}");
    }
}

#[test]
fn a_bad_table_is_refused_with_file_line_and_cause() {
    let sim = Simulator::start(options(3)).unwrap();
    for (fields, rows, expected) in [
        ("ID,X,TEXT,2,", "", r#"ZT.fields.csv, line 2: "TEXT" is not a dictionary type"#),
        ("ID,X,CHAR,,", "", "ZT.fields.csv, line 2: the length of a CHAR field is 1 to 32000, not 0"),
        (AMOUNTS, "ID,AMOUNT\r\n1,0\r\n2,1.005", r#"ZT.csv, line 3: "1.005" does not fit AMOUNT (CURR 13,2)"#),
        (AMOUNTS, "ID,AMOUNT\n1", "ZT.csv, line 2: there are 1 values, but the header has 2"),
        (AMOUNTS, "ID\n\\N", "ZT.csv, line 2: the key field ID can't be NULL"),
        (AMOUNTS, "ID\n1\n2\n1", "ZT.csv, line 4: the key is that of line 2; only a table_class VIEW may repeat keys"),
    ] {
        let error = sim.add_table("ZT", &format!("field,key,ddic_type,length,decimals\n{fields}"), rows).unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
}

#[tokio::test]
async fn http_changes_rows_and_reports_the_counters() {
    let sap = Sap::start(Options { scale: 3, ..options(3) });
    let http = |line: &str, body: &str| {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", sap.sim.http_port())).unwrap(), String::new());
        write!(stream, "{line} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    };
    let change =
        r#"{"upsert": [{"VBELN": "0000010001", "VBTYP": "B"}, {"VBELN": "0"}], "delete": [{"VBELN": "0000010000"}]}"#;
    assert!(http("POST /sim/tables/VBAK", change).starts_with("HTTP/1.1 200"));
    assert!(http("POST /sim/tables/VBAK", r#"{"upsert": [{"VBELN": "1"}, {"NOPE": ""}]}"#).starts_with("HTTP/1.1 400"));
    assert!(http("POST /sim/tables/ZNONE", "{}").starts_with("HTTP/1.1 404"));
    assert_eq!(sap.rows(read("VBAK", "VBELN VBTYP", "").int("ROWSKIPS", 1)).await, ["0000010001B", "0000010002C"]);
    let stats: serde_json::Value = serde_json::from_str(http("GET /sim/stats", "").lines().last().unwrap()).unwrap();
    assert_eq!(
        ["logons", "calls", "rows_read", "cells_sent", "short_dumps"].map(|name| stats[name].as_u64().unwrap()),
        [1, 1, 3, 4, 0]
    );
}
