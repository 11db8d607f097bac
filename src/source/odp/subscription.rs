//! What SAP knows of a subscription, which belongs to one service, entity set and logon user.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::Odp;
use crate::abap::ReadOptions;
use crate::http::Retry;
use crate::source::Error;
use crate::source::odata::Read;

const STATUS: (&str, &str) = ("ChangeTrackingDetails", "SubscribedFlag");
const TERMINATION: (&str, &str) = ("SubscriptionTerminationDetails", "ResultFlag");

/// A place in the delta queue, such as `D20200826154617_000019000`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token {
    pub created: String,
    pub id: String,
    pub is_initial: bool,
}

/// A service that was not generated from an ODP may tell neither part.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub is_subscribed: Option<bool>,
    /// Oldest first. Tokens may linger here after a subscription has ended.
    pub history: Option<Vec<Token>>,
}

impl Standing {
    pub fn tokens(&self) -> &[Token] {
        self.history.as_deref().unwrap_or_default()
    }

    /// Whether an initialisation would cancel a subscription.
    pub fn is_taken(&self) -> bool {
        self.is_subscribed.unwrap_or(!self.tokens().is_empty())
    }

    /// The tokens that came after `id`, if it belongs to the subscription as it is now.
    pub fn after(&self, id: &str) -> Option<&[Token]> {
        let later = match &self.history {
            Some(tokens) => &tokens[tokens.iter().position(|token| token.id == id)? + 1..],
            None => &[],
        };
        (self.is_subscribed != Some(false) && !later.iter().any(|token| token.is_initial)).then_some(later)
    }
}

impl Odp {
    pub async fn standing(&self) -> Result<Standing, Error> {
        let is_subscribed = match self.function(STATUS.0) {
            Some(function) => Some(self.flag(function, STATUS.1, Retry::Always).await?),
            None => None,
        };
        Ok(Standing { is_subscribed, history: self.history().await? })
    }

    /// Ends the subscription, and with it SAP's record of the changes that nobody has read.
    pub async fn terminate(&self) -> Result<(), Error> {
        let function = self.function(TERMINATION.0);
        let function = function.ok_or_else(|| self.fault("its service has no function that ends a subscription"))?;
        let has_ended = self.flag(function, TERMINATION.1, Retry::Never).await?;
        if has_ended { Ok(()) } else { Err(self.fault("SAP did not end its subscription; see transaction ODQMON")) }
    }

    pub async fn history(&self) -> Result<Option<Vec<Token>>, Error> {
        let (service, name) = (self.entities.service(), format!("DeltaLinksOf{}", self.name()));
        let sets = service.metadata().sets.iter().map(|set| set.name.as_str());
        let Some(name) = self.own(sets.filter(|set| set.starts_with("DeltaLinksOf")).collect(), &name) else {
            return Ok(None);
        };
        let read = Read::all(service.entities(name)?, ReadOptions::default());
        let batch = Read { reports: false, ..read }.collect().await?;
        let column = |name| Ok::<_, Error>(batch.column(batch.schema_ref().index_of(name)?));
        let [ids, times, kinds] = ["deltatoken", "createdat", "isinitialload"].map(column);
        let text = |column: &Arc<_>| cast(column, &DataType::Utf8).map(|column| column.as_string::<i32>().clone());
        let (ids, times, kinds) = (text(ids?)?, text(times?)?, text(kinds?)?);
        let token = |row| Token {
            created: times.value(row).into(),
            id: ids.value(row).into(),
            is_initial: kinds.value(row) == "true",
        };
        let mut tokens: Vec<_> = (0..batch.num_rows()).map(token).collect();
        // The history refuses $orderby.
        tokens.sort();
        Ok(Some(tokens))
    }

    /// This ODP's function with a result of the given type.
    fn function(&self, result: &str) -> Option<&str> {
        let functions = self.entities.service().metadata().functions.iter();
        self.own(functions.filter(|it| it.return_type == result).map(|it| it.name.as_str()).collect(), "")
    }

    /// Of `names`, one for each ODP of the service, this one's. SAP shortens long names, as in `TDeltFor<odp>`.
    fn own<'a>(&self, names: Vec<&'a str>, usual: &str) -> Option<&'a str> {
        // One without a delta has none, however alike another's are named.
        if !self.has_delta() {
            return None;
        }
        let odp = self.name().split_once("Of").map_or(self.name(), |(_, odp)| odp);
        let stems = [("SubscribedTo", self.name()), ("TerminateDeltasFor", self.name()), ("TDeltFor", odp)];
        let is_ours =
            |name: &&str| *name == usual || stems.iter().any(|(start, end)| name.strip_prefix(start) == Some(end));
        let ends_alike = |name: &&str| {
            name.strip_suffix(odp).is_some_and(|start| ["Of", "To", "For"].iter().any(|end| start.ends_with(end)))
        };
        let tracking = self.entities.service().metadata().sets.iter().filter(|set| set.tracks_changes).count();
        let only = |names: Vec<&'a str>| (names.len() == 1).then(|| names[0]);
        let alike = || only(names.iter().copied().filter(ends_alike).collect());
        names.iter().copied().find(is_ours).or_else(alike).or_else(|| only(names.clone()).filter(|_| tracking == 1))
    }

    async fn flag(&self, function: &str, name: &str, retry: Retry) -> Result<bool, Error> {
        let result = self.entities.service().call(function, retry).await?;
        result
            .get(name)
            .and_then(|flag| flag.parse().ok())
            .ok_or_else(|| self.fault(&format!("{function} gave no {name}")))
    }
}
