//! What an answer other than the function's response means.

use super::PATH;
use super::element::Element;
use crate::rfc::{Destination, Message, RfcError};

/// How SAP words the short dumps after which a smaller call may pass. Over HTTP it need not name them.
const OVERLOADS: [(&str, &str); 4] = [
    ("Time limit exceeded", "TIME_OUT"),
    ("Connection timed out", "TIME_OUT"),
    ("No more memory", "TSV_TNEW_PAGE_ALLOC_FAILED"),
    ("No more storage", "TSV_TNEW_PAGE_ALLOC_FAILED"),
];

pub fn of_fault(function: &str, fault: Element) -> RfcError {
    let text = |parent: Option<Element>, name| {
        Some(parent?.child(name)?.text(&mut String::new()).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
    };
    let summary = text(Some(fault), "faultstring").unwrap_or_default();
    let (function, detail) = (function.to_owned(), fault.child("detail").and_then(|detail| detail.children().next()));
    if detail.is_some_and(|detail| detail.name.ends_with(".Exception")) {
        let key = detail.and_then(|detail| detail.child("Message"));
        let [class, number] = ["ID", "Number"].map(|name| text(key, name).unwrap_or_default());
        let message = Message { class, number, text: text(detail, "Text").unwrap_or_default(), ..Message::default() };
        return RfcError::Exception { function, key: summary, message: message.into() };
    }
    let message = text(detail, "message").unwrap_or_else(|| summary.clone());
    if [&summary, &message].iter().any(|text| text.contains("RFC Authority Error")) {
        return RfcError::NotAuthorized { function, text: message };
    }
    match overload(&message).or_else(|| text(detail, "type")) {
        Some(id) => RfcError::Dump { function, id, text: message },
        None => RfcError::Aborted { function, message: Message { text: message, ..Message::default() }.into() },
    }
}

/// An answer that is no SOAP message. It is not quoted, since it may hold anything.
pub fn of_page(to: &Destination, function: &str, status: u16, body: &[u8]) -> RfcError {
    let (page, text) = (String::from_utf8_lossy(body), format!("an error page with status {status}"));
    match (status, overload(&page)) {
        (500.., Some(id)) => RfcError::Dump { function: function.into(), id, text },
        (500.., None) => {
            RfcError::Aborted { function: function.into(), message: Message { text, ..Message::default() }.into() }
        }
        (200, _) if page.contains("Envelope") => RfcError::corrupt(function, "it is not the function's whole response"),
        _ => {
            let reason = format!("it answers with status {status}, and not in SOAP");
            RfcError::Service { address: to.address(), path: PATH, reason }
        }
    }
}

fn overload(text: &str) -> Option<String> {
    OVERLOADS.iter().find(|(words, _)| text.contains(words)).map(|&(_, id)| id.into())
}
