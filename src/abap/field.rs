//! Fields as the ABAP dictionary describes them.

/// A dictionary type, without its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    /// CHAR, LANG, CUKY and UNIT: blank-padded text.
    Char,
    /// CLNT: the client, SAP's tenant number.
    Client,
    /// NUMC: digits as text, with leading zeros.
    Numc,
    /// ACCP: a posting period, `YYYYMM`, blank when initial.
    Period,
    /// DATS and DATN.
    Date,
    /// TIMS and TIMN.
    Time,
    /// DEC and QUAN: packed decimals.
    Packed,
    /// CURR: a packed amount whose decimal point depends on its currency.
    Amount,
    Int1,
    /// INT2 and PREC.
    Int2,
    Int4,
    Int8,
    /// FLTP.
    Float,
    /// DF16_DEC and DF34_DEC: decimal floats with a fixed scale.
    ScaledDecFloat,
    /// The other DECFLOAT16 and DECFLOAT34 types.
    DecFloat,
    UtcLong,
    Raw,
    /// LRAW: bytes whose length stands in the field before.
    LongRaw,
    RawString,
    /// LCHR: text whose length stands in the field before.
    LongChar,
    /// STRING and SSTRING.
    String,
}

impl DataType {
    /// The type of a four-letter DATATYPE code. Structures, table types and references have none.
    pub fn from_code(code: &str) -> Option<Self> {
        Some(match code {
            "CHAR" | "LANG" | "CUKY" | "UNIT" | "VARC" => Self::Char,
            "CLNT" => Self::Client,
            "NUMC" => Self::Numc,
            "ACCP" => Self::Period,
            "DATS" | "DATN" => Self::Date,
            "TIMS" | "TIMN" => Self::Time,
            "DEC" | "QUAN" => Self::Packed,
            "CURR" => Self::Amount,
            "INT1" => Self::Int1,
            "INT2" | "PREC" => Self::Int2,
            "INT4" => Self::Int4,
            "INT8" => Self::Int8,
            "FLTP" => Self::Float,
            "D16D" | "D34D" => Self::ScaledDecFloat,
            "D16R" | "D16N" | "D16S" | "D34R" | "D34N" | "D34S" => Self::DecFloat,
            "UTCL" => Self::UtcLong,
            "RAW" => Self::Raw,
            "LRAW" => Self::LongRaw,
            "RSTR" | "GGM1" => Self::RawString,
            "LCHR" => Self::LongChar,
            "STRG" | "SSTR" => Self::String,
            _ => return None,
        })
    }

    pub fn is_packed(self) -> bool {
        matches!(self, Self::Packed | Self::Amount)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int1 | Self::Int2 | Self::Int4 | Self::Int8)
    }
}

/// One elementary field of a table, view or structure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
    /// The dictionary's own code for the type, such as `CUKY`.
    pub type_code: String,
    /// Characters, digits, or bytes for RAW. Zero for a string without a limit.
    pub length: usize,
    pub decimals: u8,
    /// The width on a screen, which some read functions use as the slot.
    pub output_length: usize,
    pub key: bool,
    pub text: String,
    pub data_element: String,
    pub conversion_exit: String,
    /// The table and field that hold this field's currency or unit.
    pub reference: Option<(String, String)>,
}

impl Field {
    /// A field of which no more is known.
    pub fn new(name: &str, data_type: DataType, type_code: &str, length: usize) -> Self {
        Self {
            name: name.into(),
            data_type,
            type_code: type_code.into(),
            length,
            decimals: 0,
            output_length: length,
            key: false,
            text: String::new(),
            data_element: String::new(),
            conversion_exit: String::new(),
            reference: None,
        }
    }
}
