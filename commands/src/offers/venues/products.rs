//! Reading a venue's products a page at a time, and withdrawing one.

use std::ops::Bound::{Excluded, Included, Unbounded};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tillroll_events::{
    DiscountEvent, PartChange, ProductId, ProductSet, Route, SellerId, Venue, VenueEvent, VenueId, Window,
};

use super::{VenueAggregate, notify_sellers};
use crate::offers::discounts::relisted;
use crate::{Command, Context, Decision, PartitionState, Query, Refusal, Scope};

/// Where a page of products starts, and how long it is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProductsFrom {
    pub after: Option<(SellerId, ProductId)>,
    pub limit: usize,
}

/// A product, and when it takes part.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimedProduct {
    pub seller_id: SellerId,
    pub product_id: ProductId,
    #[serde(flatten)]
    pub window: Window,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProductPage {
    pub products: Vec<TimedProduct>,
    pub has_more: bool,
}

impl ProductsFrom {
    /// Returns a page of `set`, leaving out each product for which `window_of` has no window.
    pub(crate) fn page(
        &self,
        set: &ProductSet,
        scope: &Scope,
        window_of: impl Fn(&SellerId, &ProductId) -> Option<Window>,
    ) -> ProductPage {
        let first_seller = self.after.as_ref().map_or(Unbounded, |(seller_id, _)| Included(seller_id));
        let sellers = set.by_seller().range((first_seller, Unbounded));
        let visible = sellers.filter(|(seller_id, _)| !scope.is_other_seller(seller_id));
        let later = visible.flat_map(|(seller_id, products)| {
            let after = self.after.as_ref().filter(|(last_seller, _)| last_seller == seller_id);
            let first = after.map_or(Unbounded, |(_, product_id)| Excluded(product_id));
            products.range((first, Unbounded)).map(move |product_id| (seller_id, product_id))
        });
        let mut rest = later.filter_map(|(seller_id, product_id)| {
            let window = window_of(seller_id, product_id)?;
            Some(TimedProduct { seller_id: seller_id.clone(), product_id: product_id.clone(), window })
        });
        ProductPage { products: rest.by_ref().take(self.limit).collect(), has_more: rest.next().is_some() }
    }
}

impl VenueAggregate {
    /// A page of the enrolled products. A slot that a move has left beyond the venue's end is shown as empty, at that
    /// end.
    fn page(&self, from: &ProductsFrom, scope: &Scope) -> ProductPage {
        from.page(&self.enrolled, scope, |seller_id, product_id| {
            let Window { starts_at, ends_at } =
                self.slot_of(seller_id, product_id).within(self.record.window);
            Some(Window { starts_at: starts_at.min(ends_at), ends_at })
        })
    }

    /// A page of the products whose slots overlap `window`, each with the time that the two share.
    pub(crate) fn page_during(&self, window: Window, from: &ProductsFrom, scope: &Scope) -> ProductPage {
        from.page(&self.enrolled, scope, |seller_id, product_id| {
            let shared = self.slot_of(seller_id, product_id).times(self.record.window).shared_with(window);
            (!shared.is_empty()).then_some(shared)
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetVenueProducts {
    pub venue_id: VenueId,
    pub from: ProductsFrom,
}

impl Query for GetVenueProducts {
    type Reply = ProductPage;

    fn route(&self) -> Route {
        self.venue_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<ProductPage, Refusal> {
        let aggregate = state.venues.find(self.venue_id, context.scope)?;
        Ok(aggregate.page(&self.from, context.scope))
    }
}

/// Takes a product out of the venue, and off the lists of the venue's discounts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WithdrawProduct {
    pub venue_id: VenueId,
    pub seller_id: SellerId,
    pub product_id: ProductId,
}

impl Command for WithdrawProduct {
    const NAME: &str = "WithdrawProduct";

    type Reply = Venue;

    fn route(&self) -> Route {
        self.venue_id.route()
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Venue>, Refusal> {
        let Self { venue_id, seller_id, product_id } = self;
        let aggregate = state.venues.unended(venue_id, context)?;
        context.scope.check_manages(Some(&seller_id))?;
        context.check_version(aggregate.record.version)?;
        let mut events = Vec::new();
        if aggregate.enrolled.contains(&seller_id, &product_id) {
            let products = ProductSet::from_iter([(&seller_id, &product_id)]);
            for discount_id in aggregate.offers.iter().filter_map(|offer_id| offer_id.discount()) {
                if state.discounts.list_of(discount_id).contains(&seller_id, &product_id) {
                    events.push(DiscountEvent::Unlisted { discount_id, products: products.clone() }.into());
                    events.push(relisted(&state.discounts.existing(discount_id).record).1);
                }
            }
            events.push(VenueEvent::Withdrawn { venue_id, products }.into());
            events.extend(notify_sellers(
                venue_id,
                vec![seller_id],
                &PartChange::Withdraw([product_id].into()),
            ));
        }
        Ok(Decision::record(events, aggregate.record.clone()))
    }
}
