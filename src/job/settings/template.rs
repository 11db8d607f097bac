//! Finds the `@Name` parameters and `#{ … }#` expressions in a text.

use crate::sql::script::parameter::{is_name, name_length};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Piece<'a> {
    Plain(&'a str),
    Parameter(&'a str),
    Expression(&'a str),
}

/// Only the expressions. In a condition or a query, the text around an `@` decides what it means.
pub(super) fn expressions(mut text: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some((before, inside)) = text.split_once("#{") {
        let length = expression_length(inside).ok_or("has a #{ without its }#, or a quote left open between them")?;
        pieces.extend([Piece::Plain(before), Piece::Expression(&inside[..length])]);
        text = &inside[length + 2..];
    }
    pieces.push(Piece::Plain(text));
    pieces.retain(|piece| *piece != Piece::Plain(""));
    Ok(pieces)
}

/// Up to the `}#` that stands in no literal of the expression's own.
fn expression_length(text: &str) -> Option<usize> {
    let (mut chars, mut quote) = (text.char_indices(), None);
    while let Some((at, c)) = chars.next() {
        match (c, quote) {
            ('}', None) if text[at..].starts_with("}#") => return Some(at),
            ('"' | '\'', None) => quote = Some(c),
            ('\\', Some(_)) => drop(chars.next()),
            _ if Some(c) == quote => quote = None,
            _ => {}
        }
    }
    None
}

/// The pieces of a plain setting. `@@` is one `@`, and `@{Name}` ends a name before more letters.
/// After a letter or digit, as in `abfss://container@account`, only a name that `is_known` is a parameter.
pub(super) fn pieces(text: &str, is_known: impl Fn(&str) -> bool) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    for piece in expressions(text)? {
        let Piece::Plain(mut rest) = piece else {
            pieces.push(piece);
            continue;
        };
        while let Some((before, after)) = rest.split_once('@') {
            let name = &after[..name_length(after)];
            let (piece, length) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
                Some((name, _)) => (Piece::Parameter(name.trim()), name.len() + 2),
                None if after.starts_with('@') => (Piece::Plain("@"), 1),
                None if name.is_empty() || (before.ends_with(char::is_alphanumeric) && !is_known(name)) => {
                    (Piece::Plain("@"), 0)
                }
                None => (Piece::Parameter(name), name.len()),
            };
            pieces.extend([Piece::Plain(before), piece]);
            rest = &after[length..];
        }
        pieces.push(Piece::Plain(rest));
    }
    pieces.retain(|piece| *piece != Piece::Plain(""));
    Ok(pieces)
}

/// The name in a quoted literal that holds nothing but `@Name`, and perhaps a pattern's `%` around it.
pub(super) fn quoted_parameter(literal: &str) -> Option<&str> {
    literal.trim_matches('%').strip_prefix('@').filter(|name| is_name(name))
}
