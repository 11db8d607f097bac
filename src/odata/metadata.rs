//! A service's `$metadata`: its entity sets and functions.

use super::annotations::annotate_set;
use super::types::{MOST_PROPERTIES, Types};
use super::xml::Element;
use super::{ODataError, Version};
use crate::abap::{Edm, Property};

#[derive(Debug)]
pub struct Metadata {
    pub version: Version,
    pub sets: Vec<EntitySet>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug)]
pub struct EntitySet {
    pub name: String,
    pub label: String,
    pub properties: Vec<Property>,
    pub tracks_changes: bool,
    pub max_page_size: Option<usize>,
    pub takes_top: bool,
    pub takes_skip: bool,
    pub takes_select: bool,
    /// If false, the set is meant to be reached only through a parent.
    pub is_addressable: bool,
    /// The properties without a filter on which the service refuses to read.
    pub required: Vec<String>,
}

/// A function import.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// Without its namespace.
    pub return_type: String,
}

impl Metadata {
    pub fn parse(xml: &[u8]) -> Result<Self, ODataError> {
        let root = Element::parse(xml).filter(|root| root.name == "Edmx");
        let root = root.ok_or_else(|| {
            ODataError::Malformed("its $metadata is cut off, too large or deep, or no OData model".into())
        })?;
        let schemas: Vec<_> = root.all("DataServices").flat_map(|services| services.all("Schema")).collect();
        let types = Types::new(schemas.clone());
        let version = if root.get("Version").starts_with('4') { Version::V4 } else { Version::V2 };
        let mut metadata = Self { version, sets: Vec::new(), functions: Vec::new() };
        for schema in schemas {
            for container in schema.all("EntityContainer") {
                let owner = format!("{}.{}", schema.get("Namespace"), container.get("Name"));
                metadata.sets.extend(container.all("EntitySet").map(|set| EntitySet::new(set, &owner, &types)));
                metadata.functions.extend(container.all("FunctionImport").map(|function| Function {
                    name: function.get("Name").into(),
                    return_type: function.get("ReturnType").rsplit('.').next().unwrap_or_default().into(),
                }));
            }
        }
        if types.is_exhausted() {
            return Err(ODataError::Malformed(format!("its $metadata has more than {MOST_PROPERTIES} properties")));
        }
        Ok(metadata)
    }
}

impl EntitySet {
    fn new<'a>(element: &'a Element, container: &str, types: &Types<'a>) -> Self {
        let (entity_type, allows) = (element.get("EntityType"), |name| element.get(name) != "false");
        let label = Some(element.get("label")).filter(|label| !label.is_empty()).unwrap_or(types.label(entity_type));
        let mut set = Self {
            name: element.get("Name").into(),
            label: label.into(),
            properties: types.properties(entity_type, &[]),
            tracks_changes: element.get("change-tracking") == "true",
            max_page_size: element.get("maxpagesize").parse().ok().filter(|&rows| rows > 0),
            takes_top: allows("topable") && (allows("pageable") || element.get("topable") == "true"),
            takes_skip: allows("pageable"),
            takes_select: true,
            is_addressable: allows("addressable"),
            required: types.required(entity_type),
        };
        types.annotations(container, element).for_each(|annotation| annotate_set(&mut set, annotation));
        set
    }

    /// Whether an extractor stands behind the set. Its name does not tell.
    pub fn is_odp(&self) -> bool {
        self.properties.iter().any(|property| {
            property.semantics == "change-mode" || property.field.name.eq_ignore_ascii_case("ODQ_CHANGEMODE")
        })
    }

    /// The places of the key properties.
    pub fn key(&self) -> Vec<usize> {
        (0..self.properties.len()).filter(|&place| self.properties[place].field.key).collect()
    }

    /// The rows that take about `package_size` bytes in a page, when all their values are filled.
    pub fn page_rows(&self, package_size: usize) -> usize {
        /// An entity's address and type.
        const ENTITY_BYTES: usize = 300;
        (package_size / (ENTITY_BYTES + width(&self.properties))).clamp(1, self.max_page_size.unwrap_or(usize::MAX))
    }
}

fn width(properties: &[Property]) -> usize {
    const PUNCTUATION: usize = 6;
    let value = |property: &Property| match (&property.edm, property.field.length) {
        (Edm::Complex(parts), _) => width(parts),
        (Edm::Date | Edm::Timestamp, _) => 30,
        (Edm::Text | Edm::Binary | Edm::Json, 0) => 256,
        (_, 0) => 12,
        (_, length) => length.min(4096),
    };
    properties.iter().map(|property| property.field.name.len() + PUNCTUATION + value(property)).sum()
}
