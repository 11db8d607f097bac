//! Pages in JSON: V2's `d.results` and V4's `value`.

use super::block::Block;
use super::columns::Columns;
use super::scanner::{Scanned, Scanner, Stop, short_string};
use super::{Links, PageError, entity_id};
use crate::abap::Edm;
use crate::decode::cells::{Span, same_bytes};

const NEXT_LINKS: [&str; 3] = ["__next", "@odata.nextLink", "@nextLink"];
const DELTA_LINKS: [&str; 3] = ["__delta", "@odata.deltaLink", "@deltaLink"];
/// How far from the end of a page its next link is looked for.
const LONGEST_TAIL: usize = 16 << 10;

/// What to do with a member's value.
#[derive(Clone, Copy)]
enum Step {
    Scalar(usize),
    Complex(usize),
    Json(usize),
    Skip,
    /// V2's `__metadata`.
    Metadata,
    Id,
    Context,
    Removed,
}

/// A member as the last object had it. Entities nearly always repeat the names of the one before, in the same order.
struct Member {
    /// All bytes between the value before and this member's.
    lead: Box<[u8]>,
    /// The first 32 of them, and a bit for each of those that there is.
    start: [[u8; 16]; 2],
    used: u32,
    step: Step,
}

impl Member {
    fn new(lead: &[u8], step: Step) -> Self {
        let start = [0, 16].map(|half| std::array::from_fn(|at| lead.get(half + at).copied().unwrap_or(0)));
        Self { lead: lead.into(), start, used: ((1_u64 << lead.len().min(32)) - 1) as u32, step }
    }

    #[inline(always)]
    fn starts(&self, bytes: &[u8]) -> bool {
        let Some(next) = bytes.first_chunk::<32>() else { return false };
        let same = |half: usize| same_bytes(&next.as_chunks().0[half], &self.start[half]) << (16 * half);
        (same(0) | same(1)) & self.used == self.used && (self.lead.len() <= 32 || bytes.starts_with(&self.lead))
    }
}

/// Takes short strings for as long as they come as `members` expects. Tells how many members and bytes that were.
#[inline(never)]
fn short_strings(members: &[Member], bytes: &[u8], mut at: usize, block: &mut Block) -> (usize, usize) {
    for (taken, member) in members.iter().enumerate() {
        let value = at + member.lead.len();
        let length = bytes.get(value..).and_then(|rest| short_string(rest.first_chunk()?));
        match (member.step, length) {
            (Step::Scalar(slot), Some(length)) if member.starts(&bytes[at..]) => {
                *block.cell(slot) = Span::new(value + 1, value + 1 + length);
                at = value + length + 2;
            }
            _ => return (taken, at),
        }
    }
    (members.len(), at)
}

struct Reader<'a, 'b> {
    scanner: Scanner<'b>,
    columns: &'b mut Columns<'a>,
    /// The members of the last entity, and then those of the last value in each complex slot.
    shapes: Vec<Vec<Member>>,
    links: Links,
    has_rows: bool,
    /// Where the id of the entity being read stands, and whether it is deleted.
    id: Option<usize>,
    is_deleted: bool,
    failure: Option<PageError>,
}

pub fn read(bytes: &mut [u8], start: usize, columns: &mut Columns<'_>) -> Result<Links, PageError> {
    let shapes = (0..=columns.slots.len()).map(|_| Vec::new()).collect();
    let (scanner, links) = (Scanner { bytes, lone_surrogates: Vec::new() }, Links::default());
    let mut reader =
        Reader { scanner, columns, shapes, links, has_rows: false, id: None, is_deleted: false, failure: None };
    let end = reader.envelope(start, true).map(|end| reader.scanner.skip_space(end));
    match end {
        Err(stop) => Err(reader.failure.unwrap_or(reader.scanner.error(stop))),
        Ok(end) if end < reader.scanner.bytes.len() => Err(reader.scanner.error(Stop(end))),
        Ok(_) if !reader.has_rows => Err(PageError::Malformed("it holds no list of entities".into())),
        Ok(_) => {
            reader.take_block(1.0);
            Ok(reader.links)
        }
    }
}

/// The next link, if it is the last thing in the page, where servers put it. The rows need not be read for this.
pub fn peek_next_link(body: &[u8]) -> Option<String> {
    let tail = &body[body.len().saturating_sub(LONGEST_TAIL)..];
    NEXT_LINKS.iter().find_map(|name| {
        let name = format!("\"{name}\"");
        let rest =
            tail[memchr::memmem::rfind(tail, name.as_bytes())? + name.len()..].trim_ascii().strip_prefix(b":")?;
        let rest = rest.strip_suffix(b"}")?.trim_ascii_end();
        serde_json::from_slice(rest.strip_suffix(b"}").unwrap_or(rest)).ok()
    })
}

impl Reader<'_, '_> {
    /// Calls `each` with the name of each member of an object, and the place of its value.
    fn members(&mut self, at: usize, mut each: impl FnMut(&mut Self, Span, usize) -> Scanned<usize>) -> Scanned<usize> {
        let mut item = self.scanner.next_item(self.scanner.expect(at, b'{')?, true, b'}')?;
        while item.0 {
            let (name, value) = self.scanner.name(item.1)?;
            let end = each(self, name, value)?;
            item = self.scanner.next_item(end, false, b'}')?;
        }
        Ok(item.1)
    }

    fn envelope(&mut self, at: usize, is_outermost: bool) -> Scanned<usize> {
        self.members(at, |reader, name, at| {
            let name = String::from_utf8_lossy(name.of(reader.scanner.bytes)).into_owned();
            let link = match (name.as_str(), reader.scanner.byte(at)?) {
                ("d", b'{') if is_outermost => return reader.envelope(at, false),
                ("d" | "results" | "value", b'[') => return reader.entities(at, false),
                ("__deleted", b'[') => return reader.entities(at, true),
                // V4 lets a server that fails half-way append its error.
                ("error", _) => {
                    let end = reader.scanner.skip(at)?;
                    let error = String::from_utf8_lossy(&reader.scanner.bytes[at..end]);
                    reader.failure = Some(PageError::Malformed(format!("it reports an error: {error:.500}")));
                    return Err(Stop(at));
                }
                (name, _) if NEXT_LINKS.contains(&name) => &mut reader.links.next,
                (name, _) if DELTA_LINKS.contains(&name) => &mut reader.links.delta,
                ("@odata.context" | "@context", _) => &mut reader.links.base,
                _ => return reader.scanner.skip(at),
            };
            let (text, end) = reader.scanner.scalar(at)?;
            *link = (!text.is_empty()).then(|| String::from_utf8_lossy(text.of(reader.scanner.bytes)).into());
            Ok(end)
        })
    }

    fn entities(&mut self, at: usize, are_deleted: bool) -> Scanned<usize> {
        self.has_rows = true;
        let mut item = self.scanner.next_item(at + 1, true, b']')?;
        while item.0 {
            (self.id, self.is_deleted) = (None, are_deleted);
            let end = self.object(item.1, None)?;
            if self.is_deleted {
                self.deleted_entity(item.1)?;
            }
            if self.columns.end_row() {
                self.take_block(end as f32 / self.scanner.bytes.len() as f32);
            }
            item = self.scanner.next_item(end, false, b']')?;
        }
        Ok(item.1)
    }

    fn take_block(&mut self, share: f32) {
        self.scanner.lone_surrogates.drain(..).for_each(|at| self.columns.note_lone_surrogate(at));
        self.columns.take_block(self.scanner.bytes, share);
    }

    #[cold]
    fn deleted_entity(&mut self, at: usize) -> Scanned<()> {
        if let Some(id) = self.id {
            let id = self.scanner.scalar(id)?.0;
            entity_id::fill_keys(self.scanner.bytes, id, self.columns);
        }
        self.failure = self.columns.set_deleted().err();
        if self.failure.is_some() { Err(Stop(at)) } else { Ok(()) }
    }

    /// Reads an entity, or the complex value in the slot `parent`.
    fn object(&mut self, at: usize, parent: Option<usize>) -> Scanned<usize> {
        let owner = parent.map_or(0, |slot| slot + 1);
        let mut shape = std::mem::take(&mut self.shapes[owner]);
        if self.scanner.byte(at)? != b'{' {
            return Err(Stop(at));
        }
        let (mut at, mut place) = (at + 1, 0);
        loop {
            let (taken, end) = short_strings(&shape[place..], self.scanner.bytes, at, &mut self.columns.block);
            (at, place) = (end, place + taken);
            let step = match shape.get(place) {
                Some(member) if member.starts(&self.scanner.bytes[at..]) => {
                    at += member.lead.len();
                    member.step
                }
                _ => {
                    let (has_more, item) = self.scanner.next_item(at, place == 0, b'}')?;
                    if !has_more {
                        at = item;
                        break;
                    }
                    let (name, value) = self.scanner.name(item)?;
                    let step = self.step_for(parent, name.of(self.scanner.bytes));
                    let member = Member::new(&self.scanner.bytes[at..value], step);
                    if place < shape.len() {
                        shape[place] = member
                    } else {
                        shape.push(member)
                    }
                    at = value;
                    step
                }
            };
            at = match step {
                Step::Scalar(slot) => {
                    let (cell, end) = self.scanner.scalar(at)?;
                    *self.columns.block.cell(slot) = cell;
                    end
                }
                _ => self.other_value(self.scanner.skip_space(at), step)?,
            };
            place += 1;
        }
        self.shapes[owner] = shape;
        Ok(at)
    }

    fn step_for(&self, parent: Option<usize>, name: &[u8]) -> Step {
        let unescaped = name.contains(&b'\\').then(|| serde_json::from_slice(&[b"\"", name, b"\""].concat()).ok());
        let unescaped: Option<String> = unescaped.flatten();
        let name = unescaped.as_ref().map_or(name, |name| name.as_bytes());
        match (self.columns.slot_of(parent, name), name) {
            (Some(slot), _) => match self.columns.slots[slot].property.edm {
                Edm::Complex(_) => Step::Complex(slot),
                Edm::Json => Step::Json(slot),
                _ => Step::Scalar(slot),
            },
            _ if parent.is_some() => Step::Skip,
            (_, b"__metadata") => Step::Metadata,
            (_, b"@odata.id" | b"@id" | b"id") => Step::Id,
            (_, b"@odata.context" | b"@context") => Step::Context,
            (_, b"@odata.removed" | b"@removed") => Step::Removed,
            _ => Step::Skip,
        }
    }

    #[inline(never)]
    fn other_value(&mut self, at: usize, step: Step) -> Scanned<usize> {
        match (step, self.scanner.byte(at)?) {
            (Step::Complex(slot) | Step::Json(slot), b'n') => self.columns.set_null(slot),
            (Step::Complex(slot), _) => {
                *self.columns.block.cell(slot) = Span::new(at, at);
                return self.object(at, Some(slot));
            }
            (Step::Json(slot), _) => {
                let end = self.scanner.skip(at)?;
                *self.columns.block.cell(slot) = Span::new(at, end);
                return Ok(end);
            }
            (Step::Metadata, b'{') => {
                return self.members(at, |reader, name, at| {
                    match name.of(reader.scanner.bytes) {
                        b"uri" | b"id" => reader.id = Some(at),
                        b"deleted" => reader.is_deleted |= reader.scanner.byte(at)? == b't',
                        _ => {}
                    }
                    reader.scanner.skip(at)
                });
            }
            (Step::Id, b'"') => self.id = Some(at),
            (Step::Context, b'"') => {
                let (context, end) = self.scanner.scalar(at)?;
                self.is_deleted |= context.of(self.scanner.bytes).ends_with(b"$deletedEntity");
                return Ok(end);
            }
            (Step::Removed, _) => self.is_deleted = true,
            _ => {}
        }
        self.scanner.skip(at)
    }
}
