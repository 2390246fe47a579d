//! A discount's list of products.

use serde::{Deserialize, Serialize};
use tillroll_events::{
    Discount, DiscountChange, DiscountEvent, DiscountId, DiscountRange, Event, PartChange, ProductId,
    ProductSet, Route, SellerId,
};

use super::{DiscountAggregate, DiscountInUse, GetDiscount, changed, check_products, in_use};
use crate::offers::coverage::check_store_discount;
use crate::offers::venues::{self, Change, ProductPage, ProductsFrom};
use crate::{Command, Context, Decision, Found, PartitionState, Query, Refusal, Saga, World};

/// Adds products to a discount's list. The reply is `Existing` if all of them were on it already.
pub async fn add_products(
    saga: &mut Saga<'_, impl World>,
    discount_id: DiscountId,
    products: ProductSet,
) -> Result<Found<DiscountInUse>, Refusal> {
    match saga.query(GetDiscount { discount_id }).await?.discount.venue_id {
        None => saga.send(AddProduct { discount_id, products }).await,
        Some(venue_id) => {
            venues::change(saga, venue_id, Change::List(discount_id, products)).await?.into_discount()
        }
    }
}

fn check_has_list(aggregate: &DiscountAggregate) -> Result<(), Refusal> {
    match aggregate.record.range {
        DiscountRange::Store => Err(Refusal::wrong_state("discount", "for the whole store", "given a list")),
        DiscountRange::Platform => {
            Err(Refusal::wrong_state("discount", "for the whole platform", "given a list"))
        }
        DiscountRange::Venue => {
            Err(Refusal::wrong_state("discount", "for whatever is enrolled in its venue", "given a list"))
        }
        DiscountRange::StoreProducts | DiscountRange::VenueProducts => Ok(()),
    }
}

/// Checks that the products may go on the discount's list, and returns those that are not on it yet.
pub(crate) fn unlisted_of(
    aggregate: &DiscountAggregate,
    products: &ProductSet,
) -> Result<ProductSet, Refusal> {
    check_has_list(aggregate)?;
    if let Some(own) =
        aggregate.record.store().filter(|own| products.by_seller().keys().any(|named| named != *own))
    {
        return Err(Refusal::invalid("seller_id", format!("the discount is seller {own}'s")));
    }
    Ok(products.filtered(|seller_id, product_id| !aggregate.list.contains(seller_id, product_id)))
}

/// The discount after a change to its list, and the event that raises its version.
pub(crate) fn relisted(discount: &Discount) -> (Discount, Event) {
    let discount = Discount { version: discount.version.next(), ..discount.clone() };
    let event = changed(DiscountChange::Relisted, &discount);
    (discount, event)
}

/// Adds products to a store discount's list.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AddProduct {
    discount_id: DiscountId,
    products: ProductSet,
}

impl Command for AddProduct {
    const NAME: &str = "AddProduct";

    type Reply = Found<DiscountInUse>;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn key_scope<'a>(&'a self, state: &'a PartitionState) -> &'a str {
        state.discounts.seller_of(self.discount_id)
    }

    fn decide(self, state: &PartitionState, context: &mut Context) -> Result<Decision<Self::Reply>, Refusal> {
        let aggregate = state.discounts.unended(self.discount_id, "given more products", context)?;
        let products = unlisted_of(aggregate, &self.products)?;
        let Some((seller_id, product_ids)) = products.by_seller().first_key_value() else {
            return Ok(Decision::answer(Found::Existing(in_use(state, aggregate.record.clone()))));
        };
        check_products(state, seller_id, product_ids)?;
        check_store_discount(state, seller_id, &aggregate.record, &products, context.now)?;
        let listed = DiscountEvent::Listed { discount_id: self.discount_id, products };
        let (discount, relisted) = relisted(&aggregate.record);
        Ok(Decision::record(vec![listed.into(), relisted], Found::New(in_use(state, discount))))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemoveProduct {
    pub discount_id: DiscountId,
    pub seller_id: SellerId,
    pub product_id: ProductId,
}

impl Command for RemoveProduct {
    const NAME: &str = "RemoveProduct";

    type Reply = DiscountInUse;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn decide(
        self,
        state: &PartitionState,
        context: &mut Context,
    ) -> Result<Decision<DiscountInUse>, Refusal> {
        let Self { discount_id, seller_id, product_id } = self;
        let aggregate = state.discounts.unended(discount_id, "changed", context)?;
        check_has_list(aggregate)?;
        if !aggregate.list.contains(&seller_id, &product_id) {
            return Ok(Decision::answer(in_use(state, aggregate.record.clone())));
        }
        let (products, (discount, relisted)) =
            (ProductSet::from_iter([(&seller_id, &product_id)]), relisted(&aggregate.record));
        let mut events = vec![DiscountEvent::Unlisted { discount_id, products }.into(), relisted];
        if let Some(venue_id) = discount.venue_id {
            let unlist = PartChange::Unlist { offer_id: discount_id.into(), products: [product_id].into() };
            events.extend(venues::notify_sellers(venue_id, vec![seller_id], &unlist));
        }
        Ok(Decision::record(events, in_use(state, discount)))
    }
}

/// Reads a page of a discount's list, or for a `venue` discount of the enrolled products. The other ranges have none.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetDiscountProducts {
    pub discount_id: DiscountId,
    pub from: ProductsFrom,
}

impl Query for GetDiscountProducts {
    type Reply = ProductPage;

    fn route(&self) -> Route {
        self.discount_id.route()
    }

    fn answer(self, state: &PartitionState, context: &mut Context) -> Result<ProductPage, Refusal> {
        let aggregate = state.discounts.find(self.discount_id, context.scope)?;
        let window = aggregate.record.window;
        Ok(match aggregate.whole_venue() {
            Some(venue_id) => state.venues.existing(venue_id).page_during(window, &self.from, context.scope),
            None => self.from.page(&aggregate.list, context.scope, |_, _| Some(window)),
        })
    }
}
