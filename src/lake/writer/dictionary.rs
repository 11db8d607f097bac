//! The distinct values of a column chunk.

use super::value::{Bounds, Source, Value};

/// Ids are 16 bits wide, and the last one marks a free slot.
const FREE: u16 = u16::MAX;
const MAX_BYTES: usize = 1 << 20;
/// A column does not repeat itself if it has this many values, and over this percentage of its rows had a new one.
const SAMPLES: [(usize, usize); 2] = [(1000, 99), (4096, 90)];
/// A sparse table makes nearly every look-up end at its first slot, which the processor predicts.
const SLOTS_PER_ENTRY: usize = 4;

/// An open-addressing table on integer keys: a look-up is one multiplication and two loads.
pub struct Dictionary {
    slots: Vec<u16>,
    keys: Vec<u128>,
    /// The dictionary page, and where each entry ends in it.
    page: Vec<u8>,
    ends: Vec<u32>,
    lookups: usize,
}

impl Dictionary {
    pub fn new() -> Self {
        Self { slots: vec![FREE; SLOTS_PER_ENTRY], keys: Vec::new(), page: Vec::new(), ends: Vec::new(), lookups: 0 }
    }

    /// Bits needed for an id.
    pub fn width(&self) -> usize {
        (self.keys.len().max(2) - 1).ilog2() as usize + 1
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.keys[..]) + size_of_val(&self.ends[..]) + self.page.len()
    }

    /// Whether there is room for `count` more values, and those so far have repeated enough to go on.
    pub fn pays_for(&self, count: usize) -> bool {
        !self.is_unique() && self.keys.len() + count <= usize::from(FREE) && self.page.len() < MAX_BYTES
    }

    pub fn is_unique(&self) -> bool {
        let distinct = self.keys.len();
        SAMPLES.iter().any(|&(sample, percent)| distinct >= sample && distinct * 100 > self.lookups * percent)
    }

    pub fn rows_to_judge(&self) -> Option<usize> {
        SAMPLES[0].0.next_power_of_two().checked_sub(self.lookups).filter(|&rows| rows > 0)
    }

    /// The number of entries and their PLAIN encoding.
    pub fn page(&self) -> (usize, &[u8]) {
        (self.keys.len(), &self.page)
    }

    /// Fills `ids` with those of `value(0..)`, which together stand for `rows` rows.
    #[inline(always)]
    pub fn intern<V: Value>(&mut self, ids: &mut [u16], rows: usize, value: impl Source<V>, bounds: &mut Bounds) {
        self.lookups += rows;
        let mut row = 0;
        while let Some((new, slot)) = self.look_up(ids, row, value) {
            ids[new] = self.insert(slot, value(new), bounds);
            row = new + 1;
        }
    }

    /// Fills `ids` from `start` up to the first new value, and returns its row and its slot.
    #[inline(never)]
    fn look_up<V: Value>(&self, ids: &mut [u16], start: usize, value: impl Fn(usize) -> V) -> Option<(usize, usize)> {
        let (slots, keys) = (&self.slots[..], &self.keys[..]);
        let last = slots.len().checked_sub(1)?;
        for (row, id) in (start..ids.len()).zip(&mut ids[start..]) {
            let value = value(row);
            let key = value.key();
            let mut slot = hash(key);
            *id = loop {
                let id = slots[slot & last];
                match keys.get(usize::from(id)) {
                    Some(&known) if known == key && value.long().is_none_or(|long| self.holds(id, long)) => break id,
                    Some(_) => slot += 1,
                    None => return Some((row, slot & last)),
                }
                std::hint::cold_path();
            };
        }
        None
    }

    fn holds(&self, id: u16, long: &[u8]) -> bool {
        self.page[..self.ends[usize::from(id)] as usize].ends_with(long)
    }

    #[inline(never)]
    fn insert(&mut self, slot: usize, value: impl Value, bounds: &mut Bounds) -> u16 {
        let id = self.keys.len() as u16;
        bounds.include(value);
        value.put(&mut self.page);
        self.ends.push(self.page.len() as u32);
        self.keys.push(value.key());
        self.slots[slot] = id;
        if self.keys.len() * SLOTS_PER_ENTRY > self.slots.len() {
            self.grow();
        }
        id
    }

    fn grow(&mut self) {
        let size = (self.slots.len() * 2).max(1024);
        self.slots = vec![FREE; size];
        for (id, &key) in self.keys.iter().enumerate() {
            let mut slot = hash(key) & (size - 1);
            while self.slots[slot] != FREE {
                slot = (slot + 1) & (size - 1);
            }
            self.slots[slot] = id as u16;
        }
    }
}

#[inline(always)]
fn hash(key: u128) -> usize {
    let product =
        u128::from(key as u64 ^ 0x243f_6a88_85a3_08d3) * u128::from((key >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15);
    ((product as u64 ^ (product >> 64) as u64) >> 32) as usize
}
