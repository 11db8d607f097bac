//! The one way by which a system's functions are called.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use super::address::{Address, Route, service_port};
use super::keys::Keys;

const APPLICATION_SERVER: [&str; 3] = ["ashost", "sysnr", "port"];
const MESSAGE_SERVER: [&str; 3] = ["mshost", "msserv", "group"];
const WEBSOCKET: [&str; 2] = ["wshost", "wsport"];
/// The keys that name a server, its host first. A system has those of one group at most.
pub(super) const SERVERS: [&[&str]; 3] = [&APPLICATION_SERVER, &MESSAGE_SERVER, &WEBSOCKET];
const SNC: [&str; 4] = ["snc_partnername", "snc_lib", "snc_myname", "snc_qop"];

pub(super) fn keys() -> Vec<&'static str> {
    [&SERVERS.concat()[..], &["sysid", "saprouter", "snc_mode"], &SNC].concat()
}

#[derive(Clone, Debug)]
pub enum Way {
    Classic(Classic),
    /// RFC's records over a WebSocket, always with TLS.
    WebSocket(Address),
    /// RFC over SOAP, at the system's `url`.
    Soap,
}

/// Classic RFC, to a gateway.
#[derive(Clone, Debug)]
pub struct Classic {
    pub server: Server,
    pub route: Route,
    pub snc: Option<Snc>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Server {
    Application(Gateway),
    /// Whichever server of a logon group the message server names for each new connection.
    Group(LogonGroup),
}

/// An application server's gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gateway {
    pub address: Address,
    /// The instance number.
    pub sysnr: u8,
}

impl Gateway {
    /// The gateway of instance `nn` listens on port `33nn`, and for SNC on `48nn`.
    fn of_instance(host: String, sysnr: u8, snc: bool) -> Self {
        Self { address: Address { host, port: if snc { 4800 } else { 3300 } + u16::from(sysnr) }, sysnr }
    }

    /// A port outside those ranges is taken to lead to instance 00.
    pub fn at(address: Address) -> Self {
        let sysnr = if matches!(address.port / 100, 33 | 48) { (address.port % 100) as u8 } else { 0 };
        Self { address, sysnr }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogonGroup {
    /// The message server.
    pub host: String,
    /// Its port, or that port's name in the services file.
    pub service: String,
    pub name: String,
}

impl LogonGroup {
    /// Looked up only now, so that a system which is not used needs no entry in the services file.
    pub fn message_server(&self) -> Option<Address> {
        Some(Address { host: self.host.clone(), port: service_port(&self.service)? })
    }
}

/// Secure Network Communications: a GSS-API library authenticates both sides and protects the calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snc {
    pub library: PathBuf,
    /// The server's name, such as `p:SAPServiceERP@EXAMPLE.COM`.
    pub partner: String,
    /// Which of the library's credentials to use, if not its default.
    pub own_name: Option<String>,
    pub protection: Protection,
}

/// SNC's quality of protection. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    Authentication = 1,
    Integrity,
    Privacy,
}

impl Way {
    /// Plain classic RFC to one gateway.
    pub fn direct(host: &str, port: u16) -> Self {
        let server = Server::Application(Gateway::at(Address { host: host.into(), port }));
        Self::Classic(Classic { server, route: Route::default(), snc: None })
    }

    /// The SAProuters between here and any gateway of the system.
    pub fn route(&self) -> Route {
        if let Self::Classic(classic) = self { classic.route.clone() } else { Route::default() }
    }

    pub fn snc(&self) -> Option<&Snc> {
        if let Self::Classic(classic) = self { classic.snc.as_ref() } else { None }
    }

    pub(super) fn new(keys: &Keys) -> Result<Self, String> {
        if let [one, other, ..] = SERVERS.iter().filter_map(|group| keys.first_of(&group[..1])).collect::<Vec<_>>()[..]
        {
            return Err(format!("{other} and {one} are two ways in; keep one of them"));
        }
        let snc = snc(keys)?;
        let server = match (keys.host("ashost")?, keys.host("mshost")?) {
            (Some(host), _) => Server::Application(gateway(keys, host, snc.is_some())?),
            (_, Some(host)) => Server::Group(logon_group(keys, host)?),
            _ => return Self::over_http(keys, snc.is_some()),
        };
        let route = keys.text("saprouter").map(Route::parse).transpose()?.unwrap_or_default();
        Ok(Self::Classic(Classic { server, route, snc }))
    }

    fn over_http(keys: &Keys, snc: bool) -> Result<Self, String> {
        if let Some(key) = keys.first_of(if snc { &["snc_partnername"] } else { &["saprouter"] }) {
            return Err(format!("{key} applies to classic RFC only, which needs ashost or mshost"));
        }
        if let Some(host) = keys.host("wshost")? {
            return Ok(Self::WebSocket(Address { host, port: keys.number("wsport", 1..=u16::MAX)?.unwrap_or(443) }));
        }
        match SERVERS.iter().find_map(|group| Some((group[0], keys.first_of(group)?))) {
            Some((host, key)) => Err(format!("{host} is missing; {key} needs the server's name or address")),
            None if keys.text("url").is_some() => Ok(Self::Soap),
            None => {
                Err("ashost is missing; give the application server's name or address, or mshost, wshost or url".into())
            }
        }
    }
}

/// In words, without any password.
impl Display for Way {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Classic { server, route, snc } = match self {
            Self::Classic(classic) => classic,
            Self::WebSocket(address) => return write!(out, "WebSocket RFC to {address}"),
            Self::Soap => return write!(out, "RFC over SOAP"),
        };
        match server {
            Server::Application(gateway) => write!(out, "classic RFC to {}", gateway.address)?,
            Server::Group(group) => write!(out, "classic RFC to logon group {} of {}", group.name, group.host)?,
        }
        if !route.0.is_empty() {
            write!(out, " through SAProuter {route}")?;
        }
        snc.iter().try_for_each(|snc| write!(out, " with SNC level {}", snc.protection as u8))
    }
}

fn gateway(keys: &Keys, host: String, snc: bool) -> Result<Gateway, String> {
    match (keys.number("sysnr", 0..=99u8)?, keys.number("port", 1..=u16::MAX)?) {
        (Some(sysnr), Some(port)) => Ok(Gateway { address: Address { host, port }, sysnr }),
        (Some(sysnr), None) => Ok(Gateway::of_instance(host, sysnr, snc)),
        (None, Some(port)) => Ok(Gateway::at(Address { host, port })),
        (None, None) => Err("sysnr is missing; give the instance number, such as \"00\", or a port".into()),
    }
}

fn logon_group(keys: &Keys, host: String) -> Result<LogonGroup, String> {
    let by_system = || keys.text("sysid").map(|id| format!("sapms{}", id.to_uppercase()));
    let service = keys.text("msserv").map(String::from).or_else(by_system);
    let service = service.ok_or("msserv is missing; give the message server's port, such as 3600, or sysid")?;
    let name = keys.text("group").unwrap_or("PUBLIC");
    if name.len() > 40 || !name.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err("group takes a logon group's name, of at most 40 ASCII characters".into());
    }
    Ok(LogonGroup { host, service, name: name.into() })
}

/// Any of SNC's keys turns it on, so that leaving one out cannot lead to clear text.
fn snc(keys: &Keys) -> Result<Option<Snc>, String> {
    if !keys.switch("snc_mode")?.unwrap_or(keys.first_of(&SNC).is_some()) {
        return Ok(None);
    }
    let partner = keys.text("snc_partnername").ok_or(
        "snc_partnername is missing; give the server's SNC name, which is its profile parameter snc/identity/as",
    )?;
    let library = match keys.text("snc_lib") {
        // The operating system searches for a bare name.
        Some(name) if !name.contains(['/', '\\']) => Some(name.into()),
        Some(_) => keys.path("snc_lib"),
        None => ["SNC_LIB_64", "SNC_LIB"].into_iter().find_map(std::env::var_os).map(PathBuf::from),
    };
    let library = library.ok_or("snc_lib is missing; name a GSS-API library, such as \"libgssapi_krb5.so.2\"")?;
    let protection = match keys.text("snc_qop") {
        Some("1") => Protection::Authentication,
        Some("2") => Protection::Integrity,
        Some("3" | "8" | "9") | None => Protection::Privacy,
        Some(_) => return Err("snc_qop takes 1 (authentication), 2 (integrity), or 3, 8 or 9 (encryption)".into()),
    };
    Ok(Some(Snc { library, partner: partner.into(), own_name: keys.text("snc_myname").map(Into::into), protection }))
}
