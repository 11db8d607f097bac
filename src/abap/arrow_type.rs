//! The Arrow type and metadata of each dictionary field.

use std::collections::HashMap;

use arrow::datatypes::{DataType as ArrowType, Field as ArrowField, TimeUnit};

use super::{DataType, Field, ReadOptions};

/// Keys of the metadata on each Arrow field. A key with nothing to say is left out.
pub mod metadata {
    pub const SYSTEM: &str = "sap.system";
    pub const NAME: &str = "sap.name";
    pub const TEXT: &str = "sap.text";
    pub const TYPE: &str = "sap.type";
    pub const LENGTH: &str = "sap.length";
    pub const DECIMALS: &str = "sap.decimals";
    pub const KEY: &str = "sap.key";
    pub const DATA_ELEMENT: &str = "sap.data_element";
    pub const CONVERSION_EXIT: &str = "sap.conversion_exit";
    pub const REFERENCE: &str = "sap.reference";
    /// Set on amounts whose decimal point has been moved.
    pub const CURRENCY_ADJUSTED: &str = "sap.currency_adjusted";
    /// Set on FLTP fields of a system that rounds them as it sends them.
    pub const LOSSY: &str = "sap.lossy";
}

/// Ends the name of the column that holds a date or time key as SAP stores it.
pub const STORED_SUFFIX: &str = "_stored";

/// An amount is stored with two decimals, and a currency has from none to five.
pub const MOST_CURRENCY_DECIMALS: u8 = 5;

/// The type that holds `precision`, `scale` amounts of any currency once their point is moved.
pub fn adjusted_amount_type(precision: u8, scale: i8) -> ArrowType {
    let extra = MOST_CURRENCY_DECIMALS;
    ArrowType::Decimal128((precision + extra).min(38), scale + extra as i8 - 2)
}

impl Field {
    /// The digits of a decimal. A packed field of even length has room for one more.
    pub fn precision(&self) -> u8 {
        let digits = if self.data_type.is_packed() { self.length | 1 } else { self.length };
        digits.max(self.decimals.into()).clamp(1, 38) as u8
    }

    pub fn is_adjusted(&self, options: &ReadOptions) -> bool {
        self.data_type == DataType::Amount && options.adjust_currency_decimals
    }

    /// The type of this field's column.
    pub fn arrow_type(&self, options: &ReadOptions) -> ArrowType {
        use DataType::*;
        match self.data_type {
            Date if options.dates.converts => ArrowType::Date32,
            Char | Client | Numc | Period | Date | DecFloat | LongChar | String => ArrowType::Utf8,
            Time => ArrowType::Time32(TimeUnit::Millisecond),
            Amount if self.is_adjusted(options) => adjusted_amount_type(self.precision(), 2),
            Packed | Amount | ScaledDecFloat => ArrowType::Decimal128(self.precision(), self.decimals as i8),
            Int1 | Int2 => ArrowType::Int16,
            Int4 => ArrowType::Int32,
            Int8 => ArrowType::Int64,
            Float => ArrowType::Float64,
            UtcLong => ArrowType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Raw => ArrowType::FixedSizeBinary(self.length as i32),
            LongRaw | RawString => ArrowType::Binary,
        }
    }

    /// Whether two stored values may read alike, so that a key needs [`stored_field`](Self::stored_field) beside it.
    pub fn needs_stored(&self, options: &ReadOptions) -> bool {
        matches!(self.data_type, DataType::Time | DataType::UtcLong)
            || (self.data_type == DataType::Date && options.dates.converts)
    }

    /// The column `<field>_stored`: a date or time as SAP's own text, or a UTCLONG in units of 100 ns.
    pub fn stored_field(&self) -> ArrowField {
        let data_type = if self.data_type == DataType::UtcLong { ArrowType::Int64 } else { ArrowType::Utf8 };
        ArrowField::new(format!("{}{STORED_SUFFIX}", self.name.to_lowercase()), data_type, true)
    }

    /// This field's column, named in lower case, with `more` added to its metadata.
    pub fn arrow_field(&self, options: &ReadOptions, more: &[(&str, &str)]) -> ArrowField {
        let reference = self.reference.as_ref().map(|(table, field)| format!("{table}.{field}"));
        let own: [(&str, &str); 10] = [
            (metadata::NAME, &self.name),
            (metadata::TEXT, &self.text),
            (metadata::TYPE, &self.type_code),
            (metadata::LENGTH, &self.length.to_string()),
            (metadata::DECIMALS, &self.decimals.to_string()),
            (metadata::KEY, if self.key { "true" } else { "false" }),
            (metadata::DATA_ELEMENT, &self.data_element),
            (metadata::CONVERSION_EXIT, &self.conversion_exit),
            (metadata::REFERENCE, reference.as_deref().unwrap_or_default()),
            (metadata::CURRENCY_ADJUSTED, if self.is_adjusted(options) { "true" } else { "" }),
        ];
        let entries = own.iter().chain(more).filter(|(_, value)| !value.is_empty());
        let entries: HashMap<_, _> = entries.map(|(key, value)| (key.to_string(), value.to_string())).collect();
        ArrowField::new(self.name.to_lowercase(), self.arrow_type(options), true).with_metadata(entries)
    }
}
