//! The services, and tables as entity sets.

use std::sync::Arc;

use super::ODataOptions;
use crate::abap::{DataType, Field};
use crate::sim::extractor::Extractor;
use crate::sim::system::System;
use crate::sim::table::Table;

pub const V2_ROOT: &str = "/sap/opu/odata/sap/";
pub const V4_ROOT: &str = "/sap/opu/odata4/sap/ztables/default/sap/ztables/0001";

pub struct Service {
    pub name: &'static str,
    pub text: &'static str,
    /// The types of the extractors that it publishes. With none, it has the tables.
    kinds: &'static [&'static str],
}

pub const SERVICES: [Service; 5] = [
    Service { name: "ZHIERARCHY_SRV", text: "Hierarchies", kinds: &["HIER"] },
    Service { name: "ZMASTER_SRV", text: "Master data", kinds: &["ATTR", "TEXT"] },
    Service { name: "ZSALES_QA_SRV", text: "Sales documents, for a second subscriber", kinds: &["TRAN"] },
    Service { name: "ZSALES_SRV", text: "Sales documents", kinds: &["TRAN"] },
    TABLES,
];
pub const TABLES: Service = Service { name: "ZTABLES_SRV", text: "Tables", kinds: &[] };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edm {
    String,
    Boolean,
    Date,
    Time,
    /// Without a zone, in whole seconds.
    DateTime,
    DateTimeOffset,
    Decimal,
    /// One of the types that JSON writes as a number.
    Integer(&'static str),
    Int64,
    Double,
    Guid,
    Binary,
}

/// Where a property's values come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Column(usize),
    ChangeMode,
    Counter,
}

pub struct Property {
    pub name: String,
    pub edm: Edm,
    pub origin: Origin,
    pub key: bool,
    pub filterable: bool,
    /// Facets, and SAP's annotations with their prefix.
    pub attributes: Vec<(&'static str, String)>,
}

pub struct Set {
    pub name: String,
    /// Perhaps without its rows.
    pub table: Arc<Table>,
    pub properties: Vec<Property>,
    pub extractor: Option<Arc<Extractor>>,
}

/// A name from the dictionary as an OData identifier.
fn identifier(name: &str) -> String {
    name.trim_start_matches('/').replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

impl Service {
    /// The entity sets whose names pass `wanted`, without the token histories.
    pub fn sets(&self, system: &System, wanted: impl Fn(&str) -> bool) -> Vec<Set> {
        let options = &system.options.odata;
        if self.kinds.is_empty() {
            let tables: Vec<_> = system.tables.lock().values().cloned().collect();
            let tables = tables.into_iter().filter(|it| it.class != "INTTAB" && wanted(&identifier(&it.name)));
            return tables.map(|table| Set::plain(table, options)).collect();
        }
        let extractors = system.extractors().into_iter().filter(|it| self.kinds.contains(&it.kind.as_str()));
        let segments = extractors.flat_map(|extractor| system.segment_extractors(&extractor.name));
        let named = segments.map(|it| (format!("EntityOf{}", identifier(&it.name)), it));
        named.filter(|(name, _)| wanted(name)).map(|(name, it)| Set::odp(name, it, options)).collect()
    }
}

impl Set {
    pub fn plain(table: Arc<Table>, options: &ODataOptions) -> Self {
        let columns = (0..table.fields.len()).filter(|&column| Some(column) != table.client);
        let mut properties: Vec<_> = columns.map(|column| Property::of(&table, column, false, options)).collect();
        // OData has no entity without a key.
        properties.iter_mut().for_each(|property| property.key |= table.keys.is_empty());
        Self { name: identifier(&table.name), table, properties, extractor: None }
    }

    fn odp(name: String, extractor: Arc<Extractor>, options: &ODataOptions) -> Self {
        let table = Arc::new(extractor.structure.clone());
        let field = |column| {
            let mut property = Property::of(&table, column, true, options);
            property.filterable = extractor.selectable.contains(&column);
            let role = if extractor.key_figures.contains(&column) { "measure" } else { "dimension" };
            property.attributes.extend(options.cube_metadata.then(|| ("sap:aggregation-role", role.into())));
            property
        };
        let mark = |name: &str, edm, origin, attributes: &[(&'static str, &str)]| {
            let attributes = attributes.iter().map(|&(name, value)| (name, value.into())).collect();
            Property { name: name.into(), edm, origin, key: false, filterable: false, attributes }
        };
        let mode = [("MaxLength", "1"), ("sap:semantics", "change-mode")];
        let counter = [("Precision", "37"), ("Scale", "0"), ("sap:semantics", "entity-counter")];
        let mut properties: Vec<_> = (0..table.fields.len()).map(field).collect();
        properties.push(mark("ODQ_CHANGEMODE", Edm::String, Origin::ChangeMode, &mode));
        properties.push(mark("ODQ_ENTITYCNTR", Edm::Decimal, Origin::Counter, &counter));
        properties.iter_mut().for_each(|property| property.key |= options.cube_metadata || table.keys.is_empty());
        Self { name, table, properties, extractor: Some(extractor) }
    }

    pub fn tracks_changes(&self) -> bool {
        self.extractor.as_ref().is_some_and(|extractor| !extractor.delta.is_empty())
    }

    /// The function that ends a subscription. SAP shortens a name of more than 40 characters.
    pub fn terminator(&self) -> String {
        let name = format!("TerminateDeltasFor{}", self.name);
        if name.len() <= 40 { name } else { format!("TDeltFor{}", self.name.trim_start_matches("EntityOf")) }
    }

    pub fn property(&self, name: &str) -> Result<&Property, String> {
        let found = self.properties.iter().find(|property| property.name == name);
        found.ok_or_else(|| format!("Property {name} not found in type {}", self.name))
    }

    /// Gives some properties types that no dictionary field has.
    pub fn retyped(mut self, types: &[(&str, Edm)]) -> Self {
        for property in &mut self.properties {
            if let Some((_, edm)) = types.iter().find(|(name, _)| *name == property.name) {
                property.edm = *edm;
                property.attributes = Vec::from_iter((*edm == Edm::DateTime).then(|| ("Precision", "0".into())));
            }
        }
        self
    }
}

impl Property {
    fn of(table: &Table, column: usize, in_odp: bool, options: &ODataOptions) -> Self {
        let field = &table.fields[column];
        let (edm, mut attributes) = edm_of(field, in_odp, options);
        let unit = field.reference.as_ref().filter(|(of, unit)| *of == table.name && table.position(unit).is_some());
        attributes.extend(unit.map(|(_, unit)| ("sap:unit", identifier(unit))));
        attributes.extend(match field.type_code.as_str() {
            "CUKY" => Some(("sap:semantics", "currency-code".into())),
            "UNIT" => Some(("sap:semantics", "unit-of-measure".into())),
            _ => None,
        });
        attributes.extend((!field.text.is_empty()).then(|| ("sap:label", field.text.clone())));
        let (name, key) = (identifier(&field.name), table.keys.contains(&column));
        Self { name, edm, origin: Origin::Column(column), key, filterable: true, attributes }
    }
}

fn edm_of(field: &Field, in_odp: bool, options: &ODataOptions) -> (Edm, Vec<(&'static str, String)>) {
    let length = |length: usize| Vec::from_iter((length > 0).then(|| ("MaxLength", length.to_string())));
    let digits = |digits: usize| ("Precision", digits.to_string());
    match field.data_type {
        DataType::Date if options.dates_as_text => (Edm::String, length(8)),
        DataType::Date => (Edm::Date, vec![digits(0), ("sap:display-format", "Date".into())]),
        DataType::Time => (Edm::Time, vec![digits(0)]),
        DataType::UtcLong => (Edm::DateTimeOffset, vec![digits(7)]),
        DataType::Numc => {
            (Edm::String, [length(field.length), vec![("sap:display-format", "NonNegative".into())]].concat())
        }
        DataType::Packed | DataType::Amount | DataType::ScaledDecFloat => {
            // An ODP declares as many digits as would fit if the length were in bytes.
            let precision = if in_odp { 2 * field.length - 1 } else { field.length | 1 };
            (Edm::Decimal, vec![digits(precision), ("Scale", field.decimals.to_string())])
        }
        DataType::DecFloat => (Edm::Decimal, vec![digits(field.length), ("sap:variable-scale", "true".into())]),
        DataType::Int1 => (Edm::Integer("Byte"), Vec::new()),
        DataType::Int2 => (Edm::Integer("Int16"), Vec::new()),
        DataType::Int4 => (Edm::Integer("Int32"), Vec::new()),
        DataType::Int8 => (Edm::Int64, Vec::new()),
        DataType::Float => (Edm::Double, Vec::new()),
        DataType::Raw if field.length == 16 && in_odp => (Edm::String, length(32)),
        DataType::Raw if field.length == 16 => (Edm::Guid, Vec::new()),
        DataType::Raw | DataType::LongRaw | DataType::RawString => (Edm::Binary, length(field.length)),
        DataType::Char | DataType::Client | DataType::Period | DataType::LongChar | DataType::String => {
            (Edm::String, length(field.length))
        }
    }
}
