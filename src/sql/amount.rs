//! `sap_amount(value, currency [, system])`: a stored amount with its decimal point where the currency has it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{exec_err, internal_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};

use super::Spile;
use super::settings::Settings;
use crate::abap::{adjusted_amount_type, metadata};
use crate::source::{adjust_amounts, block_on};

#[derive(Debug)]
pub struct SapAmount {
    spile: Spile,
    settings: Settings,
    signature: Signature,
}

impl SapAmount {
    pub fn new(spile: Spile, settings: Settings) -> Self {
        Self { spile, settings, signature: Signature::variadic_any(Volatility::Immutable) }
    }
}

/// The precision and scale that hold a stored amount exactly.
fn digits_of(amount: &DataType) -> Option<(u8, i8)> {
    match *amount {
        DataType::Decimal128(precision, scale @ 0..=35) => Some((precision, scale)),
        _ => (amount.is_integer() || amount.is_null()).then_some((20, 0)),
    }
}

impl ScalarUDFImpl for SapAmount {
    fn name(&self) -> &str {
        "sap_amount"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("sap_amount has a return field")
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let is_text = |field: &FieldRef| field.data_type().is_string() || field.data_type().is_null();
        let usage = "sap_amount takes a decimal, a currency, and optionally a system: sap_amount(netwr, waerk, 'erp')";
        let (amount, (precision, scale)) = match args.arg_fields {
            [amount, texts @ ..] if matches!(texts.len(), 1 | 2) && texts.iter().all(is_text) => {
                match digits_of(amount.data_type()) {
                    Some(digits) => (amount, digits),
                    None => return plan_err!("{usage}"),
                }
            }
            _ => return plan_err!("{usage}"),
        };
        if amount.metadata().contains_key(metadata::CURRENCY_ADJUSTED) {
            return plan_err!(
                "{} is adjusted already, since adjust_currency_decimals is on; leave sap_amount out",
                amount.name()
            );
        }
        let adjusted = [(metadata::CURRENCY_ADJUSTED.into(), "true".into())];
        Ok(Arc::new(
            Field::new(self.name(), adjusted_amount_type(precision, scale), true).with_metadata(adjusted.into()),
        ))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let of_arguments = || args.arg_fields.iter().find_map(|field| field.metadata().get(metadata::SYSTEM).cloned());
        let system = match args.args.get(2) {
            Some(ColumnarValue::Scalar(name)) => name.try_as_str().flatten().map(String::from),
            Some(ColumnarValue::Array(_)) => None,
            None => of_arguments().or_else(|| self.spile.only_system()),
        };
        let Some(system) = system else {
            return exec_err!(
                "sap_amount must know whose TCURX applies; name the system: sap_amount(value, currency, 'erp')"
            );
        };
        let system = self.spile.system(&system)?;
        // Sums and other results have lost the mark of an adjusted amount. A column that has no mark is as stored.
        let is_column = args.arg_fields[0].metadata().contains_key(metadata::TYPE);
        if !is_column && self.settings.options_for(&system)?.adjust_currency_decimals {
            return exec_err!(
                "the amounts of {} are adjusted already, since adjust_currency_decimals is on; leave sap_amount out",
                system.name()
            );
        }
        let known = block_on(async move { system.currencies().await })?;

        let arrays = ColumnarValue::values_to_arrays(&args.args[..2])?;
        let (precision, scale) = digits_of(arrays[0].data_type()).unwrap_or((38, 0));
        let (amounts, currencies) =
            (cast(&arrays[0], &DataType::Decimal128(precision, scale))?, cast(&arrays[1], &DataType::Utf8)?);
        Ok(adjust_amounts(amounts.as_primitive(), currencies.as_string(), &known)?.into())
    }
}

/// A context has one such function, so there are no two to tell apart.
impl PartialEq for SapAmount {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for SapAmount {}

impl Hash for SapAmount {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
