//! Listing, adopting and ending the subscription of an `odp` job.

use async_trait::async_trait;

use super::position::{Following, Position, Stage};
use crate::job::settings::OdpSource;
use crate::job::state::Stored;
use crate::job::subscriptions::{Subscriber, Subscription};
use crate::job::{Error, Result, Run};

#[async_trait]
impl Subscriber for OdpSource {
    async fn list(&self, run: &mut Run) -> Result<Vec<Subscription>> {
        let (odp, _) = self.open(run).await?;
        if !odp.has_delta() {
            return Ok(Vec::new());
        }
        let (standing, position) = (odp.standing().await?, run.position::<Position>()?.unwrap_or_default());
        let state = match &position.stage {
            Stage::Following(held) => match standing.after(&held.token) {
                Some([]) => "current",
                Some(_) => "behind",
                None => "lost",
            },
            stage if !stage.owns(&standing) => "foreign",
            Stage::Initialising { .. } => "initialising",
            Stage::Unsubscribed => "none",
        };
        let position = matches!(position.stage, Stage::Following(_)).then(|| position.to_string());
        Ok(vec![Subscription { job: Some(run.job.name.clone()), state, position, ..Subscription::of(&odp, &standing) }])
    }

    async fn adopt(&self, run: &mut Run, token: Option<&str>) -> Result<String> {
        let (odp, _) = self.open(run).await?;
        let (standing, old) = (odp.standing().await?, run.position::<Position>()?.unwrap_or_default());
        let (name, job) = (odp.name(), &run.job.name);
        if let (Stage::Following(held), None) = (&old.stage, token) {
            return Err(Error::Refused(format!(
                "{job} already holds the token {}, and moving on from it would skip changes; to move all the same, \
                 name the new one with --token",
                held.token
            )));
        }
        let newest = standing.tokens().last().map(|token| token.id.as_str());
        let token = token
            .map(|token| token.trim().trim_matches('\''))
            .or(newest)
            .filter(|_| standing.is_subscribed != Some(false));
        let who = odp.entities.service().who();
        let token =
            token.ok_or_else(|| Error::Failed(format!("{who} has no subscription to {name} with a token to adopt")))?;
        if standing.after(token).is_none() {
            return Err(Error::Failed(format!(
                "the subscription of {who} to {name} has no token {token}; `spile subscriptions list {job} --tokens` \
                 shows those that it has"
            )));
        }
        let following = Following { token: token.into(), selections: self.sieve(run, &odp)?.fingerprint(), last: None };
        run.claim(Some(Stored::of(&Position { stage: Stage::Following(following), ..old }))).await?;
        Ok(format!("{job} has adopted the subscription to {name}; its next delta has the changes after {token}"))
    }

    async fn delete(&self, run: &mut Run, init: Option<&str>, force: bool) -> Result<String> {
        if init.is_some() {
            return Err(Error::Refused("an ODP subscription ends as a whole; leave --token out".into()));
        }
        let (odp, _) = self.open(run).await?;
        let (standing, old) = (odp.standing().await?, run.position::<Position>()?);
        let (name, job, who) = (odp.name(), &run.job.name, odp.entities.service().who());
        if !force && !old.clone().unwrap_or_default().stage.owns(&standing) {
            return Err(Error::Failed(format!(
                "the subscription of {who} to {name} is not known to be {job}'s, and its reader would lose changes; \
                 add --force to end it all the same"
            )));
        }
        if standing.is_taken() {
            odp.terminate().await?;
        }
        if let Some(old) = old {
            run.claim(Some(Stored::of(&Position { stage: Stage::Unsubscribed, ..old }))).await?;
        }
        let done = if standing.is_taken() { "has ended" } else { "did not exist" };
        Ok(format!("The subscription of {who} to {name} {done}; the next delta run of {job} initialises"))
    }
}
