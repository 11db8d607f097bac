//! Fills the demo tables by the rules in `data/values.txt`.

use std::sync::Arc;

use super::company::{self, Company, Item, ORDER_ITEMS, POSTING_LINES, mix};
use super::table::{Column, Formula, Table};
use super::{Error, csv_tables, dictionary, value};
use crate::abap::Field;

const VALUES: &str = include_str!("../../data/values.txt");
const ROWS: [(&str, &str); 7] = [
    ("T000", include_str!("../../data/rows/t000.csv")),
    ("T001", include_str!("../../data/rows/t001.csv")),
    ("TCURX", include_str!("../../data/rows/tcurx.csv")),
    ("ZHIER_HEADERS", include_str!("../../data/rows/zhier_headers.csv")),
    ("ZHIER_INTERVALS", include_str!("../../data/rows/zhier_intervals.csv")),
    ("ZHIER_NODES", include_str!("../../data/rows/zhier_nodes.csv")),
    ("ZHIER_TEXTS", include_str!("../../data/rows/zhier_texts.csv")),
];
const HEADERS: [usize; 5] = [1; 5];

/// Gives a built-in table its rows.
pub fn populate(table: &mut Table, company: Company) -> Result<(), Error> {
    if let Some((name, rows)) = ROWS.into_iter().find(|(name, _)| *name == table.name) {
        return csv_tables::fill(table, name, rows.as_bytes());
    }
    let (documents, sizes) = match table.name.as_str() {
        "VBAK" | "BKPF" | "CDHDR" => (company.orders, HEADERS),
        "VBAP" => (company.orders, ORDER_ITEMS),
        "BSEG" | "ACDOCA" => (company.orders, POSTING_LINES),
        "KNA1" => (company.customers(), HEADERS),
        "MARA" => (company.materials(), HEADERS),
        _ => return Ok(()),
    };
    table.generated = documents / 5 * sizes.iter().sum::<usize>() + sizes[..documents % 5].iter().sum::<usize>();
    let cycle = (0..5).flat_map(|document| (0..sizes[document]).map(move |line| (document, line)));
    let cycle: Arc<[(usize, usize)]> = cycle.collect();
    let rules = dictionary::sections(VALUES).filter(|(name, _)| *name == table.name).flat_map(|(_, lines)| lines);
    for rule in rules.collect::<Vec<_>>() {
        let (names, rule) = rule.split_once(' ').unwrap_or((rule, ""));
        for name in names.split(',') {
            let failed = |cause| Error::data("values.txt", None, cause);
            let index = table.require(name).map_err(failed)?;
            table.columns[index] = column(&table.fields[index], names, rule, company, cycle.clone()).map_err(failed)?;
        }
    }
    Ok(())
}

fn column(
    field: &Field,
    names: &str,
    rule: &str,
    company: Company,
    cycle: Arc<[(usize, usize)]>,
) -> Result<Column, String> {
    let salt = |text: &str| text.bytes().fold(0, |salt, byte| mix(salt, byte.into()));
    let rarity = rule.split_once(' ').and_then(|(first, rest)| Some((first.split_once('%')?, rest)));
    let rule = rarity.map_or(rule, |(_, rest)| rest);
    let formula: Formula = if let Some(name) = rule.strip_prefix('$') {
        let formula = company::formula(name).ok_or_else(|| format!("there is no formula {name}"))?;
        Arc::new(move |row, out| {
            let (document, line) = cycle[row % cycle.len()];
            formula(&company, Item { document: row / cycle.len() * 5 + document, line }, out);
        })
    } else {
        let mut choices = rule.split('|').map(|choice| value::stored(field, choice)).collect::<Result<Vec<_>, _>>()?;
        if choices.len() == 1 && rarity.is_none() {
            return Ok(Column::Constant(choices.remove(0)));
        }
        let salt = salt(names) + 1;
        Arc::new(move |row, out| out.push_str(&choices[mix(row, salt) % choices.len()]))
    };
    let Some(((percent, group), _)) = rarity else { return Ok(Column::Computed(formula)) };
    let per_mille = (percent.parse::<f64>().map_err(|error| error.to_string())? * 10.0).round() as usize;
    let (salt, initial) = (salt(if group.is_empty() { names } else { group }), value::initial(field));
    Ok(Column::Computed(Arc::new(move |row, out| {
        if mix(row, salt) % 1000 < per_mille { formula(row, out) } else { out.push_str(&initial) }
    })))
}
