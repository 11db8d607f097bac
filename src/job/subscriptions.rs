//! The subscriptions that SAP keeps for delta jobs. One that nobody reads makes SAP's delta queue grow.

use async_trait::async_trait;

use super::settings::Source;
use super::{Error, Job, Jobs, Result, Run};
use crate::source::odp::{self, Odp, Standing, Token};

/// A subscription, or a job's lack of one.
#[derive(Clone, Debug)]
pub struct Subscription {
    /// None where a system's subscriptions are listed.
    pub job: Option<String>,
    pub source: String,
    pub subscriber: String,
    /// A word on how the job's position compares with SAP's.
    pub state: &'static str,
    pub position: Option<String>,
    /// The points that a job can go on from, oldest first.
    pub tokens: Vec<Token>,
}

impl Subscription {
    pub(super) fn of(odp: &Odp, standing: &Standing) -> Self {
        let (service, tokens) = (odp.entities.service(), standing.tokens().iter());
        Self {
            job: None,
            source: format!("{}/{}", service.name(), odp.name()),
            subscriber: service.who(),
            state: "active",
            position: None,
            tokens: tokens.filter(|token| standing.after(&token.id).is_some()).cloned().collect(),
        }
    }
}

/// A source with subscriptions. `adopt` and `delete` return what to tell the user.
#[async_trait]
pub(super) trait Subscriber: Sync {
    async fn list(&self, run: &mut Run) -> Result<Vec<Subscription>>;

    /// Stores a position in a subscription that something else made. SAP's side stays as it is.
    async fn adopt(&self, run: &mut Run, token: Option<&str>) -> Result<String>;

    /// Ends the subscription and forgets the position. Without `force`, it must be the job's own. `init` picks one of a
    /// DataSource's several inits.
    async fn delete(&self, run: &mut Run, init: Option<&str>, force: bool) -> Result<String>;
}

fn subscriber_of(source: &Source) -> Option<&dyn Subscriber> {
    match source {
        Source::Odp(odp) => Some(odp),
        Source::Deltaq(deltaq) => Some(deltaq),
        _ => None,
    }
}

impl Jobs {
    /// A job's subscriptions. Most kinds of job have none.
    pub async fn subscriptions(&self, job: &Job) -> Result<Vec<Subscription>> {
        let Some(subscriber) = subscriber_of(&job.source) else { return Ok(Vec::new()) };
        subscriber.list(&mut Run::open(self.clone(), job.clone().into(), true).await?).await
    }

    /// The ODP subscriptions of a system's logon user and the inits of its logical system, whoever made them.
    pub async fn subscriptions_in(&self, system: &str) -> Result<Vec<Subscription>> {
        let system = self.spile().system(system)?;
        let mut all = if system.has_deltaq() { Subscription::inits_in(&system).await? } else { Vec::new() };
        let services = odp::find(&system).await.or_else(|error| system.without_odata(error))?;
        for odp in services.iter().flat_map(|(_, odps)| odps).filter(|odp| odp.has_delta()) {
            let standing = odp.standing().await?;
            all.extend(standing.is_taken().then(|| Subscription::of(odp, &standing)));
        }
        Ok(all)
    }

    /// Has a job go on from `token`, or else from the newest, in a subscription that something else made.
    pub async fn adopt(&self, job: &Job, token: Option<&str>) -> Result<String> {
        let (subscriber, mut run) = self.subscriber(job).await?;
        subscriber.adopt(&mut run, token).await
    }

    /// Ends a job's subscription, so that it initialises again. The target keeps its rows.
    pub async fn unsubscribe(&self, job: &Job, init: Option<&str>, force: bool) -> Result<String> {
        let (subscriber, mut run) = self.subscriber(job).await?;
        subscriber.delete(&mut run, init, force).await
    }

    async fn subscriber<'a>(&self, job: &'a Job) -> Result<(&'a dyn Subscriber, Run)> {
        let refused = || Error::Refused(format!("{} is not a kind of job that has a subscription", job.name));
        Ok((subscriber_of(&job.source).ok_or_else(refused)?, Run::open(self.clone(), job.clone().into(), false).await?))
    }
}
