//! Random filters under random date rules give the same rows with pushdown as without, and SAP never dumps.

use fastrand::Rng;
use spile::sim::Options;

use crate::sap::{Sap, generation};

const ROWS: usize = 60;
const RULE_SETS: u64 = 10;
const FILTERS: usize = 70;

/// A field, values to store in it, and SQL literals to compare it with. `\N` is a database NULL.
struct Column(&'static str, &'static [&'static str], &'static [&'static str]);

const DATES: &[&str] = &[
    "00000000", "\\N", " ", "00000101", "00010101", "19700101", "19700102", "20231231", "20240101", "20240132",
    "20240229", "20230229", "20991231", "99981231", "99990101", "99991231", "99999999", "ABCDEFGH",
];
const DAYS: &[&str] = &[
    "0001-01-01",
    "1969-12-31",
    "1970-01-01",
    "1970-01-02",
    "1970-01-03",
    "2023-12-31",
    "2024-01-01",
    "2024-02-29",
    "2099-12-31",
    "2100-01-01",
    "9998-12-31",
    "9999-01-01",
    "9999-12-31",
];
const COLUMNS: [Column; 7] = [
    Column(
        "T,,CHAR,12,0",
        &[
            "",
            "\\N",
            "A",
            "AB",
            "a",
            " A",
            "1000",
            "0999",
            "it's",
            "A%B",
            "A_B",
            "A#B",
            "Ä",
            "😀",
            "A LEFT B",
            "(",
            "a|b",
            "ZZZZZZZZZZZZ",
        ],
        &[
            "''",
            "' '",
            "'A'",
            "'A '",
            "'AB'",
            "'M'",
            "'a'",
            "' A'",
            "'1000'",
            "'it''s'",
            "'A%B'",
            "'Ä'",
            "'😀'",
            "'A LEFT B'",
            "'('",
            "'a|b'",
            "'ZZZZZZZZZZZZZ'",
            "NULL",
        ],
    ),
    Column(
        "N,,NUMC,4,0",
        &["0000", "\\N", "0010", "2024", "9999"],
        &["'0000'", "'10'", "'0010'", "''", "'20245'", "'ABCD'", "10", "0", "2024", "-1", "12345"],
    ),
    Column(
        "P,,CURR,5,2",
        &["0.00", "\\N", "0.01", "-0.01", "12.50", "-12.50", "999.99", "-999.99"],
        &[
            "0",
            "0.01",
            "0.005",
            "-0.005",
            "12.5",
            "-12.50",
            "999.99",
            "1000",
            "-1000",
            "12.501",
            "CAST(12.5 AS DOUBLE)",
        ],
    ),
    Column(
        "I,,INT2,5,0",
        &["0", "\\N", "1", "2", "-1", "32767", "-32768"],
        &["0", "1", "2", "-1", "1.5", "32767", "40000", "-32768"],
    ),
    Column(
        "M,,TIMS,6,0",
        &["000000", "\\N", "000001", "120000", "235959", "240000", "250000", "120060", " "],
        &["TIME '00:00:00'", "TIME '12:00:00'", "TIME '12:00:00.5'", "TIME '23:59:59'", "'00:00:01'"],
    ),
    Column("D,,DATS,8,0", DATES, &[]),
    Column("E,,DATS,8,0", DATES, &[]),
];
const PATTERNS: &[&str] = &[
    "A%",
    "%B",
    "A_B",
    "A\\%B",
    "A\\_%",
    "A#%",
    "_",
    "%",
    "A %",
    "% A",
    "%LEFT %",
    "0%",
    "%0_0",
    "it'%",
    "%(%",
    "%A%B%C%D%E%F%G%H%I%J%K%L%M%",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn filter(random: &mut Rng, converts_dates: bool, depth: u8) -> String {
    if depth > 0 && random.u8(..3) > 0 {
        let [left, right] = [(); 2].map(|()| filter(random, converts_dates, depth - 1));
        return format!("{}({left} {} {right})", pick(random, &["", "", "NOT "]), pick(random, &["AND", "OR"]));
    }
    let Column(field, _, literals) = &COLUMNS[random.usize(..COLUMNS.len())];
    let (name, not) = (&field[..1], pick(random, &["", "", "NOT "]));
    let is_date = literals.is_empty();
    let literal = |random: &mut Rng| match (is_date, converts_dates) {
        (false, _) => pick(random, literals).to_string(),
        (true, true) => format!("DATE '{}'", pick(random, DAYS)),
        (true, false) => format!("'{}'", pick(random, DATES).replace("\\N", "")),
    };
    match random.u8(..8) {
        0 => format!("{name} IS {not}NULL"),
        1 => {
            format!("{name} {not}IN ({})", (0..random.u8(1..7)).map(|_| literal(random)).collect::<Vec<_>>().join(", "))
        }
        2 => format!("{name} {not}BETWEEN {} AND {}", literal(random), literal(random)),
        3 if "TN".contains(name) || (is_date && !converts_dates) => {
            format!("{name} {not}LIKE '{}'", pick(random, PATTERNS).replace('\'', "''"))
        }
        _ => format!("{name} {} {}", pick(random, &["=", "=", "<>", "<", "<=", ">", ">="]), literal(random)),
    }
}

async fn pushdown_changes_no_answer(number: u8) {
    let mut random = Rng::with_seed(number.into());
    let fields: Vec<_> = ["ID,X,NUMC,2,0"].into_iter().chain(COLUMNS.iter().map(|column| column.0)).collect();
    let row = |id| format!("{id:02},{}", COLUMNS.each_ref().map(|column| pick(&mut random, column.1)).join(","));
    let rows: Vec<_> = (0..ROWS).map(row).collect();
    let sap = Sap::new(Options { linguistic_collation: number == 2, ..generation(number) }).table("ZP", &fields, &rows);
    sap.rows("SET datafusion.execution.target_partitions = 1").await;

    for rule_set in 0..RULE_SETS {
        let converts_dates = rule_set != 1;
        sap.set("converts_dates", converts_dates).await;
        for (rule, special) in
            [("min", "null"), ("max", "keep"), ("invalid", "null")].into_iter().filter(|_| rule_set > 1)
        {
            let value = [pick(&mut random, DAYS), pick(&mut random, DAYS), special, "null"][random.usize(..4)];
            sap.set(&format!("{rule}_date_replacement"), value).await;
        }
        let filters: Vec<_> = (0..FILTERS).map(|_| filter(&mut random, converts_dates, 2)).collect();
        sap.set("pushdown", false).await;
        let tests: Vec<_> = filters.iter().enumerate().map(|(place, filter)| format!("{filter} AS f{place}")).collect();
        let truth = sap.rows(&format!("SELECT {} FROM sim.zp ORDER BY id", tests.join(", "))).await;
        sap.set("pushdown", true).await;
        for (place, filter) in filters.iter().enumerate() {
            let passes = |id: &usize| truth[*id].split(',').nth(place) == Some("true");
            let expected: Vec<_> = (0..ROWS).filter(passes).map(|id| format!("{id:02}")).collect();
            let found = sap.sorted(&format!("SELECT id FROM sim.zp WHERE {filter}")).await;
            assert_eq!(found, expected, "rule set {rule_set}: {filter}, sent as {:?}", sap.reads("ZP").pop());
        }
    }
    sap.assert_no_dump();
    let sent = sap.reads("ZP").iter().filter(|read| !read.condition.is_empty()).count();
    assert!(sent > RULE_SETS as usize * FILTERS / 3, "only {sent} calls had a condition");
}

#[tokio::test]
async fn on_the_first_generation() {
    pushdown_changes_no_answer(1).await;
}

#[tokio::test]
async fn on_the_second_generation() {
    pushdown_changes_no_answer(2).await;
}

#[tokio::test]
async fn on_the_third_generation() {
    pushdown_changes_no_answer(3).await;
}
