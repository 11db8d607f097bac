//! Inits and deltas: the requests that change what SAP remembers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::position::{Next, Position, Stop, last_delta};
use super::{Plan, land, scope};
use crate::abap::Selection;
use crate::job::settings::DeltaqSource;
use crate::job::state::Stored;
use crate::job::{Error, Result, Run};
use crate::lake::table::Absent;
use crate::source::deltaq::{DataSource, Init, Mode};

/// The first and the longest wait between two looks at an earlier run's job.
const POLLS: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(5));

impl DeltaqSource {
    /// SAP's inits once the job of the request in flight has ended, and whether SAP's log has that request.
    /// The log is read first: a request that it lacks then is one that may start at any time.
    async fn settled(&self, run: &Run, source: &DataSource, position: &Position) -> Result<(Vec<Init>, bool)> {
        let Some(request) = position.in_flight.as_ref().map(|flight| &flight.ticket.request) else {
            return Ok((source.inits().await?, false));
        };
        let (is_logged, start, mut wait) = (source.partner.has_logged(request).await?, Instant::now(), POLLS.0);
        while !run.is_dry && source.partner.is_working_on(request).await? {
            if start.elapsed() > self.settings.timeout {
                return Err(Error::Failed(format!(
                    "SAP's job BI{request}, which an earlier run started, has not ended; run the job again once it \
                     has, or cancel it in SM37"
                )));
            }
            tokio::time::sleep(wait).await;
            wait = POLLS.1.min(2 * wait);
        }
        Ok((source.inits().await?, is_logged))
    }

    pub(super) async fn initialise(&self, run: &mut Run, plan: Plan, mut position: Position) -> Result<()> {
        let (Plan { extraction, changes }, job) = (plan, run.job.clone());
        let (source, scope) = (extraction.datasource.clone(), scope(&extraction, &extraction.selections));
        let prepared = if run.is_dry { None } else { Some(extraction.clone().prepare(self.mode).await?) };
        let (inits, _) = self.settled(run, &source, &position).await?;
        let (abandoned, inits): (Vec<_>, Vec<_>) = inits.into_iter().partition(|init| position.has_abandoned(init));
        position.inits.retain(|own| inits.iter().any(|init| init.request == *own));
        if inits.is_empty() {
            position = Position { numbered: position.numbered, in_flight: position.in_flight, ..Position::default() };
        }
        position.compare(&inits).map_err(|stop| stopped(stop, run, &source))?;
        let fingerprint = Selection::fingerprint;
        let overlaps = |init: &&Init| {
            let ranges = [&init.selections, &extraction.selections];
            ranges.iter().any(|it| it.is_empty()) || fingerprint(ranges[0]) == fingerprint(ranges[1])
        };
        if let Some(Init { request, .. }) = inits.iter().find(overlaps) {
            return Err(Error::Refused(format!(
                "{0} has the init {request} already; run it with update_mode D, or start again after `spile \
                 subscriptions delete {0}`",
                job.name
            )));
        }
        if !inits.is_empty()
            && (position.is_adopted || position.in_flight.as_ref().is_some_and(|it| it.mode.is_delta()))
        {
            return Err(Error::Refused(format!(
                "{} lacks a delta; run it with update_mode D before a further init",
                job.name
            )));
        }
        for init in &abandoned {
            run.step(format!("the init {} was not landed, and is deleted", init.request));
        }
        let Some(prepared) = prepared else {
            run.step(format!("mode {} of {scope}", self.mode.letter()));
            return Ok(());
        };

        let ticket = source.partner.ticket(self.request_id.as_deref(), &position.requests()).await?;
        run.step(format!("mode {} of {scope}, as request {}", self.mode.letter(), ticket.request));
        run.claim(Some(Stored::of(&position.claimed(self.mode, ticket.clone(), false)))).await?;
        for init in &abandoned {
            source.delete_init(&init.request).await?;
        }
        let landing = run.begin(&changes.shape, Value::Null).await?;
        position.inits.insert(ticket.request.clone());
        let numbered = land(run, &changes, &landing, prepared.send(ticket, self.mode), true, position.numbered).await?;
        let absent = Absent { all: job.deletes && self.mode == Mode::Init && inits.is_empty(), ..Absent::default() };
        let position = Position { numbered, repeatable: None, in_flight: None, ..position };
        run.commit(landing, absent, Some(Stored::of(&position))).await
    }

    pub(super) async fn follow(&self, run: &mut Run, plan: Plan, position: Position) -> Result<()> {
        let (Plan { extraction, mut changes }, job) = (plan, run.job.clone());
        let source = extraction.datasource.clone();
        if position.inits.is_empty() {
            return Err(Error::Refused(format!(
                "{} has no position in {}, so a delta could be another reader's; run the job with `--set \
                 update_mode=C` first, or take over an init with `spile subscriptions adopt {}`",
                job.to, source.name, job.name
            )));
        }
        // Registered first, so that an earlier run's job can get rid of its packets.
        let prepared = if run.is_dry { None } else { Some(extraction.clone().prepare(self.mode).await?) };
        let (inits, is_logged) = self.settled(run, &source, &position).await?;
        let next = position.next(self.mode, &inits, is_logged);
        let Next { mode, redoes, ticket } = next.map_err(|stop| stopped(stop, run, &source))?;
        let (own, selections) =
            (&extraction.selections, Vec::from_iter(inits.iter().flat_map(|it| it.selections.clone())));
        let is_known = inits.iter().any(|init| Selection::fingerprint(&init.selections) == Selection::fingerprint(own));
        if !is_known && !own.is_empty() && !self.extracting.has_dynamic_selections {
            let problem =
                format!("differ from those of the init, which bind its deltas: {}", scope(&extraction, &selections));
            return Err(job.error("selections", problem + "; change them back, or delete the init and run C").into());
        }
        let is_key = |name: &str| {
            changes.shape.key.iter().any(|&at| changes.shape.source.field(at).name().eq_ignore_ascii_case(name))
        };
        changes.can_leave = selections.iter().any(|row| !is_key(&row.field));
        changes.shape.spec.redo = redoes;
        let reason = match &position.in_flight {
            Some(flight) if flight.mode.is_delta() => {
                format!(", since request {} was not landed", flight.ticket.request)
            }
            _ if position.is_adopted => ", since the init was adopted".into(),
            _ => String::new(),
        };
        let step = format!("mode {} of {}{reason}", mode.letter(), scope(&extraction, &selections));
        let Some(prepared) = prepared else {
            run.step(step);
            return Ok(());
        };

        let ticket = match ticket {
            Some(ticket) => ticket,
            None => source.partner.ticket(self.request_id.as_deref(), &position.requests()).await?,
        };
        run.step(format!("{step}, as request {}", ticket.request));
        run.claim(Some(Stored::of(&position.claimed(mode, ticket.clone(), redoes)))).await?;
        let landing = run.begin(&changes.shape, Value::Null).await?;
        let before = position.repeatable.filter(|_| redoes).unwrap_or(position.numbered);
        let numbered = land(run, &changes, &landing, prepared.send(ticket.clone(), mode), false, before).await?;
        // SAP may note neither a repeat nor an empty delta. Any name but ours or the old one stops the next run.
        let is_noted = last_delta(&source.inits().await?) != last_delta(&inits);
        let last_delta = if is_noted { ticket.request } else { last_delta(&inits) };
        let repeatable = (mode == Mode::Repeat || last_delta != position.last_delta).then_some(before);
        let position = Position { inits: position.inits, last_delta, repeatable, numbered, ..Position::default() };
        run.commit(landing, Absent::default(), Some(Stored::of(&position))).await
    }
}

fn stopped(stop: Stop, run: &Run, source: &Arc<DataSource>) -> Error {
    let (job, name, receiver) = (&run.job.name, &source.name, &source.partner.receiver);
    let again = format!("start again with `spile subscriptions delete {job} --force` and update_mode C");
    Error::Failed(match stop {
        Stop::UnfinishedInit(init) => {
            format!("the init {init} was not landed; run the job with that update_mode again")
        }
        Stop::LostInit(init) => {
            format!("SAP no longer has the init {init} of {name}, so changes were not recorded; {again}")
        }
        Stop::ForeignInit(init) => format!(
            "{receiver} has the init {init} of {name}, which is not {job}'s, and a delta takes the changes of all inits; \
             take it over with `spile subscriptions adopt {job}`, or {again}"
        ),
        Stop::ForeignDelta(request) => format!(
            "SAP's last delta of {name} is {request}, which {job} did not request, so it lacks those changes and nothing \
             was sent; if that was the only one, `spile subscriptions adopt {job} --token {request}` has it repeated, \
             or else {again}"
        ),
        Stop::NothingToRepeat => {
            format!("the last load of {job} was no delta, so there is none to repeat; use update_mode D")
        }
    })
}
