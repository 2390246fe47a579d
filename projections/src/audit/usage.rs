//! Checks that no offer is used beyond its limits, and that each use is confirmed or released once.

use std::collections::{BTreeMap, BTreeSet};

use tillroll_events::{
    BuyerId, CouponCode, Discount, Limits, Money, OfferId, OrderId, Tally, UsageChange, UsageEvent, Use,
    Version,
};

use super::price::sum;
use super::{Faults, require};

/// Each offer's counts, kept as the log is read.
#[derive(Default)]
pub(super) struct LimitChecker {
    offers: BTreeMap<OfferId, OfferUsage>,
}

/// The uses of the orders under review.
#[derive(Default)]
pub(super) struct UseChecker {
    pub uses: BTreeMap<(OrderId, OfferId), HeldUse>,
}

pub(super) struct HeldUse {
    pub buyer_id: BuyerId,
    /// The use's amount before any refund.
    pub first_amount: Money,
    pub taken: Use,
    pub state: UsageChange,
}

#[derive(Default)]
struct OfferUsage {
    limits: Limits,
    is_counted: bool,
    all: Count,
    by_buyer: BTreeMap<BuyerId, Count>,
    /// The single-use codes that orders hold or have spent.
    codes: BTreeSet<CouponCode>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Count {
    issued: i128,
    in_use: i128,
    spent: i128,
}

impl LimitChecker {
    pub fn record_discount(&mut self, discount: &Discount, faults: &mut Faults) {
        let id = OfferId::from(discount.id);
        self.set_limits(id, discount.limits, faults);
        let is_counted = discount.limits != Limits::default() || discount.counted_since.is_some();
        let usage = self.offers.entry(id).or_default();
        let was_counted = std::mem::replace(&mut usage.is_counted, is_counted);
        let has_nothing_to_count = !discount.started && usage.all.issued == 0;
        // Format 1, in which every version is the first, has no `counted_since`.
        let may_stop = !was_counted || has_nothing_to_count || discount.version == Version::default();
        require!(faults, is_counted || may_stop, "{id} stops counting its uses");
    }

    /// The offer's counts are kept, so an edit that resets them makes the next tally wrong.
    pub fn set_limits(&mut self, offer_id: OfferId, limits: Limits, faults: &mut Faults) {
        let usage = self.offers.entry(offer_id).or_default();
        let before = std::mem::replace(&mut usage.limits, limits);
        let mut check = |name: &str, limit: Option<i128>, used: i128| {
            let is_enough = limit.is_none_or(|limit| used <= limit);
            require!(faults, is_enough, "{offer_id} lowers its {name} below the {used} that is used");
        };
        if limits.budget != before.budget {
            check("budget", limits.budget.map(|budget| sum([budget])), usage.all.spent);
        }
        if limits.total != before.total {
            check("total", limits.total.map(i128::from), usage.all.issued);
        }
        if limits.per_buyer != before.per_buyer {
            let most = usage.by_buyer.values().map(|count| count.issued).max().unwrap_or(0);
            check("limit per buyer", limits.per_buyer.map(i128::from), most);
        }
    }

    pub fn record(&mut self, event: &UsageEvent, faults: &mut Faults) {
        let offer_id = event.offer_id;
        let has_cause = event.order.is_some() || event.change == UsageChange::Claimed;
        require!(faults, has_cause, "{offer_id} is used by no order");
        match self.offers.get_mut(&offer_id) {
            Some(usage) => usage.record(event, faults),
            None => faults.note(format!("{offer_id} is used, but was never created")),
        }
    }
}

impl UseChecker {
    pub fn record(&mut self, event: &UsageEvent, faults: &mut Faults) {
        let Some(taken) = &event.order else { return };
        let (order_id, offer_id, state) = (taken.order_id, event.offer_id, event.change);
        let after = HeldUse {
            buyer_id: event.buyer_id.clone(),
            first_amount: self.uses.get(&(order_id, offer_id)).map_or(taken.amount, |held| held.first_amount),
            taken: taken.clone(),
            state: if state == UsageChange::Reduced { UsageChange::Confirmed } else { state },
        };
        let before = self.uses.insert((order_id, offer_id), after);
        let was = before.as_ref().map(|before| before.state);
        let is_next = matches!(
            (was, state),
            (None, UsageChange::Held)
                | (Some(UsageChange::Held), UsageChange::Confirmed | UsageChange::Released)
                | (Some(UsageChange::Confirmed), UsageChange::Reduced | UsageChange::Returned)
        );
        let was = was.map_or("nothing", UsageChange::as_str);
        require!(faults, is_next, "{order_id}'s use of {offer_id} goes from {was} to {state}");
        let is_same = before.is_none_or(|before| {
            let is_as_much = sum([before.taken.amount]) == sum([taken.amount, event.reduced_by]);
            is_as_much
                && before.buyer_id == event.buyer_id
                && Use { amount: taken.amount, ..before.taken } == *taken
        });
        require!(faults, is_same, "{order_id} settles another use of {offer_id} than it held");
    }
}

impl OfferUsage {
    fn record(&mut self, event: &UsageEvent, faults: &mut Faults) {
        let UsageEvent { offer_id, buyer_id, .. } = event;
        let all = self.all.add(event);
        let own = self.by_buyer.entry(buyer_id.clone()).or_default().add(event);
        for (stated, counted) in [(event.tally, all), (event.buyer_tally, own)] {
            let is_right = Count::from(stated) == counted;
            require!(faults, is_right, "{offer_id} states {stated:?}, but its uses come to {counted:?}");
        }

        let Limits { budget, total, per_buyer } = self.limits;
        let within = |count: i128, limit: Option<u64>| limit.is_none_or(|limit| count <= limit.into());
        let is_affordable = budget.is_none_or(|budget| all.spent <= sum([budget]));
        require!(faults, is_affordable, "{offer_id} has spent {}, which is over its budget", all.spent);
        require!(
            faults,
            within(all.issued, total),
            "{offer_id} has issued {}, which is over its total",
            all.issued
        );
        require!(
            faults,
            within(own.issued, per_buyer),
            "{buyer_id} has {} of {offer_id}, which is over the limit",
            own.issued
        );
        require!(faults, own.in_use <= own.issued, "{buyer_id} uses {offer_id} without having claimed it");

        let Some(Use { order_id, single_use_code: Some(code), .. }) = &event.order else { return };
        match event.change {
            UsageChange::Held => {
                let is_free = self.codes.insert(code.clone());
                require!(
                    faults,
                    is_free,
                    "{order_id} takes a single-use code of {offer_id} that another order has"
                );
            }
            UsageChange::Released | UsageChange::Returned => _ = self.codes.remove(code),
            UsageChange::Claimed | UsageChange::Confirmed | UsageChange::Reduced => {}
        }
    }
}

impl Count {
    /// Returns the count afterwards.
    fn add(&mut self, event: &UsageEvent) -> Self {
        let sign = match event.change {
            UsageChange::Claimed | UsageChange::Held => 1,
            UsageChange::Confirmed | UsageChange::Reduced => 0,
            UsageChange::Released | UsageChange::Returned => -1,
        };
        // A claimed coupon was counted as issued by its claim, and stays issued when its use is released.
        if !event.order.as_ref().is_some_and(|taken| taken.claimed) {
            self.issued += sign;
        }
        if let Some(taken) = &event.order {
            self.in_use += sign;
            self.spent += sign * sum([taken.amount]) - sum([event.reduced_by]);
        }
        *self
    }
}

impl From<Tally> for Count {
    fn from(tally: Tally) -> Self {
        Self { issued: tally.issued.into(), in_use: tally.in_use.into(), spent: sum([tally.spent]) }
    }
}
