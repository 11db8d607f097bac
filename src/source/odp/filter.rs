//! The part of the selections that an ODP takes as `$filter`: for each selection field, one value or one interval.

use crate::abap::{DataType, Property, RangeOption, Restriction, Selection};
use crate::odata::Version;

/// A condition that every selected row meets, if one can be sent.
pub fn condition(version: Version, property: &Property, ranges: &[Selection]) -> Option<String> {
    use RangeOption::*;
    let included: Vec<_> = ranges.iter().filter(|range| !range.excludes).collect();
    let compare = |operator, value: &str| {
        let literal = version.literal(property, value).filter(|_| property.filterable)?;
        Some(format!("{} {operator} {literal}", property.field.name))
    };
    match included[..] {
        [] => return None,
        [only] if only.option == Equal => return compare("eq", &only.low),
        // Numbers do not sort as their texts do.
        [_, _, ..] if property.field.is_number() || property.field.data_type == DataType::Float => return None,
        _ if matches!(property.restriction, Restriction::SingleValue | Restriction::MultiValue) => return None,
        _ => {}
    }
    let bounds = included.iter().map(|range| match range.option {
        Equal => (Some(&range.low), Some(&range.low)),
        Between => (Some(&range.low), Some(&range.high)),
        Greater | GreaterOrEqual => (Some(&range.low), None),
        Less | LessOrEqual => (None, Some(&range.low)),
        Pattern | NotPattern | NotEqual | NotBetween => (None, None),
    });
    let (lows, highs): (Vec<_>, Vec<_>) = bounds.unzip();
    // Databases agree on the order of digits and capitals only.
    let sorts_alike = |bound: &&String| {
        let is_plain = bound.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        property.field.is_number() || is_plain && !bound.is_empty()
    };
    let all = |bounds: Vec<_>| bounds.into_iter().map(|it| Option::filter(it, sorts_alike)).collect::<Option<Vec<_>>>();
    let low = all(lows).and_then(|lows| compare("ge", lows.iter().min()?));
    let high = all(highs).and_then(|highs| compare("le", highs.iter().max()?));
    match (low, high) {
        (Some(low), Some(high)) => Some(format!("({low} and {high})")),
        (low, high) => low.or(high),
    }
}
