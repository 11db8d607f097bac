//! The simulator's Open SQL.

use fastrand::Rng;

use super::*;

#[tokio::test]
async fn conditions_follow_open_sql() {
    let sap = Sap::with_table(
        options(3),
        "MANDT,X,CLNT,3,\nID,X,CHAR,1,\nTEXT,,CHAR,8,\nPOS,,NUMC,4,\nSUM,,DEC,5,2\nRATE,,FLTP,,",
        "MANDT,ID,TEXT,POS,SUM,RATE\n100,A,,10,-10,1e-3\n100,B,\\N,20,-9.5,-2\n100,C,50%,30,0,0\n100,D,O'Neil,,100,20\n200,E,,,,",
    );
    for (condition, expected) in [
        ("", "ABCD"),
        ("TEXT = ' '", "A"),
        ("TEXT <> '50%  '", "AD"),
        ("NOT ( TEXT = '50%' OR ID = 'A' )", "D"),
        ("TEXT IS NULL", "B"),
        ("zt~text is not initial", "CD"),
        ("TEXT = 'O''Neil'", "D"),
        ("TEXT LIKE '%'", "ABCD"),
        ("TEXT LIKE '%e_l'", "D"),
        ("TEXT NOT LIKE '%#%' ESCAPE '#'", "AD"),
        ("POS = '10' OR POS EQ 30 AND ID NE 'A'", "AC"),
        ("POS NOT IN ('0020','0')", "AC"),
        ("SUM BETWEEN '9.5-' AND '99'", "BC"),
        ("SUM < '-9.50'", "A"),
        ("RATE > '0' AND RATE < '3'", "A"),
        ("ID < TEXT", "D"),
    ] {
        assert_eq!(sap.rows(read("ZT", "ID", condition)).await.concat(), expected, "{condition}");
    }
    assert_eq!(sap.rows(read("ZT", "ID TEXT", "ID = 'B'")).await, ["B"]);
    assert_eq!(sap.rows(read("T000", "MANDT", "MANDT <> '100'")).await, ["000", "200"]);
}

#[tokio::test]
async fn the_collation_decides_order_and_ranges() {
    for (linguistic_collation, expected) in [(false, "ac"), (true, "Bc")] {
        let sap = Sap::with_table(Options { linguistic_collation, ..options(3) }, "ID,X,CHAR,1,", "ID\nc\nB\na");
        assert_eq!(sap.rows(read("ZT", "ID", "ID > 'B' OR ID > 'a'")).await.concat(), expected);
    }
}

#[tokio::test]
async fn a_literal_that_is_too_long_dumps_or_is_cut() {
    let [strict, cutting] = [false, true]
        .map(|cut_literals| Sap::with_table(Options { cut_literals, ..options(3) }, "ID,X,CHAR,1,", "ID\nA\nB"));
    assert_eq!(strict.outcome(read("ZT", "ID", "ID = 'AB'")).await, "SAPSQL_DATA_LOSS");
    assert_eq!(cutting.rows(read("ZT", "ID", "ID = 'AB'")).await, ["A"]);
}

const COLUMNS: [&str; 6] = ["BUKRS", "BELNR", "GJAHR", "BUZEI", "HKONT", "UMSKZ"];

/// A random condition on values that occur, and which of the rows pass it.
fn random_condition(random: &mut Rng, rows: &[Vec<String>], depth: u8) -> (String, Vec<bool>) {
    if depth > 0 && random.u8(..4) > 0 {
        let [(left, a), (right, b)] = [(); 2].map(|()| random_condition(random, rows, depth - 1));
        let (both, negated) = (random.bool(), random.u8(..4) == 0);
        let passes = a.into_iter().zip(b).map(|(a, b)| negated != if both { a && b } else { a || b });
        let (not, word) = (if negated { "NOT " } else { "" }, if both { "AND" } else { "OR" });
        return (format!("{not}(\n{left}\n{word}\n{right}\n)"), passes.collect());
    }
    let column = random.usize(..COLUMNS.len());
    let [a, b] = [(); 2].map(|()| &rows[random.usize(..rows.len())][column]);
    let operator = ["=", "<>", "<", "<=", ">", ">=", "IN"][random.usize(..7)];
    let passes = rows.iter().map(|row| match (operator, &row[column]) {
        ("IN", value) => value == a || value == b,
        (_, value) => operator.contains(["<", "=", ">"][(value.cmp(a) as isize + 1) as usize]),
    });
    let operand = if operator == "IN" { format!("('{a}','{b}')") } else { format!("'{a}'") };
    (format!("{} {operator} {operand}", COLUMNS[column]), passes.collect())
}

#[tokio::test]
async fn seeking_finds_what_testing_every_row_finds() {
    let sap = Sap::start(Options { skewed_keys: true, ..options(3) });
    let (fields, mut random) = (COLUMNS.join(" "), Rng::with_seed(7));
    for (index, row) in sap.cells("BSEG", &fields, "").await.iter().enumerate().step_by(9) {
        let key: Vec<_> = COLUMNS.into_iter().zip(row.iter().map(String::as_str)).take(4).collect();
        let added = [&key[..3], &[("BUZEI", "900"), ("UMSKZ", "A")]].concat();
        sap.sim.change("BSEG", &[[&key[..], &added[..]][index % 2]], &[&key]).unwrap();
    }
    let rows = sap.cells("BSEG", &fields, "").await;
    assert!(rows.len() == 300 && rows.is_sorted());
    for _ in 0..150 {
        let (condition, passes) = random_condition(&mut random, &rows, 3);
        let expected: Vec<_> =
            rows.iter().zip(passes).filter(|(_, passes)| *passes).map(|(row, _)| row[..4].concat()).collect();
        let unsorted = request("RFC_READ_TABLE", "BSEG", "BUKRS BELNR GJAHR BUZEI", &condition);
        assert_eq!(sap.rows(unsorted.clone().text("GET_SORTED", "X", 1)).await, expected, "{condition}");
        let mut found = sap.rows(unsorted).await;
        found.sort();
        assert_eq!(found, expected, "{condition}");
    }
}

/// A scan of this table would not end within the call's time limit.
#[tokio::test]
async fn key_bounds_seek_in_three_hundred_million_rows() {
    let sap = Sap::start(Options { scale: 100_000_000, ..options(3) });
    for (condition, expected) in [
        (
            "BUKRS >= '4000' AND ( BUKRS > '4000' OR\n( BUKRS = '4000' AND BELNR > '0109999998' ) )",
            vec!["40000109999999"],
        ),
        ("BELNR IN ('0149999999','0999999999')", vec!["10000149999999"]),
        ("UMSKZ <> ' ' OR MWSTS <> '0'", vec![]),
    ] {
        let mut found = sap.rows(read("BSEG", "BUKRS BELNR", condition)).await;
        found.dedup();
        assert_eq!(found, expected);
    }
    assert_eq!(sap.sim.stats().rows_read, 4);
}
