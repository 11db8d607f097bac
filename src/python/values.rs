//! Python's values as parameters and as settings.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyList, PyMapping, PyString, PyTuple};

use crate::job::Overrides;
use crate::sql::script::Value;

/// One name, or several.
#[derive(FromPyObject)]
pub enum Names {
    One(String),
    Several(Vec<String>),
}

impl Names {
    pub fn all(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Several(names) => names,
        }
    }
}

fn is_a(value: &Bound<PyAny>, module: &str, class: &str) -> PyResult<bool> {
    value.is_instance(&value.py().import(module)?.getattr(class)?)
}

/// A scalar, or a collection of them such as a list or a data frame's column.
pub fn parameter(name: &str, value: &Bound<PyAny>) -> PyResult<Value> {
    let refused = |value: &Bound<PyAny>| -> PyResult<Value> {
        Err(PyTypeError::new_err(format!(
            "the parameter {name} holds a {}; give text, a number, a date or time, bytes, None, or a list of them",
            value.get_type().name()?
        )))
    };
    if let Some(value) = scalar(value)? {
        return Ok(value);
    }
    // To iterate over a mapping or a data frame would give the names in it.
    let has_names = value.cast::<PyMapping>().is_ok() || value.hasattr("columns")?;
    let Some(items) = value.try_iter().ok().filter(|_| !has_names) else { return refused(value) };
    let item = |item: Bound<PyAny>| scalar(&item)?.map_or_else(|| refused(&item), Ok);
    Ok(Value::List(items.map(|next| item(next?)).collect::<PyResult<_>>()?))
}

fn scalar(value: &Bound<PyAny>) -> PyResult<Option<Value>> {
    let iso = || value.call_method0("isoformat")?.extract::<String>();
    // By name, so that pandas and numpy need not be imported.
    let kind = value.get_type().name()?;
    Ok(Some(if value.is_none() || kind == "NAType" || kind == "NaTType" {
        Value::Null
    } else if value.is_instance_of::<PyString>() {
        Value::Text(value.extract()?)
    } else if let Ok(truth) = value.extract::<bool>() {
        Value::Cast(truth.to_string(), "BOOLEAN")
    } else if value.is_instance_of::<PyBytes>() || value.is_instance_of::<PyByteArray>() {
        Value::Bytes(value.extract()?)
    } else if value.is_instance_of::<PyFloat>() {
        // 1.19 means what it does in SQL, an exact decimal.
        let number: f64 = value.extract()?;
        let digits = number.to_string();
        if number.is_finite() && digits.len() <= 38 { Value::Number(digits) } else { Value::Cast(digits, "DOUBLE") }
    } else if is_a(value, "decimal", "Decimal")? {
        if !value.call_method0("is_finite")?.is_truthy()? {
            return Err(PyValueError::new_err(format!("SQL has no decimal {value}")));
        }
        Value::Number(value.call_method1("__format__", ("f",))?.extract()?)
    } else if is_a(value, "datetime", "datetime")? {
        // A time with an offset is moved to UTC, in which SAP's time stamps are.
        Value::Timestamp(iso()?)
    } else if kind == "datetime64" {
        return scalar(&value.call_method1("astype", ("datetime64[us]",))?.call_method0("item")?);
    } else if is_a(value, "datetime", "date")? {
        Value::Cast(iso()?, "DATE")
    } else if is_a(value, "datetime", "time")? {
        Value::Cast(iso()?, "TIME")
    } else if let Ok(number) = value.extract::<i128>() {
        Value::Number(number.to_string())
    } else if value.hasattr("as_py")? {
        return scalar(&value.call_method0("as_py")?);
    } else if is_a(value, "numbers", "Real")? {
        return scalar(PyFloat::new(value.py(), value.str()?.to_cow()?.parse()?).as_any());
    } else {
        return Ok(None);
    }))
}

/// Keys with their values as text, as a configuration file would give them. `None` leaves a key out.
pub fn settings(settings: Option<&Bound<PyDict>>) -> PyResult<Vec<(String, String)>> {
    let given = settings.into_iter().flatten().filter(|(_, value)| !value.is_none());
    let setting = |(key, value): (Bound<PyAny>, Bound<PyAny>)| {
        let key: String = key.extract()?;
        // What `str` makes of bytes or of a wrapped secret would count as a failed logon.
        if key.eq_ignore_ascii_case("password") && !value.is_instance_of::<PyString>() {
            return Err(PyTypeError::new_err("password must be a str"));
        }
        let text: String = value.str()?.extract()?;
        Ok((key, if value.is_instance_of::<PyBool>() { text.to_lowercase() } else { text }))
    };
    given.map(setting).collect()
}

/// `params` and `set`, spelled as `--param` and `--set` take them.
pub fn overrides(params: Option<&Bound<PyDict>>, set: Option<&Bound<PyDict>>) -> PyResult<Overrides> {
    let mut overrides = Overrides::default();
    for (name, value) in params.into_iter().flatten() {
        let name: String = name.extract()?;
        let text = job_text(&name, parameter(&name, &value)?)?;
        overrides.params.push((name, text));
    }
    for (key, value) in set.into_iter().flatten() {
        let key: String = key.extract()?;
        let text = job_setting(&key, &value)?.to_string();
        overrides.set.push((key, text));
    }
    Ok(overrides)
}

fn job_text(name: &str, value: Value) -> PyResult<String> {
    let quoted = |item| Ok(format!("\"{}\"", job_text(name, item)?.replace('"', "\"\"")));
    Ok(match value {
        Value::Untyped(text) | Value::Text(text) | Value::Number(text) | Value::Cast(text, _) => text,
        // pandas and numpy hold a day as its midnight.
        Value::Timestamp(text) => text.trim_end_matches("T00:00:00").into(),
        Value::Bytes(bytes) => hex::encode_upper(bytes),
        Value::List(items) => items.into_iter().map(quoted).collect::<PyResult<Vec<_>>>()?.join(","),
        Value::Null => return Err(PyValueError::new_err(format!("{name} is None; give a value, or leave it out"))),
    })
}

fn job_setting(key: &str, value: &Bound<PyAny>) -> PyResult<toml::Value> {
    Ok(if let Ok(section) = value.cast::<PyDict>() {
        let entry = |(name, value): (Bound<PyAny>, _)| Ok((name.extract()?, job_setting(key, &value)?));
        section.iter().map(entry).collect::<PyResult<toml::Table>>()?.into()
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        value.try_iter()?.map(|item| job_setting(key, &item?)).collect::<PyResult<Vec<_>>>()?.into()
    } else if is_a(value, "os", "PathLike")? {
        value.call_method0("__fspath__")?.extract::<String>()?.into()
    } else {
        job_text(key, parameter(key, value)?)?.into()
    })
}
