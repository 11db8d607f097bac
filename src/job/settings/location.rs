//! The keys `to` and `lake_root`.

use std::path::Path;

use super::Keys;
use super::template::Piece;
use crate::config::{ConfigError, Value, expand_home};
use crate::lake::Location;

/// A relative `to` starts at `lake_root`, and that at `folder`. With a `lake_root`, `to` defaults to the job's name.
pub(super) fn target(keys: &Keys, folder: &Path) -> Result<Location, ConfigError> {
    let parse = |key, text: &str, start: &Location| {
        let text = expand_home(text);
        Location::parse(&text.to_string_lossy(), start).map_err(|error| keys.error(key, format!("is refused: {error}")))
    };
    let folder = Location::local(folder).map_err(|error| keys.error("to", error))?;
    let root = filled(keys, "lake_root")?.map(|text| parse("lake_root", &text, &folder)).transpose()?;
    let name = keys.section.name();
    match (filled(keys, "to")?, root) {
        (Some(to), root) => parse("to", &to, &root.unwrap_or(folder)),
        (None, Some(root)) if is_name(name) => parse("to", name, &root),
        (None, _) => {
            Err(keys.error("to", format!("is missing; name a folder such as \"lake/{name}\", or a cloud URL")))
        }
    }
}

/// Whether `text` is one folder's name, in a path and in a URL.
fn is_name(text: &str) -> bool {
    !text.trim().trim_matches('.').is_empty() && !text.contains(|c: char| c.is_control() || "/\\?#%:@".contains(c))
}

/// A parameter may be the whole location or its first folders. Elsewhere it stays within one name.
fn filled(keys: &Keys, key: &str) -> Result<Option<String>, ConfigError> {
    let Some(entry) = keys.entry(key) else { return Ok(None) };
    let Value::Text(text) = &entry.value else { return Err(entry.error("takes a folder or a URL, in quotes")) };
    let (pieces, mut whole) = (keys.scope.pieces(text.trim(), entry)?, String::new());
    for (place, &piece) in pieces.iter().enumerate() {
        let part = keys.scope.piece(piece, entry)?.single().map_err(|problem| entry.error(problem))?;
        let is_root =
            place == 0 && pieces.get(1).is_none_or(|next| matches!(next, Piece::Plain(next) if next.starts_with('/')));
        match piece {
            Piece::Parameter(name) if part.trim().is_empty() || !(is_root || is_name(&part)) => {
                return Err(entry.error(format!("takes @{name} as part of a folder's name, which {part:?} cannot be")));
            }
            Piece::Expression(_) if part.split(['/', '\\']).any(|name| name == "..") => {
                return Err(entry.error(format!("gets {part:?} from an expression, which would leave its folder")));
            }
            // SAP's names such as /BIC/AZSALES00 must not lead to the root of the disk.
            Piece::Expression(_) if whole.is_empty() => whole += part.trim_start_matches('/'),
            Piece::Plain(_) if whole.is_empty() && place > 0 => whole += part.trim_start_matches('/'),
            _ => whole += &part,
        }
    }
    if whole.trim().is_empty() { Err(entry.error("comes out empty")) } else { Ok(Some(whole.trim().into())) }
}
