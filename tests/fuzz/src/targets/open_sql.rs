//! The conditions that users write. What is sent to SAP must read as the same condition again.

use std::sync::LazyLock;

use spile::abap::{Field, LINE_WIDTH, parse_condition};

static FIELDS: LazyLock<Vec<Field>> = LazyLock::new(|| super::fields().into_iter().map(|(field, _)| field).collect());

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "WHERE char = 'it''s ) OR ( 1' AND NOT ( t~numc IN (1, '02') OR lang NE space )",
        "dats NOT BETWEEN '20240101' AND 20241231 OR tims >= `120000` OR accp IS NOT INITIAL",
        "CHAR LIKE 'ä#_%😀' ESCAPE '#' AND sstr NOT LIKE '%a' AND raw = 'DEADBEEF'",
        "dec < -1.5 AND curr <> quan AND int1 = 255 AND int8 =< '1E3' AND fltp GT '1.5' AND d34d IS NULL",
        "utcl IS INITIAL OR d16n IS INITIAL OR int2 EQ '2-' OR int4 >< 0",
    ];
    seeds.map(Vec::from).into()
}

pub fn body(input: &[u8]) -> bool {
    let parse = |text: &str| parse_condition(text, "T", &FIELDS, true);
    let Ok(condition) = parse(&String::from_utf8_lossy(input)) else { return false };
    let lines = condition.lines();
    for line in &lines {
        assert!(line.encode_utf16().count() <= LINE_WIDTH && line.matches('\'').count().is_multiple_of(2), "{line}");
    }
    match parse(&lines.join(" ")) {
        Ok(again) => assert_eq!(again.to_string(), condition.to_string()),
        // Brackets that were implied now count towards the limits.
        Err(problem) => assert!(problem.contains("more than"), "{problem}: {condition}"),
    }
    true
}
