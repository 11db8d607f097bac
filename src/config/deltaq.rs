//! A system's keys for DeltaQ: where Spile registers, as whom, and the names that it assumes.

use std::collections::BTreeMap;

use super::keys::Keys;
use super::{Address, ConfigError, Entry, Route, Server, Settings, SystemConfig, Value, Way, unknown_key};

pub(super) const PROFILE: &str = "deltaq_profile";
pub(super) const KEYS: [&str; 5] = ["gwhost", "gwserv", "program_id", "logical_system", PROFILE];

/// Defines [`Name`] and its table from lines of variant, key and default.
macro_rules! names {
    ($($variant:ident $key:literal $default:literal,)*) => {
        /// A field, parameter or function of SAP's Service API whose name is not published, or only by one source.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Name { $($variant,)* }

        const NAMES: &[(Name, &str, &str)] = &[$((Name::$variant, concat!("deltaq_profile.", $key), $default),)*];
    };
}

names! {
    Request "request" "REQUEST",
    RequestDate "request_date" "REQDATE",
    RequestTime "request_time" "REQTIME",
    RequestUser "request_user" "UNAME",
    DataSource "datasource" "ISOURCE",
    UpdateMode "update_mode" "UPDMODE",
    Timestamp "timestamp" "TIMESTMP",
    SelectionField "selection_field" "FIELDNM",
    SelectionSign "selection_sign" "SIGN",
    SelectionOption "selection_option" "OPTION",
    SelectionLow "selection_low" "LOW",
    SelectionHigh "selection_high" "HIGH",
    HierarchyName "hierarchy_name" "HIENM",
    HierarchyClass "hierarchy_class" "HCLASS",
    HierarchyLanguage "hierarchy_language" "LANGU",
    InfoNumber "info_number" "INFOIDOCNR",
    InfoState "info_state" "RQSTATE",
    InfoRows "info_rows" "RQRECORD",
    Packet "packet" "DATAPAKID",
    PacketRows "packet_rows" "RQDRECORD",
    MessageClass "message_class" "MSGID",
    MessageNumber "message_number" "MSGNO",
    MessageText "message_text" "MSGTEXT",
    PacketFunction "packet_function" "RSAR_TRFC_DATA_RECEIVED",
    PacketHeader "packet_header" "I_S_HEADER",
    PacketTable "packet_table" "I_T_DATA",
    PacketSegment "packet_segment" "SEGID",
    PacketData "packet_data" "DATA",
    ActivatedStructure "activated_structure" "TFSTRUC",
    ActivatedTransfer "activated_transfer" "TFMETHOD",
    ActivatedTimestamp "activated_timestamp" "TIMESTMP",
    LogRequest "log_request" "RNR",
    ActivateFunction "activate_function" "RSAG_DATASOURCE_ACTIVATE",
    DeleteInitFunction "delete_init_function" "RSC1_INIT_DELETE",
    DataSourceParameter "datasource_parameter" "I_OLTPSOURCE",
    SourceParameter "source_parameter" "I_SLOGSYS",
    ReceiverParameter "receiver_parameter" "I_RLOGSYS",
    StructureParameter "structure_parameter" "I_TFSTRUC",
    TransferParameter "transfer_parameter" "I_TFMETHOD",
    InitParameter "init_parameter" "I_INITRNR",
}

impl Name {
    /// The key in `spile.toml` that overrides this name.
    pub fn key(self) -> &'static str {
        NAMES[self as usize].1
    }
}

/// The entries of a profile's section, as a system's keys.
pub(super) fn overrides(section: &Entry) -> Result<Settings, ConfigError> {
    let known: Vec<_> = NAMES.iter().map(|(_, key, _)| *key).collect();
    let entries = section.entries()?.iter().map(|entry| {
        let key = format!("{PROFILE}.{}", entry.name().to_lowercase());
        match &entry.value {
            _ if !known.contains(&key.as_str()) => Err(entry.located(unknown_key(&key, &known))),
            Value::Text(name) => Ok((key, name.into())),
            _ => Err(entry.error("takes a name in quotes")),
        }
    });
    entries.collect()
}

/// The assumed names, with the user's overrides.
#[derive(Clone, Debug, Default)]
pub struct Profile(BTreeMap<Name, String>);

impl Profile {
    pub fn get(&self, name: Name) -> &str {
        self.0.get(&name).map_or(NAMES[name as usize].2, String::as_str)
    }

    pub fn all(&self) -> impl Iterator<Item = (Name, &str)> {
        NAMES.iter().map(|&(name, ..)| (name, self.get(name)))
    }
}

/// A program id at a gateway. The connection is not encrypted.
#[derive(Clone, Debug)]
pub struct Registration {
    pub gateway: Address,
    pub route: Route,
    /// Printable ASCII.
    pub program_id: String,
}

#[derive(Clone, Debug)]
pub struct DeltaqConfig {
    /// The name by which SAP knows Spile as a BW system.
    pub logical_system: Option<String>,
    pub profile: Profile,
    host: Option<String>,
    port: Option<u16>,
    program_id: Option<String>,
}

impl DeltaqConfig {
    pub(super) fn new(keys: &Keys) -> Result<Self, String> {
        let name = |key: &str, longest: usize| match keys.text(key) {
            Some(text) if text.len() > longest || !text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'*') => {
                Err(format!("{key} takes at most {longest} ASCII characters, without blanks or *, not {text:?}"))
            }
            text => Ok(text.map(String::from)),
        };
        let mut profile = Profile::default();
        for &(assumed, key, _) in NAMES {
            profile.0.extend(name(key, 30)?.map(|text| (assumed, text.to_uppercase())));
        }
        Ok(Self {
            logical_system: name("logical_system", 10)?.map(|text| text.to_uppercase()),
            profile,
            host: keys.host("gwhost")?,
            port: keys.service("gwserv")?,
            program_id: name("program_id", 64)?,
        })
    }
}

impl SystemConfig {
    /// Where to register for DeltaQ, or why that can't be done. By default it is at the application server's gateway,
    /// under the logical system's name.
    pub fn registration(&self) -> Result<Registration, String> {
        let DeltaqConfig { logical_system, host, port, program_id, .. } = &self.deltaq;
        if self.way.snc().is_some() || matches!(self.way, Way::WebSocket(_)) {
            return Err(
                "this system is set for SNC or TLS, and DeltaQ's packets would come in clear text, since Spile \
                        cannot protect a registered program; read the DataSource through ODP, or add another system \
                        entry with plain ashost if the network may see the data"
                    .into(),
            );
        }
        if matches!(self.way, Way::Soap) {
            return Err("DeltaQ needs classic RFC; give ashost or mshost, or read the DataSource through ODP".into());
        }
        let program_id = program_id
            .clone()
            .or(logical_system.clone())
            .ok_or("logical_system is missing; DeltaQ needs the name under which SAP knows Spile as a BW system")?;
        let own = match &self.way {
            Way::Classic(super::Classic { server: Server::Application(gateway), .. }) => Some(&gateway.address),
            _ => None,
        };
        let missing = |key| format!("{key} is missing; DeltaQ needs the gateway that the destination in SM59 names");
        let gateway = Address {
            host: host.clone().or(own.map(|own| own.host.clone())).ok_or_else(|| missing("gwhost"))?,
            port: port.or(own.map(|own| own.port)).ok_or_else(|| missing("gwserv"))?,
        };
        Ok(Registration { gateway, route: self.way.route(), program_id })
    }
}
