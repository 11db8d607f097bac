//! The columns of a page while it is read. Each property that is wanted has a slot, and so has each part of a complex one.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, NullBufferBuilder, StructArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::DataType as ArrowType;
use arrow::util::display::array_value_to_string;
use hashbrown::HashMap;

use super::block::{BLOCK_ROWS, Block};
use super::{DecodedPage, PageError, PageSpec, values};
use crate::abap::{DataType, Edm, Property};
use crate::decode::builder::Builder;
use crate::decode::cells::Span;
use crate::decode::{Stored, present};

/// The rows for which room is taken on a guess.
const MOST_EXPECTED: usize = 1 << 17;
/// The characters of a value that an error shows.
const LONGEST_SHOWN: usize = 60;

pub struct Slot<'a> {
    pub property: &'a Property,
    /// The slots of a complex property's parts, by name.
    pub parts: HashMap<&'a [u8], usize>,
    shown: Option<Box<dyn Builder>>,
    stored: Option<Box<dyn Builder>>,
    /// Whether an empty cell is a value, and not a null.
    may_be_empty: bool,
    nulls: NullBufferBuilder,
    was_absent: bool,
}

pub struct Columns<'a> {
    pub spec: PageSpec<'a>,
    pub slots: Vec<Slot<'a>>,
    /// The slots of the entity's own properties, by name.
    pub own: HashMap<&'a [u8], usize>,
    pub block: Block,
    /// The rows that the builders have.
    rows: usize,
    deleted: Vec<usize>,
    lone_surrogates: Vec<(String, usize)>,
}

impl<'a> Columns<'a> {
    pub fn new(spec: PageSpec<'a>) -> Self {
        let (slots, own, deleted, lone_surrogates) = Default::default();
        let mut columns = Self { spec, slots, own, block: Block::new(0), rows: 0, deleted, lone_surrogates };
        for (place, property) in spec.properties.iter().enumerate() {
            let (is_shown, is_stored) = (spec.columns.contains(&place), spec.stored.contains(&place));
            if is_shown || is_stored {
                let slot = columns.add(property, is_shown, is_stored);
                columns.own.insert(property.field.name.as_bytes(), slot);
            }
        }
        Self { block: Block::new(columns.slots.len()), ..columns }
    }

    fn add(&mut self, property: &'a Property, is_shown: bool, is_stored: bool) -> usize {
        let parts = if let Edm::Complex(parts) = &property.edm { &parts[..] } else { &[] };
        let parts = parts.iter().map(|part| (part.field.name.as_bytes(), self.add(part, true, false))).collect();
        let builder = |as_key| values::builder(property, self.spec.options.dates, as_key);
        self.slots.push(Slot {
            property,
            parts,
            shown: is_shown.then(|| builder(false)).flatten(),
            stored: is_stored.then(|| builder(true)).flatten(),
            may_be_empty: matches!(property.edm, Edm::Text | Edm::Guid | Edm::Binary | Edm::Json | Edm::Complex(_)),
            nulls: NullBufferBuilder::new(0),
            was_absent: false,
        });
        self.slots.len() - 1
    }

    /// The slot of a part of the complex property in the slot `parent`, or of a property of the entity itself.
    pub fn slot_of(&self, parent: Option<usize>, name: &[u8]) -> Option<usize> {
        parent.map_or(&self.own, |parent| &self.slots[parent].parts).get(name).copied()
    }

    /// Notes that a property is null, and with it all its parts.
    pub fn set_null(&mut self, slot: usize) {
        fn set(slots: &[Slot<'_>], block: &mut Block, slot: usize) {
            *block.cell(slot) = Span::NULL;
            slots[slot].parts.values().for_each(|&part| set(slots, block, part));
        }
        set(&self.slots, &mut self.block, slot);
    }

    /// Marks the row being read as that of a deleted entity.
    pub fn set_deleted(&mut self) -> Result<(), PageError> {
        self.deleted.push(self.rows + self.block.rows);
        for slot in 0..self.slots.len() {
            let (cell, field) = (self.block.cell(slot), &self.slots[slot].property.field);
            if *cell == Span::ABSENT && field.key {
                return Err(PageError::Malformed(format!("a deleted entry does not tell its {}", field.name)));
            }
            *cell = if *cell == Span::ABSENT { Span::NULL } else { *cell };
        }
        Ok(())
    }

    /// Notes half of a UTF-16 pair in whichever cell of the block holds the byte `at`.
    pub fn note_lone_surrogate(&mut self, at: usize) {
        for (place, slot) in self.slots.iter().enumerate() {
            let row = self.block.slot(place).iter().position(|span| span.range().contains(&at));
            self.lone_surrogates.extend(row.map(|row| (slot.property.field.name.clone(), self.rows + row)));
        }
    }

    /// Ends a row. Tells whether the block is full, and must be [taken](Self::take_block).
    pub fn end_row(&mut self) -> bool {
        self.block.rows += 1;
        self.block.rows == BLOCK_ROWS
    }

    /// Hands the block's cells, which lie in `bytes`, to the builders. `share` is how much of the page has been read.
    pub fn take_block(&mut self, bytes: &[u8], share: f32) {
        let expected = (self.rows == 0).then(|| MOST_EXPECTED.min((self.block.rows as f32 / share * 1.1) as usize));
        for (place, slot) in self.slots.iter_mut().enumerate() {
            let spans = self.block.slot(place);
            for builder in [&mut slot.shown, &mut slot.stored].into_iter().flatten() {
                builder.gather(bytes, spans, expected);
            }
            let may_be_empty = slot.may_be_empty;
            let is_null = |span: &Span| !span.is_value() | (span.is_empty() & !may_be_empty);
            if !spans.iter().fold(false, |any, span| any | is_null(span)) {
                slot.nulls.append_n_non_nulls(spans.len());
                continue;
            }
            // Services leave out an empty collection, such as SAP's list of messages.
            slot.was_absent |= slot.property.edm != Edm::Json && spans.contains(&Span::ABSENT);
            // An unset date is subject to the date rules.
            if slot.property.edm != Edm::Date {
                spans.iter().for_each(|span| slot.nulls.append(!is_null(span)));
            }
        }
        self.rows += self.block.rows;
        self.block.clear();
    }

    pub fn finish(mut self) -> Result<DecodedPage, PageError> {
        let Self { rows, deleted, lone_surrogates, .. } = self;
        let mut page = DecodedPage { rows, deleted, lone_surrogates, ..DecodedPage::default() };
        let finish = |builder: &mut Option<Box<dyn Builder>>| builder.take().map(|builder| builder.finish());
        let built: Vec<_> =
            self.slots.iter_mut().map(|slot| [finish(&mut slot.shown), finish(&mut slot.stored)]).collect();
        check(&self.slots, &built)?;

        let (mut shown, mut stored) = (Vec::<Option<ArrayRef>>::new(), Vec::new());
        for (mut slot, [built, built_key]) in self.slots.into_iter().zip(built) {
            let (property, field) = (slot.property, &slot.property.field);
            page.absent.extend(slot.was_absent.then(|| field.name.clone()));
            let nulls = slot.nulls.finish();
            if let (Edm::Date | Edm::Time | Edm::Timestamp, Some(built)) = (&property.edm, &built) {
                page.temporal.push((field.clone(), built.array.clone()));
            }
            let array = match (&property.edm, built) {
                (Edm::Complex(parts), _) => {
                    let column = property.arrow_field(self.spec.options, &[]);
                    let ArrowType::Struct(fields) = column.data_type() else { unreachable!("it is complex") };
                    let parts = parts.iter().filter_map(|part| shown[slot.parts[part.field.name.as_bytes()]].clone());
                    Some(Arc::new(StructArray::new(fields.clone(), parts.collect(), None)) as ArrayRef)
                }
                (Edm::Boolean, Some(built)) => {
                    Some(cast(&built.array, &ArrowType::Boolean).expect("numbers have a truth"))
                }
                (_, built) => built.map(|built| present(field, &built.array, &self.spec.options.dates, |_, _| {})),
            };
            shown.push(array.map(|array| match nulls {
                None => array,
                Some(nulls) => {
                    let nulls = arrow::buffer::NullBuffer::union(array.nulls(), Some(&nulls));
                    make_array(array.to_data().into_builder().nulls(nulls).build().expect("only nulls were added"))
                }
            }));
            stored.push(built_key.map(|built| built.array));
        }
        let slot = |&place: &usize| self.own[self.spec.properties[place].field.name.as_bytes()];
        let shown = self.spec.columns.iter().filter_map(|place| shown[slot(place)].clone());
        page.columns = shown.chain(self.spec.stored.iter().filter_map(|place| stored[slot(place)].clone())).collect();
        Ok(page)
    }
}

/// Fails for the first cell that did not fit its column.
fn check(slots: &[Slot<'_>], built: &[[Option<Stored>; 2]]) -> Result<(), PageError> {
    let columns =
        || slots.iter().zip(built).flat_map(|(slot, pair)| pair.iter().flatten().map(|it| (slot.property, it)));
    let faults = columns().filter_map(|(property, built)| Some((property, built.faults.first()?)));
    let Some((property, fault)) = faults.min_by_key(|(_, fault)| fault.row) else { return Ok(()) };
    let keys = columns().filter(|(key, built)| key.field.key && built.faults.is_empty() && key.edm != Edm::Date);
    let keys = keys.filter_map(|(key, built)| {
        Some(format!("{} = '{}'", key.field.name, array_value_to_string(&built.array, fault.row).ok()?))
    });
    let key = Some(keys.collect::<Vec<_>>().join(", ")).filter(|key| !key.is_empty());
    let (field, text) = (&property.field, &fault.text[..fault.text.floor_char_boundary(LONGEST_SHOWN)]);
    let problem = match field.data_type {
        _ if text.contains(char::REPLACEMENT_CHARACTER) || property.edm == Edm::Text => "it is not valid UTF-8".into(),
        DataType::Packed => format!("{text:?} does not fit {}({}, {})", field.type_code, field.length, field.decimals),
        _ => format!("{text:?} is no value of the type {}", field.type_code),
    };
    let key = key.unwrap_or_else(|| format!("{} of the page", fault.row + 1));
    Err(PageError::Value { property: field.name.clone(), key, problem })
}
