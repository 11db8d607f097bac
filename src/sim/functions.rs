//! Runs a function module, and holds those that describe the system.

use super::business::listed_table;
use super::dictionary::{self, Named, ROW_TYPE, TABLE_TYPE};
use super::interface::{self, Shape};
use super::layout::{self, Layout};
use super::reply::{Failure, Outputs};
use super::request::Request;
use super::rows::Rows;
use super::system::System;
use super::{CLIENT, SYSTEM_ID, USER};
use crate::rfc::record;

/// One call of a function that reads no table rows.
pub struct Call<'a> {
    pub system: &'a System,
    pub request: &'a Request,
    pub compress: bool,
    pub outputs: Outputs,
}

impl Call<'_> {
    pub fn run(mut self) -> Result<Outputs, Failure> {
        match self.request.function.as_str() {
            "STFC_CONNECTION" => {
                self.outputs.text("ECHOTEXT", &self.request.text("REQUTEXT"));
                self.greet();
            }
            "STFC_STRUCTURE" => self.echo_structure(),
            "RFC_SYSTEM_INFO" => self.system_info(),
            "RFC_GET_FUNCTION_INTERFACE" => self.function_interface()?,
            "DDIF_FIELDINFO_GET" => self.field_info()?,
            "RFC_GET_STRUCTURE_DEFINITION" => self.structure_definition()?,
            "EM_GET_NUMBER_OF_ENTRIES" => self.row_counts(),
            "BAPI_SALESORDER_GETLIST" => self.list_orders(),
            "AUTHORITY_CHECK" => return Err(self.check_authority()),
            function => match listed_table(function, self.system) {
                Some(table) => self.list_rows(&table),
                None => self.deltaq()?,
            },
        }
        Ok(self.outputs)
    }

    pub(super) fn set_structure(&mut self, name: &'static str, structure: &str, values: &[(&str, &str)]) {
        self.outputs.values.insert(name, layout::pack(&self.system.structure(structure).fields, values));
    }

    /// Sets a table from rows that all name the same fields.
    pub(super) fn set_table(
        &mut self,
        name: &str,
        structure: &str,
        rows: impl Iterator<Item: IntoIterator<Item = Named>>,
    ) {
        let structure = self.system.structure(structure);
        let layout = Layout::of(&structure.fields);
        let (mut table, mut row) = (Rows::of(&layout, self.compress), layout.initial());
        for values in rows {
            values.into_iter().for_each(|(name, value)| layout.set(&mut row, &[(name, &value)]));
            table.push(&row);
        }
        self.outputs.table(name, table);
    }

    fn greet(&mut self) {
        let (release, now) = (self.system.release(), self.system.now().format("Date: %Y%m%d   Time: %H%M%S"));
        let text = format!("SAP R/3 Rel. {release}   Sysid: {SYSTEM_ID}      {now}   Logon_Data: {CLIENT}/{USER}/E");
        self.outputs.text("RESPTEXT", &text);
    }

    /// Echoes the structure, and appends it to the table with the system's name and clock.
    fn echo_structure(&mut self) {
        let structure = self.system.structure("RFCTEST");
        let layout = Layout::of(&structure.fields);
        let mut row = self.request.values.get("IMPORTSTRUCT").cloned().unwrap_or_default();
        row.resize(layout.width, 0);
        self.outputs.values.insert("ECHOSTRUCT", row.clone());
        let now = self.system.now().format("%Y%m%d%H%M%S").to_string();
        layout.set(&mut row, &[("RFCCHAR1", "X"), ("RFCCHAR4", SYSTEM_ID), ("RFCHEX3", "F1F2F3"), ("RFCCHAR2", "YZ")]);
        layout.set(&mut row, &[("RFCDATE", &now[..8]), ("RFCTIME", &now[8..])]);
        let float = row.first_chunk().map_or(0.0, |bytes| f64::from_le_bytes(*bytes));
        row[..8].copy_from_slice(&(float + 1.0).to_le_bytes());
        for (at, bytes) in [(10, 2), (12, 1), (24, 4)] {
            let integer = row[at..at + bytes].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
            row[at..at + bytes].copy_from_slice(&(integer + 1).to_le_bytes()[..bytes]);
        }
        let mut table = Rows::of(&layout, self.compress);
        self.request.rows("RFCTABLE").chain([&row]).for_each(|row| table.push(row));
        self.outputs.table("RFCTABLE", table);
        self.greet();
    }

    fn system_info(&mut self) {
        let code_page = self.system.options.code_page.to_string();
        let zone = format!("{:6}", self.system.now().offset().local_minus_utc());
        let values = [
            ("RFCPROTO", "011"),
            ("RFCCHARTYP", &code_page),
            ("RFCINTTYP", "LIT"),
            ("RFCFLOTYP", "IE3"),
            ("RFCDEST", "sim_SIM_00"),
            ("RFCHOST", "sim"),
            ("RFCSYSID", SYSTEM_ID),
            ("RFCDATABS", SYSTEM_ID),
            ("RFCDBSYS", "SIMULATED"),
            ("RFCSAPRL", self.system.release()),
            ("RFCTZONE", &zone),
            ("RFCIPADDR", "127.0.0.1"),
            ("RFCKERNRL", "793"),
        ];
        self.set_structure("RFCSI_EXPORT", "RFCSI", &values);
    }

    fn function_interface(&mut self) -> Result<(), Failure> {
        let (system, function) = (self.system, self.request.text("FUNCNAME"));
        let parameters = interface::of(&function, system);
        let parameters = parameters.ok_or_else(|| Failure::message("FU_NOT_FOUND", "FL", "046", &function))?;
        let in_characters = self.request.text("NONE_UNICODE_LENGTH") == "X" || !system.options.is_unicode();
        let rows = parameters.iter().map(|parameter| {
            let (type_name, code, length) = match parameter.shape {
                Shape::Elementary("h", bytes) => (TABLE_TYPE, "h", bytes),
                Shape::Elementary("C", bytes) if in_characters => ("", "C", bytes / 2),
                Shape::Elementary(code, bytes) => ("", code, bytes),
                Shape::Structure(ref structure) => {
                    (structure.name.as_str(), "u", Layout::stated(&structure.fields, &system.options).width)
                }
            };
            [
                ("PARAMCLASS", parameter.class.into()),
                ("PARAMETER", parameter.name.into()),
                ("TABNAME", type_name.into()),
                ("EXID", code.into()),
                ("INTLENGTH", length.to_string()),
                ("OPTIONAL", dictionary::flag(parameter.optional)),
            ]
        });
        self.set_table("PARAMS", "RFC_FUNINT", rows);
        self.outputs.text("REMOTE_CALL", "R");
        Ok(())
    }

    fn field_info(&mut self) -> Result<(), Failure> {
        let (name, only) = (self.request.text("TABNAME"), self.request.text("FIELDNAME"));
        if name == TABLE_TYPE {
            self.outputs.text("DDOBJTYPE", "TTYP");
            return Ok(());
        }
        let table = self.system.definition(&name).filter(|table| only.is_empty() || table.position(&only).is_some());
        let table = table.ok_or_else(|| Failure::message("NOT_FOUND", "DA", "300", &name))?;
        let options = &self.system.options;
        let layout = Layout::stated(&table.fields, options);
        let wanted = (0..table.fields.len()).filter(|&index| only.is_empty() || table.position(&only) == Some(index));
        let rows = wanted.map(|index| {
            let field = &table.fields[index];
            dictionary::describe(&table, index).into_iter().chain([
                ("LANGU", "E".into()),
                ("INTLEN", layout::stated_type(field, options).1.to_string()),
                ("OFFSET", layout.offsets[index].to_string()),
                ("OUTPUTLEN", field.output_length.to_string()),
                ("CONVEXIT", field.conversion_exit.clone()),
                ("FIELDTEXT", field.text.clone()),
                ("LFIELDNAME", field.name.clone()),
                ("INTTYPE", layout::abap_type(field).0.into()),
            ])
        });
        self.set_table("DFIES_TAB", "DFIES", rows);
        let (count, width) = (format!("{:04X}", table.fields.len() as u16), format!("{:08X}", layout.width as u32));
        self.set_structure(
            "X030L_WA",
            "X030L",
            &[("TABNAME", &name), ("FLDCNT", &count), ("TABLEN", &width), ("UNICODELG", "02")],
        );
        self.outputs.text("DDOBJTYPE", &table.class);
        Ok(())
    }

    fn structure_definition(&mut self) -> Result<(), Failure> {
        let name = self.request.text("TABNAME");
        let table = self.system.definition(if name == TABLE_TYPE { ROW_TYPE } else { &name });
        let table = table.ok_or(Failure::raise("TABLE_NOT_ACTIVE"))?;
        let options = &self.system.options;
        let layout = Layout::stated(&table.fields, options);
        let rows = table.fields.iter().enumerate().map(|(index, field)| {
            let (code, bytes, _) = layout::stated_type(field, options);
            [
                ("TABNAME", table.name.clone()),
                ("FIELDNAME", field.name.clone()),
                ("POSITION", (index + 1).to_string()),
                ("OFFSET", layout.offsets[index].to_string()),
                ("INTLENGTH", bytes.to_string()),
                ("DECIMALS", field.decimals.to_string()),
                ("EXID", code.into()),
            ]
        });
        self.set_table("FIELDS", "RFC_FIELDS", rows);
        self.outputs.values.insert("TABLENGTH", (layout.width as u32).to_le_bytes().into());
        Ok(())
    }

    /// What SAP answers for a view or an unknown table is not known; here it is zero.
    fn row_counts(&mut self) {
        let (system, request) = (self.system, self.request);
        let rows = request.rows("IT_TABLES").map(|row| {
            let name = record::text(&row[..row.len().min(60)]);
            let count = system.table(&name).filter(|table| table.class != "VIEW").map_or(0, |table| table.row_count());
            [("TABNAME", name), ("TABROWS", count.to_string())]
        });
        self.set_table("IT_TABLES", "TABLE_COUNT", rows);
    }
}
