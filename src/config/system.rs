//! One `[systems.NAME]` section.

use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use secrecy::SecretString;

use super::password::{self, Password};
use super::{ConfigError, Settings, unknown_key};
use crate::abap::ReadOptions;

const KEYS: [&str; 9] = ["ashost", "sysnr", "port", "client", "user", "lang", "timeout", "max_connections", "url"];

/// What other tools call our keys.
const SYNONYMS: [(&str, &str); 8] = [
    ("host", "ashost"),
    ("hostname", "ashost"),
    ("server", "ashost"),
    ("instance", "sysnr"),
    ("mandt", "client"),
    ("username", "user"),
    ("passwd", "password"),
    ("language", "lang"),
];

/// The gateway of instance `nn` listens on port `33nn`.
const GATEWAY_PORTS: RangeInclusive<u16> = 3300..=3399;

/// ISO 639 codes, and the one-character keys that SAP has for them.
const LANGUAGES: &str = "AFa ARA BGW CAc CSC DAK DED ELG ENE ESS ET9 FIU FRF HEB HR6 HUH IDi ISb ITI JAJ KO3 LTX LVY \
                         MS7 NLN NOO PLL PTP RO4 RUR SHd SKQ SL5 SR0 SVV TH2 TRT UK8 ZFM ZH1";

/// How to reach one SAP system and read from it.
#[derive(Clone, Debug)]
pub struct SystemConfig {
    pub host: String,
    pub port: u16,
    /// The instance number.
    pub sysnr: u8,
    /// Three digits.
    pub client: String,
    pub user: String,
    /// SAP's one-character language key.
    pub language: char,
    /// How long one call may take.
    pub timeout: Duration,
    pub max_connections: usize,
    pub options: ReadOptions,
    name: String,
    password: Password,
}

impl SystemConfig {
    /// Looks the password up now, so that a system which is not used needs none.
    pub fn password(&self) -> Result<SecretString, ConfigError> {
        self.password.resolve().map_err(|problem| ConfigError(format!("[systems.{}]: {problem}", self.name)))
    }

    pub(super) fn new(name: &str, settings: &Settings, folder: &Path) -> Result<Self, String> {
        let text = |key| settings.get(key).map(|value| value.trim()).filter(|value| !value.is_empty());
        let host = text("ashost").ok_or("ashost is missing; give the application server's name or address")?;
        check_host(host)?;
        let (sysnr, port) = match (number(settings, "sysnr", 0..=99u8)?, number(settings, "port", 1..=u16::MAX)?) {
            (Some(sysnr), port) => (sysnr, port.unwrap_or(GATEWAY_PORTS.start() + u16::from(sysnr))),
            (None, Some(port)) if GATEWAY_PORTS.contains(&port) => ((port % 100) as u8, port),
            (None, Some(port)) => (0, port),
            (None, None) => return Err("sysnr is missing; give the instance number, such as \"00\", or a port".into()),
        };
        let client = number(settings, "client", 0..=999u16)?.ok_or("client is missing; give one such as \"100\"")?;
        let mut options = ReadOptions::default();
        for (key, value) in settings.iter().filter(|(key, _)| ReadOptions::KEYS.contains(&key.as_str())) {
            options.set(key, value)?;
        }
        Ok(Self {
            host: host.trim_matches(['[', ']']).into(),
            port,
            sysnr,
            client: format!("{client:03}"),
            user: text("user").ok_or("user is missing")?.into(),
            language: text("lang").map_or(Ok('E'), language)?,
            timeout: Duration::from_secs(number(settings, "timeout", 1..=604_800)?.unwrap_or(900)),
            max_connections: number(settings, "max_connections", 1..=64)?.unwrap_or(4),
            options,
            name: name.into(),
            password: Password::new(settings, folder)?,
        })
    }
}

/// Lays an environment's keys over a system's. A key also displaces those that say the same in another way.
pub(super) fn overlay(settings: &mut Settings, overlay: Settings) {
    for alternatives in [&password::KEYS[..], &["sysnr", "port"]] {
        if alternatives.iter().any(|&key| overlay.contains_key(key)) {
            settings.retain(|key, _| !alternatives.contains(&key.as_str()));
        }
    }
    settings.extend(overlay);
}

fn all_keys() -> Vec<&'static str> {
    [&KEYS[..], &password::KEYS, &ReadOptions::KEYS].concat()
}

pub(super) fn is_key(key: &str) -> bool {
    all_keys().contains(&key)
}

pub(super) fn check_key(key: &str) -> Result<(), String> {
    let feature = match key {
        _ if is_key(key) => return Ok(()),
        "mshost" | "msserv" | "sysid" | "group" => "logon through a message server",
        "saprouter" => "SAProuter",
        "wshost" | "wsport" => "RFC over WebSocket",
        "gwhost" | "gwserv" | "program_id" | "logical_system" => "DeltaQ",
        _ if key.starts_with("snc_") => "SNC",
        _ => {
            return Err(match SYNONYMS.iter().find(|(other, _)| *other == key) {
                Some((_, ours)) => format!("unknown key {key}; did you mean {ours}?"),
                None => unknown_key(key, &all_keys()),
            });
        }
    };
    Err(format!("{key}: {feature} is not supported; Spile connects directly, without encryption, to ashost and sysnr"))
}

/// The value is not quoted back: a route string or a URL may hold a password.
fn check_host(host: &str) -> Result<(), String> {
    if host.to_ascii_uppercase().starts_with("/H/") {
        Err("ashost is a SAProuter string, and SAProuter is not supported; give the application server itself".into())
    } else if host.contains(['/', '@', ' ']) || host.matches(':').count() == 1 {
        Err("ashost takes a bare host name or address; give a port as port = 3300".into())
    } else {
        Ok(())
    }
}

fn number<T>(settings: &Settings, key: &str, range: RangeInclusive<T>) -> Result<Option<T>, String>
where
    T: FromStr + PartialOrd + std::fmt::Display,
{
    let Some(text) = settings.get(key) else { return Ok(None) };
    let unit = if key == "timeout" { " of seconds" } else { "" };
    match text.trim().parse() {
        Ok(value) if range.contains(&value) => Ok(Some(value)),
        _ => Err(format!("{key} takes a whole number{unit} from {} to {}, not {text:?}", range.start(), range.end())),
    }
}

fn language(text: &str) -> Result<char, String> {
    let code = text.to_ascii_uppercase();
    let key = match text.chars().count() {
        1 => code.chars().next(),
        2 => LANGUAGES.split(' ').find_map(|entry| entry.strip_prefix(&code)?.chars().next()),
        _ => None,
    };
    key.ok_or_else(|| format!("lang takes a two-letter code such as \"EN\", or SAP's one-letter key, not {text:?}"))
}
