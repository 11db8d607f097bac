//! JSON's tokens, found in place.

use super::PageError;
use crate::decode::cells::{Span, same_bytes};

const DEEPEST: usize = 128;

/// Where a scan failed. It is one word, so that results stay in registers.
#[derive(Clone, Copy, Debug)]
pub struct Stop(pub usize);
pub type Scanned<T> = Result<T, Stop>;

/// The place of the first quote or backslash.
#[inline(always)]
fn first_mark(bytes: &[u8; 16]) -> Option<usize> {
    let marks = same_bytes(bytes, &[b'"'; 16]) | same_bytes(bytes, &[b'\\'; 16]);
    (marks != 0).then(|| marks.trailing_zeros() as usize)
}

/// The length of the text of a short string without escapes, which most values are.
#[inline(always)]
pub fn short_string(bytes: &[u8; 17]) -> Option<usize> {
    let [b'"', text @ ..] = bytes else { return None };
    first_mark(text).filter(|&length| text[length] == b'"')
}

/// Each method takes the place at which to read, and gives back the place after what it read.
pub struct Scanner<'a> {
    pub bytes: &'a mut [u8],
    /// Where U+FFFD has been written for half of a UTF-16 pair.
    pub lone_surrogates: Vec<usize>,
}

impl Scanner<'_> {
    pub fn error(&self, Stop(at): Stop) -> PageError {
        match at >= self.bytes.len() {
            true => PageError::CutOff,
            false => PageError::Malformed(format!("its JSON is broken, or unlike its $metadata, at byte {at}")),
        }
    }

    #[inline]
    pub fn byte(&self, at: usize) -> Scanned<u8> {
        self.bytes.get(at).copied().ok_or(Stop(at))
    }

    #[inline]
    pub fn skip_space(&self, mut at: usize) -> usize {
        while self.bytes.get(at).is_some_and(u8::is_ascii_whitespace) {
            at += 1;
        }
        at
    }

    pub fn expect(&self, at: usize, token: u8) -> Scanned<usize> {
        let at = self.skip_space(at);
        if self.byte(at)? == token { Ok(self.skip_space(at + 1)) } else { Err(Stop(at)) }
    }

    /// Steps to the next item of an array or object, or else past its `end`. Tells whether there is an item.
    pub fn next_item(&self, at: usize, is_first: bool, end: u8) -> Scanned<(bool, usize)> {
        let at = self.skip_space(at);
        match self.byte(at)? {
            byte if byte == end => Ok((false, at + 1)),
            _ if is_first => Ok((true, at)),
            _ => Ok((true, self.expect(at, b',')?)),
        }
    }

    /// A member's name as it is written, and the place of its value.
    pub fn name(&self, at: usize) -> Scanned<(Span, usize)> {
        if self.byte(at)? != b'"' {
            return Err(Stop(at));
        }
        let end = self.string_end(at + 1)?;
        Ok((Span::new(at + 1, end), self.expect(end + 1, b':')?))
    }

    /// The next quote or backslash.
    #[inline]
    fn mark(&self, at: usize) -> Scanned<usize> {
        if let Some(offset) = self.bytes.get(at..).and_then(|rest| first_mark(rest.first_chunk()?)) {
            return Ok(at + offset);
        }
        let found = self.bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest));
        found.map(|offset| at + offset).ok_or(Stop(self.bytes.len()))
    }

    /// The closing quote of the string whose text starts at `at`.
    #[inline]
    fn string_end(&self, mut at: usize) -> Scanned<usize> {
        loop {
            at = self.mark(at)?;
            if self.bytes[at] == b'"' {
                return Ok(at);
            }
            at += 2;
        }
    }

    /// The text of a string, number or truth value, with its escapes undone.
    pub fn scalar(&mut self, at: usize) -> Scanned<(Span, usize)> {
        if self.byte(at)? != b'"' {
            return self.bare(at);
        }
        let end = self.mark(at + 1)?;
        if self.bytes[end] == b'"' { Ok((Span::new(at + 1, end), end + 1)) } else { self.escaped(at + 1, end) }
    }

    fn bare(&mut self, at: usize) -> Scanned<(Span, usize)> {
        let rest = &self.bytes[at..];
        let length = match rest {
            [b'n', b'u', b'l', b'l', ..] => return Ok((Span::NULL, at + 4)),
            [b't', b'r', b'u', b'e', ..] => 4,
            [b'f', b'a', b'l', b's', b'e', ..] => 5,
            [b'0'..=b'9' | b'-', ..] => {
                let is_numeric = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
                rest.iter().take_while(is_numeric).count()
            }
            [byte, ..] if byte.is_ascii_whitespace() => return self.scalar(self.skip_space(at)),
            _ if [&b"null"[..], b"true", b"false"].iter().any(|word| word.starts_with(rest)) => {
                return Err(Stop(self.bytes.len()));
            }
            _ => return Err(Stop(at)),
        };
        Ok((Span::new(at, at + length), at + length))
    }

    /// Rewrites a string in its own room, which is enough: no escape is shorter than what it stands for.
    fn escaped(&mut self, mut start: usize, mut read: usize) -> Scanned<(Span, usize)> {
        let mut written = read;
        // Gateway escapes both slashes of a date, and nothing need move for those.
        if read == start && self.byte(read + 1)? == b'/' {
            (start, read) = (start + 1, self.mark(read + 2)?);
            written = read;
            if self.bytes[read..].starts_with(b"\\/\"") {
                self.bytes[read] = b'/';
                return Ok((Span::new(start, read + 1), read + 3));
            }
        }
        while self.bytes[read] == b'\\' {
            let (character, after) = self.escape(read + 1)?;
            // ABAP cuts text between any two units, even those of one character.
            self.lone_surrogates.extend(character.is_none().then_some(written));
            let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
            written += character.encode_utf8(&mut self.bytes[written..]).len();
            read = self.mark(after)?;
            self.bytes.copy_within(after..read, written);
            written += read - after;
        }
        Ok((Span::new(start, written), read + 1))
    }

    fn escape(&self, at: usize) -> Scanned<(Option<char>, usize)> {
        let unit = |at: usize| {
            let mut unit = [0; 2];
            let digits = self.bytes.get(at..at + 4).ok_or(Stop(self.bytes.len()))?;
            hex::decode_to_slice(digits, &mut unit).map(|()| u16::from_be_bytes(unit)).map_err(|_| Stop(at))
        };
        let character = match self.byte(at)? {
            plain @ (b'"' | b'\\' | b'/') => plain.into(),
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'b' => '\x08',
            b'f' => '\x0c',
            b'u' => {
                let first = unit(at + 1)?;
                let second = self.bytes[at + 5..].starts_with(b"\\u").then(|| unit(at + 7)).transpose()?;
                let decoded = char::decode_utf16([first].into_iter().chain(second)).next().and_then(Result::ok);
                return Ok((decoded, at + 6 * decoded.map_or(1, char::len_utf16) - 1));
            }
            _ => return Err(Stop(at)),
        };
        Ok((Some(character), at + 1))
    }

    /// Steps over any value, and leaves it as it is.
    pub fn skip(&mut self, at: usize) -> Scanned<usize> {
        self.skip_within(self.skip_space(at), 0)
    }

    fn skip_within(&mut self, mut at: usize, depth: usize) -> Scanned<usize> {
        let end = match self.byte(at)? {
            b'"' => return Ok(self.string_end(at + 1)? + 1),
            b'{' if depth < DEEPEST => b'}',
            b'[' if depth < DEEPEST => b']',
            _ => return Ok(self.bare(at)?.1),
        };
        let mut item = self.next_item(at + 1, true, end)?;
        while item.0 {
            at = if end == b'}' { self.name(item.1)?.1 } else { item.1 };
            at = self.skip_within(at, depth + 1)?;
            item = self.next_item(at, false, end)?;
        }
        Ok(item.1)
    }
}
