//! A BW DataSource as the source of a job.

mod delta;
mod hierarchy;
mod position;
mod subscriber;

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::changes::{Changes, Extractor};
use super::{Feed, Reading};
use crate::abap::{Field, STORED_SUFFIX, Selection};
use crate::job::identity::{Identity, Origin};
use crate::job::landing::Landing;
use crate::job::settings::{DeltaqSource, Source, Write};
use crate::job::state::Stored;
use crate::job::{Error, Job, Jobs, Result, Run};
use crate::lake::table::Absent;
use crate::source::Batches;
use crate::source::deltaq::{DataSource, Extraction, Mode, SERIALIZATION};
use crate::source::sieve::Sieve;
use position::Position;

/// What is asked of SAP, and how it lands.
struct Plan {
    extraction: Extraction,
    changes: Changes,
}

#[async_trait]
impl Feed for DeltaqSource {
    async fn run(&self, run: &mut Run) -> Result<()> {
        let source = self.open(run).await?;
        if let Some(hierarchies) = &self.extracting.hierarchies {
            return self.load_hierarchies(run, source, hierarchies).await;
        }
        let (position, follows) = (run.position::<Position>()?, self.mode.is_init() || self.mode.is_delta());
        if follows && source.delta.is_empty() {
            return Err(run.job.error("update_mode", format!("must be F, since {} has no delta", source.name)).into());
        }
        if position.is_some() && run.job.write == Write::Replace {
            return Err(Error::Refused(format!(
                "{} follows a delta, and would be replaced; set write, or give the full load another `to`",
                run.job.to
            )));
        }
        let plan = self.plan(run, source, follows || position.is_some()).await?;
        match self.mode {
            Mode::Full | Mode::InitNoncumulative => self.load_in_full(run, plan, position).await,
            Mode::Init | Mode::InitNoData => self.initialise(run, plan, position.unwrap_or_default()).await,
            Mode::Delta | Mode::Repeat => self.follow(run, plan, position.unwrap_or_default()).await,
        }
    }

    async fn read_all(&self, run: &mut Run) -> Result<Reading> {
        let source = self.open(run).await?;
        if let Some(hierarchies) = &self.extracting.hierarchies {
            return self.hierarchies(run, source, hierarchies, None).await;
        }
        let position = run.position::<Position>()?;
        if (position.is_some() && run.job.write == Write::Append) || self.settings.serialization_info {
            let reason = "holds a log of changes or the numbers of packets, which cannot be compared with SAP";
            return Err(Error::Refused(format!("{} {reason}", run.job.to)));
        }
        let Plan { extraction, changes } = self.plan(run, source.clone(), position.is_some()).await?;
        let mut inits = source.inits().await?;
        inits.retain(|init| position.as_ref().is_some_and(|position| position.inits.contains(&init.request)));
        let is_window = inits.is_empty() && run.job.write != Write::Replace && self.extracting.has_dynamic_selections;
        let mut ranges: Vec<_> = inits.into_iter().map(|init| init.selections).collect();
        ranges.extend(ranges.is_empty().then(|| extraction.selections.clone()));
        let batches = stream::iter(ranges)
            .flat_map(move |selections| Extraction { selections, ..extraction.clone() }.read_in_full(None));
        Ok(Reading { shape: changes.shape, batches: batches.err_into().boxed(), is_window })
    }
}

impl DeltaqSource {
    async fn open(&self, run: &mut Run) -> Result<Arc<DataSource>> {
        let (system, _) = run.system()?;
        let source = system.datasource(&self.datasource).await?;
        run.identify(Identity::new(Some(Origin::of(&system).await?), format!("DataSource {}", source.name)))?;
        Ok(source)
    }

    async fn plan(&self, run: &mut Run, source: Arc<DataSource>, has_changes: bool) -> Result<Plan> {
        let (_, options) = run.system()?;
        if run.job.write != Write::Replace {
            run.identify(run.identity().clone().with_rules(&options))?;
        }
        if self.settings.serialization_info && !run.job.columns.is_empty() {
            let columns = &mut Arc::make_mut(&mut run.job).columns;
            columns.retain(|name| !SERIALIZATION.contains(&name.to_lowercase().as_str()));
            columns.extend(SERIALIZATION.map(String::from));
        }
        let (job, fields) = (run.job.clone(), &source.fields);
        let name = |field: &Field| field.name.to_lowercase();
        let names = |test: &dyn Fn(&Field) -> bool| Vec::from_iter(fields.iter().filter(|it| test(it)).map(name));
        let is_key = |field: &Field| field.key || job.key.iter().any(|key| key.eq_ignore_ascii_case(&field.name));
        let selections = source.checked(&self.extracting.selections);
        let mut extraction = Extraction {
            selections: selections.map_err(|problem| job.error("selections", format!("is not valid: {problem}")))?,
            stored: (0..fields.len()).filter(|&at| is_key(&fields[at]) && fields[at].needs_stored(&options)).collect(),
            tally: run.tally.clone(),
            ..Extraction::new(source.clone(), self.settings.clone(), options)?
        };
        let extractor = Extractor {
            name: &source.name,
            schema: &*extraction.schema().await?,
            key: names(&|field| field.key),
            measures: names(&|field| field.is_number() && source.inverted.contains(&field.name)),
            with_unit: names(&|field| field.reference.is_some()),
            record_mode: Some(&source.record_mode),
            delta_type: self.extracting.delta_type.or(source.delta.parse().ok()),
            has_changes,
        };
        // SAP applies the selections. They need not hold for the rows, since an extractor may read them its own way.
        let changes = Changes::plan(run, extractor, &self.extracting, Sieve::default()).await?;
        extraction.columns.retain(|&at| changes.needs(&name(&fields[at])));
        extraction.stored.retain(|&at| changes.needs(&(name(&fields[at]) + STORED_SUFFIX)));
        Ok(Plan { extraction, changes })
    }

    async fn load_in_full(&self, run: &mut Run, plan: Plan, position: Option<Position>) -> Result<()> {
        let (Plan { extraction, changes }, job) = (plan, run.job.clone());
        if job.deletes
            && (self.extracting.has_dynamic_selections || position.as_ref().is_some_and(|it| it.inits.len() > 1))
        {
            let problem =
                "does not go with selections that change from run to run, which would delete the rows of others";
            return Err(job.error("deletes", problem).into());
        }
        if position.as_ref().is_some_and(|it| !it.inits.is_empty()) && job.write.needs_key() && changes.accumulates() {
            return Err(Error::Refused(format!(
                "{} holds the sums of a delta, so the next delta would add changes that this load has brought \
                 already; give this load another `to`",
                job.to
            )));
        }
        if position.as_ref().and_then(|it| it.in_flight.as_ref()).is_some_and(|flight| flight.redoes) {
            return Err(Error::Refused(format!(
                "a repeat into {} is unfinished; run the job with update_mode R first",
                job.to
            )));
        }
        let (partner, scope) = (extraction.datasource.partner.clone(), scope(&extraction, &extraction.selections));
        if run.is_dry {
            run.step(format!("mode {} of {scope}", self.mode.letter()));
            return Ok(());
        }
        let prepared = extraction.prepare(self.mode).await?;
        let ticket = partner.ticket(self.request_id.as_deref(), &[]).await?;
        run.step(format!("mode {} of {scope}, as request {}", self.mode.letter(), ticket.request));
        let landing = run.begin(&changes.shape, Value::Null).await?;
        let numbered = position.as_ref().map_or(0, |position| position.numbered);
        let numbered = land(run, &changes, &landing, prepared.send(ticket, self.mode), true, numbered).await?;
        let position = position.map(|position| Stored::of(&Position { numbered, repeatable: None, ..position }));
        run.commit(landing, Absent { all: job.deletes, ..Absent::default() }, position).await
    }
}

/// Stages `batches`, and returns the rows of a change log that had `numbered`.
async fn land(
    run: &Run,
    changes: &Changes,
    landing: &Landing<'_>,
    mut batches: Batches,
    is_snapshot: bool,
    numbered: u64,
) -> Result<u64> {
    let mut writer = changes.writer(landing, is_snapshot, numbered);
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch, &[]).await?;
    }
    writer.finish(run).await
}

fn scope(extraction: &Extraction, selections: &[Selection]) -> String {
    let name = &extraction.datasource.name;
    if selections.is_empty() { name.clone() } else { format!("{name} where {}", Selection::fingerprint(selections)) }
}

impl Jobs {
    /// Has SAP generate the transfer structure of a job's DataSource anew. Returns what to tell the user.
    pub async fn activate(&self, job: &Job) -> Result<String> {
        let Source::Deltaq(settings) = &job.source else {
            return Err(Error::Refused(format!("{} is no deltaq job, so it has nothing to activate", job.name)));
        };
        let source = self.spile().system(&job.system)?.datasource(&settings.datasource).await?;
        let transfer = source.activate(settings.settings.transfer).await?;
        Ok(format!("{}: {} is activated for {} by {transfer}", job.name, source.name, source.partner.receiver))
    }
}
