//! Cuts a read into shares for separate processes, from a few small samples of its keys.
//!
//! SAP can't tell where the middle of a table is without reading up to it. So each sample gives the density of the keys,
//! and the next is taken a stride further on. Strides grow with the rows behind them, which keeps the calls few at any
//! size. A wrong guess makes shares uneven; it never loses a row.

use std::collections::VecDeque;

use super::range::{Cut, Range};
use super::scan::{Reader, Scan};
use super::stride;
use crate::abap::Condition;
use crate::source::{Error, spawn};

const SAMPLE_ROWS: usize = 400;
/// A share is several ranges from all over the table, so that one wrong guess weighs little.
const RANGES_FOR_A_SHARE: usize = 4;
const MOST_SAMPLES_FOR_A_SHARE: usize = 64;

impl Scan {
    /// From one to `most` values for [`conditions`](Self::conditions), which together find each row of this read once.
    pub async fn shares(self, most: usize) -> Result<Vec<Vec<Condition>>, Error> {
        let conditions = match &self.conditions[..] {
            [only] if most > 1 && *only != Condition::FALSE => {
                let (whole, page_rows) = (Range::new(only.clone()), self.page_rows());
                spawn(async move {
                    let reader = Reader::new(Self { columns: Vec::new(), ..self }).await?;
                    let cuts = reader.cuts(&whole, most, page_rows).await?.into_iter();
                    let ranges =
                        whole.pieces(&cuts.filter_map(|key| reader.order.sendable_near(key)).collect::<Vec<_>>());
                    Ok::<Vec<_>, Error>(ranges.iter().map(|range| range.condition(&reader.order)).collect())
                })
                .await?
            }
            _ => self.conditions,
        };
        let count = most.min(conditions.len()).max(1);
        Ok((0..count).map(|share| conditions.iter().skip(share).step_by(count).cloned().collect()).collect())
    }
}

impl Reader {
    async fn cuts(&self, whole: &Range, shares: usize, page_rows: usize) -> Result<Vec<Cut>, Error> {
        // Each mark is a key, with the rows that are taken to lie between it and the next.
        let (mut marks, mut unknown, mut rows) = (Vec::new(), VecDeque::from([whole.clone()]), 0);
        for _ in 0..shares * MOST_SAMPLES_FOR_A_SHARE {
            let Some(range) = unknown.pop_front() else { break };
            let keys = self.sample(&range, SAMPLE_ROWS).await?;
            let (Some(first), Some(last)) = (keys.first(), keys.get(SAMPLE_ROWS - 1)) else { continue };
            if marks.is_empty() && self.is_scattered(whole, &keys).await? {
                return Ok((1..shares).map(|share| keys[share * SAMPLE_ROWS / shares].clone()).collect());
            }
            let stride = (rows / (RANGES_FOR_A_SHARE * shares)).saturating_sub(SAMPLE_ROWS);
            let (next, skipped) = self.ahead(&range, &keys, stride).unwrap_or((last.clone(), 0));
            marks.push((first.clone(), SAMPLE_ROWS + skipped));
            rows += SAMPLE_ROWS + skipped;
            let split =
                |key| self.order.sendable_near(key).filter(|cut| range.may_hold(cut)).map(|cut| range.split(&cut));
            unknown.extend(split(first.clone()).filter(|_| !self.access.sorted).map(|(before, _)| before));
            unknown.extend(split(next).map(|(_, after)| after));
        }
        // A range costs the calls of a page, so one is smaller only where a share would otherwise go empty.
        let size = (rows / (RANGES_FOR_A_SHARE * shares)).max(page_rows.min(rows / shares));
        let (mut cuts, mut behind) = (Vec::new(), 0);
        marks.sort();
        for (key, following) in marks {
            if behind >= (cuts.len() + 1) * size {
                cuts.push(key);
            }
            behind += following;
        }
        Ok(cuts)
    }

    /// The first keys of a range, or any of them where SAP does not sort.
    async fn sample(&self, range: &Range, rows: usize) -> Result<Vec<Cut>, Error> {
        let (keys_only, condition) = (self.plan()?.lead, range.condition(&self.order));
        let answer = self.fetch(&keys_only, &condition, rows, self.access.sorted).await?;
        let Some(keys) = self.keys_of(&answer, keys_only.route)? else { return Ok(Vec::new()) };
        let mut keys: Vec<_> = (0..keys.rows).map(|row| self.order.key_at(&keys.arrays, row)).collect();
        if !self.access.sorted {
            keys.sort();
        }
        Ok(keys)
    }

    /// Whether a full sample was drawn from all over the range, and so tells all there is to know.
    async fn is_scattered(&self, range: &Range, keys: &[Cut]) -> Result<bool, Error> {
        let quartile = |place: usize| self.order.sendable_near(keys[place * SAMPLE_ROWS / 4].clone());
        let (false, Some(low), Some(high)) = (self.access.sorted, quartile(1), quartile(3)) else { return Ok(false) };
        Ok(self.sample(&range.split(&low).1.split(&high).0, SAMPLE_ROWS).await?.len() == SAMPLE_ROWS)
    }

    /// A place about `rows` beyond a full sample, or fewer where the range ends, and how many that is.
    fn ahead(&self, range: &Range, keys: &[Cut], rows: usize) -> Option<(Cut, usize)> {
        const PART: usize = SAMPLE_ROWS / 4;
        let last = keys.last()?;
        // A gap in one part of the sample would lead far ahead, so the densest part counts.
        let guess = |rows: usize| {
            let from = |(place, part): (usize, &[Cut])| {
                let times = (rows + SAMPLE_ROWS - (place + 1) * PART) as f64 / (PART - 1) as f64;
                stride::beyond(&self.order, part.first()?, part.last()?, times)
            };
            let guesses = keys.chunks(PART).enumerate().filter_map(from);
            Some((guesses.filter(|cut| last < cut && range.may_hold(cut)).min()?, rows))
        };
        std::iter::successors(Some(rows), |rows| Some(rows / 2)).take_while(|&rows| rows >= PART).find_map(guess)
    }
}
