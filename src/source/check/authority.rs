//! Asks whether the user may call the functions that table reads need. To try one that is denied leaves a short dump.

use std::sync::Arc;

use super::{Finding, Verdict, without_values};
use crate::rfc::{Request, RfcError};
use crate::source::System;

/// Each function, and its group.
const NEEDED: [(&str, &str); 4] = [
    ("RFC_READ_TABLE", "SDTX"),
    ("DDIF_FIELDINFO_GET", "SDIFRUNTIME"),
    ("RFC_GET_FUNCTION_INTERFACE", "RFC1"),
    ("STFC_CONNECTION", "STFC"),
];

pub async fn functions(system: Arc<System>) -> Finding {
    let finding = |verdict, text| Finding::new("authorisation", verdict, text);
    let mut missing = Vec::new();
    for (function, group) in NEEDED {
        let allowed = async { Ok(allows(&system, "FUGR", group).await? || allows(&system, "FUNC", function).await?) };
        match allowed.await {
            Ok(true) => {}
            Ok(false) => missing.push((function, group)),
            Err(error) => {
                return finding(Verdict::Warning, format!("not known: {}", without_values(&system.failed(error))));
            }
        }
    }
    let (functions, groups): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
    match functions.is_empty() {
        true => finding(Verdict::Ok, "S_RFC covers the functions that read tables".into()),
        false => finding(
            Verdict::Failed,
            format!(
                "the user may not call {}; ask the SAP administrator for S_RFC with ACTVT 16, RFC_TYPE FUGR and \
                 RFC_NAME {}",
                functions.join(", "),
                groups.join(", ")
            ),
        ),
    }
}

async fn allows(system: &System, kind: &str, name: &str) -> Result<bool, RfcError> {
    let mut request = Request::new("AUTHORITY_CHECK").text("OBJECT", "S_RFC", 10);
    for (number, (field, value)) in (1..).zip([("RFC_TYPE", kind), ("RFC_NAME", name), ("ACTVT", "16")]) {
        request = request.text(&format!("FIELD{number}"), field, 10).text(&format!("VALUE{number}"), value, 40);
    }
    // Even its yes is an exception.
    match system.pool.call(&request).await {
        Err(error) if error.is_exception("USER_NOT_AUTHORIZED") => Ok(false),
        Err(error) if !error.is_exception("USER_IS_AUTHORIZED") => Err(error),
        _ => Ok(true),
    }
}
