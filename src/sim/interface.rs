//! The interfaces of the function modules, from `data/functions.txt`.

use std::sync::Arc;

use super::business::listed_table;
use super::dictionary;
use super::system::System;
use super::table::Table;

const INTERFACES: &str = include_str!("../../data/functions.txt");

pub struct Parameter {
    /// `I`, `E`, `T` or `X`.
    pub class: &'static str,
    pub name: &'static str,
    pub optional: bool,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum Shape {
    /// An ABAP type and its bytes.
    Elementary(&'static str, usize),
    Structure(Arc<Table>),
}

/// The parameters and exceptions of a function, if this system has it.
pub fn of(function: &str, system: &System) -> Option<Vec<Parameter>> {
    if let Some(table) = listed_table(function, system) {
        return Some(vec![Parameter { class: "T", name: "ROWS", optional: false, shape: Shape::Structure(table) }]);
    }
    let options = &system.options;
    let installed = match function {
        "BBP_RFC_READ_TABLE" => !options.no_bbp,
        "EM_GET_NUMBER_OF_ENTRIES" => !options.no_row_counts,
        "/SAPDS/RFC_READ_TABLE2" => options.sapds,
        "/BODS/RFC_READ_TABLE2" => options.bods,
        _ => !function.starts_with('+'),
    };
    let applies = |name: &str| name == function || options.generation > 1 && name.strip_prefix('+') == Some(function);
    let mut sections = dictionary::sections(INTERFACES).filter(|(head, _)| head.split(' ').any(applies)).peekable();
    sections.peek().filter(|_| installed)?;
    let parameter = |line: &'static str| {
        let (class, name, shape) = match line.split(' ').collect::<Vec<_>>()[..] {
            [class, name, code, bytes] => (class, name, Shape::Elementary(code, bytes.parse().ok()?)),
            [class, name, structure] => (class, name, Shape::Structure(system.structure(structure).clone())),
            [class, name] => (class, name, Shape::Elementary("", 0)),
            _ => return None,
        };
        Some(Parameter { class: &class[..1], name, optional: class.ends_with('?'), shape })
    };
    sections.flat_map(|(_, lines)| lines).map(parameter).collect()
}
