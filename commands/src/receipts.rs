//! First successes under idempotency keys.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;
use md5::{Digest as _, Md5};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tillroll_events::{Digest, FirstReply, OrderId, Receipt, RequestKey, Timestamp};

use crate::Refusal;

pub(crate) const KEPT_FOR: Duration = Duration::from_hours(24);

pub(crate) fn md5(parts: &[&[u8]]) -> Digest {
    Digest(parts.iter().fold(Md5::new(), |hash, part| hash.chain_update(part)).finalize().into())
}

/// A caller's key, narrowed to the buyer or seller that it addressed.
#[derive(Clone, Copy)]
pub(crate) struct ScopedKey(RequestKey);

impl ScopedKey {
    pub(crate) fn new(key: RequestKey, addressee: &str) -> Self {
        Self(RequestKey { key: md5(&[&key.key.0, addressee.as_bytes()]), ..key })
    }

    pub(crate) fn receipt(self, reply: FirstReply) -> Receipt {
        Receipt { key: self.0.key, request: self.0.request, reply }
    }

    /// What [`Receipts::replay`] gives again.
    pub(crate) fn receipt_for_reply(self, reply: &impl Serialize) -> Receipt {
        let json = serde_json::to_string(reply).expect("replies have only string keys");
        self.receipt(FirstReply::Json(json.into()))
    }
}

#[derive(Serialize, Deserialize)]
struct Kept {
    request: Digest,
    reply: FirstReply,
    until: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Receipts {
    by_key: HashMap<Digest, Kept>,
    oldest_first: VecDeque<(Timestamp, Digest)>,
}

impl Receipts {
    pub(crate) fn first_reply(&self, key: ScopedKey, now: Timestamp) -> Result<Option<&FirstReply>, Refusal> {
        match self.by_key.get(&key.0.key).filter(|kept| now < kept.until) {
            Some(kept) if kept.request != key.0.request => Err(Refusal::IdempotencyKeyReused),
            kept => Ok(kept.map(|kept| &kept.reply)),
        }
    }

    /// The first reply again, for a command that is not an order.
    pub(crate) fn replay<R: DeserializeOwned>(
        &self,
        key: ScopedKey,
        now: Timestamp,
    ) -> Result<Option<R>, Refusal> {
        let read = |first: &FirstReply| match first {
            FirstReply::Json(json) => serde_json::from_str(json).ok(),
            FirstReply::Placed(_) | FirstReply::Reused(_) => None,
        };
        self.first_reply(key, now)?.map(|first| read(first).ok_or(Refusal::IdempotencyKeyReused)).transpose()
    }

    pub(crate) fn order_of(&self, key: ScopedKey) -> Option<OrderId> {
        match self.by_key.get(&key.0.key)?.reply {
            FirstReply::Placed(order_id) | FirstReply::Reused(order_id) => Some(order_id),
            FirstReply::Json(_) => None,
        }
    }

    /// Those that have run out by then.
    pub(crate) fn forget(&mut self, at: Timestamp) {
        while let Some((_, key)) = self.oldest_first.pop_front_if(|(until, _)| *until <= at) {
            // The key may have been used afresh since.
            if self.by_key.get(&key).is_some_and(|kept| kept.until <= at) {
                self.by_key.remove(&key);
            }
        }
    }

    pub(crate) fn keep(&mut self, receipt: &Receipt, at: Timestamp) {
        self.forget(at);
        let until = at + KEPT_FOR;
        self.by_key
            .insert(receipt.key, Kept { request: receipt.request, reply: receipt.reply.clone(), until });
        self.oldest_first.push_back((until, receipt.key));
    }
}
