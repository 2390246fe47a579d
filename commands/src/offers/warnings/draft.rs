//! What a dry run would change: some offers, and the products that they would have in range.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Coupon, Discount, DiscountRange, Money, OfferId, PriceList, ProductId, ProductSet, Route, RunState,
    SellerId, VenueId, Window,
};

use crate::offers::coupons::PresentedCoupon;
use crate::offers::discounts::{GetDiscount, GetDiscountProducts};
use crate::offers::price_lists::{GetPrices, Prices};
use crate::offers::pricing::{Offer, Terms, coupon_offer};
use crate::offers::venues::{GetVenueProducts, ProductPage, ProductsFrom, TimedProduct};
use crate::{Context, Found, PartitionState, Query, Refusal, Saga, World};

/// The most products that are read from a saved list or a venue, and how many at a time.
const MAX_READ: usize = 40_000;
const PAGE: usize = 4_000;
/// The most of a venue's offers that an enrolment is checked with.
const MAX_VENUE_OFFERS: usize = 32;

pub(super) struct Draft {
    /// One offer, or for an enrolment all those that the products would join.
    pub(super) offers: Arc<Vec<Offer>>,
    /// Whether the offers' ids exist outside this dry run.
    pub(super) is_saved: bool,
    pub(super) range: Range,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Range {
    /// All the products of one seller, or of every seller.
    All(Option<SellerId>),
    /// Those of one seller come together.
    Only(Arc<Vec<Member>>),
}

/// A product on a list or in a venue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) seller_id: SellerId,
    pub(super) product_id: ProductId,
    /// Its slot in the venue. A listed product has none.
    pub(super) slot: Option<Window>,
    /// Its entry in the price list.
    pub(super) price: Option<Money>,
}

impl Range {
    fn only(members: impl IntoIterator<Item = Member>) -> Self {
        Self::Only(Arc::new(members.into_iter().collect()))
    }

    fn of(products: &ProductSet, slot: Option<Window>) -> Self {
        Self::only(products.iter().map(|(seller_id, product_id)| Member {
            seller_id: seller_id.clone(),
            product_id: product_id.clone(),
            slot,
            price: None,
        }))
    }

    async fn enrolled(saga: &mut Saga<'_, impl World>, venue_id: VenueId) -> Result<Self, Refusal> {
        Self::read(saga, |from| GetVenueProducts { venue_id, from }, true).await
    }

    async fn read<Q: Query<Reply = ProductPage>>(
        saga: &mut Saga<'_, impl World>,
        page_from: impl Fn(ProductsFrom) -> Q,
        has_slots: bool,
    ) -> Result<Self, Refusal> {
        let mut members = Vec::<Member>::new();
        while members.len() < MAX_READ {
            let after = members.last().map(|last| (last.seller_id.clone(), last.product_id.clone()));
            let page = saga.query(page_from(ProductsFrom { after, limit: PAGE })).await?;
            members.extend(page.products.into_iter().map(
                |TimedProduct { seller_id, product_id, window }| Member {
                    seller_id,
                    product_id,
                    slot: has_slots.then_some(window),
                    price: None,
                },
            ));
            if !page.has_more {
                break;
            }
        }
        Ok(Self::only(members))
    }
}

impl Draft {
    fn new<T>(found: &Found<T>, offer: Offer, range: Range) -> Self {
        Self { offers: Arc::new(vec![offer]), is_saved: matches!(found, Found::Existing(_)), range }
    }

    pub(super) async fn of_discount(
        saga: &mut Saga<'_, impl World>,
        found: Found<&Discount>,
        list: Option<&ProductSet>,
    ) -> Result<Self, Refusal> {
        let discount = *found.inner();
        let discount_id = discount.id;
        let range = match (discount.range.has_list(), list, discount.venue_id) {
            (false, _, Some(venue_id)) => Range::enrolled(saga, venue_id).await?,
            (false, _, None) => Range::All(discount.store().cloned()),
            (true, Some(list), _) => Range::of(list, None),
            // An edit can give a list to a discount that had none.
            (true, None, _) if !saga.query(GetDiscount { discount_id }).await?.discount.range.has_list() => {
                Range::only([])
            }
            (true, None, _) => {
                Range::read(saga, |from| GetDiscountProducts { discount_id, from }, false).await?
            }
        };
        Ok(Self::new(&found, usable_discount(discount), range))
    }

    pub(super) async fn of_price_list(
        saga: &mut Saga<'_, impl World>,
        found: Found<&PriceList>,
        prices: Prices,
    ) -> Result<Self, Refusal> {
        let list = *found.inner();
        let offer = Offer::usable(Terms::PriceList(list.clone()));
        let entries = match (prices.prices, prices.product_ids) {
            _ if !list.has_entries => {
                return Ok(Self::new(&found, offer, Range::All(Some(list.seller_id.clone()))));
            }
            (Some(prices), _) => {
                prices.into_iter().map(|(product_id, price)| (product_id, Some(price))).collect()
            }
            (None, Some(product_ids)) => {
                product_ids.into_iter().map(|product_id| (product_id, None)).collect()
            }
            (None, None) => saved_entries(saga, list).await?,
        };
        let member =
            |(product_id, price)| Member { seller_id: list.seller_id.clone(), product_id, slot: None, price };
        Ok(Self::new(&found, offer, Range::only(entries.into_iter().map(member))))
    }

    pub(super) async fn of_coupon(
        saga: &mut Saga<'_, impl World>,
        found: Found<&Coupon>,
    ) -> Result<Self, Refusal> {
        let coupon = *found.inner();
        let range = match coupon.venue_id {
            _ if !coupon.products.is_empty() => Range::of(&coupon.products, None),
            Some(venue_id) => Range::enrolled(saga, venue_id).await?,
            None => Range::All(coupon.seller_id.clone()),
        };
        Ok(Self::new(&found, usable_coupon(coupon), range))
    }

    pub(super) async fn of_enrolment(
        saga: &mut Saga<'_, impl World>,
        venue_id: VenueId,
        products: &ProductSet,
        slot: Window,
    ) -> Result<Self, Refusal> {
        let offers = Arc::new(saga.query(GetVenueOffers { venue_id }).await?);
        Ok(Self { offers, is_saved: true, range: Range::of(products, Some(slot)) })
    }

    pub(super) fn has(&self, offer_id: OfferId) -> bool {
        self.offers.iter().any(|offer| offer.id() == offer_id)
    }

    /// From the first start of its offers to their last end.
    pub(super) fn window(&self) -> Option<Window> {
        self.offers.iter().map(Offer::window).reduce(|span, next| Window {
            starts_at: span.starts_at.min(next.starts_at),
            ends_at: span.ends_at.max(next.ends_at),
        })
    }
}

async fn saved_entries(
    saga: &mut Saga<'_, impl World>,
    list: &PriceList,
) -> Result<Vec<(ProductId, Option<Money>)>, Refusal> {
    let mut entries = Vec::<(ProductId, _)>::new();
    loop {
        let after = entries.last().map(|(product_id, _)| product_id.clone());
        let page = saga.query(GetPrices { price_list_id: list.id, after, limit: PAGE }).await?;
        let is_last = page.len() < PAGE;
        entries.extend(page);
        if is_last || entries.len() >= MAX_READ {
            return Ok(entries);
        }
    }
}

fn usable_discount(discount: &Discount) -> Offer {
    Offer { budget_left: discount.limits.budget, ..Offer::usable(Terms::Discount(discount.clone())) }
}

/// The coupon for a buyer who has it.
pub(super) fn usable_coupon(coupon: &Coupon) -> Offer {
    coupon_offer(coupon, PresentedCoupon::claimed(coupon.id), None)
}

/// Reads the active discounts and coupons that cover whatever is enrolled in a venue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetVenueOffers {
    venue_id: VenueId,
}

impl Query for GetVenueOffers {
    type Reply = Vec<Offer>;

    fn route(&self) -> Route {
        self.venue_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<Vec<Offer>, Refusal> {
        let for_whole_venue = |offer_id: &OfferId| match *offer_id {
            OfferId::Discount(id) => (state.discounts.get(id))
                .filter(|discount| {
                    discount.range == DiscountRange::Venue && discount.state == RunState::Active
                })
                .map(usable_discount),
            OfferId::Coupon(id) => (state.coupons.get(id))
                .filter(|coupon| coupon.products.is_empty() && coupon.state == RunState::Active)
                .map(usable_coupon),
            OfferId::PriceList(_) => None,
        };
        let venue = state.venues.find(self.venue_id, context.scope)?;
        Ok(venue.offers.iter().filter_map(for_whole_venue).take(MAX_VENUE_OFFERS).collect())
    }
}
