//! Values as `$filter` spells them.

use chrono::{NaiveDateTime, NaiveTime};

use super::Version;
use crate::abap::{DataType, Edm, Property, day_of, parse_units};

impl Version {
    /// The literal for a value in SAP's stored form: `YYYYMMDD`, `HHMMSS`, the two together, or a plain number.
    /// `None` if the property cannot have that value. A text stays one literal, whatever it holds.
    pub fn literal(self, property: &Property, stored: &str) -> Option<String> {
        let typed = |prefix: &str, text: String| if self == Self::V2 { format!("{prefix}'{text}'") } else { text };
        let (field, suffix) = (&property.field, |suffix| if self == Self::V2 { suffix } else { "" });
        Some(match property.edm {
            Edm::Text => format!("'{}'", stored.replace('\'', "''")),
            Edm::Guid => typed("guid", uuid::Uuid::try_parse(stored).ok()?.to_string()),
            Edm::Boolean => match stored.to_ascii_lowercase().as_str() {
                "x" | "true" => "true".into(),
                "" | "false" => "false".into(),
                _ => return None,
            },
            Edm::Integer | Edm::Decimal => {
                let number = field.number_text(parse_units(stored.as_bytes(), field.decimals)?);
                let number =
                    if field.decimals > 0 { number.trim_end_matches('0').trim_end_matches('.') } else { &number };
                match field.data_type {
                    DataType::Int8 => format!("{number}{}", suffix("L")),
                    DataType::Packed | DataType::DecFloat => format!("{number}{}", suffix("M")),
                    _ => number.into(),
                }
            }
            Edm::Float => format!("{:E}{}", stored.parse::<f64>().ok().filter(|it| it.is_finite())?, suffix("d")),
            Edm::Date => {
                let date = chrono::NaiveDate::from_epoch_days(day_of(stored)?)?;
                typed("datetime", format!("{date}{}", suffix("T00:00:00")))
            }
            Edm::Time => {
                let form = if self == Self::V2 { "PT%HH%MM%SS" } else { "%T" };
                typed("time", NaiveTime::parse_from_str(stored, "%H%M%S").ok()?.format(form).to_string())
            }
            Edm::Timestamp => {
                let moment = NaiveDateTime::parse_from_str(stored, "%Y%m%d%H%M%S").ok()?.format("%FT%T");
                match field.type_code.as_str() {
                    "Edm.DateTime" => typed("datetime", moment.to_string()),
                    _ => typed("datetimeoffset", format!("{moment}Z")),
                }
            }
            Edm::Binary | Edm::Json | Edm::Complex(_) => return None,
        })
    }
}
