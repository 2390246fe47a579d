//! Adds a price's parts up, and pays what it may with coins.

use tillroll_events::{
    AppliedOffer, Currency, Money, Price, PricedLine, ProductKind, RefusedOffer, Segments, SellerShipping,
};

use super::CartLine;
use crate::Refusal;

#[derive(Default)]
pub(super) struct PriceParts {
    pub(super) lines: Vec<PricedLine>,
    pub(super) shipping: Vec<SellerShipping>,
    pub(super) applied: Vec<AppliedOffer>,
    pub(super) not_applied: Vec<RefusedOffer>,
    pub(super) segments: Segments,
}

impl PriceParts {
    pub(super) fn total(self, currency: Currency, coins_offered: Money) -> Result<Price, Refusal> {
        let Self { lines, shipping: mut shipping_by_seller, applied, not_applied, segments } = self;
        shipping_by_seller.retain(|part| !part.amount.is_zero());
        let shipping = shipping_by_seller.iter().map(|part| part.amount).sum();
        let goods: Money = lines.iter().map(|line| line.total).sum();
        let discount = lines.iter().map(|line| line.discount).sum();
        let (subtotal, total) = (goods + discount, goods + shipping);
        if subtotal.max(total) > Money::LIMIT {
            return Err(Refusal::too_costly());
        }
        let top_ups: Money =
            lines.iter().filter(|line| line.kind == ProductKind::Coins).map(|line| line.total).sum();
        let coins = coins_offered.min(total);
        if coins > total - top_ups {
            let reason =
                format!("a top-up is never paid with coins, so at most {} can be used", total - top_ups);
            return Err(Refusal::invalid("coins", reason));
        }
        let amount_due = total - coins;
        Ok(Price {
            currency,
            subtotal,
            discount,
            shipping,
            total,
            coins,
            amount_due,
            lines,
            shipping_by_seller,
            applied,
            not_applied,
            segments,
        })
    }
}

/// A line of physical goods at its full price.
pub(super) fn undiscounted(line: CartLine, unit_price: Money) -> Result<PricedLine, Refusal> {
    let CartLine { seller_id, product_id, quantity } = line;
    Ok(PricedLine {
        seller_id,
        product_id,
        name: None,
        quantity,
        unit_price,
        list_price: None,
        discount: Money::ZERO,
        total: unit_price.times(quantity).ok_or_else(Refusal::too_costly)?,
        gift: false,
        earned_by: None,
        shares: Vec::new(),
        kind: ProductKind::Physical,
        coins_granted: None,
        period: None,
        supplier_id: None,
    })
}
