//! Queries under a memory limit.

use spile::{Config, Spile};

use crate::sap::{assert_mentions, rows_of};

/// About 100 MB.
const WIDE: &str = "(SELECT value AS n, repeat('x', 500) || value AS text FROM range(200000))";

#[tokio::test(flavor = "multi_thread")]
async fn sorts_and_joins_spill_and_give_the_right_rows() {
    let context = Spile::new(&Config::parse("memory_limit = '64MB'", None).unwrap()).context().unwrap();
    let sort =
        format!("SELECT sum(n * place) FROM (SELECT n, row_number() OVER (ORDER BY -n, text) AS place FROM {WIDE})");
    let join =
        format!("SELECT sum(length(a.text) + b.n) FROM {WIDE} a JOIN {WIDE} b ON a.n + 1 = b.n AND a.text <> b.text");
    let sums = [
        (0..200_000_u64).map(|n| n * (200_000 - n)).sum::<u64>(),
        (0..199_999_u64).map(|n| 500 + n.to_string().len() as u64 + n + 1).sum(),
    ];
    for (query, sum) in [sort, join].iter().zip(sums) {
        assert_eq!(rows_of(&context, query).await.unwrap(), [sum.to_string()]);
        let plan = rows_of(&context, &format!("EXPLAIN ANALYZE {query}")).await.unwrap().concat();
        assert!(plan.split("spill_count=").skip(1).any(|count| !count.starts_with('0')), "{plan}");
    }
}

#[test]
fn a_limit_that_is_no_size_is_refused() {
    let error = Config::parse("\nmemory_limit = 2", None).unwrap_err();
    assert_mentions(&error.to_string(), &["memory_limit", "2GB"]);
}
