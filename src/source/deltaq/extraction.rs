//! What is to be read from a DataSource, and all that can be checked before SAP is asked for it.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;

use super::activation::Activation;
use super::inbox::Inbox;
use super::layout::Layout;
use super::packet::Reader;
use super::request::REQUEST_TYPE;
use super::{DataSource, HierarchyChoice, Mode, Transfer};
use crate::abap::{Field, ReadOptions, Selection};
use crate::source::{Error, Tally, spawn};

#[derive(Clone, Debug)]
pub struct Settings {
    /// By default the one that the DataSource was activated for, or else tRFC.
    pub transfer: Option<Transfer>,
    /// Activates a DataSource that is not activated, and adopts the system's timestamp.
    pub automatic_synchronization: bool,
    /// The longest silence while no job in SAP works on the request.
    pub timeout: Duration,
    pub accept_gaps: bool,
    pub serialization_info: bool,
    pub hierarchy: Option<HierarchyChoice>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            transfer: None,
            automatic_synchronization: true,
            timeout: Duration::from_secs(300),
            accept_gaps: false,
            serialization_info: false,
            hierarchy: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Extraction {
    pub datasource: Arc<DataSource>,
    pub settings: Settings,
    pub options: ReadOptions,
    /// As [`DataSource::checked`] gives them.
    pub selections: Vec<Selection>,
    /// Places in the DataSource's fields. A hierarchy comes whole.
    pub columns: Vec<usize>,
    /// Date and time fields that also come as SAP stores them, after the other columns.
    pub stored: Vec<usize>,
    pub tally: Arc<Tally>,
}

/// An extraction whose layouts match, and whose server is registered.
pub struct Prepared {
    pub(super) extraction: Extraction,
    pub(super) request_segments: Vec<Layout>,
    pub(super) timestamp: String,
    pub(super) reader: Arc<Reader>,
    pub(super) inbox: Arc<Inbox>,
}

impl Extraction {
    /// An extraction of all fields and rows.
    pub fn new(datasource: Arc<DataSource>, settings: Settings, options: ReadOptions) -> Result<Self, Error> {
        let name = &datasource.name;
        if datasource.is_hierarchy() != settings.hierarchy.is_some() {
            return Err(Error::Config(match settings.hierarchy {
                Some(_) => format!("{name} has no hierarchies; leave the hierarchy's name out"),
                None => format!(
                    "{name} holds hierarchies; name one, as hierarchy_name or as the third argument of sap_deltaq"
                ),
            }));
        }
        let (columns, (selections, stored, tally)) = ((0..datasource.fields.len()).collect(), Default::default());
        Ok(Self { datasource, settings, options, selections, columns, stored, tally })
    }

    fn fields(&self, places: &[usize]) -> Vec<&Field> {
        places.iter().map(|&place| &self.datasource.fields[place]).collect()
    }

    /// The columns of the batches. A hierarchy's are known only once it is activated, which this may do.
    pub async fn schema(&self) -> Result<SchemaRef, Error> {
        let Some(choice) = self.settings.hierarchy.clone() else {
            return Ok(self.schema_of(&self.fields(&self.columns), &self.fields(&self.stored)));
        };
        let this = self.clone();
        spawn(async move {
            let reader = this.reader(&this.activation(Mode::Full).await?).await?;
            Ok(this.shaped(&choice, &reader, Vec::new())?.schema())
        })
        .await
    }

    /// Does all that can fail before a request in `mode` is sent.
    pub async fn prepare(self, mode: Mode) -> Result<Prepared, Error> {
        spawn(async move {
            let (source, partner) = (&self.datasource, &self.datasource.partner);
            if let Some(field) =
                source.unselected(&self.selections).filter(|_| !mode.is_delta() && !source.is_hierarchy())
            {
                return Err(Error::Config(format!("{} needs a selection on {field}", source.name)));
            }
            let inbox = Inbox::of(&partner.system, self.settings.timeout).await?;
            let request_segments = partner.segments(REQUEST_TYPE).await?;
            self.request(&request_segments, "", mode, &source.timestamp)?;
            let activation = self.activation(mode).await?;
            let reader = Arc::new(self.reader(&activation).await?);
            let timestamp =
                if self.settings.automatic_synchronization { source.timestamp.clone() } else { activation.timestamp };
            Ok(Prepared { extraction: self, request_segments, timestamp, reader, inbox })
        })
        .await
    }

    async fn activation(&self, mode: Mode) -> Result<Activation, Error> {
        let (source, Settings { transfer, automatic_synchronization, .. }) = (&self.datasource, &self.settings);
        let old = source.activation().await?;
        if let Some(change) = old.as_ref().and_then(|old| source.change_since(old)) {
            return Err(self.obsolete(&change));
        }
        // SAP advises against an activation between two deltas. The rows are the same by either method.
        let fits = |old: &Activation| mode.is_delta() || transfer.is_none_or(|wanted| wanted == old.transfer);
        match old {
            Some(old) if fits(&old) => Ok(old),
            old if *automatic_synchronization => source.generate(old, *transfer).await,
            _ => Err(Error::DeltaQ(format!(
                "{} is not activated for {} by {}; run `spile activate JOB`, or turn automatic_synchronization on",
                source.name,
                source.partner.receiver,
                transfer.unwrap_or_default()
            ))),
        }
    }

    pub(super) fn obsolete(&self, change: &str) -> Error {
        Error::DeltaQ(format!(
            "{} has changed in SAP since it was activated ({change}); run `spile activate JOB` with a job that reads \
             it. automatic_synchronization does not do that, since other tools may rely on the old structure",
            self.datasource.name
        ))
    }

    async fn reader(&self, activation: &Activation) -> Result<Reader, Error> {
        let (partner, mut segments) = (&self.datasource.partner, Vec::new());
        for (&id, layout) in &activation.segments {
            if layout.fields.is_empty() || layout.fields.iter().any(|(_, slot)| slot.width == 0) {
                return Err(self.obsolete("its transfer structure cannot be read"));
            }
            let columns = match self.datasource.is_hierarchy() {
                true => self.columns(layout, &Vec::from_iter(&self.segment_fields(layout)), &[]).await?,
                false => self.columns(layout, &self.fields(&self.columns), &self.fields(&self.stored)).await?,
            };
            segments.push((id, columns));
        }
        Reader::new(partner, partner.protocol(activation.transfer).await?, segments)
    }
}
