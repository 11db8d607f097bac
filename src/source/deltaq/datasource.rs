//! DataSources as SAP's tables and dictionary describe them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Partner;
use crate::abap::{DataType, Field, Selection};
use crate::config::{Name, near_names};
use crate::source::{Error, System, spawn};

const ACTIVE: (&str, &str) = ("OBJVERS", "A");
/// Values of ROOSFIELD-SELECTION.
const HIDDEN: [&str; 3] = ["A", "3", "4"];
const OPTIONAL: &str = "X";
const MANDATORY: &str = "M";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataSourceEntry {
    pub name: String,
    /// TRAN, ATTR, TEXT or HIER.
    pub kind: String,
    /// The delta process, such as ABR. Empty where there are only full loads.
    pub delta: String,
    pub text: String,
}

/// A field that takes selections.
#[derive(Debug)]
pub(super) struct Selectable {
    /// The bit mask SELOPTS.
    pub options: u32,
    is_mandatory: bool,
}

#[derive(Debug)]
pub struct DataSource {
    pub partner: Arc<Partner>,
    pub name: String,
    pub kind: String,
    pub delta: String,
    /// Those of the extract structure that are not hidden.
    pub fields: Vec<Field>,
    /// The fields whose sign a cancelling record inverts.
    pub inverted: Vec<String>,
    /// The field that holds the record mode, if any.
    pub record_mode: String,
    pub(super) selectable: BTreeMap<String, Selectable>,
    /// When it was last changed, as `YYYYMMDDhhmmss`.
    pub(super) timestamp: String,
}

impl System {
    /// The active DataSources, by name.
    pub async fn datasources(self: &Arc<Self>) -> Result<Vec<DataSourceEntry>, Error> {
        let language = self.pool.destination().language.to_string();
        let texts = self.rows("ROOSOURCET", ["OLTPSOURCE", "TXTLG"], &[ACTIVE, ("LANGU", &language)]).await?;
        let mut texts: BTreeMap<_, _> = texts.into_iter().map(|[name, text]| (name, text)).collect();
        let rows = self.rows("ROOSOURCE", ["OLTPSOURCE", "TYPE", "DELTA"], &[ACTIVE]).await?;
        let entry = |[name, kind, delta]: [String; 3]| DataSourceEntry {
            text: texts.remove(&name).unwrap_or_default(),
            name,
            kind,
            delta,
        };
        // An append is a part of another DataSource.
        Ok(rows.into_iter().filter(|[_, kind, _]| kind != "APPE").map(entry).collect())
    }

    /// Looks up a DataSource by its name, in any case. This changes nothing in SAP.
    pub async fn datasource(self: &Arc<Self>, name: &str) -> Result<Arc<DataSource>, Error> {
        let (system, name) = (self.clone(), name.trim().to_uppercase());
        spawn(async move { DataSource::look_up(Partner::of(&system).await?, name).await.map(Arc::new) }).await
    }
}

impl DataSource {
    async fn look_up(partner: Arc<Partner>, name: String) -> Result<Self, Error> {
        let (system, key) = (&partner.system, [("OLTPSOURCE", name.as_str()), ACTIVE]);
        let columns = ["TYPE", "DELTA", "EXSTRUCT", "INVFIELD", "TSTPDAT", "TSTPTIM"];
        let Some([kind, delta, structure, record_mode, date, time]) =
            system.rows("ROOSOURCE", columns, &key).await?.pop()
        else {
            let system = system.name();
            return Err(Error::DeltaQ(format!(
                "{system} has no active DataSource {name}; `spile sources {system}` lists them, and transaction RSA5 \
                 installs SAP's own"
            )));
        };
        let described = system.describe(&structure).await?;
        let rows = system.rows("ROOSFIELD", ["FIELD", "SELECTION", "STORNO", "KEYFLAG_DS", "SELOPTS"], &key).await?;
        let (mut fields, mut inverted, mut selectable) = (Vec::new(), Vec::new(), BTreeMap::new());
        for field in described.into_iter().flat_map(|described| described.fields) {
            let row = rows.iter().find(|[name, selection, ..]| *name == field.name && !HIDDEN.contains(&&**selection));
            let Some([name, selection, inverts, key, options]) = row else { continue };
            if [OPTIONAL, MANDATORY].contains(&selection.as_str()) {
                let (options, is_mandatory) = (options.parse().unwrap_or(0), selection == MANDATORY);
                selectable.insert(name.clone(), Selectable { options, is_mandatory });
            }
            inverted.extend((!inverts.is_empty()).then(|| name.clone()));
            fields.push(Field { key: !key.is_empty(), ..field });
        }
        let unreadable = |reason| Err(Error::Unreadable { table: name.clone(), reason });
        if let Some(field) =
            fields.iter().find(|field| matches!(field.data_type, DataType::String | DataType::RawString))
        {
            return unreadable(format!(
                "DeltaQ carries no strings, and {} is one; hide it in RSA6, or use ODP",
                field.name
            ));
        } else if kind == "SEGM" || (fields.is_empty() && kind != "HIER") {
            return unreadable(format!("it is of type {kind} and has no flat extract structure; use ODP"));
        }
        let timestamp = date + &time.replace(':', "");
        Ok(Self { partner, name, kind, delta, fields, inverted, record_mode, selectable, timestamp })
    }

    pub fn is_hierarchy(&self) -> bool {
        self.kind == "HIER"
    }

    /// `selections` with their values as SAP stores them, if the DataSource takes them.
    pub fn checked(&self, selections: &[Selection]) -> Result<Vec<Selection>, String> {
        let check = |row: &Selection| {
            let (name, known) = (&row.field, || self.selectable.keys().map(String::as_str));
            let field = self.fields.iter().find(|field| field.name == *name).zip(self.selectable.get(name));
            match field {
                Some((field, it)) if row.option.is_in(it.options) => row.stored(field),
                Some(_) => Err(format!("{} does not take the option {} on {name}", self.name, row.option.code())),
                None => {
                    let near = Some(near_names(name, known())).filter(|near| !near.is_empty());
                    let others = near.unwrap_or_else(|| known().collect()).join(", ");
                    Err(format!("{} takes no selection on {name}; it does on {others}", self.name))
                }
            }
        };
        selections.iter().map(check).collect()
    }

    /// A field on which SAP insists, and that `selections` leave open.
    pub(super) fn unselected(&self, selections: &[Selection]) -> Option<&String> {
        let is_open = |name: &String| selections.iter().all(|row| row.field != *name);
        self.selectable.iter().find(|(name, field)| field.is_mandatory && is_open(name)).map(|(name, _)| name)
    }

    /// The fields by which SAP's tables name this DataSource's connection to Spile.
    pub(super) fn connection(&self) -> [(&str, &str); 3] {
        [("OLTPSOURCE", &self.name), ("SLOGSYS", &self.partner.source), ("RLOGSYS", &self.partner.receiver)]
    }

    /// Calls a function of the profile on that connection, with `more` inputs. It is not tried twice.
    pub(super) async fn call(&self, function: Name, more: &[(Name, &str)]) -> Result<(), Error> {
        use Name::{DataSourceParameter, ReceiverParameter, SourceParameter};
        let (partner, system) = (&self.partner, &self.partner.system);
        let own =
            [DataSourceParameter, SourceParameter, ReceiverParameter].into_iter().zip(self.connection().map(|it| it.1));
        let inputs: Vec<_> = own.chain(more.iter().copied()).collect();
        partner.parameters(function, inputs.iter().map(|(name, _)| *name)).await?;
        let inputs: Vec<_> = inputs.into_iter().map(|(name, value)| (partner.name(name), value.into())).collect();
        system.pool.invoke(partner.name(function), &inputs, &[]).await.map(drop).map_err(|error| system.failed(error))
    }
}
