//! ODP subscriptions, one for each service, entity set and user, with the tokens that each has been given.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::catalog::list;
use super::feed::{DATA_NAMESPACE, METADATA_NAMESPACE};
use super::model::{Edm, Set};
use super::values::Format;
use super::{Call, Outcome, Refusal, plain};
use crate::sim::http;
use crate::sim::system::System;

#[derive(Clone)]
pub struct Token {
    pub id: String,
    created: DateTime<Utc>,
    is_initial: bool,
    pub is_valid: bool,
    /// The place in the delta queue from which it reads.
    pub position: usize,
}

#[derive(Default)]
pub struct Subscription {
    pub is_active: bool,
    /// The `$filter` of the initialisation.
    pub filter: Option<String>,
    /// Oldest first.
    pub tokens: Vec<Token>,
    /// How often in a row it has been found busy.
    pub refusals: u32,
}

#[derive(Default)]
pub struct Subscriptions {
    all: BTreeMap<(&'static str, String, &'static str), Subscription>,
    issued: u64,
}

impl Subscriptions {
    pub fn of(&mut self, call: &Call, set: &Set) -> &mut Subscription {
        self.all.entry((call.service, set.name.clone(), call.user)).or_default()
    }

    /// The name of a new request to the delta queue.
    pub fn request_id(&mut self, now: DateTime<Utc>) -> String {
        self.issued += 1;
        format!("D{}_{:09}", now.format("%Y%m%d%H%M%S"), self.issued * 100)
    }
}

impl Subscription {
    pub fn add_token(&mut self, id: &str, created: DateTime<Utc>, is_initial: bool, position: usize) {
        self.tokens.push(Token { id: id.into(), created, is_initial, is_valid: true, position });
    }

    pub fn invalidate_tokens(&mut self) {
        self.tokens.iter_mut().for_each(|token| token.is_valid = false);
    }
}

impl System {
    /// Lets all delta tokens expire, as the cleanup of the delta queue does. The subscriptions stay.
    pub fn expire_delta_tokens(&self) {
        self.odata.subscriptions.lock().all.values_mut().for_each(Subscription::invalidate_tokens);
    }

    /// The active ODP subscriptions, each as `SERVICE/Set/USER` with its valid tokens.
    pub fn odp_subscriptions(&self) -> BTreeMap<String, Vec<String>> {
        let subscriptions = self.odata.subscriptions.lock();
        let active = subscriptions.all.iter().filter(|(_, it)| it.is_active);
        let tokens = |it: &Subscription| it.tokens.iter().filter(|it| it.is_valid).map(|it| it.id.clone()).collect();
        active.map(|((service, set, user), it)| (format!("{service}/{set}/{user}"), tokens(it))).collect()
    }
}

pub fn history_set(set: &Set, tokens: &[Token]) -> Set {
    let row = |token: &Token| {
        let created = token.created.format("%F %T.0000000").to_string();
        vec![token.id.clone(), created, if token.is_initial { "X" } else { "" }.into()]
    };
    let properties = ["DeltaToken", "CreatedAt", "IsInitialLoad"];
    list(&format!("DeltaLinksOf{}", set.name), &properties, tokens.iter().map(row).collect())
        .retyped(&[("CreatedAt", Edm::DateTime), ("IsInitialLoad", Edm::Boolean)])
}

pub fn history(call: &Call, set: &Set) -> Outcome {
    if call.option("$orderby").is_some() {
        return Err(Refusal::unsupported("$orderby"));
    }
    let mut tokens = call.system.odata.subscriptions.lock().of(call, set).tokens.clone();
    tokens.retain(|token| token.is_valid || call.options().late_history);
    let history = history_set(set, &tokens);
    plain::read(call, &history, &history.table)
}

pub fn subscribed(call: &Call, set: &Set, function: &str) -> Outcome {
    let is_active = call.system.odata.subscriptions.lock().of(call, set).is_active;
    Ok(flag(call, function, "ChangeTrackingDetails", "SubscribedFlag", is_active))
}

pub fn terminate(call: &Call, set: &Set, function: &str) -> Outcome {
    let mut subscriptions = call.system.odata.subscriptions.lock();
    let subscription = subscriptions.of(call, set);
    subscription.invalidate_tokens();
    let was_active = std::mem::take(&mut subscription.is_active);
    Ok(flag(call, function, "SubscriptionTerminationDetails", "ResultFlag", was_active))
}

fn flag(call: &Call, function: &str, result: &str, name: &str, value: bool) -> http::Response {
    let result = format!("{}.{result}", call.service);
    if call.format == Format::Json {
        return http::json(
            200,
            &serde_json::json!({ "d": { function: { "__metadata": { "type": result }, name: value } } }),
        );
    }
    let xml = format!(
        r#"<?xml version="1.0" encoding="utf-8"?><d:{function} m:type="{result}" xmlns:d="{DATA_NAMESPACE}" xmlns:m="{METADATA_NAMESPACE}"><d:{name}>{value}</d:{name}></d:{function}>"#
    );
    http::response(200, "application/xml; charset=utf-8", xml)
}
