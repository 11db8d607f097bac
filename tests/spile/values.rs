//! Every dictionary type comes exact, or as an error, on every generation. The expected values are the stored ones.

use spile::sim::{Notation, Options};

use crate::sap::{Sap, assert_mentions, generation};

const ID: &str = "ID,X,NUMC,3,0";

/// Stores `values` in one field and reads them back.
async fn round_trip(options: Options, field: &str, values: &[&str]) -> (Sap, Result<Vec<String>, String>) {
    let rows: Vec<_> = values.iter().enumerate().map(|(id, value)| format!("{id:03},{value},end")).collect();
    let sap = Sap::new(options).table("ZT", &[ID, &format!("F,,{field}"), "TAIL,,CHAR,3,0"], &rows);
    let read = sap.try_rows("SELECT f FROM sim.zt ORDER BY id").await.map_err(|error| error.to_string());
    if let Ok(values) = &read {
        // The same with a neighbour on the right, which changes where the slot ends.
        let expected: Vec<_> = values.iter().map(|value| format!("{value},end")).collect();
        assert_eq!(sap.rows("SELECT f, tail FROM sim.zt ORDER BY id").await, expected);
    }
    sap.assert_no_dump();
    (sap, read)
}

fn every_system() -> Vec<Options> {
    vec![
        generation(1),
        Options { sapds: true, ..generation(1) },
        Options { bods: true, output_length_slots: true, ..generation(1) },
        generation(2),
        Options { decimal_notation: Notation::Point, ..generation(2) },
        Options { decimal_notation: Notation::Space, formatted_dates: true, ..generation(2) },
        generation(3),
    ]
}

#[tokio::test]
async fn numbers_that_overflow_their_slot_or_lose_their_sign_are_recovered() {
    let cases: [(&str, &[&str]); 11] = [
        ("CURR,13,2", &["45678901234.00", "-12291847608.00", "4184374221.00", "-1000000000.00", "-2949.00", "0.00"]),
        ("CURR,13,2", &["99999999999.99", "-99999999999.99", "10000000000.01"]),
        ("DEC,3,1", &["75.0", "-75.0", "99.9", "9.9", "-0.1", "0.0", "75.0"]),
        ("DEC,4,0", &["-9999", "9999", "-1"]),
        ("DEC,3,3", &["0.000", "-0.999", "0.001"]),
        ("DEC,5,0", &["-99999", "99999", "-1"]),
        ("DEC,21,7", &["20240131120000.1234567", "19991231235959.9999999", "0.0000000"]),
        ("QUAN,31,14", &["-12345678901234567.12345678901234", "1.00000000000001"]),
        ("INT4,10,0", &["-2147483648", "-1000000000", "2147483647", "-1"]),
        ("INT2,5,0", &["-32768", "32767"]),
        ("INT8,19,0", &["-9223372036854775808", "9223372036854775807"]),
    ];
    for options in every_system() {
        for (field, values) in cases {
            assert_eq!(round_trip(options.clone(), field, values).await.1.unwrap(), values, "{field} on {options:?}");
        }
    }
}

#[tokio::test]
async fn the_spare_digit_of_an_even_length_keeps_its_sign() {
    for number in 1..=3 {
        assert_eq!(
            round_trip(generation(number), "DEC,4,0", &["-57476", "57476"]).await.1.unwrap(),
            ["-57476", "57476"]
        );
        assert_eq!(round_trip(generation(number), "DEC,3,3", &["\\N"]).await.1.unwrap(), ["0.000"]);
    }
}

#[tokio::test]
async fn a_date_in_the_users_format_is_an_error_and_never_a_lost_row() {
    let sap = Sap::new(Options { formatted_dates: true, ..generation(3) });
    let sap = sap.table("ZT", &["D,X,DATS,8,0", "A,,CHAR,3,0", "S,,STRING,0,0"], &["20240131,a,x"]);
    assert_mentions(&sap.error("SELECT a, s FROM sim.zt").await, &["ZT.D", "31.01.2024"]);
    assert_eq!(sap.rows("SELECT d, a FROM sim.zt").await, ["2024-01-31,a"]);
}

#[tokio::test]
async fn a_table_with_strings_is_kept_from_the_wide_functions() {
    let sap = Sap::new(Options { sapds: true, ..generation(3) });
    let sap = sap.table("ZT", &[ID, "N,,INT2,5,0", "R,,LRAW,200,0", "S,,STRING,0,0"], &["001,2,ABCD,x"]);
    assert_eq!(sap.rows("SELECT r FROM sim.zt").await, ["abcd"]);
    sap.assert_no_dump();
}

#[tokio::test]
async fn text_keeps_its_leading_blanks_delimiters_and_wide_characters() {
    let values =
        ["Nuts;Bolts", "  indented", "", "Grüße €", "a😀b", "x¦y|z~", "nul\0inside", "sixteen--chars--and four"];
    for number in 1..=3 {
        assert_eq!(round_trip(generation(number), "CHAR,24,0", &values).await.1.unwrap(), values);
        assert_eq!(round_trip(generation(number), "INT1,3,0", &["255", "0"]).await.1.unwrap(), ["255", "0"]);
        assert_eq!(round_trip(generation(number), "ACCP,6,0", &["202401", ""]).await.1.unwrap(), ["202401", ""]);
    }
}

#[tokio::test]
async fn columns_keep_their_names_in_any_order() {
    for number in 1..=3 {
        let fields = [ID, "A,,CHAR,4,0", "B,,DEC,5,2", "C,,CHAR,9,0"];
        let sap = Sap::new(generation(number)).table("ZT", &fields, &["001,left,-1.50,"]);
        assert_eq!(sap.rows("SELECT c, b, a, id FROM sim.zt").await, [",-1.50,left,001"]);
    }
}

#[tokio::test]
async fn strings_and_long_text_come_whole() {
    let long = "Zeile ¦ <&> ü ".repeat(100) + "end";
    for number in 2..=3 {
        let values = [long.as_str(), "", " both ends ", "¦", "\u{e000}¦"];
        assert_eq!(round_trip(generation(number), "STRING,0,0", &values).await.1.unwrap(), values);
        assert_eq!(round_trip(generation(number), "CHAR,1500,0", &values[..2]).await.1.unwrap(), values[..2]);
        let bytes = "00ff".repeat(300);
        assert_eq!(round_trip(generation(number), "RAWSTRING,0,0", &[&bytes, ""]).await.1.unwrap(), [&bytes, ""]);
    }
    let wide = Options { sapds: true, ..generation(1) };
    assert_eq!(round_trip(wide, "CHAR,1500,0", &[&long]).await.1.unwrap(), [long.as_str()]);
    assert_mentions(&round_trip(generation(1), "CHAR,1500,0", &[&long]).await.1.unwrap_err(), &["ZT", "F", "512"]);
    assert_mentions(&round_trip(generation(1), "STRING,0,0", &["x"]).await.1.unwrap_err(), &["ZT", "F", "short dump"]);
}

#[tokio::test]
async fn long_fields_are_read_with_their_length_field() {
    let (text, bytes) = ("long text ".repeat(90) + "end", "a1b2".repeat(50));
    for options in [Options { sapds: true, ..generation(1) }, generation(2), generation(3)] {
        let sap = Sap::new(options)
            .table("ZC", &[ID, "N,,INT2,5,0", "F,,LCHR,1000,0"], &[format!("001,903,{text}")])
            .table("ZR", &[ID, "N,,INT2,5,0", "F,,LRAW,2000,0"], &[format!("001,100,{bytes}"), "002,0,".into()]);
        assert_eq!(sap.rows("SELECT f FROM sim.zc").await, [text.as_str()]);
        assert_eq!(sap.rows("SELECT f FROM sim.zr ORDER BY id").await, [&bytes, ""]);
        sap.assert_no_dump();
    }
}

#[tokio::test]
async fn raw_comes_whole_or_is_refused() {
    let guids = ["dbbd843bafa21fd1a0b1c2d3e4f50001", "dbbd843bafa21fd1a0b1c2d3e4f50002", &"00".repeat(16)];
    let wide = |number| Options { sapds: true, output_length_slots: true, ..generation(number) };
    for options in [generation(2), generation(3), wide(1)] {
        assert_eq!(round_trip(options.clone(), "RAW,16,0", &guids).await.1.unwrap(), guids);
        let sap =
            Sap::new(options).table("ZK", &["GUID,X,RAW,16,0", "N,,INT4,10,0"], &guids.map(|guid| format!("{guid},7")));
        sap.set("package_size", 60).await;
        assert_eq!(sap.rows("SELECT guid FROM sim.zk WHERE n = 7 ORDER BY guid").await, [guids[2], guids[0], guids[1]]);
    }
    assert_mentions(&round_trip(generation(1), "RAW,16,0", &guids).await.1.unwrap_err(), &["ZT.F", "ID '00"]);
    assert_eq!(round_trip(generation(1), "RAW,16,0", &guids[2..]).await.1.unwrap(), guids[2..]);
    let sap = Sap::new(generation(1)).table("ZK", &["GUID,X,RAW,16,0"], &guids);
    assert_mentions(&sap.error("SELECT * FROM sim.zk").await, &["ZK.GUID", "not the whole value"]);

    let long = "5a".repeat(200);
    assert_eq!(round_trip(wide(3), "RAW,200,0", &[&long]).await.1.unwrap(), [long.as_str()]);
    assert_mentions(&round_trip(generation(3), "RAW,200,0", &[&long]).await.1.unwrap_err(), &["ZT.F", "ID '000'"]);
}

#[tokio::test]
async fn floats_have_all_their_digits_or_say_that_they_do_not() {
    let values = ["0.1234567890123456", "-1234567.1234567892", "0.0"];
    for options in every_system().into_iter().filter(|options| options.generation > 1) {
        let (sap, read) = round_trip(options, "FLTP,16,16", &values).await;
        assert_eq!(read.unwrap(), values);
        assert_eq!(sap.spile.report().take_notices(), [""; 0]);
    }
    let (sap, read) = round_trip(generation(1), "FLTP,16,16", &values).await;
    assert!((read.unwrap()[0].parse::<f64>().unwrap() - 0.1234567890123456).abs() < 1e-10);
    assert_mentions(&sap.spile.report().take_notices()[0], &["ZT.F", "rounds"]);
    let schema = sap.context.table_provider("sim.zt").await.unwrap().schema();
    assert_eq!(schema.field(1).metadata()["sap.lossy"], "true");
    assert_eq!(sap.rows("SELECT tail FROM sim.zt LIMIT 1").await, ["end"]);
    assert!(sap.reads("ZT").iter().all(|read| read.function == "BBP_RFC_READ_TABLE"));

    let (_, read) = round_trip(Options { no_bbp: true, ..generation(1) }, "FLTP,16,16", &values).await;
    assert_mentions(&read.unwrap_err(), &["ZT", "BBP_RFC_READ_TABLE"]);
}

#[tokio::test]
async fn decimal_floats_are_never_rounded() {
    let values = ["1234567890123456789012345678.901234", "-0.1234567890123456789012345678901234", "1.234", "12"];
    let scaled = ["-12345678901234.56", "0.50"];
    for options in every_system().into_iter().filter(|options| options.generation > 1) {
        assert_eq!(round_trip(options.clone(), "DECFLOAT34,34,0", &values).await.1.unwrap(), values, "{options:?}");
        assert_eq!(round_trip(options, "DF16_DEC,16,2", &scaled).await.1.unwrap(), scaled);
    }
    assert_eq!(round_trip(generation(1), "DECFLOAT34,34,0", &values[2..]).await.1.unwrap(), values[2..]);
    assert_mentions(&round_trip(generation(1), "DECFLOAT34,34,0", &values).await.1.unwrap_err(), &["ZT.F", "ID '00"]);
}

#[tokio::test]
async fn timestamps_and_times_follow_their_rules() {
    let stored = ["2024-01-31 12:00:00.1234560", "", "9999-12-31 23:59:59.9999999"];
    for options in [generation(1), generation(2), Options { compact_utclong: true, ..generation(3) }] {
        let (sap, read) = round_trip(options.clone(), "UTCLONG,27,0", &stored).await;
        assert_eq!(read.unwrap(), ["2024-01-31T12:00:00.123456Z", "NULL", "9999-12-31T23:59:59.999999Z"]);
        assert_mentions(&sap.spile.report().take_notices()[0], &["ZT.F", "microsecond"]);

        let (sap, read) = round_trip(options, "TIMS,6,0", &["000000", "080509", "240000", "250000", "120060"]).await;
        assert_eq!(read.unwrap(), ["00:00:00", "08:05:09", "23:59:59", "NULL", "NULL"]);
        let scan = sap.scan_in("EXPLAIN ANALYZE SELECT f FROM sim.zt").await;
        assert_mentions(&scan, &["replaced_end_of_day_times.f=1", "replaced_invalid_times.f=2"]);
    }
}

#[tokio::test]
async fn odd_dates_are_replaced_and_counted() {
    let stored = ["20240229", "00010101", "00000000", "00000101", " ", "99991231", "99999999", "20230229", "ABCDEFGH"];
    let (sap, read) = round_trip(generation(3), "DATS,8,0", &stored).await;
    let expect = |min, max, nines, invalid| ["2024-02-29", "0001-01-01", min, min, min, max, nines, invalid, invalid];
    assert_eq!(read.unwrap(), expect("1970-01-01", "2099-12-31", "2099-12-31", "1970-01-02"));
    let scan = sap.scan_in("EXPLAIN ANALYZE SELECT f FROM sim.zt").await;
    assert_mentions(&scan, &["replaced_min_dates.f=3", "replaced_max_dates.f=2", "replaced_invalid_dates.f=2"]);

    let dates = "SELECT f FROM sim.zt ORDER BY id";
    sap.set("min_date_replacement", "NULL").await;
    sap.set("max_date_replacement", "keep").await;
    sap.set("invalid_date_replacement", "19000101").await;
    assert_eq!(sap.rows(dates).await, expect("NULL", "9999-12-31", "1900-01-01", "1900-01-01"));
    sap.set("invalid_date_replacement", "error").await;
    assert_mentions(&sap.error(dates).await, &["ZT.F", "ID '006'", "99999999"]);
    sap.set("converts_dates", false).await;
    assert_eq!(sap.rows(dates).await, stored.map(str::trim));
    assert_mentions(&sap.error("SET spile.min_date_replacement = 'keep'").await, &["min_date_replacement"]);
}

#[tokio::test]
async fn a_constant_column_counts_each_of_its_rows() {
    let (sap, _) = round_trip(generation(3), "DATS,8,0", &["00000000"; 300]).await;
    assert_mentions(&sap.scan_in("EXPLAIN ANALYZE SELECT f FROM sim.zt").await, &["replaced_min_dates.f=300"]);
}

#[tokio::test]
async fn a_systems_settings_apply_until_set_overrides_them() {
    let sap = Sap::with_settings(generation(3), "min_date_replacement = \"1900-01-01\"\n");
    let sap = sap.table("ZT", &[ID, "F,,DATS,8,0"], &["001,00000000"]);
    assert_eq!(sap.rows("SELECT f, arrow_typeof(f) FROM sim.zt").await, ["1900-01-01,Date32"]);
    sap.set("min_date_replacement", "2000-01-01").await;
    assert_eq!(sap.rows("SELECT f FROM sim.zt").await, ["2000-01-01"]);
}
