//! The columns, key and selections of an `odp` job, worked out from `$metadata`.

use crate::abap::{Edm, Property, ReadOptions};
use crate::job::feed::changes::{Changes, Extractor};
use crate::job::identity::{Identity, Origin};
use crate::job::settings::{OdpMode, OdpSource};
use crate::job::{Result, Run};
use crate::source::Read;
use crate::source::images::DeltaType;
use crate::source::odp::Odp;
use crate::source::sieve::Sieve;

pub struct Plan {
    pub odp: Odp,
    /// A full read.
    pub read: Read,
    pub changes: Changes,
    /// The fingerprint of the selections.
    pub selections: String,
}

impl OdpSource {
    /// Finds the ODP, and refuses a target that holds another.
    pub(super) async fn open(&self, run: &mut Run) -> Result<(Odp, ReadOptions)> {
        let (system, options) = run.system()?;
        let odp = Odp::open(&system, &self.service, &self.entity_set).await?;
        let source = format!("the ODP {}/{}", odp.entities.service().name().to_uppercase(), odp.name());
        let identity = Identity::new(Some(Origin::of_odata(&system)?), source);
        run.identify(identity.with("subscription_suffix", &self.suffix))?;
        Ok((odp, options))
    }

    pub(super) fn sieve(&self, run: &Run, odp: &Odp) -> Result<Sieve> {
        let refused = |problem| run.job.error("selections", format!("is not valid: {problem}")).into();
        odp.entities.sieve(&self.extracting.selections).map_err(refused)
    }

    /// `is_subscriber` says whether the target has a position.
    pub(super) async fn plan(
        &self,
        run: &mut Run,
        odp: Odp,
        options: ReadOptions,
        is_subscriber: bool,
    ) -> Result<Plan> {
        let (job, sieve) = (run.job.clone(), self.sieve(run, &odp)?);
        run.identify(run.identity().clone().with_rules(&options))?;
        let names = |test: &dyn Fn(&Property) -> bool| {
            Vec::from_iter(odp.properties().iter().filter(|it| test(it)).map(column))
        };
        let is_key = |it: &Property| match job.key.is_empty() {
            true => it.field.key,
            false => job.key.iter().any(|name| name.eq_ignore_ascii_case(&it.field.name)),
        };
        let whole = Read { stored: dates(&odp, &options, is_key), ..odp.read(places(&odp, |_| true), options) };
        let extractor = Extractor {
            name: odp.name(),
            schema: &whole.schema(),
            key: names(&|it| it.field.key),
            measures: names(&|it| it.is_measure),
            with_unit: names(&|it| !it.unit.is_empty()),
            record_mode: None,
            delta_type: self.extracting.delta_type,
            has_changes: self.mode != OdpMode::Full || is_subscriber,
        };
        let changes = Changes::plan(run, extractor, &self.extracting, sieve.clone()).await?;

        // With after images alone, SAP says nothing of a record that leaves its selections.
        let misses_leavers = self.mode != OdpMode::Full
            && !changes.accumulates()
            && self.extracting.delta_type != Some(DeltaType::BeforeAndAfter);
        let key = names(&is_key);
        let is_safe = |name: &str| options.pushdown && (!misses_leavers || key.iter().any(|key| key == name));
        let read = Read {
            condition: odp.condition(&sieve, |name| self.sends_selections.unwrap_or_else(|| is_safe(name))),
            stored: dates(&odp, &options, |it| {
                is_key(it) && changes.needs(&column(it)) || is_tested_as_stored(&sieve, it)
            }),
            tally: run.tally.clone(),
            ..odp.read(places(&odp, |it| changes.needs(&column(it))), options)
        };
        Ok(Plan { odp, read, changes, selections: sieve.fingerprint() })
    }
}

pub fn is_tested_as_stored(sieve: &Sieve, property: &Property) -> bool {
    property.edm != Edm::Timestamp && sieve.ranges().any(|(name, ..)| name == column(property))
}

fn column(property: &Property) -> String {
    property.field.name.to_lowercase()
}

pub fn places(odp: &Odp, test: impl Fn(&Property) -> bool) -> Vec<usize> {
    odp.properties().iter().enumerate().filter(|(_, it)| test(it)).map(|(place, _)| place).collect()
}

/// The places of the dates and times that pass `test`, and are not read as stored.
pub fn dates(odp: &Odp, options: &ReadOptions, test: impl Fn(&Property) -> bool) -> Vec<usize> {
    places(odp, |it| it.field.needs_stored(options) && test(it))
}

impl Plan {
    /// What SAP is asked for, to follow the name of a kind of load.
    pub fn scope(&self) -> String {
        let filter = self.read.condition.as_ref().map(|condition| format!(", where {condition}")).unwrap_or_default();
        format!("{} at {} rows a page{filter}", self.odp.name(), self.read.page_rows)
    }
}
