//! Transactional RFC: calls packed into the tables of `ARFC_DEST_SHIP`, under an id by which they run once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::record::{self, tag};
use super::{Call, Pool, Reply, Request, RfcError, handshake};

pub(super) const SHIP: &str = "ARFC_DEST_SHIP";
/// The tables of [`SHIP`] with the bytes in a row: one row for each call, and the calls in pieces.
pub(super) const TABLES: [(&str, usize); 2] = [("STATE", 972), ("DATA", 1918)];
const ID_LENGTH: usize = 24;
/// The bytes of the key in both tables: the id, the destination, and the call's number.
const KEY: usize = 128;
const CALL_NUMBER: std::ops::Range<usize> = 112..KEY;
const PIECE: usize = 1785;
const HASH: usize = 40;

/// The 24 characters by which SAP knows a transaction again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TransactionId(String);

impl TransactionId {
    pub fn random() -> Self {
        Self(format!("{:X}", uuid::Uuid::new_v4().simple())[..ID_LENGTH].into())
    }
}

impl Pool {
    /// Has SAP run `request`, unless it has run a transaction of this id that is not [confirmed](Self::confirm).
    /// So after a failure it is safe to submit again.
    pub async fn submit(&self, id: &TransactionId, request: &Request) -> Result<(), RfcError> {
        let (now, user) = (chrono::Utc::now().format("%H%M%S%Y%m%d"), &self.destination().user);
        let key = format!("{:ID_LENGTH$.ID_LENGTH$}{:32}00000001", id.0, "NONE");
        let state = format!("{key}RECORDED{:30} {now}{user:12.12}0000", request.function());
        let [(state_name, state_width), (data_name, data_width)] = TABLES;
        let mut state = record::utf16(&format!("{state:0$}", (state_width - HASH) / 2));
        state.resize(state_width, 0);

        let mut call = Vec::new();
        record::write(&mut call, tag::ENCODING, &[3, 1, 1, 5, 4, 1, 0, 3]);
        record::write(&mut call, tag::CAPABILITIES, handshake::CAPABILITIES);
        record::write(&mut call, tag::CODE_PAGES, handshake::CODE_PAGES);
        record::write(&mut call, tag::SESSION, &fastrand::u128(..).to_be_bytes());
        call.extend(request.encode()?);
        let mut data = Vec::new();
        for (piece, number) in call.chunks(PIECE).zip(1u32..) {
            data.extend([&record::utf16(&key)[..], &number.to_be_bytes(), piece].concat());
            data.resize(number as usize * data_width, 0);
        }
        let mut ship = Request::new(SHIP).table(state_name, state_width, state).table(data_name, data_width, data);
        ship.mark = Some(tag::TRANSACTION);
        self.call(&ship).await.map(drop)
    }

    /// Lets SAP forget a transaction id.
    pub async fn confirm(&self, id: &TransactionId) -> Result<(), RfcError> {
        let mut clear = Request::new("API_CLEAR_TID").text("TID", &id.0, ID_LENGTH);
        clear.mark = Some(tag::TRANSACTION_END);
        self.call(&clear).await.map(drop)
    }
}

/// The id of a transaction that SAP sends, and its calls in order.
pub fn unpack(ship: Reply) -> Result<(String, Vec<Call>), RfcError> {
    let corrupt = |problem: &str| RfcError::corrupt(SHIP, problem);
    let table = |name, least| {
        let table = ship.table(name).filter(|table| table.width() >= least && table.rows() > 0);
        let table = table.ok_or_else(|| corrupt(&format!("its table {name} is missing or too narrow")))?;
        Ok::<_, RfcError>((table.to_vec()?, table.width()))
    };
    let ((state, state_width), (data, data_width)) = (table(TABLES[0].0, KEY)?, table(TABLES[1].0, KEY + 4 + PIECE)?);
    let id = &state[..2 * ID_LENGTH];
    let mut calls: BTreeMap<_, Vec<_>> = state.chunks(state_width).map(|row| (&row[CALL_NUMBER], Vec::new())).collect();
    for row in data.chunks(data_width) {
        let pieces = calls.get_mut(&row[CALL_NUMBER]).filter(|_| row.starts_with(id));
        pieces.ok_or_else(|| corrupt("a piece belongs to no call"))?.push(&row[KEY..KEY + 4 + PIECE]);
    }
    let call = |mut pieces: Vec<&[u8]>| {
        // Each starts with its number, the high byte first.
        pieces.sort_by_key(|piece| &piece[..4]);
        if pieces.iter().zip(1u32..).any(|(piece, number)| piece[..4] != number.to_be_bytes()) {
            return Err(corrupt("a piece of a call is missing"));
        }
        Call::parse(&pieces.iter().map(|piece| &piece[4..]).collect::<Vec<_>>().concat())
    };
    Ok((record::text(id), calls.into_values().map(call).collect::<Result<_, _>>()?))
}
