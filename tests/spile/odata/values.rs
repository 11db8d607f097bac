//! Every spelling of a value gives the same column.

use spile::abap::ReadOptions;
use spile::decode::{PageSpec, decode_page};
use spile::odata::Metadata;
use spile::source::Read;

use super::*;
use crate::sap::assert_mentions;

const DATE: &str = r#"DateTime sap:display-format="Date""#;

/// A service with one row for each JSON value of the property `V`.
fn with_values(kind: &str, values: &[&str]) -> Sap {
    let rows: Vec<_> = values.iter().enumerate().map(|(id, value)| format!(r#"{{"Id":"{id}","V":{value}}}"#)).collect();
    serving(&[&format!("V {kind}")], format!(r#"{{"d":{{"results":[{}]}}}}"#, rows.join(",")))
}

async fn assert_reads(kind: &str, arrow_type: &str, pairs: &[(&str, &str)]) {
    let (values, expected): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let sap = with_values(kind, &values);
    assert_eq!(sap.rows(&format!("SELECT v FROM {THINGS}")).await, expected, "{kind}");
    assert_eq!(sap.rows(&format!("SELECT arrow_typeof(v) FROM {THINGS} LIMIT 1")).await, [arrow_type]);
}

#[tokio::test]
async fn every_format_gives_the_rows_that_rfc_gives() {
    for (service, atom) in [("ZTABLES_SRV", false), ("ZTABLES_SRV", true), (V4_TABLES, false)] {
        let sap = simulated(|switches| (switches.atom_only, switches.page_rows) = (atom, Some(70)));
        for table in ["vbak", "vbap", "kna1"] {
            let expected = sap.sorted(&format!("SELECT * EXCLUDE (mandt) FROM sim.{table}")).await;
            assert!(expected.len() >= 10);
            let found = sap.sorted(&format!("SELECT * FROM sap_odata('sim', '{service}', '{table}')")).await;
            assert_eq!(found, expected, "{service} {table}, Atom: {atom}");
        }
    }
}

#[tokio::test]
async fn dates_follow_the_date_rules_and_abaps_calendar() {
    let pairs = [
        (r#""/Date(1517875200000)/""#, "2018-02-06"),
        (r#""\/Date(1517875200000)\/""#, "2018-02-06"),
        (r#""/Date(1517875200000+0060)/""#, "2018-02-06"),
        (r#""/Date(-86400000)/""#, "1969-12-31"),
        (r#""/Date(-62135769600000)/""#, "0001-01-01"),
        (r#""/Date(-12219292800000)/""#, "1582-10-15"),
        (r#""/Date(-12219379200000)/""#, "1582-10-04"),
        (r#""/Date(253402214400000)/""#, "2099-12-31"),
        (r#""2017-10-06T00:00:00""#, "2017-10-06"),
        (r#""2026-11-20""#, "2026-11-20"),
        (r#""2019-01-32""#, "1970-01-02"),
        ("null", "1970-01-01"),
        (r#""""#, "1970-01-01"),
        (r#""00000000""#, "1970-01-01"),
    ];
    assert_reads(DATE, "Date32", &pairs).await;

    let sap = with_values(DATE, &["null", r#""/Date(253402214400000)/""#, r#""2019-01-32""#]);
    let query = format!("SELECT v FROM {THINGS}");
    let counts = ["replaced_min_dates.v=1", "replaced_max_dates.v=1", "replaced_invalid_dates.v=1"];
    assert_mentions(&sap.scan_in(&format!("EXPLAIN ANALYZE {query}")).await, &counts);
    sap.set("min_date_replacement", "null").await;
    sap.set("max_date_replacement", "keep").await;
    assert_eq!(sap.rows(&query).await, ["NULL", "9999-12-31", "1970-01-02"]);
    sap.set("invalid_date_replacement", "error").await;
    assert_mentions(&sap.error(&query).await, &["Things.V", "2019-01-32"]);
    sap.set("converts_dates", false).await;
    assert_eq!(sap.rows(&query).await, ["00000000", "99991231", "20190132"]);
}

#[tokio::test]
async fn times_and_timestamps_are_exact() {
    let times = [
        (r#""PT08H05M09S""#, "08:05:09"),
        (r#""PT8H5M""#, "08:05:00"),
        (r#""PT0S""#, "00:00:00"),
        (r#""PT1.25S""#, "00:00:01.250"),
        (r#""14:06:40.5""#, "14:06:40.500"),
        (r#""PT24H00M00S""#, "23:59:59"),
        (r#""PT25H00M00S""#, "NULL"),
        ("null", "NULL"),
    ];
    assert_reads("Time", "Time32(ms)", &times).await;
    let moments = [
        (r#""/Date(1401116146123)/""#, "2014-05-26T14:55:46.123Z"),
        (r#""/Date(1401116146000+0330)/""#, "2014-05-26T09:25:46Z"),
        (r#""/Date(-1000-0060)/""#, "1970-01-01T00:59:59Z"),
        (r#""2026-01-15T10:14:14.582336Z""#, "2026-01-15T10:14:14.582336Z"),
        (r#""2026-01-15T10:14:14+02:00""#, "2026-01-15T08:14:14Z"),
        (r#""2026-01-15T10:14Z""#, "2026-01-15T10:14:00Z"),
        (r#""9999-12-31T23:59:59.0000000""#, "9999-12-31T23:59:59Z"),
        ("null", "NULL"),
    ];
    assert_reads("DateTimeOffset", r#"Timestamp(µs, "UTC")"#, &moments).await;
}

#[tokio::test]
async fn numbers_never_pass_through_a_float() {
    let cents = [
        (r#""8.50""#, "8.50"),
        ("12003.5", "12003.50"),
        (r#""12.50-""#, "-12.50"),
        ("-1e2", "-100.00"),
        ("null", "NULL"),
    ];
    assert_reads(r#"Decimal Precision="16" Scale="2""#, "Decimal128(16, 2)", &cents).await;
    let long = "1234567890123456789012345678901.1234567";
    assert_reads(r#"Decimal Precision="41" Scale="7""#, "Decimal128(38, 7)", &[(long, long)]).await;
    assert_reads(r#"Decimal Precision="5" Scale="variable""#, "Decimal128(10, 5)", &[("1.125", "1.12500")]).await;
    assert_reads("Decimal", "Decimal128(38, 14)", &[(r#""0.1""#, "0.10000000000000")]).await;
    assert_reads(r#"Decimal Precision="34" Scale="floating""#, "Utf8", &[("1.5E+300", "1.5E+300"), ("null", "NULL")])
        .await;
    assert_reads(
        "Int64",
        "Int64",
        &[(r#""9007199254740993""#, "9007199254740993"), ("-9223372036854775808", "-9223372036854775808")],
    )
    .await;
    assert_reads("Byte", "Int16", &[("255", "255"), (r#""7""#, "7")]).await;
    assert_reads("Double", "Float64", &[("1.5", "1.5"), (r#""-2.5E+00""#, "-2.5"), (r#""INF""#, "inf")]).await;
}

#[tokio::test]
async fn a_value_that_does_not_fit_is_an_error_that_names_its_row() {
    let amount = r#"Decimal Precision="5" Scale="2""#;
    let wrong = [
        (amount, "1.005"),
        (amount, "1000.00"),
        (amount, "abc"),
        ("Int32", "2147483648"),
        ("Int32", "1.5"),
        ("Boolean", "X"),
        (DATE, "31.01.2024"),
        (DATE, "/Date(99999999999999999999)/"),
        ("Time", "noon"),
        ("DateTime", "2024-02-30T00:00:00"),
        ("Binary", "*"),
    ];
    for (kind, value) in wrong {
        let sap = with_values(kind, &["null", &format!("\"{value}\"")]);
        assert_mentions(&sap.error(&format!("SELECT * FROM {THINGS}")).await, &["Things.V, row Id = '1'", value]);
    }
}

#[tokio::test]
async fn text_bytes_and_structures_keep_what_they_hold() {
    let texts = [
        (r#""""#, ""),
        ("null", "NULL"),
        (r#""  007 ""#, "  007 "),
        (r#""\/Date(0)\/""#, "/Date(0)/"),
        (r#""\/a\"b\\c\n\u00fc\ud83d\ude00 ü\/""#, "/a\"b\\c\nü😀 ü/"),
        (r#""cut \ud83d""#, "cut \u{fffd}"),
        (r#""},{\"__metadata\":],\"__next\":\"x\"}}""#, r#"},{"__metadata":],"__next":"x"}}"#),
    ];
    assert_reads("String", "Utf8", &texts).await;
    let sap = with_values("String", &[r#""\ufffd""#, r#""\ude00\u0041""#]);
    let plan = sap.scan_in(&format!("EXPLAIN ANALYZE SELECT v FROM {THINGS}")).await;
    assert_mentions(&plan, &["replaced_lone_surrogates.v=1"]);
    assert_reads("Boolean", "Boolean", &[("true", "true"), ("false", "false"), ("null", "NULL")]).await;
    assert_reads("Binary", "Binary", &[(r#""\/+8=""#, "ffef"), (r#""_-8""#, "ffef"), ("null", "NULL")]).await;
    assert_reads("Collection(Edm.String)", "Utf8", &[(r#"["a\"]",{"b":1}]"#, r#"["a\"]",{"b":1}]"#)]).await;
    let places = [(r#"{"__metadata":{},"Floor":3,"City":"Ulm"}"#, "{city: Ulm, floor: 3}"), ("null", "NULL")];
    assert_reads("Z.Place", r#"Struct("city": Utf8, "floor": Int32)"#, &places).await;
}

#[tokio::test]
async fn members_may_come_in_any_order_and_a_missing_one_is_noted() {
    let body = "\u{feff}{ \"d\" : { \"__count\" : \"3\", \"results\" : [\n{ \"Id\" : \"1\", \"A\" : 1, \"B\" : 2 },
        { \"B\" : 4, \"New\" : { \"results\" : [], \"__next\" : \"x\" }, \"\\u0041\" :   3, \"Id\" : \"2\" }, { \"Id\" : \"3\", \"B\" : 5 } ] } }\n";
    let sap = serving(&["A Int32", "B Int32"], body);
    assert_eq!(sap.rows(&format!("SELECT * FROM {THINGS}")).await, ["1,1,2", "2,3,4", "3,NULL,5"]);
    assert_mentions(&sap.spile.report().take_notices().concat(), &["without A"]);
}

#[tokio::test]
async fn deleted_entries_come_with_the_key_of_their_id() {
    let model = model(2, "", &[&format!("Day {DATE}"), "Size Int64", "Name String"])
        .replace("</Key>", r#"<PropertyRef Name="Day"/><PropertyRef Name="Size"/></Key>"#);
    let id = "https://sap/Things(Id='it''s%20(a,b)',Day=datetime'2024-01-31T00%3A00%3A00',Size=5L)";
    let bodies = [
        format!(
            r#"{{"d":{{"results":[{{"__metadata":{{"uri":"{id}","deleted":true}}}}],"__delta":"Things?!deltatoken='D2'"}}}}"#
        ),
        format!(
            r#"{{"d":{{"results":[],"__deleted":[{{"__metadata":{{"id":"{id}"}}}}],"__next":"Things?!deltatoken=D2"}}}}"#
        ),
        format!(r#"{{"value":[{{"@id":"{id}","@removed":{{}}}}],"@odata.deltaLink":"Things?$deltatoken=D2"}}"#),
        format!(
            r##"{{"@deltaLink":"?$deltatoken=D2","value":[{{"@odata.context":"#Things/$deletedEntity","id":"{id}"}}]}}"##
        ),
        format!(
            r#"<feed><at:deleted-entry ref="{id}"/><link rel="delta" href="Things?a=b&amp;!deltatoken='D2'"/></feed>"#
        ),
    ];
    for body in bodies {
        let sap = scripted(model.clone(), move |_| reply(200, &body));
        let entities = sap.spile.system("sim").unwrap().service("ZTEST").await.unwrap().entities("things").unwrap();
        let link = Some("Things?!deltatoken='D1'".into());
        let read = Read { link, stored: vec![1], ..Read::all(entities, ReadOptions::default()) };
        let pages: Vec<_> = futures::TryStreamExt::try_collect(read.pages()).await.unwrap();
        let [page] = &pages[..] else { panic!("{pages:?}") };
        let cells = ["id", "day", "day_stored", "size"].map(|name| column(&page.batch, name).concat());
        assert_eq!(cells, ["it's (a,b)", "2024-01-31", "20240131", "5"]);
        assert_eq!((&page.deleted[..], page.batch["name"].null_count()), (&[0][..], 1));
        assert_eq!(spile::odata::delta_token(page.delta_link.as_ref().unwrap()).unwrap(), "D2");
        assert_eq!(requests(&sap).len(), 1);
    }
}

#[test]
fn an_atom_entry_reads_the_same_whatever_the_one_before_it_had() {
    let metadata = Metadata::parse(model(2, "", &["A String", "AB String"]).as_bytes()).unwrap();
    let (properties, options) = (&metadata.sets[0].properties, &ReadOptions::default());
    let forms = [
        ("<d:Id>1</d:Id><d:A>a</d:A><d:AB>b</d:AB>", [Some("a"), Some("b")]),
        ("<d:Id>1</d:Id><d:AB>b</d:AB><d:A>a</d:A>", [Some("a"), Some("b")]),
        (r#"<d:Id>1</d:Id><d:A/><d:AB m:null="true"/>"#, [Some(""), None]),
        (r#"<d:Id>1</d:Id><d:A m:null="false">&lt;</d:A><d:AB>a&amp;b</d:AB>"#, [Some("<"), Some("a&b")]),
        ("<d:Id>1</d:Id>\n <d:A>a\r\nb</d:A><d:X>x</d:X><d:AB>a<!--b-->c</d:AB >", [Some("a\nb"), Some("ac")]),
        ("<d:Id>1</d:Id><d:AB> ü </d:AB>", [None, Some(" ü ")]),
    ];
    let pairs = Vec::from_iter(forms.iter().flat_map(|one| forms.iter().flat_map(move |other| [one, other])));
    let entries = pairs.iter().map(|(xml, _)| format!("<entry><m:properties>{xml}</m:properties></entry>"));
    let mut body = format!("<feed>{}</feed>", String::from_iter(entries)).into_bytes();
    let page = decode_page(&mut body, PageSpec { properties, columns: &[1, 2], stored: &[], options }).unwrap();
    for (place, column) in page.columns.iter().enumerate() {
        let expected = arrow::array::StringArray::from_iter(pairs.iter().map(|(_, values)| values[place]));
        assert_eq!(column.as_ref(), &expected as &dyn arrow::array::Array);
    }
}

#[test]
fn no_cut_is_taken_for_a_page_and_no_damage_panics() {
    let properties =
        [&format!("D {DATE}"), "P Z.Place", r#"N Decimal Precision="9" Scale="2""#, "T Time", "S DateTime"];
    let metadata = Metadata::parse(model(2, "", &properties).as_bytes()).unwrap();
    let (properties, options) = (&metadata.sets[0].properties, &ReadOptions::default());
    let spec = PageSpec { properties, columns: &[0, 1, 2, 3, 4, 5], stored: &[1, 4], options };
    let row = r#"{"__metadata":{"uri":"T('1')"},"Id":"ü\u00fc\n","D":"\/Date(0)\/","P":{"City":null,"Floor":1},"N":-1.25,"T":"PT1H2.5S","S":"/Date(-1+0060)/"}"#;
    let json = format!(
        r#"{{"d":{{"results":[{row},{row},{{"__metadata":{{"uri":"T('%41')","deleted":true}}}}],"__next":"n"}}}}"#
    );
    let entry = r#"<entry><content><m:properties><d:Id>a&amp;&#252;<![CDATA[<]]></d:Id><d:P><d:City m:null="true"/></d:P></m:properties></content></entry>"#;
    let atom = format!(r#"<feed>{entry}{entry}<at:deleted-entry ref="T('1')"/></feed>"#);
    let mut chance = fastrand::Rng::with_seed(5);
    for (body, id) in [(json.into_bytes(), "üü\n"), (atom.into_bytes(), "a&ü<")] {
        let whole = decode_page(&mut body.clone(), spec).unwrap();
        assert_eq!((whole.rows, array_value_to_string(&whole.columns[0], 1).unwrap().as_str()), (3, id));
        assert!((0..body.len()).all(|end| decode_page(&mut body[..end].to_vec(), spec).is_err()));
        for _ in 0..4_000 {
            let mut damaged = body.clone();
            for _ in 0..chance.usize(1..4) {
                damaged[chance.usize(..body.len())] = *chance.choice(b"\"\\{}[],:<>&'()/u-.09n \xff").unwrap();
            }
            if let Ok(page) = decode_page(&mut damaged, spec) {
                assert!(page.columns.iter().all(|column| column.len() == page.rows));
            }
        }
    }
}

#[tokio::test]
async fn amounts_are_never_adjusted_and_the_user_is_told() {
    let body = r#"{"d":{"results":[{"Id":"1","Net":"100.00","Cur":"JPY"}]}}"#;
    let sap = serving(&[r#"Net Decimal Precision="9" Scale="2" sap:unit="Cur""#, "Cur String"], body);
    for adjusts in [false, true] {
        sap.set("adjust_currency_decimals", adjusts).await;
        assert_eq!(sap.rows(&format!("SELECT net FROM {THINGS}")).await, ["100.00"]);
        assert_eq!(sap.spile.report().take_notices().concat().contains("stay as the service sends them"), adjusts);
    }
}
