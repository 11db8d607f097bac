//! The distinct values of a column chunk.

use super::value::{Bounds, Source, Value};

/// Ids are 16 bits wide, and the last one marks a free slot.
const FREE: u16 = u16::MAX;
const MAX_BYTES: usize = 1 << 20;
/// A column does not repeat itself if it has this many values, and over this percentage of its filled rows had a new one.
const SAMPLES: [(usize, usize); 2] = [(1000, 99), (4096, 90)];
/// Where fewer than one in so many rows are filled, ids are cheaper than a blank or a zero for each.
const SELDOM: usize = 8;
/// A sparse table makes nearly every look-up end at its first slot.
const SLOTS_PER_ENTRY: usize = 4;
/// A table of so few values stays in the cache, and nearly all of them are in their first slot.
const FEW: usize = 128;
/// In a larger one, so many values are looked up together.
const STEP: usize = 64;

/// An open-addressing table on integer keys: a look-up is one multiplication and two loads.
pub struct Dictionary {
    slots: Vec<u16>,
    keys: Vec<u128>,
    /// The dictionary page, and where each entry ends in it.
    page: Vec<u8>,
    ends: Vec<u32>,
    lookups: usize,
    /// Those of a value that is neither empty nor zero.
    filled: usize,
}

impl Dictionary {
    pub fn new() -> Self {
        Self {
            slots: vec![FREE; SLOTS_PER_ENTRY],
            keys: Vec::new(),
            page: Vec::new(),
            ends: Vec::new(),
            lookups: 0,
            filled: 0,
        }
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
        distinct * SELDOM > self.lookups
            && SAMPLES.iter().any(|&(sample, percent)| distinct >= sample && distinct * 100 > self.filled * percent)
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
        if self.keys.len() <= FEW {
            let mut filled = 0;
            for (row, id) in ids.iter_mut().enumerate() {
                let value = value(row);
                let key = value.key();
                filled += usize::from(key != 0);
                *id = self.id_of(key, value, bounds);
            }
            self.filled += filled;
            return;
        }
        let mut keys = [0; STEP];
        for (start, ids) in (0..).step_by(STEP).zip(ids.chunks_mut(STEP)) {
            let (mut long, mut filled) = (0, 0);
            for (row, key) in keys[..ids.len()].iter_mut().enumerate() {
                let value = value(start + row);
                *key = value.key();
                long |= u64::from(value.long().is_some()) << row;
                filled += usize::from(*key != 0);
            }
            self.filled += filled;
            let mut open = self.guess(&keys, ids) | long;
            while open != 0 {
                let row = open.trailing_zeros() as usize;
                ids[row] = self.id_of(keys[row], value(start + row), bounds);
                open &= open - 1;
            }
        }
    }

    /// Takes the id in each key's first slot, and gives a bit for each that is wrong. The table has often left the cache
    /// since the last batch, and without a branch the processor waits for many of its lines at a time.
    #[inline(never)]
    fn guess(&self, keys: &[u128; STEP], ids: &mut [u16]) -> u64 {
        let (last_slot, last_id) = (self.slots.len() - 1, self.keys.len() - 1);
        assert!(last_slot < self.slots.len() && last_id < self.keys.len(), "so no look-up needs a check");
        for (id, &key) in ids.iter_mut().zip(keys) {
            *id = self.slots[hash(key) & last_slot];
        }
        let mut wrong = 0;
        for (id, key) in ids.iter_mut().zip(keys).rev() {
            let known = usize::from(*id).min(last_id);
            *id = known as u16;
            wrong = wrong << 1 | u64::from(self.keys[known] != *key);
        }
        wrong
    }

    #[inline(always)]
    fn id_of(&mut self, key: u128, value: impl Value, bounds: &mut Bounds) -> u16 {
        let last = self.slots.len() - 1;
        let mut slot = hash(key) & last;
        loop {
            let id = self.slots[slot];
            match self.keys.get(usize::from(id)) {
                Some(&known) if known == key && value.long().is_none_or(|long| self.holds(id, long)) => return id,
                Some(_) => slot = (slot + 1) & last,
                None => return self.insert(slot, key, value, bounds),
            }
            std::hint::cold_path();
        }
    }

    fn holds(&self, id: u16, long: &[u8]) -> bool {
        self.page[..self.ends[usize::from(id)] as usize].ends_with(long)
    }

    #[cold]
    fn insert(&mut self, slot: usize, key: u128, value: impl Value, bounds: &mut Bounds) -> u16 {
        let id = self.keys.len() as u16;
        bounds.include(value);
        value.put(&mut self.page);
        self.ends.push(self.page.len() as u32);
        self.keys.push(key);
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
