//! Parquet's hybrid of run lengths and bit packing, for dictionary ids and definition levels.

/// Bit-packed values come in groups of eight.
const GROUP: usize = 8;
/// The header of a bit-packed stretch of 63 groups, the most that one byte can count.
const FULL_HEADER: u8 = 63 << 1 | 1;

/// Looks for runs a group at a time, which takes one comparison for eight values.
#[derive(Default)]
pub struct Hybrid {
    width: usize,
    bytes: Vec<u8>,
    /// The position of the header of the bit-packed stretch that ends `bytes`.
    header: Option<usize>,
    run_value: u16,
    run_length: usize,
    /// Values that do not fill a group yet.
    tail: Vec<u16>,
}

impl Hybrid {
    /// For values of `width` bits, from 1 to 16.
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn extend(&mut self, mut values: &[u16]) {
        if !self.tail.is_empty() {
            let (head, rest) = values.split_at(values.len().min(GROUP - self.tail.len()));
            self.tail.extend_from_slice(head);
            let Ok(group) = <[u16; GROUP]>::try_from(&self.tail[..]) else { return };
            self.tail.clear();
            self.push_group(&group);
            values = rest;
        }
        let (groups, rest) = values.as_chunks();
        groups.iter().for_each(|group| self.push_group(group));
        self.tail.extend_from_slice(rest);
    }

    pub fn repeat(&mut self, value: u16, count: usize) {
        let head = count.min((GROUP - self.tail.len()) % GROUP);
        self.extend(&[value; GROUP][..head]);
        if count > head {
            self.push_run(value, count - head);
        }
    }

    /// Moves everything to `out`, and starts again.
    pub fn drain_into(&mut self, out: &mut Vec<u8>) {
        for value in std::mem::take(&mut self.tail) {
            self.push_run(value, 1);
        }
        self.end_run();
        self.header = None;
        out.append(&mut self.bytes);
    }

    #[inline(always)]
    fn push_group(&mut self, group: &[u16; GROUP]) {
        let half = |at: usize| group[at..at + 4].iter().rev().fold(0, |lanes, &value| lanes << 16 | u64::from(value));
        let (low, high) = (half(0), half(4));
        if (low ^ high) | (low ^ low.rotate_left(16)) == 0 {
            return self.push_run(group[0], GROUP);
        }
        self.end_run();
        match self.header {
            Some(at) if self.bytes[at] < FULL_HEADER => self.bytes[at] += 2,
            _ => {
                self.header = Some(self.bytes.len());
                self.bytes.push(1 << 1 | 1);
            }
        }
        let width = self.width;
        let squeeze = |lanes: u64| {
            const EVEN: u64 = 0x0000_ffff_0000_ffff;
            let pairs = lanes & EVEN | (lanes >> 16 & EVEN) << width;
            u128::from(pairs & 0xffff_ffff | (pairs >> 32) << (2 * width))
        };
        // Copying a fixed size and cutting back is faster than copying a variable one.
        let end = self.bytes.len() + width;
        self.bytes.extend_from_slice(&(squeeze(low) | squeeze(high) << (4 * width)).to_le_bytes());
        self.bytes.truncate(end);
    }

    #[inline(always)]
    fn push_run(&mut self, value: u16, length: usize) {
        if value != self.run_value {
            self.end_run();
            self.run_value = value;
        }
        self.run_length += length;
    }

    #[inline(always)]
    fn end_run(&mut self) {
        if self.run_length == 0 {
            return;
        }
        let mut header = std::mem::take(&mut self.run_length) << 1;
        while header >= 0x80 {
            self.bytes.push(header as u8 | 0x80);
            header >>= 7;
        }
        let [low, high] = self.run_value.to_le_bytes();
        self.bytes.extend_from_slice(&[header as u8, low]);
        if self.width > 8 {
            self.bytes.push(high);
        }
        self.header = None;
    }
}
