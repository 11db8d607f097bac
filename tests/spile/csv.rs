//! Users' CSV files in SQL.

use std::io::Write;

use crate::functions::{context, rows};

const CLEAN: &str = "kunnr,name,amount,since\n0000001000,\"Müller, Söhne\",1234.50,2024-01-31\n1001,Ito,-0.05,\n";
const ROWS: &str = "0000001000|Müller, Söhne|1234.50|2024-01-31;1001|Ito|-0.05|NULL";

/// Runs the statements with `FILE` standing for a file of these bytes. Gives the last result, or the error.
async fn query(name: &str, bytes: impl AsRef<[u8]>, sql: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    std::fs::write(&file, bytes).unwrap();
    let (context, mut last) = (context(), String::new());
    for statement in sql.replace("FILE", &format!("'{}'", file.display())).split("; ") {
        match rows(&context, statement).await {
            Ok(rows) => last = rows,
            Err(error) => return error.to_string(),
        }
    }
    last
}

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let german = "KUNNR;Name;Amount;Since\r\n0000001000;Müller, Söhne;1.234,50;31.01.2024\r\n1001;Ito;0,05-;\r\n";
    let tabs = format!("\u{feff}{}", german.replace(';', "\t"));
    let variants: [Vec<u8>; 8] = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.trim_end().replace('\n', "\r").into(),
        format!("\n{}", CLEAN.replace('\n', "\n \n,,,\n")).into(),
        CLEAN.replace('\n', ",,\n").replace(",Ito,", ", Ito ,").into(),
        german.into(),
        tabs.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        tabs.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (number, bytes) in variants.iter().enumerate() {
        assert_eq!(query("LIST.CSV", bytes, "SELECT kunnr, name, amount, since FROM FILE").await, ROWS, "{number}");
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let sql = "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION FILE OPTIONS ('compression' 'gzip'); SELECT * FROM t";
    assert_eq!(query("a.csv.gz", gzip.finish().unwrap(), sql).await, ROWS);
}

#[tokio::test]
async fn a_type_is_chosen_only_if_it_loses_nothing() {
    for (values, expected) in [
        ("1\n-20", "Int64"),
        ("1\n+4930123", "Utf8"),
        ("123456789012345678901", "Utf8"),
        ("1E5\n2E3", "Utf8"),
        ("100\n0.125", "Decimal128(6, 3)"),
        ("1,234.5\n7", "Decimal128(5, 1)"),
        ("1.234\n12.500", "Utf8"),
        ("1,234", "Utf8"),
        ("1.234\n0,5", "Decimal128(5, 1)"),
        ("2024-02-29\n2023-02-29", "Utf8"),
        ("01/02/2024", "Utf8"),
        ("2024-02-29 10:00:00.5", "Timestamp(µs)"),
        ("TRUE\nfalse", "Boolean"),
        ("", "Utf8"),
    ] {
        let text = format!("v;k\n{};1", values.replace('\n', ";1\n"));
        assert_eq!(query("a.csv", text, "SELECT arrow_typeof(v) FROM FILE LIMIT 1").await, expected, "{values}");
    }
}

#[tokio::test]
async fn a_leading_zero_in_the_last_row_keeps_the_column_text() {
    let text = format!("kunnr\n{}0000001000\n", "5000000001\n".repeat(20_000));
    assert_eq!(query("a.csv", text, "SELECT min(kunnr), count(*) FROM FILE").await, "0000001000|20001");
}

#[tokio::test]
async fn a_file_that_could_be_misread_is_refused_with_the_cause() {
    let cases: [(&[u8], &str); 11] = [
        (b"0000001000\n0000001001\n", "looks like a value, not a column's name"),
        (b"Customers\nkunnr;name\n1;a\n2;b\n", "a.csv, line 2: found 2 values, expected 1"),
        (b"Customers,,\nkunnr,name,city\n1,a,b\n", "no title above it"),
        (b"kunnr,amount\n1,12,50\n", "line 2: found 3 values, expected 2"),
        (b"kunnr,name\n1,\"Ito\n2,Roy\n", "line 2: a quote opens here and never closes"),
        (b"kunnr,name\n1,Ito\n2,M\xfcller\n", "line 3: this is not UTF-8 text"),
        (b"k\0,\0n\0\n\0", "not UTF-8 text"),
        (b"kunnr,KUNNR\n1,2\n", "two columns are named \"kunnr\""),
        (b"\n", "the file is empty"),
        (b"", "file is empty"),
        (b"a,b\r\n1,\"2\"\r\n\r\n3\r\n", "line 4: found 1 values"),
    ];
    for (bytes, expected) in cases {
        let message = query("a.csv", bytes, "SELECT * FROM FILE").await;
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn an_external_table_takes_its_columns_and_options() {
    let sql = "CREATE EXTERNAL TABLE t (k VARCHAR, n DECIMAL(5,2)) STORED AS CSV LOCATION FILE \
               OPTIONS ('has_header' 'false', 'delimiter' '~'); SELECT n, k FROM t";
    assert_eq!(query("a.txt", "1000~1.5\n\"a\nb\"~\n", sql).await, "1.50|1000;NULL|a\nb");
    assert!(query("a.txt", "1000~lots\n", sql).await.contains("column n"));
}

#[tokio::test]
async fn a_small_file_is_the_build_side_in_either_join_order() {
    let big = "CREATE TABLE big AS SELECT alpha_in(value, 10) kunnr FROM range(5000)";
    for tables in ["big JOIN FILE c", "FILE c JOIN big"] {
        let plan = query("a.csv", CLEAN, &format!("{big}; EXPLAIN SELECT * FROM {tables} USING (kunnr)")).await;
        let join = plan.split_once("HashJoinExec: mode=CollectLeft").expect(&plan).1;
        assert!(join.find("file_type=csv").unwrap() < join.find("partition_sizes").unwrap(), "{plan}");
    }
}

#[tokio::test]
async fn a_folder_is_listed_again_for_each_query() {
    let (folder, context) = (tempfile::tempdir().unwrap(), crate::functions::context());
    let sql = format!("SELECT sum(a) FROM '{}/*.csv'", folder.path().display());
    for (name, expected) in [("one.csv", "1"), ("two.csv", "2")] {
        std::fs::write(folder.path().join(name), "a\n1\n").unwrap();
        assert_eq!(crate::functions::rows(&context, &sql).await.unwrap(), expected);
    }
}
