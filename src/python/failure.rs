//! Any error as one of the exceptions of `spile.errors`.

use std::error::Error;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use pyo3::PyErr;

use crate::config::ConfigError;
use crate::http::HttpError;
use crate::odata::ODataError;
use crate::rfc::RfcError;
use crate::sql::diagnosis;
use crate::{job, lake, source};

pub mod exceptions {
    use pyo3::import_exception;

    import_exception!(spile.errors, Error);
    import_exception!(spile.errors, ConfigError);
    import_exception!(spile.errors, QueryError);
    import_exception!(spile.errors, SapError);
    import_exception!(spile.errors, ConnectError);
    import_exception!(spile.errors, LogonError);
    import_exception!(spile.errors, AuthorizationError);
    import_exception!(spile.errors, DataError);
    import_exception!(spile.errors, WriteError);
    import_exception!(spile.errors, JobError);
}

/// The exception for an error. Making one does not take the GIL.
pub struct Failure(PyErr);

pub type Outcome<T> = Result<T, Failure>;

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        match (Box::new(error) as Box<dyn Error>).downcast::<PyErr>() {
            Ok(exception) => Self(*exception),
            Err(error) => Self(class_of(diagnosis::cause(&*error))(diagnosis::message(&*error))),
        }
    }
}

fn class_of(cause: &(dyn Error + 'static)) -> fn(String) -> PyErr {
    use source::Error as Source;
    match cause.downcast_ref::<job::Error>() {
        Some(error) if error.is_config() => return exceptions::ConfigError::new_err,
        Some(job::Error::Source(error)) => return class_of(error),
        Some(job::Error::Lake(error)) => return class_of(error),
        Some(job::Error::Sql(error)) => return class_of(diagnosis::cause(error)),
        Some(_) => return exceptions::JobError::new_err,
        None => {}
    }
    match cause.downcast_ref::<Source>() {
        Some(error) if error.is_config() => exceptions::ConfigError::new_err,
        Some(Source::UnknownTable { .. } | Source::Condition { .. }) => exceptions::QueryError::new_err,
        Some(Source::NotAuthorized { .. }) => exceptions::AuthorizationError::new_err,
        Some(Source::Value { .. }) => exceptions::DataError::new_err,
        Some(Source::Internal(_)) => exceptions::Error::new_err,
        Some(Source::Rfc { error, .. }) => match &**error {
            RfcError::Logon { .. } => exceptions::LogonError::new_err,
            RfcError::NotAuthorized { .. } => exceptions::AuthorizationError::new_err,
            RfcError::Http(error) => class_of_http(error),
            RfcError::Snc { .. } | RfcError::Dropped { .. } | RfcError::Timeout { .. } => {
                exceptions::ConnectError::new_err
            }
            error if error.is_unreachable() => exceptions::ConnectError::new_err,
            _ => exceptions::SapError::new_err,
        },
        Some(Source::OData { error, .. }) => match &**error {
            ODataError::Http(error) => class_of_http(error),
            ODataError::Refused(refusal) if refusal.status == 403 => exceptions::AuthorizationError::new_err,
            _ => exceptions::SapError::new_err,
        },
        Some(_) => exceptions::SapError::new_err,
        None if cause.is::<ConfigError>() => exceptions::ConfigError::new_err,
        None if cause.is::<lake::Error>() => exceptions::WriteError::new_err,
        None if cause.is::<DataFusionError>() || cause.is::<ArrowError>() => exceptions::QueryError::new_err,
        None => exceptions::Error::new_err,
    }
}

fn class_of_http(error: &HttpError) -> fn(String) -> PyErr {
    use HttpError::*;
    match error {
        Config(_) => exceptions::ConfigError::new_err,
        Logon { .. } => exceptions::LogonError::new_err,
        Connect { .. } | Tls { .. } | Dropped { .. } | Timeout { .. } => exceptions::ConnectError::new_err,
        _ => exceptions::SapError::new_err,
    }
}
