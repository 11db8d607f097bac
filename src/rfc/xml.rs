//! The XML in which deep parameters travel: elements and text, with no declaration and no attributes.
//!
//! It is read here and not by an XML library, because ABAP text can hold characters that XML forbids.

use std::fmt::Write;

use super::RfcError;

/// Passes on the `LINE` of each row of `RFC_READ_TABLE`'s `ET_DATA`, unescaped and untrimmed.
pub fn for_each_line(xml: &[u8], mut each: impl FnMut(&str)) -> Result<(), RfcError> {
    let mut read = || {
        let (mut cursor, mut scratch) = (Cursor::new(xml)?, String::new());
        let root = cursor.open().ok_or(MISPLACED)?;
        while cursor.skip("<item><LINE>") || cursor.open_row(root)? {
            each(cursor.text(&mut scratch)?);
            if !cursor.skip("</LINE></item>") {
                cursor.close("LINE")?;
                cursor.close("item")?;
            }
        }
        cursor.finish()
    };
    read().map_err(|problem| RfcError::corrupt("ET_DATA", problem))
}

/// The parameter that a document is the value of.
pub(super) fn root_name(xml: &[u8]) -> Option<String> {
    let start_tag = &xml[..=memchr::memchr(b'>', xml)?];
    Cursor::new(start_tag).ok()?.open().map(abap_name)
}

pub(super) const MISPLACED: &str = "its XML has a tag missing or out of place";

/// A position in a document.
pub(super) struct Cursor<'a> {
    rest: &'a str,
    /// The element just opened has the form `<NAME/>`.
    in_empty: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(xml: &'a [u8]) -> Result<Self, &'static str> {
        str::from_utf8(xml).map(Self::at).map_err(|_| "its XML is not UTF-8")
    }

    pub fn at(rest: &'a str) -> Self {
        Self { rest, in_empty: false }
    }

    /// Enters the element that starts here, if one does.
    pub fn open(&mut self) -> Option<&'a str> {
        let tag =
            self.rest.trim_ascii_start().strip_prefix('<').filter(|tag| !self.in_empty && !tag.starts_with('/'))?;
        let name;
        (name, self.rest) = tag.split_once('>')?;
        self.in_empty = name.ends_with('/');
        Some(name.trim_end_matches(['/', ' ']))
    }

    pub fn close(&mut self, name: &str) -> Result<(), &'static str> {
        if !std::mem::take(&mut self.in_empty) {
            let tag = self.rest.trim_ascii_start().strip_prefix("</");
            self.rest = tag.and_then(|tag| tag.strip_prefix(name)?.strip_prefix('>')).ok_or(MISPLACED)?;
        }
        Ok(())
    }

    /// The text up to the next tag. It is copied to `scratch` only if it has escapes.
    pub fn text<'s>(&mut self, scratch: &'s mut String) -> Result<&'s str, &'static str>
    where
        'a: 's,
    {
        scratch.clear();
        while !self.in_empty {
            let (plain, rest) = self.rest.split_at(memchr::memchr2(b'<', b'&', self.rest.as_bytes()).ok_or(MISPLACED)?);
            self.rest = rest;
            let escape = rest.strip_prefix('&');
            if escape.is_none() && scratch.is_empty() {
                return Ok(plain);
            }
            scratch.push_str(plain);
            let Some(escape) = escape else { break };
            let letter;
            (letter, self.rest) = unescape(escape).ok_or("its XML has an unknown escape")?;
            scratch.push(letter);
        }
        Ok(scratch)
    }

    pub fn finish(&self) -> Result<(), &'static str> {
        self.rest.trim_ascii().is_empty().then_some(()).ok_or(MISPLACED)
    }

    /// Steps over exactly these tags. The quick way for rows as SAP writes them.
    fn skip(&mut self, tags: &str) -> bool {
        let rest = self.rest.strip_prefix(tags).filter(|_| !self.in_empty);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    /// Enters the next row's `LINE`, or else leaves the table.
    fn open_row(&mut self, table: &str) -> Result<bool, &'static str> {
        match self.open() {
            None => self.close(table).map(|()| false),
            Some("item") if self.open() == Some("LINE") => Ok(true),
            Some(_) => Err(MISPLACED),
        }
    }
}

/// The character of the escape whose `&` stood before `text`, and what follows it.
fn unescape(text: &str) -> Option<(char, &str)> {
    let (name, rest) = text.split_once(';')?;
    let letter = match name {
        "amp" => '&',
        "lt" => '<',
        "gt" => '>',
        "quot" => '"',
        "apos" => '\'',
        _ => char::from_u32(match name.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        })?,
    };
    Some((letter, rest))
}

/// Appends text, with the decimal escapes that SAP's own library writes.
pub(super) fn escape(out: &mut String, text: &str) {
    for letter in text.chars() {
        match letter {
            '&' | '<' | '>' | '"' | '\'' | '\0'..='\x1f' => _ = write!(out, "&#{};", u32::from(letter)),
            _ => out.push(letter),
        }
    }
}

/// An ABAP name as an element's: `/` becomes `_-`, and other characters that XML forbids there `_--` and their code.
pub(super) fn element_name(name: &str) -> String {
    let escaped = name.chars().enumerate().map(|(index, letter)| match letter {
        '/' => "_-".into(),
        '0'..='9' if index > 0 => letter.into(),
        _ if letter == '_' || letter.is_alphabetic() => letter.into(),
        _ => format!("_--{:02X}", u32::from(letter)),
    });
    escaped.collect()
}

pub(super) fn abap_name(element: &str) -> String {
    let mut pieces = element.split("_-");
    let mut name = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code = piece.strip_prefix('-').and_then(|piece| piece.split_at_checked(2));
        let escaped = code.and_then(|(code, rest)| Some((char::from(u8::from_str_radix(code, 16).ok()?), rest)));
        let (letter, rest) = escaped.unwrap_or(('/', piece));
        name.push(letter);
        name.push_str(rest);
    }
    name
}
