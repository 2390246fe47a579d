//! Who changed what, for the records that people edit.
//!
//! A projector does not know a record's earlier values. So each change is stored with a [`Snapshot`] of the record
//! afterwards, and a query compares each snapshot with the one before it.

mod snapshot;
#[cfg(test)]
mod tests;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tillroll_events::log::Position;
use tillroll_events::{
    Actor, CouponEvent, CouponId, DiscountEvent, DiscountId, Event, FlashEvent, FlashItemId, FlashSaleId,
    PriceListId, ProductId, SellerId, StockEvent, Timestamp, VenueEvent, VenueId, Version,
};

pub(crate) use self::snapshot::Snapshot;

/// A record whose changes can be listed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changed {
    Discount(DiscountId),
    PriceList(PriceListId),
    Coupon(CouponId),
    Venue(VenueId),
    FlashSale(FlashSaleId),
    FlashItem(FlashItemId),
    Product(SellerId, ProductId),
}

/// One change to an offer, a venue, a flash sale, a flash item or a product.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeEvent {
    /// The type of the public event, such as `tillroll.discount.edited`.
    #[serde(rename = "type")]
    pub event_type: String,
    pub at: Timestamp,
    /// Who caused the event.
    pub actor: Actor,
    pub command: String,
    pub position: Position,
    /// The record's version after the event.
    pub version: Version,
    /// The fields that changed. A creation has every field that is not null. Codes are secret, and are left out.
    pub changes: Vec<FieldChange>,
}

/// One field's change. A list of products is given as its length, or by `added` and `removed` if it changes in parts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FieldChange {
    pub field: String,
    /// Any JSON value. Null if the field had none.
    pub before: Value,
    /// Any JSON value. Null if the field has none.
    pub after: Value,
    /// How many products were put on the list, or given another price or slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub added: Option<u64>,
    /// How many products were taken off the list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed: Option<u64>,
}

impl Changed {
    /// The record that the event carries whole, if any, and its version.
    pub(crate) fn by(event: &Event) -> Option<(Self, Version)> {
        Some(match event {
            Event::Discount(DiscountEvent::Changed { discount, .. }) => {
                (Self::Discount(discount.id), discount.version)
            }
            Event::PriceList(event) => (Self::PriceList(event.list.id), event.list.version),
            Event::Coupon(CouponEvent::Changed { coupon, .. }) => (Self::Coupon(coupon.id), coupon.version),
            Event::Venue(VenueEvent::Changed { venue, .. }) => (Self::Venue(venue.id), venue.version),
            Event::Flash(FlashEvent::Sale { sale, .. }) => (Self::FlashSale(sale.id), sale.version),
            Event::Flash(FlashEvent::Item { item, .. }) => (Self::FlashItem(item.id), item.version),
            Event::Stock(StockEvent::ProductAdded(product) | StockEvent::ProductChanged(product)) => {
                (Self::Product(product.seller_id.clone(), product.product_id.clone()), product.version)
            }
            _ => return None,
        })
    }
}

/// The subject of the record's public events.
impl fmt::Display for Changed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Discount(id) => id.fmt(formatter),
            Self::PriceList(id) => id.fmt(formatter),
            Self::Coupon(id) => id.fmt(formatter),
            Self::Venue(id) => id.fmt(formatter),
            Self::FlashSale(id) => id.fmt(formatter),
            Self::FlashItem(id) => id.fmt(formatter),
            Self::Product(seller_id, product_id) => write!(formatter, "{seller_id}/{product_id}"),
        }
    }
}
