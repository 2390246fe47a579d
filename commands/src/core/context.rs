//! Who is calling, and what a decision may know besides the partition's state.

use rand::RngExt;
use rand::rngs::ChaCha12Rng;
use serde::{Deserialize, Serialize};
use tillroll_events::{Actor, Bits, BuyerId, OrderId, Provider, Route, SellerId, Timestamp, Version};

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

/// Whose data a caller may touch. Anything outside a caller's scope is answered as not found.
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

    /// `owning_seller` is the promotion's seller, or `None` for a platform promotion, which everyone may see.
    pub(crate) fn may_see(&self, owning_seller: Option<&SellerId>) -> bool {
        owning_seller.is_none_or(|owning_seller| !self.is_other_seller(owning_seller))
    }

    pub fn check_manages(&self, owning_seller: Option<&SellerId>) -> Result<(), Refusal> {
        match self.seller() {
            Some(own) if owning_seller.is_none() => Err(Refusal::forbidden(format!(
                "Only the platform may do this, and this key acts for seller {own}."
            ))),
            Some(own) if Some(own) != owning_seller => {
                Err(Refusal::forbidden(format!("This key acts for seller {own} only.")))
            }
            _ => Ok(()),
        }
    }

    /// Whether the caller is a seller, and not this one.
    pub fn is_other_seller(&self, seller_id: &SellerId) -> bool {
        self.seller().is_some_and(|own| own != seller_id)
    }
}

/// Everything that a decision may know besides the partition's state.
pub struct Context<'a> {
    pub(crate) now: Timestamp,
    /// When this owner took the partition over.
    pub(crate) serving_since: Timestamp,
    /// The creation time to put in a new order's id. It is `now`, unless a partition in the saga refuses ids of that
    /// time.
    pub(crate) min_order_id_time: Timestamp,
    pub(crate) settings: &'a Settings,
    /// The settings from this node's flags. Business decisions read `settings` instead, which all nodes share.
    pub(crate) configured: &'a Settings,
    pub(crate) scope: &'a Scope,
    /// The version that the caller last saw of the record that it is changing, if it said.
    pub(crate) if_version: Option<Version>,
    pub(crate) random: &'a mut ChaCha12Rng,
}

impl Context<'_> {
    /// Refuses a write to a record that has changed since the caller saw it.
    pub(crate) fn check_version(&self, version: Version) -> Result<(), Refusal> {
        match self.if_version {
            Some(expected) if expected != version => Err(Refusal::VersionMismatch { version }),
            _ => Ok(()),
        }
    }

    /// Makes a new id, which holds the current time and the `route` of its partition.
    pub(crate) fn mint<Id: From<Bits>>(&mut self, route: Route) -> Id {
        Bits::new(self.now, route, self.random.random()).into()
    }

    /// Makes the id of an order that other partitions will hold stock or offers for.
    pub(crate) fn mint_order_id(&mut self, route: Route) -> OrderId {
        Bits::new(self.min_order_id_time, route, self.random.random()).into()
    }
}
