//! The shipping step of pricing: what the cart or the seller's rule charges, unless the goods earn free shipping.

use tillroll_events::{Money, ProductKind, SellerId, SellerShipping};

use super::calculator::Item;
use super::{Cart, Facts};

/// What one seller would charge.
struct Charge<'a> {
    seller_id: &'a SellerId,
    fee: Money,
    free_over: Option<Money>,
    /// The seller's items that count towards `free_over`. A top-up does not, because its money is not the seller's.
    goods: Vec<usize>,
}

impl Charge<'_> {
    /// How far the goods are from free shipping, which is zero once they have earned it.
    fn short_by(&self, costs: &[Money]) -> Option<Money> {
        let cost: Money = self.goods.iter().map(|index| costs[*index]).sum();
        self.free_over.map(|free_over| free_over - cost.min(free_over))
    }

    fn is_due(&self, costs: &[Money]) -> bool {
        self.short_by(costs) != Some(Money::ZERO)
    }
}

pub(super) struct Shipping<'a> {
    charges: Vec<Charge<'a>>,
    /// Whether the cart sets no shipping, and each seller of physical goods has a rule.
    pub(super) is_by_rules: bool,
}

impl<'a> Shipping<'a> {
    pub(super) fn new(cart: &Cart, facts: &Facts, items: &'a [Item]) -> Self {
        let product = |index: usize| &items[index].offered.product;
        let mut shipping = Self { charges: Vec::new(), is_by_rules: true };
        let indices = Vec::from_iter(0..items.len());
        for own in indices.chunk_by(|one, next| product(*one).seller_id == product(*next).seller_id) {
            let seller_id = &product(own[0]).seller_id;
            let (given, rule) = (cart.shipping.get(seller_id).copied(), facts.shipping_rules.get(seller_id));
            let has_parcel = own.iter().any(|index| product(*index).kind == ProductKind::Physical);
            let fee = given.or(rule.filter(|_| has_parcel).map(|rule| rule.fee)).unwrap_or_default();
            shipping.is_by_rules &=
                if has_parcel { given.is_none() && rule.is_some() } else { fee.is_zero() };
            if !fee.is_zero() {
                let goods =
                    own.iter().copied().filter(|index| product(*index).kind != ProductKind::Coins).collect();
                shipping.charges.push(Charge {
                    seller_id,
                    fee,
                    free_over: rule.and_then(|rule| rule.free_over),
                    goods,
                });
            }
        }
        shipping
    }

    /// The whole cart's shipping, if its items cost this much. It never falls as they get cheaper.
    pub(super) fn total(&self, costs: &[Money]) -> Money {
        self.charges.iter().filter(|charge| charge.is_due(costs)).map(|charge| charge.fee).sum()
    }

    pub(super) fn by_seller(&self, costs: &[Money]) -> Vec<SellerShipping> {
        let part = |charge: &Charge| SellerShipping {
            seller_id: charge.seller_id.clone(),
            amount: charge.fee,
            short_by: charge.short_by(costs),
        };
        self.charges.iter().filter(|charge| charge.is_due(costs)).map(part).collect()
    }
}
