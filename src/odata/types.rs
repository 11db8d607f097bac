//! The types that a service defines, as lists of properties.

use std::cell::Cell;
use std::collections::HashMap;

use super::annotations::annotate_property;
use super::xml::Element;
use crate::abap::{DataType, Edm, Field, Property, Restriction};

/// Complex types within one another, or base types upon one another.
const DEEPEST: usize = 6;
/// In all entity sets together. Types that hold each other multiply, so a short document could stand for billions.
pub const MOST_PROPERTIES: usize = 250_000;
const MOST_DIGITS: usize = 38;
/// The decimals that a column has room for where each value has a scale of its own. It is the most that ABAP packs.
const VARIABLE_DECIMALS: usize = 14;
const LONGEST_PACKED: usize = 31;

/// What a document's schemas define, by names that are qualified with the namespace or its alias.
pub struct Types<'a> {
    schemas: Vec<&'a Element>,
    definitions: HashMap<String, &'a Element>,
    annotations: HashMap<String, Vec<&'a Element>>,
    /// How many properties have been made.
    made: Cell<usize>,
}

impl<'a> Types<'a> {
    pub fn new(schemas: Vec<&'a Element>) -> Self {
        let (definitions, annotations, made) = Default::default();
        let mut types = Self { schemas: schemas.clone(), definitions, annotations, made };
        for schema in schemas {
            for child in &schema.children {
                if child.name == "Annotations" {
                    let target = types.full_name(child.get("Target"));
                    types.annotations.entry(target).or_default().extend(child.all("Annotation"));
                } else if child.name.ends_with("Type") || child.name == "TypeDefinition" {
                    types.definitions.insert(format!("{}.{}", schema.get("Namespace"), child.get("Name")), child);
                }
            }
        }
        types
    }

    /// Whether more properties were asked for than the limit allows, so that some lists are incomplete.
    pub fn is_exhausted(&self) -> bool {
        self.made.get() > MOST_PROPERTIES
    }

    fn full_name(&self, name: &str) -> String {
        let (prefix, rest) = name.split_once('.').unwrap_or_default();
        let schema = self.schemas.iter().find(|schema| !prefix.is_empty() && schema.get("Alias") == prefix);
        schema.map_or_else(|| name.into(), |schema| format!("{}.{rest}", schema.get("Namespace")))
    }

    /// The annotations within `element`, which is part of `owner`, and those that name it as their target.
    pub fn annotations(&self, owner: &str, element: &'a Element) -> impl Iterator<Item = &'a Element> {
        let apart = self.annotations.get(&format!("{owner}/{}", element.get("Name"))).into_iter().flatten();
        element.all("Annotation").chain(apart.copied())
    }

    pub fn label(&self, name: &str) -> &str {
        self.definitions.get(&self.full_name(name)).map_or("", |definition| definition.get("label"))
    }

    /// The properties of an entity type that every filter must test.
    pub fn required(&self, name: &str) -> Vec<String> {
        let properties = self.definitions.get(&self.full_name(name)).into_iter().flat_map(|it| it.all("Property"));
        properties.filter(|it| it.get("required-in-filter") == "true").map(|it| it.get("Name").into()).collect()
    }

    /// The properties of an entity or complex type, its base's first. `within` lists the types that hold this one.
    pub fn properties(&self, name: &str, within: &[&str]) -> Vec<Property> {
        let name = self.full_name(name);
        let is_endless = within.len() > DEEPEST || within.contains(&name.as_str());
        let Some(definition) = self.definitions.get(&name).filter(|_| !is_endless) else { return Vec::new() };
        let within = [within, &[&name]].concat();
        let mut properties = self.properties(definition.get("BaseType"), &within);
        let mut places: HashMap<_, _> = properties.iter().map(|it| it.field.name.clone()).zip(0..).collect();
        // A stream is not part of its entity's page.
        for element in definition.all("Property").filter(|element| element.get("Type") != "Edm.Stream") {
            self.made.update(|made| made + 1);
            if self.is_exhausted() {
                return Vec::new();
            }
            let mut property = self.property(element, &within);
            self.annotations(&name, element).for_each(|annotation| annotate_property(&mut property, annotation));
            match *places.entry(property.field.name.clone()).or_insert(properties.len()) {
                place if place < properties.len() => properties[place] = property,
                _ => properties.push(property),
            }
        }
        let keys = definition.all("Key").flat_map(|key| key.all("PropertyRef"));
        keys.filter_map(|key| places.get(key.get("Name"))).for_each(|&place| properties[place].field.key = true);
        properties
    }

    fn property(&self, element: &Element, within: &[&str]) -> Property {
        let definition = self.definitions.get(&self.full_name(element.get("Type")));
        let facet = |name| Some(element.get(name)).filter(|it| !it.is_empty()).or(definition.map(|it| it.get(name)));
        let facet = |name| facet(name).unwrap_or_default();
        let code = match definition.map(|definition| definition.name.as_str()) {
            Some("TypeDefinition") => facet("UnderlyingType"),
            Some("EnumType") => "Edm.String",
            _ => element.get("Type"),
        };
        let (mut length, mut decimals) = (facet("MaxLength").parse().unwrap_or(0), 0);
        let (edm, data_type) = match (code.strip_prefix("Edm.").unwrap_or_default(), facet("display-format")) {
            ("String", "NonNegative") => (Edm::Text, DataType::Numc),
            ("String", _) if length > 0 => (Edm::Text, DataType::Char),
            ("String" | "Duration", _) => (Edm::Text, DataType::String),
            ("Guid", _) => (Edm::Guid, DataType::Char),
            ("Boolean", _) => (Edm::Boolean, DataType::Char),
            ("Byte", _) => (Edm::Integer, DataType::Int1),
            ("SByte" | "Int16", _) => (Edm::Integer, DataType::Int2),
            ("Int32", _) => (Edm::Integer, DataType::Int4),
            ("Int64", _) => (Edm::Integer, DataType::Int8),
            ("Single" | "Float" | "Double", _) => (Edm::Float, DataType::Float),
            ("Date", _) | ("DateTime", "Date") => (Edm::Date, DataType::Date),
            ("DateTime" | "DateTimeOffset", _) => (Edm::Timestamp, DataType::UtcLong),
            ("Time" | "TimeOfDay", _) => (Edm::Time, DataType::Time),
            ("Binary", _) => (Edm::Binary, DataType::RawString),
            ("Decimal", _) => {
                let scale = if facet("variable-scale") == "true" { "floating" } else { facet("Scale") };
                let digits = digits(facet("Precision"), scale);
                (length, decimals) = digits.unwrap_or((MOST_DIGITS, 0));
                (Edm::Decimal, if digits.is_some() { DataType::Packed } else { DataType::DecFloat })
            }
            _ => match self.properties(code, within) {
                parts if parts.is_empty() => (Edm::Json, DataType::String),
                parts => (Edm::Complex(parts), DataType::String),
            },
        };
        length = match edm {
            Edm::Date => 8,
            Edm::Time => 6,
            Edm::Timestamp => 27,
            Edm::Guid => 36,
            Edm::Boolean => "false".len(),
            _ => length,
        };
        let field = Field::new(element.get("Name"), data_type, code, length);
        let field = Field { decimals: decimals as u8, text: element.get("label").into(), ..field };
        Property {
            field,
            edm,
            filterable: facet("filterable") != "false",
            sortable: facet("sortable") != "false",
            restriction: match facet("filter-restriction") {
                "single-value" => Restriction::SingleValue,
                "multi-value" => Restriction::MultiValue,
                "interval" => Restriction::Interval,
                _ => Restriction::None,
            },
            is_measure: facet("aggregation-role") == "measure",
            is_upper_case: facet("display-format") == "UpperCase",
            semantics: facet("semantics").into(),
            unit: facet("unit").into(),
        }
    }
}

/// The precision and scale of a decimal's column. A decimal float has none.
fn digits(precision: &str, scale: &str) -> Option<(usize, usize)> {
    // ODP services state nearly twice the digits that a field has, so more than Arrow holds is no reason to refuse.
    let precision = precision.parse().ok().filter(|&precision: &usize| precision > 0);
    match (precision, scale.parse::<usize>()) {
        (_, Ok(scale)) => Some((precision.unwrap_or(MOST_DIGITS).max(scale).min(MOST_DIGITS), scale.min(MOST_DIGITS))),
        (Some(precision), _) if scale.is_empty() => Some((precision.min(MOST_DIGITS), 0)),
        _ if scale == "floating" => None,
        (None, _) => Some((MOST_DIGITS, VARIABLE_DECIMALS)),
        (Some(precision @ ..=LONGEST_PACKED), _) => {
            let decimals = precision.min(MOST_DIGITS - precision).min(VARIABLE_DECIMALS);
            Some((precision + decimals, decimals))
        }
        _ => None,
    }
}
