//! Edits of discounts, scheduled or running.

use tillroll_commands::offers::LimitsEdit;
use tillroll_commands::offers::discounts::{self, DiscountEdit, GetDiscount};
use tillroll_commands::offers::venues::Change;
use tillroll_commands::{Patch, Refusal};
use tillroll_events::{Discount, DiscountChange, DiscountEvent, DiscountRange, Event, Limits, Money};

use super::discounts::{NOT_PLAIN, WITH_A_LIST};
use super::venues::change_venue;
use super::{Attempt, Counters, IN_USE, Outcome, SCHEDULED};

operations! {
    5 => move_discount,
    4 => change_what_a_discount_covers,
    4 => change_a_discounts_rank,
    3 => change_a_discounts_rule,
    2 => raise_limits,
    5 => change_the_limits_of_a_used_discount,
}

impl Attempt {
    /// Keeps, sets or removes each limit. The values are low, so that they are near what has been used.
    pub(super) fn limits_edit(&self) -> LimitsEdit {
        LimitsEdit {
            budget: self.patch(Money(200 * self.rng.in_range(1..=4))),
            total: self.patch(self.rng.in_range(1..=3)),
            per_buyer: self.patch(self.quantity()),
        }
    }

    /// Raises each limit that is set.
    pub(super) fn raised(&self, Limits { budget, total, per_buyer }: Limits) -> LimitsEdit {
        let more = self.quantity();
        LimitsEdit {
            budget: budget.map_or(Patch::Keep, |budget| Patch::Set(budget + Money(100 * more as i64))),
            total: total.map_or(Patch::Keep, |total| Patch::Set(total + more)),
            per_buyer: per_buyer.map_or(Patch::Keep, |per_buyer| Patch::Set(per_buyer + more)),
        }
    }

    /// Counts the refusals of a limit that is below what has been used.
    pub(super) fn counting_low_limits(&self, kind: &'static str, outcome: Outcome) -> Outcome {
        let is_too_low = |refusal: &Refusal| refusal.to_string().contains("cannot be below");
        self.count(kind, outcome.as_ref().is_err_and(is_too_low));
        outcome
    }
}

async fn send(attempt: &Attempt, discount: &Discount, edit: DiscountEdit) -> Outcome {
    match discount.venue_id {
        Some(venue_id) => {
            change_venue(attempt, venue_id, Change::EditDiscount(discount.id, Box::new(edit))).await
        }
        None => {
            let edited = discounts::edit(&mut attempt.saga(), discount.id, edit).await?;
            Ok(attempt.answered_with(&edited, &edited.discount))
        }
    }
}

async fn move_discount(attempt: &Attempt) -> Outcome {
    let discount: Discount = attempt.pick_to_change_from(attempt.maybe(SCHEDULED))?;
    let window = match discount.venue_id {
        Some(_) => attempt.shifted(discount.window),
        None => attempt.window(1),
    };
    let starts_at = attempt.rng.one_in(2).then_some(window.starts_at);
    let edit = DiscountEdit { starts_at, ends_at: Some(window.ends_at), ..DiscountEdit::default() };
    attempt.counting_overlaps("overlap: an edit of times", send(attempt, &discount, edit).await)
}

async fn change_what_a_discount_covers(attempt: &Attempt) -> Outcome {
    use DiscountRange::{Platform, Store, StoreProducts, Venue, VenueProducts};

    let discount: Discount = attempt.pick_to_change_from(attempt.maybe(WITH_A_LIST))?;
    let range = attempt.rng.pick(match discount.range {
        Store | StoreProducts => &[Store, StoreProducts, StoreProducts],
        Venue | VenueProducts => &[Venue, VenueProducts, VenueProducts],
        Platform => &[Platform][..],
    });
    let products = range.has_list().then(|| attempt.product_names(discount.seller_id.as_ref()));
    let edit = DiscountEdit { range: Some(range), products, ..DiscountEdit::default() };
    attempt.counting_overlaps("overlap: an edit of a range or a list", send(attempt, &discount, edit).await)
}

async fn change_a_discounts_rank(attempt: &Attempt) -> Outcome {
    let discount: Discount =
        attempt.pick_to_change_from(attempt.maybe(attempt.rng.pick(&[NOT_PLAIN, NOT_PLAIN, SCHEDULED])))?;
    let edit = DiscountEdit {
        layer: Some(attempt.layer()),
        priority: Some(attempt.rng.in_range(-1..=1)),
        targeting: attempt.retargeting(discount.seller_id.as_ref()),
        ..DiscountEdit::default()
    };
    attempt.counting_overlaps(
        "overlap: an edit that makes a discount plain",
        send(attempt, &discount, edit).await,
    )
}

async fn change_a_discounts_rule(attempt: &Attempt) -> Outcome {
    let discount: Discount = attempt.pick_to_change()?;
    let kind = if attempt.rng.one_in(3) { attempt.discount_type() } else { discount.kind };
    let rule = attempt.rule(kind);
    let gifts = Some(attempt.gifts(&rule, discount.seller_id.as_ref()));
    let edit = DiscountEdit {
        name: Some(attempt.name()),
        kind: Some(kind),
        rule: Some(rule),
        gifts,
        ..DiscountEdit::default()
    };
    send(attempt, &discount, edit).await
}

async fn raise_limits(attempt: &Attempt) -> Outcome {
    let discount: Discount = attempt.pick_to_change()?;
    let limits = if attempt.rng.one_in(3) { attempt.limits_edit() } else { attempt.raised(discount.limits) };
    send(attempt, &discount, DiscountEdit { limits, ..DiscountEdit::default() }).await
}

async fn change_the_limits_of_a_used_discount(attempt: &Attempt) -> Outcome {
    let discount_id = attempt.pick_from(Some(IN_USE))?;
    let discount = attempt.saga().query(GetDiscount { discount_id }).await?.discount;
    let edit = DiscountEdit { limits: attempt.limits_edit(), ..DiscountEdit::default() };
    attempt
        .counting_low_limits("limit: of a discount, refused as too low", send(attempt, &discount, edit).await)
}

pub fn count_event(counters: &Counters, event: &Event) {
    let Event::Discount(DiscountEvent::Changed { change, discount }) = event else { return };
    let is_edit = *change == DiscountChange::Edited;
    counters.count("discount: edited before its start", is_edit && !discount.started);
    counters.count("discount: edited while running", is_edit && discount.started);
    counters.count("discount: edited in a venue", is_edit && discount.venue_id.is_some());
    counters.count(
        "discount: edited in the platform range",
        is_edit && discount.range == DiscountRange::Platform,
    );
    counters.count("discount: limits raised", *change == DiscountChange::LimitsRaised);
    counters.count("discount: relisted", *change == DiscountChange::Relisted);
}
