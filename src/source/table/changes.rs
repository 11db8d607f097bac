//! Finds the rows of a table that were created or changed since a moment.

use std::sync::Arc;

use futures::TryStreamExt;

use super::{KeyList, Scan, Table};
use crate::abap::{Comparison, Condition, DataType, Field};
use crate::source::{Clock, Error};

/// The class of accounting documents. Its object ids start with the client, and it records no creation.
const ACCOUNTING: &str = "BELEG";

/// How a table shows that a row is new or changed.
#[derive(Clone, Debug)]
pub struct Changed {
    table: Arc<Table>,
    /// Date and timestamp fields, of which any may show it.
    stamps: Vec<usize>,
    /// A class of change documents, and the fields that make up its object id.
    documents: Option<(String, Vec<usize>)>,
}

impl Changed {
    /// Checks the fields. Without `object_id`, an object's id is taken to be the start of the table's key.
    pub fn new(table: Arc<Table>, stamps: &[String], class: Option<&str>, object_id: &[String]) -> Result<Self, Error> {
        let places = |names: &[String]| names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>, _>>();
        let refused = |problem: String| Err(Error::Config(problem));
        let stamps = places(stamps)?;
        let any_moment = Clock { local: Default::default(), utc: Default::default() };
        if let Some(field) = stamps.iter().map(|&stamp| &table.fields()[stamp]).find(|f| mark(f, any_moment).is_none())
        {
            return refused(format!(
                "{}.{} is {} {}; a date (DATS) or a timestamp of 14 digits or more (DEC, NUMC or CHAR) is needed",
                table.name(),
                field.name,
                field.type_code,
                field.length
            ));
        }
        let Some(class) = class.map(str::to_uppercase) else { return Ok(Self { table, stamps, documents: None }) };
        if class == ACCOUNTING && stamps.is_empty() {
            return refused(format!("{ACCOUNTING} does not record new documents; add created = \"CPUDT\""));
        }
        let object_id = match object_id {
            [] => (class == ACCOUNTING && table.is_client(0)).then_some(0).into_iter().chain(table.key()).collect(),
            names => places(names)?,
        };
        if object_id.is_empty() {
            return refused(format!("{} has no key; name the fields of a {class} object in object_id", table.name()));
        }
        Ok(Self { table, stamps, documents: Some((class, object_id)) })
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Conditions that find every row that changed at `since` or later. A row may pass more than one.
    pub async fn conditions(&self, since: Clock) -> Result<Vec<Condition>, Error> {
        let stamped = self.stamps.iter().filter_map(|&stamp| at_or_after(&self.table.fields()[stamp], since));
        let mut conditions = vec![Condition::any(stamped)];
        if let Some((class, object_id)) = &self.documents {
            let ids = self.object_ids(class, Some(since)).await?;
            let keys = ids.iter().map(|id| self.key_of(class, object_id, id)).collect::<Result<_, _>>()?;
            conditions.extend(KeyList { columns: object_id.clone(), keys }.conditions(&self.table));
        }
        conditions.retain(|condition| *condition != Condition::FALSE);
        Ok(conditions)
    }

    /// A class that is misspelt, or whose ids are not this table's keys, would never show a change.
    pub async fn check_documents(&self) -> Result<(), Error> {
        let Some((class, object_id)) = &self.documents else { return Ok(()) };
        match self.object_ids(class, None).await?.first() {
            Some(id) => drop(self.key_of(class, object_id, id)?),
            None => self.table.system.report.notice(format!(
                "CDHDR holds no change document of the class {class} yet; if {} has been changed before, check the name",
                self.table.name()
            )),
        }
        Ok(())
    }

    /// The objects of a class that changed since a moment, or else any one of them.
    async fn object_ids(&self, class: &str, since: Option<Clock>) -> Result<Vec<String>, Error> {
        let headers = self.table.system.table("CDHDR").await?;
        if !headers.fields()[headers.column("OBJECTCLAS")?].takes_literal(class) {
            return Err(Error::Config(format!("incremental: {class:?} can't be a class of change documents")));
        }
        let day = &headers.fields()[headers.column("UDATE")?];
        let recent = since.and_then(|since| at_or_after(day, since));
        let of_class = Condition::compare("OBJECTCLAS", Comparison::Equal, class);
        let scan = Scan {
            conditions: vec![Condition::all([of_class].into_iter().chain(recent))],
            limit: since.is_none().then_some(1),
            ..Scan::of_keys(headers.clone(), &[headers.column("OBJECTID")?], self.table.system.options())
        };
        let mut ids = KeyList::default();
        scan.start(1).remove(0).try_for_each(|batch| std::future::ready(ids.add(&batch))).await?;
        Ok(ids.keys.into_iter().flatten().collect())
    }

    /// An object id is its fields side by side, each at its full length. It may end before the key does.
    fn key_of(&self, class: &str, object_id: &[usize], id: &str) -> Result<Vec<String>, Error> {
        let (mut rest, mut key) = (id.chars(), Vec::new());
        for field in object_id.iter().map(|&column| &self.table.fields()[column]) {
            if !rest.as_str().is_empty() {
                key.push(rest.by_ref().take(field.length).collect::<String>().trim_end().to_string());
            }
        }
        if !rest.as_str().is_empty() {
            let names: Vec<_> = object_id.iter().map(|&column| self.table.fields()[column].name.as_str()).collect();
            return Err(Error::Config(format!(
                "incremental: the {class} object {id:?} is longer than {} of {}; list its fields in object_id, with \
                 the client if it starts with one",
                names.join(" and "),
                self.table.name()
            )));
        }
        Ok(key)
    }
}

/// What a field that is stamped at `moment` holds, if it is of a kind that can be.
fn mark(field: &Field, moment: Clock) -> Option<String> {
    let whole_digits = field.length.saturating_sub(field.decimals.into());
    let seconds = moment.utc.format("%Y%m%d%H%M%S").to_string();
    match field.data_type {
        _ if !field.is_comparable() => None,
        DataType::Date => Some(moment.local.format("%Y%m%d").to_string()),
        DataType::Packed if whole_digits >= 14 => Some(seconds),
        DataType::Numc | DataType::Char if field.length == 14 => Some(seconds),
        _ => None,
    }
}

fn at_or_after(field: &Field, since: Clock) -> Option<Condition> {
    Some(Condition::compare(&field.name, Comparison::GreaterOrEqual, mark(field, since)?))
}
