//! Pages in Atom, which a V2 service sends if it has no JSON.

use std::borrow::Cow;
use std::io::BufRead;

use quick_xml::Reader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};

use super::columns::Columns;
use super::{Links, PageError, entity_id};
use crate::abap::Edm;
use crate::decode::cells::Span;

/// Stands before the cells, since no span of a value may start at the very beginning.
const MARKUP: &[u8] = b"<>";

struct Feed<'a, 'b> {
    reader: Reader<&'b [u8]>,
    length: usize,
    columns: &'b mut Columns<'a>,
    /// The text of the block's cells.
    cells: Vec<u8>,
    /// The plain properties of the last entry. Entries nearly always repeat those of the one before, in the same order.
    shape: Vec<Known>,
}

/// A property with its tags. The opening one lacks its end.
struct Known {
    slot: usize,
    open: Vec<u8>,
    close: Vec<u8>,
}

pub fn read(body: &[u8], columns: &mut Columns<'_>) -> Result<Links, PageError> {
    let mut feed = Feed {
        reader: Reader::from_reader(body),
        length: body.len(),
        columns,
        cells: MARKUP.into(),
        shape: Vec::new(),
    };
    feed.reader.config_mut().expand_empty_elements = true;
    let root = feed.child()?.filter(|root| root.local_name().as_ref() == b"feed");
    let root = root.ok_or_else(|| PageError::Malformed("it is XML, but no Atom feed".into()))?;
    let mut links = Links { base: attribute(&root, b"base"), ..Links::default() };
    while let Some(element) = feed.child()? {
        match element.local_name().as_ref() {
            b"entry" => feed.entry()?,
            b"deleted-entry" => {
                let start = feed.cells.len();
                feed.cells.extend(attribute(&element, b"ref").unwrap_or_default().bytes());
                let id = Span::new(start, feed.cells.len());
                entity_id::fill_keys(&mut feed.cells, id, feed.columns);
                feed.columns.set_deleted()?;
                feed.skip(&element)?;
            }
            name => {
                match attribute(&element, b"rel").as_deref().filter(|_| name == b"link") {
                    Some("next") => links.next = attribute(&element, b"href"),
                    Some("delta") => links.delta = attribute(&element, b"href"),
                    _ => {}
                }
                feed.skip(&element)?;
                continue;
            }
        }
        if feed.columns.end_row() {
            feed.columns.take_block(&feed.cells, feed.reader.buffer_position() as f32 / body.len() as f32);
            feed.cells.truncate(MARKUP.len());
        }
    }
    feed.columns.take_block(&feed.cells, 1.0);
    Ok(links)
}

/// The characters that an event stands for, which is none for markup. `None` if they are not valid.
pub fn xml_text<'a>(event: &Event<'a>) -> Option<Cow<'a, str>> {
    match event {
        Event::Text(text) => text.xml10_content().ok(),
        Event::CData(text) => text.xml10_content().ok(),
        Event::GeneralRef(name) => match name.resolve_char_ref().ok()? {
            Some(character) => Some(character.to_string().into()),
            None => resolve_predefined_entity(&name.decode().ok()?).map(Into::into),
        },
        _ => Some("".into()),
    }
}

/// From after an element's name: its text, unless it is null, and what follows the element.
#[inline]
fn plain_element<'a>(bytes: &'a [u8], close: &[u8]) -> Option<(Option<&'a [u8]>, &'a [u8])> {
    match bytes {
        [b'>', rest @ ..] => {
            let (text, rest) = rest.split_at(memchr::memchr3(b'<', b'&', b'\r', rest)?);
            Some((Some(text), rest.strip_prefix(close)?))
        }
        [b'/', b'>', rest @ ..] => Some((Some(&[]), rest)),
        _ => Some((None, bytes.strip_prefix(br#" m:null="true"/>"#)?)),
    }
}

fn attribute(element: &BytesStart<'_>, name: &[u8]) -> Option<String> {
    let found = element.attributes().flatten().find(|attribute| attribute.key.local_name().as_ref() == name)?;
    Some(found.unescape_value().ok()?.into())
}

impl<'b> Feed<'_, 'b> {
    fn broken(&self) -> PageError {
        match self.reader.buffer_position() as usize {
            at if at >= self.length => PageError::CutOff,
            at => PageError::Malformed(format!("its XML is broken, or unlike its $metadata, near byte {at}")),
        }
    }

    fn event(&mut self) -> Result<Event<'b>, PageError> {
        self.reader.read_event().ok().filter(|event| *event != Event::Eof).ok_or_else(|| self.broken())
    }

    /// The next child of the open element, or `None` at its end.
    fn child(&mut self) -> Result<Option<BytesStart<'b>>, PageError> {
        loop {
            match self.event()? {
                Event::Start(element) => return Ok(Some(element)),
                Event::End(_) => return Ok(None),
                _ => {}
            }
        }
    }

    fn skip(&mut self, element: &BytesStart<'_>) -> Result<(), PageError> {
        self.reader.read_to_end(element.name()).map(drop).map_err(|_| self.broken())
    }

    /// The properties lie within `content`, or beside it in the entry of a medium.
    fn entry(&mut self) -> Result<(), PageError> {
        let mut depth = 1;
        while depth > 0 {
            match self.child()? {
                Some(element) if element.local_name().as_ref() == b"content" => depth += 1,
                Some(element) if element.local_name().as_ref() == b"properties" => self.properties(None)?,
                Some(element) => self.skip(&element)?,
                None => depth -= 1,
            }
        }
        Ok(())
    }

    fn properties(&mut self, parent: Option<usize>) -> Result<(), PageError> {
        let mut place = 0;
        loop {
            if parent.is_none() {
                place += self.known_properties(place);
            }
            let Some(element) = self.child()? else { return Ok(()) };
            let Some(slot) = self.columns.slot_of(parent, element.local_name().as_ref()) else {
                self.skip(&element)?;
                continue;
            };
            let (start, is_complex) =
                (self.cells.len(), matches!(self.columns.slots[slot].property.edm, Edm::Complex(_)));
            if parent.is_none() && !is_complex {
                if self.shape.get(place).is_none_or(|known| known.slot != slot) && place < self.columns.slots.len() {
                    let name = element.name().0;
                    let known = Known { slot, open: [b"<", name].concat(), close: [b"</", name, b">"].concat() };
                    self.shape.truncate(place);
                    self.shape.push(known);
                }
                place = self.shape.len().min(place + 1);
            }
            if attribute(&element, b"null").is_some_and(|is_null| is_null == "true") {
                self.columns.set_null(slot);
                self.skip(&element)?;
            } else if is_complex {
                *self.columns.block.cell(slot) = Span::new(start, start);
                self.properties(Some(slot))?;
            } else {
                self.text()?;
                *self.columns.block.cell(slot) = Span::new(start, self.cells.len());
            }
        }
    }

    /// Takes properties for as long as they come as `shape` expects from `place` on, and need no XML parser.
    fn known_properties(&mut self, place: usize) -> usize {
        let all = *self.reader.get_ref();
        let (mut rest, mut taken) = (all, 0);
        for Known { slot, open, close } in &self.shape[place..] {
            let start = self.cells.len();
            let Some((text, after)) = rest.strip_prefix(&open[..]).and_then(|rest| plain_element(rest, close)) else {
                break;
            };
            self.cells.extend_from_slice(text.unwrap_or_default());
            *self.columns.block.cell(*slot) = text.map_or(Span::NULL, |_| Span::new(start, self.cells.len()));
            (rest, taken) = (after, taken + 1);
        }
        self.reader.stream().consume(all.len() - rest.len());
        taken
    }

    fn text(&mut self) -> Result<(), PageError> {
        loop {
            match self.event()? {
                Event::End(_) => return Ok(()),
                Event::Start(_) => return Err(self.broken()),
                event => {
                    let text = xml_text(&event).ok_or_else(|| self.broken())?;
                    self.cells.extend_from_slice(text.as_bytes());
                }
            }
        }
    }
}
