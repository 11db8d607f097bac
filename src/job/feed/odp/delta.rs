//! Reading the changes after a token, and reading them again.

use serde_json::Value;

use super::plan::Plan;
use super::position::{Following, Last, Position, Stage, added};
use super::{drain, nothing_to_recover};
use crate::job::settings::OdpMode;
use crate::job::state::Stored;
use crate::job::{Error, Result, Run};
use crate::lake::table::Absent;
use crate::odata::Refusal;
use crate::source::odp::{Standing, Token};

pub fn check_selections(run: &Run, then: &str, plan: &Plan) -> Result<()> {
    let (shown, job) = (|text: &str| if text.is_empty() { "none".into() } else { format!("[{text}]") }, &run.job.name);
    if then == plan.selections {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "selections are fixed at the initialisation, where they were {}, and this run has {}. Change them back, or \
         start again: `spile subscriptions delete {job}`, then `spile run {job}`, with deletes = true to drop the rows \
         that are no longer selected",
        shown(then),
        shown(&plan.selections)
    )))
}

fn lost(run: &Run, token: &str, cause: &str, force: &str) -> Error {
    let job = &run.job.name;
    Error::Failed(format!(
        "the delta token {token} cannot be used: {cause}. Changes since then may be lost, so nothing was read. To \
         initialise again, run `spile subscriptions delete {job}{force}` and then `spile run {job}`"
    ))
}

pub async fn follow(
    run: &mut Run,
    mut plan: Plan,
    mode: OdpMode,
    standing: &Standing,
    held: Following,
    numbered: u64,
) -> Result<()> {
    check_selections(run, &held.selections, &plan)?;
    let Some(unread) = standing.after(&held.token) else {
        return Err(match Stage::Following(held.clone()).owns(standing) {
            true if standing.is_subscribed == Some(false) => lost(run, &held.token, "its subscription has ended", ""),
            true => lost(run, &held.token, "it has expired", ""),
            false => lost(run, &held.token, "it has expired, or the subscription is now someone else's", " --force"),
        });
    };
    let mut last = Last { token: held.token.clone(), numbered, rows: 0, is_on_top: true, is_open: false };
    let mut repeated = None;
    if mode == OdpMode::Recovery || held.last.as_ref().is_some_and(|last| last.is_open) {
        let again = held.last.clone().ok_or_else(|| nothing_to_recover(run))?;
        if !again.is_on_top && plan.changes.accumulates() {
            let problem = "a full load has landed since the last delta, whose rows can no longer be replaced";
            return Err(Error::Refused(format!("{}: {problem}", run.job.to)));
        }
        if standing.after(&again.token).is_none() {
            let problem = "SAP no longer keeps the last delta, so it cannot be recovered";
            return Err(Error::Failed(format!(
                "{problem} (token {}); update_mode = \"delta\" goes on as before",
                again.token
            )));
        }
        plan.changes.shape.spec.redo = again.is_on_top;
        repeated = (!again.is_open).then_some((held.token.as_str(), again.rows));
        last = Last { rows: 0, is_on_top: true, is_open: false, ..again };
    } else if !unread.is_empty() {
        run.warn(format!(
            "SAP has newer delta tokens than {}: a run failed, or something else reads this subscription. Their \
             changes are read again",
            held.token
        ));
    }
    let again = if last.token == held.token && mode != OdpMode::Recovery { "" } else { ", again" };
    run.step(format!("the changes of {} after {}{again}", plan.odp.name(), last.token));
    if run.is_dry {
        return Ok(());
    }

    let landing = run.begin(&plan.changes.shape, Value::Null).await?;
    let mut writer = plan.changes.writer(&landing, false, last.numbered);
    let (mut token, mut known) = (last.token.clone(), standing.tokens().to_vec());
    let place = |id: &str| standing.tokens().iter().position(|token| token.id == id);
    loop {
        let pages = plan.odp.changes_after(&plan.read, &token).await;
        let end = drain(pages, Some(&mut writer)).await.map_err(|error| explained(error, run, &token))?;
        last.rows += end.rows;
        let start = match repeated.take().filter(|(_, rows)| end.rows >= *rows) {
            Some((held, rows)) => Start { token: held, rows: end.rows - rows, is_asked_for: false },
            None => Start { token: &token, rows: end.rows, is_asked_for: true },
        };
        let reached = match end.token {
            Some(token) => Some(token),
            None => from_history(&plan, start, &mut known).await?,
        };
        let Some(reached) = reached else {
            last.is_open = plan.changes.accumulates();
            run.warn(format!("SAP gave no token for the end of this delta, so the next run reads from {token} again"));
            break;
        };
        // A repeat may end at an old token. A delta then goes on to the present, and a recovery to where it was.
        let is_behind =
            place(&reached) > place(&token) && (mode == OdpMode::Delta || place(&reached) < place(&held.token));
        token = reached;
        if !is_behind {
            break;
        }
    }
    let numbered = writer.finish(run).await?;
    let stage = Stage::Following(Following { token, last: Some(last), ..held });
    run.commit(landing, Absent::default(), Some(Stored::of(&Position { stage, numbered }))).await
}

/// The last token that a read is known to have passed. A repeat that brings as many rows as the run that it repeats
/// has come as far as that run did.
struct Start<'a> {
    token: &'a str,
    /// The rows after it.
    rows: usize,
    /// Whether the request named it, so that even no rows prove that the next token was reached.
    is_asked_for: bool,
}

/// The token at the end of a read that had no delta link, where the history tells one that loses nothing.
async fn from_history(plan: &Plan, start: Start<'_>, known: &mut Vec<Token>) -> Result<Option<String>> {
    let now = plan.odp.history().await?.unwrap_or_default();
    let mut candidates = added(known, &now);
    if candidates.is_empty() && (start.is_asked_for || start.rows > 0) {
        candidates.extend(now.iter().skip_while(|token| token.id != start.token).skip(1));
    }
    candidates.retain(|token| !token.is_initial);
    let token = match candidates[..] {
        [] => (start.rows == 0).then_some(start.token),
        [only] => Some(only.id.as_str()),
        // The read went at least as far as the first. What lies beyond it comes again, which must do no harm.
        [first, ..] => (start.rows == 0 || !plan.changes.accumulates()).then_some(first.id.as_str()),
    };
    let token = token.map(String::from);
    *known = now;
    Ok(token)
}

/// How SAP refuses a token is not published; these are the statuses that other clients expect.
fn explained(error: Error, run: &Run, token: &str) -> Error {
    let Error::Source(cause) = &error else { return error };
    let is_busy = |it: &Refusal| it.has_code(Refusal::NOT_YET_EXTRACTED) || it.has_code(Refusal::CANNOT_OPEN);
    match cause.refusal().filter(|refusal| !is_busy(refusal)).map(|refusal| refusal.status) {
        Some(410) => lost(run, token, &format!("it has expired ({cause})"), ""),
        Some(400 | 404) => lost(run, token, &format!("SAP refuses it, as it does one that has expired ({cause})"), ""),
        _ => error,
    }
}
