//! Sizes and durations, as people type them.

use std::time::Duration;

/// The number that `text` starts with, the unit after it in lower case, and the rest.
fn quantity(text: &str) -> Option<(f64, String, &str)> {
    let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let rest = rest.trim_start();
    let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len()));
    Some((number.parse().ok()?, unit.to_ascii_lowercase(), rest.trim_start()))
}

/// `MB` counts in thousands, and `MiB` in steps of 1,024.
pub fn bytes(text: &str) -> Option<u64> {
    let (number, unit, "") = quantity(text)? else { return None };
    let prefix = unit.strip_suffix('b').unwrap_or(&unit);
    let (prefix, step) = prefix.strip_suffix('i').map_or((prefix, 1000_f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
    (power > 0 || number.fract() == 0.0).then(|| (number * step.powi(power as i32)).round() as u64)
}

/// At most a hundred years. Only `0` goes without a unit.
pub fn duration(mut text: &str) -> Option<Duration> {
    let mut seconds = 0.0;
    while !text.is_empty() {
        let (number, unit, rest) = quantity(text)?;
        seconds += number
            * match unit.as_str() {
                "" if number == 0.0 => 0.0,
                "s" | "sec" | "second" | "seconds" => 1.0,
                "m" | "min" | "minute" | "minutes" => 60.0,
                "h" | "hour" | "hours" => 3_600.0,
                "d" | "day" | "days" => 86_400.0,
                "w" | "week" | "weeks" => 604_800.0,
                _ => return None,
            };
        text = rest;
    }
    (seconds <= 36_525.0 * 86_400.0).then(|| Duration::from_secs_f64(seconds))
}
