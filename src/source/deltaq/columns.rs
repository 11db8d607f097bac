//! The records of one segment as record batches.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType as ArrowType, Field as ArrowField, Schema, SchemaRef};

use super::Extraction;
use super::layout::Layout;
use crate::abap::{DataType, Field, ReadOptions, metadata};
use crate::decode::{ColumnSpec, FixedDecoder, Replaced, Slot, Stored, present};
use crate::source::batches::{self, Constants};
use crate::source::{BATCH_ROWS, Currencies, Error, Report, Tally, adjust_amounts};

/// The columns that `serialization_info` adds. Together they identify a row, and a higher packet or row is newer.
pub const SERIALIZATION: [&str; 3] = ["requestid", "datapackageid", "rowcounter"];

/// Which fields of a record become which columns.
pub struct Columns {
    pub layout: Layout,
    pub schema: SchemaRef,
    source: String,
    /// What is decoded, and whether as stored text: the columns, then the currencies of adjusted amounts.
    decoded: Vec<(Field, Slot, bool)>,
    /// How many of them are shown as users see them, and how many in all.
    presented: usize,
    shown: usize,
    currencies: Option<Arc<Currencies>>,
    options: ReadOptions,
    constants: Constants,
    tally: Arc<Tally>,
    report: Arc<Report>,
}

impl Extraction {
    /// The schema of `fields`, then of `stored` as SAP stores them, then of any serialization info.
    pub(super) fn schema_of(&self, fields: &[&Field], stored: &[&Field]) -> SchemaRef {
        let system = [(metadata::SYSTEM, self.datasource.partner.system.name())];
        let own = fields.iter().map(|field| field.arrow_field(&self.options, &system));
        let added = SERIALIZATION.into_iter().zip([ArrowType::Utf8, ArrowType::Int32, ArrowType::Int32]);
        let added =
            added.filter(|_| self.settings.serialization_info).map(|(name, it)| ArrowField::new(name, it, true));
        Arc::new(Schema::new(Vec::from_iter(own.chain(stored.iter().map(|field| field.stored_field())).chain(added))))
    }

    pub(super) async fn columns(
        &self,
        layout: &Layout,
        fields: &[&Field],
        stored: &[&Field],
    ) -> Result<Columns, Error> {
        let all = &self.datasource.fields;
        let currency_of = |amount: &&Field| {
            let name = &amount.reference.as_ref().filter(|_| amount.decimals == 2)?.1;
            all.iter().find(|field| field.name == *name && field.data_type == DataType::Char)
        };
        let mut currencies = Vec::new();
        for amount in fields.iter().filter(|field| field.is_adjusted(&self.options)) {
            currencies.push(currency_of(amount).ok_or_else(|| Error::Unreadable {
                table: self.datasource.name.clone(),
                reason: format!(
                    "it does not have the currency of {}; turn adjust_currency_decimals off and use \
                     sap_amount(value, currency)",
                    amount.name
                ),
            })?);
        }
        let mut decoded = Vec::new();
        for (fields, as_key) in [(fields, false), (stored, true), (&currencies, false)] {
            for &field in fields {
                let lacking = || self.obsolete(&format!("a segment of its transfer structure lacks {}", field.name));
                decoded.push((field.clone(), layout.slot(&field.name).ok_or_else(lacking)?, as_key));
            }
        }
        Ok(Columns {
            layout: layout.clone(),
            schema: self.schema_of(fields, stored),
            source: self.datasource.name.clone(),
            decoded,
            presented: fields.len(),
            shown: fields.len() + stored.len(),
            currencies: if currencies.is_empty() {
                None
            } else {
                Some(self.datasource.partner.system.currencies().await?)
            },
            options: self.options,
            constants: Constants::default(),
            tally: self.tally.clone(),
            report: self.datasource.partner.system.report.clone(),
        })
    }
}

impl Columns {
    /// A decoder for up to `rows` records, back to back.
    pub fn decoder(&self, rows: usize) -> FixedDecoder {
        let spec = |field, as_key| ColumnSpec { as_key, ..ColumnSpec::new(field, self.options.dates) };
        FixedDecoder::new(
            2 * self.layout.width(),
            rows,
            self.decoded.iter().map(|(field, slot, it)| (*slot, spec(field, *it))),
        )
    }

    /// The batches of a packet's `rows` records.
    pub fn batches(
        &self,
        stored: Vec<Stored>,
        rows: usize,
        request: &str,
        packet: u64,
    ) -> Result<Vec<RecordBatch>, Error> {
        let (mut columns, mut currencies) = (Vec::<(ArrayRef, bool)>::new(), stored[self.shown..].iter());
        for (index, (column, (field, ..))) in stored.iter().zip(&self.decoded).take(self.shown).enumerate() {
            if let Some(fault) = column.faults.first() {
                let key = format!("{} of packet {packet}", fault.row + 1);
                return Err(Error::misfit(&self.source, field, key, &fault.text));
            }
            let times = if column.is_constant() { rows as u64 } else { 1 };
            let count = |kind: Replaced, count: u64| {
                self.tally.replaced(&self.report, &self.source, &field.name, kind, count * times)
            };
            count(Replaced::LoneSurrogate, column.lone_surrogates);
            let array = match &self.currencies {
                _ if index >= self.presented => column.array.clone(),
                Some(known) if field.is_adjusted(&self.options) => {
                    let currencies = currencies.next().expect("one for each amount").expanded(rows)?;
                    adjust_amounts(column.expanded(rows)?.as_primitive(), currencies.as_string(), known)?
                }
                _ => present(field, &column.array, &self.options.dates, count),
            };
            columns.push(match array.len() {
                1 => (self.constants.repeated(index, &array, rows.min(BATCH_ROWS))?, true),
                _ => (array, false),
            });
        }
        if self.schema.fields().len() > self.shown {
            columns.extend([
                (Arc::new(StringArray::new_repeated(request, rows.min(BATCH_ROWS))) as ArrayRef, true),
                (Arc::new(Int32Array::from_value(packet as i32, rows.min(BATCH_ROWS))), true),
                (Arc::new(Int32Array::from_iter_values(1..=rows as i32)), false),
            ]);
        }
        batches::cut(&self.schema, &columns, rows)
    }
}
