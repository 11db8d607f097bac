//! Rows in aligned columns. The first rows set the widths; a wider value later on shifts its row and is never cut.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use unicode_width::UnicodeWidthStr;

const MEASURED_ROWS: usize = 1000;

pub struct Table {
    right_aligned: Vec<bool>,
    /// Not yet written. Until there are widths, the header is the first.
    rows: Vec<Vec<String>>,
    widths: Option<Vec<usize>>,
}

impl Table {
    pub fn new(schema: &Schema) -> Self {
        let right_aligned = schema.fields().iter().map(|field| field.data_type().is_numeric()).collect();
        let header = schema.fields().iter().map(|field| printable(field.name().clone())).collect();
        Self { right_aligned, rows: vec![header], widths: None }
    }

    /// Takes rows, and returns the text that is ready.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<String, ArrowError> {
        let options = FormatOptions::new().with_null("NULL").with_display_error(false);
        let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let mut text = String::new();
        for row in 0..batch.num_rows() {
            let cells = columns.iter().map(|column| column.value(row).try_to_string().map(printable));
            self.rows.push(cells.collect::<Result<_, _>>()?);
            if self.rows.len() > MEASURED_ROWS {
                self.flush(&mut text);
            }
        }
        Ok(text)
    }

    /// The remaining rows, and the bottom rule that marks the result as whole.
    pub fn finish(&mut self) -> String {
        let mut text = String::new();
        self.flush(&mut text);
        text + &self.rule()
    }

    fn flush(&mut self, text: &mut String) {
        let mut rows = std::mem::take(&mut self.rows);
        if self.widths.is_none() {
            let width = |column: usize| rows.iter().flat_map(|row| row[column].lines()).map(str::width).max();
            self.widths = Some((0..self.right_aligned.len()).map(|column| width(column).unwrap_or(0)).collect());
            *text += &self.rule();
            self.write_row(&rows.remove(0), text);
            *text += &self.rule();
        }
        rows.iter().for_each(|row| self.write_row(row, text));
    }

    fn write_row(&self, cells: &[String], text: &mut String) {
        let mut cells: Vec<_> = cells.iter().map(|cell| cell.lines()).collect();
        let height = cells.iter().map(|lines| lines.clone().count()).max().unwrap_or(0).max(1);
        for _ in 0..height {
            for ((lines, width), &right) in cells.iter_mut().zip(self.widths.iter().flatten()).zip(&self.right_aligned)
            {
                let line = lines.next().unwrap_or("");
                let padding = " ".repeat(width.saturating_sub(line.width()));
                text.extend(if right { ["| ", &padding, line, " "] } else { ["| ", line, &padding, " "] });
            }
            *text += "|\n";
        }
    }

    fn rule(&self) -> String {
        self.widths.iter().flatten().map(|width| format!("+{}", "-".repeat(width + 2))).collect::<String>() + "+\n"
    }
}

/// Control characters in SAP's data must not reach the terminal.
pub fn printable(cell: String) -> String {
    let unprintable = |c: char| c.is_control() && c != '\n';
    if !cell.contains(unprintable) {
        return cell;
    }
    cell.chars().map(|c| if unprintable(c) { c.escape_debug().to_string() } else { c.to_string() }).collect()
}
