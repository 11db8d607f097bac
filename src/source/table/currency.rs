//! Moves the decimal point of amounts to where their currency has it.
//!
//! SAP stores an amount as a count of its currency's smallest unit and shows two decimals: 100 yen are `1.00`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType as ArrowType, Decimal128Type};
use arrow::error::ArrowError;

use super::Table;
use super::page::Page;
use super::scan::Reader;
use crate::abap::{DataType, MOST_CURRENCY_DECIMALS, ReadOptions, adjusted_amount_type};
use crate::source::filter::{Filter, Value, ValueSet};
use crate::source::{Currencies, Error};

/// The true amounts for stored ones, each in the currency beside it. A null currency gives null, unless the amount is zero.
pub fn adjust_amounts(
    amounts: &Decimal128Array,
    currencies: &StringArray,
    known: &Currencies,
) -> Result<ArrayRef, ArrowError> {
    let mut last = ("", Some(1000));
    let mut adjust = |units: Option<i128>, currency: Option<&'_ str>| {
        let (Some(units), Some(currency)) = (units, currency) else {
            return Ok(units.filter(|&units| units == 0));
        };
        if let Some((currency, &decimals)) = (currency != last.0).then(|| known.get_key_value(currency)).flatten() {
            last = (currency, MOST_CURRENCY_DECIMALS.checked_sub(decimals).map(|shift| 10_i128.pow(shift.into())));
        }
        let factor = if currency == last.0 { last.1 } else { Some(1000) };
        let adjusted =
            factor.and_then(|factor| units.checked_mul(factor)).filter(|units| units.abs() < 10_i128.pow(38));
        adjusted
            .map(Some)
            .ok_or_else(|| ArrowError::ComputeError(format!("an amount in {currency} needs too many digits")))
    };
    let adjusted: Decimal128Array =
        amounts.iter().zip(currencies).map(|(units, currency)| adjust(units, currency)).collect::<Result<_, _>>()?;
    Ok(Arc::new(adjusted.with_data_type(adjusted_amount_type(amounts.precision(), amounts.scale()))))
}

/// Where the currency of an amount is.
pub enum Currency {
    Beside(usize),
    /// In the row of another table whose key stands in fields of the same names here, as BKPF's does in BSEG.
    Elsewhere {
        table: Arc<Table>,
        column: usize,
        own_keys: Vec<usize>,
        its_keys: Vec<usize>,
    },
    /// Why it can't be had.
    Missing(String),
}

impl Currency {
    /// The currency of each amount in `columns` that `options` adjust.
    pub async fn of_all(
        table: &Table,
        columns: &[usize],
        options: &ReadOptions,
    ) -> Result<BTreeMap<usize, Self>, Error> {
        let mut currencies = BTreeMap::new();
        for &column in columns.iter().filter(|&&column| table.fields()[column].is_adjusted(options)) {
            currencies.insert(column, Self::of(table, column).await?);
        }
        Ok(currencies)
    }

    async fn of(own: &Table, column: usize) -> Result<Self, Error> {
        let field = &own.fields()[column];
        let Some((table, name)) = field.reference.as_ref().filter(|_| field.decimals == 2) else {
            return Ok(Self::Missing("it does not have two decimals and a currency field".into()));
        };
        let missing = Self::Missing(format!("its currency is in {table}.{name}, which these rows do not lead to"));
        let text_column = |table: &Table, name: &str| {
            table
                .column(name)
                .ok()
                .filter(|&column| matches!(table.fields()[column].data_type, DataType::Char | DataType::Numc))
        };
        if table == own.name() {
            return Ok(text_column(own, name).map_or(missing, Self::Beside));
        }
        let table = match own.system.table(table).await {
            Err(Error::UnknownTable { .. } | Error::Unreadable { .. }) => return Ok(missing),
            found => found?,
        };
        let keys = table.fields().iter().filter(|field| field.key && field.data_type != DataType::Client);
        let keys_in = |table: &Table| keys.clone().map(|key| text_column(table, &key.name)).collect::<Option<Vec<_>>>();
        Ok(match (text_column(&table, name), keys_in(own), keys_in(&table)) {
            (Some(column), Some(own_keys), Some(its_keys)) if !own_keys.is_empty() => {
                Self::Elsewhere { table: table.clone(), column, own_keys, its_keys }
            }
            _ => missing,
        })
    }

    /// The columns of the amount's own table that must be read to find it.
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Beside(column) => std::slice::from_ref(column),
            Self::Elsewhere { own_keys, .. } => own_keys,
            Self::Missing(_) => &[],
        }
    }
}

impl Reader {
    pub async fn adjust_amounts(&self, page: &mut Page) -> Result<(), Error> {
        let (rows, mut looked_up) = (page.keys.rows, HashMap::new());
        for (&column, currency) in &self.currencies {
            let field = &self.scan.table.fields()[column];
            let stored = &page.columns[&column];
            if stored.array.as_primitive::<Decimal128Type>().values().iter().all(|&units| units == 0) {
                let zero = Decimal128Array::from(vec![0]).with_data_type(field.arrow_type(&self.scan.options));
                page.columns.entry(column).and_modify(|stored| stored.array = Arc::new(zero));
                continue;
            }
            let own = currency.columns().iter().map(|column| page.columns[column].expanded(rows));
            let own = own.collect::<Result<Vec<_>, _>>()?;
            let (currencies, lack) = match currency {
                Currency::Beside(_) => (own[0].clone(), String::new()),
                Currency::Missing(reason) => (arrow::array::new_null_array(&ArrowType::Utf8, rows), reason.clone()),
                Currency::Elsewhere { table, column, its_keys, .. } => {
                    if !looked_up.contains_key(&field.reference) {
                        looked_up.insert(&field.reference, look_up(table, *column, its_keys, &own).await?);
                    }
                    (looked_up[&field.reference].clone(), format!("{} has no row with its currency", table.name()))
                }
            };
            let (amounts, known) = (stored.expanded(rows)?, self.scan.table.system.currencies().await?);
            let adjusted = adjust_amounts(amounts.as_primitive(), currencies.as_string(), &known)?;
            if let Some(row) = adjusted.nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
                let remedy = "turn adjust_currency_decimals off and use sap_amount(value, currency)";
                return Err(self.value_error(
                    column,
                    &page.keys,
                    row,
                    format!("the amount can't be adjusted: {lack}; {remedy}"),
                ));
            }
            page.columns.entry(column).and_modify(|stored| stored.array = adjusted);
        }
        Ok(())
    }
}

/// The value of `column` in the row of `table` that has each of `keys`, or null.
async fn look_up(
    table: &Arc<Table>,
    column: usize,
    key_columns: &[usize],
    keys: &[ArrayRef],
) -> Result<ArrayRef, Error> {
    fn key_at(keys: &[ArrayRef], row: usize) -> Vec<&str> {
        keys.iter().map(|keys| keys.as_string::<i32>().value(row)).collect()
    }
    let filter = Filter::all(key_columns.iter().zip(keys).map(|(&field, keys)| {
        let values = keys.as_string::<i32>().iter().flatten().map(|text| Value::Text(text.into()));
        Filter::Values { field, set: ValueSet::points(values) }
    }));
    let rows = 0..keys[0].len();
    let mut found: HashMap<_, Option<String>> = rows.clone().map(|row| (key_at(keys, row).join("\0"), None)).collect();
    let each = |batch: RecordBatch| {
        for (row, value) in batch.column(0).as_string::<i32>().iter().enumerate() {
            if let Some(slot) = found.get_mut(&key_at(&batch.columns()[1..], row).join("\0")) {
                *slot = value.map(String::from);
            }
        }
        Ok(())
    };
    table.look_through([&[column], key_columns].concat(), &filter, each).await?;
    Ok(Arc::new(rows.map(|row| found[&key_at(keys, row).join("\0")].as_deref()).collect::<StringArray>()))
}
