//! What a name that is not known may have been meant as.

/// Up to three of `known` that `word` may be a slip for, the likeliest first.
pub fn near_names<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let word = word.to_lowercase();
    let distance = |name: &str| strsim::damerau_levenshtein(&word, &name.to_lowercase());
    let mut near: Vec<_> = known.into_iter().map(|name| (distance(name), name)).collect();
    near.sort_unstable();
    near.dedup();
    let limit = near.first().map_or(0, |&(best, _)| best.min(word.len().div_ceil(3)));
    near.into_iter().take_while(|&(distance, _)| distance <= limit).take(3).map(|(_, name)| name).collect()
}

/// How a message about an unknown `word` ends: with the nearest of `known`, or else with all of them.
pub fn guess<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = Vec::from_iter(known);
    match (near_names(word, known.iter().copied()).first(), &known[..]) {
        (Some(near), _) => format!("; did you mean {near}?"),
        (None, []) => String::new(),
        (None, [only]) => format!("; there is only {only}"),
        (None, _) => format!("; there are {}", known.join(", ")),
    }
}

pub fn unknown_key(key: &str, known: &[&str]) -> String {
    format!("unknown key {key}{}", guess(key, known.iter().copied()))
}
