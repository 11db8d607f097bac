//! Filters on the values that users see, and the conditions on stored values that SAP is sent for them.
//!
//! SAP must return every row that passes, and may return more: the caller filters again.

mod hints;
mod ordered;
mod ranges;
mod set;
mod text;

pub(super) use self::ordered::LAST_DAY_OF_9998;
pub use self::set::{Value, ValueSet};
use super::Table;
use crate::abap::{Condition, DataType, Field, LONGEST_LIST, ReadOptions};

/// Ranges of one field in one condition. More are sent as the one range that spans them.
const MOST_RANGES: usize = 100;
/// Values in a whole condition, well within what databases take in one statement.
const MOST_VALUES: usize = 1_500;

/// A filter with NOT moved down to its tests. Fields are named by their place in the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Values {
        field: usize,
        set: ValueSet,
    },
    /// SQL's LIKE, with a backslash as the escape.
    Like {
        field: usize,
        pattern: String,
    },
    /// A test that has no form in Open SQL, as text for the plan.
    Other(String),
}

/// What SAP is asked for.
#[derive(Clone, Debug, Default)]
pub struct Pushdown {
    /// No row passes two of these.
    pub conditions: Vec<Condition>,
    /// For each test that was left out, why.
    pub left_out: Vec<String>,
}

impl Filter {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    /// The conjunction. Tests of one field become one set, so that bounds which can't be sent alone are sent together.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, true)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(parts, false)
    }

    fn joined(parts: impl IntoIterator<Item = Self>, all: bool) -> Self {
        let flat = parts.into_iter().flat_map(|part| match (part, all) {
            (Self::All(inner), true) | (Self::Any(inner), false) => inner,
            (other, _) => vec![other],
        });
        let mut parts: Vec<Self> = Vec::new();
        for part in flat {
            let same_field = parts.iter_mut().find_map(|known| match (known, &part) {
                (Self::Values { field, set }, Self::Values { field: other, set: more }) if field == other => {
                    Some((set, more))
                }
                _ => None,
            });
            match same_field {
                Some((set, more)) => *set = set.combined(more, all),
                None => parts.push(part),
            }
        }
        match parts.len() {
            1 => parts.remove(0),
            _ if all => Self::All(parts),
            _ => Self::Any(parts),
        }
    }

    /// A guess at the most rows that pass, where the filter lists keys, or numbers such as those of documents.
    pub fn most_rows(&self, fields: &[Field]) -> Option<usize> {
        const IDENTIFIER_LENGTH: usize = 10;
        const ROWS_FOR_AN_IDENTIFIER: usize = 100;
        let listed = |column: usize| {
            self.conjuncts().iter().find_map(|part| match part {
                Self::Values { field, set } if *field == column => {
                    Some(set.texts().filter(|texts| !texts.contains(&""))?.len())
                }
                _ => None,
            })
        };
        let columns = |wanted: fn(&Field) -> bool| (0..fields.len()).filter(move |&column| wanted(&fields[column]));
        let keys: Option<Vec<_>> =
            columns(|field| field.key && field.data_type != DataType::Client).map(listed).collect();
        let by_key = keys.and_then(|counts| counts.into_iter().reduce(usize::saturating_mul));
        let by_identifier =
            columns(|field| field.length >= IDENTIFIER_LENGTH && field.padded_length().is_some()).filter_map(listed);
        by_identifier.map(|count| count * ROWS_FOR_AN_IDENTIFIER).chain(by_key).min()
    }

    pub(super) fn conjuncts(&self) -> &[Self] {
        if let Self::All(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// The conditions that find the rows of `table` that pass, under `options`. A long list of values is spread over
    /// up to `most_conditions`; one that is longer still is sent as a range.
    pub fn for_sap(&self, table: &Table, options: &ReadOptions, most_conditions: usize) -> Pushdown {
        let mut pushdown = Pushdown { conditions: vec![Condition::TRUE], left_out: Vec::new() };
        let mut values = 0;
        for part in self.conjuncts() {
            let can_spread = pushdown.conditions.len() == 1 && matches!(part, Self::Values { .. });
            let longest = LONGEST_LIST * if can_spread { most_conditions } else { 1 };
            let condition = part.condition(table, options, longest, &mut pushdown.left_out);
            let pieces = if can_spread { spread(condition) } else { vec![condition] };
            let count = pieces.iter().map(count_values).max().unwrap_or(0);
            if values + count > MOST_VALUES {
                pushdown.left_out.push(format!("a test of {count} values: the statement would be too long"));
                continue;
            }
            values += count;
            let both = |known: &Condition| {
                pieces.iter().map(|piece| Condition::all([known.clone(), piece.clone()])).collect::<Vec<_>>()
            };
            pushdown.conditions = pushdown.conditions.iter().flat_map(both).collect();
        }
        pushdown
    }

    fn condition(
        &self,
        table: &Table,
        options: &ReadOptions,
        longest_list: usize,
        left_out: &mut Vec<String>,
    ) -> Condition {
        let mut each = |parts: &[Self]| -> Vec<_> {
            parts.iter().map(|part| part.condition(table, options, LONGEST_LIST, left_out)).collect()
        };
        let target = |column: usize| Target {
            field: &table.fields()[column],
            may_be_null: table.may_be_null(column),
            takes_escape: table.takes_escape(),
            options,
            longest_list,
        };
        let (name, condition) = match self {
            Self::All(parts) => return Condition::all(each(parts)),
            Self::Any(parts) => return Condition::any(each(parts)),
            Self::Other(text) => (text.clone(), Err("Open SQL has no such test")),
            Self::Values { field, set } => (table.fields()[*field].name.to_lowercase(), target(*field).values(set)),
            Self::Like { field, pattern } => (table.fields()[*field].name.to_lowercase(), target(*field).like(pattern)),
        };
        condition.unwrap_or_else(|reason| {
            left_out.push(format!("{name}: {reason}"));
            Condition::TRUE
        })
    }
}

/// Cuts a long IN list into several. Whatever is ORed to the list matches none of its values, and goes with the first.
fn spread(condition: Condition) -> Vec<Condition> {
    let mut terms = if let Condition::Any(terms) = condition { terms } else { vec![condition] };
    let mut pieces = Vec::new();
    if let Some(Condition::In { field, values }) = terms.first_mut() {
        let rest = values.split_off(values.len().min(LONGEST_LIST));
        pieces.extend(rest.chunks(LONGEST_LIST).map(|values| Condition::one_of(field, values.into())));
    }
    pieces.insert(0, Condition::any(terms));
    pieces
}

fn count_values(condition: &Condition) -> usize {
    match condition {
        Condition::All(parts) | Condition::Any(parts) => parts.iter().map(count_values).sum(),
        Condition::Not(inner) => count_values(inner),
        Condition::In { values, .. } => values.len(),
        _ => 1,
    }
}

/// A condition, or the reason why there is none.
type Sent = Result<Condition, &'static str>;

/// The field that a test is on.
struct Target<'a> {
    field: &'a Field,
    may_be_null: bool,
    takes_escape: bool,
    options: &'a ReadOptions,
    longest_list: usize,
}

impl Target<'_> {
    fn check_comparable(&self) -> Result<(), &'static str> {
        match self.field.data_type {
            DataType::Client => Err("SAP takes no condition on the client"),
            _ if self.field.is_adjusted(self.options) => Err("the stored amount depends on the currency"),
            _ if !self.field.is_comparable() => Err("SAP can't safely be asked about this field"),
            _ => Ok(()),
        }
    }

    fn values(&self, set: &ValueSet) -> Sent {
        self.check_comparable()?;
        match self.field.data_type {
            DataType::Date if self.options.dates.converts => self.dates(set),
            DataType::Time => self.times(set),
            _ if self.field.is_number() => self.numbers(set),
            _ => self.texts(set),
        }
    }

    /// The database's NULL reads as the initial value, so it must be found wherever that `passes`.
    fn null_if(&self, passes: bool) -> Condition {
        let is_needed = passes && self.may_be_null;
        if is_needed { Condition::IsNull(self.field.name.clone()) } else { Condition::FALSE }
    }
}
