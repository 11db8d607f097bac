//! A system's name and the time on its own clock.

use std::sync::Arc;

use chrono::{NaiveDateTime, TimeDelta};
use serde::{Deserialize, Serialize};

use super::{Error, System, spawn};
use crate::rfc::Request;

/// Places in RFCSI, the structure that `RFC_SYSTEM_INFO` exports, in characters.
const SYSTEM_ID: std::ops::Range<usize> = 53..61;
const RELEASE: std::ops::Range<usize> = 111..115;
const ZONE: std::ops::Range<usize> = 130..136;
const SUMMER_TIME: std::ops::Range<usize> = 136..137;

/// A moment as a system tells it. Targets store it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    /// In the system's time zone, as dates are stamped.
    pub local: NaiveDateTime,
    /// As timestamps are. In summer it may be an hour early, never late.
    pub utc: NaiveDateTime,
}

impl Clock {
    pub fn earlier_by(self, span: TimeDelta) -> Self {
        Self { local: self.local - span, utc: self.utc - span }
    }
}

impl System {
    /// The system's three-letter name.
    pub async fn id(self: &Arc<Self>) -> Result<String, Error> {
        let [id] = self.info([SYSTEM_ID]).await?;
        Ok(id)
    }

    /// The system's name and release, in words.
    pub async fn release(self: &Arc<Self>) -> Result<String, Error> {
        let [id, release] = self.info([SYSTEM_ID, RELEASE]).await?;
        Ok(format!("system {id}, release {release}"))
    }

    /// SAP has no function for the time alone, but its connection test greets with it.
    pub async fn clock(self: &Arc<Self>) -> Result<Clock, Error> {
        let [zone, summer] = self.info([ZONE, SUMMER_TIME]).await?;
        let greeting = self.export(Request::new("STFC_CONNECTION").text("REQUTEXT", "Spile", 255), "RESPTEXT").await?;
        let numbers: Vec<_> = greeting.split(|c: char| !c.is_ascii_digit()).filter(|run| run.len() >= 6).collect();
        let moment = |pair: &[&str]| NaiveDateTime::parse_from_str(&pair.join(" "), "%Y%m%d %H%M%S").ok();
        let local = numbers.windows(2).filter(|pair| pair[0].len() == 8).find_map(moment);
        let seconds = zone.trim_matches([' ', '+', '-']).parse::<i64>().ok();
        let (Some(local), Some(seconds)) = (local, seconds) else {
            let name = self.name();
            return Err(Error::Internal(format!(
                "{name}: cannot tell the time from {greeting:?} and the zone {zone:?}"
            )));
        };
        // Whether the zone includes summer time is not established. To count the hour twice only reads more.
        let ahead = if zone.contains('-') { -seconds } else { seconds } + if summer.is_empty() { 0 } else { 3600 };
        Ok(Clock { local, utc: local - TimeDelta::seconds(ahead) })
    }

    async fn info<const N: usize>(self: &Arc<Self>, places: [std::ops::Range<usize>; N]) -> Result<[String; N], Error> {
        let info = self.export(Request::new("RFC_SYSTEM_INFO"), "RFCSI_EXPORT").await?;
        Ok(places.map(|place| info.chars().skip(place.start).take(place.len()).collect::<String>().trim().into()))
    }

    async fn export(self: &Arc<Self>, request: Request, name: &'static str) -> Result<String, Error> {
        let system = self.clone();
        spawn(async move {
            let reply = system.call(&request.want(name)).await.map_err(|error| system.failed(error))?;
            Ok(reply.text(name).unwrap_or_default())
        })
        .await
    }
}
