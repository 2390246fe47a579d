//! Discounts of every range.

use tillroll_commands::offers::discounts::{
    self, DiscountInUse, GetDiscount, GetDiscountProducts, Gift, NewDiscount, RemoveProduct, SetDiscountState,
};
use tillroll_commands::offers::targeting::ProductName;
use tillroll_commands::offers::venues::Change;
use tillroll_commands::{Found, Refusal};
use tillroll_events::{
    Discount, DiscountChange, DiscountEvent, DiscountRange, DiscountType, Event, FirstReply, Layer, Limits,
    Money, Percent, SellerId, Venue,
};

use super::venues::{EVERY_PRODUCT, change_venue};
use super::{Attempt, Counters, Outcome, Reader, SCHEDULED};
use crate::simulator::world::later;

operations! {
    8 => create_store_discount,
    10 => create_venue_discount,
    3 => create_platform_discount,
    6 => add_product,
    2 => remove_product,
    5 => start_early,
    3 => set_discount_state,
}

pub const WITH_A_LIST: &str = "scheduled, plain and with a list";
pub const NOT_PLAIN: &str = "scheduled and not plain";

impl Attempt {
    /// Up to two products of this seller, or of any seller if none is given.
    pub(super) fn product_names(&self, seller_id: Option<&SellerId>) -> Vec<ProductName> {
        (0..self.rng.in_range(0..=2)).map(|_| self.product_name(seller_id)).collect()
    }

    fn product_name(&self, seller_id: Option<&SellerId>) -> ProductName {
        ProductName { seller_id: Some(self.seller_or_any(seller_id)), product_id: self.product() }
    }

    pub(super) fn discount_type(&self) -> DiscountType {
        use DiscountType::{BuyGet, NthPercent, QuantityPrice, SpendPercent, SpendSave};
        self.rng.pick(&[SpendSave, SpendSave, SpendPercent, SpendPercent, BuyGet, NthPercent, QuantityPrice])
    }

    pub(super) fn rule(&self, kind: DiscountType) -> String {
        let step = self.quantity().min(2);
        match kind {
            DiscountType::BuyGet => format!("{step}-1"),
            DiscountType::NthPercent => format!("2-{}", 25 * step),
            DiscountType::QuantityPrice => format!("2-{}", 6 * step),
            _ => format!("3-{step}"),
        }
    }

    pub(super) fn gifts(&self, rule: &str, seller_id: Option<&SellerId>) -> Vec<Gift> {
        let gift = || Gift { rule: rule.into(), products: vec![self.product_name(seller_id)] };
        self.rng.one_in(4).then(gift).into_iter().collect()
    }

    pub(super) fn layer(&self) -> Layer {
        Layer(if self.rng.one_in(8) { self.rng.in_range(2..=5) } else { 1 })
    }

    /// Groups the discounts that stay scheduled for the whole fault phase, and so can be edited in every way.
    fn created(&self, created: &Found<DiscountInUse>) -> FirstReply {
        let discount = &created.inner().discount;
        if discount.window.starts_at >= later(0) {
            self.remember_in(SCHEDULED, discount.clone());
            let group = if discount.is_plain() {
                discount.range.has_list().then_some(WITH_A_LIST)
            } else {
                Some(NOT_PLAIN)
            };
            group.into_iter().for_each(|group| self.remember_in(group, discount.clone()));
        }
        self.answered_with(created, discount)
    }

    /// Counts overlap refusals. They must be common, or the rule against overlaps goes untested.
    pub(super) fn counting_overlaps<T>(
        &self,
        kind: &'static str,
        result: Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.count(kind, matches!(result, Err(Refusal::DiscountOverlap { .. })));
        result
    }
}

fn new_discount(attempt: &Attempt, seller_id: Option<SellerId>, range: DiscountRange) -> NewDiscount {
    let (rng, seller) = (&attempt.rng, seller_id.as_ref());
    let kind = attempt.discount_type();
    let rule = attempt.rule(kind);
    let limits = Limits {
        budget: rng.pick(&[None, None, Some(Money(300))]),
        total: rng.pick(&[None, None, Some(2)]),
        per_buyer: rng.pick(&[None, None, Some(1)]),
    };
    NewDiscount {
        venue_id: None,
        name: "Autumn".into(),
        starts_at: None,
        ends_at: None,
        range,
        kind,
        products: if range.has_list() { attempt.product_names(seller) } else { Vec::new() },
        gifts: attempt.gifts(&rule, seller),
        rule,
        limits,
        platform_funded: Percent(if seller.is_none() { 3_333 } else { 0 }),
        layer: attempt.layer(),
        priority: rng.pick(&[0, 0, 1, -1]),
        targeting: attempt.targeting(seller),
        seller_id,
    }
}

async fn create_platform_discount(attempt: &Attempt) -> Outcome {
    let (new, window) = (new_discount(attempt, None, DiscountRange::Platform), attempt.window(1));
    let (starts_at, ends_at) = (Some(window.starts_at), Some(window.ends_at));
    let layer = Layer(attempt.rng.in_range(1..=3));
    let new =
        NewDiscount { layer, starts_at, ends_at, gifts: Vec::new(), platform_funded: Percent::WHOLE, ..new };
    let created = discounts::create(&mut attempt.saga(), new).await?;
    Ok(attempt.answered_with(&created, &created.inner().discount))
}

async fn create_store_discount(attempt: &Attempt) -> Outcome {
    let range = attempt.rng.pick(&[DiscountRange::Store, DiscountRange::StoreProducts]);
    let (new, window) = (new_discount(attempt, Some(attempt.seller()), range), attempt.window(1));
    let new = NewDiscount { starts_at: Some(window.starts_at), ends_at: Some(window.ends_at), ..new };
    let created = discounts::create(&mut attempt.saga(), new).await;
    let created = attempt.counting_overlaps("overlap: a store discount", created)?;
    Ok(attempt.created(&created))
}

async fn create_venue_discount(attempt: &Attempt) -> Outcome {
    let venue: Venue = attempt.pick_known()?;
    let range = attempt.rng.pick(&[DiscountRange::Venue, DiscountRange::VenueProducts]);
    let (new, (starts_at, ends_at)) =
        (new_discount(attempt, venue.seller_id, range), attempt.part_of(venue.window));
    let new = NewDiscount { venue_id: Some(venue.id), starts_at, ends_at, ..new };
    let created = discounts::create(&mut attempt.saga(), new).await;
    let created = attempt.counting_overlaps("overlap: a venue discount", created)?;
    Ok(attempt.created(&created))
}

async fn add_product(attempt: &Attempt) -> Outcome {
    let discount: Discount = attempt.pick_to_change_from(attempt.maybe(WITH_A_LIST))?;
    let products = attempt.products(discount.store());
    let added = match discount.venue_id {
        Some(venue_id) => change_venue(attempt, venue_id, Change::List(discount.id, products)).await,
        None => discounts::add_products(&mut attempt.saga(), discount.id, products)
            .await
            .map(|reply| attempt.answered_with(&reply, &reply.inner().discount)),
    };
    attempt.counting_overlaps("overlap: an addition", added)
}

async fn remove_product(attempt: &Attempt) -> Outcome {
    let discount: Discount = attempt.pick_to_change()?;
    let (seller_id, product_id) = (attempt.seller_or_any(discount.store()), attempt.product());
    attempt.send(RemoveProduct { discount_id: discount.id, seller_id, product_id }).await
}

async fn start_early(attempt: &Attempt) -> Outcome {
    let discount: Discount = attempt.pick_to_change()?;
    let started = match discount.venue_id {
        Some(venue_id) => change_venue(attempt, venue_id, Change::StartDiscount(discount.id)).await,
        None => discounts::start_early(&mut attempt.saga(), discount.id)
            .await
            .map(|reply| attempt.answered_with(&reply, &reply.discount)),
    };
    attempt.counting_overlaps("overlap: an early start", started)
}

async fn set_discount_state(attempt: &Attempt) -> Outcome {
    let action = attempt.action();
    attempt.send(SetDiscountState { discount_id: attempt.pick_to_change::<Discount>()?.id, action }).await
}

pub async fn read_back(reader: &mut Reader<'_>, event: &Event) {
    if let Event::Discount(DiscountEvent::Changed { change: DiscountChange::Created, discount }) = event {
        reader.query(GetDiscount { discount_id: discount.id }).await;
        reader.query(GetDiscountProducts { discount_id: discount.id, from: EVERY_PRODUCT }).await;
    }
}

pub fn count_event(counters: &Counters, event: &Event) {
    let Event::Discount(event) = event else { return };
    counters.count("discount: lost a product", matches!(event, DiscountEvent::Unlisted { .. }));
    counters.count(
        "discount: moved",
        matches!(event, DiscountEvent::Changed { change: DiscountChange::Moved, .. }),
    );
}
