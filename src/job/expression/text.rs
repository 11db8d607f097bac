//! The members of a string.

use super::Value::{self, *};
use super::{Call, Result, check_length};

const MEMBERS: &str = "Length Substring Remove Insert Replace Trim TrimStart TrimEnd ToUpper ToUpperInvariant ToLower \
                       ToLowerInvariant PadLeft PadRight StartsWith EndsWith Contains IndexOf LastIndexOf Split \
                       ToCharArray Equals ToString";

pub(super) fn member(text: &str, call: &Call) -> Result<Value> {
    let length = text.chars().count();
    // The byte at which a character starts.
    let offset = |place: i64| -> Result<usize> {
        let mut starts = text.char_indices().map(|(at, _)| at).chain([text.len()]);
        let found = usize::try_from(place).ok().and_then(|place| starts.nth(place));
        found.ok_or_else(|| format!("{} reaches outside {text:?}, of {length} characters", call.written).into())
    };
    let range = |start: &Value, count: Option<&Value>| -> Result<_> {
        let start = start.whole()?;
        let end = count.map(Value::whole).transpose()?;
        let end = end.map_or(length as i64, |count| if count < 0 { -1 } else { start.saturating_add(count) });
        Ok((offset(start)?, offset(end)?))
    };
    let place = |found: Option<usize>| Whole(found.map_or(-1, |at| text[..at].chars().count() as i64));
    Ok(match call.parts() {
        ("length", []) => Whole(length as i64),
        (name @ ("substring" | "remove"), [start, count @ ..]) if count.len() < 2 => {
            let (start, end) = range(start, count.first())?;
            Text(if name == "substring" { text[start..end].into() } else { [&text[..start], &text[end..]].concat() })
        }
        ("insert", [at, more]) => {
            let (before, after) = text.split_at(offset(at.whole()?)?);
            Text([before, &more.printed()?, after].concat())
        }
        ("replace", [old, new]) => {
            let (old, new) = (old.printed()?, new.printed()?);
            if old.is_empty() {
                return Err("Replace needs a text to look for".into());
            }
            check_length(text.matches(&old).count() * new.len())?;
            Text(text.replace(&old, &new))
        }
        (name @ ("trim" | "trimstart" | "trimend"), arguments) => {
            let set = joined(arguments, "")?;
            let goes = |c: char| if set.is_empty() { c.is_whitespace() } else { set.contains(c) };
            let text = if name == "trimend" { text } else { text.trim_start_matches(goes) };
            Text(if name == "trimstart" { text } else { text.trim_end_matches(goes) }.into())
        }
        ("toupper" | "toupperinvariant", []) => Text(text.to_uppercase()),
        ("tolower" | "tolowerinvariant", []) => Text(text.to_lowercase()),
        (name @ ("padleft" | "padright"), [width, fill @ ..]) if fill.len() < 2 => {
            let missing = usize::try_from(width.whole()?).unwrap_or(0).saturating_sub(length);
            check_length(missing)?;
            let fill = fill.first().map_or(Ok(" ".into()), Value::printed)?;
            let fill: char = fill.parse().map_err(|_| format!("{} fills with one character", call.written))?;
            let padding = fill.to_string().repeat(missing);
            Text(if name == "padleft" { padding + text } else { text.to_owned() + &padding })
        }
        ("startswith", [part]) => Flag(text.starts_with(&part.printed()?)),
        ("endswith", [part]) => Flag(text.ends_with(&part.printed()?)),
        ("contains", [part]) => Flag(text.contains(&part.printed()?)),
        ("indexof", [part]) => place(text.find(&part.printed()?)),
        ("lastindexof", [part]) => place(text.rfind(&part.printed()?)),
        ("split", [Text(by)]) if !by.is_empty() => List(text.split(by).map(|part| Text(part.into())).collect()),
        ("split", by @ [_, ..]) => {
            let set = joined(by, "")?;
            List(text.split(|c| set.contains(c)).map(|part| Text(part.into())).collect())
        }
        ("tochararray", []) => List(text.chars().map(Char).collect()),
        _ => return Err(call.refused("String", MEMBERS)),
    })
}

/// The values, and the items of those that are lists, with `between` between them.
pub(super) fn joined(values: &[Value], between: &str) -> Result<String> {
    let mut whole = String::new();
    let items =
        values.iter().flat_map(|value| if let List(items) = value { items } else { std::slice::from_ref(value) });
    for (place, item) in items.enumerate() {
        whole.extend([if place > 0 { between } else { "" }, &item.printed()?]);
        check_length(whole.len())?;
    }
    Ok(whole)
}

/// `String.Format`: `{0}` and `{0:yyyyMMdd}`, with `{{` and `}}` for braces.
pub(super) fn format(mut rest: &str, values: &[Value]) -> Result<String> {
    let mut whole = String::new();
    while let Some((before, after)) = rest.split_once('{') {
        whole += &before.replace("}}", "}");
        if let Some(after) = after.strip_prefix('{') {
            whole.push('{');
            rest = after;
            continue;
        }
        let (hole, after) = after.split_once('}').ok_or("a { in the format has no }")?;
        let (place, format) = hole.split_once(':').unwrap_or((hole, ""));
        let value = place.trim().parse().ok().and_then(|place: usize| values.get(place));
        let value = value.ok_or_else(|| format!("the format has no value for {{{hole}}}"))?;
        whole += &if format.is_empty() { value.printed()? } else { value.formatted(format)? };
        check_length(whole.len())?;
        rest = after;
    }
    Ok(whole + &rest.replace("}}", "}"))
}
