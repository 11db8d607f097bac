//! Reads a block's dates, times and numbers side by side, in the lanes of the processor's vectors.
//!
//! Only the usual form of each is known here. Any other is left to its column's parser.

mod forms;
#[cfg(test)]
mod tests;

use multiversion::multiversion;

use self::forms::{Date, Number, Time};
use super::cells::{Cells, Span};
use super::digits::BLANKS;

/// Stands for a cell of another form.
pub const UNUSUAL: i64 = i64::MIN;
/// The cells whose words are gathered at a time.
const STEP: usize = 64;
/// The characters of a number that are read before its point, and from it on.
const WHOLE: usize = 24;
const REST: usize = 8;

#[derive(Clone, Copy)]
pub enum Usual {
    Date { keeps_9999: bool },
    Time,
    Number { scale: u8, limits: (i128, i128), doubtful_from: usize },
}

impl Usual {
    /// Sets `values` to one for each cell. Gives `None` if the slot is of no usual form, and else whether all cells are.
    pub fn read(self, cells: Cells<'_>, values: &mut Vec<i64>) -> Option<bool> {
        values.resize(cells.rows, 0);
        match self {
            Self::Date { keeps_9999 } => (cells.width <= 16).then(|| in_slots(cells, 0, Date { keeps_9999 }, values)),
            Self::Time => (cells.width <= 8).then(|| in_slots(cells, 0, Time, values)),
            Self::Number { scale, limits, doubtful_from } => {
                // Numbers are aligned to the right, so the first tells where the point of each is.
                let end = cells.cell(0).iter().rposition(u8::is_ascii_digit)? + 1;
                let point = end.checked_sub(fraction(scale)?)?;
                (point <= WHOLE && cells.width - point <= REST).then(|| {
                    let number = Number::new(scale, limits, doubtful_from.saturating_sub(end - point + 2));
                    in_slots(cells, point as isize - WHOLE as isize, number, values)
                })
            }
        }
    }

    /// The same for numbers that lie in a page of text, where their minus leads.
    pub fn gather(self, page: &[u8], spans: &[Span], values: &mut Vec<i64>) -> Option<bool> {
        let Self::Number { scale, limits, .. } = self else { return None };
        let (places, number) = (fraction(scale)?, Number::new(scale, limits, usize::MAX));
        values.resize(spans.len(), 0);
        let all_usual = read(
            #[inline(always)]
            |row: usize| {
                let cell = spans[row].range();
                let is_negative = page.get(cell.start) == Some(&b'-');
                let digits = cell.len().wrapping_sub(places + usize::from(is_negative));
                let window = page.get(cell.end.wrapping_sub(places + 16)..).and_then(<[u8]>::first_chunk::<24>);
                let Some(window) = window.filter(|window| (1..=16).contains(&digits) && window[16 - digits] != b' ')
                else {
                    return [0; 4];
                };
                let word = |place: usize, inside| within(window.as_chunks().0[place], inside);
                let (high, low) = (word(0, !first(16 - digits)), word(1, !first(8_usize.saturating_sub(digits))));
                [BLANKS, high, low, word(2, first(places)) ^ (number.minus * u64::from(is_negative))]
            },
            number,
            values,
        );
        Some(all_usual)
    }
}

/// The characters of the point and the decimals, if they leave room in their word for a sign.
fn fraction(scale: u8) -> Option<usize> {
    Some(usize::from(scale) + usize::from(scale > 0)).filter(|&places| places < REST)
}

/// Reads a value from `WORDS` words of eight characters, in which whatever lies outside the cell is blank.
trait Form<const WORDS: usize>: Copy {
    fn read(self, words: [u64; WORDS]) -> i64;
}

/// The words start `offset` characters into each cell.
fn in_slots<const WORDS: usize>(cells: Cells<'_>, offset: isize, form: impl Form<WORDS>, values: &mut [i64]) -> bool {
    let before = |characters: isize| first(characters.max(0) as usize);
    let inside: [u64; WORDS] = std::array::from_fn(|word| {
        let start = offset + 8 * word as isize;
        before(cells.width as isize - start) & !before(-start)
    });
    read(
        #[inline(always)]
        move |row: usize| {
            let (characters, mut words) = (cells.around(row, offset, 8 * WORDS).as_chunks().0, [0; WORDS]);
            for word in 0..WORDS {
                words[word] = within(characters[word], inside[word]);
            }
            words
        },
        form,
        values,
    )
}

/// Tells whether all cells are usual.
#[multiversion(targets("x86_64+avx512vbmi2+avx512vl+avx512dq+bmi2", "x86_64+avx2+bmi2"))]
fn read<const WORDS: usize, F: Form<WORDS>, W: Fn(usize) -> [u64; WORDS]>(
    words_of: W,
    form: F,
    values: &mut [i64],
) -> bool {
    let (mut words, mut are_usual) = ([[0; STEP]; WORDS], true);
    for (step, values) in values.chunks_mut(STEP).enumerate() {
        for row in 0..values.len() {
            for (words, word) in words.iter_mut().zip(words_of(step * STEP + row)) {
                words[row] = word;
            }
        }
        for (row, value) in (0..STEP).zip(values) {
            *value = form.read(std::array::from_fn(|word| words[word][row]));
            are_usual &= *value != UNUSUAL;
        }
    }
    are_usual
}

#[inline(always)]
fn within(characters: [u8; 8], inside: u64) -> u64 {
    u64::from_le_bytes(characters) & inside | BLANKS & !inside
}

/// The bits of a word's first `characters`.
#[inline(always)]
fn first(characters: usize) -> u64 {
    if characters < 8 { (1 << (8 * characters)) - 1 } else { u64::MAX }
}
