//! Numbers and digits beside SAP's dates, times and padded texts.

use crate::sap::{Sap, assert_mentions, generation};

/// Three documents, and the keys that a spreadsheet would make of some.
async fn documents() -> Sap {
    let sap = Sap::new(generation(3));
    let fields = "field,key,ddic_type,length,decimals,conversion_exit\nID,X,CHAR,1,0,\nKUNNR,,CHAR,10,0,ALPHA\n\
                  GJAHR,,NUMC,4,0,\nERDAT,,DATS,8,0,\nERZET,,TIMS,6,0,\n";
    let rows = "ID,KUNNR,GJAHR,ERDAT,ERZET\na,0000001016,2024,20240101,075921\nb,,2025,20241231,120000\n\
                c,CPD1,2026,20261201,240000\n";
    sap.sim.add_table("ZD", fields, rows).unwrap();
    sap.rows("CREATE TABLE sheet (kunnr BIGINT) AS VALUES (1016), (7), (-1), (123456789012)").await;
    sap
}

async fn assert_finds(sap: &Sap, cases: &[(&str, &str)]) {
    for (test, ids) in cases {
        assert_eq!(sap.sorted(&format!("SELECT id FROM sim.zd WHERE {test}")).await.concat(), *ids, "{test}");
    }
}

#[tokio::test]
async fn digits_are_dates_and_times_as_sap_writes_them() {
    let sap = documents().await;
    let cases = [
        ("erzet > '120000'", "c"),
        ("erzet BETWEEN '080000' AND '120000'", "b"),
        ("erzet IN ('075921', '240000')", "ac"),
        ("erzet BETWEEN TIME '07:00:00' AND '080000'", "a"),
        ("erzet = '12:00:00'", "b"),
        ("erdat <= 20240101", "a"),
        ("erdat BETWEEN 20240101 AND 20241231", "ab"),
        ("'20241231' < erdat", "c"),
        ("nullif(erdat, 20240101) IS NULL", "a"),
        ("(erdat, kunnr) IN ((20240101, 1016), (20241231, 7))", "a"),
        ("(erdat, erzet) = (20241231, '120000')", "b"),
        ("erdat - DATE '2024-01-01' > 30", "bc"),
    ];
    assert_finds(&sap, &cases).await;
    for (test, remedy) in [
        ("erzet > '1200'", "TIME '08:00:00'"),
        ("erzet > '126100'", "TIME '08:00:00'"),
        ("erdat >= 2026-12-01", "DATE '2026-12-01'"),
        ("erdat > ALL (SELECT 20240101)", "DATE '2026-12-01'"),
        ("erdat >= 2026", "DATE '2026-12-01'"),
        ("erdat >= 20240230", "DATE '2026-12-01'"),
        ("erdat >= '02.11.2025'", "DATE '2025-11-02'"),
        ("erdat = '00000000'", "DATE '1970-01-01'"),
    ] {
        assert_mentions(&sap.error(&format!("SELECT id FROM sim.zd WHERE {test}")).await, &[remedy]);
    }
}

#[tokio::test]
async fn any_integer_is_padded() {
    let sap = documents().await;
    let cases = [
        ("gjahr = 2025 + 1", "c"),
        ("gjahr = extract(year FROM DATE '2026-05-01') - 1", "b"),
        ("gjahr = extract(year FROM erdat)", "ac"),
        ("gjahr BETWEEN 0 - 5 AND 5000 * 2", "abc"),
        ("kunnr = (SELECT 1016)", "a"),
        ("kunnr IN (-1, 123456789012)", ""),
        ("kunnr < 1500", "ab"),
        ("kunnr > 1500", "c"),
        ("kunnr IN (SELECT kunnr FROM sheet)", "a"),
        ("kunnr NOT IN (SELECT kunnr FROM sheet)", "bc"),
        ("kunnr = ANY (SELECT kunnr FROM sheet)", "a"),
        ("1016 IN (SELECT kunnr FROM sim.zd)", "abc"),
        ("EXISTS (SELECT 1 FROM sheet WHERE sheet.kunnr = zd.kunnr)", "a"),
    ];
    assert_finds(&sap, &cases).await;
    assert_mentions(&sap.scan_in("EXPLAIN SELECT id FROM sim.zd WHERE kunnr = 1000 + 16").await, &["'0000001016'"]);
    for join in ["JOIN sheet USING (kunnr)", "NATURAL JOIN sheet", "JOIN sheet ON sheet.kunnr = zd.kunnr"] {
        assert_eq!(sap.rows(&format!("SELECT id FROM sim.zd {join}")).await, ["a"]);
    }
    let kept = sap.sorted("SELECT kunnr, id FROM sheet LEFT JOIN sim.zd USING (kunnr)").await;
    assert_eq!(kept, ["-1,NULL", "1016,a", "123456789012,NULL", "7,NULL"]);
}

#[tokio::test]
async fn padded_join_keys_reach_sap() {
    let sap = documents().await;
    let sql = "EXPLAIN ANALYZE SELECT name1 FROM (SELECT * FROM sheet LIMIT 2) s JOIN sim.kna1 USING (kunnr)";
    assert_mentions(&sap.scan_in(sql).await, &["0000001016"]);
}

#[tokio::test]
async fn joins_that_would_lose_their_key_are_refused() {
    let sap = documents().await;
    for join in ["RIGHT JOIN sim.zd b USING (id)", "FULL JOIN sim.zd b USING (id)", "NATURAL FULL JOIN sim.zd b"] {
        assert_mentions(&sap.error(&format!("SELECT id FROM sim.zd a {join}")).await, &["ON a.id = b.id"]);
    }
    let star =
        |left: &str| format!("SELECT * FROM (VALUES (1), (2)) {left}(k) LEFT JOIN (VALUES (1, 5)) m(k, v) USING (k)");
    assert_mentions(&sap.error(&star("z")).await, &["ON z.k = m.k"]);
    let partial =
        "SELECT * EXCLUDE (v) FROM (VALUES (1, 1), (2, 2)) z(k, u) LEFT JOIN (VALUES (1, 5)) m(k, v) USING (k)";
    assert_mentions(&sap.error(partial).await, &["ON z.k = m.k"]);
    assert_eq!(sap.sorted(&partial.replace("* EXCLUDE (v)", "u, m.k")).await, ["1,1", "2,NULL"]);
    assert_eq!(sap.sorted(&star("a")).await, ["1,5", "2,NULL"]);
    assert_eq!(sap.sorted(&star("z").replace('*', "k, v")).await, ["1,5", "2,NULL"]);
}

#[tokio::test]
async fn a_sum_is_not_adjusted_twice() {
    let sap = Sap::new(generation(3));
    sap.set("adjust_currency_decimals", true).await;
    let sql = "SELECT sap_amount(sum(netwr), waerk) FROM sim.vbak GROUP BY waerk";
    assert_mentions(&sap.error(sql).await, &["adjusted already"]);
}
