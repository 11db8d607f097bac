//! A request's selection rows as a condition.

use std::collections::BTreeMap;

use super::Record;
use crate::sim::condition::{Condition, EQ, GE, GT, LE, LT, Pattern, Test};
use crate::sim::extractor::Extractor;
use crate::sim::value;

/// The fields of a selection in a request, and in ROOSPRMSF.
pub const IN_REQUEST: [&str; 5] = ["FIELDNM", "SIGN", "OPTION", "LOW", "HIGH"];
pub const IN_INIT: [&str; 5] = ["FIELDNM", "RSSIGN", "RSOPTION", "RSLOW", "RSHIGH"];

pub fn condition(extractor: &Extractor, rows: &[Record], names: [&str; 5]) -> Result<Condition, String> {
    let mut fields = BTreeMap::<_, [Vec<_>; 2]>::new();
    for row in rows {
        let [name, sign, option, low, high] = names.map(|name| row[name].as_str());
        let column = extractor.structure.position(name).filter(|column| extractor.selectable.contains(column));
        let column = column.ok_or_else(|| format!("Field {name} is not a selection field"))?;
        let leaf = |test| Condition::leaf(column, test);
        let compare = |accepted, text| {
            value::stored(&extractor.structure.fields[column], text).map(|text| leaf(Test::Compare(accepted, text)))
        };
        let test = match option {
            "EQ" | "NE" => compare(EQ, low)?,
            "GT" | "LE" => compare(GT, low)?,
            "LT" | "GE" => compare(LT, low)?,
            "BT" | "NB" => Condition::All(vec![compare(GE, low)?, compare(LE, high)?]),
            "CP" | "NP" => leaf(Test::Like(pattern(low))),
            _ => return Err(format!("Option {option} is not valid")),
        };
        let test = if ["NE", "LE", "GE", "NB", "NP"].contains(&option) { test.negate() } else { test };
        fields.entry(column).or_default()[usize::from(sign == "E")].push(test);
    }
    let field = |[included, excluded]: [Vec<Condition>; 2]| {
        let included = if included.is_empty() { Condition::Always(true) } else { Condition::Any(included) };
        [included, Condition::Any(excluded).negate()]
    };
    Ok(Condition::All(fields.into_values().flat_map(field).collect()))
}

fn pattern(text: &str) -> Vec<Pattern> {
    let mut characters = text.chars();
    let next = || {
        Some(match characters.next()? {
            '*' => Pattern::Many,
            '+' => Pattern::One,
            '#' => Pattern::Exactly(characters.next().unwrap_or('#')),
            other => Pattern::Exactly(other),
        })
    };
    std::iter::from_fn(next).collect()
}
