//! Checks that a discount of the `platform` range costs sellers nothing, because none of them agreed to it.

use std::collections::BTreeSet;

use tillroll_events::{Discount, DiscountRange, OfferId, Percent};

use super::orders::OrderChecker;
use super::{Faults, require};

#[derive(Default)]
pub(super) struct PlatformRangeChecker {
    discounts: BTreeSet<OfferId>,
}

impl PlatformRangeChecker {
    pub fn record(&mut self, discount: &Discount, faults: &mut Faults) {
        if discount.range != DiscountRange::Platform {
            return;
        }
        let id = discount.id;
        self.discounts.insert(id.into());
        let is_free = discount.platform_funded == Percent::WHOLE && discount.gifts().is_empty();
        require!(faults, is_free, "{id} covers every seller, but has gifts or is not wholly platform-funded");
    }

    pub fn check_orders(&self, orders: &OrderChecker, faults: &mut Faults) {
        for (id, order) in &orders.placed {
            for offer in order.terms.price.applied.iter().filter(|offer| self.discounts.contains(&offer.id)) {
                let is_funded = offer.platform_funded == offer.amount;
                require!(
                    faults,
                    is_funded,
                    "{id} has sellers bear some of {}, of the platform range",
                    offer.id
                );
            }
        }
    }
}
