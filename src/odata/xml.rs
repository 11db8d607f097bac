//! A small XML document as a tree. Names are held without their prefixes.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;

const DEEPEST: usize = 100;
/// An element takes some thirty times the bytes of its shortest tag.
const MOST_ELEMENTS: usize = 1_000_000;

#[derive(Debug, Default)]
pub struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub text: String,
}

impl Element {
    /// `None` unless the document is whole.
    pub fn parse(xml: &[u8]) -> Option<Self> {
        let (mut reader, mut open) = (Reader::from_reader(xml), vec![Self::default()]);
        reader.config_mut().expand_empty_elements = true;
        let text = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
        let mut elements = 0;
        while open.len() < DEEPEST && elements <= MOST_ELEMENTS {
            match reader.read_event().ok()? {
                Event::Start(start) => {
                    let attributes = start.attributes().flatten().filter_map(|attribute| {
                        Some((text(attribute.key.local_name().as_ref()), attribute.unescape_value().ok()?.into()))
                    });
                    let (name, attributes) = (text(start.local_name().as_ref()), attributes.collect());
                    open.push(Self { name, attributes, ..Self::default() });
                    elements += 1;
                }
                Event::End(_) if open.len() == 2 => return open.pop(),
                Event::End(_) => {
                    let element = open.pop()?;
                    open.last_mut()?.children.push(element);
                }
                Event::Eof => break,
                Event::Text(text) => open.last_mut()?.text += &text.xml10_content().ok()?,
                Event::CData(text) => open.last_mut()?.text += &text.xml10_content().ok()?,
                Event::GeneralRef(name) => open.last_mut()?.text += &unescape(&format!("&{};", text(&name))).ok()?,
                _ => {}
            }
        }
        None
    }

    /// An attribute's value, or else nothing.
    pub fn get(&self, name: &str) -> &str {
        self.attributes.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The text of a child, or else nothing.
    pub fn text_of<'a>(&'a self, name: &'a str) -> &'a str {
        self.all(name).next().map_or("", |child| child.text.trim())
    }
}
