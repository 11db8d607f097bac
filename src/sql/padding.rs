//! The text that SAP stores for a number: `2024` in GJAHR is `'2024'`, and `1016` in KUNNR is `'0000001016'`.

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};

use crate::abap::{metadata, padded_length};

/// How a text column from SAP holds numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Padding {
    text_type: DataType,
    length: usize,
    padded: Option<usize>,
}

impl Padding {
    pub fn of(field: &Field) -> Option<Self> {
        let about = |key: &str| field.metadata().get(key).map_or("", String::as_str);
        let length = about(metadata::LENGTH).parse().ok().filter(|_| field.data_type().is_string())?;
        let padded = padded_length(about(metadata::TYPE), about(metadata::CONVERSION_EXIT), length);
        Some(Self { text_type: field.data_type().clone(), length, padded })
    }

    /// The text that the integer `number` sorts and compares as, where that is clear.
    pub fn apply(&self, number: &Expr) -> Option<Expr> {
        let digits = number.as_literal().filter(|value| !value.is_null()).map(ToString::to_string);
        match (digits, self.padded) {
            (Some(digits), Some(_)) => Some(lit(self.text(&digits))),
            (None, Some(_)) => {
                let function = Pad { padding: self.clone(), signature: Signature::any(1, Volatility::Immutable) };
                Some(ScalarUDF::from(function).call(vec![number.clone()]))
            }
            // A company code such as 1000 fills its field, so there is no padding to wonder about.
            (digits, None) => digits.filter(|digits| !digits.starts_with('-') && digits.len() == self.length).map(lit),
        }
    }

    /// A negative number sorts below all digits as it is. One that is too long becomes a text above them all.
    fn text(&self, digits: &str) -> String {
        match self.padded {
            _ if digits.starts_with('-') => digits.into(),
            _ if digits.len() > self.length => "9".repeat(self.length + 1),
            padded => format!("{digits:0>width$}", width = padded.unwrap_or(0)),
        }
    }
}

/// Pads integers that are not known until the query runs.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Pad {
    padding: Padding,
    signature: Signature,
}

impl ScalarUDFImpl for Pad {
    fn name(&self) -> &str {
        "sap_padded"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.padding.text_type.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let numbers = cast(&ColumnarValue::values_to_arrays(&call.args)?[0], &DataType::Utf8)?;
        let texts: StringArray =
            numbers.as_string::<i32>().iter().map(|digits| Some(self.padding.text(digits?))).collect();
        Ok(ColumnarValue::Array(cast(&texts, &self.padding.text_type)?))
    }
}
