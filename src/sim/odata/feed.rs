//! A page of entities, in V2 JSON, Atom or V4 JSON.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quick_xml::escape::escape;

use super::model::{Edm, Origin, Property, Set};
use super::values::{self, Format};
use super::{Call, Outcome, Refusal};
use crate::sim::http;
use crate::sim::table::{RowId, Table};

pub const METADATA_NAMESPACE: &str = "http://schemas.microsoft.com/ado/2007/08/dataservices/metadata";
pub const DATA_NAMESPACE: &str = "http://schemas.microsoft.com/ado/2007/08/dataservices";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'\'').remove(b'$').remove(b'-').remove(b'_').remove(b'.');

pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A row's change mode and counter.
pub type Marks = (&'static str, &'static str);

pub struct Feed<'a> {
    pub set: &'a Set,
    pub table: &'a Table,
    pub rows: &'a [RowId],
    /// One for each row of an ODP.
    pub marks: Vec<Marks>,
    pub count: Option<usize>,
    /// Links are relative to the service.
    pub next: Option<String>,
    pub delta: Option<String>,
}

impl<'a> Feed<'a> {
    pub fn new(set: &'a Set, table: &'a Table, rows: &'a [RowId]) -> Self {
        Self { set, table, rows, marks: Vec::new(), count: None, next: None, delta: None }
    }

    pub fn reply(&self, call: &Call) -> Outcome {
        let selected = match call.option("$select").filter(|list| list.trim() != "*") {
            Some(list) => list.split(',').map(|name| self.set.property(name.trim())).collect::<Result<_, _>>()?,
            None => Vec::from_iter(&self.set.properties),
        };
        let mut body = self.head(call);
        for row in 0..self.rows.len() {
            self.entry(&mut body, row, &selected, call)?;
        }
        body += &self.tail(call);
        call.system.count(|stats| stats.cells_sent += (self.rows.len() * selected.len()) as u64);
        let content_type = match call.format {
            Format::Json => "application/json; charset=utf-8",
            Format::Atom => "application/atom+xml;type=feed; charset=utf-8",
            Format::V4 => "application/json;odata.metadata=minimal;charset=utf-8",
        };
        Ok(http::response(200, content_type, body))
    }

    fn head(&self, call: &Call) -> String {
        let (name, base) = (&self.set.name, escape(&call.base));
        let count = |before, after| self.count.map(|count| format!("{before}{count}{after}")).unwrap_or_default();
        match call.format {
            Format::Json => format!(r#"{{"d":{{{}"results":["#, count(r#""__count":""#, "\",")),
            Format::V4 => {
                format!(r#"{{"@odata.context":"$metadata#{name}",{}"value":["#, count(r#""@odata.count":"#, ","))
            }
            Format::Atom => format!(
                r#"<feed xmlns="http://www.w3.org/2005/Atom" xmlns:m="{METADATA_NAMESPACE}" xmlns:d="{DATA_NAMESPACE}" xml:base="{base}"><id>{base}{name}</id><title type="text">{name}</title><updated>{}</updated><author><name/></author><link href="{name}" rel="self" title="{name}"/>{}"#,
                call.now,
                count("<m:count>", "</m:count>")
            ),
        }
    }

    fn tail(&self, call: &Call) -> String {
        let link = |(name, link): (&str, &Option<String>)| {
            Some(match (call.format, link.as_ref()?) {
                (Format::Atom, link) => format!(r#"<link rel="{name}" href="{}"/>"#, link.replace('&', "&amp;")),
                (Format::Json, link) => format!(r#","__{name}":{}"#, serde_json::json!(call.base.clone() + link)),
                (Format::V4, link) => format!(r#","@odata.{name}Link":{}"#, serde_json::json!(link)),
            })
        };
        let links: String = [("next", &self.next), ("delta", &self.delta)].into_iter().filter_map(link).collect();
        match call.format {
            Format::Json => format!("]{links}}}}}"),
            Format::Atom => format!("{links}</feed>"),
            Format::V4 => format!("]{links}}}"),
        }
    }

    fn cell<'b>(&'b self, row: usize, property: &Property, buffer: &'b mut String) -> Option<&'b str> {
        match property.origin {
            Origin::Column(column) => Some(self.table.value(self.rows[row], column, buffer)),
            Origin::ChangeMode => self.marks.get(row).map(|marks| marks.0),
            Origin::Counter => self.marks.get(row).map(|marks| marks.1),
        }
    }

    /// The entity's address in its service.
    fn address(&self, row: usize, buffer: &mut String) -> String {
        let keys: Vec<_> = self.set.properties.iter().filter(|property| property.key).collect();
        let part = |key: &&Property| {
            let literal = encoded(&values::literal(key.edm, self.cell(row, key, buffer).unwrap_or("")));
            if keys.len() == 1 { literal } else { format!("{}={literal}", key.name) }
        };
        format!("{}({})", self.set.name, keys.iter().map(part).collect::<Vec<_>>().join(","))
    }

    fn entry(&self, out: &mut String, row: usize, selected: &[&Property], call: &Call) -> Result<(), Refusal> {
        let (format, base, mut buffer) = (call.format, &call.base, String::new());
        let (service, name) = (call.service, &self.set.name);
        out.push_str(if row > 0 && format != Format::Atom { "," } else { "" });
        *out += &match format {
            Format::V4 => "{".into(),
            Format::Json => format!(
                r#"{{"__metadata":{{"id":"{base}{0}","uri":"{base}{0}","type":"{service}.{name}"}},"#,
                self.address(row, &mut buffer)
            ),
            Format::Atom => format!(
                r#"<entry><id>{base}{0}</id><title type="text">{0}</title><updated>{1}</updated><category term="{service}.{name}" scheme="{DATA_NAMESPACE}/scheme"/><link href="{0}" rel="self" title="{name}"/><content type="application/xml"><m:properties>"#,
                self.address(row, &mut buffer),
                call.now
            ),
        };
        for (index, property) in selected.iter().enumerate() {
            let (name, edm) = (property.name.as_str(), property.edm);
            let stored = self.cell(row, property, &mut buffer).unwrap_or("");
            let is_null = values::is_null(edm, stored);
            if is_null
                && edm == Edm::Date
                && call.options().fail_on_invalid_dates
                && !stored.trim_matches('0').is_empty()
            {
                let message = format!("Property '{name}' has the invalid value '{stored}'");
                return Err(Refusal { status: 500, code: "/IWCOR/CX_DS_EDM_FACET_ERROR".into(), message });
            }
            match (format, is_null) {
                (Format::Atom, true) => out.extend(["<d:", name, r#" m:null="true"/>"#]),
                (Format::Atom, false) => out.extend(["<d:", name, ">"]),
                _ => out.extend([if index == 0 { "\"" } else { ",\"" }, name, if is_null { "\":null" } else { "\":" }]),
            }
            if !is_null {
                values::append(out, edm, stored, format);
            }
            if !is_null && format == Format::Atom {
                out.extend(["</d:", name, ">"]);
            }
        }
        out.push_str(if format == Format::Atom { "</m:properties></content></entry>" } else { "}" });
        Ok(())
    }
}
