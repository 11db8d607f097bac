//! The first run of a delta job, which subscribes.

use chrono::Utc;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::drain;
use super::plan::Plan;
use super::position::{Following, Position, Stage, added};
use crate::job::settings::Write;
use crate::job::state::Stored;
use crate::job::{Error, Result, Run};
use crate::lake::table::Absent;
use crate::source::Read;
use crate::source::odp::{Odp, Standing};

pub fn taken(run: &Run, odp: &Odp) -> Error {
    let (job, service) = (&run.job.name, odp.entities.service());
    Error::Failed(format!(
        "{} already has a subscription to {} of {}, and {} holds no position in it. It may be someone else's, and \
         initialising would cancel it. Give this job a service or user of its own (`subscribers`), or go on where the \
         other reader stopped (`spile subscriptions adopt {job}`), or end it (`spile subscriptions delete {job} --force`)",
        service.who(),
        odp.name(),
        service.name(),
        run.job.to
    ))
}

pub async fn initialise(run: &mut Run, plan: &Plan, before: &Standing, lands_rows: bool, numbered: u64) -> Result<()> {
    let unlanded = if lands_rows { "" } else { "; SAP still extracts every row, but none lands" };
    run.step(format!("the initial load of {}{unlanded}", plan.scope()));
    if run.is_dry {
        return Ok(());
    }
    if lands_rows && run.job.write == Write::Append && run.target.rows() > 0 {
        run.warn("the initial load is appended to the rows that the target already has".into());
    }
    let stored = |stage, numbered| Some(Stored::of(&Position { stage, numbered }));
    let earlier = before.tokens().last().filter(|_| before.is_taken()).map(|token| token.id.clone());
    run.claim(stored(Stage::Initialising { token: earlier, asked_at: Some(Utc::now()) }, numbered)).await?;
    let read = plan.odp.initial_load(&plan.read);
    let mut pages = if lands_rows { read } else { Read { columns: Vec::new(), stored: Vec::new(), ..read } }.pages();
    let first = pages.next().await;

    // From here on, the subscription can be told from any other by its token.
    if let Ok(now) = plan.odp.standing().await {
        let stage = match initial_token(before, &now) {
            _ if now.is_subscribed == Some(false) => matches!(first, Some(Err(_))).then_some(Stage::Unsubscribed),
            token => token.is_some().then_some(Stage::Initialising { token, asked_at: None }),
        };
        if let Some(stage) = stage {
            run.claim(stored(stage, numbered)).await?;
        }
    }
    let pages = stream::iter(first.transpose()?.map(Ok)).chain(pages);
    let landing = run.begin(&plan.changes.shape, Value::Null).await?;
    let mut writer = plan.changes.writer(&landing, lands_rows, numbered);
    let end = drain(pages, lands_rows.then_some(&mut writer)).await?;
    let numbered = writer.finish(run).await?;
    let token = match end.token {
        Some(token) => token,
        None => initial_token(before, &plan.odp.standing().await?).ok_or_else(|| {
            Error::Failed(format!(
                "SAP gave no delta token for {}, in a link or in its history, so nothing has landed; ask the SAP \
                 administrator whether the source is enabled for deltas, and about SAP KBA 2825795",
                plan.odp.name()
            ))
        })?,
    };
    let following = Following { token, selections: plan.selections.clone(), last: None };
    let absent = Absent { all: run.job.deletes && lands_rows, ..Absent::default() };
    run.commit(landing, absent, stored(Stage::Following(following), numbered)).await
}

/// A request that is sent again initialises again, so the last one counts.
fn initial_token(before: &Standing, now: &Standing) -> Option<String> {
    added(before.tokens(), now.tokens()).into_iter().rfind(|token| token.is_initial).map(|token| token.id.clone())
}
