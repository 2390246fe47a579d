//! The requests that sagas and other owners send to a partition's owner, and its answers.

use serde::{Deserialize, Serialize};
use tillroll_events::log::Position;
use tillroll_events::{BuyerId, FlashSaleId, RequestKey, Timestamp, VenueId, Version};

use super::outbox::MessageBatch;
use crate::{Caller, PartitionState, Refusal};

/// Declares the enums of all operations and of all replies. `runtime/registry.rs` defines them, so that requests can
/// carry any noun's commands although this module imports no noun.
pub trait Registry {
    type Operation;
    type Reply;
}

pub type AnyOperation = <PartitionState as Registry>::Operation;
pub type AnyReply = <PartitionState as Registry>::Reply;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    Operation(AnyOperation, Envelope),
    /// A query that is answered at once, from state that may not be durable yet.
    ReadUncommitted(AnyOperation),
    /// Messages from another partition's outbox.
    Deliver(MessageBatch),
    Lock(AdvisoryLock),
    Unlock(AdvisoryLock),
    /// Succeeds if the partition has an owner that has reached this entry.
    Ping(Position),
}

/// Makes sagas about the same thing run one at a time. Correctness never depends on holding one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AdvisoryLock {
    Buyer(BuyerId),
    Venue(VenueId),
    Sale(FlashSaleId),
}

/// What travels with an operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Envelope {
    pub(crate) caller: Caller,
    pub(crate) key: Option<RequestKey>,
    /// The caller's `If-Match`. Like the key, it goes only with the command that decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) if_version: Option<Version>,
    /// The latest entry of each partition that the saga has seen.
    pub(crate) causes: Vec<Position>,
    /// The command is decided and answered, and its events are dropped.
    pub(crate) dry_run: bool,
    /// The latest [`Answer::min_order_id_time`] that the saga has been told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) min_order_id_time: Option<Timestamp>,
}

impl Envelope {
    pub(crate) const SYSTEM: Self = Self {
        caller: Caller::SYSTEM,
        key: None,
        if_version: None,
        causes: Vec::new(),
        dry_run: false,
        min_order_id_time: None,
    };
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub result: Result<Reply, Refusal>,
    /// The last entry that the answer depends on.
    pub position: Option<Position>,
    /// Given when a clock that was ahead has left the partition unable to accept an order id that is created now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) min_order_id_time: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Reply {
    Operation(AnyReply),
    /// The number of the last message applied.
    Received(u64),
    Done,
}

impl Answer {
    pub(crate) const DONE: Self = Self { result: Ok(Reply::Done), position: None, min_order_id_time: None };

    /// The answer to a request that reached no owner, and so changed nothing.
    pub fn changing_hands() -> Self {
        Refusal::unavailable("A partition is changing hands.").into()
    }
}

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Self {
        Self { result: Err(refusal), position: None, min_order_id_time: None }
    }
}
