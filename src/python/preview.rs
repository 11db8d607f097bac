//! The first rows of a result, for a terminal or a notebook.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;
use quick_xml::escape::escape;

use super::failure::Outcome;
use super::stream::Batches;
use crate::abap::metadata;
use crate::cli::table::Table;

pub struct Preview {
    rows: RecordBatch,
    has_more: bool,
}

impl Preview {
    pub async fn read(schema: &SchemaRef, mut batches: Batches, shown: usize) -> Outcome<Self> {
        let (mut first, mut count) = (Vec::new(), 0);
        while count <= shown
            && let Some(batch) = batches.try_next().await?
        {
            first.push(batch.slice(0, batch.num_rows().min(shown - count)));
            count += batch.num_rows();
        }
        Ok(Self { rows: arrow::compute::concat_batches(schema, &first)?, has_more: count > shown })
    }

    pub fn text(&self) -> Result<String, ArrowError> {
        if self.rows.num_columns() == 0 {
            return Ok("Done.".into());
        }
        let mut table = Table::new(&self.rows.schema());
        Ok(table.push(&self.rows)? + &table.finish() + &self.caption())
    }

    /// Each heading has SAP's text for the field as its tooltip. The classes keep MathJax off text between two `$`.
    pub fn html(&self) -> Result<String, ArrowError> {
        if self.rows.num_columns() == 0 {
            return self.text();
        }
        let mut html = String::from("<table class=\"tex2jax_ignore mathjax_ignore\">\n<thead><tr>");
        for field in self.rows.schema().fields() {
            let text = field.metadata().get(metadata::TEXT).map_or("", String::as_str);
            html += &format!("<th title=\"{}\">{}</th>", escape(text), escape(field.name()));
        }
        html += "</tr></thead>\n<tbody>\n";
        let options = FormatOptions::new().with_null("NULL");
        let columns = self.rows.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        for row in 0..self.rows.num_rows() {
            let cells = columns.iter().map(|column| format!("<td>{}</td>", escape(column.value(row).to_string())));
            html += &format!("<tr>{}</tr>\n", cells.collect::<String>());
        }
        Ok(format!("{html}</tbody>\n</table>\n<p>{}</p>", self.caption()))
    }

    fn caption(&self) -> String {
        match (self.rows.num_rows(), self.has_more) {
            (rows, true) => format!("The first {rows} rows"),
            (1, false) => "1 row".into(),
            (rows, false) => format!("{rows} rows"),
        }
    }
}
