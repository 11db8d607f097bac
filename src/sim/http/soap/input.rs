//! From an envelope to the records of a call.

use quick_xml::NsReader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use quick_xml::name::{Namespace, ResolveResult};

use super::{FUNCTIONS, value};
use crate::rfc::record::{self, tag};
use crate::sim::format::append_xml;
use crate::sim::interface::{Parameter, Shape};
use crate::sim::layout::{self, Layout};
use crate::sim::reply::write_value;
use crate::sim::table::Table;

const MAX_DEPTH: usize = 40;

#[derive(Default)]
pub struct Node {
    /// As in ABAP.
    pub name: String,
    is_function: bool,
    text: String,
    children: Vec<Node>,
}

impl Node {
    /// The element in the body of an envelope, if it has the namespace of functions.
    pub fn function(xml: &[u8]) -> Option<Self> {
        let (mut reader, mut open) = (NsReader::from_str(str::from_utf8(xml).ok()?), vec![Self::default()]);
        reader.config_mut().expand_empty_elements = true;
        while open.len() < MAX_DEPTH {
            match reader.read_resolved_event().ok()? {
                (space, Event::Start(start)) => open.push(Self {
                    name: String::from_utf8_lossy(start.local_name().as_ref()).replace("_-", "/"),
                    is_function: space == ResolveResult::Bound(Namespace(FUNCTIONS.as_bytes())),
                    ..Self::default()
                }),
                (_, Event::End(_)) => {
                    let closed = open.pop()?;
                    open.last_mut()?.children.push(closed);
                }
                (_, Event::Text(text)) => open.last_mut()?.text += &text.decode().ok()?,
                (_, Event::GeneralRef(name)) => {
                    open.last_mut()?.text += &unescape(&format!("&{};", name.decode().ok()?)).ok()?;
                }
                (_, Event::Eof) => break,
                _ => {}
            }
        }
        let body = open.pop()?.children.pop()?.children.into_iter().find(|node| node.name == "Body")?;
        body.children.into_iter().find(|node| node.is_function)
    }

    fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|node| node.name == name)
    }

    fn to_xml(&self) -> String {
        let (name, mut content) = (self.name.replace('/', "_-"), String::new());
        append_xml(&mut content, if self.children.is_empty() { &self.text } else { "" });
        content.extend(self.children.iter().map(Self::to_xml));
        format!("<{name}>{content}</{name}>")
    }
}

/// `None` if a value does not fit its parameter. Exports are always returned, but tables only if they are named.
pub fn records(function: &Node, parameters: &[Parameter]) -> Option<Vec<u8>> {
    let mut records = Vec::new();
    let out = &mut records;
    record::write_text(out, tag::FUNCTION, &function.name);
    for &Parameter { class, name, ref shape, .. } in parameters {
        let given = function.child(name);
        if class == "E" || (class != "I" && given.is_some()) {
            record::write_text(out, tag::WANTED, name);
        }
        let Some(given) = given else { continue };
        let value = match shape {
            Shape::Structure(structure) if class == "T" => {
                let rows = given.children.iter().map(|item| row(structure, item)).collect::<Option<Vec<_>>>()?;
                record::write_text(out, tag::TABLE_NAME, name);
                record::write_numbers(
                    out,
                    tag::TABLE_SHAPE,
                    &[rows.first().map_or(0, Vec::len), rows.len()].map(|n| n as u32),
                );
                rows.iter().for_each(|row| record::write(out, tag::ROW, row));
                continue;
            }
            Shape::Structure(structure) => row(structure, given)?,
            &Shape::Elementary(code, bytes) if code != "h" => value::read(code, bytes, 0, &given.text)?,
            _ => {
                let document = given.to_xml();
                let parts = [(tag::XML_BRACKET, ""), (tag::XML_CHUNK, &document), (tag::XML_BRACKET, "")];
                parts.into_iter().for_each(|(tag, text)| record::write(out, tag, text.as_bytes()));
                continue;
            }
        };
        write_value(out, name, &value);
    }
    record::write(out, tag::END, &[]);
    Some(records)
}

fn row(structure: &Table, node: &Node) -> Option<Vec<u8>> {
    let fields = &structure.fields;
    let layout = Layout::of(fields);
    let mut row = vec![0; layout.width];
    for (field, &offset) in fields.iter().zip(&layout.offsets) {
        let ((code, bytes, _), text) = (layout::abap_type(field), node.child(&field.name).map_or("", |it| &it.text));
        let value = value::read(code, bytes, field.decimals, text)?;
        row[offset..][..bytes].iter_mut().zip(value).for_each(|(place, byte)| *place = byte);
    }
    Some(row)
}
