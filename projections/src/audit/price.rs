//! Checks that prices and refunds add up, and that each seller bears only its own part of an offer.

use std::collections::BTreeMap;

use tillroll_events::{AppliedOffer, Money, OrderId, Price, Refund, RefundReason, Share};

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
    check_who_pays(order_id, price, faults);
}

/// Follows the offers in the order in which they were applied, because each is spread by what the lines then cost.
fn check_who_pays(order_id: OrderId, price: &Price, faults: &mut Faults) {
    let mut costs =
        Vec::from_iter(price.lines.iter().map(|line| sum([line.unit_price]) * i128::from(line.quantity)));
    for offer in &price.applied {
        let mut borne = BTreeMap::<_, i128>::new();
        let mut costs_after = costs.clone();
        for (line, cost) in price.lines.iter().zip(&mut costs_after) {
            for share in line.shares.iter().filter(|share| share.offer_id == offer.id) {
                *borne.entry(&line.seller_id).or_default() +=
                    sum([share.amount]) - sum([share.platform_funded]);
                *cost = cost.saturating_sub(sum([share.amount]));
            }
        }
        // An order of format 1 does not say which lines an offer was for.
        for (seller_id, borne) in borne.into_iter().filter(|_| !offer.lines.is_empty()) {
            let is_own = |number: usize| price.lines[number].seller_id == *seller_id;
            let most = most_to_bear(offer, &costs, is_own);
            require!(
                faults,
                borne <= most,
                "{order_id} has seller {seller_id} bear {borne} of {}, but its own part is at most {most}",
                offer.id
            );
        }
        costs = costs_after;
    }
}

/// A seller's proportional part of the whole offer, less the platform's funding. Each line can round it by a cent.
fn most_to_bear(offer: &AppliedOffer, costs: &[i128], is_own: impl Fn(usize) -> bool) -> i128 {
    let covered = || offer.lines.iter().copied().filter(|number| *number < costs.len());
    let add = |so_far: i128, number: usize| so_far.saturating_add(costs[number]);
    let (own, all) = (covered().filter(|number| is_own(*number)).fold(0, add), covered().fold(0, add));
    let part_of = |amount: i128, part: i128, whole: i128| amount.saturating_mul(part) / whole.max(1);
    let rounding = covered().count() as i128;
    let share = part_of(sum([offer.amount, offer.withheld]), own, all).saturating_add(rounding);
    let unfunded = sum([offer.amount]) - sum([offer.platform_funded]);
    part_of(share, unfunded, sum([offer.amount])).saturating_add(rounding)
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

#[cfg(test)]
mod tests {
    use tillroll_events::PricedLine;

    use super::*;
    use crate::fixtures::offers::discounted_terms;
    use crate::fixtures::{id, name};

    /// 50 off Acme's line of 240 and Bolt's line of 120. Each share is given as its amount and the platform's funding.
    fn cross_store(shares: [(i64, i64); 2]) -> Price {
        let mut price = Price::clone(&discounted_terms().price);
        let (offer, sample) = (price.applied[0].clone(), price.lines[0].clone());
        let line = |((seller, cost), (amount, funded)): ((&str, i64), (i64, i64))| PricedLine {
            seller_id: name(seller),
            quantity: 1,
            unit_price: Money(cost),
            discount: Money(amount),
            total: Money(cost - amount),
            shares: vec![Share { offer_id: offer.id, amount: Money(amount), platform_funded: Money(funded) }],
            ..sample.clone()
        };
        price.lines = [("acme", 24_000), ("bolt", 12_000)].into_iter().zip(shares).map(line).collect();
        let (amount, platform_funded) = (Money(shares[0].0 + shares[1].0), Money(shares[0].1 + shares[1].1));
        let withheld = Money(5_000) - amount;
        price.applied = vec![AppliedOffer { amount, platform_funded, withheld, lines: vec![0, 1], ..offer }];
        (price.subtotal, price.discount) = (Money(36_000), amount);
        price.total = price.subtotal + price.shipping - amount;
        price.amount_due = price.total - price.coins;
        price
    }

    fn faults_of(price: &Price) -> Vec<String> {
        let mut faults = Faults::default();
        check_price(id(1), price, &mut faults);
        faults.0
    }

    #[test]
    fn no_seller_bears_anothers_part_of_an_offer() {
        for fair in [
            [(3_333, 0), (1_667, 0)],
            [(3_333, 1_333), (1_667, 667)],
            [(0, 0), (1_667, 667)],
            [(0, 0), (5_000, 5_000)],
        ] {
            assert_eq!(faults_of(&cross_store(fair)), [""; 0]);
        }
        for (unfair, borne) in [
            ([(0, 0), (5_000, 0)], 5_000),
            ([(0, 0), (5_000, 2_000)], 3_000),
            ([(3_333, 2_000), (1_667, 0)], 1_667),
        ] {
            let faults = faults_of(&cross_store(unfair));
            assert!(
                faults.len() == 1 && faults[0].contains(&format!("seller bolt bear {borne} ")),
                "{faults:?}"
            );
        }
    }

    #[test]
    fn an_order_of_format_1_keeps_the_shares_that_it_was_given() {
        let mut stored = serde_json::to_value(cross_store([(0, 0), (5_000, 0)])).unwrap();
        let offer = stored["applied"][0].as_object_mut().unwrap();
        offer.retain(|field, _| field != "lines" && field != "withheld");
        assert_eq!(faults_of(&serde_json::from_value(stored).unwrap()), [""; 0]);
    }
}
