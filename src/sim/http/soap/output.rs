//! From the records of a reply to the body of an envelope.

use std::collections::HashMap;

use super::{FUNCTIONS, value};
use crate::rfc::record::{self, Reader, tag};
use crate::sim::format::append_xml;
use crate::sim::interface::{Parameter, Shape};
use crate::sim::layout::{self, Layout};
use crate::sim::system::System;

/// The response, or else the fault. A damaged record leaves the response without its end.
pub fn body(system: &System, function: &str, parameters: &[Parameter], records: &[u8]) -> Result<String, String> {
    let function = function.replace('/', "_-");
    let mut out = format!("<urn:{function}.Response xmlns:urn=\"{FUNCTIONS}\">");
    let (mut reader, mut others, mut document) = (Reader::new(records), HashMap::new(), Vec::new());
    let writer = |name| parameters.iter().find(|it| it.name == record::text(name)).map(|it| Writer::new(system, it));
    loop {
        let Ok(next) = reader.read() else { return Ok(out) };
        match next {
            Some((tag::PARAMETER_NAME, name)) => {
                let (Some(writer), Ok(Some((_, bytes)))) = (writer(name), reader.read()) else { return Ok(out) };
                writer.write(&mut out, &writer.name, bytes);
            }
            Some((tag::TABLE_NAME, name)) => {
                if writer(name).and_then(|writer| writer.write_table(&mut out, &mut reader)).is_none() {
                    return Ok(out);
                }
            }
            Some((tag::XML_CHUNK, chunk)) => document.extend_from_slice(chunk),
            Some((tag::XML_BRACKET, _)) => out += &String::from_utf8_lossy(&std::mem::take(&mut document)),
            Some((tag, value)) => _ = others.insert(tag, value),
            None => break,
        }
    }
    let text = |tag| others.get(&tag).map(|value| record::text(value));
    match (text(tag::EXCEPTION), text(tag::DUMP).as_deref()) {
        (Some(key), _) => {
            let [class, number] = [tag::MESSAGE_CLASS, tag::MESSAGE_NUMBER].map(|tag| text(tag).unwrap_or_default());
            let detail = format!("<Name>{key}</Name><Message><ID>{class}</ID><Number>{number}</Number></Message>");
            let name = format!("rfc:{function}.Exception");
            Err(fault(&key, &format!("<{name} xmlns:rfc=\"{FUNCTIONS}\">{detail}</{name}>")))
        }
        (_, Some("RFC_NO_AUTHORITY")) => Err(fault("RFC Authority Error", "")),
        (_, Some(id)) => Err(fault("Internal Server Error", &error(id, &text(tag::ERROR_TEXT).unwrap_or_default()))),
        _ => Ok(out + &format!("</urn:{function}.Response>")),
    }
}

pub fn fault(summary: &str, detail: &str) -> String {
    let content = format!("<faultcode>SOAP-ENV:Client</faultcode><faultstring>{summary}</faultstring>");
    format!("<SOAP-ENV:Fault>{content}<detail>{detail}</detail></SOAP-ENV:Fault>")
}

pub fn error(kind: &str, text: &str) -> String {
    let mut message = String::new();
    append_xml(&mut message, text);
    format!("<rfc:Error xmlns:rfc=\"{FUNCTIONS}\"><type>{kind}</type><message>{message}</message></rfc:Error>")
}

/// Writes the values of one parameter.
struct Writer {
    name: String,
    shape: Shape,
    /// A structure's elements, each with its ABAP type, its place and its decimals.
    fields: Vec<(String, &'static str, std::ops::Range<usize>, u8)>,
    is_padded: bool,
}

impl Writer {
    fn new(system: &System, Parameter { name, shape, .. }: &Parameter) -> Self {
        let fields = if let Shape::Structure(structure) = shape { &structure.fields[..] } else { &[] };
        let fields = fields.iter().zip(Layout::of(fields).offsets).map(|(field, offset)| {
            let (code, bytes, _) = layout::abap_type(field);
            (field.name.replace('/', "_-"), code, offset..offset + bytes, field.decimals)
        });
        Self {
            name: name.replace('/', "_-"),
            shape: shape.clone(),
            fields: fields.collect(),
            is_padded: system.options.soap_padding,
        }
    }

    fn write(&self, out: &mut String, element: &str, bytes: &[u8]) {
        out.extend(["<", element, ">"]);
        if let Shape::Elementary(code, _) = self.shape {
            value::write(out, code, bytes, 0, self.is_padded);
        }
        for (name, code, place, decimals) in &self.fields {
            out.extend(["<", name, ">"]);
            value::write(out, code, &bytes[place.clone()], *decimals, self.is_padded);
            out.extend(["</", name, ">"]);
        }
        out.extend(["</", element, ">"]);
    }

    /// Takes a table's shape and rows from `reader`.
    fn write_table(&self, out: &mut String, reader: &mut Reader) -> Option<()> {
        let ([width, count], mut row) = (record::numbers(reader.read().ok()??.1)?, Vec::new());
        out.extend(["<", &self.name, if count == 0 { "/>" } else { ">" }]);
        for _ in 0..count {
            let (tag, bytes) = reader.read().ok()??;
            bytes.clone_into(&mut row);
            row.resize(width as usize, if tag == tag::CUT_ROW { *bytes.last()? } else { 0 });
            self.write(out, "item", &row);
        }
        out.extend(["</", &self.name, ">"].into_iter().filter(|_| count > 0));
        Some(())
    }
}
