//! What Spile looks up in SAP's own tables: the names of tables, the decimals of currencies, and customizing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::filter::{Filter, Value, ValueSet};
use super::{Error, System};

/// The decimals of each currency that does not have two.
pub type Currencies = HashMap<String, u8>;

/// A table or view, as the dictionary lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableEntry {
    pub name: String,
    /// TRANSP, POOL, CLUSTER or VIEW.
    pub class: String,
    pub text: String,
}

impl System {
    /// Finds tables and views whose name or text fits `pattern`, in any case. `*` stands for any text; a pattern
    /// without one is looked for anywhere.
    pub async fn tables(self: &Arc<Self>, pattern: Option<&str>) -> Result<Vec<TableEntry>, Error> {
        let view = self.table("DD02V").await?;
        let (name, class, text) = (view.column("TABNAME")?, view.column("TABCLASS")?, view.column("DDTEXT")?);
        let pattern = pattern.unwrap_or_default().replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
        let pattern = if pattern.contains('*') { pattern.replace('*', "%") } else { format!("%{pattern}%") };
        // SAP's LIKE minds the case. Names are in upper case; texts are asked for in the usual spellings, without the
        // first letter of each word.
        let word_ends: Vec<String> =
            pattern.split(['%', ' ', '\\', '_']).map(|word| word.chars().skip(1).collect()).collect();
        let word_ends = format!("%{}%", word_ends.join("%"));
        let like = |field, pattern| Filter::Like { field, pattern };
        let classes = ["TRANSP", "POOL", "CLUSTER", "VIEW"].map(|class| Value::Text(class.into()));
        let texts = [word_ends.to_lowercase(), word_ends.to_uppercase(), word_ends].map(|words| like(text, words));
        let filter = Filter::all([
            Filter::Values { field: class, set: ValueSet::points(classes) },
            Filter::any(texts.into_iter().chain([like(name, pattern.to_uppercase())])),
        ]);

        let (pattern, language) = (arrow::array::StringArray::new_scalar(pattern), self.language());
        let mut entries = BTreeMap::new();
        let each = |batch: RecordBatch| {
            let fits = |column| arrow::compute::kernels::comparison::ilike(batch.column(column), &pattern);
            let fits = arrow::compute::or(&fits(0)?, &fits(2)?)?;
            for row in fits.values().set_indices() {
                let cell = |column| batch.column(column).as_string::<i32>().value(row).to_string();
                if cell(3).starts_with(language) || !entries.contains_key(&cell(0)) {
                    entries.insert(cell(0), TableEntry { name: cell(0), class: cell(1), text: cell(2) });
                }
            }
            Ok(())
        };
        view.look_through(vec![name, class, text, view.column("DDLANGUAGE")?], &filter, each).await?;
        Ok(entries.into_values().collect())
    }

    /// The system's table TCURX. ISO 4217 is no substitute: amounts were stored by what TCURX says.
    pub async fn currencies(self: &Arc<Self>) -> Result<Arc<Currencies>, Error> {
        let entry = |[currency, decimals]: [String; 2]| match decimals.parse() {
            Ok(decimals) => Ok((currency, decimals)),
            Err(_) => Err(Error::Unreadable {
                table: "TCURX".into(),
                reason: format!("{currency} has {decimals:?} decimals"),
            }),
        };
        let read = || async {
            let rows = self.rows("TCURX", ["CURRKEY", "CURRDEC"], &[]).await?;
            rows.into_iter().map(entry).collect::<Result<_, _>>().map(Arc::new)
        };
        self.currencies.get_or_try_init(read).await.cloned()
    }

    /// Some columns, as text, of the rows of a small table that have the given values.
    pub(super) async fn rows<const N: usize>(
        self: &Arc<Self>,
        table: &str,
        columns: [&str; N],
        having: &[(&str, &str)],
    ) -> Result<Vec<[String; N]>, Error> {
        let table = self.table(table).await?;
        let names = columns.into_iter().chain(having.iter().map(|(name, _)| *name));
        let places = names.map(|name| table.column(name)).collect::<Result<Vec<_>, _>>()?;
        let filter = Filter::all(places[N..].iter().zip(having).map(|(&field, (_, value))| Filter::Values {
            field,
            set: ValueSet::points([Value::Text(value.to_string())]),
        }));
        let mut rows = Vec::new();
        let each = |batch: RecordBatch| {
            let texts = batch.columns().iter().map(|it| cast(it, &DataType::Utf8)).collect::<Result<Vec<_>, _>>()?;
            let cell = |column: usize, row| texts[column].as_string::<i32>().value(row);
            let fits = |row: &usize| having.iter().zip(N..).all(|((_, value), column)| cell(column, *row) == *value);
            rows.extend((0..batch.num_rows()).filter(fits).map(|row| std::array::from_fn(|at| cell(at, row).into())));
            Ok(())
        };
        table.look_through(places, &filter, each).await?;
        rows.sort();
        Ok(rows)
    }
}
