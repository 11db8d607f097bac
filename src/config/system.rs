//! One `[systems.NAME]` section.

use std::path::Path;
use std::time::Duration;

use secrecy::SecretString;

use super::deltaq::{self, DeltaqConfig};
use super::http::{self, HttpConfig};
use super::keys::Keys;
use super::password::{self, Password};
use super::way::{self, Way};
use super::{ConfigError, Settings, ini, unknown_key};
use crate::abap::ReadOptions;

const KEYS: [&str; 5] = ["client", "user", "lang", "timeout", "max_connections"];

/// What other tools call our keys.
const SYNONYMS: [(&str, &str); 9] = [
    ("r3name", "sysid"),
    ("host", "ashost"),
    ("hostname", "ashost"),
    ("server", "ashost"),
    ("instance", "sysnr"),
    ("mandt", "client"),
    ("username", "user"),
    ("passwd", "password"),
    ("language", "lang"),
];

/// ISO 639 codes, and the one-character keys that SAP has for them.
const LANGUAGES: &str = "AFa ARA BGW CAc CSC DAK DED ELG ENE ESS ET9 FIU FRF HEB HR6 HUH IDi ISb ITI JAJ KO3 LTX LVY \
                         MS7 NLN NOO PLL PTP RO4 RUR SHd SKQ SL5 SR0 SVV TH2 TRT UK8 ZFM ZH1";

/// How to reach one SAP system and read from it.
#[derive(Clone, Debug)]
pub struct SystemConfig {
    pub way: Way,
    pub http: HttpConfig,
    /// Three digits.
    pub client: String,
    /// May be empty where an SNC name, a certificate or a token tells SAP the user.
    pub user: String,
    /// SAP's one-character language key.
    pub language: char,
    /// How long one call may take.
    pub timeout: Duration,
    pub max_connections: usize,
    pub options: ReadOptions,
    pub deltaq: DeltaqConfig,
    name: String,
    password: Password,
}

impl SystemConfig {
    /// Looks the password up now, so that a system which is not used needs none.
    pub fn password(&self) -> Result<SecretString, ConfigError> {
        self.password.resolve().map_err(|problem| ConfigError(format!("[systems.{}]: {problem}", self.name)))
    }

    /// Whether SNC's credentials, a certificate or a token stand in for user and password.
    pub fn has_single_sign_on(&self) -> bool {
        (self.way.snc().is_some() || self.http.has_own_logon()) && !self.has_password()
    }

    pub fn has_password(&self) -> bool {
        self.password.is_given()
    }

    pub(super) fn new(name: &str, settings: &Settings, folder: &Path) -> Result<Self, String> {
        let settings = &ini::complete(&Keys { settings, folder })?;
        let keys = Keys { settings, folder };
        let (way, password) = (Way::new(&keys)?, Password::new(settings, folder)?);
        let http = HttpConfig::new(&keys)?;
        let single_sign_on = (way.snc().is_some() || http.has_own_logon()) && !password.is_given();
        let client = keys.number("client", 0..=999u16)?.ok_or("client is missing; give one such as \"100\"")?;
        let mut options = ReadOptions::default();
        for (key, value) in settings.iter().filter(|(key, _)| ReadOptions::KEYS.contains(&key.as_str())) {
            options.set(key, value)?;
        }
        Ok(Self {
            way,
            http,
            client: format!("{client:03}"),
            user: keys.text("user").or(single_sign_on.then_some("")).ok_or("user is missing")?.into(),
            language: keys.text("lang").map_or(Ok('E'), language)?,
            timeout: Duration::from_secs(keys.number("timeout", 1..=604_800)?.unwrap_or(900)),
            max_connections: keys.number("max_connections", 1..=64)?.unwrap_or(4),
            options,
            deltaq: DeltaqConfig::new(&keys)?,
            name: name.into(),
            password,
        })
    }
}

/// Lays an environment's keys over a system's. A key also displaces those that say the same in another way.
pub(super) fn overlay(settings: &mut Settings, overlay: Settings) {
    for alternatives in [&password::KEYS[..], &http::CLIENT_SECRET_KEYS, &http::REFRESH_TOKEN_KEYS, &["sysnr", "port"]]
    {
        if alternatives.iter().any(|&key| overlay.contains_key(key)) {
            settings.retain(|key, _| !alternatives.contains(&key.as_str()));
        }
    }
    if let Some(chosen) = way::SERVERS.into_iter().find(|group| overlay.contains_key(group[0])) {
        let others = || way::SERVERS.into_iter().filter(|&group| group != chosen).flatten();
        settings.retain(|key, _| !others().any(|other| other == key));
    }
    if overlay.contains_key("dest") {
        settings.retain(|key, _| !way::SERVERS.concat().contains(&key.as_str()));
    }
    // To name a partner asks for SNC, even where it was switched off.
    if overlay.get("snc_partnername").is_some_and(|name| !name.trim().is_empty()) {
        settings.remove("snc_mode");
    }
    settings.extend(overlay);
}

fn all_keys() -> Vec<&'static str> {
    [
        &way::keys()[..],
        &KEYS,
        &ini::KEYS,
        &password::KEYS,
        &http::KEYS,
        &http::CLIENT_SECRET_KEYS,
        &http::REFRESH_TOKEN_KEYS,
        &deltaq::KEYS,
        &ReadOptions::KEYS,
    ]
    .concat()
}

pub(super) fn is_key(key: &str) -> bool {
    all_keys().contains(&key)
}

pub(super) fn check_key(key: &str) -> Result<(), String> {
    match SYNONYMS.iter().find(|(other, _)| *other == key) {
        _ if is_key(key) => Ok(()),
        Some((_, ours)) => Err(format!("unknown key {key}; did you mean {ours}?")),
        None => Err(unknown_key(key, &all_keys())),
    }
}

pub(crate) fn language(text: &str) -> Result<char, String> {
    let code = text.to_ascii_uppercase();
    let key = match text.chars().count() {
        1 => code.chars().next(),
        2 => LANGUAGES.split(' ').find_map(|entry| entry.strip_prefix(&code)?.chars().next()),
        _ => None,
    };
    key.ok_or_else(|| format!("lang takes a two-letter code such as \"EN\", or SAP's one-letter key, not {text:?}"))
}
