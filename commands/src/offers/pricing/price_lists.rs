//! The first step of pricing: each product takes the lowest price that its price lists give it.

use tillroll_events::{Money, OfferId, OfferRefusal};

use super::allocation::{Allocation, Covered, ItemShare};
use super::calculator::PriceCalculator;
use super::{Effect, Offer, OfferedProduct, Step};

/// The unit price that a price list gives a product that it covers, before the product's floor.
pub(crate) fn sale_price(list: &Offer, OfferedProduct { product, entries, .. }: &OfferedProduct) -> Money {
    let entry = || entries.iter().find(|(list_id, _)| OfferId::from(*list_id) == list.id());
    match list.effect() {
        Effect::SalePrice { percent_off: Some(percent) } => product.price - percent.of(product.price),
        Effect::SalePrice { percent_off: None } => {
            entry().map_or(product.price, |(_, price)| product.price.min(*price))
        }
        Effect::Tiers { .. } | Effect::Once { .. } => unreachable!("only a price list is in the first step"),
    }
}

impl PriceCalculator<'_> {
    /// `lists` are newest first, and of two equal prices the newer wins.
    pub(super) fn apply_price_lists(&mut self, lists: &[(&Offer, Covered)]) {
        let (items, segments) = (self.items, &self.cart.segments);
        let mut lowest: Vec<Option<(Money, OfferId)>> = vec![None; items.len()];
        for (list, covered) in lists.iter().filter(|(list, _)| list.refusal_for(segments).is_none()) {
            for &index in &covered.indices {
                let price = sale_price(list, items[index].offered);
                if lowest[index].is_none_or(|(lowest, _)| price < lowest) {
                    lowest[index] = Some((price, list.id()));
                }
            }
        }

        for (list, covered) in lists {
            let mut allocation = Allocation::default();
            for &index in &covered.indices {
                let Some((price, _)) = lowest[index].filter(|(_, winner)| *winner == list.id()) else {
                    continue;
                };
                let (item, cost) = (&items[index], self.costs[index]);
                let wanted = price.times(item.quantity).expect("a sale price is at most the catalogue's");
                let allowed = wanted.max(item.floor_of(item.quantity)).min(cost);
                allocation.shares.push(ItemShare {
                    item: index,
                    amount: cost - allowed,
                    platform_funded: Money::ZERO,
                });
                allocation.amount += cost - allowed;
                allocation.withheld += allowed - wanted;
            }
            let position = (Step::PriceLists, covered.first_line());
            match list.refusal_for(segments) {
                Some(why) => _ = self.leave_out(list, position, why),
                None if allocation.shares.is_empty() => {
                    _ = self.leave_out(list, position, OfferRefusal::Outranked)
                }
                None if allocation.amount.is_zero() => {
                    _ = self.leave_out(list, position, OfferRefusal::NothingToTakeOff)
                }
                None => _ = self.take_off(list, position, &allocation),
            }
        }
    }
}
