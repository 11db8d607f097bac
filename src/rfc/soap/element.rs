//! Finds the elements of an envelope without reading what they hold.
//!
//! An XML library would refuse the control characters that ABAP text can have.

use crate::rfc::xml::Cursor;

#[derive(Clone, Copy)]
pub struct Element<'a> {
    /// Without its prefix, which differs between releases.
    pub name: &'a str,
    /// What stands between its tags.
    pub content: &'a str,
    pub child_count: usize,
    /// From its content to the end of the text that it was found in.
    onward: &'a str,
    after: &'a str,
}

impl<'a> Element<'a> {
    /// The first element in `text`, if it is closed.
    pub fn first(text: &'a str) -> Option<Self> {
        let (mut depth, mut child_count, mut name, mut from) = (0, 0, "", 0);
        let mut brackets = memchr::memchr2_iter(b'<', b'>', text.as_bytes());
        loop {
            let start = brackets.find(|&at| text.as_bytes()[at] == b'<')?;
            let end = brackets.next()?;
            let tag = &text[start + 1..end];
            if tag.starts_with('!') {
                // SAP writes no CDATA or comments. To pass over one could lose text.
                return None;
            } else if tag.starts_with('?') {
                continue;
            } else if tag.starts_with('/') {
                depth = usize::checked_sub(depth, 1)?;
            } else {
                if depth == 0 {
                    (name, from) = (tag.split([' ', '\t', '\r', '\n', '/']).next()?.rsplit(':').next()?, end + 1);
                }
                child_count += usize::from(depth == 1);
                depth += usize::from(!tag.ends_with('/'));
            }
            if depth == 0 {
                let (content, after) = (&text[from..start.max(from)], &text[end + 1..]);
                let onward = if content.is_empty() { "<" } else { &text[from..] };
                return Some(Self { name, content, child_count, onward, after });
            }
        }
    }

    /// The elements that follow each other in `text`.
    pub fn all(mut text: &'a str) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::first(text).inspect(|element| text = element.after))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        Self::all(self.content)
    }

    pub fn child(self, name: &str) -> Option<Self> {
        self.children().find(|child| child.name.eq_ignore_ascii_case(name))
    }

    /// Its text up to any child, unescaped.
    pub fn text<'s>(self, scratch: &'s mut String) -> Result<&'s str, &'static str>
    where
        'a: 's,
    {
        Cursor::at(self.onward).text(scratch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_may_have_its_parents_name_a_prefix_or_no_content() {
        let text = "\u{feff}<?xml version=\"1.0\"?>\n<n0:DATA a=\"b/c\"><DATA> a &#38; b > c</DATA>\n<x:E /></n0:DATA>";
        let root = Element::first(text).unwrap();
        let child = |child: Element| format!("{}={}", child.name, child.text(&mut String::new()).unwrap());
        assert_eq!((root.name, root.child_count), ("DATA", 2));
        assert_eq!(root.children().map(child).collect::<Vec<_>>(), ["DATA= a & b > c", "E="]);
        assert!(Element::first("<WA><![CDATA[text]]></WA>").is_none());
        assert!((0..text.len()).filter_map(|end| text.get(..end)).all(|cut| Element::first(cut).is_none()));
    }
}
