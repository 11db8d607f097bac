//! Hosts and ports, and the SAProuters on the way to them.

use std::fmt::{self, Display, Formatter};

use secrecy::SecretString;

const ROUTER_PORT: u16 = 3299;
/// A route's entries are counted in one byte, its end included.
const MAX_HOPS: usize = 254;
const SERVICES: &str = if cfg!(windows) { r"C:\Windows\System32\drivers\etc\services" } else { "/etc/services" };

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Display for Address {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(out, "[{}]:{}", self.host, self.port),
            false => write!(out, "{}:{}", self.host, self.port),
        }
    }
}

/// The port that a number, one of SAP's conventional names, or a name in the services file stands for.
pub(super) fn service_port(service: &str) -> Option<u16> {
    let conventional = || {
        let (kind, rest) = service.split_at_checked(5)?;
        let (instance, suffix) = rest.split_at_checked(2)?;
        let first = match (kind, suffix) {
            ("sapdp", "") => 3200,
            ("sapgw", "") => 3300,
            ("sapgw", "s") => 4800,
            _ => return None,
        };
        Some(first + instance.parse::<u16>().ok()?)
    };
    let listed = || {
        String::from_utf8_lossy(&std::fs::read(SERVICES).ok()?).lines().find_map(|line| {
            let mut words = line.split_whitespace();
            words.next().filter(|name| name.eq_ignore_ascii_case(service))?;
            words.next()?.split_once("/tcp")?.0.parse().ok()
        })
    };
    service.parse().ok().filter(|&port| port > 0).or_else(conventional).or_else(listed)
}

/// The SAProuters to pass, in order. With none, the connection is direct.
#[derive(Clone, Debug, Default)]
pub struct Route(pub Vec<Hop>);

#[derive(Clone, Debug)]
pub struct Hop {
    pub address: Address,
    /// What the router's permission table asks for. Empty if nothing.
    pub password: SecretString,
}

impl Route {
    /// Reads `/H/host/S/port/W/password`, once for each router. No part of `text` is quoted back.
    pub fn parse(text: &str) -> Result<Self, String> {
        let wrong = |problem: &str| format!("saprouter {problem}; write /H/host/S/port/W/password for each router");
        let text = text.strip_prefix('/').ok_or_else(|| wrong("does not start with /H/"))?;
        let (mut parts, mut hops) = (text.trim_end_matches('/').split('/'), Vec::<Hop>::new());
        while let Some(letter) = parts.next() {
            match (letter.to_ascii_uppercase().as_str(), parts.next(), hops.last_mut()) {
                // SAP Logon's strings end in an open /H/, for the server's name to follow.
                ("H", None, Some(_)) => {}
                (_, Some(value), _) if value.is_empty() || value.contains(char::is_control) => {
                    return Err(wrong("has an empty part, or a control character"));
                }
                ("H", Some(host), _) if !host.contains(['@', ' ']) && host.matches(':').count() != 1 => {
                    let address = Address { host: host.trim_matches(['[', ']']).into(), port: ROUTER_PORT };
                    hops.push(Hop { address, password: SecretString::default() });
                }
                ("S", Some(service), Some(hop)) => {
                    hop.address.port = service_port(service).ok_or_else(|| wrong("has no port after an /S/"))?;
                }
                ("W" | "P", Some(password), Some(hop)) => hop.password = password.into(),
                _ => return Err(wrong("is no route string")),
            }
        }
        if hops.len() > MAX_HOPS { Err(format!("saprouter has more than {MAX_HOPS} routers")) } else { Ok(Self(hops)) }
    }
}

/// The route string without its passwords.
impl Display for Route {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|hop| write!(out, "/H/{}/S/{}", hop.address.host, hop.address.port))
    }
}
