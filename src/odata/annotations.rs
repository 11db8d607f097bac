//! The vocabulary terms in which V4 says what V2 says in `sap:` attributes.

use super::EntitySet;
use super::xml::Element;
use crate::abap::{DataType, Edm, Property, Restriction};

/// The term without its vocabulary, whose alias each service picks for itself.
fn term(annotation: &Element) -> &str {
    annotation.get("Term").rsplit('.').next().unwrap_or_default()
}

/// A constant or a path, which may be an attribute or a child.
fn value(element: &Element) -> &str {
    let kinds = ["String", "Bool", "Path", "PropertyPath"].into_iter();
    kinds
        .flat_map(|kind| [element.get(kind), element.text_of(kind)])
        .find(|value| !value.is_empty())
        .unwrap_or_default()
}

fn member<'a>(record: &'a Element, name: &'a str) -> impl Iterator<Item = &'a Element> {
    record.all("PropertyValue").filter(move |member| member.get("Property") == name)
}

fn items<'a>(record: &'a Element, name: &'a str) -> impl Iterator<Item = &'a Element> {
    member(record, name).flat_map(|member| member.all("Collection")).flat_map(|collection| &collection.children)
}

pub fn annotate_property(property: &mut Property, annotation: &Element) {
    let (value, field) = (value(annotation), &mut property.field);
    match term(annotation) {
        "Label" if field.text.is_empty() => field.text = value.into(),
        "IsUpperCase" => property.is_upper_case = value != "false",
        "IsDigitSequence" if value != "false" && property.edm == Edm::Text => field.data_type = DataType::Numc,
        "ISOCurrency" | "Unit" => property.unit = value.into(),
        "Measure" | "measure" => property.is_measure = value != "false",
        _ => {}
    }
}

pub fn annotate_set(set: &mut EntitySet, annotation: &Element) {
    let empty = Element::default();
    let record = annotation.all("Record").next().unwrap_or(&empty);
    let allows = |name| member(record, name).all(|member| value(member) != "false");
    let lists = |list, property: &Property| items(record, list).any(|path| path.text.trim() == property.field.name);
    match term(annotation) {
        "Label" => set.label = value(annotation).into(),
        "TopSupported" => set.takes_top = value(annotation) != "false",
        "SkipSupported" => set.takes_skip = value(annotation) != "false",
        "SelectSupport" => set.takes_select = allows("Supported"),
        "ChangeTracking" => set.tracks_changes = allows("Supported"),
        "SortRestrictions" => {
            for property in &mut set.properties {
                property.sortable &= allows("Sortable") && !lists("NonSortableProperties", property);
            }
        }
        "FilterRestrictions" => {
            set.required.extend(items(record, "RequiredProperties").map(|path| path.text.trim().into()));
            for property in &mut set.properties {
                property.filterable &= allows("Filterable") && !lists("NonFilterableProperties", property);
                let is_about = |rule: &&Element| member(rule, "Property").any(|it| value(it) == property.field.name);
                let rules = items(record, "FilterExpressionRestrictions").filter(is_about);
                match rules.flat_map(|rule| member(rule, "AllowedExpressions")).map(value).next() {
                    Some("SingleValue") => property.restriction = Restriction::SingleValue,
                    Some("MultiValue") => property.restriction = Restriction::MultiValue,
                    Some("SingleRange") => property.restriction = Restriction::Interval,
                    Some("SearchExpression") => property.filterable = false,
                    _ => {}
                }
            }
        }
        _ => {}
    }
}
