//! A CSV file's header and rows, as text.

use std::io::{Cursor, Read};
use std::sync::Arc;

use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord, Terminator};
use datafusion::common::config::CsvOptions;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use encoding_rs_io::DecodeReaderBytesBuilder;
use object_store::{GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::columns::is_value;

const DELIMITERS: [u8; 4] = [b'|', b',', b';', b'\t'];
const SAMPLE_BYTES: u64 = 64 << 10;
/// Appended to the file as a line of its own. The parser accepts a quote that never closes; then this ends a value.
const END: &str = "\n\u{1a}";

#[derive(Clone, Debug, Default)]
pub(super) struct Dialect {
    pub options: CsvOptions,
    /// `None` leaves it to each file's first line.
    pub delimiter: Option<u8>,
}

impl Dialect {
    fn reader<R: Read>(&self, delimiter: u8, text: R) -> Reader<R> {
        let CsvOptions { quote, escape, comment, terminator, .. } = self.options;
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter).quote(quote).escape(escape).comment(comment);
        builder.terminator(terminator.map_or(Terminator::CRLF, Terminator::Any)).from_reader(text)
    }

    /// The delimiter that splits the most rows as it splits the first. Where none splits the first, one that splits
    /// most other rows: the first is then a title, which is refused when the rows are read.
    fn delimiter_of(&self, sample: &[u8]) -> u8 {
        let score = |&delimiter: &u8| {
            let rows = self.reader(delimiter, sample).into_byte_records().map_while(Result::ok);
            let rows = rows.filter(|row| !row.as_slice().trim_ascii().is_empty());
            let widths: Vec<_> = rows.take(20).map(|row| row.len()).collect();
            let first = widths.first().copied().unwrap_or(1);
            let alike = widths.iter().filter(|&&width| width == first && width > 1).count();
            let split = widths.iter().filter(|&&width| width > 1).count();
            (alike, first, split * 2 > widths.len(), delimiter == b',')
        };
        self.delimiter.or_else(|| DELIMITERS.into_iter().max_by_key(score)).unwrap_or(b',')
    }
}

pub(super) struct Records {
    file: String,
    reader: Reader<Box<dyn Read + Send>>,
    options: CsvOptions,
    delimiter: u8,
    first: StringRecord,
    row: StringRecord,
    /// Whether `row` has been read and is yet to be handed out.
    pending: bool,
}

impl Records {
    pub async fn open(store: &Arc<dyn ObjectStore>, file: &ObjectMeta, dialect: &Dialect) -> Result<Self> {
        if dialect.options.null_regex.is_some() {
            return plan_err!("the CSV option null_regex is not supported; use null_value");
        }
        let found = store.get(&file.location).await?;
        let bytes: Box<dyn Read + Send> = match found.payload {
            GetResultPayload::File(file, _) => Box::new(file),
            GetResultPayload::Stream(_) => Box::new(Cursor::new(found.bytes().await?)),
        };
        let bytes = FileCompressionType::from(dialect.options.compression).convert_read(bytes)?;
        let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut sample = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        let delimiter = dialect.delimiter_of(&sample);
        let mut dialect = dialect.clone();
        // Left to end a row at the CR, the parser would count its line as the one before.
        dialect.options.terminator = dialect.options.terminator.or(sample.contains(&b'\n').then_some(b'\n'));
        let mut records = Self {
            file: file.location.filename().unwrap_or_default().into(),
            reader: dialect.reader(delimiter, Box::new(Cursor::new(sample).chain(text).chain(END.as_bytes()))),
            options: dialect.options,
            delimiter,
            first: StringRecord::new(),
            row: StringRecord::new(),
            pending: false,
        };
        records.pending = records.advance()? && records.options.has_header == Some(false);
        records.first = records.row.clone();
        Ok(records)
    }

    pub fn delimiter(&self) -> u8 {
        self.delimiter
    }

    pub fn bytes_read(&self) -> u64 {
        self.reader.position().byte()
    }

    pub fn problem(&self, problem: impl std::fmt::Display) -> DataFusionError {
        let line = self.row.position().map_or(1, |position| position.line());
        exec_datafusion_err!("{}, line {line}: {problem}", self.file)
    }

    /// The columns' names, in lower case like SAP's, so that unquoted SQL finds them.
    pub fn names(&self) -> Result<Vec<String>> {
        let numbered = |index: usize| format!("column_{}", index + 1);
        if self.options.has_header == Some(false) {
            return Ok((0..self.first.len()).map(numbered).collect());
        }
        let mut names: Vec<_> = self.first.iter().map(|name| name.trim().to_lowercase()).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        if names.is_empty() {
            return Err(self.problem("the file is empty; it needs a line that names the columns"));
        }
        if self.options.has_header.is_none() && is_value(&names[0]) {
            return Err(self.problem(format!(
                "{:?} looks like a value, not a column's name; add a header line, or use CREATE EXTERNAL TABLE with \
                 OPTIONS ('has_header' 'false') or ('has_header' 'true')",
                names[0]
            )));
        }
        for index in 0..names.len() {
            if names[index].is_empty() {
                names[index] = numbered(index);
            } else if names[..index].contains(&names[index]) {
                return Err(self.problem(format!("two columns are named {:?}; rename one", names[index])));
            }
        }
        Ok(names)
    }

    /// The next row's first `width` values, trimmed. An empty one is null.
    pub fn next(&mut self, width: usize) -> Result<Option<impl Iterator<Item = &str>>> {
        if !std::mem::take(&mut self.pending) && !self.advance()? {
            return Ok(None);
        }
        let short = self.row.len() < width && self.options.truncated_rows != Some(true);
        if short || self.row.iter().skip(width).any(|value| !value.trim().is_empty()) {
            return Err(self.problem(format!(
                "found {} values, expected {width}; the first line must name every column, with no title above it, \
                 and a value that holds {:?} needs quotes",
                self.row.len(),
                char::from(self.delimiter)
            )));
        }
        let null = self.options.null_value.as_deref();
        let values = self.row.iter().map(str::trim).map(move |value| if Some(value) == null { "" } else { value });
        Ok(Some(values.chain(std::iter::repeat("")).take(width)))
    }

    /// Moves to the next row that is not blank.
    fn advance(&mut self) -> Result<bool> {
        const SAVE: &str = "this is not UTF-8 text; save the file as \"CSV UTF-8\"";
        loop {
            match self.reader.read_record(&mut self.row) {
                Err(error) if matches!(error.kind(), ErrorKind::Utf8 { .. }) => return Err(self.problem(SAVE)),
                Err(error) => return Err(self.problem(error)),
                Ok(false) => return Ok(false),
                Ok(true) => {}
            }
            let text = self.row.as_slice();
            if text.contains('\0') {
                return Err(self.problem(SAVE));
            } else if text.ends_with(END) && self.options.terminator.is_none_or(|end| end == b'\n') {
                return Err(self.problem("a quote opens here and never closes"));
            } else if !text.trim_matches(|c: char| c.is_whitespace() || END.contains(c)).is_empty() {
                return Ok(true);
            }
        }
    }
}
