//! Public events about a discount. Their subject is its id, or its seller's on the push topic.

use schemars::JsonSchema;
use serde::Serialize;
use tillroll_events::{
    Digest, Discount, DiscountChange, DiscountEvent, DiscountId, DiscountRange, DiscountType, Money,
    ProductSet, RunState, SellerId, VenueId, Window,
};

use super::{Data, News, in_pieces};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct DiscountData {
    discount_id: DiscountId,
    name: String,
    seller_id: Option<SellerId>,
    venue_id: Option<VenueId>,
    range: DiscountRange,
    #[serde(rename = "type")]
    kind: DiscountType,
    rule: String,
    has_gift: bool,
    #[serde(flatten)]
    window: Window,
    state: RunState,
    started: bool,
    budget: Option<Money>,
    max_uses: Option<u64>,
    max_uses_per_buyer: Option<u64>,
    platform_funded_percent: f64,
    unique_key: Digest,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct ListData {
    discount_id: DiscountId,
    /// By seller. A long list comes in several events.
    products: ProductSet,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct GiftData {
    discount_id: DiscountId,
    /// The tier that gives them.
    rule: String,
    /// By seller. A long list comes in several events.
    products: ProductSet,
}

pub(super) fn news(event: &DiscountEvent) -> Vec<News> {
    let list = |discount_id: DiscountId, products, kind: fn(ListData) -> Data| {
        in_pieces(products)
            .map(|products| News::about(discount_id, kind(ListData { discount_id, products })))
            .collect()
    };
    match event {
        DiscountEvent::Changed { change, discount } => change_news(*change, discount),
        DiscountEvent::Listed { discount_id, products } => {
            list(*discount_id, products, Data::DiscountProductsAdded)
        }
        DiscountEvent::Unlisted { discount_id, products } => {
            list(*discount_id, products, Data::DiscountProductsRemoved)
        }
        DiscountEvent::Covered(_) | DiscountEvent::Compared { .. } => Vec::new(),
    }
}

fn change_news(change: DiscountChange, discount: &Discount) -> Vec<News> {
    let kind = match change {
        DiscountChange::Created => Data::DiscountCreated,
        DiscountChange::Started => Data::DiscountStarted,
        DiscountChange::Paused => Data::DiscountPaused,
        DiscountChange::Resumed => Data::DiscountResumed,
        DiscountChange::Moved => Data::DiscountMoved,
        DiscountChange::LimitsRaised => Data::DiscountLimitsRaised,
        DiscountChange::Ended => Data::DiscountEnded,
    };
    let mut news = vec![News::about(discount.id, kind(describe(discount)))];
    if change == DiscountChange::Created {
        news.extend(gift_news(discount));
    }
    news.extend(push(change, discount));
    news
}

fn gift_news(discount: &Discount) -> impl Iterator<Item = News> {
    let discount_id = discount.id;
    discount.tiers.iter().flat_map(move |tier| {
        in_pieces(&tier.gifts).map(move |products| {
            let data = GiftData { discount_id, rule: tier.rule.clone(), products };
            News::about(discount_id, Data::DiscountGiftsAdded(data))
        })
    })
}

fn push(change: DiscountChange, discount: &Discount) -> Option<News> {
    let seller_id = discount.seller_id.as_ref().filter(|_| discount.range.is_store())?;
    let kind = match change {
        DiscountChange::Started => Data::StoreDiscountStarted,
        DiscountChange::Ended if discount.started => Data::StoreDiscountEnded,
        _ => return None,
    };
    Some(News::about(seller_id, kind(describe(discount))))
}

fn describe(discount: &Discount) -> DiscountData {
    DiscountData {
        discount_id: discount.id,
        name: discount.name.clone(),
        seller_id: discount.seller_id.clone(),
        venue_id: discount.venue_id,
        range: discount.range,
        kind: discount.kind,
        rule: discount.rule.clone(),
        has_gift: !discount.gifts().is_empty(),
        window: discount.window,
        state: discount.state,
        started: discount.started,
        budget: discount.limits.budget,
        max_uses: discount.limits.total,
        max_uses_per_buyer: discount.limits.per_buyer,
        platform_funded_percent: discount.platform_funded.as_f64(),
        unique_key: discount.unique_key,
    }
}
