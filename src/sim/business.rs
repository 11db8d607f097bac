//! Functions such as an application has: two that list rows, and the test of an authorisation.

use std::sync::Arc;

use super::functions::Call;
use super::layout::Layout;
use super::reply::Failure;
use super::rows::Rows;
use super::select;
use super::system::System;
use super::table::Table;

/// The fields of the BAPI's list, and those of VBAK that fill them.
const ORDER_FIELDS: [(&str, &str); 7] = [
    ("SD_DOC", "VBELN"),
    ("DOC_DATE", "AUDAT"),
    ("CREATION_DATE", "ERDAT"),
    ("CREATION_TIME", "ERZET"),
    ("SOLD_TO", "KUNNR"),
    ("NET_VAL_HD", "NETWR"),
    ("CURRENCY", "WAERK"),
];

/// The table that `function` returns, if its name is `Z_GET_<TABLE>`.
pub fn listed_table(function: &str, system: &System) -> Option<Arc<Table>> {
    let table = system.table(function.strip_prefix("Z_GET_")?)?;
    (table.class != "INTTAB" && table.fields.iter().all(Layout::can_hold)).then_some(table)
}

impl Call<'_> {
    pub(super) fn list_rows(&mut self, table: &Table) {
        let layout = Layout::of(&table.fields);
        let (mut rows, mut line, mut buffer) = (Rows::of(&layout, self.compress), layout.initial(), String::new());
        for row in select::all(table) {
            for column in 0..table.fields.len() {
                layout.set_field(&mut line, column, table.value(row, column, &mut buffer));
            }
            rows.push(&line);
        }
        self.outputs.table("ROWS", rows);
    }

    /// Without a customer it lists every order. An unknown customer is an error in RETURN.
    pub(super) fn list_orders(&mut self) {
        let (customer, orders) =
            (self.request.text("CUSTOMER_NUMBER"), self.system.table("VBAK").expect("a demo table"));
        let cell = |row, name| {
            let column = orders.position(name).expect("a field of VBAK");
            orders.value(row, column, &mut String::new()).to_string()
        };
        let mut rows = select::all(&orders);
        rows.retain(|&row| customer.is_empty() || cell(row, "KUNNR") == customer);
        let message = format!("Customer {customer} has no sales orders");
        let error = [("TYPE", "E"), ("CODE", "V1204"), ("MESSAGE", message.as_str())];
        self.set_structure("RETURN", "BAPIRETURN", if rows.is_empty() { &error } else { &[] });
        let listed = rows.into_iter().map(|row| ORDER_FIELDS.map(|(own, theirs)| (own, cell(row, theirs))));
        self.set_table("SALES_ORDERS", "BAPIORDERS", listed);
    }

    /// It answers with an exception either way. A denied function is denied by its group too.
    pub(super) fn check_authority(&self) -> Failure {
        let values: Vec<_> = (1..=3).map(|number| self.request.text(&format!("VALUE{number}"))).collect();
        let names_it = |function: &String| {
            let group = match function.to_uppercase().as_str() {
                "RFC_READ_TABLE" => "SDTX",
                "DDIF_FIELDINFO_GET" => "SDIFRUNTIME",
                "RFC_GET_FUNCTION_INTERFACE" => "RFC1",
                "STFC_CONNECTION" => "STFC",
                _ => function,
            };
            values.iter().any(|value| value == group || value.eq_ignore_ascii_case(function))
        };
        let is_denied =
            self.request.text("OBJECT") == "S_RFC" && self.system.options.denied_functions.iter().any(names_it);
        Failure::raise(if is_denied { "USER_NOT_AUTHORIZED" } else { "USER_IS_AUTHORIZED" })
    }
}
