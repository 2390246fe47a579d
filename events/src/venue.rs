//! Venues, and the copy of its own part that each of a venue's sellers keeps.

use std::collections::BTreeSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    DiscountId, OfferId, ProductId, ProductSet, ProposalId, SellerId, Timestamp, VenueId, Window, words,
};

words! {
    pub enum VenueKind {
        Store = "store",
        Platform = "platform",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Venue {
    pub id: VenueId,
    pub name: String,
    /// The seller of a store venue. A platform venue has none.
    pub seller_id: Option<SellerId>,
    pub window: Window,
    pub ended: bool,
}

impl Venue {
    pub fn kind(&self) -> VenueKind {
        if self.seller_id.is_some() { VenueKind::Store } else { VenueKind::Platform }
    }
}

/// A part of a venue's window, counted from its start so that it moves with the venue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct Slot {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until_ms: Option<u64>,
}

impl Slot {
    /// The place of `window` in the venue's. A side that is the venue's own, or open, goes on following the venue.
    pub fn of(Window { starts_at, ends_at }: Window, venue: Window) -> Self {
        let offset = |time: Timestamp| time.since(venue.starts_at).as_millis() as u64;
        Self {
            from_ms: (starts_at > venue.starts_at).then(|| offset(starts_at)),
            until_ms: (ends_at != venue.ends_at && ends_at != Timestamp::MAX).then(|| offset(ends_at)),
        }
    }

    /// Its times in a venue with this window. A side that it does not name is open.
    pub fn times(self, venue: Window) -> Window {
        let at = |ms| venue.starts_at + Duration::from_millis(ms);
        Window {
            starts_at: self.from_ms.map_or(Timestamp::MIN, at),
            ends_at: self.until_ms.map_or(Timestamp::MAX, at),
        }
    }

    /// Its times, cut to the venue's.
    pub fn within(self, venue: Window) -> Window {
        self.times(venue).shared_with(venue)
    }
}

words! {
    pub enum VenueChange {
        Created = "created",
        Moved = "moved",
        Ended = "ended",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VenueEvent {
    /// The venue as the change left it.
    Changed {
        change: VenueChange,
        venue: Venue,
    },
    /// A product that was enrolled already takes the new slot.
    Enrolled {
        venue_id: VenueId,
        slot: Slot,
        products: ProductSet,
    },
    Withdrawn {
        venue_id: VenueId,
        products: ProductSet,
    },
    /// One more change to its part is on its way to each of these sellers.
    Told {
        venue_id: VenueId,
        sellers: Vec<SellerId>,
    },
    /// No change that was planned before this will ever be made.
    PlansDropped {
        venue_id: VenueId,
    },
}

/// One step in a change to a seller's part of a venue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartChange {
    /// The venue's window, from which slots count.
    Window(Window),
    /// Adds or moves an offer. One without a list covers every enrolled product during its slot.
    Offer {
        offer_id: OfferId,
        window: Window,
        has_list: bool,
    },
    EndOffer(OfferId),
    Enrol {
        slot: Slot,
        products: BTreeSet<ProductId>,
    },
    /// Out of the venue, and off its offers' lists.
    Withdraw(BTreeSet<ProductId>),
    List {
        offer_id: OfferId,
        products: BTreeSet<ProductId>,
    },
    Unlist {
        offer_id: OfferId,
        products: BTreeSet<ProductId>,
    },
    /// These may not be delisted until the discount ends.
    Gifts {
        discount_id: DiscountId,
        products: BTreeSet<ProductId>,
    },
    /// The venue has ended.
    Close,
}

/// Names one seller's side of a change that a venue has planned.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct ProposalKey {
    pub id: ProposalId,
    pub venue_id: VenueId,
    pub seller_id: SellerId,
    /// How many changes the venue had been through when it planned this one.
    pub version: u64,
}

/// What a seller logs of venues. Until a proposal is settled, both the old and the new claims block others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[serde(rename = "ClaimEvent")]
pub enum VenuePartEvent {
    Proposed {
        key: ProposalKey,
        changes: Vec<PartChange>,
    },
    Settled {
        key: ProposalKey,
        adopted: bool,
    },
    /// Changes that only give claims up, and so need no proposal.
    Narrowed {
        venue_id: VenueId,
        seller_id: SellerId,
        changes: Vec<PartChange>,
    },
}
