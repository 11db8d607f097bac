//! Pushdown changes what is asked for, and never the result.

use super::*;
use crate::sap::assert_mentions;

const PROPERTIES: [&str; 12] = [
    r#"Day DateTime sap:display-format="Date""#,
    "Stamp DateTimeOffset",
    r#"Code String MaxLength="4" sap:display-format="UpperCase""#,
    r#"Digits String MaxLength="4" sap:display-format="NonNegative""#,
    r#"One String sap:filter-restriction="single-value""#,
    r#"Span Int32 sap:filter-restriction="interval""#,
    r#"Never String sap:filterable="false""#,
    r#"Rate Decimal Precision="9" Scale="2""#,
    "Big Int64",
    "Uuid Guid",
    r#"Amount Decimal Precision="9" Scale="2" sap:unit="Currency""#,
    "Currency String",
];

async fn sent(sap: &Sap, query: &str, option: &str) -> String {
    sap.rows(query).await;
    requests(sap).last().unwrap().option(option).unwrap_or_default().into()
}

#[tokio::test]
async fn only_safe_tests_are_sent() {
    let sap = serving(&PROPERTIES, page([], ""));
    let cases = [
        (
            "day BETWEEN DATE '2022-01-01' AND DATE '2022-12-31'",
            "(Day ge datetime'2022-01-01T00:00:00' and Day le datetime'2022-12-31T00:00:00')",
        ),
        ("day BETWEEN DATE '2022-01-01' AND DATE '2100-01-01'", "Day ge datetime'2022-01-01T00:00:00'"),
        ("day = DATE '2022-01-01'", "Day eq datetime'2022-01-01T00:00:00'"),
        ("day < DATE '2022-01-01'", ""),
        ("stamp > TIMESTAMP '2024-01-31 10:00:00.5'", "Stamp ge datetimeoffset'2024-01-31T10:00:00Z'"),
        ("id = 'it''s &$top=1+#%'", "Id eq 'it''s &$top=1+#%'"),
        ("id IN ('a', 'b') AND big > 5", "(Id eq 'a' or Id eq 'b') and Big ge 6L"),
        ("rate <= 1.5 AND span IN (1, 7)", "Rate le 1.5M and (Span ge 1 and Span le 7)"),
        ("uuid = '0050568d-393c-1ee4-9882-cec33e1510cd'", "Uuid eq guid'0050568d-393c-1ee4-9882-cec33e1510cd'"),
        ("code = 'AB' AND digits = '0012' AND one = 'x'", "Code eq 'AB' and Digits eq '0012' and One eq 'x'"),
        ("code = 'ab' AND digits = 'x' AND one IN ('x', 'y') AND never = 'x' AND uuid = 'x'", ""),
        ("code = 'TOOLONG' AND id > 'a' AND amount = 1 AND currency = '' AND (big = 1 OR big IS NULL)", ""),
        ("id = 'a' OR big = 1", ""),
    ];
    for (test, filter) in cases {
        assert_eq!(sent(&sap, &format!("SELECT id FROM {THINGS} WHERE {test}"), "$filter").await, filter, "{test}");
    }
    let plan = sap.scan_in(&format!("EXPLAIN SELECT id FROM {THINGS} WHERE never = 'x' AND big = 1")).await;
    assert_mentions(&plan, &["odata=sim.ZTEST/Things", "filter=Big eq 1L", "never: the service does not filter by it"]);

    let own = "SELECT id FROM sap_odata('sim', 'ZTEST', 'Things', 'One eq ''x'' or One eq ''y''') WHERE big = 1";
    assert_eq!(sent(&sap, own, "$filter").await, "(One eq 'x' or One eq 'y') and Big eq 1L");
    sap.set("pushdown", false).await;
    assert_eq!(sent(&sap, own, "$filter").await, "One eq 'x' or One eq 'y'");
}

#[tokio::test]
async fn a_projection_keeps_keys_currencies_and_dimensions() {
    let sap = serving(&PROPERTIES, page([], ""));
    assert_eq!(sent(&sap, &format!("SELECT amount FROM {THINGS}"), "$select").await, "Id,Amount,Currency");
    let measure = |name| format!(r#"{name} Int32 sap:aggregation-role="measure""#);
    let sap = serving(&["Plant String", &measure("Sold"), &measure("Lost")], page([], ""));
    assert_eq!(sent(&sap, &format!("SELECT sum(sold) FROM {THINGS}"), "$select").await, "Id,Plant,Sold");
}

#[tokio::test]
async fn a_join_sends_its_keys() {
    let sap = simulated(|_| {});
    let query = |orders| {
        format!(
            "SELECT o.vbeln, o.netwr FROM (VALUES ('0000010003'), ('0000010007')) k(id) JOIN {orders} o ON o.vbeln = k.id"
        )
    };
    let expected = sap.sorted(&query("sim.vbak")).await;
    assert_eq!((expected.len(), sap.sorted(&query(ORDERS)).await), (2, expected));
    assert_eq!(requests(&sap)[0].option("$filter"), Some("(VBELN eq '0000010003' or VBELN eq '0000010007')"));
}

#[tokio::test]
async fn random_filters_give_the_rows_of_an_unfiltered_read() {
    const COLUMNS: [&str; 7] = ["erdat", "aedat", "vdatu", "vkorg", "kunnr", "mahza", "netwr"];
    let (sap, mut chance) = (simulated(|_| {}), fastrand::Rng::with_seed(11));
    let sources = [ORDERS.into(), format!("sap_odata('sim', '{V4_TABLES}', 'VBAK')")];
    for (min, max) in [("1970-01-01", "2099-12-31"), ("null", "keep"), ("2024-06-01", "2023-06-01")] {
        sap.set("min_date_replacement", min).await;
        sap.set("max_date_replacement", max).await;
        let columns = COLUMNS.join(", ");
        sap.rows(&format!("CREATE OR REPLACE TABLE whole AS SELECT {columns}, vbeln FROM {ORDERS}")).await;
        let rows = sap.rows("SELECT * FROM whole").await;
        let mut test = || {
            let place = chance.usize(..COLUMNS.len());
            let mut value = || match rows[chance.usize(..rows.len())].split(',').nth(place).unwrap() {
                value if place >= 5 || value == "NULL" => value.to_owned(),
                value => format!("{}'{value}'", if place < 3 { "DATE " } else { "" }),
            };
            let (name, a, b) = (COLUMNS[place], value(), value());
            match chance.choice(["=", "<>", "<", "<=", ">", ">=", "IN", "BETWEEN", "NULL"]).unwrap() {
                "IN" => format!("{name} IN ({a}, {b})"),
                "BETWEEN" => format!("{name} BETWEEN {a} AND {b}"),
                "NULL" => format!("({name} IS NULL OR {name} > {a})"),
                operator => format!("{name} {operator} {a}"),
            }
        };
        for round in 0..40 {
            let filter = [test(), ["AND", "AND NOT", "AND", "OR"][round / 2 % 4].into(), test()].join(" ");
            let query = |source| format!("SELECT vbeln FROM {source} WHERE {filter}");
            assert_eq!(sap.sorted(&query(&*sources[round % 2])).await, sap.sorted(&query("whole")).await, "{filter}");
        }
    }
    assert!(requests(&sap).iter().filter(|request| request.option("$filter").is_some()).count() > 40);
    assert_eq!(sap.spile.report().take_notices(), [""; 0], "the service refused a filter");
}
