use spile::abap::{DataType, Field, RangeOption, Selection};

fn row(option: Option<&str>, low: &str, high: Option<&str>) -> Result<Selection, String> {
    Ok(Selection::rows("f", None, option, &[low.into()], high)?.remove(0))
}

fn field(type_code: &str, length: usize, conversion_exit: &str) -> Field {
    let field = Field::new("F", DataType::from_code(type_code).unwrap(), type_code, length);
    Field { decimals: if type_code == "DEC" { 2 } else { 0 }, conversion_exit: conversion_exit.into(), ..field }
}

#[test]
fn the_option_follows_from_the_values_unless_it_is_stated() {
    let text = |option, low, high| row(option, low, high).unwrap().to_string();
    assert_eq!(text(None, "1000", None), "F I EQ '1000'");
    assert_eq!(text(None, "1", Some("5")), "F I BT '1' '5'");
    assert_eq!(text(None, "PR*", None), "F I CP 'PR*'");
    assert_eq!(text(Some("eq"), "PR*", None), "F I EQ 'PR*'");
    assert_eq!(text(Some("Not between"), "1", Some("5")), "F I NB '1' '5'");
    assert!(row(Some("BT"), "1", None).unwrap_err().contains("needs a high"));
    assert!(row(Some("GE"), "1", Some("2")).unwrap_err().contains("takes no high"));
    assert!(Selection::rows("f", None, None, &[], None).unwrap_err().contains("is empty"));
}

#[test]
fn values_take_the_stored_form_of_their_field() {
    let stored = |field: &Field, low, high| row(None, low, high)?.stored(field).map(|row| row.to_string());
    assert_eq!(stored(&field("CHAR", 10, "ALPHA"), "1000", None).unwrap(), "F I EQ '0000001000'");
    assert_eq!(stored(&field("NUMC", 3, ""), "9", Some("10")).unwrap(), "F I BT '009' '010'");
    assert_eq!(stored(&field("DATS", 8, ""), "2024-01-31", None).unwrap(), "F I EQ '20240131'");
    assert_eq!(stored(&field("DEC", 5, ""), "9", Some("10.5")).unwrap(), "F I BT '9.00' '10.50'");
    assert!(stored(&field("DATS", 8, ""), "31.01.2024", None).unwrap_err().contains("YYYYMMDD"));
    assert!(stored(&field("CHAR", 4, ""), "20000", None).unwrap_err().contains("at most 4"));
    assert!(stored(&field("CHAR", 4, ""), "B", Some("A")).unwrap_err().contains("is empty"));
    assert!(stored(&field("DEC", 5, ""), "1*", None).unwrap_err().contains("needs a text field"));
}

#[test]
fn a_pattern_has_only_saps_wildcards() {
    assert_eq!(row(None, "5%_+#*##*", None).unwrap().like_pattern(), r"5\%\__*#%");
}

#[test]
fn a_data_source_takes_the_options_of_its_bit_mask() {
    let taken =
        |mask| [RangeOption::Equal, RangeOption::Between, RangeOption::Pattern].map(|option| option.is_in(mask));
    assert_eq!((taken(0), taken(5)), ([true, true, false], [true, false, true]));
}
