//! Listing, adopting and deleting the inits of a `deltaq` job.

use std::sync::Arc;

use async_trait::async_trait;

use super::position::{Position, Stop, last_delta};
use crate::abap::Selection;
use crate::job::settings::DeltaqSource;
use crate::job::state::Stored;
use crate::job::subscriptions::{Subscriber, Subscription};
use crate::job::{Error, Result, Run};
use crate::source::System;
use crate::source::deltaq::{Init, Partner};
use crate::source::odp::Token;

impl Subscription {
    fn of_init(partner: &Partner, init: &Init) -> Self {
        let first = Token { id: init.request.clone(), created: init.timestamp.clone(), is_initial: true };
        let last = Token { id: init.last_delta.clone(), created: String::new(), is_initial: false };
        let source = [init.datasource.clone(), Selection::fingerprint(&init.selections)].join(" ");
        Self {
            job: None,
            source: source.trim_end().into(),
            subscriber: format!("{}, init {}", partner.receiver, init.request),
            state: if init.is_complete { "active" } else { "initialising" },
            position: None,
            tokens: [first, last].into_iter().filter(|token| !token.id.is_empty()).collect(),
        }
    }

    /// The inits of a system's logical system, whoever made them.
    pub(in crate::job) async fn inits_in(system: &Arc<System>) -> Result<Vec<Self>> {
        let partner = Partner::of(system).await?;
        Ok(partner.inits(None).await?.iter().map(|init| Self::of_init(&partner, init)).collect())
    }
}

#[async_trait]
impl Subscriber for DeltaqSource {
    async fn list(&self, run: &mut Run) -> Result<Vec<Subscription>> {
        let source = self.open(run).await?;
        let (inits, stored) = (source.inits().await?, run.position::<Position>()?);
        let (position, job) = (stored.clone().unwrap_or_default(), Some(run.job.name.clone()));
        let standing = match position.compare(&inits) {
            Err(Stop::ForeignDelta(_)) => "lost",
            _ if position.is_adopted || position.in_flight.is_some() => "behind",
            _ => "current",
        };
        let of_init = |init: &Init| {
            let state = match position.inits.contains(&init.request) {
                true => standing,
                false if position.has_abandoned(init) => "initialising",
                false => "foreign",
            };
            let position = stored.as_ref().map(Position::to_string);
            Subscription { job: job.clone(), state, position, ..Subscription::of_init(&source.partner, init) }
        };
        let mut all: Vec<_> = inits.iter().map(of_init).collect();
        let without = |state, subscriber| {
            let (job, source) = (job.clone(), source.name.clone());
            Subscription { job, source, subscriber, state, position: None, tokens: Vec::new() }
        };
        let lost = position.inits.iter().filter(|&own| inits.iter().all(|init| init.request != *own));
        all.extend(lost.map(|own| without("lost", format!("{}, init {own}", source.partner.receiver))));
        if all.is_empty() && !source.delta.is_empty() {
            all.push(without("none", source.partner.receiver.clone()));
        }
        Ok(all)
    }

    /// All of the DataSource's inits are adopted, since one delta serves them all.
    async fn adopt(&self, run: &mut Run, token: Option<&str>) -> Result<String> {
        let source = self.open(run).await?;
        let (inits, old) = (source.inits().await?, run.position::<Position>()?.unwrap_or_default());
        let (job, name, last) = (run.job.name.clone(), &source.name, last_delta(&inits));
        if let Some(init) = inits.iter().find(|init| !init.is_complete || old.has_abandoned(init)) {
            return Err(Error::Failed(format!(
                "the init {} of {name} has not been completed, and cannot be adopted",
                init.request
            )));
        }
        let is_named = |token: &str| token == last || inits.iter().any(|init| init.request == token);
        if inits.is_empty() || token.is_some_and(|token| !is_named(token.trim())) {
            let what = token.map_or("init".into(), |token| format!("init or last delta {token}"));
            return Err(Error::Failed(format!("{} has no {what} of {name} to adopt", source.partner.receiver)));
        }
        let is_own_delta = !old.inits.is_empty() && last == old.last_delta;
        if !old.inits.is_empty() && (token.is_none() || is_own_delta && old.in_flight.is_some()) {
            return Err(Error::Refused(format!(
                "{job} has a position already ({old}), and moving on from it may skip changes; land any request in \
                 flight, then name the init or last delta with --token"
            )));
        }
        // A delta that the target has is not repeated.
        let is_adopted = if is_own_delta { old.is_adopted } else { !last.is_empty() };
        let inits = inits.into_iter().map(|init| init.request).collect();
        let position = Position { inits, last_delta: last, is_adopted, numbered: old.numbered, ..Position::default() };
        run.claim(Some(Stored::of(&position))).await?;
        let next = if is_adopted { format!("repeats {}", position.last_delta) } else { "has the changes since".into() };
        Ok(format!("{job} has adopted {} of {name}; its next delta {next}", Vec::from_iter(position.inits).join(", ")))
    }

    async fn delete(&self, run: &mut Run, token: Option<&str>, force: bool) -> Result<String> {
        let source = self.open(run).await?;
        let (all, old) = (source.inits().await?, run.position::<Position>()?);
        let (job, name, position) = (run.job.name.clone(), &source.name, old.clone().unwrap_or_default());
        let (doomed, kept): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| token.is_none_or(|token| it.request == token.trim()));
        if let Some(token) = token.filter(|token| doomed.is_empty() && !position.inits.contains(token.trim())) {
            return Err(Error::Failed(format!(
                "{name} has no init {token}; `spile subscriptions list {job}` shows its inits"
            )));
        }
        let is_foreign = |init: &&Init| !position.inits.contains(&init.request) && !position.has_abandoned(init);
        if let Some(Init { request, .. }) = doomed.iter().find(is_foreign).filter(|_| !force) {
            return Err(Error::Failed(format!(
                "the init {request} of {name} is not known to be {job}'s, and its reader would lose changes; add \
                 --force to delete it all the same"
            )));
        }
        for init in &doomed {
            source.delete_init(&init.request).await?;
        }
        if let Some(mut position) = old {
            position.inits.retain(|own| token.is_some_and(|token| own != token.trim()));
            if kept.is_empty() && position.inits.is_empty() {
                position = Position { numbered: position.numbered, ..Position::default() };
            } else if last_delta(&kept).is_empty() {
                // Only the deleted init had had a delta.
                position = Position { last_delta: String::new(), repeatable: None, is_adopted: false, ..position };
            }
            run.claim(Some(Stored::of(&position))).await?;
        }
        Ok(match Vec::from_iter(doomed.iter().map(|init| init.request.as_str())).join(", ") {
            deleted if deleted.is_empty() => format!("{name} had no init to delete; update_mode C makes one"),
            deleted => format!("Deleted the init {deleted} of {name}; the target keeps its rows"),
        })
    }
}
