//! Finds out which read functions a system has, and picks one for each field of a table.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::OnceCell;

use super::fetch::{layout, request};
use super::{Kind, Table};
use crate::abap::{Condition, DataType, Field, Generation};
use crate::rfc::RfcError;
use crate::source::{Error, System};

/// `ET_DATA` passes RAW through a buffer of 255 hex digits.
const LONGEST_RAW_IN_LINES: usize = 127;
/// The part of a view's key that is used to tell rows apart; some views flag every field as key.
const WIDEST_VIEW_KEY: usize = 256;

/// A way to ask for rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// A function that fills DATA, 512 characters wide.
    Narrow(&'static str),
    /// A function of SAP Data Services, which picks one of five tables up to 30,000 characters wide.
    Wide(&'static str),
    /// `RFC_READ_TABLE` with `ET_DATA`: any width, uncompressed, in the user's notation.
    Lines,
}

const STANDARD: &str = "RFC_READ_TABLE";
const BBP: &str = "BBP_RFC_READ_TABLE";
const WIDE: [&str; 2] = ["/SAPDS/RFC_READ_TABLE2", "/BODS/RFC_READ_TABLE2"];

impl Route {
    pub fn function(self) -> &'static str {
        match self {
            Self::Narrow(name) | Self::Wide(name) => name,
            Self::Lines => STANDARD,
        }
    }

    /// The most characters that a row can have.
    pub fn capacity(self) -> usize {
        match self {
            Self::Narrow(_) => 512,
            Self::Wide(_) => 30_000,
            Self::Lines => usize::MAX,
        }
    }

    /// The width to fill a group to. A row travels at the width of its table, however little of it is used.
    pub fn group_width(self) -> usize {
        if let Self::Wide(_) = self { 2048 } else { self.capacity() }
    }

    /// The most characters that a field can take in a row.
    pub fn width_of(self, field: &Field) -> usize {
        let slot = field.length + if field.data_type.is_packed() { 2 } else { 0 };
        match self {
            // The slots of the wide functions are not documented: allow for those of a screen.
            Self::Wide(_) if matches!(field.data_type, DataType::Raw | DataType::LongRaw) => 2 * slot,
            Self::Wide(_) => slot.max(field.output_length),
            _ => slot,
        }
    }
}

/// What has been found out about a system's read functions.
#[derive(Debug, Default)]
pub struct Functions {
    generation: OnceCell<Generation>,
    wide: OnceCell<Option<&'static str>>,
    /// Set once SAP has refused to count rows. Each refusal leaves a dump.
    pub may_not_count: AtomicBool,
}

async fn has(system: &System, function: &str, parameters: &[&str]) -> Result<bool, Error> {
    let interface = system.interface(function).await?;
    Ok(interface.is_some_and(|interface| parameters.iter().all(|name| interface.has(name))))
}

/// The read functions that a system has, in words.
pub async fn read_functions(system: Arc<System>) -> Result<String, Error> {
    let mut found = Vec::new();
    for function in [STANDARD, BBP].into_iter().chain(WIDE) {
        found.extend(has(&system, function, &[]).await?.then_some(function));
    }
    match found.first() {
        Some(&STANDARD) => Ok(found.join(", ")),
        _ => Err(Error::Internal(format!("there is no {STANDARD}; read this system through OData"))),
    }
}

pub async fn is_rewrite(system: &System) -> Result<bool, Error> {
    has(system, STANDARD, &["GET_SORTED", "USE_ET_DATA_4_RETURN"]).await
}

/// The interface tells the first generation from the rewrites. The second then gives itself away by putting two
/// fields in dictionary order, in a call that reads no rows.
pub async fn generation(table: &Table) -> Result<Generation, Error> {
    let known = &table.system.functions.generation;
    let mut fields = table.fields().iter().filter(|field| field.length > 0 && field.data_type != DataType::String);
    let (first, second) = (fields.next(), fields.next());
    if !is_rewrite(&table.system).await? {
        return Ok(Generation::First);
    }
    let (Some(first), Some(second)) = (first, second) else {
        return Ok(known.get().copied().unwrap_or(Generation::Second));
    };
    let detect = || async {
        let names = [second.name.as_str(), first.name.as_str()];
        let layout = probe(table, Route::Narrow(STANDARD), &names).await?;
        Ok(if layout.first() == Some(&second.name) { Generation::Third } else { Generation::Second })
    };
    known.get_or_try_init(detect).await.copied()
}

/// The names in the layout that a function gives for `names`, without reading rows.
async fn probe(table: &Table, route: Route, names: &[&str]) -> Result<Vec<String>, Error> {
    let request = request(table, route, names, &Condition::TRUE).text("NO_DATA", "X", 1);
    let reply = table.system.call(&request).await.map_err(|error| table.failed(error, &Condition::TRUE))?;
    Ok(layout(table, &reply)?.into_iter().map(|placed| placed.name).collect())
}

/// A wide function that the system has and the user may call.
async fn wide_function(table: &Table) -> Result<Option<Route>, Error> {
    let find = || async {
        for function in WIDE {
            if has(&table.system, function, &["OUT_TABLE", "TBLOUT30000"]).await? {
                match probe(table, Route::Wide(function), &[&table.fields()[0].name]).await {
                    Err(error) if matches!(error.rfc(), Some(RfcError::NotAuthorized { .. })) => {}
                    probed => return probed.map(|_| Some(function)),
                }
            }
        }
        Ok(None)
    };
    Ok(table.system.functions.wide.get_or_try_init(find).await?.map(Route::Wide))
}

/// How one table is read on its system.
#[derive(Debug)]
pub struct Access {
    pub generation: Generation,
    /// The route of ordinary fields.
    pub usual: Route,
    wide: Option<Route>,
    /// Whether pages can come in key order.
    pub sorted: bool,
    /// The fields that every call carries, to join column groups and to cut pages.
    pub keys: Vec<usize>,
}

impl Access {
    pub async fn to(table: &Table, columns: &[usize]) -> Result<Self, Error> {
        let fields = table.fields();
        let generation = generation(table).await?;
        let find = |types: &[DataType]| fields.iter().find(|field| types.contains(&field.data_type));
        let is_classic = generation == Generation::First;
        let string = find(&[DataType::String, DataType::RawString]);
        if let Some(field) = string.filter(|_| is_classic) {
            let name = &field.name;
            return Err(table.unreadable(format!(
                "this system's RFC_READ_TABLE ends in a short dump on a table with a string field such as {name}; \
                 ask for SAP Note 2246160, or for a view without that field"
            )));
        }
        let needs_wide = is_classic || columns.iter().any(|&column| is_long_raw(&fields[column]));
        // The wide functions descend from the first generation, and may dump on strings as it does.
        let wide = if needs_wide && string.is_none() { wide_function(table).await? } else { None };
        let usual = match (wide, find(&[DataType::Float])) {
            (Some(wide), _) if is_classic => wide,
            (_, Some(float)) if is_classic => {
                if !has(&table.system, BBP, &["DATA"]).await? {
                    let name = &float.name;
                    return Err(table.unreadable(format!(
                        "this system's RFC_READ_TABLE can end in a short dump on a table with an FLTP field such as \
                         {name}; ask for SAP Note 2246160, {BBP} or {}",
                        WIDE[0]
                    )));
                }
                Route::Narrow(BBP)
            }
            _ => Route::Narrow(STANDARD),
        };
        let sorted = !is_classic && table.description.kind != Kind::View && fields.iter().any(|field| field.key);
        Ok(Self { generation, usual, wide, sorted, keys: keys(table) })
    }

    pub fn has_lines(&self) -> bool {
        self.generation != Generation::First
    }

    /// The route on which a field comes whole, or else most nearly so, beside keys that take `key_width`.
    pub fn route(&self, field: &Field, key_width: usize) -> Route {
        use DataType::*;
        let fits = key_width + self.usual.width_of(field) + length_field_width(field) <= self.usual.capacity();
        match (self.wide, field.data_type) {
            _ if !self.has_lines() => self.usual,
            (Some(wide), _) if is_long_raw(field) => wide,
            // DATA holds half of the bytes and `ET_DATA` 127 of them.
            (_, LongRaw) if fits && field.length / 2 > LONGEST_RAW_IN_LINES => self.usual,
            (_, Raw | LongRaw | RawString | String | Float) => Route::Lines,
            _ if fits => self.usual,
            _ => Route::Lines,
        }
    }
}

fn is_long_raw(field: &Field) -> bool {
    matches!(field.data_type, DataType::Raw | DataType::LongRaw) && field.length > LONGEST_RAW_IN_LINES
}

/// LCHR and LRAW can only be read together with the integer before them, which holds their length.
pub fn length_field_width(field: &Field) -> usize {
    if matches!(field.data_type, DataType::LongChar | DataType::LongRaw) { 12 } else { 0 }
}

fn keys(table: &Table) -> Vec<usize> {
    let fields = table.fields();
    // No condition may name the client.
    let mut keys: Vec<_> = (0..fields.len()).filter(|&column| fields[column].key && !table.is_client(column)).collect();
    if keys.is_empty() && fields[0].key && table.description.kind != Kind::View {
        return vec![0];
    }
    if keys.is_empty() {
        // Without a key, the first fields still cut pages, and often tell the rows apart. Numbers could overflow.
        keys = (0..fields.len())
            .filter(|&column| fields[column].is_comparable() && !fields[column].is_number())
            .take(4)
            .collect();
    }
    if table.description.kind == Kind::View {
        let mut width = 0;
        keys.retain(|&column| {
            width += fields[column].length;
            width <= WIDEST_VIEW_KEY && fields[column].is_comparable() && fields[column].data_type != DataType::Raw
        });
    }
    keys
}
