//! Lets Apache Spark read files that hold a time of day.
//!
//! Spark refuses a whole file for one such column, unless the footer gives it a schema of its own. It then reads the
//! number that is stored: the milliseconds, or other units, since midnight.

use arrow::datatypes::{DataType, Fields, Schema, TimeUnit};
use parquet::file::metadata::KeyValue;
use serde_json::{Value, json};

const KEY: &str = "org.apache.spark.sql.parquet.row.metadata";

/// None where Spark needs no help, or has no type for some column.
pub fn footer(schema: &Schema) -> Option<KeyValue> {
    let has_time = schema
        .flattened_fields()
        .iter()
        .any(|field| matches!(field.data_type(), DataType::Time32(_) | DataType::Time64(_)));
    Some(KeyValue::new(KEY.into(), has_time.then(|| structure(schema.fields()))??.to_string()))
}

fn structure(fields: &Fields) -> Option<Value> {
    let fields = fields.iter().map(|field| {
        Some(json!({ "name": field.name(), "type": type_of(field.data_type())?, "nullable": true, "metadata": {} }))
    });
    Some(json!({ "type": "struct", "fields": fields.collect::<Option<Vec<_>>>()? }))
}

fn type_of(data_type: &DataType) -> Option<Value> {
    use DataType::*;
    Some(json!(match data_type {
        Utf8 | LargeUtf8 | Utf8View => "string",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "binary",
        Boolean => "boolean",
        Int8 => "byte",
        Int16 | UInt8 => "short",
        Int32 | UInt16 | Time32(_) => "integer",
        Int64 | UInt32 | Time64(_) => "long",
        UInt64 => "decimal(20,0)",
        Float32 => "float",
        Float64 => "double",
        Date32 => "date",
        Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, Some(_)) => "timestamp",
        Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, None) => "timestamp_ntz",
        Decimal128(precision, scale) => return Some(json!(format!("decimal({precision},{scale})"))),
        Dictionary(_, values) => return type_of(values),
        Struct(fields) => return structure(fields),
        List(item) | LargeList(item) => {
            return Some(json!({ "type": "array", "elementType": type_of(item.data_type())?, "containsNull": true }));
        }
        _ => return None,
    }))
}
