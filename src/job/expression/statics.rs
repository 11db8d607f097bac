//! The members of classes, such as `String.Concat`, and conversions between types.

use super::Value::{self, *};
use super::{Call, Context, Result, dates, text, unknown_name};

pub(super) const CLASSES: [&str; 9] =
    ["DateTime", "TimeSpan", "DayOfWeek", "String", "Math", "Convert", "Int32", "Guid", "CultureInfo"];

/// Each type of whole numbers, by its keyword and its class, with its range.
const WHOLE_TYPES: [(&str, &str, i64, i64); 8] = [
    ("sbyte", "sbyte", i8::MIN as i64, i8::MAX as i64),
    ("byte", "byte", 0, u8::MAX as i64),
    ("short", "int16", i16::MIN as i64, i16::MAX as i64),
    ("ushort", "uint16", 0, u16::MAX as i64),
    ("int", "int32", i32::MIN as i64, i32::MAX as i64),
    ("uint", "uint32", 0, u32::MAX as i64),
    ("long", "int64", i64::MIN, i64::MAX),
    ("ulong", "uint64", 0, i64::MAX),
];

fn range(name: &str) -> Option<(i64, i64)> {
    WHOLE_TYPES
        .iter()
        .find(|(keyword, class, ..)| [*keyword, *class].contains(&name))
        .map(|&(.., low, high)| (low, high))
}

pub(super) fn is_type(name: &str) -> bool {
    const OTHERS: [&str; 9] = ["double", "float", "single", "decimal", "string", "bool", "boolean", "char", "object"];
    let name = name.to_ascii_lowercase();
    range(&name).is_some() || OTHERS.contains(&name.as_str())
}

/// As C#'s cast does, it cuts a fraction off.
pub(super) fn cast(to: &str, value: Value) -> Result<Value> {
    let name = to.to_ascii_lowercase();
    if let Some((low, high)) = range(&name) {
        let number = match value {
            Real(number) => Real(number.trunc()).whole()?,
            Char(c) => u32::from(c).into(),
            Flag(flag) => flag.into(),
            other => other.whole()?,
        };
        return if (low..=high).contains(&number) {
            Ok(Whole(number))
        } else {
            Err(format!("{number} is no {to}").into())
        };
    }
    let refused = || format!("this {} is no {to}", value.type_name());
    Ok(match (name.as_str(), &value) {
        ("object", _) | ("bool" | "boolean", Flag(_)) => value,
        ("string", _) => Text(value.printed()?),
        ("bool" | "boolean", Text(text)) => Flag(text.trim().to_ascii_lowercase().parse().map_err(|_| refused())?),
        ("bool" | "boolean", _) => Flag(value.real()? != 0.0),
        ("char", Whole(code)) => Char(u32::try_from(*code).ok().and_then(char::from_u32).ok_or_else(refused)?),
        ("char", _) => Char(value.printed()?.parse().map_err(|_| refused())?),
        _ => Real(value.real()?),
    })
}

pub(super) fn member(class: &str, call: &Call, context: &dyn Context) -> Result<Value> {
    match (class.to_ascii_lowercase().as_str(), call.parts()) {
        ("datetime", _) => dates::class_member(call, context),
        ("timespan", _) => dates::span_class_member(call),
        ("dayofweek", (name, _)) => name.parse().map(Day).map_err(|_| call.refused(class, &dates::DAYS.join(" "))),
        ("string", _) => string(call),
        ("math", _) => math(call),
        ("convert", ("todatetime", values)) => dates::class_member(&Call::new("Parse", values), context),
        ("convert", _) => convert(call),
        ("guid", ("newguid", [])) => Ok(Text(uuid::Uuid::new_v4().to_string())),
        ("guid", ("empty", [])) => Ok(Text(uuid::Uuid::nil().to_string())),
        ("guid", _) => Err(call.refused(class, "NewGuid Empty")),
        // The only culture that there is.
        ("cultureinfo", ("invariantculture", [])) => Ok(Null),
        ("cultureinfo", _) => Err(call.refused(class, "InvariantCulture")),
        (name, parts) if is_type(name) => match (parts, range(name)) {
            (("parse", [text]), _) => cast(class, Text(text.printed()?)),
            (("minvalue", []), Some((low, _))) => Ok(Whole(low)),
            (("maxvalue", []), Some((_, high))) => Ok(Whole(high)),
            _ => Err(call.refused(class, "Parse")),
        },
        _ if super::VARIABLES.iter().any(|root| root.eq_ignore_ascii_case(class)) => {
            Err(format!("{class}.{} takes no brackets", call.written).into())
        }
        _ => Err(unknown_name(class)),
    }
}

fn string(call: &Call) -> Result<Value> {
    Ok(match call.parts() {
        ("empty", []) => Text(String::new()),
        ("concat", values) => Text(text::joined(values, "")?),
        ("join", [between, values @ ..]) => Text(text::joined(values, &between.printed()?)?),
        ("format", [Text(format), values @ ..]) => Text(text::format(format, values)?),
        ("isnullorempty", [value]) => Flag(value.printed()?.is_empty()),
        ("isnullorwhitespace", [value]) => Flag(value.printed()?.trim().is_empty()),
        ("equals", [one, other]) => one.clone().combined("==", other.clone())?,
        _ => return Err(call.refused("String", "Empty Concat Join Format IsNullOrEmpty IsNullOrWhiteSpace Equals")),
    })
}

fn math(call: &Call) -> Result<Value> {
    let is_less = |one: &Value, other: &Value| one.number()?.combined("<", other.number()?)?.flag();
    let result = match call.parts() {
        ("abs", [value]) => return if is_less(value, &Whole(0))? { value.clone().negated() } else { value.number() },
        ("min", [one, other]) => return if is_less(one, other)? { one } else { other }.number(),
        ("max", [one, other]) => return if is_less(one, other)? { other } else { one }.number(),
        ("floor", [value]) => value.real()?.floor(),
        ("ceiling", [value]) => value.real()?.ceil(),
        ("truncate", [value]) => value.real()?.trunc(),
        ("round", [value]) => value.real()?.round_ties_even(),
        ("round", [value, decimals]) => {
            let scale = 10_f64.powi(decimals.whole()?.clamp(0, 15) as i32);
            (value.real()? * scale).round_ties_even() / scale
        }
        ("pow", [base, power]) => base.real()?.powf(power.real()?),
        ("sqrt", [value]) => value.real()?.sqrt(),
        _ => return Err(call.refused("Math", "Abs Min Max Floor Ceiling Truncate Round Pow Sqrt")),
    };
    if result.is_finite() { Ok(Real(result + 0.0)) } else { Err(format!("Math.{} has no result", call.written).into()) }
}

/// Unlike a cast, it rounds a fraction to the nearest even number.
fn convert(call: &Call) -> Result<Value> {
    match (call.name.strip_prefix("to").filter(|name| is_type(name)), call.arguments) {
        (Some(to), [Real(number)]) if range(to).is_some() => cast(to, Real(number.round_ties_even())),
        (Some(to), [value]) => cast(to, value.clone()),
        _ => Err(call.refused("Convert", "ToString ToInt32 ToInt64 ToDouble ToDecimal ToBoolean ToChar ToDateTime")),
    }
}
