//! SAP's SQL functions, and exact decimal arithmetic. Long results were worked out with Python's `decimal`.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use spile::Spile;
use spile::config::Config;

use crate::sap::joined_rows;

pub fn context() -> SessionContext {
    Spile::new(&Config::default()).context().unwrap()
}

/// The result with `|` between values and `;` between rows.
pub async fn rows(context: &SessionContext, sql: &str) -> Result<String> {
    Ok(joined_rows(context, sql, "|").await?.join(";"))
}

/// Selects each expression from a table of one row. An expected text after `!` is part of an error.
async fn check(cases: &[(&str, &str)]) {
    let context = context();
    let table = "CREATE TABLE t (netwr DECIMAL(15,2), big DECIMAL(38,0), tiny DOUBLE, n INT, s VARCHAR) AS VALUES \
                 (1234567890123.56, 90000000000000000000000000000000000000, '1e-20'::DOUBLE, 2000000000, '12.54')";
    rows(&context, table).await.unwrap();
    for (expression, expected) in cases {
        match (rows(&context, &format!("SELECT {expression} FROM t")).await, expected.strip_prefix('!')) {
            (Ok(value), _) => assert_eq!(value, *expected, "{expression}"),
            (Err(error), part) => {
                assert!(part.is_some_and(|part| error.to_string().contains(part)), "{expression}: {error}")
            }
        }
    }
}

#[tokio::test]
async fn alpha_pads_and_strips_only_digits() {
    check(&[
        ("alpha_in('620981', 10), alpha_in(620981, 10), alpha_in(' 007 ', 2)", "0000620981|0000620981|07"),
        ("alpha_in('CA301', 10), alpha_in('', 10), alpha_in(NULL, 10)", "CA301||NULL"),
        ("alpha_out('0000620981'), alpha_out('00A1'), alpha_out('0000'), alpha_out('')", "620981|00A1|0|"),
        ("alpha_in('12345', 4)", "!\"12345\" does not fit in 4 characters"),
        ("alpha_in('1', 99999999999)", "!a length from 1 to 30000"),
        ("alpha_in('1')", "!needs the field's length"),
        ("alpha_in(tiny, 10)", "!alpha_in takes text or an integer"),
    ])
    .await;
}

#[tokio::test]
async fn alpha_in_takes_the_length_of_an_sap_field() {
    let metadata = HashMap::from([("sap.length".into(), "6".into())]);
    let schema = Schema::new(vec![Field::new("posnr", DataType::Utf8, false).with_metadata(metadata)]);
    let batch = RecordBatch::try_new(Arc::new(schema), vec![Arc::new(StringArray::from(vec!["10"]))]).unwrap();
    let context = context();
    context.register_batch("t", batch).unwrap();
    assert_eq!(rows(&context, "SELECT alpha_in(posnr) FROM t").await.unwrap(), "000010");
}

#[tokio::test]
async fn constants_are_folded_so_that_filters_can_be_pushed_down() {
    let sql = "SELECT * FROM (VALUES ('a')) t(kunnr) WHERE kunnr = alpha_in(1000, 10)";
    let plan = context().sql(sql).await.unwrap().into_optimized_plan().unwrap().to_string();
    assert!(plan.contains("\"0000001000\"") && !plan.contains("alpha_in"), "{plan}");
}

#[tokio::test]
async fn time_stamps_and_inverted_dates_are_read() {
    check(&[
        ("sap_timestamp(20240131120559::DECIMAL(15,0))", "2024-01-31T12:05:59Z"),
        ("sap_timestamp(20240131120559.1234567)", "2024-01-31T12:05:59.123456Z"),
        ("sap_timestamp('99991231235959'), sap_timestamp(10101000000)", "9999-12-31T23:59:59Z|0001-01-01T00:00:00Z"),
        ("sap_timestamp(0), sap_timestamp(0.0000000), sap_timestamp('')", "NULL|NULL|NULL"),
        ("sap_timestamp(DATE '2024-02-29', TIME '01:02:03')", "2024-02-29T01:02:03Z"),
        ("sap_timestamp('20240229', '240000'), sap_timestamp('00000000', '120000')", "2024-02-29T23:59:59Z|NULL"),
        ("sap_timestamp(20230229120000)", "!\"20230229120000\" is not a time stamp"),
        ("sap_timestamp(200101011201)", "!\"200101011201\" is not a time stamp"),
        ("sap_inverted_date('79759868'), sap_inverted_date(79759868)", "2024-01-31|2024-01-31"),
        ("sap_inverted_date('00008768'), sap_inverted_date(''), sap_inverted_date('99999999')", "9999-12-31|NULL|NULL"),
        ("sap_inverted_date('20240131')", "!\"20240131\" is not 99999999 minus a date"),
    ])
    .await;
}

#[tokio::test]
async fn decimal_arithmetic_is_exact() {
    check(&[
        ("netwr * 1.19, 0.1 + 0.2, n * 0.5, netwr * 1e-3", "1469135789247.0364|0.3|1000000000.0|1234567890.12356"),
        ("round(0.285, 2), round(-2.5), round(netwr, 1)", "0.29|-3|1234567890123.6"),
        ("2.00 / 3, avg(netwr), 1e3 / 7", "0.666666|1234567890123.560000|142.8571"),
        ("sum(netwr * netwr), arrow_typeof(sum(netwr * netwr))", "1524157875324138516992067.0736|Decimal128(38, 4)"),
    ])
    .await;
}

#[tokio::test]
async fn comparisons_round_neither_side() {
    check(&[
        ("netwr = 1234567890123.555, netwr = '1234567890123.555', netwr > '1234567890123.555'", "false|false|true"),
        ("netwr IN ('1234567890123.555', '1'), netwr BETWEEN '1234567890123.561' AND '9999999999999'", "false|false"),
        ("CASE netwr WHEN '1234567890123.555' THEN 'rounded' ELSE 'exact' END", "exact"),
        ("s = 12.5, s > 12.5", "false|true"),
    ])
    .await;
}

#[tokio::test]
async fn a_float_stays_a_float_beside_a_decimal() {
    check(&[
        ("tiny > 0.0, tiny * 2.0, coalesce(tiny, 0.5), 1 / tiny > 0.5", "true|2e-20|1e-20|true"),
        ("(SELECT x * 2 FROM (SELECT coalesce(tiny, 0.5) x FROM t))", "2e-20"),
        ("(SELECT min(x) FROM (SELECT 0.5 x UNION ALL SELECT tiny FROM t))", "1e-20"),
    ])
    .await;
}

#[tokio::test]
async fn an_overflow_is_an_error_and_never_wraps() {
    let three = "FROM t, (VALUES (1), (2), (3)) v(k)";
    check(&[
        (&format!("(SELECT sum(big) {three})"), "!270000000000000000000000000000000000000"),
        (&format!("(SELECT sum(big) {three} GROUP BY ROLLUP (n) LIMIT 1)"), "!270000000000000000000000000000000000000"),
        (&format!("(SELECT sum(big) OVER () {three} LIMIT 1)"), "!270000000000000000000000000000000000000"),
        ("big + 10000000000000000000000000000000000000", "!too large"),
        ("netwr * netwr * netwr * netwr", "!overflow"),
        ("n + n", "!2000000000 + 2000000000"),
        ("9223372036854775807 + 1", "!overflow"),
        ("n::BIGINT * n * n", "!4000000000000000000 * 2000000000"),
        ("-(-n - 147483648::INT)", "!0 - -2147483648"),
        ("row_number() OVER () - (rank() OVER () + rank() OVER ())", "!1 - 2"),
        (&format!("(SELECT sum(n::BIGINT * n) {three})"), "!12000000000000000000"),
        (&format!("(SELECT max(k) {three} HAVING sum(n::BIGINT * n) < 0)"), "NULL"),
        (&format!("(SELECT sum(n::BIGINT * n) OVER () {three} LIMIT 1)"), "!12000000000000000000"),
    ])
    .await;
}

#[tokio::test]
async fn checked_integers_keep_their_types_and_places() {
    let three = "FROM (VALUES (1), (2), (2)) v(k)";
    check(&[
        ("7 / 2 * 3 - 1, 1 - (2 - n), -n, n + NULL, arrow_typeof(n - n + n)", "8|1999999999|-2000000000|NULL|Int32"),
        ("DATE '2024-03-01' - DATE '2024-02-01' + 1, DATE '2024-02-28' + (1 + 1)", "30|2024-03-01"),
        (&format!("(SELECT [sum(k), sum(DISTINCT k), sum(k + 1) FILTER (WHERE k > 1)] {three})"), "[5, 3, 6]"),
        (&format!("(SELECT arrow_typeof(sum(k)) {three})"), "Int64"),
        ("(SELECT coalesce(sum(u.n), 0) + count(*) FROM t u WHERE u.n = t.n AND u.n < 0)", "0"),
        ("(SELECT sum(u.n) FROM t u WHERE u.n = t.n GROUP BY u.n HAVING sum(u.n) / 3 > 0)", "2000000000"),
        (&format!("(SELECT k {three} GROUP BY k HAVING sum(k) / 3 = 1)"), "2"),
        (&format!("(SELECT sum(DISTINCT k) OVER (ORDER BY k ROWS 2 PRECEDING) s {three} ORDER BY -s LIMIT 1)"), "3"),
        (&format!("(SELECT sum(k) s {three} GROUP BY ROLLUP (k + 1) ORDER BY k + 1 LIMIT 2 - 1)"), "1"),
        ("(WITH RECURSIVE r AS (SELECT 1 i UNION ALL SELECT i + 1 FROM r WHERE i < 4) SELECT sum(i) FROM r)", "10"),
    ])
    .await;
}

#[tokio::test]
async fn the_first_branch_does_not_set_the_type() {
    check(&[
        ("(CASE WHEN n = 0 THEN n ELSE 2.5 END) * 3::INT", "7.5"),
        ("(CASE WHEN n = 0 THEN big ELSE 2.55 END) + 1", "3.55"),
        ("(SELECT max(a * a) FROM (SELECT 1::INT a UNION ALL SELECT 2.5))", "6.25"),
        ("(CASE WHEN n = 0 THEN 0 ELSE netwr END) = '1234567890123.555'", "false"),
        ("(SELECT bool_or(a = '100.555') FROM (SELECT 0 a UNION ALL SELECT 100.56))", "false"),
        ("coalesce(CASE WHEN n = 0 THEN 0 ELSE tiny END, 0.5)", "1e-20"),
        ("(SELECT sum(a) FROM (SELECT 1 a, 'x' b UNION ALL BY NAME SELECT 'y' b, 0.5 a UNION SELECT 2, NULL))", "3.5"),
    ])
    .await;
}

#[tokio::test]
async fn a_long_sum_is_planned_at_once() {
    let sum = |term: &str| format!("(SELECT {} FROM (SELECT {term} a FROM t))", ["a"; 60].join(" + "));
    check(&[(&sum("n % 7::INT"), "300"), (&sum("big % 1 + netwr"), "74074073407413.60")]).await;
}
