//! An entity set of a plain OData service as the source of a job.

use std::fmt;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Feed, Reading};
use crate::abap::{Edm, STORED_SUFFIX};
use crate::http::Url;
use crate::job::identity::{Identity, Origin};
use crate::job::landing::Landing;
use crate::job::settings::{ODataSource, Write};
use crate::job::shape::{Offer, Shape};
use crate::job::state::Stored;
use crate::job::{Error, Result, Run};
use crate::lake::table::{Absent, Rows};
use crate::odata::delta_token;
use crate::source::images::Effect;
use crate::source::sieve::Sieve;
use crate::source::{Page, Read};

/// Where the next delta starts.
#[derive(Serialize, Deserialize)]
struct DeltaLink {
    /// Without the host, so that the system may move.
    link: String,
    token: Option<String>,
}

impl DeltaLink {
    fn new(url: &Url) -> Self {
        Self { link: url[url::Position::BeforePath..].into(), token: delta_token(url) }
    }
}

impl fmt::Display for DeltaLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.token.as_ref().unwrap_or(&self.link))
    }
}

struct Plan {
    /// Of all selected rows.
    read: Read,
    sieve: Sieve,
    shape: Shape,
    position: Option<DeltaLink>,
}

impl ODataSource {
    async fn plan(&self, run: &mut Run) -> Result<Plan> {
        let ((system, options), job) = (run.system()?, run.job.clone());
        let entities = system.service(&self.service).await?.entities(&self.entity_set)?;
        let (set, root) = (entities.set(), entities.service().root().path().to_lowercase());
        if self.is_delta && set.is_odp() {
            return Err(job.error("odata", "names an ODP; for its deltas, write odp in place of odata").into());
        }
        if self.is_delta && !job.write.needs_key() {
            return Err(job
                .error("write", "must be \"merge\" or \"history\" for the delta of an OData service")
                .into());
        }
        let sieve = entities.sieve(&self.selections);
        let sieve = sieve.map_err(|problem| job.error("selections", format!("is not valid: {problem}")))?;

        let source = format!("the entity set {}{}", &root[root.find("/sap/").unwrap_or(0)..], set.name);
        run.identify(Identity::new(Some(Origin::of_odata(&system)?), source))?;
        let position = if job.write == Write::Replace { None } else { run.position()? };
        if job.write != Write::Replace {
            run.identify(run.identity().clone().with_rules(&options))?;
        }
        if self.is_delta || position.is_some() {
            run.identify(run.identity().clone().with("selections", sieve.fingerprint()))?;
        }

        let key = job.key.iter().map(|name| entities.column(name).map_err(|it| job.error("key", format!("- {it}"))));
        let key = if job.key.is_empty() { set.key() } else { key.collect::<Result<_, _>>()? };
        if self.is_delta && !key.iter().all(|column| set.key().contains(column)) {
            return Err(job
                .error("key", "must lie within the service's own, which is all that a deletion tells")
                .into());
        }
        let field = |column: usize| &set.properties[column].field;
        let mut read = Read { tally: run.tally.clone(), ..Read::all(entities.clone(), options) };
        read.stored = key.iter().copied().filter(|&column| field(column).needs_stored(&options)).collect();
        let (schema, names) = (read.schema(), Vec::from_iter(key.iter().map(|&column| field(column).name.clone())));
        // Nothing sees to it that a service's key is unique.
        let rows = if self.is_delta && position.is_some() { Rows::Changes { sums: Vec::new() } } else { Rows::Checked };
        let shape = run.shape(Offer { name: &set.name, schema: &schema, key: &names, needed: &[], rows }).await?;

        let lands = |name: &str| shape.source.index_of(name).is_ok();
        let is_selected = |column: usize| sieve.ranges().any(|(_, tested, _)| tested.name == field(column).name);
        read.stored = read.columns.clone();
        read.stored.retain(|&column| {
            let is_tested = is_selected(column) && matches!(set.properties[column].edm, Edm::Date | Edm::Time);
            is_tested || (key.contains(&column) && lands(&format!("{}{STORED_SUFFIX}", schema.field(column).name())))
        });
        read.stored.retain(|&column| field(column).needs_stored(&options));
        read.columns.retain(|&column| lands(schema.field(column).name()) || is_selected(column));
        // A filtered delta may say nothing of an entity that leaves the filter.
        read.condition = entities.condition(&sieve).filter(|_| options.pushdown && !self.is_delta);
        Ok(Plan { read, sieve, shape, position })
    }
}

impl Plan {
    /// Stages the rows of `read`, and gives the delta link at their end.
    async fn stage(&self, read: Read, landing: &Landing<'_>) -> Result<Option<Url>> {
        let is_change = read.link.is_some();
        let (mut part, mut pages, mut link) = (landing.part(), read.pages(), None);
        while let Some(Page { batch, deleted, delta_link, .. }) = pages.try_next().await? {
            link = delta_link;
            if is_change {
                let passes = self.sieve.passes(&batch, None)?;
                let effect = |passes| if passes { Effect::Upsert } else { Effect::Delete };
                let mut effects = Vec::from_iter(passes.values().iter().map(effect));
                deleted.iter().for_each(|&row| effects[row] = Effect::Delete);
                part.write_changes(&batch, &effects).await?;
            } else {
                part.write(&self.sieve.selected(&batch)?).await?;
            }
        }
        part.finish(Value::Null).await?;
        Ok(link)
    }
}

#[async_trait]
impl Feed for ODataSource {
    async fn run(&self, run: &mut Run) -> Result<()> {
        let (plan, job) = (self.plan(run).await?, run.job.clone());
        if job.deletes && self.has_dynamic_selections && !self.is_delta {
            let problem = "does not go with a parameter in selections, which would delete the rows of other runs";
            return Err(job.error("deletes", problem).into());
        }
        let (name, since) = (&plan.read.entities.set().name, plan.position.as_ref().filter(|_| self.is_delta));
        run.step(match (since, &plan.read.condition) {
            (Some(since), _) => format!("the changes of {name} since {since}"),
            (None, Some(condition)) => format!("{name} where {condition}"),
            (None, None) => format!("all of {name}"),
        });
        if run.is_dry {
            return Ok(());
        }
        let read = Read { track_changes: self.is_delta, link: since.map(|it| it.link.clone()), ..plan.read.clone() };
        let landing = run.begin(&plan.shape, Value::Null).await?;
        let position = match plan.stage(read, &landing).await {
            Ok(_) if !self.is_delta => plan.position.as_ref().map(Stored::of),
            Ok(Some(link)) => Some(Stored::of(&DeltaLink::new(&link))),
            Ok(None) if since.is_some() => return Err(Error::Failed(format!("{name} ended its delta without a link"))),
            Ok(None) => {
                return Err(job
                    .error("update_mode", format!("must be \"full\", since {name} gives no delta link"))
                    .into());
            }
            Err(Error::Source(error)) if since.is_some() && error.refusal().is_some_and(|it| it.status == 410) => {
                let to = &job.to;
                return Err(Error::Refused(format!(
                    "{error}; the delta link has expired, so changes may be lost; delete {to} and run the job again"
                )));
            }
            Err(error) => return Err(error),
        };
        run.commit(landing, Absent { all: job.deletes && since.is_none(), ..Absent::default() }, position).await
    }

    async fn read_all(&self, run: &mut Run) -> Result<Reading> {
        let Plan { read, sieve, shape, .. } = self.plan(run).await?;
        let batches = read.batches().map(move |batch| Ok(sieve.selected(&batch?)?)).boxed();
        let is_window = run.job.write != Write::Replace && self.has_dynamic_selections && !self.is_delta;
        Ok(Reading { shape, batches, is_window })
    }
}
