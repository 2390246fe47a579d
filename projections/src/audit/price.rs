//! Prices and refunds add up.

use tillroll_events::{Money, OrderId, Price, Refund, RefundReason, Share};

use super::{Faults, require};

pub(super) fn sum(amounts: impl IntoIterator<Item = Money>) -> i128 {
    amounts.into_iter().map(|amount| i128::from(amount.0)).sum()
}

pub(super) fn check_price(order_id: OrderId, price: &Price, faults: &mut Faults) {
    let mut check = |name: &str, stated: Money, parts: i128| {
        require!(faults, stated >= Money::ZERO, "{order_id} has a negative {name}");
        require!(
            faults,
            sum([stated]) == parts,
            "{order_id} has {name} {stated}, but its parts make {parts}"
        );
    };
    let mut subtotal = 0_i128;
    for line in &price.lines {
        let cost = sum([line.unit_price]) * i128::from(line.quantity);
        check("line total", line.total, cost - sum([line.discount]));
        check("line discount", line.discount, sum(line.shares.iter().map(|share| share.amount)));
        subtotal = subtotal.saturating_add(cost);
    }
    check("subtotal", price.subtotal, subtotal);
    check("discount", price.discount, sum(price.lines.iter().map(|line| line.discount)));
    check("shipping", price.shipping, sum(price.shipping_by_seller.iter().map(|part| part.amount)));
    check("total", price.total, sum([price.subtotal, price.shipping]) - sum([price.discount]));
    check("amount due", price.amount_due, sum([price.total]) - sum([price.coins]));

    let shares = || price.lines.iter().flat_map(|line| &line.shares);
    for offer in &price.applied {
        let own = || shares().filter(|share| share.offer_id == offer.id);
        check("offer amount", offer.amount, sum(own().map(|share| share.amount)));
        check("platform funding", offer.platform_funded, sum(own().map(|share| share.platform_funded)));
    }
    for Share { offer_id, amount, platform_funded } in shares() {
        let is_applied = price.applied.iter().any(|offer| offer.id == *offer_id);
        require!(faults, is_applied, "{order_id} has a share of {offer_id}, which it did not apply");
        let is_part = (Money::ZERO..=*amount).contains(platform_funded);
        require!(
            faults,
            is_part,
            "{order_id} has the platform bear {platform_funded} of a share of {amount}"
        );
    }
}

pub(super) fn check_refund(refund: &Refund, faults: &mut Faults) {
    let Refund { id, amount, cash, coins, .. } = *refund;
    require!(
        faults,
        cash.min(coins) >= Money::ZERO && sum([cash, coins]) == sum([amount]),
        "{id} is for {amount}, but returns {cash} in cash and {coins} in coins"
    );
    if refund.reason == RefundReason::Requested {
        let borne = sum(refund.sellers.iter().map(|part| part.amount));
        require!(faults, borne == sum([amount]), "{id} is for {amount}, but its sellers give back {borne}");
    }
}
