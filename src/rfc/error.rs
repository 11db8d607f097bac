//! What can go wrong in a call.

use std::time::Duration;

use crate::http::HttpError;

/// A failed call. `address` is the gateway's `host:port`. No variant holds the password or table contents.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RfcError {
    /// No conversation came about, so the password was not sent.
    #[error(
        "cannot connect to the SAP gateway at {address}: {reason}; check ashost and sysnr (the port is 3300 + sysnr), \
         and that no firewall is in the way"
    )]
    Connect { address: String, reason: String },

    /// `route` is without its passwords.
    #[error(
        "cannot reach {target} through the SAProuter {route}: {reason}; check saprouter and its passwords, and that \
         each router's permission table (saprouttab) lets this host through"
    )]
    Router { route: String, target: String, reason: String },

    #[error(
        "the message server at {address} names no server for the logon group {group}: {reason}; check mshost, msserv \
         and group (transaction SMLG lists the groups)"
    )]
    MessageServer { address: String, group: String, reason: String },

    /// Nothing was sent or taken without the protection asked for.
    #[error(
        "SNC with SAP at {address} failed: {reason}; check snc_lib, snc_partnername, and that this process has \
         credentials (for Kerberos, run klist)"
    )]
    Snc { address: String, reason: String },

    /// WebSocket RFC or SOAP failed below the call: no connection, no TLS, a redirect, or too large a reply.
    #[error(transparent)]
    Http(HttpError),

    /// A web server answers, but not as the service at `path` does.
    #[error(
        "SAP at {address} does not serve RFC at {path}: {reason}; ask the SAP administrator to activate that service \
         (transaction SICF)"
    )]
    Service { address: String, path: &'static str, reason: String },

    #[error(
        "SAP at {address} refused the logon of {user} to client {client}: {reason}; check the user, password and \
         client before trying again, because repeated failures lock the user"
    )]
    Logon { address: String, client: String, user: String, reason: String },

    #[error(
        "cannot register as {program_id} at the SAP gateway {address}: {reason}; check gwhost and gwserv, and that the \
         gateway's files reginfo and secinfo allow this program id from this host (transaction SMGW)"
    )]
    Registration { address: String, program_id: String, reason: String },

    /// The connection was lost during the logon or a call. The function may or may not have run.
    #[error(
        "the connection to SAP at {address} was lost during {function}: {reason}; try again, and if it recurs check \
         the network and the gateway log (transaction SMGW)"
    )]
    Dropped { address: String, function: String, reason: String },

    #[error(
        "{function} got no answer from SAP at {address} within {limit:?} and was cancelled; ask for less at a time, \
         or raise the timeout"
    )]
    Timeout { address: String, function: String, limit: Duration },

    /// `place` names the function, or one of its parameters.
    #[error(
        "SAP's reply for {place} is corrupt: {problem}; try again, and if it recurs check the proxies and the network \
         on the way to SAP"
    )]
    Corrupt { place: String, problem: String },

    /// An exception that the function declares.
    #[error("{function} raised {key}{}; transaction SE37 documents the function's exceptions", aside(&message.to_string()))]
    Exception { function: String, key: String, message: Box<Message> },

    /// A runtime error in ABAP.
    #[error("{function} ended in the short dump {id}{}; transaction ST22 has the details", aside(text))]
    Dump { function: String, id: String, text: String },

    /// An error or abort message that ended the function.
    #[error("SAP aborted {function}{}; the system log (transaction SM21) may say more", aside(&message.to_string()))]
    Aborted { function: String, message: Box<Message> },

    #[error(
        "the user may not call {function}{}; ask the SAP administrator for the authorization S_RFC with ACTVT 16 for \
         this function or its function group",
        aside(text)
    )]
    NotAuthorized { function: String, text: String },

    /// Something that SAP may rightly do, but this client does not read.
    #[error("{place}: {feature} is not supported; {remedy}")]
    Unsupported { place: String, feature: String, remedy: &'static str },

    /// The request or the destination cannot be sent as it is. Nothing was sent.
    #[error("cannot send {place}: {problem}")]
    Invalid { place: String, problem: String },
}

impl RfcError {
    /// Whether this is the declared exception `name`.
    pub fn is_exception(&self, name: &str) -> bool {
        matches!(self, Self::Exception { key, .. } if key == name)
    }

    /// Whether SAP could not be reached, which may pass.
    pub fn is_unreachable(&self) -> bool {
        matches!(
            self,
            Self::Connect { .. }
                | Self::Router { .. }
                | Self::MessageServer { .. }
                | Self::Http(HttpError::Connect { .. })
        )
    }

    pub(super) fn corrupt(place: &str, problem: impl Into<String>) -> Self {
        Self::Corrupt { place: place.into(), problem: problem.into() }
    }

    pub(super) fn invalid(place: &str, problem: impl Into<String>) -> Self {
        Self::Invalid { place: place.into(), problem: problem.into() }
    }
}

fn aside(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(" ({text})") }
}

/// An ABAP message. With an exception SAP sends no text, only its key in table T100 and the variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub class: String,
    /// `E` error, `A` abort, `X` short dump, and so on.
    pub kind: String,
    pub number: String,
    pub variables: [String; 4],
    pub text: String,
}

impl std::fmt::Display for Message {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.text.is_empty() || self.class.is_empty() {
            return out.write_str(&self.text);
        }
        write!(out, "message {} {}", self.class, self.number)?;
        self.variables.iter().filter(|text| !text.is_empty()).try_for_each(|text| write!(out, ", {text}"))
    }
}
