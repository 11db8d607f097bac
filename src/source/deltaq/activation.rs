//! Activation: SAP generates a transfer structure for one receiver, with a DataSource's fields as characters.

use std::collections::BTreeMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::layout::{Layout, SEGMENT};
use super::{DataSource, Transfer};
use crate::abap::{DataType, Field};
use crate::config::Name;
use crate::source::{Error, spawn};

const LONGEST_STRUCTURE_NAME: usize = 27;

#[derive(Debug)]
pub(super) struct Activation {
    structure: String,
    pub transfer: Transfer,
    /// The DataSource's timestamp at the time.
    pub timestamp: String,
    /// By SEGID. Only a hierarchy has more than one.
    pub segments: BTreeMap<usize, Layout>,
}

impl DataSource {
    /// Generates the transfer structure anew, by default for the transfer method that it has. Returns that method.
    pub async fn activate(self: &Arc<Self>, transfer: Option<Transfer>) -> Result<Transfer, Error> {
        let this = self.clone();
        spawn(async move { Ok(this.generate(this.activation().await?, transfer).await?.transfer) }).await
    }

    pub(super) async fn activation(&self) -> Result<Option<Activation>, Error> {
        let (partner, key) = (&self.partner, self.connection());
        let columns = [Name::ActivatedStructure, Name::ActivatedTransfer, Name::ActivatedTimestamp];
        let Some([structure, transfer, timestamp]) = partner.assumed_rows("ROOSGEN", columns, &key).await?.pop() else {
            return Ok(None);
        };
        let mut widths = BTreeMap::<usize, Vec<_>>::new();
        for [segment, _, name, width] in
            partner.system.rows("ROOSGENTFSTR", ["SEGID", "POSIT", "FIELDNM", "CHARLEN"], &key).await?
        {
            widths.entry(segment.parse().unwrap_or(0)).or_default().push((name, width.parse().unwrap_or(0)));
        }
        let mut segments: BTreeMap<_, _> =
            widths.into_iter().map(|(id, it)| (id, Layout::packed(&structure, it))).collect();
        // Whether that table lists DataSources of one segment is not known.
        if segments.is_empty() {
            segments.insert(1, partner.structure(&structure).await?);
        }
        let transfer = if transfer == Transfer::Idoc.letter() { Transfer::Idoc } else { Transfer::Trfc };
        Ok(Some(Activation { structure, transfer, timestamp, segments }))
    }

    pub(super) async fn generate(
        &self,
        old: Option<Activation>,
        transfer: Option<Transfer>,
    ) -> Result<Activation, Error> {
        let transfer = transfer.or(old.as_ref().map(|old| old.transfer)).unwrap_or_default();
        let structure = old.map_or_else(|| structure_name(&self.partner.prefix, &self.name), |old| old.structure);
        let width: usize = self.fields.iter().map(|field| field.length).sum();
        if transfer == Transfer::Idoc && width > SEGMENT.width {
            return Err(Error::Config(format!(
                "a record of {} has at least {width} characters, and an IDoc segment holds {}; use transfer = \"trfc\"",
                self.name, SEGMENT.width
            )));
        }
        let inputs = [(Name::StructureParameter, structure.as_str()), (Name::TransferParameter, transfer.letter())];
        let failed = |reason: String| {
            Error::DeltaQ(format!(
                "{} could not be activated for {transfer}: {reason}. The client must allow changes, and \
                 RSAS_RBWBCRL_STORE must have run for {} since the last upgrade",
                self.name, self.partner.receiver
            ))
        };
        self.call(Name::ActivateFunction, &inputs).await.map_err(|error| match error.rfc() {
            Some(error) => failed(error.to_string()),
            None => error,
        })?;
        self.activation().await?.ok_or_else(|| failed("table ROOSGEN has no row for it afterwards".into()))
    }

    /// How the DataSource has changed since `activation`. SAP's own test is finer, but comes only with a request.
    pub(super) fn change_since(&self, activation: &Activation) -> Option<String> {
        let layout = activation.segments.values().next().filter(|_| !self.is_hierarchy())?;
        let is_text = |field: &Field| matches!(field.data_type, DataType::Char | DataType::Numc);
        let changed = self.fields.iter().find_map(|field| match layout.slot(&field.name) {
            None => Some(format!("{} is new", field.name)),
            Some(slot) if slot.width < field.length || (is_text(field) && slot.width > field.length) => {
                Some(format!("{} has another length", field.name))
            }
            Some(_) => None,
        });
        let gone = layout.fields.iter().find(|(name, _)| self.fields.iter().all(|field| field.name != *name));
        changed.or(gone.map(|(name, _)| format!("{name} is gone")))
    }
}

/// A name that is too long or has a namespace is kept apart from others by a hash.
fn structure_name(prefix: &str, datasource: &str) -> String {
    let name = format!("/BIC/C{prefix}{}", datasource.replace('/', "_"));
    if name.len() <= LONGEST_STRUCTURE_NAME && !datasource.contains('/') {
        return name;
    }
    format!("{name:.0$}{1}", LONGEST_STRUCTURE_NAME - 6, hex::encode_upper(&Sha256::digest(datasource)[..3]))
}
