//! What goes into an owner and what comes out.

use serde::{Deserialize, Serialize};
use tillroll_events::log::{Cursor, Position};
use tillroll_events::{BuyerId, FlashSaleId, Partition, RequestKey, Route, SettledId, Timestamp, VenueId};

use crate::agenda::Chore;
pub use crate::archive::{Archived, Fetched, LateChanges, RowKey};
pub use crate::mail::Delivery;
use crate::registry::{AnyCommand, AnyReply};
pub use crate::registry::{Keyed, Listed};
use crate::{Caller, Errand, Refusal, Report};

pub enum Input<T> {
    Request(Request, T),
    /// The group in flight is durable, at these offsets.
    Appended(Vec<i64>),
    /// Where a reader stood after [`Action::ReadGap`].
    GapRead(Cursor),
    Report(Report),
    /// What came of [`Action::Fetch`], which is nothing if the archive could not be read.
    Fetched(Box<Fetch<T>>, Option<Fetched>),
    /// The archive's watermark has reached this entry.
    Archived(u64),
    /// Fires timers and sends what has gathered. Due after each burst of other inputs, and when idle.
    Tick,
}

pub enum Action<T> {
    /// Keys and records, to be appended in order. If that fails, the owner must step down.
    Append(Vec<(String, Vec<u8>)>),
    /// Someone else has written too. Read up to `end` to learn whether the group counted.
    ReadGap {
        from: Cursor,
        end: i64,
    },
    StepDown,
    Answer(T, Answer),
    Run(Errand),
    Fetch(Box<Fetch<T>>),
}

/// A read of the archive.
pub struct Fetch<T> {
    pub ids: Vec<SettledId>,
    pub(super) waiter: Waiter<T>,
    pub(super) is_second_try: bool,
}

/// What goes on once the archive has answered.
pub(super) enum Waiter<T> {
    Request(Request, T),
    Chore(Chore),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    Command(AnyCommand, Envelope),
    /// A dry run that is answered at once, without waiting for the log.
    Glance(AnyCommand),
    Deliver(Delivery),
    TakeTurn(Turn),
    EndTurn(Turn),
    /// Asks nothing but that the partition has an owner who has this entry.
    Cite(Position),
}

/// What sagas wait in line for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Turn {
    Buyer(BuyerId),
    Venue(VenueId),
    Sale(FlashSaleId),
}

impl Request {
    pub fn route(&self) -> Route {
        match self {
            Self::Command(command, _) | Self::Glance(command) => command.route(),
            Self::Deliver(delivery) => Route(delivery.to),
            Self::Cite(position) => Route(position.partition),
            Self::TakeTurn(turn) | Self::EndTurn(turn) => match turn {
                Turn::Buyer(buyer_id) => buyer_id.route(),
                Turn::Venue(venue_id) => venue_id.route(),
                Turn::Sale(sale_id) => sale_id.route(),
            },
        }
    }

    /// The latest of its own partition's entries that it may rest on.
    pub fn rests_on(&self, partition: Partition) -> u64 {
        match self {
            Self::Command(_, Envelope { causes, .. }) => {
                causes.iter().find(|cause| cause.partition == partition).map_or(0, |cause| cause.seq)
            }
            Self::Deliver(delivery) => delivery.rests_on,
            Self::Cite(position) => position.seq,
            Self::Glance(_) | Self::TakeTurn(_) | Self::EndTurn(_) => 0,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Envelope {
    pub(crate) caller: Caller,
    pub(crate) key: Option<RequestKey>,
    pub(crate) causes: Vec<Position>,
    /// The command is decided and answered, and its events are dropped.
    pub(crate) dry_run: bool,
    /// The latest [`Answer::earliest_birth`] that the saga has been told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) earliest_birth: Option<Timestamp>,
}

impl Envelope {
    pub(super) const SYSTEM: Self =
        Self { caller: Caller::SYSTEM, key: None, causes: Vec::new(), dry_run: false, earliest_birth: None };
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub result: Result<Reply, Refusal>,
    /// The last entry that the answer rests on.
    pub position: Option<Position>,
    /// Given when a clock that was ahead has left the partition unable to accept an order id that is born now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) earliest_birth: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Reply {
    Command(AnyReply),
    /// The number of the last message applied.
    Received(u64),
    Done,
}

impl Answer {
    pub(super) const DONE: Self = Self { result: Ok(Reply::Done), position: None, earliest_birth: None };

    /// For a request that no owner has looked at.
    pub fn changing_hands() -> Self {
        Refusal::unavailable("A partition is changing hands.").into()
    }
}

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Self {
        Self { result: Err(refusal), position: None, earliest_birth: None }
    }
}
