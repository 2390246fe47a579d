//! What every command is made of.

use rand::RngExt;
use rand::rngs::ChaCha12Rng;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    Actor, Bits, BuyerId, Event, OrderId, Provider, Route, SellerId, SettledId, Timestamp,
};

use crate::{Refusal, Settings, Shop};

/// One question or order to the owner of one partition.
pub trait Command: Sized {
    type Reply: Serialize + DeserializeOwned + 'static;

    fn route(&self) -> Route;

    /// Changes nothing. Only applying the events that it returns does.
    fn decide(self, shop: &Shop, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal>;

    /// What it looks up by id and may have been archived, so that the owner can fetch it first.
    fn names(&self, _shop: &Shop) -> Vec<SettledId> {
        Vec::new()
    }

    /// The buyer or seller within whose affairs an idempotency key is unique.
    fn addressee<'a>(&'a self, _shop: &'a Shop) -> &'a str {
        ""
    }
}

/// The events to record, and what to answer once they are durable.
pub struct Decision<R> {
    pub(crate) events: Vec<Event>,
    pub(crate) reply: Result<R, Refusal>,
    pub(crate) record_key: Option<String>,
}

impl<R> Decision<R> {
    pub(crate) fn record(events: Vec<Event>, reply: R) -> Self {
        Self { events, reply: Ok(reply), record_key: None }
    }

    /// Records nothing.
    pub(crate) fn answer(reply: R) -> Self {
        Self::record(Vec::new(), reply)
    }

    /// A refusal that leaves a trace.
    pub(crate) fn record_and_refuse(events: Vec<Event>, refusal: Refusal) -> Self {
        Self { events, reply: Err(refusal), record_key: None }
    }

    /// Gives its record in the log this key, in place of the caller's key or the command's name.
    pub(crate) fn under(self, record_key: impl Into<Option<String>>) -> Self {
        Self { record_key: record_key.into(), ..self }
    }
}

/// The answer to a request to create something that may already exist.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Found<T> {
    New(T),
    Existing(T),
}

impl<T> Found<T> {
    pub fn inner(&self) -> &T {
        match self {
            Self::New(inner) | Self::Existing(inner) => inner,
        }
    }

    pub fn into_inner(self) -> T {
        match self {
            Self::New(inner) | Self::Existing(inner) => inner,
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Found<U> {
        match self {
            Self::New(inner) => Found::New(change(inner)),
            Self::Existing(inner) => Found::Existing(change(inner)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    pub actor: Actor,
    pub scope: Scope,
}

impl Caller {
    pub const SYSTEM: Self = Self { actor: Actor::System, scope: Scope::Everyone };

    pub fn provider(provider: Provider) -> Self {
        Self { actor: Actor::Provider(provider), scope: Scope::Everyone }
    }
}

/// Whose data a caller may touch. To a caller, what lies outside it does not exist.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    Everyone,
    Seller(SellerId),
    Buyer(BuyerId),
}

impl Scope {
    pub fn seller(&self) -> Option<&SellerId> {
        match self {
            Self::Seller(seller_id) => Some(seller_id),
            Self::Everyone | Self::Buyer(_) => None,
        }
    }

    pub fn buyer(&self) -> Option<&BuyerId> {
        match self {
            Self::Buyer(buyer_id) => Some(buyer_id),
            Self::Everyone | Self::Seller(_) => None,
        }
    }

    /// `owner` is the seller whose promotion it is, or none for the platform's, which everyone may see.
    pub(crate) fn may_see(&self, owner: Option<&SellerId>) -> bool {
        owner.is_none_or(|owner| !self.is_other_seller(owner))
    }

    pub fn check_manages(&self, owner: Option<&SellerId>) -> Result<(), Refusal> {
        match self.seller() {
            Some(own) if Some(own) != owner => {
                Err(Refusal::forbidden(format!("This key acts for seller {own} only.")))
            }
            _ => Ok(()),
        }
    }

    /// Whether the caller is any seller but this one.
    pub fn is_other_seller(&self, seller_id: &SellerId) -> bool {
        self.seller().is_some_and(|own| own != seller_id)
    }
}

/// All that a decision may know besides the shop.
pub struct Context<'a> {
    pub(crate) now: Timestamp,
    /// When this owner took the partition over.
    pub(crate) serving_since: Timestamp,
    /// When a new order's id is born. It is `now` unless a horizon that the saga has met is in the way.
    pub(crate) earliest_birth: Timestamp,
    pub(crate) settings: &'a Settings,
    /// What this node's flags ask for, which no business decision may read.
    pub(crate) configured: &'a Settings,
    pub(crate) scope: &'a Scope,
    pub(crate) random: &'a mut ChaCha12Rng,
}

impl Context<'_> {
    /// A new id for something that lives at `route`.
    pub(crate) fn mint<Id: From<Bits>>(&mut self, route: Route) -> Id {
        Bits::new(self.now, route, self.random.random()).into()
    }

    /// A new id for an order that other partitions will hold something for.
    pub(crate) fn mint_order_id(&mut self, route: Route) -> OrderId {
        Bits::new(self.earliest_birth, route, self.random.random()).into()
    }
}
