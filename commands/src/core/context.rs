//! Who is calling, and what a decision may know besides the partition's state.

use rand::RngExt;
use rand::rngs::ChaCha12Rng;
use serde::{Deserialize, Serialize};
use tillroll_events::{Actor, Bits, BuyerId, OrderId, Provider, Route, SellerId, Timestamp};

use crate::{Refusal, Settings};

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
