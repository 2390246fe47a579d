//! Venues, which are timed events that products enrol in. Each seller's partition keeps a copy of that seller's *part*
//! of a venue: its enrolled products and the offers on them.

use std::collections::BTreeSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ApplicationId, DiscountId, Enrolment, OfferId, ProductId, ProductSet, ProposalId, SellerId, Timestamp,
    VenueId, Version, Window, is_default, string_enum,
};

string_enum! {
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
    /// Matters only for a platform venue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enrolment: Enrolment,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Version,
    /// Set if the venue was ended early.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Timestamp>,
}

impl Venue {
    pub fn kind(&self) -> VenueKind {
        if self.seller_id.is_some() { VenueKind::Store } else { VenueKind::Platform }
    }
}

/// A span within a venue's window, counted from the venue's start so that it moves with the venue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
pub struct Slot {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until_ms: Option<u64>,
}

impl Slot {
    /// The slot that `window` takes up in the venue's window. A bound that equals the venue's, or is open, keeps
    /// following the venue.
    pub fn of(Window { starts_at, ends_at }: Window, venue: Window) -> Self {
        let offset = |time: Timestamp| time.since(venue.starts_at).as_millis() as u64;
        Self {
            from_ms: (starts_at > venue.starts_at).then(|| offset(starts_at)),
            until_ms: (ends_at != venue.ends_at && ends_at != Timestamp::MAX).then(|| offset(ends_at)),
        }
    }

    /// The slot's times in a venue with this window. A bound that the slot does not set is open.
    pub fn times(self, venue: Window) -> Window {
        let at = |ms| venue.starts_at + Duration::from_millis(ms);
        Window {
            starts_at: self.from_ms.map_or(Timestamp::MIN, at),
            ends_at: self.until_ms.map_or(Timestamp::MAX, at),
        }
    }

    /// The slot's times, clamped to the venue's window.
    pub fn within(self, venue: Window) -> Window {
        self.times(venue).shared_with(venue)
    }
}

string_enum! {
    pub enum VenueChange {
        Created = "created",
        /// The window changed, and other fields may have too.
        Moved = "moved",
        Edited = "edited",
        Ended = "ended",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VenueEvent {
    /// Carries the venue after the change.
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
    /// Each of these sellers is being sent one more change to its part.
    Told {
        venue_id: VenueId,
        sellers: Vec<SellerId>,
    },
    /// Every change that was planned before this event is aborted.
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
    /// Adds or moves an offer. An offer without a list covers every enrolled product during that product's slot.
    Offer {
        offer_id: OfferId,
        window: Window,
        has_list: bool,
        /// Whether this is a discount that is not plain, and so is outside the overlap rule.
        #[serde(default, skip_serializing_if = "is_default")]
        may_overlap: bool,
    },
    /// Removes an offer with its list and gifts. An edit that replaces the list then adds the offer again.
    EndOffer(OfferId),
    Enrol {
        slot: Slot,
        products: BTreeSet<ProductId>,
    },
    /// Takes products out of the venue, and off its offers' lists.
    Withdraw(BTreeSet<ProductId>),
    List {
        offer_id: OfferId,
        products: BTreeSet<ProductId>,
    },
    Unlist {
        offer_id: OfferId,
        products: BTreeSet<ProductId>,
    },
    /// A discount gives these products as gifts, so they may not be delisted until it ends.
    Gifts {
        discount_id: DiscountId,
        products: BTreeSet<ProductId>,
    },
    /// The change grants this application, which is approved when the change is committed.
    Approve(ApplicationId),
    /// The venue has ended.
    Close,
}

/// Names one seller's side of a change that a venue has planned.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct ProposalKey {
    pub id: ProposalId,
    pub venue_id: VenueId,
    pub seller_id: SellerId,
    /// The number of changes that the venue had made when it planned this one.
    pub version: u64,
}

/// What a seller's partition logs about venues. While a proposal awaits its commit decision, both the old and the
/// proposed coverage block other offers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[serde(rename = "ClaimEvent")]
pub enum VenuePartEvent {
    Proposed {
        key: ProposalKey,
        changes: Vec<PartChange>,
    },
    /// The venue's commit decision on a proposal: adopted, or dropped.
    #[serde(rename = "settled")]
    Decided {
        key: ProposalKey,
        adopted: bool,
    },
    /// Changes that only reduce coverage. They cannot cause a conflict, so they need no proposal.
    Narrowed {
        venue_id: VenueId,
        seller_id: SellerId,
        changes: Vec<PartChange>,
    },
}
