//! Hierarchies over OData: each segment is an entity set, and a property names each row's hierarchy.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, stream};

use super::plan::{dates, is_tested_as_stored, places};
use crate::abap::{ReadOptions, STORED_SUFFIX, Selection};
use crate::job::feed::Reading;
use crate::job::settings::{Hierarchies, OdpSource};
use crate::job::{Error, Result, Run};

use crate::source::Read;
use crate::source::hierarchy::{self, Hierarchy};
use crate::source::images::{CHANGE_MODE, ENTITY_COUNTER};
use crate::source::odp::Odp;
use crate::source::sieve::Sieve;

const USUAL_PROPERTIES: [&str; 3] = ["HIENM", "HIERARCHY_NAME", "HIERARCHYNAME"];

/// One of the entity sets of a hierarchy.
struct Segment {
    odp: Odp,
    read: Read,
    /// The place of the property with the hierarchy's name.
    property: usize,
    sieve: Sieve,
}

impl Segment {
    fn new(source: &OdpSource, run: &Run, odp: Odp, options: ReadOptions, sieve: Sieve) -> Result<Self> {
        let names = source.hierarchy_property.as_deref().map_or(USUAL_PROPERTIES.to_vec(), |name| vec![name]);
        let Some(property) = names.iter().find_map(|name| odp.entities.column(name).ok()) else {
            let all = Vec::from_iter(odp.properties().iter().map(|it| it.field.name.as_str())).join(", ");
            let problem =
                format!("must name the property of {} that holds the hierarchy's name: one of {all}", odp.name());
            return Err(run.job.error("hierarchy_property", problem).into());
        };
        let stored = dates(&odp, &options, |it| is_tested_as_stored(&sieve, it));
        let read = Read { stored, tally: run.tally.clone(), ..odp.read(places(&odp, |_| true), options) };
        Ok(Self { odp, read, property, sieve })
    }

    /// The rows of one hierarchy, or with no name none.
    async fn rows(&self, name: Option<&str>) -> Result<RecordBatch> {
        let field = &self.odp.properties()[self.property].field;
        let batch = match name {
            Some(name) => {
                let mut sieve = self.sieve.clone();
                let named = Selection::rows(&field.name, None, Some("EQ"), &[name.into()], None);
                named.and_then(|rows| sieve.add(field, &rows[0])).map_err(Error::Refused)?;
                let condition = self.odp.condition(&sieve, |_| self.read.options.pushdown);
                sieve.selected(&Read { condition, ..self.read.clone() }.collect().await?)?
            }
            None => RecordBatch::new_empty(self.read.schema()),
        };
        let is_kept = |name: &str| {
            let is_extra = [CHANGE_MODE, ENTITY_COUNTER].contains(&name) || name.ends_with(STORED_SUFFIX);
            !is_extra && !name.eq_ignore_ascii_case(&field.name)
        };
        let fields = batch.schema_ref().fields().iter().enumerate();
        Ok(batch.project(&Vec::from_iter(fields.filter(|(_, it)| is_kept(it.name())).map(|(place, _)| place)))?)
    }
}

struct Segments {
    nodes: Segment,
    texts: Option<Segment>,
    intervals: Option<Segment>,
    shape: hierarchy::Shape,
    language: char,
}

impl Segments {
    fn new(source: &OdpSource, wanted: &Hierarchies, run: &Run, odp: &Odp, options: ReadOptions) -> Result<Self> {
        use hierarchy::Shape::{Intervals, Nodes, Texts};
        let service = odp.entities.service();
        let further = |named: &Option<String>, ending: &str, is_needed: bool| {
            let entities = match named {
                _ if !is_needed => None,
                Some(name) => Some(service.entities(name)?),
                None => service.entities(&format!("{}_{ending}", odp.name())).ok(),
            };
            entities.map(|entities| Segment::new(source, run, Odp { entities }, options, Sieve::default())).transpose()
        };
        Ok(Self {
            nodes: Segment::new(source, run, odp.clone(), options, source.sieve(run, odp)?)?,
            texts: further(&source.hierarchy_texts, "TEXTS", !matches!(wanted.shape, Nodes | Intervals))?,
            intervals: further(&source.hierarchy_intervals, "INTERVALS", !matches!(wanted.shape, Nodes | Texts))?,
            shape: wanted.shape,
            language: wanted.language.unwrap_or(service.system().language()),
        })
    }

    async fn shaped(&self, name: Option<&str>) -> Result<RecordBatch> {
        let nodes = self.nodes.rows(name).await?;
        if let Some(name) = name.filter(|_| nodes.num_rows() == 0) {
            let set = self.nodes.odp.name();
            return Err(Error::Failed(format!("{set} has no hierarchy {name}, or none of its nodes is selected")));
        }
        let mut further = [None, None];
        for (rows, segment) in further.iter_mut().zip([&self.texts, &self.intervals]) {
            if let Some(segment) = segment {
                *rows = Some(segment.rows(name).await?);
            }
        }
        let ([texts, intervals], name) = (further, name.unwrap_or_default().into());
        Ok(Hierarchy { name, language: self.language, nodes, texts, intervals }.shaped(self.shape)?)
    }
}

pub async fn reading(
    source: &OdpSource,
    wanted: &Hierarchies,
    run: &mut Run,
    odp: &Odp,
    options: ReadOptions,
) -> Result<Reading> {
    run.identify(run.identity().clone().with_rules(&options))?;
    let segments = Arc::new(Segments::new(source, wanted, run, odp, options)?);
    let schema = segments.shaped(None).await?.schema();
    let batches = stream::iter(wanted.names.clone()).then(move |name| {
        let segments = segments.clone();
        async move { segments.shaped(Some(&name)).await }
    });
    wanted.reading(run, odp.name(), &schema, batches.boxed()).await
}

pub async fn run(
    source: &OdpSource,
    wanted: &Hierarchies,
    run: &mut Run,
    odp: &Odp,
    options: ReadOptions,
) -> Result<()> {
    let reading = reading(source, wanted, run, odp, options).await?;
    run.step(format!("the hierarchies {} of {}", wanted.names.join(", "), odp.name()));
    if run.is_dry { Ok(()) } else { wanted.land(run, reading).await }
}
