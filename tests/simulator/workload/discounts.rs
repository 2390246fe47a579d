//! Discounts of every range.

use tillroll_commands::offers::LimitsEdit;
use tillroll_commands::offers::discounts::{
    self, DiscountEdit, GetDiscount, GetDiscountProducts, Gift, NewDiscount, RemoveProduct, SetDiscountState,
};
use tillroll_commands::offers::targeting::ProductName;
use tillroll_commands::offers::venues::{self, Change};
use tillroll_commands::{Patch, Refusal};
use tillroll_events::{
    Discount, DiscountChange, DiscountEvent, DiscountRange, DiscountType, Event, Limits, Money, Percent,
    SellerId, Venue,
};

use super::venues::{EVERY_PRODUCT, change_venue};
use super::{Attempt, Counters, Outcome, Reader};

operations! {
    4 => create_store_discount,
    10 => create_venue_discount,
    6 => add_product,
    2 => remove_product,
    4 => start_early,
    3 => set_discount_state,
    2 => raise_limits,
}

impl Attempt {
    /// Up to two products of this seller, or of any seller if none is given.
    pub(super) fn product_names(&self, seller_id: Option<&SellerId>) -> Vec<ProductName> {
        (0..self.rng.in_range(0..=2)).map(|_| self.product_name(seller_id)).collect()
    }

    fn product_name(&self, seller_id: Option<&SellerId>) -> ProductName {
        ProductName { seller_id: Some(self.seller_or_any(seller_id)), product_id: self.product() }
    }

    /// Counts overlap refusals. They must be common, or the rule against overlaps goes untested.
    pub(super) fn counting_overlaps<T>(
        &self,
        kind: &'static str,
        result: Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.link.sim.counters.count(kind, matches!(result, Err(Refusal::DiscountOverlap { .. })));
        result
    }
}

fn new_discount(attempt: &Attempt, seller_id: Option<SellerId>, range: DiscountRange) -> NewDiscount {
    let (rng, seller) = (&attempt.rng, seller_id.as_ref());
    let rule = format!("3-{}", attempt.quantity().min(2));
    let gift =
        rng.one_in(4).then(|| Gift { rule: rule.clone(), products: vec![attempt.product_name(seller)] });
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
        kind: rng.pick(&[DiscountType::SpendSave, DiscountType::SpendPercent]),
        rule,
        products: if range.has_list() { attempt.product_names(seller) } else { Vec::new() },
        gifts: gift.into_iter().collect(),
        limits,
        platform_funded: Percent(if seller.is_none() { 3_333 } else { 0 }),
        seller_id,
        layer: Default::default(),
        priority: 0,
        targeting: Default::default(),
    }
}

async fn create_store_discount(attempt: &Attempt) -> Outcome {
    let range = attempt.rng.pick(&[DiscountRange::Store, DiscountRange::StoreProducts]);
    let (new, window) = (new_discount(attempt, Some(attempt.seller()), range), attempt.window(1));
    let new = NewDiscount { starts_at: Some(window.starts_at), ends_at: Some(window.ends_at), ..new };
    let created = discounts::create(&mut attempt.saga(), new).await;
    let created = attempt.counting_overlaps("overlap: a store discount", created)?;
    attempt.remember(created.inner().discount.clone());
    Ok(attempt.remember_reply(created))
}

async fn create_venue_discount(attempt: &Attempt) -> Outcome {
    let venue: Venue = attempt.pick_known()?;
    let range = attempt.rng.pick(&[DiscountRange::Venue, DiscountRange::VenueProducts]);
    let (new, (starts_at, ends_at)) =
        (new_discount(attempt, venue.seller_id, range), attempt.part_of(venue.window));
    let new = NewDiscount { venue_id: Some(venue.id), starts_at, ends_at, ..new };
    let created = discounts::create(&mut attempt.saga(), new).await;
    let created = attempt.counting_overlaps("overlap: a venue discount", created)?;
    attempt.remember(created.inner().discount.clone());
    Ok(attempt.remember_reply(venues::Outcome::Discount(Box::new(created))))
}

async fn add_product(attempt: &Attempt) -> Outcome {
    let discount: Discount = attempt.pick_known()?;
    let products = attempt.products(discount.store());
    let added = match discount.venue_id {
        Some(venue_id) => change_venue(attempt, venue_id, Change::List(discount.id, products)).await,
        None => discounts::add_products(&mut attempt.saga(), discount.id, products)
            .await
            .map(|reply| attempt.remember_reply(reply)),
    };
    attempt.counting_overlaps("overlap: an addition", added)
}

async fn remove_product(attempt: &Attempt) -> Outcome {
    let discount: Discount = attempt.pick_known()?;
    let (seller_id, product_id) = (attempt.seller_or_any(discount.store()), attempt.product());
    attempt.send(RemoveProduct { discount_id: discount.id, seller_id, product_id }).await
}

async fn start_early(attempt: &Attempt) -> Outcome {
    let discount: Discount = attempt.pick_known()?;
    let started = match discount.venue_id {
        Some(venue_id) => change_venue(attempt, venue_id, Change::StartDiscount(discount.id)).await,
        None => discounts::start_early(&mut attempt.saga(), discount.id)
            .await
            .map(|reply| attempt.remember_reply(reply)),
    };
    attempt.counting_overlaps("overlap: an early start", started)
}

async fn set_discount_state(attempt: &Attempt) -> Outcome {
    let action = attempt.action();
    attempt.send(SetDiscountState { discount_id: attempt.pick_known::<Discount>()?.id, action }).await
}

/// A discount's limit can be raised only if it is set, and only to a higher value.
async fn raise_limits(attempt: &Attempt) -> Outcome {
    let (discount, more): (Discount, _) = (attempt.pick_known()?, attempt.quantity());
    let Limits { budget, total, per_buyer } = discount.limits;
    let limits = LimitsEdit {
        budget: budget.map_or(Patch::Keep, |budget| Patch::Set(budget + Money(100 * more as i64))),
        total: total.map_or(Patch::Keep, |total| Patch::Set(total + more)),
        per_buyer: per_buyer.map_or(Patch::Keep, |per_buyer| Patch::Set(per_buyer + more)),
    };
    let edit = DiscountEdit { limits, ..DiscountEdit::default() };
    Ok(attempt.remember_reply(discounts::edit(&mut attempt.saga(), discount.id, edit).await?))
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
        "discount: limits raised",
        matches!(event, DiscountEvent::Changed { change: DiscountChange::LimitsRaised, .. }),
    );
    counters.count(
        "discount: moved",
        matches!(event, DiscountEvent::Changed { change: DiscountChange::Moved, .. }),
    );
}
