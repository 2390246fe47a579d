//! Public events about a discount. Their subject is its id, or its seller's on the push topic.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    Digest, Discount, DiscountChange, DiscountEvent, DiscountId, ProductSet, RunState, Timestamp, Version,
    Window,
};

use super::{EventData, EventDraft, chunks_of};
use crate::offer_fields::{DiscountFields, DiscountLimitFields, TargetingFields};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct DiscountData {
    discount_id: DiscountId,
    #[serde(flatten)]
    fields: DiscountFields,
    #[serde(flatten)]
    targeting: TargetingFields,
    /// The gifts are in the `gifts_added` events that follow a creation or an edit. An edit replaces all earlier gifts.
    has_gift: bool,
    #[serde(flatten)]
    window: Window,
    state: RunState,
    started: bool,
    #[serde(flatten)]
    limits: DiscountLimitFields,
    platform_funded_percent: f64,
    unique_key: Digest,
    /// When the counting of uses began, if the discount has not had limits ever since its creation.
    counted_since: Option<Timestamp>,
    /// Set if the discount was ended early.
    ended_at: Option<Timestamp>,
    /// The `version` that the API shows.
    record_version: Version,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ListData {
    discount_id: DiscountId,
    /// Product ids by seller. A long list is split across several events.
    products: ProductSet,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct GiftData {
    discount_id: DiscountId,
    /// The tier that earns these gifts.
    rule: String,
    /// Product ids by seller. A long list is split across several events.
    products: ProductSet,
}

pub(super) fn drafts(event: &DiscountEvent) -> Vec<EventDraft> {
    let list = |discount_id: DiscountId, products, kind: fn(ListData) -> EventData| {
        chunks_of(products)
            .map(|products| EventDraft::new(discount_id, kind(ListData { discount_id, products })))
            .collect()
    };
    match event {
        DiscountEvent::Changed { change, discount } => change_drafts(*change, discount),
        DiscountEvent::Listed { discount_id, products } => {
            list(*discount_id, products, EventData::DiscountProductsAdded)
        }
        DiscountEvent::Unlisted { discount_id, products } => {
            list(*discount_id, products, EventData::DiscountProductsRemoved)
        }
        DiscountEvent::Covered(_) | DiscountEvent::Compared { .. } => Vec::new(),
    }
}

fn change_drafts(change: DiscountChange, discount: &Discount) -> Vec<EventDraft> {
    let kind = match change {
        DiscountChange::Created => EventData::DiscountCreated,
        DiscountChange::Started => EventData::DiscountStarted,
        DiscountChange::Paused => EventData::DiscountPaused,
        DiscountChange::Resumed => EventData::DiscountResumed,
        DiscountChange::Moved => EventData::DiscountMoved,
        DiscountChange::LimitsRaised => EventData::DiscountLimitsRaised,
        DiscountChange::Edited => EventData::DiscountEdited,
        DiscountChange::Relisted => return Vec::new(),
        DiscountChange::Ended => EventData::DiscountEnded,
    };
    let mut drafts = vec![EventDraft::new(discount.id, kind(data_of(discount)))];
    if matches!(change, DiscountChange::Created | DiscountChange::Edited) {
        drafts.extend(gift_drafts(discount));
    }
    drafts.extend(push_topic_draft(change, discount));
    drafts
}

fn gift_drafts(discount: &Discount) -> impl Iterator<Item = EventDraft> {
    let discount_id = discount.id;
    discount.tiers.iter().flat_map(move |tier| {
        chunks_of(&tier.gifts).map(move |products| {
            let data = GiftData { discount_id, rule: tier.rule.clone(), products };
            EventDraft::new(discount_id, EventData::DiscountGiftsAdded(data))
        })
    })
}

fn push_topic_draft(change: DiscountChange, discount: &Discount) -> Option<EventDraft> {
    let seller_id = discount.seller_id.as_ref().filter(|_| discount.range.is_store())?;
    let kind = match change {
        DiscountChange::Started => EventData::StoreDiscountStarted,
        DiscountChange::Ended if discount.started => EventData::StoreDiscountEnded,
        _ => return None,
    };
    Some(EventDraft::new(seller_id, kind(data_of(discount))))
}

fn data_of(discount: &Discount) -> DiscountData {
    DiscountData {
        discount_id: discount.id,
        fields: discount.into(),
        targeting: (&*discount.targeting, discount.seller_id.as_ref()).into(),
        has_gift: !discount.gifts().is_empty(),
        window: discount.window,
        state: discount.state,
        started: discount.started,
        limits: discount.limits.into(),
        platform_funded_percent: discount.platform_funded.as_f64(),
        unique_key: discount.unique_key,
        counted_since: discount.counted_since,
        ended_at: discount.ended_at,
        record_version: discount.version,
    }
}
