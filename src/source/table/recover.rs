//! Gets the whole value of numbers that lost digits or their sign in a slot that was too narrow.

use std::collections::HashMap;

use arrow::array::{AsArray, Decimal128Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType as ArrowType, Decimal128Type};
use futures::future::try_join_all;

use super::access::Route;
use super::fetch::Group;
use super::join::Keys;
use super::page::Page;
use super::scan::Reader;
use crate::abap::{Comparison, Condition, DataType, Field, Replacement};
use crate::decode::{Fault, Stored};
use crate::source::Error;

/// What is left of a number that overflowed, such as `*91847608.00-`: its sign and its last digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Shape {
    negative: bool,
    /// Ten to the power of the number of digits that are left.
    step: i128,
}

fn remains(text: &str) -> Option<(Shape, i128)> {
    let digits = text.strip_prefix('*')?.trim_end_matches('-').replace('.', "");
    let shape = Shape { negative: text.ends_with('-'), step: 10_i128.checked_pow(digits.len() as u32)? };
    Some((shape, if digits.is_empty() { 0 } else { digits.parse().ok()? }))
}

impl Reader {
    /// Repairs the page's faults, or fails on the first that can't be. `false` means that it must be read again.
    pub async fn recover(&self, page: &mut Page, within: &Condition) -> Result<bool, Error> {
        let fields = self.scan.table.fields();
        let is_number = |field: &Field| {
            field.is_number() || matches!(field.data_type, DataType::DecFloat | DataType::ScaledDecFloat)
        };
        let faulty =
            page.columns.iter().filter(|&(&column, stored)| !stored.faults.is_empty() && is_number(&fields[column]));
        let columns: Vec<_> = faulty.map(|(&column, _)| column).collect();
        let came_in_lines = page.plan.calls() == 1 && page.plan.lead.route == Route::Lines;
        if !columns.is_empty() && !came_in_lines {
            if self.access.has_lines() {
                if !self.can_join(page)? {
                    self.read_whole_rows();
                    return Ok(false);
                }
                let group = Group { route: Route::Lines, columns };
                let answer = self.fetch(&group, within, 0, self.access.sorted).await?;
                let before: Vec<_> = group.columns.iter().map(|column| page.columns[column].clone()).collect();
                self.join(page, &group, Some(answer), true)?;
                for (column, before) in group.columns.iter().zip(before) {
                    page.columns.insert(*column, before.repaired_from(&page.columns[column])?);
                }
            } else if self.can_join(page)? {
                let repaired = try_join_all(columns.iter().map(|&column| self.search(page, column, within))).await?;
                page.columns.extend(columns.into_iter().zip(repaired));
            }
        }
        for (&column, stored) in &page.columns {
            if let Some(fault) = stored.faults.iter().find(|fault| page.present[fault.row]) {
                // A row that was changed or deleted during the search is not found by it.
                let was_searched = !self.access.has_lines() && remains(&fault.text).is_some();
                if was_searched && page.range.rereads == 0 {
                    page.range.rereads += 1;
                    return Ok(false);
                }
                return Err(self.not_whole(column, &page.keys, fault));
            }
        }
        Ok(true)
    }

    /// Finds the leading digits of overflowed numbers by asking which rows lie in ever narrower intervals. All of a
    /// page's rows are searched for at once.
    async fn search(&self, page: &Page, column: usize, within: &Condition) -> Result<Stored, Error> {
        let (field, stored) = (&self.scan.table.fields()[column], &page.columns[&column]);
        let group = Group { route: self.access.usual, columns: vec![column] };
        let mut shapes: HashMap<Shape, Vec<usize>> = HashMap::new();
        for fault in stored.faults.iter().filter(|_| field.is_comparable()) {
            if let Some((shape, _)) = remains(&fault.text) {
                shapes.entry(shape).or_default().push(fault.row);
            }
        }
        let mut found = HashMap::new();
        for (shape, rows) in shapes {
            let largest = if shape.negative { -field.limits().0 } else { field.limits().1 };
            // The digits found last are tried first: in a column of timestamps they are always the same.
            let mut guess = self.leading_digits.lock().get(&column).copied();
            let mut searches = vec![(rows, 0, largest / shape.step)];
            while let Some((rows, lowest, highest)) = searches.pop() {
                let tried = guess.take().filter(|guess| (lowest..=highest).contains(guess));
                let (from, to) = tried.map_or((lowest, lowest.midpoint(highest)), |guess| (guess, guess));
                let ends = [from * shape.step, ((to + 1) * shape.step - 1).min(largest)];
                let [low, high] = if shape.negative { [-ends[1], -ends[0]] } else { ends };
                let bound = |comparison, units| Condition::compare(&field.name, comparison, field.number_text(units));
                let between = [bound(Comparison::GreaterOrEqual, low), bound(Comparison::LessOrEqual, high)];
                // In a field with hardly any digits before the point even zero overflows, and a NULL reads as zero.
                let null = (low == 0).then(|| Condition::IsNull(field.name.clone()));
                let between = Condition::any([Condition::all(between)].into_iter().chain(null));
                let answer = self.fetch(&group, &Condition::all([within.clone(), between]), 0, false).await?;

                let places = page.keys.places_in(&Keys::new(&answer.keys, answer.count)?)?;
                let (inside, outside): (Vec<_>, Vec<_>) =
                    rows.into_iter().partition(|&row| (places[row] as usize) < answer.count);
                let next = if tried.is_some() { lowest } else { to + 1 };
                searches.extend((!outside.is_empty() && next <= highest).then_some((outside, next, highest)));
                if from < to {
                    searches.extend((!inside.is_empty()).then_some((inside, from, to)));
                    continue;
                }
                // The last digits come from the same answer as the first, so an update can't mix two values.
                let faults = &answer.values[0].faults;
                for row in inside {
                    let fault = faults.binary_search_by_key(&(places[row] as usize), |fault| fault.row);
                    if let Some((_, last)) =
                        fault.ok().and_then(|at| remains(&faults[at].text)).filter(|left| left.0 == shape)
                    {
                        found.insert(row, (from * shape.step + last) * if shape.negative { -1 } else { 1 });
                        self.leading_digits.lock().insert(column, from);
                    }
                }
            }
        }
        with_values(stored, field, &found)
    }

    /// The error for a value that no call gives whole.
    fn not_whole(&self, column: usize, keys: &Keys, fault: &Fault) -> Error {
        let field = &self.scan.table.fields()[column];
        let text: String = fault.text.chars().take(40).collect();
        let problem = match field.data_type {
            DataType::Date if self.scan.options.dates.invalid == Replacement::Error && text.len() <= 8 => format!(
                "'{text}' is not a date; set invalid_date_replacement to a date or \"null\", or converts_dates to false"
            ),
            _ if text.starts_with('?') => format!(
                "SAP sent '{}', whose separator may be a point or may group digits; leave the column out",
                &text[1..]
            ),
            DataType::Date | DataType::Time | DataType::UtcLong => {
                format!("SAP sent '{text}', which is not in the stored form; leave the column out")
            }
            _ => {
                let remedy = if self.access.has_lines() { "/SAPDS/RFC_READ_TABLE2" } else { "SAP Note 2246160" };
                format!("SAP sent '{text}', which is not the whole value; leave the column out, or ask for {remedy}")
            }
        };
        self.value_error(column, keys, fault.row, problem)
    }

    /// The error for a key that no call gives whole. Every read needs the key, whichever columns it selects.
    pub fn key_not_whole(&self, column: usize, fault: &Fault) -> Error {
        let (table, field) = (self.scan.table.name().into(), self.scan.table.fields()[column].name.clone());
        let remedy = match self.access.has_lines() {
            true => "select no string, RAW or FLTP column, so that ET_DATA is not needed",
            false => "ask for SAP Note 2246160",
        };
        let problem =
            format!("this is not the whole value as stored, and rows can't be told apart without it; {remedy}");
        Error::Value { table, key: format!("{field} '{}'", fault.text), field, problem }
    }

    pub fn value_error(&self, column: usize, keys: &Keys, row: usize, problem: String) -> Error {
        let table = &self.scan.table;
        let key = keys.describe(self.access.keys.iter().map(|&key| table.fields()[key].name.as_str()), row);
        Error::Value { table: table.name().into(), field: table.fields()[column].name.clone(), key, problem }
    }
}

/// A column of numbers with the given rows set, each in units of the last decimal.
fn with_values(stored: &Stored, field: &Field, found: &HashMap<usize, i128>) -> Result<Stored, Error> {
    if found.is_empty() {
        return Ok(stored.clone());
    }
    let wide = ArrowType::Decimal128(38, field.decimals as i8);
    let mut units = cast(&stored.array, &wide)?.as_primitive::<Decimal128Type>().values().to_vec();
    found.iter().for_each(|(&row, &value)| units[row] = value);
    let array = cast(&Decimal128Array::from(units).with_data_type(wide), stored.array.data_type())?;
    let faults = stored.faults.iter().filter(|fault| !found.contains_key(&fault.row)).cloned().collect();
    Ok(Stored { array, faults, lone_surrogates: 0 })
}
